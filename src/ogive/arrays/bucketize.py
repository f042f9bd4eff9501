"""`ogive.bucketize`."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads, run_in_order
from ogive.arrays import exact, exotic, kernels
from ogive.arrays.adapters import adapter_for
from ogive.arrays.counting import block_size
from ogive.arrays.dtypes import INT32, Array, DType, integer_limits, is_supported, lane_dtype
from ogive.arrays.edges import check_edges
from ogive.arrays.intake import (
    is_exotic,
    is_tensor,
    like_input,
    take_in,
    unsupported,
)
from ogive.arrays.outputs import Output
from ogive.arrays.sources import ArraySource, Box, Source, memory_order
from ogive.arrays.tiles import cut_into_boxes


def bucketize(
    x: Any,
    boundaries: Any,
    *,
    side: Literal["left", "right"] = "right",
    dtype: Any = "int32",
    out: Any = None,
    threads: int | None = None,
) -> Any:
    """The bucket of each value, as `np.searchsorted(boundaries, x, side)` gives it.

    `torch.bucketize` defaults to the other side; this default is TensorFlow's and `np.digitize`'s.
    Values and boundaries of different types compare exactly. NaN and missing values sort last, into
    the bucket `len(boundaries)`.

    Args:
        x: Values of any shape, which the result has too. A tensor gives one on its device.
        boundaries: Ascending values, none of them NaN. They may repeat.
        side: "right" counts the boundaries at or below a value, and "left" those below it.
        dtype: Any integer type that holds `len(boundaries)`.
        out: Integers of the shape of `x`, to overwrite and return. Its dtype is the result's.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.
    """
    if (adapter := adapter_for(x)) is not None:
        return adapter.bucketize(x, boundaries, side=side, dtype=dtype, out=out, threads=threads)
    if side not in ("left", "right"):
        raise OgiveValueError(f'side must be "left" or "right", not {side!r}')
    check_threads(threads)
    values, given = take_in(x, "x"), take_in(boundaries, "boundaries")
    if not is_supported(values.dtype) and not is_exotic(values):
        raise unsupported(values, "x")
    limits = check_edges(given, "boundaries")
    if limits.size and values.size:
        exact.check_comparable(values.dtype, limits.dtype, "boundaries")
    dtype = _integer_dtype(dtype)
    if out is None:
        _check_width(dtype, limits.size, "dtype")
        if values.resident is not None:
            return values.resident.buckets(_thresholds(values, limits, side), limits.size, dtype)
        result = _laid_out_like(values, dtype)
        fill_buckets(result, values, limits, side, limits.size, threads)
        return like_input(result, x) if result.ndim or is_tensor(x) else result[()]
    output = Output.checked(out, "out", {"x": values, "boundaries": given})
    output.check_shape(values.shape)
    if output.array.dtype.kind not in "iu" or dtype not in (INT32, output.array.dtype):
        wanted = "an integer one" if dtype == INT32 else dtype
        raise OgiveTypeError(f"out has dtype {output.array.dtype}, and needs {wanted}")
    _check_width(output.array.dtype, limits.size, "out's dtype")
    if values.resident is not None:
        return values.resident.buckets(_thresholds(values, limits, side), limits.size, output)
    if isinstance(values, ArraySource):
        fill_buckets(output.array, values, limits, side, limits.size, threads)
        return output.written()
    # Other sources convert as they are read, which can fail part of the way through.
    result = np.empty_like(output.array)
    fill_buckets(result, values, limits, side, limits.size, threads)
    return output.write(result)


def _integer_dtype(dtype: Any) -> DType:
    is_torch = type(dtype).__module__ == "torch"
    try:
        found = np.dtype(str(dtype).removeprefix("torch.") if is_torch else dtype)
    except TypeError:
        found = None
    if found is None or found.kind not in "iu":
        raise OgiveTypeError(f"dtype must be an integer type, not {dtype!r}")
    return found


def _check_width(dtype: DType, last_bucket: int, name: str) -> None:
    if last_bucket > integer_limits(dtype)[1]:
        raise OgiveValueError(f"{name} {dtype} is too narrow for buckets from 0 to {last_bucket:,}")


def _laid_out_like(values: Source, dtype: DType) -> Array:
    if len(values.shape) < 2:
        return np.empty(values.shape, dtype)
    axes = memory_order(values)
    return np.empty([values.shape[axis] for axis in axes], dtype).transpose(np.argsort(axes))


def _thresholds(values: Source, limits: Array, side: str) -> Array:
    if not limits.size or not values.size:
        return np.empty(0, lane_dtype(values.dtype))
    return exact.thresholds(limits, values.dtype, strict=side == "left")


def fill_buckets(
    result: Array, values: Source, limits: Array, side: str, missing: int, threads: int | None
) -> None:
    """Write each value's bucket among checked boundaries, and `missing` for NaN and the like."""
    if not values.size:
        return
    if not is_supported(values.dtype):
        result[...] = exotic.buckets(values, limits, side)
        return
    thresholds = _thresholds(values, limits, side)
    if result.ndim > 1:
        axes = memory_order(values)
        values, result = values.transposed(axes), result.transpose(axes)

    def fill(part: Source, target: Array) -> None:
        block, present = part.lanes(0, part.size)
        in_place = target.flags.carray and target.dtype.isnative
        slots = target.reshape(-1) if in_place else np.empty(block.size, target.dtype.type)
        kernels.find_slots(block, thresholds, missing, slots)
        if present is not None:
            np.copyto(slots, missing, where=~present)
        if not in_place:
            target[...] = slots.reshape(target.shape)

    def work(box: Box) -> None:
        fill(values.part(box), result[box])

    most = block_size(limits.size)
    if values.size <= most:
        fill(values, result)
    else:
        run_in_order(cut_into_boxes(values.shape, most), work, lambda _: None, threads)
