"""Summarising one block of values, with no more sorting than it takes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ogive.arrays import exact, kernels
from ogive.arrays.dtypes import Array, Number
from ogive.distributions.summary import BELOW, UP_TO, Summary, run_starts
from ogive.distributions.tails import Summaries, Tails

# Pivots are four to an allowed gap, and each is eight sample values from the last. On data in no
# special order, about one gap in ten million is then too wide and needs the second pass.
_PIVOTS_PER_GAP = 4
_SAMPLES_PER_PIVOT = 8


class Budget(NamedTuple):
    """What a summary may lose.

    Attributes:
        gap: The widest gap of the uniform summary, as a fraction of the weight.
        relative_gap: The same for the tails, of the weight on a gap's lighter side; None for none.
        exact_entries: Up to this many distinct values, nothing is lost.
    """

    gap: float
    relative_gap: float | None
    exact_entries: int


def summarise(
    values: Array, weights: Array | None, budget: Budget, ends: tuple[Number, Number] | None = None
) -> Summaries:
    """Summaries within the budget. `ends` are the least and greatest value, if they are known."""
    allowed = values.size * budget.gap
    if weights is None and allowed < 2 * _SAMPLES_PER_PIVOT * _PIVOTS_PER_GAP:
        return _by_sorting(values, budget)
    if allowed < 4 * _PIVOTS_PER_GAP:
        uniform = Summary.exact(values, weights)
    else:
        uniform = _by_sampling(values, weights, budget, ends)
    is_small = uniform.values.size <= budget.exact_entries
    if budget.relative_gap is None or (is_small and not uniform.widest_gap()):
        return Summaries(uniform)
    return Summaries(uniform, Tails(_tails(uniform, values, weights, budget.relative_gap)))


def _by_sorting(values: Array, budget: Budget) -> Summaries:
    ordered = np.sort(values)
    if np.count_nonzero(run_starts(ordered)) <= budget.exact_entries:
        return Summaries(Summary.of_sorted(ordered))
    uniform = Summary.of_sorted(ordered, max(int(values.size * budget.gap) - 1, 0))
    if budget.relative_gap is None:
        return Summaries(uniform)
    return Summaries(uniform, Tails(Summary.of_sorted(ordered, 0, budget.relative_gap)))


def _by_sampling(
    values: Array, weights: Array | None, budget: Budget, ends: tuple[Number, Number] | None
) -> Summary:
    """A sorted sample gives pivots, and one pass counts the exact weight between them.

    The sample affects only the speed: the values in any gap that turns out too wide are sorted.
    """
    gap = budget.gap
    wanted = math.ceil(_PIVOTS_PER_GAP / gap)
    # An odd stride is less likely to fall in step with rows or channels.
    sample = np.sort(values[:: values.size // (_SAMPLES_PER_PIVOT * wanted) | 1])
    starts = run_starts(sample)
    if np.count_nonzero(starts) <= budget.exact_entries:
        gap = 0.0
        pivots = kernels.compress(sample, starts)
        repeated = np.ones(pivots.size, bool)
    else:
        step = max(sample.size // wanted, 2)
        half = step // 2
        pivots = sample[half:-half:step]
        repeated = (pivots == sample[: -2 * half : step]) | (pivots == sample[2 * half :: step])
    low, high = np.array(ends or kernels.extremes(values)[:2], values.dtype)
    pivots = np.concatenate([[low], pivots, [high]])
    starts = run_starts(pivots)
    repeated = np.concatenate([[True], repeated, [True]])[starts]
    return _counted(values, weights, pivots[starts], repeated, gap)


def _counted(
    values: Array, weights: Array | None, pivots: Array, repeated: Array, gap: float
) -> Summary:
    """Count between the pivots, and at those that are `repeated`. The last is the maximum."""
    # A second threshold just above a repeated pivot gives that value a slot to itself.
    repeated[-1] = False
    gap_slots = np.cumsum(repeated + 1)
    thresholds = np.repeat(pivots, repeated + 1)
    thresholds[gap_slots[repeated] - 1] = exact.successors(pivots[repeated])
    sums = kernels.count_slots(values, thresholds, weights)
    at = np.where(repeated, sums[gap_slots - 1], 0)
    after = sums[gap_slots]
    at[-1] = after[-1]
    after[-1] = 0
    wide = after > gap * float(sums.sum())
    if not wide.any():
        return Summary.of_distinct(pivots, at, after)
    wanted = np.zeros(sums.size, bool)
    wanted[gap_slots[wide]] = True
    inside = kernels.in_slots(values, thresholds, wanted)
    after[wide] = 0
    rest = Summary.of_distinct(pivots, at, after)
    inside_weights = None if weights is None else kernels.compress(weights, inside)
    return rest.merged(Summary.exact(kernels.compress(values, inside), inside_weights))


def _tails(uniform: Summary, values: Array, weights: Array | None, relative_gap: float) -> Summary:
    """The uniform summary serves for the middle. The values beyond that are gathered and sorted."""
    # Like the pivots, the entries are closer than they must be, which leaves merges more to spend.
    spacing = relative_gap / _PIVOTS_PER_GAP
    coarse = uniform.thinned(0.0, spacing)
    first, last = _narrow_entries(coarse, relative_gap)
    if last - first == coarse.values.size - 1:
        return coarse
    ends = coarse.values[[first, last]]
    outer = kernels.find_outside(values, ends)
    is_low = values.take(outer) < ends[0]
    lowest = _side(values, weights, kernels.compress(outer, is_low), spacing)
    highest = _side(values, weights, kernels.compress(outer, ~is_low), spacing)
    middle = Summary(coarse.values[first : last + 1], coarse.ranks[first : last + 1])
    return _spliced(lowest, middle, highest, uniform.weight)


def _narrow_entries(summary: Summary, relative_gap: float) -> tuple[int, int]:
    """The first and last of a run of entries between which no gap is too wide for the tails."""
    least_side = summary.gaps() / relative_gap
    low_gaps = np.flatnonzero(summary.ranks[:-1, UP_TO] < least_side)
    high_gaps = np.flatnonzero(summary.weight - summary.ranks[1:, BELOW] < least_side)
    first = int(low_gaps[-1]) + 1 if low_gaps.size else 0
    last = int(high_gaps[0]) if high_gaps.size else summary.values.size - 1
    return first, max(first, last)


def _side(
    values: Array, weights: Array | None, positions: Array, relative_gap: float
) -> Summary | None:
    """The summary of the values at these positions."""
    if not positions.size:
        return None
    if weights is None:
        return Summary.of_sorted(np.sort(values.take(positions)), 0, relative_gap)
    return Summary.exact(values.take(positions), weights.take(positions)).thinned(0.0, relative_gap)


def _spliced(
    lowest: Summary | None, middle: Summary, highest: Summary | None, weight: float
) -> Summary:
    """A stretch of a summary of `weight`, between summaries of all that is below and above it."""
    values = [middle.values]
    ranks = [middle.ranks[:, [BELOW, UP_TO]]]
    if highest is not None:
        ranks[0][-1, 1] = weight - highest.weight
        values.append(highest.values)
        # Measured down from the top, which leaves the total as it is.
        ranks.append(weight - (highest.weight - highest.ranks[:, [BELOW, UP_TO]]))
    if lowest is not None:
        ranks[0][0, 0] = lowest.weight
        values.insert(0, lowest.values)
        ranks.insert(0, lowest.ranks[:, [BELOW, UP_TO]])
    # The parts were summed in different orders, and rounding must not make their ranks fall.
    rising = np.minimum(np.maximum.accumulate(np.concatenate(ranks).ravel()), weight)
    return Summary.of_bounds(np.concatenate(values), up_to=rising[1::2], below=rising[::2])
