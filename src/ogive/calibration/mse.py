"""The default method: the scale and zero point with the least squared error.

Moving the values above `t` up one level, where `t` is midway between the two, lowers their squared
error by `2 * scale * excess(t)`, where `excess(t)` sums `x - t` over them. So the error of a grid
is the sum of squares less one such gain for each level, and running sums over the levels on each
side of zero give every zero point at once. Scales are searched by branch and bound.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ogive import _core
from ogive.arrays.dtypes import Array
from ogive.calibration.cells import UniformCells
from ogive.calibration.grid import Grid

# Errors that differ by less than this fraction are ties, which end the search.
_TOLERANCE = 0.001
# Rounding, as a fraction of the sum of squares.
_NOISE = 1e-13
_FIRST_SCALES = 17
_SPLIT = 4
# Levels evaluated in a round. Up to 8 bits this leaves room for every interval still in play.
_BUDGET = 1 << 20
_LEVELS_AT_ONCE = 1 << 15
# Places are looked up by their exponent and ten more bits, over this many such keys at most.
_KEY_SHIFT = 42
_MOST_KEYS = 12 << 10


class _Side:
    """`excess` for the magnitudes on one side of zero. It is quadratic between edges."""

    def __init__(self, lows: Array, highs: Array, counts: Array) -> None:
        first = np.searchsorted(highs, 0, "right")
        size = highs.size - first
        # One more cell, an empty one, lies beyond the rest.
        self._tails = np.zeros((5, size + 1))
        low, high, weight, moment, bend = self._tails[:, :-1]
        low[:] = lows[first:]
        high[:] = highs[first:]
        weight[:] = counts[first:]
        if size and low[0] < 0:
            weight[0] = weight[0] * high[0] / (high[0] - low[0])
            low[0] = 0
        widths = high - low
        np.divide(weight / 2, widths, out=bend, where=widths > 1e-100)
        # Summed from the outside in, so that the tail keeps its precision.
        np.cumsum((weight * (low + high) / 2)[::-1], out=moment[::-1])
        weight[::-1] = np.cumsum(weight[::-1])
        self.reach = float(high[-1]) if size else 0.0
        self.total = float(moment[0]) if size else 0.0
        if size:
            # The first key that is wholly at or above each cell's end.
            keys = ((high.view(np.int64) - 1) >> _KEY_SHIFT) + 1
            self._first_key = int(max(keys[0] - 1, keys[-1] - min(_MOST_KEYS, 8 * size)))
            self._guide = np.cumsum(np.bincount(np.maximum(keys - self._first_key, 1)))

    def gains(self, scales: Array, most: int) -> Array:
        """For each scale, the gain of 0, 1, 2... levels: up to `most`, or as many as gain any."""
        if not self.reach:
            return np.zeros((scales.size, 1))
        gains = np.empty((scales.size, 1 + int(min(most, self.reach / scales.min() + 1))))
        _core.sum_gains(self._tails, self._guide, self._first_key, scales, gains)
        return gains


class _Search:
    def __init__(self, cells: UniformCells, grid: Grid, covering: float) -> None:
        """Any scale from `covering` up has a zero point that clips nothing."""
        self._grid = grid
        self._covering = covering
        self._above = _Side(*cells)
        self._below = _Side(-cells.highs[::-1], -cells.lows[::-1], cells.counts[::-1])
        self._squares = float(cells.squares().sum())
        self._least = np.inf
        self._scale = 0.0
        self._zero = 0

    def _errors(self, scales: Array) -> Array:
        """Each scale's error at its best zero point. The best so far is noted."""
        pieces = -(-scales.size * self._grid.steps // _LEVELS_AT_ONCE)
        parts = np.array_split(scales, min(pieces, scales.size))
        return np.concatenate([self._evaluate(part) for part in parts])

    def _evaluate(self, scales: Array) -> Array:
        steps = self._grid.steps
        middle = self._grid.middle
        symmetric = self._grid.symmetric
        below = self._below.gains(scales, middle if symmetric else steps)
        above = self._above.gains(scales, steps - middle if symmetric else steps)
        zeros = np.array([middle]) if symmetric else np.arange(below.shape[1])
        gains = below.take(zeros, 1, mode="clip") + above.take(steps - zeros, 1, mode="clip")
        errors: Array = self._squares - gains.max(axis=1)
        judged = self._judged(scales, errors)
        best = judged.argmin()
        if judged[best] < self._least:
            self._least = judged[best]
            self._scale = float(scales[best])
            self._zero = int(zeros[gains[best].argmax()])
        return errors

    def _with_margin(self, errors: Any) -> Any:
        return errors * (1 + _TOLERANCE) + _NOISE * self._squares

    def _judged(self, scales: Array, errors: Array) -> Array:
        """A grid wider than the data needs must win by more than a tie."""
        return np.where(scales > self._covering, self._with_margin(errors), errors)

    def beats(self, scale: float, zero: int) -> bool:
        """Whether the best grid so far is better than this one, by more than a tie."""
        sides = (self._below, zero), (self._above, self._grid.steps - zero)
        gain = sum(side.gains(np.array([scale]), most)[0, -1] for side, most in sides)
        return bool(self._with_margin(self._least) < self._squares - gain)

    def _bounds(self, scales: Array, errors: Array) -> Array:
        """The least error that a minimum between each pair of scales could have.

        With the codes held fixed, the error around a minimum at `m` is a parabola that rises by at
        most `squares * (scale / m - 1)**2`, and the true error is never above that parabola.
        """
        span = (scales[:, 1] / scales[:, 0] - 1) * np.sqrt(self._squares)
        left, right = errors.T
        place = np.clip((span + (left - right) / span) / 2, 0, span)
        bounds: Array = np.maximum(np.maximum(left - place**2, right - (span - place) ** 2), 0)
        return bounds

    def run(self, floor: float) -> tuple[float, int]:
        """The best scale, and the number of levels that it puts below zero."""
        # Beyond this, half the scale covers the data too, and has every level that matters.
        steps = self._grid.steps
        widest = 2 * self._covering
        # No level gains more than twice the scale times the sum of magnitudes.
        gain = self._squares - self._errors(np.array([widest]))[0]
        narrowest = gain / (2 * steps * (self._above.total + self._below.total))
        narrowest = min(max(narrowest, floor, widest * 1e-12), widest * (1 - 1e-9))
        scales = np.geomspace(narrowest, widest, _FIRST_SCALES)[None]
        errors = self._errors(scales[0].copy())[None]
        most = max(_BUDGET // (steps * _SPLIT), 4)
        while True:
            scales = _neighbours(scales)
            errors = _neighbours(errors)
            bounds = self._bounds(scales, errors)
            in_play = self._with_margin(self._judged(scales[:, 0], bounds)) < self._least
            kept = np.sort(np.lexsort([errors.sum(1), bounds])[: min(in_play.sum(), most)])
            if not kept.size:
                return self._scale, self._zero
            lows, highs = scales[kept].T
            errors = errors[kept]
            scales = np.linspace(lows, highs, _SPLIT + 1, axis=1)
            inner = self._errors(scales[:, 1:-1].ravel()).reshape(kept.size, -1)
            errors = np.column_stack([errors[:, 0], inner, errors[:, 1]])


def _neighbours(rows: Array) -> Array:
    return np.column_stack([rows[:, :-1].ravel(), rows[:, 1:].ravel()])


def least_error(cells: UniformCells, grid: Grid) -> tuple[float, float]:
    """The ends of the best grid, or the extremes if no grid is better than theirs."""
    low, high = cells.extremes
    full = grid.fit(low, high)
    unit = cells.unit
    if low == high or full.scale <= grid.min_scale:
        return low, high
    cells = cells.in_units(unit)
    full_scale = full.scale / unit
    cells = cells._replace(counts=cells.counts / cells.counts.max())
    if _lies_on_levels(cells, full_scale, grid.ends(full)):
        return low, high
    # Rounding the zero point moves the levels, which can cost the whole range one of them.
    search = _Search(cells, grid, full_scale * grid.steps / (grid.steps - 1))
    scale, zero = search.run(grid.min_scale / unit)
    found = -zero * scale * unit, (grid.steps - zero) * scale * unit
    is_better = search.beats(full_scale, full.zero_point - grid.lowest)
    return found if is_better and np.isfinite(found).all() else (low, high)


def _lies_on_levels(cells: UniformCells, scale: float, ends: tuple[int, int]) -> bool:
    """Whether the values may all be levels, as pixels are, which cells are too wide to confirm."""
    if cells.counts.size > 2 * (ends[1] - ends[0] + 2):
        return False
    lows = cells.lows / scale
    highs = cells.highs / scale
    nearest = np.clip(np.rint((lows + highs) / 2), *ends)
    slack = 1e-6 * np.abs(nearest)
    holds_one = (lows - slack <= nearest) & (nearest <= highs + slack)
    # Each width is the chance that a cell holds a level by accident.
    chances = np.minimum(highs - lows, 1)[highs > lows]
    is_fine = highs - lows <= np.minimum(np.abs(nearest) / 128, 1 / 4)
    return bool(holds_one.all() and (is_fine.all() or chances.prod() < 0.001))
