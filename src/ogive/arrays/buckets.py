"""Writes each value's bucket, on the CPU."""

from __future__ import annotations

import numpy as np

from ogive._support.parallel import run_in_order
from ogive.arrays import exact, exotic, kernels
from ogive.arrays.counting import block_size
from ogive.arrays.dtypes import Array, DType, is_supported, lane_dtype
from ogive.arrays.sources import Box, Source, memory_order
from ogive.arrays.tiles import cut_into_boxes


def laid_out_like(values: Source, dtype: DType) -> Array:
    if len(values.shape) < 2:
        return np.empty(values.shape, dtype)
    axes = memory_order(values)
    return np.empty([values.shape[axis] for axis in axes], dtype).transpose(np.argsort(axes))


def bucket_thresholds(values: Source, limits: Array, side: str) -> Array:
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
        result[...] = exotic.buckets(values, limits, side, missing)
        return
    thresholds = bucket_thresholds(values, limits, side)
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
