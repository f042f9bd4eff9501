"""A distribution as intervals, each with its weight spread evenly: what every method reads."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import Array


class UniformCells(NamedTuple):
    """Increasing intervals that do not overlap, in float64. One of no width is a single value.

    There is at least one, and every count is above zero.
    """

    lows: Array
    highs: Array
    counts: Array

    @classmethod
    def from_histogram(cls, counts: Array, edges: Array) -> UniformCells:
        occupied = counts > 0
        return cls(edges[:-1][occupied], edges[1:][occupied], counts[occupied])

    @property
    def extremes(self) -> tuple[float, float]:
        return float(self.lows[0]), float(self.highs[-1])

    @property
    def reach(self) -> float:
        """The largest magnitude."""
        return float(max(-self.lows[0], self.highs[-1]))

    @property
    def unit(self) -> float:
        """A power of two near the largest magnitude, in which no square overflows."""
        return math.ldexp(1, math.frexp(self.reach)[1] - 1)

    def part(self, start: int, stop: int) -> UniformCells:
        return UniformCells(*(each[start:stop] for each in self))

    def in_units(self, unit: float) -> UniformCells:
        return UniformCells(self.lows / unit, self.highs / unit, self.counts)

    def weight_below(self, places: Array) -> Array:
        """The weight strictly below each place."""
        running = np.concatenate([[0], np.cumsum(self.counts)])
        last = np.maximum(np.searchsorted(self.lows, places) - 1, 0)
        low = self.lows[last] / 2
        high = self.highs[last] / 2
        reach = np.clip(places / 2, low, high) - low
        fraction = np.divide(
            reach, high - low, out=np.where(places > self.lows[0], 1.0, 0.0), where=high > low
        )
        weight: Array = running[last] + fraction * self.counts[last]
        return weight

    def rebinned(self, edges: Array, *, integers: bool) -> Array:
        """The counts between edges that cover the cells; `integers` rounds, and keeps the sum."""
        running = self.weight_below(edges)
        running[0] = 0
        running[-1] = max(self.counts.sum(), running[-1])
        running = np.maximum.accumulate(running)
        return np.diff(np.rint(running) if integers else running)

    def squares(self) -> Array:
        """Each cell's sum of squared values."""
        squares: Array = self.counts * mean_square(self.lows, self.highs)
        return squares


def mean_square(low: Array, high: Array) -> Array:
    """The mean of x**2 from `low` to `high`."""
    mean: Array = (low * (low + high) + high * high) / 3
    return mean
