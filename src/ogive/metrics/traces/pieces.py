"""The cumulative curve of uniform pieces and point masses."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from ogive.arrays.bucketize import bucketize
from ogive.arrays.dtypes import INT64, Array
from ogive.metrics.traces.runs import add_to_runs

# Widths are scaled in bands of this many binades, so that no density overflows or vanishes.
_BAND = 600


class PieceCurve:
    """A polyline with two corners at each distinct end: the mass below it, and at or below it.

    Every mass is positive, and no left end is above its right.
    """

    def __init__(self, lefts: Array, rights: Array, masses: Array) -> None:
        knots = np.union1d(np.unique(lefts), np.unique(rights))
        starts, stops = (
            bucketize(ends, knots, side="left", dtype=INT64) for ends in (lefts, rights)
        )
        is_wide = starts < stops
        # Corner 2k is just below knot k, and corner 2k + 1 is at it.
        ending = np.bincount(2 * stops + ~is_wide, masses, 2 * knots.size)
        starts = starts[is_wide]
        stops = stops[is_wide]
        rises = ending.copy()
        rises[2::2] = _mass_in_gaps(knots, starts, stops, masses[is_wide])
        # At a knot inside no piece, the height is a sum of whole masses. Using that keeps the
        # rounding of densities from carrying a quantile across a flat stretch.
        opened = np.bincount(starts + 1, minlength=knots.size)
        is_clear = np.repeat((opened - np.bincount(stops, minlength=knots.size)).cumsum() == 0, 2)
        whole = ending.cumsum()
        ceiling = np.minimum.accumulate(np.where(is_clear, whole, np.inf)[::-1])[::-1]
        heights = np.where(is_clear, whole, np.minimum(rises.cumsum(), ceiling))
        self._xs = np.repeat(knots, 2)
        self._heights = np.maximum.accumulate(heights)
        self.total = float(self._heights[-1])

    def mass_to(self, points: Array, *, inclusive: bool) -> Array:
        """The mass below each point, or at or below it."""
        return _along(self._xs, self._heights, points, "right" if inclusive else "left")

    def inverse(self, masses: Array) -> Array:
        """The least value with each mass at or below it."""
        return _along(self._heights, self._xs, masses, "left")


def _mass_in_gaps(knots: Array, starts: Array, stops: Array, masses: Array) -> Array:
    gaps = np.diff(knots)
    widths = knots[stops] - knots[starts]
    bands = (np.frexp(widths)[1] + _BAND // 2) // _BAND
    mass_scale = math.frexp(masses.max(initial=0))[1]
    in_gaps = np.zeros(gaps.size)
    with np.errstate(over="ignore", under="ignore"):
        for band in range(bands.min(initial=0), bands.max(initial=0) + 1):
            own = bands == band
            scale = -band * _BAND
            densities = np.ldexp(masses[own], -mass_scale) / np.ldexp(widths[own], scale)
            density = add_to_runs(gaps.size, starts[own], stops[own] - 1, densities)
            in_gaps += density * np.where(density > 0, np.ldexp(gaps, scale), 0)
        scaled_back: Array = np.ldexp(in_gaps, mass_scale)
    return scaled_back


def _along(xs: Array, ys: Array, points: Array, side: Literal["left", "right"]) -> Array:
    """The polyline at each point, level beyond its ends. `side` picks an end of an upright part."""
    found = np.searchsorted(xs, points, side)
    before = np.maximum(found - 1, 0)
    after = np.minimum(found, xs.size - 1)
    low = ys[before]
    high = ys[after]
    run = xs[after] - xs[before]
    with np.errstate(all="ignore"):
        fraction = np.where(run > 0, (points - xs[before]) / run, 0)
        return np.where(fraction < 1, np.minimum(low + fraction * (high - low), high), high)
