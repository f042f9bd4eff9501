"""Dates and times as people write them. Patterns suit both RE2 and Python."""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ogive._support.notes import Note, Option
from ogive.arrays.dtypes import Array
from ogive.readers import strings
from ogive.readers.infer.numbers import Reading

IN_UTC = Note("time_zone", "has a time zone, and is shown in UTC")
_PARTLY_IN_UTC = Note(
    "time_zone", f"{IN_UTC.details}; its times without one are taken to be in UTC"
)
_MICROSECONDS = Note("microseconds", "is read to the microsecond")
_MONTHS = "january february march april may june july august september october november december"
_NAME = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS.split()) + "|sept"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? +)?"
_YEAR, _DAY = "(?P<year>[0-9]{4}|[0-9]{2})", "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_TIME = (
    "(?:(?:T|,? +| at |:)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    "(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?[ \u202f]?(?P<half>[ap]m)?"
    " ?(?P<zone>Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?)?"
)
_DATES = [
    "(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})",
    f"(?P<first>[0-9]{{1,2}})[-/](?P<next>[0-9]{{1,2}})[-/]{_YEAR}",
    # With points, 1.2.10 is more likely a version.
    "(?P<first>[0-9]{1,2})\\. ?(?P<next>[0-9]{1,2})\\. ?(?P<year>[0-9]{4})",
    "(?P<first>[0-9]{2})\\.(?P<next>[0-9]{2})\\.(?P<year>[0-9]{2})",
    f"{_DAY}\\.?[-/ ]?(?P<name>{_NAME})[.,]?[-/ ]?{_YEAR}",
    f"(?P<name>{_NAME})\\.?[- ]{_DAY},?[- ]{_YEAR}",
]
_PATTERNS = [f"(?i)^{_WEEKDAY}{date}{_TIME}$" for date in _DATES]
MAYBE = re.sub(r"\?P<\w+>", "?:", f"(?i:{_WEEKDAY}(?:{'|'.join(_DATES)}){_TIME})")
_FIELDS = ("year", "month", "day", "first", "next", "hour", "minute", "second", "hours", "minutes")
# As in POSIX.
_FIRST_SHORT_YEAR = 69
_CENTURY = Note(
    "century",
    "has years of two digits, read as 1969 to 2068",
    option=Option("date_format"),
    advice="; {} can say otherwise",
)


def _integers(texts: pa.Array) -> Array:
    return strings.numbers_of(strings.cast(strings.replaced(texts, "^$", "0"), pa.int64()))


class _Parts:
    """The fields of each text that is spelled as a date, with 0 for those that it lacks."""

    def __init__(self, texts: pa.Array) -> None:
        size = len(texts)
        self.of = {name: np.zeros(size, np.int64) for name in (*_FIELDS, "nanoseconds", "half")}
        self.found, self.timed, self.zoned, self.short, self.either = np.zeros((5, size), bool)
        for pattern in _PATTERNS:
            places = np.flatnonzero(strings.matches(texts, pattern))
            if places.size:
                self._fill(places, strings.extracted(strings.take(texts, places), pattern))

    def _fill(self, places: Array, groups: dict[str, pa.Array]) -> None:
        def has(name: str, pattern: str = ".") -> Array:
            return strings.matches(groups[name], pattern)

        for name in groups.keys() & _FIELDS:
            self.of[name][places] = _integers(groups[name])
        if "name" in groups:
            for number, month in enumerate(_MONTHS.split(), 1):
                self.of["month"][places[has("name", f"(?i)^{month[:3]}")]] = number
        digits = strings.numbers_of(strings.call("binary_length", groups["fraction"]))
        self.of["nanoseconds"][places] = _integers(groups["fraction"]) * 10 ** (9 - digits)
        self.of["half"][places] = has("half") * 1 + has("half", "[pP]")
        for name in ("hours", "minutes"):
            self.of[name][places[has("sign", "-")]] *= -1
        self.found[places] = True
        self.either[places] = "first" in groups
        self.timed[places] = has("hour")
        self.zoned[places] = has("zone") | has("sign")
        self.short[places] = ~has("year", "^....$")

    def reading(self, order: str) -> Reading:
        of = self.of
        day, month = (of["first"], of["next"]) if order == "dmy" else (of["next"], of["first"])
        day = np.where(self.either, day, of["day"])
        month = np.where(self.either, month, of["month"])
        year = of["year"] + self.short * np.where(of["year"] < _FIRST_SHORT_YEAR, 2000, 1900)
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        valid = self.found & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        valid &= (of["hour"] <= np.where(of["half"], 12, 23)) & (of["minute"] < 60)
        valid &= (of["second"] < 60) & (np.abs(of["hours"]) < 24) & (np.abs(of["minutes"]) < 60)
        remarks = [_CENTURY] if self.short[valid].any() else []
        if self.zoned[valid].any():
            remarks.append(_PARTLY_IN_UTC if (self.timed & ~self.zoned)[valid].any() else IN_UTC)
        if not self.timed[valid].any():
            return Reading(days, valid, tuple(remarks))
        hour = np.where(of["half"], of["hour"] % 12 + 12 * (of["half"] == 2), of["hour"])
        seconds = ((hour - of["hours"]) * 60 + of["minute"] - of["minutes"]) * 60 + of["second"]
        times = np.where(
            valid, days.astype("M8[s]") + seconds.astype("m8[s]"), np.datetime64(0, "s")
        )
        fine = of["nanoseconds"] * valid
        if (fine % 1000).any() and 1678 <= year[valid].min() <= year[valid].max() <= 2261:
            times = times + fine.astype("m8[ns]")
        elif fine.any():
            if (fine % 1000).any():
                remarks.append(_MICROSECONDS)
            times = times + (fine // 1000).astype("m8[us]")
        return Reading(times, valid, tuple(remarks))


def read_dates(texts: pa.Array, orders: Sequence[str]) -> dict[str, Reading]:
    """The texts with the day first, or the month, where nothing else says which is which."""
    parts = _Parts(texts)
    return {order: parts.reading(order) for order in orders}


def read_formatted(texts: pa.Array, pattern: str, otherwise: Reading) -> Reading:
    """The texts that fit a `strptime` pattern, and the others as they were read without it."""
    times = np.zeros(len(texts), "M8[us]")
    valid = np.zeros(len(texts), bool)
    # Without separators, `strptime` would take 199911 for the first of January.
    example = datetime.date(2001, 1, 1).strftime(pattern)
    for place, text in enumerate(texts.to_pylist()):
        if example.isdecimal() and len(text) != len(example):
            continue
        with contextlib.suppress(ValueError, OverflowError):
            found = datetime.datetime.strptime(text, pattern)
            times[place] = found.replace(tzinfo=None) - (found.utcoffset() or datetime.timedelta())
            valid[place] = True
    if not valid.any():
        return otherwise
    unit = "us" if "%f" in pattern else "s" if re.search("%[HIMScXz]", pattern) else "D"
    remarks = (IN_UTC,) if "%z" in pattern else ()
    if not (otherwise.valid & ~valid).any():
        return Reading(times.astype(f"M8[{unit}]"), valid, remarks)
    times = np.where(valid, times, otherwise.values.astype("M8[us]"))
    return Reading(times, valid | otherwise.valid, remarks + otherwise.remarks)
