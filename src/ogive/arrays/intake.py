"""Turns whatever a caller passes into a `Source`, and results back into the caller's kind.

Every check for another framework's objects is here. None imports that framework: an object of
its kind can exist only if the caller has already done so.
"""

from __future__ import annotations

import sys
from numbers import Number
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import EXACT_IN_FLOAT64, FLOAT64, Array, is_supported
from ogive.arrays.frames import FrameSource
from ogive.arrays.objects import from_objects
from ogive.arrays.sources import ArraySource, ByteFloatSource, Source, memory_order
from ogive.arrays.times import without_infinite_times

_PLAIN_ITEMS = {bool, int, float, complex, list, tuple, np.ndarray, *np.sctypeDict.values()}
_BYTES = np.arange(256, dtype=np.uint8)


def take_in(data: Any, name: str) -> Source:
    """Wrap an array, scalar, list, CPU tensor, or Arrow, pandas or polars data.

    Memory is shared where it can be. Nulls, masked entries and None are missing values. The dtype
    may be one that the kernels do not take: see `take_in_numbers`.
    """
    if type(data) is np.ndarray:
        return _from_numpy(data, name)
    if isinstance(data, Source):
        return data
    if isinstance(data, np.ndarray) and _is_masked(data):
        flags = np.ma.getmask(data)
        mask = None if flags is np.ma.nomask else np.asarray(flags)
        source = _from_numpy(np.asarray(data), name)
        if mask is not None and source.mask is not None:
            mask = mask | source.mask
        return source if mask is None else source.viewed(source.array, mask)
    if type(data) in (int, float):
        return _from_numpy(np.asarray(data), name)
    if isinstance(data, list | tuple):
        return _from_sequence(data, name)
    if is_tensor(data):
        return _from_tensor(data, name)
    if is_instance(data, "dask.array", "Array"):
        # `np.asarray` would drop the mask of a masked one.
        return take_in(data.compute(), name)
    if is_column(data):
        return _from_column(data, name)
    if is_frame(data):
        return FrameSource([take_in(column, name) for _, column in frame_columns(data, name)], name)
    if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        try:
            return _from_numpy(np.from_dlpack(data), name)
        except (BufferError, RuntimeError) as error:
            raise OgiveTypeError(f"{name} cannot be read from the CPU: {error}") from error
    return _from_numpy(_as_array(data, name), name)


def take_in_numbers(data: Any, name: str) -> Source:
    """`take_in`, for dtypes that the kernels take."""
    source = take_in(data, name)
    if not is_supported(source.dtype):
        raise unsupported(source, name)
    return source


def take_in_floating(data: Any, name: str) -> Source:
    """`take_in`, which also reads the floats of eight bits or fewer, as float32."""
    if is_tensor(data) and data.is_floating_point() and data.element_size() == 1:
        torch = sys.modules["torch"]
        values = torch.tensor(_BYTES, device="cpu").view(data.dtype).float().numpy()
        return ByteFloatSource(_from_tensor(data.detach().view(torch.uint8), name).array, values)
    if type(data) is np.ndarray and data.itemsize == 1 and "float" in data.dtype.name:
        return ByteFloatSource(data.view(np.uint8), _BYTES.view(data.dtype).astype(np.float32))
    return take_in(data, name)


def is_exotic(source: Source) -> bool:
    """Whether these are numbers that no kernel takes: objects, complex numbers or long doubles."""
    if source.dtype.kind == "O":
        return all(isinstance(item, Number) for item in source.read(0, source.size)[0])
    return source.dtype.kind in "cf" and not is_supported(source.dtype)


def rounded_if_exotic(source: Source) -> Source:
    """Fractions, decimals and long doubles as float64, and anything else as it is."""
    if is_supported(source.dtype) or source.dtype.kind == "c" or not is_exotic(source):
        return source
    return ArraySource(take_in_small(source, "").astype(FLOAT64))


