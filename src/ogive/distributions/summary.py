"""Weighted quantile summaries: some of the values, each with bounds on its rank.

The gap after an entry is the most weight that can lie strictly between it and the next. Merging
adds gaps and weights alike, so only thinning makes a summary less certain.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ogive import _core
from ogive.arrays import exact, kernels
from ogive.arrays.dtypes import FLOAT64, Array, DType, Number

# Columns of `Summary.ranks`: the least weight at the value, the least at or below it, and the most
# strictly below it. In Greenwald and Khanna's terms: w, min_rank + w and max_rank - w.
AT, UP_TO, BELOW = 0, 1, 2

# Pivots are four to an allowed gap, and each is eight sample values from the last. On data in no
# special order, about one gap in ten million is then too wide and needs the second pass.
_PIVOTS_PER_GAP = 4
_SAMPLES_PER_PIVOT = 8


class Summary(NamedTuple):
    """Strictly increasing lanes that occurred, both extremes among them. Never empty."""

    values: Array
    ranks: Array

    @staticmethod
    def of_distinct(values: Array, at: Array, after: Array | None = None) -> Summary:
        """From the weight at each value, and the weight between it and the next."""
        ranks = np.empty((values.size, 3))
        ranks[:, AT] = at
        ranks[0, BELOW] = 0
        if after is None:
            ranks[:, UP_TO] = np.cumsum(at)
            ranks[1:, BELOW] = ranks[:-1, UP_TO]
        else:
            running = np.cumsum(np.column_stack([at, after]))
            ranks[:, UP_TO], ranks[1:, BELOW] = running[::2], running[1:-1:2]
        return Summary(values + 0, ranks)  # adding zero turns -0.0 into 0.0

    @staticmethod
    def exact(values: Array, weights: Array | None) -> Summary:
        """An entry for every distinct value."""
        ordered = np.sort(values)
        if weights is None:
            return Summary.of_sorted(ordered, 1)
        distinct = kernels.compress(ordered, _run_starts(ordered))
        # Summed in input order: the order in which a sort leaves ties varies between machines.
        return Summary.of_distinct(distinct, kernels.count_slots(values, distinct, weights)[1:-1])

    @staticmethod
    def of_sorted(ordered: Array, step: int) -> Summary:
        """Every `step`th of these unweighted values, and the last. Positions bound the ranks."""
        picked = np.concatenate([ordered[:-1:step], ordered[-1:]])
        firsts = np.flatnonzero(_run_starts(picked))
        ranks = np.empty((firsts.size, 3))
        ranks[:, BELOW] = firsts * step
        ranks[-1, BELOW] = min(firsts[-1] * step, ordered.size - 1)
        ranks[:-1, UP_TO] = (firsts[1:] - 1) * step + 1
        ranks[-1, UP_TO] = ordered.size
        ranks[:, AT] = ranks[:, UP_TO] - ranks[:, BELOW]
        return Summary(picked.take(firsts) + 0, ranks)

    @staticmethod
    def of_block(
        values: Array,
        weights: Array | None,
        gap: float,
        few: int,
        ends: tuple[Number, Number] | None = None,
    ) -> Summary:
        """A summary with no gap above the share `gap`, and none at all if values are `few`.

        A sorted sample gives pivots, and one pass counts the exact weight between them. The sample
        affects only the speed: the values in any gap that turns out too wide are sorted.
        """
        allowed = values.size * gap
        if weights is None and allowed < 2 * _SAMPLES_PER_PIVOT * _PIVOTS_PER_GAP:
            ordered = np.sort(values)
            many = np.count_nonzero(_run_starts(ordered)) > few
            return Summary.of_sorted(ordered, max(int(allowed), 1) if many else 1)
        if allowed < 4 * _PIVOTS_PER_GAP:
            return Summary.exact(values, weights)
        wanted = math.ceil(_PIVOTS_PER_GAP / gap)
        # An odd stride is less likely to fall in step with rows or channels.
        sample = np.sort(values[:: values.size // (_SAMPLES_PER_PIVOT * wanted) | 1])
        starts = _run_starts(sample)
        if np.count_nonzero(starts) <= few:
            pivots, gap = kernels.compress(sample, starts), 0.0
            repeated = np.ones(pivots.size, bool)
        else:
            step = max(sample.size // wanted, 2)
            half = step // 2
            pivots = sample[half:-half:step]
            repeated = (pivots == sample[: -2 * half : step]) | (pivots == sample[2 * half :: step])
        low, high = np.array(ends or kernels.extremes(values)[:2], values.dtype)
        pivots = np.concatenate([[low], pivots, [high]])
        starts = _run_starts(pivots)
        repeated = np.concatenate([[True], repeated, [True]])[starts]
        return _counted(values, weights, pivots[starts], repeated, gap)

    @property
    def weight(self) -> float:
        return float(self.ranks[-1, UP_TO])

    def widest_gap(self) -> float:
        return float(np.max(self.ranks[1:, BELOW] - self.ranks[:-1, UP_TO], initial=0.0))

    def heaviest(self, bins: int) -> Array:
        """Heaviest first, entries that each outweigh a bin's share of what those before leave."""
        at = self.ranks[:, AT]
        if at.max() < self.weight / bins:
            return np.empty(0, np.intp)
        count = min(bins, at.size)
        order = np.flatnonzero(at >= np.partition(at, at.size - count)[at.size - count])
        order = order[np.argsort(-at[order], kind="stable")[:count]]
        left = self.weight_without(order) + np.cumsum(at[order][::-1])[::-1]
        is_heavy = at[order] >= left / (bins - np.arange(count))
        return order[: count if is_heavy.all() else is_heavy.argmin()]

    def weight_without(self, entries: Array) -> float:
        """Summed from what is left, which a subtraction from the total could lose altogether."""
        at = self.ranks[:, AT]
        dropped = max(self.weight - float(at.sum()), 0.0) if self.widest_gap() else 0.0
        return dropped + float(np.delete(at, entries).sum())

    def merged(self, other: Summary) -> Summary:
        room = self.values.size + other.values.size
        values, ranks = np.empty(room, self.values.dtype), np.empty((room, 3))
        size = _core.merge_summaries(*self, *other, values, ranks)
        return Summary(values[:size], ranks[:size])

    def thinned(self, gap: float) -> Summary:
        """The fewest of these entries that open no gap above the share `gap` of the weight."""
        kept = np.empty(self.values.size, np.int64)
        kept = kept[: _core.prune_summary(self.ranks, gap * self.weight, kept)]
        return Summary(self.values.take(kept), self.ranks.take(kept, axis=0))

    def rounded(self, dtype: DType = FLOAT64) -> Summary:
        """The summary of the same values rounded to floats, where neighbours may become one."""
        values = self.values.astype(dtype)
        firsts = np.flatnonzero(_run_starts(values))
        ranks = self.ranks[firsts]
        ranks[:, AT] = np.add.reduceat(self.ranks[:, AT], firsts)
        ranks[:, UP_TO] = np.maximum.reduceat(self.ranks[:, UP_TO], firsts)
        return Summary(values[firsts], ranks)

    def is_sound(self) -> bool:
        """Whether the invariants hold that the other methods rely on."""
        at, up_to, below = self.ranks.T
        return bool(
            np.isfinite(self.ranks).all()
            and (self.values[:-1] < self.values[1:]).all()
            and (at >= 0).all()
            and below[0] == 0 <= up_to[0]
            and (up_to[:-1] <= below[1:]).all()
            and (up_to[:-1] <= up_to[1:]).all()
            and (below[:-1] <= below[1:]).all()
            and below[-1] <= up_to[-1] > 0
        )


