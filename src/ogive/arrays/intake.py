"""Turns whatever a caller passes into a `Source`, and results back into the caller's kind.

Every check for another framework's objects is here. None imports that framework: an object of
its kind can exist only if the caller has already done so.
"""

from __future__ import annotations

import datetime
import sys
from typing import Any

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array, is_supported
from ogive.arrays.sources import ArraySource, Source


def take_in(data: Any, name: str) -> Source:
    """Wrap an array, scalar, list, CPU tensor, or Arrow, pandas or polars column.

    Memory is shared where it can be. Nulls, masked entries and None are missing values. The dtype
    may be one that the kernels do not take: see `take_in_numbers`.
    """
    if type(data) is np.ndarray:
        return _from_numpy(data)
    if isinstance(data, np.ndarray) and _is_masked(data):
        flags = np.ma.getmask(data)
        mask = None if flags is np.ma.nomask else np.asarray(flags)
        source = _from_numpy(np.asarray(data))
        if mask is not None and source.mask is not None:
            mask = mask | source.mask
        return source if mask is None else source.viewed(source.array, mask)
    if is_tensor(data):
        return _from_tensor(data, name)
    if is_column(data):
        return _from_column(data, name)
    if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        try:
            return _from_numpy(np.from_dlpack(data))
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{name} cannot be read from the CPU: {error}") from error
    try:
        return _from_numpy(np.asarray(data))
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from error


def take_in_numbers(data: Any, name: str) -> Source:
    """`take_in`, for dtypes that the kernels take."""
    source = take_in(data, name)
    if not is_supported(source.dtype):
        raise unsupported(source, name)
    return source


def unsupported(source: Source, name: str) -> TypeError:
    return TypeError(
        f"{name} must hold real numbers of at most 64 bits, or times, not dtype {source.dtype}"
    )


def take_in_small(data: Any, name: str) -> Array:
    """An argument such as edges, whole and in its shape, with NaN or NaT where it is missing."""
    if type(data) is np.ndarray and data.dtype == FLOAT64:
        return data
    source = take_in(data, name)
    if not source.size:
        return np.empty(source.shape, source.dtype)
    values, present = source.read(0, source.size)
    values = values.astype(source.dtype, copy=False)
    if present is not None and not present.all():
        blank = np.array("NaT", source.dtype) if source.dtype.kind in "mM" else np.nan
        values = np.where(present, values, blank)
    return values.reshape(source.shape)


def pair_up(values: Source, weights: Source | None) -> tuple[Source, Source | None]:
    """Check that the shapes agree, and walk both in the order of the values' memory."""
    if weights is not None and weights.shape != values.shape:
        raise ValueError(
            f"weights should have the same shape as the values, {values.shape}, not {weights.shape}"
        )
    if len(values.shape) < 2 or not isinstance(values, ArraySource):
        return values, weights
    strides = values.array.strides
    axes = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    if isinstance(weights, ArraySource):
        weights = weights.transposed(axes)
    return values.transposed(axes), weights


def _is_masked(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ()))


def is_tensor(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_frame(data: Any) -> bool:
    """Whether this is a table of named columns: pandas, polars, Arrow and the like."""
    return any(hasattr(type(data), name) for name in ("columns", "schema", "collect_schema"))


def is_column(data: Any) -> bool:
    """Whether this is a pandas column or an exporter of one Arrow column."""
    if type(data).__module__.partition(".")[0] == "pandas":
        return getattr(data, "ndim", 0) == 1
    exports = hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")
    return exports and not is_frame(data)


def like_input(result: Array, data: Any) -> Any:
    """A tensor if the input was one, and otherwise the array itself."""
    return sys.modules["torch"].from_numpy(result) if is_tensor(data) else result


def _from_numpy(array: Array) -> ArraySource:
    kind = array.dtype.kind
    if kind == "O":
        return _from_objects(array)
    if kind == "V" and array.dtype.name == "bfloat16":
        bits = np.dtype(np.uint16).newbyteorder(array.dtype.byteorder)
        return ArraySource(array.view(bits), bfloat16=True)
    return ArraySource(array)


def _from_objects(array: Array) -> ArraySource:
    """Find the dtype of the objects other than None; failing that, leave them as objects."""
    items = array.ravel().tolist()
    blanks = {id(None)} | {id(getattr(sys.modules.get("pandas"), n, None)) for n in ("NA", "NaT")}
    mask = np.array([id(item) in blanks for item in items], bool)
    known = [_plain(item) for item in items if id(item) not in blanks]
    scalars = all(isinstance(item, int | float | np.generic) for item in known)
    found = np.array(known) if scalars else np.fromiter(known, object, len(known))
    values = np.zeros(array.size, found.dtype)
    values[~mask] = found
    return ArraySource(
        values.reshape(array.shape), mask.reshape(array.shape) if mask.any() else None
    )


def _plain(item: Any) -> Any:
    if not isinstance(item, datetime.date | datetime.timedelta):
        return item
    if hasattr(item, "to_numpy"):  # pandas' scalars, which may have nanoseconds
        return item.to_numpy()
    if isinstance(item, datetime.timedelta):
        return np.timedelta64(item)
    if isinstance(item, datetime.datetime) and item.tzinfo is not None:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(item)


def _from_tensor(tensor: Any, name: str) -> ArraySource:
    torch = sys.modules["torch"]
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is on the device {tensor.device}; move it with .cpu()")
    # DLPack exports the stored bits, which a lazy negation or conjugation has not changed yet.
    tensor = tensor.detach().resolve_conj().resolve_neg()
    bfloat16 = tensor.dtype == torch.bfloat16
    try:
        array = np.from_dlpack(tensor.view(torch.uint16) if bfloat16 else tensor)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} is a tensor that cannot be read: {error}") from error
    return ArraySource(array, bfloat16=bfloat16)


def _from_column(column: Any, name: str) -> Source:
    if isinstance(getattr(column, "dtype", None), np.dtype):
        return _from_numpy(np.asarray(column))
    from ogive.arrays import arrow

    try:
        column = arrow.as_column(column)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} cannot be read as a column: {error}") from error
    stored = arrow.numpy_dtype(column.type)
    if stored is None:
        raise TypeError(f"{name} must hold numbers or times, not {column.type}")
    return arrow.ArrowSource(column, stored)