def check_nan_policy(nan_policy: Any) -> bool:
    """Whether NaN is to be left out."""
    if nan_policy is not None and nan_policy != "omit":
        raise OgiveValueError(f'nan_policy must be None or "omit", not {nan_policy!r}')
    return nan_policy is not None


def unsupported(source: Source, name: str) -> TypeError:
    found = f"dtype {source.dtype}"
    if source.dtype.kind == "O" and source.size:
        kinds = sorted({type(item).__name__ for item in source.read(0, source.size)[0]})
        found = f"objects that no such dtype holds exactly ({', '.join(kinds[:5])})"
    return OgiveTypeError(
        f"{name} must hold real numbers of at most 64 bits, or times, not {found}"
    )


def take_in_small(data: Any, name: str) -> Array:
    """An argument such as edges, whole and in its shape, with NaN or NaT where it is missing."""
    if type(data) is np.ndarray and data.dtype == FLOAT64:
        return data
    source = take_in(data, name)
    if not source.size:
        return np.empty(source.shape, source.dtype)
    if type(source) is ArraySource and source.mask is None and source.array.dtype is source.dtype:
        return source.array
    values, present = source.read(0, source.size)
    values = values.astype(source.dtype, copy=False)
    if present is not None and not present.all():
        blank = np.array("NaT", source.dtype) if source.dtype.kind in "mM" else np.nan
        values = np.where(present, values, blank)
    return values.reshape(source.shape)


def check_same_shape(values: Source, weights: Source) -> None:
    if weights.shape != values.shape:
        raise OgiveValueError(
            f"weights should have the same shape as the values, {values.shape}, not {weights.shape}"
        )


def of_same_shape(values: Source, weights: Source) -> Source:
    """The weights, once they are known to have the values' shape."""
    check_same_shape(values, weights)
    return weights


def pair_up(values: Source, weights: Source | None) -> tuple[Source, Source | None]:
    """Check that the shapes agree, and put both in the order of the values' memory."""
    if weights is not None:
        check_same_shape(values, weights)
    if len(values.shape) < 2:
        return values, weights
    axes = memory_order(values, weights)
    return values.transposed(axes), None if weights is None else weights.transposed(axes)


def is_instance(data: object, module: str, name: str) -> bool:
    """`isinstance`, for a class whose module may not be loaded."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _is_masked(data: Any) -> bool:
    return is_instance(data, "numpy.ma", "MaskedArray")


def is_tensor(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def is_frame(data: Any) -> bool:
    """Whether this is a table of named columns: pandas, polars, Arrow and the like."""
    return any(hasattr(type(data), name) for name in ("columns", "schema", "collect_schema"))


def frame_columns(frame: Any, name: str) -> list[tuple[Any, Any]]:
    """The label and the data of each column of a frame."""
    if hasattr(type(frame), "collect"):
        raise OgiveTypeError(f"{name} is a lazy frame; collect it first")
    if hasattr(type(frame), "iter_columns"):  # polars
        return list(zip(frame.columns, frame.iter_columns(), strict=True))
    if hasattr(type(frame), "items"):  # pandas
        return list(frame.items())
    if not hasattr(frame, "__arrow_c_stream__"):
        if hasattr(type(frame), "__dask_graph__"):
            raise OgiveTypeError(
                f"{name} is a Dask series, which is not taken here; compute it first"
            )
        raise OgiveTypeError(
            f"{name} is a {type(frame).__name__}, which does not export Arrow data"
        )
    import pyarrow as pa

    from ogive.arrays.extensions import extension_of, interpreted

    table = pa.table(frame)
    return [
        (field.name, interpreted(column, extension_of(field)))
        for field, column in zip(table.schema, table.columns, strict=True)
    ]


def is_column(data: Any) -> bool:
    """Whether this is a pandas column or an exporter of one Arrow column."""
    if type(data).__module__.partition(".")[0] == "pandas":
        return getattr(data, "ndim", 0) == 1
    exports = hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    return exports and not is_frame(data)


def like_input(result: Array, data: Any) -> Any:
    """A tensor if the input was one, and otherwise the array itself."""
    return sys.modules["torch"].from_numpy(result) if is_tensor(data) else result


def _from_numpy(array: Array, name: str) -> ArraySource:
    kind = array.dtype.kind
    if kind == "O":
        return from_objects(array.ravel().tolist(), array.shape, name)
    if kind == "V" and array.dtype.name == "bfloat16":
        bits = np.dtype(np.uint16).newbyteorder(array.dtype.byteorder)
        return ArraySource(array.view(bits), bfloat16=True)
    return ArraySource(array)


def _from_sequence(data: Any, name: str) -> Source:
    """NumPy's conversion where that is sure to be exact, and otherwise one item at a time."""
    types = set(map(type, data))
    if types == {float}:
        return ArraySource(np.array(data))
    if types <= _PLAIN_ITEMS:
        array = _as_array(data, name)
        kind = array.dtype.kind
        rounded = kind == "f" and (np.abs(array[np.isfinite(array)]) >= EXACT_IN_FLOAT64).any()
        if not rounded and kind not in "mM":
            return _from_numpy(array, name)
    parts = [_flattened(item, name) for item in data]
    if len({shape for _, shape in parts}) > 1:
        raise OgiveValueError(f"{name} is not a rectangular array: its items differ in shape")
    source = from_objects(
        [x for items, _ in parts for x in items], (len(parts), *parts[0][1]), name
    )
    if source.dtype.kind == "f" and source.mask is not None:
        return ArraySource(np.where(source.mask, np.nan, source.array))
    return source


