"""Whole passes over a source: its extremes, and its sums by bin or of a term."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ogive._support.parallel import add_in_order, map_in_order
from ogive.arrays import exact, kernels
from ogive.arrays.dtypes import FLOAT64, UINT64, Array, Number, lane_dtype
from ogive.arrays.edges import bin_thresholds, bins_from_slots
from ogive.arrays.sources import BLOCK, Source
from ogive.arrays.tally import has_few_patterns, tally_patterns, tally_range, tally_whole
from ogive.arrays.weights import narrowed, read_weights, sum_dtype, sum_exactly

# Terms take several NumPy operations a block, whose temporaries should stay in the cache.
TERM_BLOCK = 1 << 16
# The least value, the greatest, and whether any is NaN or missing. With no other, least > greatest.
Extremes: TypeAlias = tuple[Number, Number, bool]
# Arithmetic on float64 values, which must work on a tensor as it does on an array.
Term: TypeAlias = Callable[[Any], Any]


class SlotSurvey(NamedTuple):
    """The extremes mean nothing if the size is zero."""

    size: int
    low: Number
    high: Number


class Window(NamedTuple):
    """The values from `low` to `high`, which are both inside."""

    low: Number
    high: Number
    holds_all: bool  # whether it is known that none is outside, NaN or missing


def block_size(bins: int) -> int:
    """Values to count at a time, so that each block's own table of sums costs little."""
    return max(BLOCK, 4 * bins)


def read_block(
    values: Source, weights: Source | None, start: int, stop: int
) -> tuple[Array, Array | None, int]:
    """A block's present values and their weights, and how many were absent. NaN stays in.

    Without weights, repeats may come back as one value and a count.
    """
    if weights is None and has_few_patterns(values, stop - start):
        return *tally_patterns(values, [(start, stop)]), 0
    block, present = values.lanes(start, stop)
    block_weights = None if weights is None else read_weights(weights, start, stop, values)
    if present is None:
        return block, block_weights, 0
    kept = kernels.compress(block, present)
    if block_weights is not None:
        block_weights = kernels.compress(block_weights, present)
    return kept, block_weights, block.size - kept.size


def find_extremes(values: Source, finite: bool, threads: int | None) -> Extremes:
    """The extremes of all the values, or of the `finite` ones."""
    if 0 < values.size <= BLOCK:
        return _block_extremes(values, finite, (0, values.size))
    work = functools.partial(_block_extremes, values, finite)
    return merge_extremes(map_in_order(values.spans(), work, threads))


def _block_extremes(values: Source, finite: bool, span: tuple[int, int]) -> Extremes:
    start, stop = span
    if values.dtype.kind != "f" and has_few_patterns(values, stop - start):
        narrow, _ = values.read(start, stop)
        return int(narrow.min()), int(narrow.max()), False
    block, _, absent = read_block(values, None, start, stop)
    low, high, nans = kernels.extremes(block)
    if finite and (low == -math.inf or high == math.inf):
        low, high, _ = kernels.extremes(kernels.compress(block, np.isfinite(block)))
    return low, high, bool(absent or nans)


def merge_extremes(parts: Sequence[Extremes]) -> Extremes:
    return (
        min((low for low, _, _ in parts), default=math.inf),
        max((high for _, high, _ in parts), default=-math.inf),
        any(has_missing for _, _, has_missing in parts),
    )


def survey_slot(values: Source, bounds: Array, threads: int | None) -> SlotSurvey:
    """The number and the extremes of the values in slot 1 of one or two thresholds."""

    def work(span: tuple[int, int]) -> SlotSurvey:
        block = _read_slot(values, bounds, span)
        low, high, _ = kernels.extremes(block)
        return SlotSurvey(block.size, low, high)

    return merge_slot_surveys(map_in_order(values.spans(), work, threads))


def merge_slot_surveys(surveys: Sequence[SlotSurvey]) -> SlotSurvey:
    occupied = [each for each in surveys if each.size]
    return SlotSurvey(
        sum(each.size for each in occupied),
        min((each.low for each in occupied), default=0),
        max((each.high for each in occupied), default=0),
    )


def _read_slot(values: Source, bounds: Array, span: tuple[int, int]) -> Array:
    block, present = values.lanes(*span)
    if present is not None:
        block = kernels.compress(block, present)
    low, high, nans = kernels.extremes(block)
    slots = bounds.searchsorted(np.array([low, high], block.dtype), "right")
    if nans or slots.tolist() != [1, 1]:
        return kernels.keep_odd_slots(block, bounds)[0]
    return block


def sum_terms(
    values: Source, term: Term, window: Window, scale: float, threads: int | None
) -> float:
    """The sum of `term(x / scale)` over a window. Integers count from its lower end."""
    lane = lane_dtype(values.dtype)

    def work(span: tuple[int, int]) -> float:
        if window.holds_all:
            block, _ = values.lanes(*span)
        else:
            bounds = exact.brackets(np.array([window.low], lane), np.array([window.high], lane))
            block = _read_slot(values, bounds, span)
        with np.errstate(under="ignore"):
            scaled = np.divide(shifted(block, window.low), scale, dtype=FLOAT64)
            return float(term(scaled).sum())

    return math.fsum(map_in_order(values.spans(TERM_BLOCK), work, threads))


def shifted(lanes: Array, low: Number) -> Array:
    """Integers as distances from the least, which float64 does not round away. Floats stay."""
    if lanes.dtype.kind == "f":
        return lanes
    distances: Array = lanes.astype(UINT64) - np.uint64(low % 2**64)
    return distances.astype(FLOAT64)


def sum_by_bin(values: Source, weights: Source | None, edges: Array, threads: int | None) -> Array:
    """The weight in each bin, in its `sum_dtype`."""
    bins = max(edges.size - 1, 0)
    if not bins or not values.size:
        return np.zeros(bins, sum_dtype(weights))
    if weights is None and edges.dtype == FLOAT64 and (tally := tally_whole(values, threads)):
        # float64 holds these few values exactly, which saves converting what may be far more edges.
        distinct, counts = tally
        with np.errstate(invalid="ignore"):
            slots = kernels.count_slots(
                distinct.astype(FLOAT64), bin_thresholds(edges, FLOAT64), counts
            )
        return bins_from_slots(slots, bins)[1:-1]
    thresholds = bin_thresholds(edges, values.dtype)
    slots = sum_by_slot(values, weights, thresholds, threads, outer=thresholds.size < edges.size)
    return narrowed(bins_from_slots(slots, bins)[1:-1], sum_dtype(weights))


def sum_by_slot(
    values: Source,
    weights: Source | None,
    thresholds: Array,
    threads: int | None,
    *,
    outer: bool = True,
) -> Array:
    """`count_slots` of a source that is not empty. Integer sums are exact, and may be Python's.

    Without `outer`, values beyond the first and last thresholds may be left out.
    """

    def work(span: tuple[int, int]) -> Array:
        block, block_weights, _ = read_block(values, weights, *span)
        if weights is not None:
            count = functools.partial(kernels.count_slots, block, thresholds)
            return sum_exactly(count, block_weights, values.size)
        if block_weights is None and block.dtype.kind != "f" and not outer:
            tally = tally_range(block, thresholds[0].item(), thresholds[-1].item())
            block, block_weights = tally or (block, None)
        return kernels.count_slots(block, thresholds, block_weights)

    if weights is None and (tally := tally_whole(values, threads)) is not None:
        return kernels.count_slots(tally[0], thresholds, tally[1])
    return add_in_order(values.spans(block_size(thresholds.size - 1)), work, threads)
