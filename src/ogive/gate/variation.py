"""What it takes for a difference to fail. docs/check.md states these rules.

It must be large enough to matter, beyond chance, and outside the band that a history shows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.tables.sampling import surprise

# The chance that is allowed to one test, before it is divided among the columns.
_CHANCE = 1 / 2000
# Cohen's "small" difference between two fractions, as angles: 50% to 60%, 10% to 17%, or 0% to 1%.
SMALL_EFFECT = 0.2
# From here on, a daily history has each day of the week twice, so a lone extreme is no routine.
LONG_HISTORY = 15

Figures = Sequence[float] | Array


def angles(fractions: Figures) -> Array:
    """On this scale, a sample of `n` has the variance `1 / n` whatever its fraction is."""
    found: Array = 2 * np.arcsin(np.sqrt(np.clip(fractions, 0, 1)))
    return found


def angle(fraction: float) -> float:
    return 2 * math.asin(math.sqrt(min(max(fraction, 0), 1)))


def matters(fraction: float, usual: float) -> bool:
    return abs(angle(fraction) - angle(usual)) >= SMALL_EFFECT


def widening(periods: int) -> float:
    """A short history shows its spread poorly. Student's t would let two periods pass anything."""
    return math.sqrt(1 + 1 / periods) * (1 + 3 / periods)


class Band(NamedTuple):
    """A figure from `low` to `high` is ordinary. `kept` are the figures that it was learnt from."""

    low: float
    high: float
    kept: Array

    def holds(self, figure: float) -> bool:
        return self.low <= figure <= self.high


class Noise(NamedTuple):
    """The variance that sampling gives the new figure, and an earlier one on average."""

    now: float = 0
    before: float = 0

    @staticmethod
    def of_angles(size: float, sizes: Figures) -> Noise:
        return Noise(1 / size, float(np.mean(np.divide(1, sizes))))


_NO_NOISE = Noise()


class Strictness(NamedTuple):
    """Chance must be below `exp(-level)`."""

    level: float

    @staticmethod
    def for_columns(columns: int) -> Strictness:
        return Strictness(math.log(max(columns, 1) / _CHANCE))

    def among(self, tests: int) -> Strictness:
        """For the worst of this many."""
        return Strictness(self.level + math.log(max(tests, 1)))

    @property
    def deviations(self) -> float:
        """The level, in standard deviations."""
        return math.sqrt(2 * self.level)

    def is_beyond_chance(
        self, fraction: float, size: float, usual: float, usual_size: float, error: float = 0
    ) -> bool:
        """`error` is the most by which the sketches may have overstated the difference."""
        if abs(fraction - usual) <= error:
            return False
        nearest = fraction - math.copysign(error, fraction - usual)
        return surprise(min(nearest, 1), size, min(usual, 1), usual_size) > self.level

    def band(self, figures: Figures, margin: float = 0, noise: Noise = _NO_NOISE) -> Band:
        """It reaches at least `margin` past the figures.

        In a long history, one period at each end is left out if it is twice as far off as the
        others allow. So one bad night does not hide the next.
        """
        kept = np.sort(figures)
        if kept.size >= LONG_HISTORY:
            inner = self._band(kept[1:-1], margin, noise)
            room = (inner.high - inner.low) / 2
            start = 1 if kept[0] < inner.low - room else 0
            stop = -1 if kept[-1] > inner.high + room else None
            kept = kept[start:stop]
        return self._band(kept, margin, noise)

    def _band(self, ordered: Array, margin: float, noise: Noise) -> Band:
        seen = float(ordered.var(ddof=1)) if ordered.size > 1 else 0.0
        # Only the part of the spread that sampling does not explain is in doubt.
        variance = max(seen - noise.before, 0) * widening(ordered.size) ** 2
        variance += noise.now + noise.before / ordered.size
        mean = float(ordered.mean())
        reach = self.deviations * math.sqrt(variance)
        low = min(mean - reach, float(ordered[0]) - margin)
        high = max(mean + reach, float(ordered[-1]) + margin)
        return Band(low, high, ordered)

    def is_odd(
        self, figure: float, figures: Figures, margin: float = 0, noise: Noise = _NO_NOISE
    ) -> bool:
        """One baseline shows no variation, and so excuses nothing."""
        return len(figures) < 2 or not self.band(figures, margin, noise).holds(figure)

    def is_odd_fraction(
        self, fraction: float, size: float, fractions: Figures, sizes: Figures
    ) -> bool:
        noise = Noise.of_angles(size, sizes)
        return self.is_odd(angle(fraction), angles(fractions), SMALL_EFFECT, noise)
