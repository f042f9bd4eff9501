"""Sums by bin in several dimensions, or for each slice."""

from __future__ import annotations

import functools
import math

import numpy as np

from ogive._support.parallel import add_in_order, run_in_order
from ogive.arrays import kernels
from ogive.arrays.counting import sum_by_slot
from ogive.arrays.dtypes import INT32, Array
from ogive.arrays.edges import bin_thresholds, bins_from_slots
from ogive.arrays.sources import BLOCK, Box, Source, memory_order
from ogive.arrays.tiles import cut_into_boxes
from ogive.arrays.weights import narrowed, read_weights, sum_dtype, sum_exactly

# The table of one box of slices should stay in the second cache.
_MOST_CELLS = 1 << 17
_SHORTEST_PATTERN = 1024


def sum_by_cell(
    columns: list[Source], weights: Source | None, edges: list[Array], threads: int | None
) -> Array:
    """The weight in each cell of a grid. Integer sums are exact, and may be Python's."""
    shape = [max(each.size - 1, 0) for each in edges]
    size, cells = columns[0].size, math.prod(shape)
    if not size or not cells:
        return np.zeros(shape, sum_dtype(weights))
    thresholds = [bin_thresholds(e, c.dtype) for e, c in zip(edges, columns, strict=True)]
    if len(columns) == 1:
        return bins_from_slots(sum_by_slot(columns[0], weights, thresholds[0], threads), cells)[
            1:-1
        ]
    # The kernel counts what is outside the bins too, which in many dimensions is most of a grid.
    slots = math.prod(cuts.size + 2 for cuts in thresholds)
    count = _count_slots if slots <= cells * 1.5 + BLOCK else _count_cells

    def work(span: tuple[int, int]) -> Array:
        blocks, outer = [], None
        for column in columns:
            block, present = column.lanes(*span)
            blocks.append(block)
            outer = _without_absent(outer, present)
        masses = None if weights is None else read_weights(weights, *span, *columns)
        dimensions = list(zip(blocks, thresholds, strict=True))
        return sum_exactly(functools.partial(count, dimensions, outer, shape), masses, size)

    spans = columns[0].spans(max(BLOCK // len(columns), 4 * cells))
    return np.ascontiguousarray(add_in_order(spans, work, threads).reshape(shape))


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
        # They repeat along the leading reduced axes, so only some of those are written out.
        period = list(box_shape[min(kept, default=len(box_shape)) :])
        repeats = -(-_SHORTEST_PATTERN // math.prod(period))
        numbers = numbers.reshape(lengths[len(lengths) - len(period) :])
        return np.broadcast_to(numbers, [repeats, *period]).flatten(), lengths

    def work(box: Box) -> tuple[Box, Array]:
        part = values.part(box)
        numbers, lengths = slice_numbers(part.shape)
        block, present = part.lanes(0, part.size)
        outer, rows = _without_absent(numbers, present), math.prod(lengths)
        count = functools.partial(_count_slots, [(block, thresholds)], outer, [bins], rows=rows)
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

    # Slice numbers that do not repeat take as much cache as the values.
    most_values = max(BLOCK // 4 if 0 in kept else BLOCK, 4 * bins)
    boxes = cut_into_boxes(values.shape, most_values, kept, _MOST_CELLS // (bins + 3))
    run_in_order(boxes, work, take, threads)
    return narrowed(total, sum_dtype(weights)).reshape([*kept_shape, bins])


def _count_slots(
    dimensions: list[tuple[Array, Array]],
    outer: Array | None,
    shape: list[int],
    masses: Array | None,
    rows: int = 1,
) -> Array:
    """The bins of the kernel's grid. Bins that no value of the type can reach have no slot."""
    slots = kernels.count_grid(dimensions, outer, rows, masses)
    reached = slots[
        :,
        *(
            slice(1, min(bins, cuts.size) + 1)
            for bins, (_, cuts) in zip(shape, dimensions, strict=True)
        ),
    ]
    missing = np.subtract([rows, *shape], reached.shape)
    return np.pad(reached, [(0, each) for each in missing]) if missing.any() else reached


def _count_cells(
    dimensions: list[tuple[Array, Array]],
    outer: Array | None,
    shape: list[int],
    masses: Array | None,
) -> Array:
    """The same as `_count_slots`, flat, more slowly but with a table of the bins alone."""
    numbers, slots = np.zeros((2, dimensions[0][0].size), INT32)
    inside = np.ones(numbers.size, bool) if outer is None else outer == 0
    for (block, thresholds), bins in zip(dimensions, shape, strict=True):
        kernels.find_slots(block, thresholds, 0, slots)
        inside &= (slots >= 1) & (slots <= bins)
        numbers *= bins
        numbers += slots - 1
    return kernels.count_radix(
        np.where(inside, numbers, np.int32(-1)), 0, math.prod(shape), 0, masses
    )


def _without_absent(outer: Array | None, present: Array | None) -> Array | None:
    if present is None:
        return outer
    return np.where(
        present, np.int32(0) if outer is None else np.resize(outer, present.size), np.int32(-1)
    )
