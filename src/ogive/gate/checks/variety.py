"""How many different values a column has, and how long its texts are."""

from __future__ import annotations

import math

import numpy as np

from ogive.gate.history import History, recalled
from ogive.gate.profile import Profile
from ogive.gate.variation import Strictness, matters
from ogive.gate.words import percentage

_MOST_REPEATS = 0.1
_DISTINCT_CHANGE = 1.5
_LENGTH_CHANGE = 0.1
_SHORTER = math.log(1.5)
_FEWEST_FOR_LONGEST = 5

Lengths = dict[str, float]


def repeats(profile: Profile) -> float:
    """The fewest rows whose value an earlier row has."""
    count = profile.column.count - profile.column.infinities
    return max(count - (profile.distinct or count) - profile.distinct_error, 0)


def unique(new: Profile, past: History, strictness: Strictness) -> str | None:
    """Chance repeats grow with the number of pairs of rows, so those are what is compared."""
    now = repeats(new)
    if not now or any(each.distinct is None for each in past.periods):
        return None
    counts = np.array([each.column.count for each in past.periods], float)
    before = np.array([repeats(each) for each in past.periods])
    if np.median(before / counts) > _MOST_REPEATS:
        return None
    count = new.column.count
    most_before = before.sum() + sum(2 * each.distinct_error for each in past.periods)
    pairs = float(counts @ counts)
    if now / count**2 <= most_before / pairs:
        return None
    if not strictness.is_beyond_chance(now / count**2, count**2, most_before / pairs, pairs):
        return None
    if before.any() and not (
        matters(now / count, float(np.median(before / counts)))
        and strictness.is_odd_fraction(now / count, count, before / counts, counts)
    ):
        return None
    least = "at least " if new.distinct_error else ""
    return (
        f"{least}{percentage(now / count)} of values ({now:,.0f}) repeat an earlier one; it was "
        f"{recalled(before / counts, percentage)}"
    )


def distinct(new: Profile, past: History, strictness: Strictness) -> str | None:
    """Far fewer values or far more. Their number grows with the rows, but no faster."""
    known = [each for each in past.periods if each.distinct is not None]
    if new.distinct is None or not known:
        return None
    counts = np.array([each.distinct for each in known], float)
    growth = new.size / np.array([each.size for each in known])
    is_fewer = new.distinct < np.median(counts * np.minimum(growth, 1))
    expected = counts * (np.minimum(growth, 1) if is_fewer else np.maximum(growth, 1))
    usual = float(np.median(expected))
    fewer, more = (new.distinct, usual) if is_fewer else (usual, new.distinct)
    if more < _DISTINCT_CHANGE * fewer:
        return None
    # A count that was scaled up has its error scaled too.
    variance = (fewer + more) * max(float(np.median(growth)), 1)
    if more - fewer <= strictness.deviations * math.sqrt(variance):
        return None
    if not strictness.is_odd(math.log(new.distinct), np.log(expected)):
        return None
    return (
        f"the number of different values is {new.distinct:,}; it was "
        f"{recalled(counts, '{:,.0f}'.format)}"
    )


def length(new: Profile, past: History, strictness: Strictness) -> str | None:
    now = new.column.lengths
    before = [lengths for each in past.periods if (lengths := each.column.lengths)]
    if now is None or not before:
        return None
    return _mean_length(new, now, before, past, strictness) or _cut_short(
        new, now, before, past, strictness
    )


def _cut_short(
    new: Profile, now: Lengths, before: list[Lengths], past: History, strictness: Strictness
) -> str | None:
    """Text that was cut to a width, though its mean length has hardly moved."""
    longest = [each["max"] for each in before]
    if now["max"] < min(each["min"] for each in before):
        is_cut = strictness.is_beyond_chance(1, new.size, 0, past.size)
    else:
        # The longest of fewer texts is shorter, and so is that of a list that lacks a rare value.
        is_comparable = 2 * new.size >= np.median(past.sizes) and 2 * repeats(new) < new.size
        is_cut = (
            is_comparable
            and len(before) >= _FEWEST_FOR_LONGEST
            and math.log1p(now["max"]) < strictness.band(np.log1p(longest), _SHORTER).low
        )
    if not is_cut:
        return None
    return (
        f"the longest text has {now['max']:,.0f} characters; it was "
        f"{recalled(longest, '{:,.0f}'.format, now['max'])}"
    )


def _mean_length(
    new: Profile, now: Lengths, before: list[Lengths], past: History, strictness: Strictness
) -> str | None:
    means = [each["mean"] for each in before]
    usual = float(np.median(means))
    change = abs(now["mean"] - usual)
    # Counters that are written as text gain a digit now and then.
    if change <= max(_LENGTH_CHANGE * usual, 1):
        return None
    error = _most_variance(now) / new.size + max(map(_most_variance, before)) / past.size
    error = max(error, _most_variance(before[-1]) / new.size)
    if change <= strictness.deviations * math.sqrt(error):
        return None
    if not strictness.is_odd(now["mean"], means, _LENGTH_CHANGE * usual / 2):
        return None
    return (
        f"the mean length is {now['mean']:.4g} characters; it was "
        f"{recalled(means, '{:.4g}'.format)}"
    )


def _most_variance(lengths: Lengths) -> float:
    """The bound of Bhatia and Davis."""
    return max((lengths["max"] - lengths["mean"]) * (lengths["mean"] - lengths["min"]), 0)
