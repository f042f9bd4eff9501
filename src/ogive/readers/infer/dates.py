"""Dates and times as people write them. The kernel reads those in ISO 8601."""

from __future__ import annotations

import contextlib
import datetime
import enum
import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from ogive._support.notes import Note
from ogive.arrays.dtypes import Array
from ogive.arrays.texts import Texts
from ogive.readers.infer import evidence
from ogive.readers.infer.readings import LONGEST_VALUE, PlainValues, read_plain
from ogive.readers.options import YEAR_FIRST, ReadOptions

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
FIRST_SHORT_YEAR = 69
_YEAR_OF_MONTH = "(?P<year>(?:1[89]|2[01])[0-9]{2})"
_MONTHS_OF_YEARS = [
    (r"^\d{4}[-/]\d\d$", f"{_YEAR_OF_MONTH}[-/](?P<month>[0-9]{{2}})"),
    (r"^\d\d[-/]\d{4}$", f"(?P<month>[0-9]{{2}})[-/]{_YEAR_OF_MONTH}"),
    (r"^[a-z]{3}.*\d{4}$", f"(?P<name>{_NAME})[.,]?[-/ ]{_YEAR_OF_MONTH}"),
    (r"^[a-z]{3}-\d\d$", f"(?P<name>{_NAME})-(?P<year>[0-9]{{2}})"),
    (r"^\d{4}.[a-z]{3}", f"{_YEAR_OF_MONTH}[-/ ](?P<name>{_NAME})"),
]
# Each outline, with the whole pattern.
_FORMS = [*((outline, _WEEKDAY + date + _TIME) for outline, date in _DATES), *_MONTHS_OF_YEARS]
# By their number of digits, the integers that are dates in a column that is given that type.
_DATES_IN_DIGITS = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}
_CENTURIES = ("15", "16", "17", "18", "19", "20")
_TICKS_IN_A_SECOND = {9: 1, 10: 1, 12: 1000, 13: 1000}
_UNIX_TIME = Note("unix_time", "is read as seconds or milliseconds since 1970, in UTC")
_FIRST_DAYS = Note("months", "has months, and each is read as its first day")


class Kind(enum.IntEnum):
    NONE = 0
    DAY = 1
    LOCAL_TIME = 2
    ZONED_TIME = 3


class DateReading(NamedTuple):
    """`in_the_past` has the seconds under which no year of two digits lies in the future."""

    kinds: Array
    seconds: Array  # since 1970
    nanoseconds: Array
    in_the_past: Array | None = None
    notes: tuple[Note, ...] = ()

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
        return self.notes + time_remarks(kinds, self.seconds[valid], self.nanoseconds[valid])

    def otherwise(self) -> tuple[Array, DateReading] | None:
        if self.in_the_past is None:
            return None
        differs = self.valid & (self.in_the_past != self.seconds)
        return differs, DateReading(self.kinds, self.in_the_past, self.nanoseconds)

    def overlaid(self, places: Array, other: DateReading) -> DateReading:
        """With the dates that `other` finds, in the spellings at these places."""
        found = other.valid

        def overlay(own: Array, theirs: Array) -> Array:
            both = own.copy()
            both[places[found]] = theirs[found]
            return both

        in_the_past = None
        if self.in_the_past is not None or other.in_the_past is not None:
            in_the_past = overlay(self._past_seconds(), other._past_seconds())
        return DateReading(
            overlay(self.kinds, other.kinds),
            overlay(self.seconds, other.seconds),
            overlay(self.nanoseconds, other.nanoseconds),
            in_the_past,
            self.notes + other.notes,
        )

    def _past_seconds(self) -> Array:
        return self.seconds if self.in_the_past is None else self.in_the_past


class Dates(NamedTuple):
    """The readings, and what `evidence.Evidence` keeps of how the dates are written."""

    readings: dict[str, DateReading]
    traits: Mapping[str, Array] = {}
    short_years: frozenset[int] = frozenset()
    first_fields: frozenset[int] = frozenset()


