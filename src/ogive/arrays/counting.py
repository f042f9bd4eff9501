"""Whole passes over a source: its range, and its sums by bin."""

from __future__ import annotations

import math

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT64, INT64, INT64_MAX, UINT64, Array, Number, integer_limits
from ogive.arrays.edges import bin_thresholds, bins_from_slots
from ogive.arrays.parallel import run_in_order
from ogive.arrays.sources import BLOCK, Source
from ogive.arrays.tally import tally_patterns, tally_range
from ogive.arrays.weights import halves, read_weights


def block_size(bins: int) -> int:
    """Values to count at a time, so that each block's own table of sums costs little."""
    return max(BLOCK, 4 * bins)


def read_block(
    values: Source, weights: Source | None, start: int, stop: int
) -> tuple[Array, Array | None, int]:
    """A block's present values and their weights, and how many were absent. NaN stays in.

    Without weights, repeats may come back as one value and a count.
    """
    if weights is None and (tally := tally_patterns(values, start, stop)) is not None:
        return *tally, 0
    block, present = values.lanes(start, stop)
    masses = None if weights is None else read_weights(weights, start, stop, values)
    if present is None:
        return block, masses, 0
    kept = kernels.compress(block, present)
    masses = None if masses is None else kernels.compress(masses, present)
    return kept, masses, block.size - kept.size


def finite_range(values: Source, omit: bool, threads: int | None) -> tuple[Number, Number] | None:
    """The extremes, or None if there are no values. Unless `omit`, all must be finite."""

    def work(span: tuple[int, int]) -> tuple[Number, Number]:
        block, _, absent = read_block(values, None, *span)
        low, high, nans = kernels.extremes(block)
        if not omit and (absent or nans or low == -math.inf or high == math.inf):
            cause = "NaN or missing values" if absent or nans else "infinities"
            ends = "nan, nan" if absent or nans else f"{low}, {high}"
            raise ValueError(
                f"autodetected range of [{ends}] is not finite: a has {cause}. "
                'Give a range, or nan_policy="omit".'
            )
        if low == -math.inf or high == math.inf:
            low, high, _ = kernels.extremes(kernels.compress(block, np.isfinite(block)))
        return low, high

    found: list[tuple[Number, Number]] = []
    run_in_order(values.spans(), work, found.append, threads)
    if len(found) > 1:
        found = [(min(low for low, _ in found), max(high for _, high in found))]
    return found[0] if found and found[0][0] <= found[0][1] else None


def sum_by_bin(values: Source, weights: Source | None, edges: Array, threads: int | None) -> Array:
    """The weight in each bin: int64, uint64 for such weights, or float64 for float weights."""
    bins = max(edges.size - 1, 0)
    whole = weights is not None and weights.dtype.kind != "f"
    dtype = INT64 if weights is None or whole else FLOAT64
    if weights is not None and weights.dtype == UINT64:
        dtype = UINT64
    if not bins or not values.size:
        return np.zeros(bins, dtype)
    thresholds = bin_thresholds(edges, values.dtype)
    total: Array | None = None

    def work(span: tuple[int, int]) -> Array:
        block, masses, _ = read_block(values, weights, *span)
        if whole and masses is not None:
            return _whole_sums(block, thresholds, masses, values.size)
        if masses is None and block.dtype.kind != "f" and thresholds.size == edges.size:
            # The tally leaves out what is beyond the edges, which is in no bin anyway.
            tally = tally_range(block, thresholds[0].item(), thresholds[-1].item())
            block, masses = tally or (block, None)
        return kernels.count_slots(block, thresholds, masses)

    def take(sums: Array) -> None:
        nonlocal total
        if total is None:
            total = sums
        elif dtype == FLOAT64:
            with np.errstate(invalid="ignore"):
                total += sums
        else:
            total = total + sums

    run_in_order(values.spans(block_size(bins)), work, take, threads)
    assert total is not None
    counts = bins_from_slots(total, bins)[1:-1]
    if counts.dtype == object:
        low, high = integer_limits(dtype)
        if counts.min() < low or counts.max() > high:
            raise OverflowError(f"the weights in one bin add up to more than {dtype} holds")
    return counts.astype(dtype, copy=False)


def _whole_sums(block: Array, thresholds: Array, masses: Array, size: int) -> Array:
    """Sums as int64 if `size` such weights cannot overflow it, and otherwise as Python integers."""
    low, high, _ = kernels.extremes(masses)
    if not masses.size or max(-low, high) * size <= INT64_MAX:
        return kernels.count_slots(block, thresholds, masses.view(INT64))
    upper, lower = (
        kernels.count_slots(block, thresholds, half).astype(object) for half in halves(masses)
    )
    sums: Array = upper * 2**32 + lower
    return sums
