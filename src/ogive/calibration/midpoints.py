"""TensorFlow's histogram methods, which choose a pair of midpoints of equal bins."""

from __future__ import annotations

import math

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.calibration.tails import Tail, first_least

_CELLS_AT_ONCE = 1 << 15


def power_of_two_grid(low: float, high: float, bins: int) -> tuple[float, float]:
    """The first edge and the width that TensorFlow gives `bins` bins between distinct extremes.

    The first edge is rounded down, so the bins can end short of `high`.
    """
    fraction, exponent = math.frexp(max((high / 2 - low / 2) / bins, 5e-324))
    if fraction > 0.5:
        exponent += 1
    width = math.ldexp(1, min(exponent, 1023))
    return math.floor(low / width) * width, width


def _midpoints(edges: Array) -> Array:
    middles: Array = edges[:-1] / 2 + edges[1:] / 2
    return middles


def percentile(counts: Array, edges: Array, lower: float, upper: float) -> tuple[float, float]:
    running = np.cumsum(counts)
    fractions = running / running[-1]
    middles = _midpoints(edges)
    first = np.argmax(fractions > lower / 100)
    last = np.argmax(fractions >= upper / 100)
    return float(middles[first]), float(middles[max(first, last)])


class _Pairs:
    """The squared error of quantizing each bin's midpoint between two of them, in bins."""

    def __init__(self, counts: Array, edges: Array, steps: int) -> None:
        self._counts = counts
        self._steps = steps
        self._places = _midpoints(edges) / ((edges[-1] / 2 - edges[0] / 2) / counts.size * 2)
        self._lower = Tail(counts)
        self._upper = Tail(counts[::-1])

    def errors(self, gaps: Array, firsts: Array) -> Array:
        """`firsts` has a row of lower ends for each gap between the ends. A gap fixes the scale."""
        places = self._places
        size = self._counts.size
        scale = gaps[:, None] / self._steps
        rounding = np.zeros((gaps.size, size + 1))
        missed = places - np.rint(places / scale) * scale
        np.cumsum(self._counts * missed**2, axis=1, out=rounding[:, 1:])
        level = np.rint(places[firsts] / scale)
        low = level * scale
        high = (level + self._steps) * scale
        start = np.searchsorted(places, low)
        stop = np.searchsorted(places, high, "right")
        inside = np.take_along_axis(rounding, stop, 1) - np.take_along_axis(rounding, start, 1)
        below = self._lower.squared(start, low - places[start - 1])
        errors: Array = (
            inside + below + self._upper.squared(size - stop, places[stop % size] - high)
        )
        return errors


def _in_rows(gaps: Array, size: int) -> list[Array]:
    return np.array_split(gaps, min(-(-gaps.size * size // _CELLS_AT_ONCE), gaps.size))


def bruteforce(counts: Array, edges: Array, steps: int) -> tuple[float, float]:
    """The best of all pairs. Ties go to the smaller lower end, and then the smaller upper."""
    size = counts.size
    pairs = _Pairs(counts, edges, steps)
    least = np.full(size - 1, np.inf)
    best_gaps = np.zeros(size - 1, int)
    for gaps in _in_rows(np.arange(1, size), size):
        firsts = np.arange(size - gaps[0])
        errors = pairs.errors(gaps, np.broadcast_to(firsts, (gaps.size, firsts.size)))
        errors[firsts + gaps[:, None] >= size] = np.inf
        rows = np.argmax(errors <= errors.min(axis=0) * (1 + 1e-11), axis=0)
        better = firsts[errors[rows, firsts] < least[firsts] * (1 - 1e-11)]
        least[better] = errors[rows[better], better]
        best_gaps[better] = gaps[rows[better]]
    first = first_least(least)
    middles = _midpoints(edges)
    return float(middles[first]), float(middles[first + best_gaps[first]])


def expansion(counts: Array, edges: Array, steps: int, start: int) -> tuple[float, float]:
    """The best pair on a walk outwards from bin `start`: left, right, left, while there is room."""
    size = counts.size
    pairs = _Pairs(counts, edges, steps)
    gaps = np.arange(1, size)
    firsts = np.clip(start - (gaps + 1) // 2, 0, size - 1 - gaps)
    errors = np.concatenate(
        [pairs.errors(part, firsts[part - 1, None])[:, 0] for part in _in_rows(gaps, size)]
    )
    order = np.lexsort([gaps, firsts])
    best = order[first_least(errors[order])]
    middles = _midpoints(edges)
    return float(middles[firsts[best]]), float(middles[firsts[best] + gaps[best]])
