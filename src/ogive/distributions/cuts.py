"""Sharing a summary's entries out among bins of nearly equal weight."""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple

import numpy as np

from ogive.arrays import exact
from ogive.arrays.dtypes import INT64, Array
from ogive.distributions.summary import AT, BELOW, UP_TO, Steps


class Binned(NamedTuple):
    """As lanes: the least value of each bin but the first, and each bin's median."""

    cuts: Array
    medians: Array


def cut(steps: Steps, max_bins: int) -> Binned:
    """As many bins as there are entries, up to `max_bins`. Each holds at least one entry."""
    values, ranks = steps.summary
    if values.size <= max_bins and not steps.rank_error:
        return Binned(values[1:].copy(), values.copy())
    bins = min(max_bins, values.size)
    heavy = _with_room(steps.summary.heaviest(max_bins), values.size, bins)
    # Heavy entries are left out of the running sum, whose digits they would take.
    weights = (np.diff(steps.ranks) if steps.rank_error else ranks[:, AT]).copy()
    weights[heavy] = 0
    below = np.append(0, np.cumsum(weights))
    starts = _starts(below, heavy, bins)
    cuts = values[starts[1:]]
    if steps.rank_error:
        # Values that the summary has dropped may follow a heavy one, and do not belong in its bin.
        # Between two heavy ones they stay, since a bin for them alone might be empty.
        heavy = np.setdiff1d(heavy, np.append(heavy, values.size) - 1)
        followed = heavy[ranks[heavy + 1, BELOW] > ranks[heavy, UP_TO]]
        cuts[starts.searchsorted(followed)] = exact.successors(values[followed])
    stops = np.append(starts[1:], values.size)
    middles = below.searchsorted(below[starts] / 2 + below[stops] / 2) - 1
    return Binned(cuts, values[middles.clip(starts, stops - 1)])


def _with_room(heavy: Array, size: int, max_bins: int) -> Array:
    """As many heavy entries as can have a bin, when each run of the others needs one too."""
    borders = {0, size}
    for count, entry in enumerate(heavy.tolist()):
        borders.update((entry, entry + 1))
        if len(borders) - 1 > max_bins:
            return heavy[:count]
    return heavy


def _starts(below: Array, heavy: Array, max_bins: int) -> Array:
    """The first entry of each bin."""
    borders = np.array(sorted({0, below.size - 1, *heavy.tolist(), *(heavy + 1).tolist()}))
    weights = np.diff(below[borders])
    shares = _apportion(weights.tolist(), np.diff(borders).tolist(), max_bins)
    run = np.repeat(np.arange(shares.size), shares)
    place = np.arange(max_bins) - (np.cumsum(shares) - shares)[run]
    first = borders[run]
    end = borders[run + 1]
    bins = shares[run]
    target = below[first] + weights[run] / bins * place
    after = below.searchsorted(target).clip(1, below.size - 1)
    # A tie goes upwards, however the sums have rounded.
    is_nearer_below = target - below[after - 1] < (below[after] - target) * (1 - 2.0**-20)
    nearest = np.where(is_nearer_below, after - 1, after)
    # Every bin gets an entry: each start leaves room for its run's others, and passes the last.
    starts = np.where(place == 0, first, nearest.clip(first + place, end - (bins - place)))
    rising: Array = np.maximum.accumulate(starts - np.arange(max_bins)) + np.arange(max_bins)
    return rising


def _apportion(weights: list[float], sizes: list[int], bins: int) -> Array:
    """Bins for each run, one at least, given in turn where the sum of squares falls most."""
    if len(sizes) == 1:
        return np.array([bins])
    shares = [1] * len(sizes)
    claims = [(-weights[run] / math.sqrt(2), run) for run, size in enumerate(sizes) if size > 1]
    heapq.heapify(claims)
    for _ in range(bins - len(sizes)):
        _, run = heapq.heappop(claims)
        shares[run] = share = shares[run] + 1
        if share < sizes[run]:
            heapq.heappush(claims, (-weights[run] / math.sqrt(share * (share + 1)), run))
    return np.array(shares, INT64)
