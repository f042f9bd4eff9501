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


class Ramps:
    """The occupied cells, each from its first possible value to its last.

    `cuts` are lanes of `curve_lane`, and separate the cells of `weights`. Integers and times are
    spread over whole numbers, so a cell that can hold only one is exact. Floats are spread up to
    the open edge, but a quantile stops at the cell's top: the greatest value inside it.
    """

    def __init__(self, cuts: Array, weights: Array, totals: Totals) -> None:
        self.lane = cuts.dtype
        self._whole = self.lane.kind != "f"
        self.occupied = np.flatnonzero(weights)
        low, high = np.array([[totals.low], [totals.high]], self.lane)
        firsts = np.concatenate([low, cuts])[self.occupied]
        lasts = np.concatenate([cuts - 1 if self._whole else cuts, high])[self.occupied]
        with np.errstate(over="ignore", under="ignore"):
            open_ends = (
                lasts
                if self._whole
                else np.append(np.nextafter(cuts, -np.inf), high)[self.occupied]
            )
        firsts = firsts.clip(low, high)
        tops = open_ends.clip(firsts, high)
        ramps = [(firsts, lasts.clip(low, high), tops, weights[self.occupied])]
        if totals.minus.number:
            ramps.insert(0, _point(-np.inf, totals.minus.weight))
        if totals.plus.number:
            ramps.append(_point(np.inf, totals.plus.weight))
        self._firsts, self._lasts, self._tops, masses = map(
            np.concatenate, zip(*ramps, strict=True)
        )
        self._ranks = np.concatenate([[0], np.cumsum(masses)]).astype(FLOAT64)
        # Halving is exact at the sizes that need it, and keeps differences finite.
        self._scale = 0.5 if totals.high - totals.low == math.inf else 1.0

    def quantile(self, q: Array) -> Array:
        target = q * self._ranks[-1]
        ramp = np.searchsorted(self._ranks[1:], target)
        before, after = self._ranks[ramp], self._ranks[ramp + 1]
        share = (target - before) / (after - before)
        first: Array = self._firsts[ramp]
        last: Array = self._lasts[ramp]
        if self._whole:
            span = _distance(first, last)
            steps = np.clip(np.ceil(share * (span + 1.0)) - 1, 0, _UNDER_2_64).astype(UINT64)
            found: Array = first.astype(UINT64) + np.minimum(steps, span)
            return found.astype(self.lane)
        scale = self._scale
        with np.errstate(all="ignore"):
            inside = (first * scale + share * (last * scale - first * scale)) / scale
            return np.where(first == last, first, inside.clip(first, self._tops[ramp]))

    def cdf(self, lanes: Array) -> Array:
        ramp, share = self._locate(lanes, inclusive=True)
        before, after = self._ranks[ramp], self._ranks[ramp + 1]
        rank = np.where(share == 1, after, np.minimum(before + share * (after - before), after))
        shares: Array = rank / self._ranks[-1]
        return shares

    def share_out(self, masses: Array, cuts: Array) -> Array:
        """Divide each occupied cell's mass among the cells between other `cuts`, by overlap.

        Integer masses stay integers, and their total is kept. The curve must have no infinities.
        """
        cut_ramp, share = self._locate(cuts, inclusive=False)
        whole = masses[cut_ramp]
        if masses.dtype.kind == "f":
            # A sum of squares may be infinite, and no share of it must still be zero.
            below = np.multiply(share, whole, out=np.zeros_like(whole), where=share != 0)
        else:
            rounded = np.rint(share * whole).astype(UINT64)
            below = np.minimum(rounded, whole.astype(UINT64)).astype(masses.dtype)
            # However little the overlap, the extremes themselves are in the outermost cells.
            below = np.maximum(below, (cut_ramp == 0) & (share > 0))
            below = np.minimum(below, whole - (cut_ramp == masses.size - 1))
            below = np.where((share == 1) & (cut_ramp < masses.size - 1), whole, below)
        # A piece starts at each ramp's start and at each cut, and runs to the next start.
        ramps = np.concatenate([np.arange(masses.size), cut_ramp])
        order = np.argsort(ramps, kind="stable")
        ramps, starts = ramps[order], np.concatenate([np.zeros_like(masses), below])[order]
        stops = masses[ramps]
        continued = ramps[1:] == ramps[:-1]
        stops[:-1][continued] = starts[1:][continued]
        pieces = np.subtract(stops, starts, out=np.zeros_like(stops), where=stops > starts)
        result = np.zeros(cuts.size + 1, masses.dtype)
        np.add.at(result, np.cumsum(order >= masses.size), pieces)
        return result

    def _locate(self, x: Array, inclusive: bool) -> tuple[Array, Array]:
        """The ramp that each value is on or after, and the share of it below the value."""
        found = np.searchsorted(self._firsts, x, "right" if inclusive else "left")
        ramp = np.maximum(found - 1, 0)
        first, last = self._firsts[ramp], self._lasts[ramp]
        if self._whole:
            share = (_distance(first, x) + float(inclusive)) / (_distance(first, last) + 1.0)
        else:
            scale = self._scale
            with np.errstate(all="ignore"):
                share = (x * scale - first * scale) / (last * scale - first * scale)
            share = np.where(
                x >= (self._tops[ramp] if inclusive else last), 1.0, np.nan_to_num(share)
            )
        return ramp, np.where(found == 0, 0.0, np.minimum(share, 1.0))


def _point(value: float, weight: float) -> tuple[Array, Array, Array, Array]:
    place = np.array([value])
    return place, place, place, np.array([weight])


def _distance(low: Array, high: Array) -> Array:
    distance: Array = high.astype(UINT64) - low.astype(UINT64)
    return distance
