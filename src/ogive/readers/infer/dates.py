"""Dates and times as people write them. The kernel reads those in ISO 8601."""

from __future__ import annotations

import contextlib
import datetime
import enum
import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from ogive._support.notes import Note, Option
from ogive.arrays.dtypes import Array
from ogive.arrays.texts import Texts
from ogive.readers.infer.readings import LONGEST_VALUE, PlainValues

_IN_UTC = Note("time_zone", "has a time zone, and is shown in UTC")
_PARTLY_IN_UTC = Note(
    "time_zone", f"{_IN_UTC.details}; its times without one are taken to be in UTC"
)
_MICROSECONDS = Note("microseconds", "is read to the microsecond")
_MONTHS = "january february march april may june july august september october november december"
_NAME = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS.split()) + "|sept"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? +)?"
_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})"
_DAY = "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_TIME = (
    "(?:(?:T|,? +| at |:)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    "(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?[ \u202f]?(?P<half>[ap]m)?"
    " ?(?P<zone>Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?)?"
)
# Something that each form of date must have, and the form.
_DATES = [
    (
        r"\d{4}[-/.]\d\d?[-/.]",
        "(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})",
    ),
    (r"[-/]\d\d?[-/]", f"(?P<first>[0-9]{{1,2}})[-/](?P<next>[0-9]{{1,2}})[-/]{_YEAR}"),
    # With points, 1.2.10 is more likely a version.
    (
        r"\. ?\d\d?\. ?\d{4}",
        "(?P<first>[0-9]{1,2})\\. ?(?P<next>[0-9]{1,2})\\. ?(?P<year>[0-9]{4})",
    ),
    (r"\d\d\.\d\d\.\d\d", "(?P<first>[0-9]{2})\\.(?P<next>[0-9]{2})\\.(?P<year>[0-9]{2})"),
    (r"[a-z]{3}", f"{_DAY}\\.?[-/ ]?(?P<name>{_NAME})[.,]?[-/ ]?{_YEAR}"),
    (r"[a-z]{3}", f"(?P<name>{_NAME})\\.?[- ]{_DAY},?[- ]{_YEAR}"),
]
_READ_FIELD: dict[str, Callable[[str], int]] = {
    **dict.fromkeys(["year", "month", "day", "first", "next"], int),
    **dict.fromkeys(["hour", "minute", "second", "hours", "minutes"], int),
    "name": lambda name: [month[:3] for month in _MONTHS.split()].index(name[:3].lower()) + 1,
    "fraction": lambda digits: int(digits.ljust(9, "0")),
    "half": lambda half: 2 if half.lower() == "pm" else 1,
    "zone": lambda _: 1,
    "sign": lambda sign: -1 if sign == "-" else 1,
}
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_SECONDS_IN_A_DAY = 86_400
_MOST_SECONDS_IN_NANOSECONDS = 2**63 // 10**9
# As in POSIX.
_FIRST_SHORT_YEAR = 69
_CENTURY = Note(
    "century",
    "has years of two digits, read as 1969 to 2068",
    option=Option("date_format"),
    advice="; {} can say otherwise",
)


class Kind(enum.IntEnum):
    NONE = 0
    DAY = 1
    LOCAL_TIME = 2
    ZONED_TIME = 3


class DateReading(NamedTuple):
    kinds: Array
    seconds: Array  # since 1970
    nanoseconds: Array
    has_short_years: bool = False

    @property
    def valid(self) -> Array:
        found: Array = self.kinds != Kind.NONE.value
        return found

    def values(self, chosen: Array) -> Array:
        has_times = bool((self.kinds[chosen] > Kind.DAY.value).any())
        return as_times(self.seconds[chosen], self.nanoseconds[chosen], has_times)

    def agrees(self, other: DateReading) -> Array:
        same: Array = self.seconds == other.seconds
        return same

    def remarks(self) -> tuple[Note, ...]:
        valid = self.valid
        kinds = set(map(Kind, np.flatnonzero(np.bincount(self.kinds)).tolist()))
        remarks = time_remarks(kinds, self.seconds[valid], self.nanoseconds[valid])
        return (_CENTURY, *remarks) if self.has_short_years else remarks

    def overlaid(self, places: Array, other: DateReading) -> DateReading:
        """With the dates that `other` finds, in the spellings at these places."""
        found = other.valid
        arrays = [own.copy() for own in (self.kinds, self.seconds, self.nanoseconds)]
        for array, theirs in zip(arrays, other, strict=False):
            array[places[found]] = np.asarray(theirs)[found]
        kinds, seconds, nanoseconds = arrays
        return DateReading(kinds, seconds, nanoseconds, other.has_short_years)


