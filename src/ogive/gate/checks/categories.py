"""Single values: those that are new or gone, and those whose fraction has changed."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.distributions.distinct import Distinct
from ogive.gate.history import History, recalled
from ogive.gate.profile import Profile
from ogive.gate.variation import SMALL_EFFECT, Noise, Strictness, angle, angles, matters
from ogive.gate.words import percentage, value_text, values_text
from ogive.readers.parts import TEXT
from ogive.tables.overlap import overlap

# Integers are codes if there are no more than this, and text is a short list.
_MOST_CODES = 20
_MOST_LISTED = 100
# New values matter, however rare, if they are this many times as common as was to be expected.
_MANY_TIMES = 10
_FEWEST_RECURRING = 0.9
# One heavy row looks like several, so weights hide up to about half of the values seen once.
_WEIGHTED_SINGLES = 2


def is_listed(past: History) -> bool:
    """Whether its values are categories, all of which are known."""
    keys = past.tally.keys
    if past.tally.error:
        return False
    if past.periods[0].kind == TEXT:
        return True
    # Very large numbers that are close together share a position.
    if any((each.distinct or 0) > keys.size + each.column.infinities for each in past.periods):
        return False
    # Numbers with fractions are measurements, however few there are.
    return keys.size <= _MOST_CODES and (keys.size == 1 or bool((keys == np.rint(keys)).all()))


def constant(new: Profile, past: History, strictness: Strictness) -> str | None:
    if new.distinct != 1 or new.tally.keys.size != 1:
        return None
    if any(each.distinct == 1 for each in past.periods):
        return None
    # The least varied period says how likely a run of one value is.
    commonest = max(each.tally.fractions.max(initial=0) + each.tally.error for each in past.periods)
    if not strictness.is_beyond_chance(1, new.size, commonest, past.size):
        return None
    counts = [each.distinct or each.tally.keys.size for each in past.periods]
    return (
        f"every value is {value_text(new.tally.keys[0], [new])}; the number of different values "
        f"was {recalled(counts, '{:,.0f}'.format)}"
    )


def new_values(new: Profile, past: History, strictness: Strictness) -> str | None:
    if not is_listed(past):
        return None
    is_new = past.tally.at(new.tally.keys) == 0
    # Values that a summary let go are new, if there are too many for them all to be known.
    unlisted = max((new.distinct or 0) - new.distinct_error - past.tally.keys.size, 0)
    fraction = max(float(new.tally.fractions[is_new].sum()), unlisted / new.column.count)
    if not fraction:
        return None
    expected = _seen_once(past)
    if not strictness.is_beyond_chance(fraction, new.size, expected, past.size):
        return None
    before, foreseen = _new_in_each(past)
    most = max([expected, *before[len(before) // 2 :]])
    if fraction <= most or not (matters(fraction, expected) or fraction > _MANY_TIMES * most):
        return None
    if before.any():
        # Some columns always have more new values than their rare ones foretell. The zero gives a
        # history of two periods a spread.
        excesses = np.append(angles(before) - angles(foreseen), [0] if len(past) == 2 else [])
        noise = Noise.of_angles(new.size, past.sizes)
        if angle(fraction) - angle(expected) <= strictness.band(excesses, 0, noise).high:
            return None
    if not is_new.any():
        return (
            f"there are {new.distinct:,} different values; {past.name} had {past.tally.keys.size:,}"
        )
    keys = _heaviest_first(new.tally.keys[is_new], new.tally.fractions[is_new])
    verb = "is" if len(keys) == 1 else "are"
    least = "at least " if new.tally.error else ""
    return (
        f"{values_text(keys, [new])} {verb} new, in {least}{percentage(fraction)} of rows; "
        f"{'it' if len(keys) == 1 else 'they'} never occurred in {past.name}"
    )


def is_growing(past: History) -> bool:
    """Whether more values are likely to come."""
    return bool(_seen_once(past)) or bool(_new_in_each(past)[0].any())


def _seen_once(past: History) -> float:
    """Good and Turing's estimate of the chance that the next row has a new value."""
    rows = sum(each.column.count for each in past.periods)
    fractions = past.tally.fractions
    once = float(np.count_nonzero(fractions < 1.5 / rows))
    if past.size != rows:
        once = min(_WEIGHTED_SINGLES * once, fractions.size)
    return once / rows


def _new_in_each(past: History) -> tuple[Array, Array]:
    """For each period but the first, the fraction of rows with a value that none before had.

    With those comes what `_seen_once` would have foreseen.
    """
    counts = np.zeros(past.tally.keys.size)
    found = []
    foreseen = []
    for period in past.periods:
        places = np.searchsorted(past.tally.keys, period.tally.keys)
        if rows := counts.sum():
            found.append(period.tally.fractions[counts[places] == 0].sum())
            foreseen.append(np.count_nonzero((counts > 0) & (counts < 1.5)) / rows)
        counts[places] += period.tally.fractions * period.column.count
    return np.array(found), np.array(foreseen)


def _heaviest_first(keys: Array, fractions: Array) -> list[float]:
    found: list[float] = keys[np.argsort(-fractions, kind="stable")].tolist()
    return found


