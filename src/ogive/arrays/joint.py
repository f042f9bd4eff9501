"""Sums by bin in several dimensions, or for each slice."""

from __future__ import annotations

import functools
import math

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import INT32, Array
from ogive.arrays.edges import bin_thresholds
from ogive.arrays.parallel import add_in_order, run_in_order
from ogive.arrays.sources import BLOCK, Box, Source, memory_order
from ogive.arrays.tiles import cut_into_boxes
from ogive.arrays.weights import narrowed, read_weights, sum_dtype, sum_exactly

# A box of slices reads a slice number for each value, and fills a table. Both should be in cache.
_MOST_VALUES = BLOCK // 4
_MOST_CELLS = 1 << 16


def sum_by_cell(
    columns: list[Source], weights: Source | None, edges: list[Array], threads: int | None
) -> Array:
    """The weight in each cell of a grid. Integer sums are exact, and may be Python's."""
    shape = [max(each.size - 1, 0) for each in edges]
    size, cells = columns[0].size, math.prod(shape)
    if not size or not cells:
        return np.zeros(shape, sum_dtype(weights))
    thresholds = [bin_thresholds(e, c.dtype) for e, c in zip(edges, columns, strict=True)]

    def work(span: tuple[int, int]) -> Array:
        dimensions, outer = [], None
        for column, cuts, bins in zip(columns, thresholds, shape, strict=True):
            block, present = column.lanes(*span)
            dimensions.append((block, cuts, bins))
            outer = _without_absent(outer, present)
        count = functools.partial(kernels.count_grid, dimensions, outer, cells)
        masses = None if weights is None else read_weights(weights, *span, *columns)
        return sum_exactly(count, masses, size)

    spans = columns[0].spans(max(BLOCK // len(columns), 4 * cells))
    return add_in_order(spans, work, threads).reshape(shape)


def sum_by_slice(
    values: Source, weights: Source | None, edges: Array, axes: tuple[int, ...], threads: int | None
) -> Array:
    """The weight in each bin, which is the last axis, of each slice that is left by `axes`."""
    bins = max(edges.size - 1, 0)
    order = memory_order(values, weights)
    kept_shape = [length for axis, length in enumerate(values.shape) if axis not in axes]
    # The reduced axes stay for now, with length 1, so that boxes of the values index it.
    shape = [1 if axis in axes else length for axis, length in enumerate(values.shape)]
    total = np.zeros([*shape, bins], sum_dtype(weights))
    if not values.size or not bins:
        return total.reshape([*kept_shape, bins])
    values = values.transposed(order)
    weights = None if weights is None else weights.transposed(order)
    kept = [position for position, axis in enumerate(order) if axis not in axes]
    thresholds = bin_thresholds(edges, values.dtype)

    @functools.cache
    def slice_numbers(box_shape: tuple[int, ...]) -> tuple[Array, list[int]]:
        lengths = [length if axis in kept else 1 for axis, length in enumerate(box_shape)]
        numbers = np.arange(math.prod(lengths), dtype=INT32).reshape(lengths)
        return np.broadcast_to(numbers, box_shape).flatten(), lengths

    def work(box: Box) -> tuple[Box, Array]:
        part = values.part(box)
        numbers, lengths = slice_numbers(part.shape)
        block, present = part.lanes(0, part.size)
        outer, cells = _without_absent(numbers, present), math.prod(lengths) * bins
        count = functools.partial(kernels.count_grid, [(block, thresholds, bins)], outer, cells)
        masses = None if weights is None else read_weights(weights.part(box), 0, part.size, part)
        sums = sum_exactly(count, masses, values.size)
        place = tuple(cut if axis in kept else slice(None) for axis, cut in enumerate(box))
        return place, sums.reshape([*lengths, bins])

    def take(found: tuple[Box, Array]) -> None:
        nonlocal total
        place, sums = found
        if sums.dtype == object:
            total = total.astype(object, copy=False)
        target = total.transpose([*order, len(order)])[place]
        with np.errstate(invalid="ignore"):
            target += sums.astype(total.dtype, copy=False)

    boxes = cut_into_boxes(values.shape, max(_MOST_VALUES, 4 * bins), kept, _MOST_CELLS // bins)
    run_in_order(boxes, work, take, threads)
    return narrowed(total, sum_dtype(weights)).reshape([*kept_shape, bins])


def _without_absent(outer: Array | None, present: Array | None) -> Array | None:
    if present is None:
        return outer
    return np.where(present, np.int32(0) if outer is None else outer, np.int32(-1))