class Steps:
    """A summary's cumulative curve. Within each gap it takes the middle, so it errs by half."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.values, self.weight = summary.values, summary.weight
        up_to, below = summary.ranks[:-1, UP_TO], summary.ranks[1:, BELOW]
        middles = np.maximum.accumulate(up_to + (below - up_to) / 2)
        self.ranks: Array = np.concatenate([[0.0], middles, [self.weight]])
        error = summary.widest_gap() / 2 / self.weight
        # The bound can be attained, so it gets a margin for the rounding of the sums behind it.
        self.rank_error = error * (1 + 2.0**-20) + 2.0**-40 if error else 0.0

    @property
    def lane(self) -> DType:
        return self.values.dtype

    def quantile(self, q: Array) -> Array:
        found: Array = self.values[np.searchsorted(self.ranks[1:], q * self.weight)]
        return found

    def cdf(self, lanes: Array) -> Array:
        shares: Array = self.ranks[np.searchsorted(self.values, lanes, "right")] / self.weight
        return shares


def _run_starts(ordered: Array) -> Array:
    starts = np.empty(ordered.size, bool)
    starts[0] = True
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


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
    at, after = np.where(repeated, sums[gap_slots - 1], 0), sums[gap_slots]
    at[-1], after[-1] = after[-1], 0
    wide = after > gap * float(sums.sum())
    if not wide.any():
        return Summary.of_distinct(pivots, at, after)
    wanted = np.zeros(sums.size, bool)
    wanted[gap_slots[wide]] = True
    inside = kernels.in_slots(values, thresholds, wanted)
    masses = None if weights is None else kernels.compress(weights, inside)
    after[wide] = 0
    rest = Summary.of_distinct(pivots, at, after)
    return rest.merged(Summary.exact(kernels.compress(values, inside), masses))
