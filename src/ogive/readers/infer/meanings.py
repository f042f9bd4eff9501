"""Chooses between the two meanings that some cells have, by what the rest of their column shows."""

from __future__ import annotations

import re
from typing import NamedTuple

from ogive._support.notes import Note, Option
from ogive.readers.infer import dates, evidence
from ogive.readers.infer.votes import Votes
from ogive.readers.options import DATE_ORDERS, HOURS_AND_MINUTES, MINUTES_AND_SECONDS, YEAR_FIRST
from ogive.readers.parts import NUMBERS

_BIRTH = r"(?i)birth|born|(?<![a-z])dob(?![a-z])|bday|geburt|naissance|nacimiento"
# Plans and expiry dates lie within this many years.
_NEAR_FUTURE = 10
_FUTURE = r"(?i)matur|expir|deadline|until|(?<![a-z])due(?![a-z])"
_RECENT_YEARS = 8
_LARGEST_FRACTION = 2
_DAYS = range(1, 32)


class Meaning(NamedTuple):
    is_second: bool = False
    notes: tuple[Note, ...] = ()


def meaning_of(name: str, votes: Votes, reading: str) -> Meaning:
    if reading in NUMBERS:
        return _of_percentages(name, votes)
    if reading == "duration":
        return _of_two_fields(name, votes)
    if reading in DATE_ORDERS:
        return _of_short_years(name, votes.evidence.short_years)
    if reading == YEAR_FIRST:
        return _of_short_years(name, votes.evidence.first_fields)
    return Meaning()


def _of_percentages(name: str, votes: Votes) -> Meaning:
    seen = votes.evidence
    if len(votes.units) > 1:
        units = " and ".join(sorted(votes.units))
        return Meaning(
            False, (Note("mixed_units", f"Column {name!r} mixes {units}, unconverted", name),)
        )
    if "%" not in votes.units:
        return Meaning()
    if seen.has_fractions and 0 < seen.largest <= _LARGEST_FRACTION:
        details = f"Column {name!r} mixes percentages with fractions, so 12% is read as 0.12"
        return Meaning(True, (Note("percent", details, name),))
    what = "mixes percentages with bare numbers" if seen.largest else "is in percent"
    return Meaning(False, (Note("percent", f"Column {name!r} {what}: 12% is read as 12", name),))


def _of_two_fields(name: str, votes: Votes) -> Meaning:
    traits = votes.evidence.traits
    if evidence.TWO_FIELDS not in traits:
        return Meaning()
    has_seconds = evidence.BEYOND_A_DAY in traits or evidence.SHORT_HOUR in traits
    # Timetables and timesheets run past 24 hours too, but in round numbers.
    has_seconds &= evidence.ODD_MINUTES in traits
    how = "minutes and seconds" if has_seconds else "hours and minutes"
    details = f"In column {name!r}, {traits[evidence.TWO_FIELDS].first} was read as {how}"
    option = Option("date_format", HOURS_AND_MINUTES if has_seconds else MINUTES_AND_SECONDS)
    return Meaning(
        has_seconds, (Note("clock", details, name, option, ". If that is wrong, pass {}"),)
    )


def _of_short_years(name: str, years: frozenset[int]) -> Meaning:
    if not years:
        return Meaning()
    now = dates.this_year() % 100
    future = [year - now for year in years if now < year < dates.FIRST_SHORT_YEAR]
    is_past = False
    if future and not re.search(_FUTURE, name):
        reaches_back = max(years) >= dates.FIRST_SHORT_YEAR
        leaves_gap = min(future) > _NEAR_FUTURE
        is_far = max(future) > _NEAR_FUTURE and (reaches_back or leaves_gap)
        is_past = is_far or re.search(_BIRTH, name) is not None
    first = 1900 + (now + 1 if is_past else dates.FIRST_SHORT_YEAR)
    details = f"Column {name!r} has years of two digits, read as {first} to {first + 99}"
    note = Note("century", details, name, Option("date_format"), "; {} can say otherwise")
    return Meaning(is_past, (note,))


def has_year_first(votes: Votes) -> bool:
    """Whether such dates as 23/11/01 do. Days vary more than years, which are seldom to come."""
    firsts = votes.evidence.first_fields
    lasts = votes.evidence.short_years
    others = max(votes.taken.get(order, 0) for order in DATE_ORDERS)
    if not firsts or not lasts or votes.taken.get(YEAR_FIRST, 0) < max(others, 1):
        return False
    if not others or not firsts <= set(_DAYS):
        return True
    if not may_have_year_first(votes) or firsts == {1}:  # a series of months has their first days
        return False
    now = dates.this_year() % 100
    spread = max(firsts) - min(firsts)
    varies_more = max(lasts) - min(lasts) > spread
    if max(lasts) > now:
        return varies_more
    # Otherwise the years would be long ago, and the days would hardly change.
    are_recent = min(firsts) >= now - _RECENT_YEARS
    return min(lasts) <= 10 and (are_recent or (varies_more and spread <= 1))


def may_have_year_first(votes: Votes) -> bool:
    """Whether every date can be read so, and none is then far in the future."""
    others = max(votes.taken.get(order, 0) for order in DATE_ORDERS)
    if votes.taken.get(YEAR_FIRST, 0) < max(others, 1):
        return False
    return max(votes.evidence.first_fields, default=100) <= dates.this_year() % 100 + 1