def _flattened(item: Any, name: str) -> tuple[list[Any], tuple[int, ...]]:
    """An item's scalars, with None for the missing, and its shape."""
    if np.isscalar(item) or not (hasattr(item, "__len__") or hasattr(item, "__array__")):
        return [item], ()
    source = take_in(item, name)
    values, present = source.read(0, source.size)
    scalars = list(values)
    if present is not None:
        scalars = [x if known else None for x, known in zip(scalars, present, strict=True)]
    return scalars, source.shape


def _as_array(data: Any, name: str) -> Array:
    try:
        return np.asarray(data)
    except ValueError as error:
        raise OgiveValueError(f"{name} is not a rectangular array: {error}") from error


def _from_tensor(tensor: Any, name: str) -> ArraySource:
    torch = sys.modules["torch"]
    if tensor.device.type != "cpu":
        raise OgiveTypeError(f"{name} is on the device {tensor.device}; move it with .cpu()")
    # DLPack exports the stored bits, which a lazy negation or conjugation has not changed yet.
    tensor = tensor.detach().resolve_conj().resolve_neg()
    bfloat16 = tensor.dtype == torch.bfloat16
    try:
        array = np.from_dlpack(tensor.view(torch.uint16) if bfloat16 else tensor)
    except (BufferError, RuntimeError) as error:
        raise OgiveTypeError(f"{name} is a tensor that cannot be read: {error}") from error
    return ArraySource(array, bfloat16=bfloat16)


def _from_column(column: Any, name: str) -> Source:
    if isinstance(getattr(column, "dtype", None), np.dtype):
        return without_infinite_times(_from_numpy(np.asarray(column), name))
    from ogive.arrays import arrow, extensions

    try:
        exported = arrow.as_column(column)
    except (TypeError, ValueError):
        return from_objects(list(column), (len(column),), name)  # a type that Arrow lacks
    plain = extensions.interpreted(exported, extensions.polars_extension(column))
    if arrow.is_decimal(plain.type):
        return arrow.decimal_source(plain, name)
    stored = arrow.numpy_dtype(plain.type)
    if stored is None:
        raise OgiveTypeError(f"{name} must hold numbers or times, not {plain.type}")
    return without_infinite_times(arrow.ArrowSource(plain, stored))
