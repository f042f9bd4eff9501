"""A histogram's cumulative curve, with each bin's weight spread evenly across the bin."""

from __future__ import annotations

import math

import numpy as np

from ogive.arrays.dtypes import FLOAT64, UINT64, Array, DType, lane_dtype
from ogive.distributions.totals import Totals

_UNDER_2_64 = math.nextafter(2.0**64, 0)


def curve_lane(dtype: DType) -> DType:
    """The type in which values of `dtype` are interpolated."""
    return FLOAT64 if dtype.kind == "f" else lane_dtype(dtype)


class LinearCdf:
    """A segment for each occupied cell, from its first possible value to its last.

    `cuts` are lanes of `curve_lane`, and separate the cells of `weights`. Integers and times are
    spread over integers, so a cell that can hold only one is exact. Floats are spread up to
    the open edge, but a quantile stops at the cell's top: the greatest value inside it.
    """

    def __init__(self, cuts: Array, weights: Array, totals: Totals) -> None:
        self.lane = cuts.dtype
        self._is_integer = self.lane.kind != "f"
        self.occupied = np.flatnonzero(weights)
        low, high = np.array([[totals.low], [totals.high]], self.lane)
        firsts = np.concatenate([low, cuts])[self.occupied]
        lasts = np.concatenate([cuts - 1 if self._is_integer else cuts, high])[self.occupied]
        with np.errstate(over="ignore", under="ignore"):
            open_ends = (
                lasts
                if self._is_integer
                else np.append(np.nextafter(cuts, -np.inf), high)[self.occupied]
            )
        firsts = firsts.clip(low, high)
        tops = open_ends.clip(firsts, high)
        segments = [(firsts, lasts.clip(low, high), tops, weights[self.occupied])]
        if totals.minus.number:
            segments.insert(0, _point(-np.inf, totals.minus.weight))
        if totals.plus.number:
            segments.append(_point(np.inf, totals.plus.weight))
        self._firsts, self._lasts, self._tops, held = map(
            np.concatenate, zip(*segments, strict=True)
        )
        self._ranks = np.concatenate([[0], np.cumsum(held)]).astype(FLOAT64)
        # Halving is exact at the sizes that need it, and keeps differences finite.
        self._scale = 0.5 if totals.high - totals.low == math.inf else 1.0

    def quantile(self, q: Array) -> Array:
        target = q * self._ranks[-1]
        segment = np.searchsorted(self._ranks[1:], target)
        before = self._ranks[segment]
        after = self._ranks[segment + 1]
        fraction = (target - before) / (after - before)
        first: Array = self._firsts[segment]
        last: Array = self._lasts[segment]
        if self._is_integer:
            span = _distance(first, last)
            steps = np.clip(np.ceil(fraction * (span + 1.0)) - 1, 0, _UNDER_2_64).astype(UINT64)
            found: Array = first.astype(UINT64) + np.minimum(steps, span)
            return found.astype(self.lane)
        scale = self._scale
        with np.errstate(all="ignore"):
            inside = (first * scale + fraction * (last * scale - first * scale)) / scale
            return np.where(first == last, first, inside.clip(first, self._tops[segment]))

    def cdf(self, lanes: Array) -> Array:
        segment, fraction = self._locate(lanes, inclusive=True)
        before = self._ranks[segment]
        after = self._ranks[segment + 1]
        rank = np.where(
            fraction == 1, after, np.minimum(before + fraction * (after - before), after)
        )
        fractions: Array = rank / self._ranks[-1]
        return fractions

    def redistribute(self, weights: Array, cuts: Array) -> Array:
        """Divide each occupied cell's weight among the cells between other `cuts`, by overlap.

        Integer weights stay integers, and their total is kept. The curve must have no infinities.
        """
        cut_segment, fraction = self._locate(cuts, inclusive=False)
        cut_weights = weights[cut_segment]
        if weights.dtype.kind == "f":
            # A sum of squares may be infinite, and no fraction of it must still be zero.
            below = np.multiply(
                fraction, cut_weights, out=np.zeros_like(cut_weights), where=fraction != 0
            )
        else:
            rounded = np.rint(fraction * cut_weights).astype(UINT64)
            below = np.minimum(rounded, cut_weights.astype(UINT64)).astype(weights.dtype)
            # However little the overlap, the extremes themselves are in the outermost cells.
            below = np.maximum(below, (cut_segment == 0) & (fraction > 0))
            below = np.minimum(
                below, np.where(cut_segment == weights.size - 1, cut_weights - 1, cut_weights)
            )
            below = np.where((fraction == 1) & (cut_segment < weights.size - 1), cut_weights, below)
        # A piece starts at each segment's start and at each cut, and runs to the next start.
        segments = np.concatenate([np.arange(weights.size), cut_segment])
        order = np.argsort(segments, kind="stable")
        segments = segments[order]
        starts = np.concatenate([np.zeros_like(weights), below])[order]
        stops = weights[segments]
        continued = segments[1:] == segments[:-1]
        stops[:-1][continued] = starts[1:][continued]
        pieces = np.subtract(stops, starts, out=np.zeros_like(stops), where=stops > starts)
        result = np.zeros(cuts.size + 1, weights.dtype)
        np.add.at(result, np.cumsum(order >= weights.size), pieces)
        return result

    def _locate(self, x: Array, inclusive: bool) -> tuple[Array, Array]:
        """The segment that each value is on or after, and the fraction of it below the value."""
        found = np.searchsorted(self._firsts, x, "right" if inclusive else "left")
        segment = np.maximum(found - 1, 0)
        first = self._firsts[segment]
        last = self._lasts[segment]
        if self._is_integer:
            fraction = (_distance(first, x) + float(inclusive)) / (_distance(first, last) + 1.0)
        else:
            scale = self._scale
            with np.errstate(all="ignore"):
                fraction = (x * scale - first * scale) / (last * scale - first * scale)
            fraction = np.where(
                x >= (self._tops[segment] if inclusive else last), 1.0, np.nan_to_num(fraction)
            )
        return segment, np.where(found == 0, 0.0, np.minimum(fraction, 1.0))


def _point(value: float, weight: float) -> tuple[Array, Array, Array, Array]:
    place = np.array([value])
    return place, place, place, np.array([weight])


def _distance(low: Array, high: Array) -> Array:
    distance: Array = high.astype(UINT64) - low.astype(UINT64)
    return distance