def gone_values(new: Profile, past: History, strictness: Strictness) -> str | None:
    """Those that every period had. In a long list, only a common value matters."""
    if not is_listed(past) or new.tally.error:
        return None
    keys = past.tally.keys[new.tally.at(past.tally.keys) == 0]
    each_period = np.array([each.tally.at(keys) for each in past.periods])
    least = each_period.min(axis=0)
    strictness = strictness.among(past.tally.keys.size)
    is_short = past.tally.keys.size <= _MOST_LISTED
    gone = [
        at
        for at in np.flatnonzero(least * new.size > 1)
        if (is_short or matters(0, least[at]))
        and strictness.is_beyond_chance(0, new.size, least[at], past.size)
    ]
    if not gone:
        return None
    names = values_text(_heaviest_first(keys[gone], least[gone]), past.periods[::-1])
    before = recalled(each_period[:, gone].sum(axis=1), percentage)
    return f"{names} {'is' if len(gone) == 1 else 'are'} gone; that was {before}"


def spike(new: Profile, past: History, strictness: Strictness) -> str | None:
    """The same as `frequency`, where one number accounts for most of a change in shape."""
    keys = new.curve.positions
    distance = np.abs(new.curve.cumulative - past.curve.at_most(keys)).max()
    if 2 * (new.tally.fractions - past.tally.at(keys)).max() < distance:
        return None
    return frequency(new, past, strictness)


def frequency(new: Profile, past: History, strictness: Strictness) -> str | None:
    """A value that has become much more common, such as a default, or a category much less."""
    keys = np.union1d(new.tally.keys, past.tally.keys) if new.kind == TEXT else new.tally.keys
    now = new.tally.at(keys)
    usual = past.tally.at(keys)
    effects = angles(now) - angles(usual + past.tally.error)
    if new.kind == TEXT:
        effects = np.maximum(effects, angles(usual) - angles(now + new.tally.error))
    error = max(new.tally.error, past.tally.error)
    for_any_value = strictness.among(keys.size)
    places = [
        at
        for at in np.flatnonzero(effects >= SMALL_EFFECT)
        if for_any_value.is_beyond_chance(now[at], new.size, usual[at], past.size, error)
    ]
    if not places:
        return None
    greatest = [_greatest_rise(each, past) for each in past.periods] if len(past) > 1 else []
    noise = Noise.of_angles(new.size, past.sizes)
    for at in sorted(places, key=lambda at: -effects[at]):
        before = [each.tally.at(keys[at : at + 1])[0] for each in past.periods]
        if not strictness.is_odd_fraction(now[at], new.size, before, past.sizes):
            continue
        # In some columns, every period has a favourite value of its own.
        if greatest and effects[at] <= strictness.band(greatest, 0, noise).high:
            continue
        value = value_text(keys[at], [new, *past.periods])
        return (
            f"{percentage(now[at])} of values are {value}; it was "
            f"{recalled(before, percentage, now[at])}"
        )
    return None


def _greatest_rise(period: Profile, past: History) -> float:
    """Of any value's fraction, over that in the other periods."""
    weight = period.size / past.size
    own = period.tally.fractions
    others = (past.tally.at(period.tally.keys) - weight * own) / (1 - weight)
    return float((angles(own) - angles(others)).max(initial=0))


def replaced_values(new: Profile, past: History, strictness: Strictness) -> str | None:
    """For text with too many values to list. Values that repeat must also recur."""
    if new.kind != TEXT or (is_listed(past) and not new.tally.error):
        return None
    if any(each.column.distinct_values is None for each in (new, *past.periods)):
        return None
    recurring = _recurring(new, past.periods, strictness)
    if recurring > _FEWEST_RECURRING:
        return None
    before = [
        angle(_recurring(past.periods[index], past.periods[:index], strictness))
        for index in range(max(len(past) // 2, 1), len(past))
    ]
    if before and angle(recurring) >= strictness.band(before, SMALL_EFFECT / 2).low:
        return None
    shared = overlap(_union([new]), _union(past.periods)).shared
    unseen = 1 - min(shared / (new.distinct or 1), 1)
    return (
        f"about {percentage(unseen)} of its {new.distinct:,} different values never occurred in "
        f"{past.name}"
    )


def _union(periods: Sequence[Profile]) -> Distinct:
    held = [each.column.distinct_values for each in periods]
    return functools.reduce(Distinct.merged, [each for each in held if each is not None])


def _recurring(new: Profile, periods: Sequence[Profile], strictness: Strictness) -> float:
    """The most values that the two may share, as a fraction of the fewest that samples would.

    A value is as likely to be in both of two samples as to be twice in the smaller, or more so.
    """
    size = sum(each.size for each in periods)
    latest = periods[-1]
    expected = max(
        _repeated(new) * min(size / new.size, 1), _repeated(latest) * min(new.size / latest.size, 1)
    )
    shared, error = overlap(_union([new]), _union(periods))
    most = shared + error + strictness.deviations * math.sqrt(2 * expected)
    return min(most / expected, 1) if expected else 1.0


def _repeated(profile: Profile) -> float:
    """The fewest values that occur more than once."""
    count = profile.column.count
    if profile.size != count:
        return 0  # weights do not tell how many rows a value has
    counts = profile.tally.fractions * count
    # The repeats that the tally does not list are spread over values that each hide few.
    hidden = count - (profile.distinct or count) - profile.distinct_error - counts.sum()
    return float(
        max(np.count_nonzero(counts > 1.5), hidden / max(profile.tally.error * count - 1, 1))
    )
