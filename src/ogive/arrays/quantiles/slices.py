"""The quantiles of each slice of a source on the CPU, by whichever way suits its length."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ogive._support.parallel import map_in_order
from ogive.arrays import kernels
from ogive.arrays.dtypes import Array, lane_dtype
from ogive.arrays.intake import pair_up
from ogive.arrays.quantiles.passes import CellCounts, Cut, Gather, Gathered, SourcePasses, Survey
from ogive.arrays.quantiles.query import Answers, Query, Selector
from ogive.arrays.quantiles.radix import RadixSelector, SearchLimits
from ogive.arrays.quantiles.rows import RowSelector
from ogive.arrays.sources import BLOCK, ArraySource, Box, Source, memory_order
from ogive.arrays.tally import tally_whole
from ogive.arrays.tiles import cut_into_boxes
from ogive.arrays.weights import read_weights

_CUT_BITS = 14
_FEWEST_CUT_BITS = 4


class Sizes(NamedTuple):
    """Where one way of finding ranks gives way to the next."""

    # Up to this length, a slice is searched in memory, which may take two more copies of it.
    most_in_memory: int = BLOCK // 4
    # Slices up to this length are copied together, so that each cache line is fetched once.
    most_copied: int = 2 * BLOCK
    # These bound the memory of a radix search.
    most_gathered: int = 2 * BLOCK
    gathered_per_rank: int = 16


DEFAULT_SIZES = Sizes()


class _OneRow:
    """The `Passes` of a single slice."""

    def __init__(self, passes: SourcePasses) -> None:
        self._passes = passes

    def survey(self) -> list[Survey]:
        return [self._passes.survey()]

    def cut(self, requests: Mapping[int, Cut]) -> dict[int, CellCounts | None]:
        return {0: self._passes.cut(requests[0])}

    def gather(self, requests: Mapping[int, Gather]) -> dict[int, Gathered]:
        return {0: self._passes.gather(requests[0])}


def selector_of(
    values: Source, weights: Source | None, threads: int | None, sizes: Sizes, omit: bool = True
) -> Selector:
    """A whole source, which is not empty, as one row."""
    if weights is None and (tally := tally_whole(values, threads)) is not None:
        return RowSelector.of_tally(*tally)
    if values.size > sizes.most_in_memory:
        return _radix_selector(values, weights, threads, sizes, omit)
    block, present = values.lanes(0, values.size)
    row_weights = None if weights is None else read_weights(weights, 0, values.size, values)[None]
    return RowSelector(block[None], None if present is None else present[None], row_weights)


def _radix_selector(
    values: Source, weights: Source | None, threads: int | None, sizes: Sizes, omit: bool
) -> RadixSelector:
    first_bits = _CUT_BITS
    if lane_dtype(values.dtype).itemsize == 8 and values.size > BLOCK:
        # The exponent takes more of a wide key, and leaves fewer bits to tell values apart.
        first_bits += 2
    # At about a sixteenth of the values, a sort starts to cost more than another pass.
    most_gathered = min(max(values.size, BLOCK) // 16, sizes.most_gathered)
    limits = SearchLimits(
        first_bits, _CUT_BITS, _FEWEST_CUT_BITS, most_gathered, sizes.gathered_per_rank
    )
    passes = _OneRow(SourcePasses(values, weights, threads))
    weight_dtype = None if weights is None else weights.dtype
    return RadixSelector(passes, values.dtype, weight_dtype, limits, omit)


def answer(
    values: Source,
    weights: Source | None,
    axes: tuple[int, ...],
    query: Query,
    threads: int | None,
    sizes: Sizes,
) -> Answers:
    """`Backend.answer_slices`, of a source that is not empty."""
    length = values.size
    if len(axes) < len(values.shape):
        length = math.prod([values.shape[axis] for axis in axes])
    if length == values.size:
        values, weights = pair_up(values, weights)
        quantiles, emptied = query.answer(selector_of(values, weights, threads, sizes, query.omit))
        return quantiles[0], emptied
    shape = [1 if axis in axes else extent for axis, extent in enumerate(values.shape)]
    result = np.empty([query.rule.q.size, *shape], query.rule.dtype)
    order = memory_order(values, weights)
    values = values.transposed(order)
    weights = None if weights is None else weights.transposed(order)
    target = np.moveaxis(result, 0, -1).transpose([*order, -1])
    reduced = [position for position, axis in enumerate(order) if axis in axes]
    is_read_in_place = length > sizes.most_copied

    def work(box: Box) -> bool:
        part = values.part(box)
        part_weights = None if weights is None else weights.part(box)
        if is_read_in_place:
            selectors = [selector_of(part, part_weights, threads, sizes, query.omit)]
        else:
            selectors = _copied_rows(part, part_weights, reduced, length, sizes, query.omit)
        quantiles, emptied = zip(*map(query.answer, selectors), strict=True)
        target[box] = np.concatenate(quantiles).reshape(target[box].shape)
        return any(emptied)

    together = max(BLOCK // 8, min(16 * length, values.size // 16))
    most_values = max(length, min(together, sizes.most_copied))
    boxes = cut_into_boxes(values.shape, most_values, first=reduced)
    return result, any(map_in_order(boxes, work, 1 if is_read_in_place else threads))


def _copied_rows(
    part: Source, weights: Source | None, reduced: list[int], length: int, sizes: Sizes, omit: bool
) -> list[Selector]:
    """Each slice of a box as a row: all in one selector, or if they are long, in one each."""

    def as_rows(flat: Array) -> Array:
        moved = np.moveaxis(flat.reshape(part.shape), reduced, range(-len(reduced), 0))
        if moved.ndim == 2 and moved.T.flags.c_contiguous:
            moved = kernels.transposed(moved.T)
        return np.ascontiguousarray(moved).reshape(-1, length)

    block, present = part.lanes(0, part.size)
    rows = as_rows(block)
    known = None if present is None else as_rows(present)
    all_weights = None if weights is None else as_rows(read_weights(weights, 0, part.size, part))
    if length <= sizes.most_in_memory:
        return [RowSelector(rows, known, all_weights)]
    selectors: list[Selector] = []
    for index, row in enumerate(rows):
        row_values = ArraySource(row, None if known is None else ~known[index])
        row_weights = None if all_weights is None else ArraySource(all_weights[index])
        selectors.append(_radix_selector(row_values, row_weights, 1, sizes, omit))
    return selectors