def this_year() -> int:
    return datetime.date.today().year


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
    texts: Texts, plain: PlainValues, others: dict[int, str], options: ReadOptions
) -> Dates:
    """`others` are the texts that may be values and are not plain, by place."""
    iso = DateReading(plain.time_kinds, plain.first, plain.second)
    if not (pattern := options.date_pattern):
        return _in_orders(iso, others, options.date_orders)
    formatted = _read_formatted(texts, pattern)
    # A date that misses the pattern, as by having a time, still has the pattern's order.
    order = {"m": "mdy", "b": "mdy", "B": "mdy", "y": YEAR_FIRST}.get(
        pattern.partition("%")[2][:1], "dmy"
    )
    left = {place: text for place, text in others.items() if not formatted.kinds[place]}
    found = _in_orders(iso, left, {"dmy": order})
    reading = found.readings["dmy"].overlaid(np.arange(len(texts)), formatted)
    return found._replace(readings={"dmy": reading})


def _in_orders(iso: DateReading, others: dict[int, str], orders: Mapping[str, str]) -> Dates:
    readings = {name: iso for name in orders if name != YEAR_FIRST}
    if not others:
        return Dates(readings)
    fields = _Fields(list(others.values()))
    if not fields.is_date.any():
        return Dates(readings)
    places = np.fromiter(others, np.intp)
    for name, order in orders.items():
        if name != YEAR_FIRST:
            readings[name] = iso.overlaid(places, fields.reading(order))
        elif fields.may_have_year_first.any():
            nothing = iso._replace(kinds=np.zeros_like(iso.kinds))
            own = fields.reading(order)
            own = own._replace(kinds=own.kinds * fields.may_have_year_first)
            readings[name] = nothing.overlaid(places, own)
    traits = {}
    for kind, chosen in fields.traits().items():
        traits[kind] = np.zeros(iso.kinds.size, bool)
        traits[kind][places] = chosen
    last, first = fields.short_fields()
    if orders.get("dmy") == YEAR_FIRST:
        return Dates(readings, traits, first)
    return Dates(readings, traits, last, first)


def with_dates_in_digits(found: Dates, texts: Texts, is_integer: Array) -> Dates:
    """Takes 20240131 and Unix time too."""
    readings = dict(found.readings)
    lengths = texts.lengths()
    for digits in (*_DATES_IN_DIGITS, *_TICKS_IN_A_SECOND):
        places = np.flatnonzero(is_integer & (lengths == digits))
        if not places.size:
            continue
        if digits in _DATES_IN_DIGITS:
            # Otherwise 240131 would be in the year 2401.
            places = places[[text[:2] in _CENTURIES for text in texts.take(places).strings()]]
            own = _read_formatted(texts.take(places), _DATES_IN_DIGITS[digits])
        else:
            own = _read_unix_times(texts.take(places), _TICKS_IN_A_SECOND[digits])
        for name in readings.keys() - {YEAR_FIRST}:
            readings[name] = readings[name].overlaid(places, own)
    return found._replace(readings=readings)


