"""Times and counters, which are meant to move on from one period to the next."""

from __future__ import annotations

import math
from collections.abc import Container

import numpy as np

from ogive.gate.history import History
from ogive.gate.profile import NUMBER, Curve, Profile
from ogive.gate.variation import Strictness
from ogive.gate.words import percentage, position_text

_YEAR = 365.25 * 86_400
_FARTHEST_AHEAD = 10 * _YEAR
# A history may hold a period that stood still.
_MOST_STEPS = 0.9
# Fewer periods of measurements may rise in a row by chance.
_FEWEST_RISES = 5
_FEWEST_IDS = 10
# Of the usual step. The same day, extracted again, may end a little later.
_LEAST_STEP = 0.01
_NEARLY_UNIQUE = 0.9
# The most by which the gap between one id and the next may grow.
_SPARSER = 10
# Miles to kilometres is 1.6.
_LEAST_STRETCH = 1.5
# From 2001 to 2100 in seconds and finer units since 1970, and as the digits of a date.
_NUMBERS_OF_TIMES = [(1e9 * unit, 4.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
_NUMBERS_OF_TIMES += [(20010101, 21000101)]


def is_time(new: Profile, past: History) -> bool:
    """Whether both hold times, or numbers that could be times in one unit."""
    if new.kind != NUMBER:
        return new.kind == "datetime"
    curve = past.curve
    return any(
        low <= curve.low and curve.high <= high and low <= new.curve.quantile(0.5) <= high
        for low, high in _NUMBERS_OF_TIMES
    )


def has_advanced(past: History) -> bool:
    """Whether the history shows each period to lie after another, or to end later than the last."""
    latest = past.periods[-1]
    are_times = is_time(latest, past)
    if len(past) < 2 or not (are_times or latest.kind == NUMBER):
        return False
    if len(past) < _FEWEST_RISES and not are_times and not _are_ids(latest):
        return False
    curves = sorted((each.curve for each in past.periods), key=lambda each: each.high)
    starts = np.array([each.quantile(0.25) for each in curves[1:]])
    if np.mean(starts > [each.high for each in curves[:-1]]) >= _MOST_STEPS:
        # Measurements that are the same in all of a period's rows lie apart too, but in no order.
        if are_times or curves[-1].low < curves[-1].high:
            return True
    elif not are_times and not _are_ids(latest):
        return False
    steps = np.diff([each.curve.high for each in past.periods])
    return len(past) >= _FEWEST_RISES and bool(np.mean(steps > 0) >= _MOST_STEPS)


def is_key(profile: Profile) -> bool:
    """Whether these are integers that seldom repeat."""
    distinct = profile.distinct or profile.tally.keys.size
    return profile.column.type == "integer" and distinct >= _NEARLY_UNIQUE * profile.column.count


def _are_ids(profile: Profile) -> bool:
    """Integers that seldom repeat, or that fill their range evenly."""
    distinct = profile.distinct or profile.tally.keys.size
    if profile.column.type != "integer" or distinct < _FEWEST_IDS:
        return False
    if is_key(profile):
        return True
    curve = profile.curve
    even = (curve.positions - curve.low) / max(curve.high - curve.low, 1)
    return _gap(profile) <= _SPARSER and bool(np.abs(curve.cumulative - even).max() < 0.1)


def _gap(profile: Profile) -> float:
    """Between one value and the next, on average, leaving out the tails."""
    return (_bulk(profile.curve) + 1) / (profile.distinct or profile.column.count)


def _bulk(curve: Curve) -> float:
    return curve.quantile(0.9) - curve.quantile(0.1)


def continues_ids(new: Profile, past: History) -> bool:
    """Whether it goes on from the latest period's ids, adds to them, or numbers its rows anew."""
    latest = past.periods[-1]
    if new.kind != NUMBER or not _are_ids(latest):
        return False
    if _are_row_numbers(latest) and _are_row_numbers(new):
        return True
    if new.curve.high <= latest.curve.high:
        return False
    if is_key(latest) and _gap(latest) <= 2 and _gap(new) <= 2:
        return True
    # A history would have shown such ids to advance.
    is_after = len(past) == 1 and new.curve.quantile(0.1) >= latest.curve.high
    return is_after and _gap(new) <= _SPARSER * _gap(latest) and not _is_rescaled(new, latest)


def _are_row_numbers(profile: Profile) -> bool:
    curve = profile.curve
    has_one_for_each_row = curve.high - curve.low + 1 == profile.column.count
    return curve.low in (0, 1) and has_one_for_each_row and is_key(profile)


def _is_rescaled(new: Profile, latest: Profile) -> bool:
    """Whether it holds the same measurements in another unit, which widens the gaps too."""
    stretch = _gap(new) / _gap(latest)
    if stretch < _LEAST_STRETCH:
        return False
    # Keys thin out when there are fewer rows. Values that repeat have filled their range.
    if not is_key(new) and not is_key(latest):
        return True
    # A factor moves the median as much as it widens the range.
    widening = _bulk(new.curve) / max(_bulk(latest.curve), 1)
    scaled_median = latest.curve.quantile(0.5) * widening
    is_near = math.isclose(new.curve.quantile(0.5), scaled_median, rel_tol=0.2)
    return widening >= _LEAST_STRETCH and is_near


def stale(new: Profile, past: History, strictness: Strictness) -> str | None:
    """For a column that `has_advanced`."""
    # A number that is the same in all of a period's rows, such as its hour, may well start again.
    if past.periods[-1].distinct == 1 and not is_time(new, past):
        return None
    latest = max((each.curve for each in past.periods), key=lambda c: (c.quantile(0.5), c.high))
    highest = latest.high
    steps = np.diff(np.sort([each.curve.high for each in past.periods]))
    if new.curve.high > highest + _LEAST_STEP * np.median(steps):
        return None
    # One time that was far ahead must not make the next period stale.
    if new.curve.quantile(0.5) > latest.quantile(0.9):
        return None
    return (
        f"it has stopped advancing: the latest value is {position_text(new.curve.high, new.kind)}; "
        f"it had reached {position_text(highest, new.kind)} in {past.name}"
    )


def far_off(
    new: Profile, past: History, strictness: Strictness, ends: Container[str]
) -> str | None:
    """Values long before the history, or long after both it and most of the new ones."""
    curve = past.curve
    margin = curve.high - curve.low
    if new.kind == "datetime" and (len(past) < _FEWEST_RISES or not has_advanced(past)):
        margin = max(margin, _YEAR)
    elif not margin:
        margin = abs(curve.high) / 2
    ahead = max(curve.high, new.curve.quantile(0.9)) + _bulk(new.curve)
    if new.kind == "datetime":
        ahead = min(ahead, curve.high + _FARTHEST_AHEAD)
    elif is_time(past.periods[-1], past):
        ahead = min(ahead, 2 * curve.high)  # beyond that, the unit has changed
    behind = curve.low - margin
    if new.kind == NUMBER and curve.low >= 0:
        behind = max(behind, 0)
    tally = new.tally
    for is_far, word, extreme, usual in [
        (tally.keys < behind, "minimum", new.curve.low, curve.low),
        (tally.keys > ahead + margin, "maximum", new.curve.high, curve.high),
    ]:
        fraction = float(tally.fractions[is_far].sum())
        if word in ends and strictness.is_beyond_chance(fraction, new.size, 0, past.size):
            return (
                f"the {word} is {position_text(extreme, new.kind)}, and "
                f"{percentage(fraction)} of rows are far off; it was "
                f"{position_text(usual, new.kind)} in {past.name}"
            )
    return None