def as_times(seconds: Array, nanoseconds: Array, has_times: bool) -> Array:
    """In days, or else in the coarsest unit that holds them."""
    if not has_times:
        return (seconds // _SECONDS_IN_A_DAY).view("M8[D]")
    if not nanoseconds.any():
        return seconds.view("M8[s]")
    microseconds = nanoseconds // 1000
    if _fit_nanoseconds(seconds) and (1000 * microseconds != nanoseconds).any():
        return np.asarray(seconds * 10**9 + nanoseconds).view("M8[ns]")
    return np.asarray(seconds * 10**6 + microseconds).view("M8[us]")


def _fit_nanoseconds(seconds: Array) -> bool:
    return bool(max(-seconds.min(initial=0), seconds.max(initial=0)) < _MOST_SECONDS_IN_NANOSECONDS)


def time_remarks(kinds: Collection[Kind], seconds: Array, nanoseconds: Array) -> tuple[Note, ...]:
    remarks = []
    if Kind.ZONED_TIME in kinds:
        remarks.append(_PARTLY_IN_UTC if Kind.LOCAL_TIME in kinds else _IN_UTC)
    if not _fit_nanoseconds(seconds) and (nanoseconds % 1000).any():
        remarks.append(_MICROSECONDS)
    return tuple(remarks)


def read_dates(
    plain: PlainValues, others: dict[int, str], orders: Sequence[str]
) -> dict[str, DateReading]:
    """The texts with the day first, or the month, where nothing else says which is which.

    `others` are the texts that may be values and are not plain, by place.
    """
    readings = dict.fromkeys(orders, DateReading(plain.time_kinds, plain.first, plain.second))
    if not others:
        return readings
    fields = _Fields(list(others.values()))
    places = np.fromiter(others, np.intp)
    return {order: iso.overlaid(places, fields.reading(order)) for order, iso in readings.items()}


def may_be_date(text: str) -> bool:
    return any(
        re.search(outline, text, re.I) and _pattern(date).fullmatch(text)
        for outline, date in _DATES
    )


def _pattern(date: str) -> re.Pattern[str]:
    return re.compile(_WEEKDAY + date + _TIME, re.IGNORECASE | re.ASCII)


class _Fields:
    """The fields of each text that is spelled as a date, with 0 for those that it lacks."""

    def __init__(self, texts: list[str]) -> None:
        self._of = {name: np.zeros(len(texts), np.int64) for name in _READ_FIELD}
        self._is_date = np.zeros(len(texts), bool)
        self._has_either_order = np.zeros(len(texts), bool)
        self._has_time = np.zeros(len(texts), bool)
        self._has_short_year = np.zeros(len(texts), bool)
        left = np.arange(len(texts))
        for outline, date in _DATES:
            # The outline is quick to compile, and to refuse other text.
            left = left[~self._is_date[left]]
            has_outline = re.compile(outline, re.IGNORECASE).search
            places = [place for place in left.tolist() if has_outline(texts[place])]
            if places:
                pattern = _pattern(date)
                self._fill(pattern, {place: pattern.fullmatch(texts[place]) for place in places})

    def _fill(self, pattern: re.Pattern[str], matches: dict[int, re.Match[str] | None]) -> None:
        places = [place for place, match in matches.items() if match]
        if not places:
            return
        rows = [match.groups("") for match in matches.values() if match]
        groups = dict(zip(pattern.groupindex, zip(*rows, strict=True), strict=True))
        at = np.array(places)
        for name, spellings in groups.items():
            numbers = {text: _READ_FIELD[name](text) if text else 0 for text in set(spellings)}
            self._of[name][at] = np.fromiter(map(numbers.get, spellings), np.int64)
        self._is_date[at] = True
        self._has_either_order[at] = "first" in groups
        self._has_time[at] = list(map(bool, groups["hour"]))
        self._has_short_year[at] = np.fromiter(map(len, groups["year"]), np.int64) < 4

    def reading(self, order: str) -> DateReading:
        of = self._of
        day, month = (of["first"], of["next"]) if order == "dmy" else (of["next"], of["first"])
        day = np.where(self._has_either_order, day, of["day"])
        month = np.where(self._has_either_order, month, of["month"] + of["name"])
        century = np.where(of["year"] < _FIRST_SHORT_YEAR, 2000, 1900)
        year = np.where(self._has_short_year, century + of["year"], of["year"])
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        valid = self._is_date & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        valid &= (of["hour"] <= np.where(of["half"], 12, 23)) & (of["minute"] < 60)
        valid &= (of["second"] < 60) & (of["hours"] < 24) & (of["minutes"] < 60)
        hour = np.where(of["half"], of["hour"] % 12 + 12 * (of["half"] - 1), of["hour"])
        minutes = 60 * hour + of["minute"] - of["sign"] * (60 * of["hours"] + of["minutes"])
        seconds = _SECONDS_IN_A_DAY * days.view(np.int64) + 60 * minutes + of["second"]
        kinds = np.select(
            [~valid, (of["zone"] | of["sign"]) != 0, self._has_time],
            [Kind.NONE, Kind.ZONED_TIME, Kind.LOCAL_TIME],
            Kind.DAY,
        )
        return DateReading(kinds, seconds, of["fraction"], bool(self._has_short_year[valid].any()))


def read_formatted(texts: Texts, pattern: str, otherwise: DateReading) -> DateReading:
    """The texts that fit a `strptime` pattern, and the others as they were read without it."""
    kind = Kind.DAY
    if re.search("%[HIMScXfz]", pattern):
        kind = Kind.ZONED_TIME if "%z" in pattern else Kind.LOCAL_TIME
    kinds, seconds, nanoseconds = np.zeros((3, len(texts)), np.int64)
    # Without separators, `strptime` would take 199911 for the first of January.
    example = datetime.date(2001, 1, 1).strftime(pattern)
    for place, text in enumerate(texts.strings()):
        if len(text) > LONGEST_VALUE or (example.isdecimal() and len(text) != len(example)):
            continue
        with contextlib.suppress(ValueError, OverflowError):
            found = datetime.datetime.strptime(text, pattern)
            since = found.replace(tzinfo=found.tzinfo or datetime.UTC) - _EPOCH
            kinds[place] = kind
            seconds[place] = _SECONDS_IN_A_DAY * since.days + since.seconds
            nanoseconds[place] = 1000 * since.microseconds
    has_short_years = otherwise.has_short_years and bool((otherwise.valid & (kinds == 0)).any())
    formatted = DateReading(kinds, seconds, nanoseconds, has_short_years)
    return otherwise.overlaid(np.arange(len(texts)), formatted)
