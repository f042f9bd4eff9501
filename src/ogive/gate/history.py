"""One column in the earlier periods, and the words in which a message recalls it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.gate.profile import Curve, Profile, Tally
from ogive.gate.variation import LONG_HISTORY, Figures


def recalled(figures: Figures, spelled: Callable[[float], str], now: float | None = None) -> str:
    """Such as "20 to 24 in the last 28 periods".

    A figure that has failed `now`, and lies among these, is near one that was left out as odd.
    """
    ordered = sorted(map(float, figures))
    where = named(len(ordered))
    if now is not None and len(ordered) >= LONG_HISTORY and ordered[0] <= now <= ordered[-1]:
        del ordered[0 if now < ordered[len(ordered) // 2] else -1]
        where = f"all but one of {where}"
    low = spelled(ordered[0])
    high = spelled(ordered[-1])
    return f"{low if low == high else f'{low} to {high}'} in {where}"


def named(periods: int) -> str:
    return "the baseline" if periods == 1 else f"the last {periods:,} periods"


class History:
    """Profiles of one kind that have values, the oldest first."""

    def __init__(self, periods: Sequence[Profile]) -> None:
        self.periods = periods
        self.name = named(len(periods))
        self.sizes = np.array([each.size for each in periods], float)
        self.size = float(self.sizes.sum())

    def __len__(self) -> int:
        return len(self.periods)

    @functools.cached_property
    def tally(self) -> Tally:
        return self._pooled([each.tally for each in self.periods])

    @functools.cached_property
    def curve(self) -> Curve:
        if not any(each.tally.error for each in self.periods):
            return Curve.of(self.tally)
        return Curve.of(self._pooled([each.steps for each in self.periods]))

    def quantile_of_each(self, level: float) -> Array:
        return np.array([each.curve.quantile(level) for each in self.periods])

    def _pooled(self, tallies: Sequence[Tally]) -> Tally:
        if len(tallies) == 1:
            return tallies[0]
        weights = self.sizes / self.size
        fractions = [each.fractions * weight for each, weight in zip(tallies, weights, strict=True)]
        return Tally.of(
            np.concatenate([each.keys for each in tallies]),
            np.concatenate(fractions),
            float(weights @ [each.error for each in tallies]),
        )
