"""Whole passes over a source: its range, and its sums by bin."""

from __future__ import annotations

import functools
import math

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import add_in_order, map_in_order
from ogive.arrays import kernels
from ogive.arrays.dtypes import Array, Number
from ogive.arrays.edges import bin_thresholds, bins_from_slots
from ogive.arrays.sources import BLOCK, Source
from ogive.arrays.tally import has_few_patterns, tally_patterns, tally_range, tally_whole
from ogive.arrays.weights import narrowed, read_weights, sum_dtype, sum_exactly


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
    masses = None if weights is None else read_weights(weights, start, stop, values)
    if present is None:
        return block, masses, 0
    kept = kernels.compress(block, present)
    masses = None if masses is None else kernels.compress(masses, present)
    return kept, masses, block.size - kept.size


def finite_range(
    values: Source,
    omit: bool,
    threads: int | None,
    name: str = "a",
    advice: str = ', or nan_policy="omit"',
) -> tuple[Number, Number] | None:
    """The extremes, or None if there are no values. Unless `omit`, all must be finite."""

    def work(span: tuple[int, int]) -> tuple[Number, Number]:
        if values.dtype.kind != "f" and has_few_patterns(values, span[1] - span[0]):
            narrow, _ = values.read(*span)
            return int(narrow.min()), int(narrow.max())
        block, _, absent = read_block(values, None, *span)
        return extremes_of(block, absent)

    def extremes_of(block: Array, absent: int) -> tuple[Number, Number]:
        low, high, nans = kernels.extremes(block)
        if not omit and (absent or nans or low == -math.inf or high == math.inf):
            cause = "NaN or missing values" if absent or nans else "infinities"
            ends = "nan, nan" if absent or nans else f"{low}, {high}"
            raise OgiveValueError(
                f"autodetected range of [{ends}] is not finite: {name} has {cause}. "
                f"Give a range{advice}."
            )
        if low == -math.inf or high == math.inf:
            low, high, _ = kernels.extremes(kernels.compress(block, np.isfinite(block)))
        return low, high

    if values.resident is not None and values.size:
        found = [extremes_of(values.resident.outer_values(finite=omit), 0)]
    else:
        found = map_in_order(values.spans(), work, threads)
    if len(found) > 1:
        found = [(min(low for low, _ in found), max(high for _, high in found))]
    return found[0] if found and found[0][0] <= found[0][1] else None


def sum_by_bin(values: Source, weights: Source | None, edges: Array, threads: int | None) -> Array:
    """The weight in each bin, in its `sum_dtype`."""
    bins = max(edges.size - 1, 0)
    if not bins or not values.size:
        return np.zeros(bins, sum_dtype(weights))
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
        block, masses, _ = read_block(values, weights, *span)
        if weights is not None:
            count = functools.partial(kernels.count_slots, block, thresholds)
            return sum_exactly(count, masses, values.size)
        if masses is None and block.dtype.kind != "f" and not outer:
            tally = tally_range(block, thresholds[0].item(), thresholds[-1].item())
            block, masses = tally or (block, None)
        return kernels.count_slots(block, thresholds, masses)

    if weights is None and values.resident is not None:
        counts: Array = values.resident.sum_by_slot(thresholds)
        return counts
    if weights is None and (tally := tally_whole(values, threads)) is not None:
        return kernels.count_slots(tally[0], thresholds, tally[1])
    return add_in_order(values.spans(block_size(thresholds.size - 1)), work, threads)
