"""Finds the values that stand for minus infinity, as attention masks do."""

from __future__ import annotations

import math

import numpy as np

from ogive.calibration.cells import UniformCells

# Of either sign, only a sentinel is this far from zero and from everything else.
_SENTINEL = 1e30
# The least mask in common use is -10,000, to which scores are added.
_LEAST_MASK = 9_900
_TOLERANCE = 0.005
# Masks lie within a factor of `_SPREAD` of each other, and a factor of `_GAP` beyond the rest.
_SPREAD = 4
_GAP = 16
# A mask that was scaled is no longer round, but there are many of it, very far out.
_WIDE_GAP = 256
_LEAST_COUNT = 4
_LEAST_FRACTION = 0.001


def without_masks(cells: UniformCells) -> UniformCells:
    """The cells that are not masks, or all of them if there are no others.

    A large activation that is merely far out is data, and stays. Below `_SENTINEL`, a mask must be
    negative, and either sit at a power of two or ten, or be both common and much further out.
    """
    while (outer := cells.reach) >= _LEAST_MASK and (split := far_cluster(cells)):
        negatives, rest = split
        if outer < _SENTINEL:
            count = negatives.counts.sum()
            is_common = count >= max(_LEAST_COUNT, _LEAST_FRACTION * cells.counts.sum())
            if negatives.counts.size + rest.counts.size < cells.counts.size or not (
                _is_round(negatives) or (is_common and outer > _WIDE_GAP * rest.reach)
            ):
                break
        cells = rest
    return cells


def is_all_masks(cells: UniformCells) -> bool:
    low, high = cells.extremes
    return high <= min(-_SENTINEL, low / _SPREAD) or low >= max(_SENTINEL, high / _SPREAD)


def far_cluster(cells: UniformCells) -> tuple[UniformCells, UniformCells] | None:
    """If the outermost values lie apart: the negative ones among them, and the cells further in."""
    outer = cells.reach
    start = int(np.searchsorted(cells.lows, -outer / _SPREAD, "right"))
    stop = int(np.searchsorted(cells.highs, outer / _SPREAD))
    if start >= stop:
        return None
    inner = min(
        -cells.highs[start - 1] if start else outer,
        cells.lows[stop] if stop < cells.counts.size else outer,
    )
    rest = cells.part(start, stop)
    return (cells.part(0, start), rest) if inner / _GAP > rest.reach else None


def _is_round(cluster: UniformCells) -> bool:
    """Whether the tallest of these negative cells is narrow, and at a power of two or ten."""
    tallest = cluster.counts.argmax()
    near = -cluster.highs[tallest]
    far = -cluster.lows[tallest]
    powers = (base ** round(math.log(far, base)) for base in (2.0, 10.0))
    return bool(far <= 1.05 * near) and any(
        power >= _LEAST_MASK and near * (1 - _TOLERANCE) <= power <= far * (1 + _TOLERANCE)
        for power in powers
    )
