"""Finds the values that stand for minus infinity, as attention masks do."""

from __future__ import annotations

import math

import numpy as np

from ogive.calibration.cells import Cells

# Of either sign, only a sentinel is this far from zero and from everything else.
_SENTINEL = 1e30
# The least mask in common use is -10,000, to which scores are added.
_LEAST_MASK = 9_900
_TOLERANCE = 0.005
# Masks lie within a factor of `_SPREAD` of each other, and a factor of `_GAP` beyond the rest.
_SPREAD, _GAP = 4, 16


def without_masks(cells: Cells) -> Cells:
    """The cells that are not masks, of which there is always one.

    A large activation that is merely far out is data, and stays: below `_SENTINEL`, a mask must
    also be negative and sit at a power of two or ten.
    """
    while True:
        low, high = cells.extremes
        outer = max(-low, high)
        if outer < _LEAST_MASK:
            return cells
        start = int(np.searchsorted(cells.lows, -outer / _SPREAD, "right"))
        stop = int(np.searchsorted(cells.highs, outer / _SPREAD))
        if start >= stop:
            return cells
        rest, has_positive = cells.part(start, stop), stop < cells.counts.size
        inner = min(
            -cells.highs[start - 1] if start else outer, cells.lows[stop] if has_positive else outer
        )
        if inner / _GAP <= max(-rest.lows[0], rest.highs[-1], 0):
            return cells
        if outer < _SENTINEL and (has_positive or not _is_round(cells.part(0, start))):
            return cells
        cells = rest


def _is_round(cluster: Cells) -> bool:
    """Whether the tallest of these negative cells is narrow, and at a power of two or ten."""
    tallest = cluster.counts.argmax()
    near, far = -cluster.highs[tallest], -cluster.lows[tallest]
    powers = (base ** round(math.log(far, base)) for base in (2.0, 10.0))
    return bool(far <= 1.05 * near) and any(
        power >= _LEAST_MASK and near * (1 - _TOLERANCE) <= power <= far * (1 + _TOLERANCE)
        for power in powers
    )