def _read_unix_times(texts: Texts, ticks_in_a_second: int) -> DateReading:
    seconds, ticks = np.divmod(read_plain(texts).first, ticks_in_a_second)
    kinds = np.full(len(texts), Kind.LOCAL_TIME, np.uint8)
    return DateReading(kinds, seconds, ticks * (10**9 // ticks_in_a_second), None, (_UNIX_TIME,))


def may_be_date(text: str) -> bool:
    return any(
        re.search(outline, text, re.I) and _compiled(form).fullmatch(text)
        for outline, form in _FORMS
    )


def _compiled(form: str) -> re.Pattern[str]:
    return re.compile(form, re.IGNORECASE | re.ASCII)


class _Fields:
    """The fields of each text that is spelled as a date, with 0 for those that it lacks."""

    def __init__(self, texts: list[str]) -> None:
        self._of = {name: np.zeros(len(texts), np.int64) for name in _READ_FIELD}
        self.is_date = np.zeros(len(texts), bool)
        self._has_either_order = np.zeros(len(texts), bool)
        self._has_time = np.zeros(len(texts), bool)
        self._has_short_year = np.zeros(len(texts), bool)
        self._is_month = np.zeros(len(texts), bool)
        self.may_have_year_first = np.zeros(len(texts), bool)
        left = np.arange(len(texts))
        for outline, form in _FORMS:
            # The outline is quick to compile, and to refuse other text.
            left = left[~self.is_date[left]]
            has_outline = re.compile(outline, re.IGNORECASE).search
            places = [place for place in left.tolist() if has_outline(texts[place])]
            if places:
                pattern = _compiled(form)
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
        self.is_date[at] = True
        self._has_either_order[at] = "first" in groups
        if "hour" in groups:
            self._has_time[at] = list(map(bool, groups["hour"]))
        else:
            self._is_month[at] = True
            self._of["day"][at] = 1
        if "first" in groups:
            pairs = zip(groups["first"], groups["year"], strict=True)
            self.may_have_year_first[at] = [len(first + last) == 4 for first, last in pairs]
        self._has_short_year[at] = np.fromiter(map(len, groups["year"]), np.int64) < 4

    def traits(self) -> dict[str, Array]:
        month = self._of["month"]
        is_month = self._is_month & (month <= 12) & (month + self._of["name"] > 0)
        is_season = is_month & (month == (self._of["year"] + 1) % 100) & (month > 0)
        return {
            evidence.YEAR_MONTH: is_month,
            evidence.SEASON: is_season,
            evidence.NO_MONTH: self._is_month & (month > 12),
            evidence.MONTH_AND_TWO_DIGITS: self._is_month & self._has_short_year,
        }

    def short_fields(self) -> tuple[frozenset[int], frozenset[int]]:
        """The years of two digits if they come last, and those that they are if they come first."""
        last = self._of["year"][self._has_short_year]
        first = self._of["first"][self.may_have_year_first]
        return frozenset(last.tolist()), frozenset(first.tolist())

    def _fields_in(self, order: str) -> tuple[Array, Array, Array]:
        """Each year, month and day. The day is 0 where the order does not fit."""
        of = self._of
        year = of["year"]
        day, month = (of["next"], of["first"]) if order == "mdy" else (of["first"], of["next"])
        if order == YEAR_FIRST:
            day = np.where(self.may_have_year_first, year, 0)
            year = np.where(self.may_have_year_first, of["first"], year)
        day = np.where(self._has_either_order, day, of["day"])
        month = np.where(self._has_either_order, month, of["month"] + of["name"])
        return year, month, day

    def reading(self, order: str) -> DateReading:
        of = self._of
        year, month, day = self._fields_in(order)
        century = np.where(year < FIRST_SHORT_YEAR, 2000, 1900)
        year = np.where(self._has_short_year, century + year, year)
        days, is_a_day = _days_since_1970(year, month, day)
        valid = self.is_date & is_a_day
        valid &= (of["hour"] <= np.where(of["half"], 12, 23)) & (of["minute"] < 60)
        valid &= (of["second"] < 60) & (of["hours"] < 24) & (of["minutes"] < 60)
        hour = np.where(of["half"], of["hour"] % 12 + 12 * (of["half"] - 1), of["hour"])
        minutes = 60 * hour + of["minute"] - of["sign"] * (60 * of["hours"] + of["minutes"])
        since_midnight = 60 * minutes + of["second"]
        kinds = np.select(
            [~valid, (of["zone"] | of["sign"]) != 0, self._has_time],
            [Kind.NONE, Kind.ZONED_TIME, Kind.LOCAL_TIME],
            Kind.DAY,
        )
        in_the_past = None
        if (is_future := self._has_short_year & (year > this_year())).any():
            earlier, _ = _days_since_1970(year - 100 * is_future, month, day)
            in_the_past = _SECONDS_IN_A_DAY * earlier + since_midnight
        notes = (_FIRST_DAYS,) if (valid & self._is_month).any() else ()
        seconds = _SECONDS_IN_A_DAY * days + since_midnight
        return DateReading(kinds, seconds, of["fraction"], in_the_past, notes)


def _days_since_1970(year: Array, month: Array, day: Array) -> tuple[Array, Array]:
    """Also whether there is such a day."""
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    return days.view(np.int64), (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)


def _read_formatted(texts: Texts, pattern: str) -> DateReading:
    """The texts that fit a `strptime` pattern."""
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
    return DateReading(kinds, seconds, nanoseconds)
