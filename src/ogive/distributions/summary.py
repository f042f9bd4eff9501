"""Weighted quantile summaries: some of the values, each with bounds on its rank.

The gap after an entry is the most weight that can lie strictly between it and the next. Merging
adds gaps and weights alike, so only thinning makes a summary less certain.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ogive import _core
from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT64, Array, DType

# Columns of `Summary.ranks`: the least weight at the value, the least at or below it, and the most
# strictly below it. In Greenwald and Khanna's terms: w, min_rank + w and max_rank - w.
AT = 0
UP_TO = 1
BELOW = 2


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
            ranks[:, UP_TO] = running[::2]
            ranks[1:, BELOW] = running[1:-1:2]
        return Summary(values + 0, ranks)  # adding zero turns -0.0 into 0.0

    @staticmethod
    def exact(values: Array, weights: Array | None) -> Summary:
        """An entry for every distinct value."""
        ordered = np.sort(values)
        if weights is None:
            return Summary.of_sorted(ordered)
        distinct = kernels.compress(ordered, run_starts(ordered))
        # Summed in input order: the order in which a sort leaves ties varies between machines.
        return Summary.of_distinct(distinct, kernels.count_slots(values, distinct, weights)[1:-1])

    @staticmethod
    def of_sorted(ordered: Array, absolute: int = 0, relative: float = 0.0) -> Summary:
        """Some of these unweighted values, with gaps as in `thinned`. Positions bound the ranks."""
        room = ordered.size // (absolute + 1) + 2
        if relative:
            # The distance from an end doubles within every `1 / relative + 2` entries.
            doublings = ordered.size.bit_length() + 1
            room = min(room, 2 * doublings * math.ceil(1 / relative + 2))
        values = np.empty(room, ordered.dtype)
        ranks = np.empty((room, 3))
        size = _core.summarise_sorted(ordered, absolute, relative, values, ranks)
        if size < room // 2:
            return Summary(values[:size].copy(), ranks[:size].copy())
        return Summary(values[:size], ranks[:size])

    @staticmethod
    def of_bounds(values: Array, up_to: Array, below: Array) -> Summary:
        """From bounds on the ranks, where nothing is known of the weight at each value."""
        ranks = np.zeros((values.size, 3))
        ranks[:, UP_TO] = up_to
        ranks[:, BELOW] = below
        return Summary(values, ranks)

    @property
    def weight(self) -> float:
        return float(self.ranks[-1, UP_TO])

    def gaps(self) -> Array:
        gaps: Array = self.ranks[1:, BELOW] - self.ranks[:-1, UP_TO]
        return gaps

    def widest_gap(self) -> float:
        return float(self.gaps().max(initial=0.0))

    def weight_error(self) -> float:
        """The most weight that any value can have beyond what is known to be at it."""
        if not self.widest_gap() and self.ranks[:, AT].all():
            return 0.0
        at, up_to, below = self.ranks.T
        most = np.append(below[1:], self.weight) - np.append(0, up_to[:-1])
        return max(float((most - at).max()), self.widest_gap())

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
        """The summary of the values of both."""
        return self._interleaved(other, same_values=False)

    def intersected(self, other: Summary) -> Summary:
        """The entries of two summaries of the same values, each with the tighter of its bounds."""
        return self._interleaved(other, same_values=True)

    def _interleaved(self, other: Summary, same_values: bool) -> Summary:
        room = self.values.size + other.values.size
        values = np.empty(room, self.values.dtype)
        ranks = np.empty((room, 3))
        size = _core.merge_summaries(*self, *other, same_values, values, ranks)
        return Summary(values[:size], ranks[:size])

    def thinned(self, absolute: float, relative: float = 0.0) -> Summary:
        """The fewest of these entries that open no gap beyond a limit.

        The limit is the weight `absolute`, plus `relative` times the weight on the gap's lighter
        side. Both terms add up when summaries merge, just as the gaps do.
        """
        kept = np.empty(self.values.size, np.int64)
        kept = kept[: _core.prune_summary(self.ranks, absolute, relative, kept)]
        return Summary(self.values.take(kept), self.ranks.take(kept, axis=0))

    def rounded(self, dtype: DType = FLOAT64) -> Summary:
        """The summary of the same values rounded to floats, where neighbours may become one."""
        values = self.values.astype(dtype)
        firsts = np.flatnonzero(run_starts(values))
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
        self.values = summary.values
        self.weight = summary.weight
        up_to = summary.ranks[:-1, UP_TO]
        below = summary.ranks[1:, BELOW]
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

    def lower_bound(self, q: Array) -> Array:
        """The last value that certainly has less than the fraction `q` of the weight below it."""
        return self.values[self.summary.ranks[1:, BELOW].searchsorted(q * self.weight)]

    def upper_bound(self, q: Array) -> Array:
        """The first value that certainly has the fraction `q` of the weight at or below it."""
        return self.values[self.summary.ranks[:-1, UP_TO].searchsorted(q * self.weight)]

    def cdf(self, lanes: Array) -> Array:
        fractions: Array = self.ranks[np.searchsorted(self.values, lanes, "right")] / self.weight
        return fractions


def run_starts(ordered: Array) -> Array:
    starts = np.empty(ordered.size, bool)
    starts[0] = True
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts
