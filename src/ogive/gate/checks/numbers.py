"""The range and the shape of a column of numbers."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.gate.history import History, recalled
from ogive.gate.profile import Profile
from ogive.gate.variation import SMALL_EFFECT, Noise, Strictness, angles
from ogive.gate.words import percentage, position_text

# A value matters if it is this many times as far from the median as any before it.
_FAR = 1.5
_FEWEST_FOR_A_TAIL = 100
_LIGHTEST_TAIL = 3
_TAILS = [0.001, 0.003, 0.01, 0.03]
_LEVELS = np.array([*_TAILS, *np.arange(1, 20) / 20, *(1 - level for level in _TAILS)])
# Neighbouring levels move together, so they count as fewer tests.
_INDEPENDENT_LEVELS = 10


class Side(NamedTuple):
    """One end of a history. Positions are multiplied by `sign`, so that outwards is upwards.

    Attributes:
        edge: The farthest value, but for that of an odd period.
        reach: How far that is from the median, or if it is the median, the whole range.
        varied: As far as the periods' own extremes ordinarily vary.
    """

    sign: int
    edge: float
    reach: float
    varied: float
    extremes: Array

    @staticmethod
    def of(sign: int, past: History, strictness: Strictness) -> Side:
        ends = [each.curve.high if sign > 0 else -each.curve.low for each in past.periods]
        band = strictness.band(ends)
        edge = float(band.kept[-1])
        reach = edge - sign * past.curve.quantile(0.5)
        if reach <= 0:
            reach = past.curve.high - past.curve.low
        return Side(sign, edge, reach, band.high, sign * np.array(ends))

    def limit(self, times: float = _FAR) -> float:
        """Beyond this a value matters, as does one of a sign that the column never had."""
        limit = self.edge + (times - 1) * self.reach
        if self.edge < 0 or (self.edge == 0 and self.sign < 0):
            limit = min(limit, 0.0)
        return max(limit, self.varied)


def far_values(
    new: Profile, past: History, strictness: Strictness, ends: Container[str]
) -> str | None:
    """Values beyond the range, more or farther than a heavy tail would give."""
    for sign, word in ((-1, "minimum"), (1, "maximum")):
        if word not in ends:
            continue
        outwards = sign * new.tally.keys[::-sign]
        fractions = np.cumsum(new.tally.fractions[::-sign])
        side = Side.of(sign, past, strictness)
        # A column that was constant has no scale, and is judged as categories.
        count = np.count_nonzero(outwards > side.limit()) if side.reach else 0
        if not count:
            continue
        times = 1 + (outwards[:count] - side.edge) / max(side.reach, 1e-150)
        # Beyond a value, the new rows are outnumbered by the old ones times how rare it is.
        odds = _tail_power(side, past) * np.log(times) + math.log(past.size / new.size)
        surprises = fractions[:count] * new.size * np.logaddexp(0, odds)
        if surprises.max() <= strictness.level:
            continue
        farthest = sign * float(outwards[0])
        extreme = position_text(farthest, new.kind)
        where = f" in {percentage(fractions[0])} of rows"
        if count > 1:
            edge = position_text(sign * side.edge, new.kind)
            beyond = new.steps.fractions[::-sign][:count].sum()
            direction = "above" if sign > 0 else "below"
            where = f", and {percentage(beyond)} of rows are far {direction} {edge}"
        before = recalled(side.extremes, lambda each: position_text(each, new.kind), farthest)
        return f"the {word} is {extreme}{where}; it was {before}"
    return None


def _tail_power(side: Side, past: History) -> float:
    """Half the power at which the history's outer tenth thins out, and at least Cauchy's 1."""
    median = past.curve.quantile(0.5)
    tenth = side.sign * (past.curve.quantile(0.5 + side.sign * 0.4) - median)
    if tenth <= 0 or past.size < _FEWEST_FOR_A_TAIL:
        return 1
    spread = math.log(max(side.reach, tenth)) - math.log(tenth)
    power = math.log(past.size / 10) / max(spread, 1e-9)
    return min(max(power / 2, 1), _LIGHTEST_TAIL)


def shape(new: Profile, past: History, strictness: Strictness) -> str | None:
    return _moved(new, past, strictness, may_rise=False)


def moved_back(new: Profile, past: History, strictness: Strictness) -> str | None:
    return _moved(new, past, strictness, may_rise=True)


def _moved(new: Profile, past: History, strictness: Strictness, may_rise: bool) -> str | None:
    """Compares the two cumulative curves at the quantiles of each."""
    cuts = np.union1d(past.curve.quantiles(_LEVELS), new.curve.quantiles(_LEVELS))
    now = new.curve.at_most(cuts)
    usual = past.curve.at_most(cuts)
    effects = angles(now) - angles(usual)
    if not may_rise:
        effects = np.abs(effects)
    places = np.flatnonzero(effects >= SMALL_EFFECT)
    if not places.size:
        return None
    each_period = np.array([each.curve.at_most(cuts) for each in past.periods])
    error = new.curve.error + past.curve.error
    strictness = strictness.among(_INDEPENDENT_LEVELS)
    # The widest gap makes the clearest message.
    for at in places[np.argsort(-np.abs(now - usual)[places], kind="stable")]:
        if not strictness.is_beyond_chance(now[at], new.size, usual[at], past.size, error):
            continue
        if not strictness.is_odd_fraction(now[at], new.size, each_period[:, at], past.sizes):
            continue
        # Where a period's rows move together, a small step in value is a great one in rank.
        level = (now[at] + usual[at]) / 2
        noise = _noise_of_quantile(level, past)
        if strictness.is_odd(new.curve.quantile(level), past.quantile_of_each(level), 0, noise):
            return _shape_text(new, past, float(cuts[at]), now[at], each_period[:, at])
    return None


def _noise_of_quantile(level: float, past: History) -> Noise:
    """That of a period of the usual size. Any more in the new one has been allowed for in rank."""
    step = math.sqrt(level * (1 - level) * len(past) / past.size)
    low, high = past.curve.quantiles(np.array([level - step, level + step]))
    # Across a gap between values, the step tells nothing.
    seen = float(past.quantile_of_each(level).var())
    variance = min(float(high - low) ** 2 / 4, seen * len(past) / max(len(past) - 1, 1))
    return Noise(variance, variance)


def _shape_text(new: Profile, past: History, cut: float, now: float, before: Array) -> str:
    side = "at most"
    if now < before.mean():
        side = "above"
        now = 1 - now
        before = 1 - before
    text = (
        f"{percentage(now)} of values are {side} {position_text(cut, new.kind)}; it was "
        f"{recalled(before, percentage, now)}"
    )
    median = new.curve.quantile(0.5)
    usual = past.curve.quantile(0.5)
    if median == usual:
        return text
    return (
        f"{text}, and the median went from {position_text(usual, new.kind)} to "
        f"{position_text(median, new.kind)}"
    )
