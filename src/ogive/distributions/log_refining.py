"""Counts by logarithmic bucket where values can only be summed between thresholds, as on a GPU.

One pass finds the occupied octaves, and each later one splits only the occupied buckets. So the
work follows the buckets that hold something, and not the range that they span.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ogive.arrays import exact
from ogive.arrays.dtypes import Array, DType, lane_dtype
from ogive.distributions import log_counting, log_scale
from ogive.distributions.batches import RemoteBatch
from ogive.distributions.totals import Totals

# The buckets of one pass. Between these, a table has no more cells than there are values.
_FREE_CELLS = 1 << 13
_MOST_CELLS = 1 << 20
# The least by which a pass raises the scale, even if that takes several tables.
_FEWEST_STEPS = 4


def count(batch: RemoteBatch, scale: int, squares: bool) -> log_counting.Sums:
    """The weight in each bucket at a scale that is not negative, and then its squares if wanted."""
    room = min(max(batch.totals.taken, _FREE_CELLS), _MOST_CELLS)
    reached = 0
    keys, sums = _occupied(batch, _octaves(batch.totals), reached, squares and not scale)
    while reached < scale:
        steps = min(max((room // keys.size).bit_length() - 1, _FEWEST_STEPS), scale - reached)
        reached += steps
        parts = [
            _occupied(batch, finer, reached, squares and reached == scale)
            for finer in _split(keys, steps)
        ]
        keys = np.concatenate([part[0] for part in parts])
        sums = [np.concatenate(each) for each in zip(*(part[1] for part in parts), strict=True)]
    return keys, sums


def _octaves(totals: Totals) -> Array:
    """The keys at scale 0 between the extremes, without those too close to zero for the type."""
    assert totals.dtype is not None
    lane = lane_dtype(totals.dtype)
    ends = log_counting.as_floats(np.array([totals.low, totals.high], lane), np.inf)
    first, last = log_scale.keys_of(ends, 0).tolist()
    least = float(np.finfo(lane).smallest_subnormal) if lane.kind == "f" else 1.0
    keys = np.arange(first, last + 1)
    possible: Array = keys[(keys == 0) | (np.abs(keys) >= log_scale.key_of(least, 0))]
    return possible


def _split(keys: Array, steps: int) -> Iterator[Array]:
    """The keys that make up these, at a scale that is `steps` higher, a table at a time."""
    most = max(_MOST_CELLS >> steps, 1)
    for start in range(0, keys.size, most):
        coarse = keys[start : start + most, None]
        firsts = np.where(coarse > 0, ((coarse - 1) << steps) + 1, coarse << steps)
        finer = firsts + np.arange(1 << steps)
        yield finer[(coarse != 0) | (finer == 0)]


def _occupied(batch: RemoteBatch, keys: Array, scale: int, squares: bool) -> log_counting.Sums:
    """Those of these ascending keys that have weight. Any bucket between two of them has none."""
    assert batch.totals.dtype is not None
    thresholds = _least_lanes(np.append(keys, keys[-1] + 1), scale, batch.totals.dtype)
    sums = [batch.sum_by_slot(thresholds)]
    if squares:
        sums.append(batch.sum_by_slot(thresholds, squares=True))
    places = sums[0][1 : keys.size + 1].nonzero()[0]
    return keys[places], [each[places + 1] for each in sums]


def _least_lanes(keys: Array, scale: int, dtype: DType) -> Array:
    """The least lane in or above each key's bucket. Those with none are left out."""
    # Large integers lie between floats, so a positive bucket starts just past the edge below it.
    below = -log_scale.outer_edges(-keys[keys < 0], scale)
    above = log_scale.outer_edges(keys[keys > 0] - 1, scale)
    closed = np.append(below, np.zeros(np.count_nonzero(keys == 0)))
    return np.concatenate(
        [exact.thresholds(closed, dtype), exact.thresholds(above, dtype, strict=True)]
    )
