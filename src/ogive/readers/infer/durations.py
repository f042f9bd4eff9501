"""Times of day and durations. A time of day is the duration since midnight."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from ogive._support.notes import Note
from ogive.arrays.dtypes import INT64, Array
from ogive.readers.infer import evidence
from ogive.readers.options import HOURS_AND_MINUTES, MINUTES_AND_SECONDS

_SECOND = 10**9
_MINUTE = 60 * _SECOND
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_UNITS = (_DAY, _HOUR, _MINUTE, _SECOND)
# With days before it, as Python and pandas write it, only those are negative.
_CLOCK = (
    r"(?:(?P<days>-?\d{1,5}) days?,? \+?|(?P<minus>-))?(?P<first>\d{1,4}):(?P<next>[0-5]\d)"
    r"(?::(?P<last>[0-5]\d))?(?:\.(?P<fraction>\d{1,9}))?(?:[ \u202f]?(?P<half>[AaPp])[Mm])?"
)
_COUNT = r"(\d{1,9}(?:\.\d{1,9})?)"
_IN_ISO = f"P(?:{_COUNT}D)?(?:T(?:{_COUNT}H)?(?:{_COUNT}M)?(?:{_COUNT}S)?)?"
_IN_UNITS = f"(?:{_COUNT}d ?)?(?:{_COUNT}h ?)?(?:{_COUNT}m ?)?(?:{_COUNT}s)?"


class _Duration(NamedTuple):
    nanoseconds: int
    traits: tuple[str, ...] = ()


class DurationReading(NamedTuple):
    """`traits` marks the spellings of some of the kinds in `evidence`."""

    valid: Array
    nanoseconds: Array
    traits: dict[str, Array]

    def values(self, chosen: Array) -> Array:
        """In the coarsest unit that holds them."""
        nanoseconds: Array = self.nanoseconds[chosen]
        for unit, size in (("s", _SECOND), ("us", 1000)):
            if not (nanoseconds % size).any():
                return (nanoseconds // size).view(f"m8[{unit}]")
        return nanoseconds.view("m8[ns]")

    def agrees(self, other: DurationReading) -> Array:
        same: Array = self.nanoseconds == other.nanoseconds
        return same

    def remarks(self) -> tuple[Note, ...]:
        return ()

    def otherwise(self) -> tuple[Array, DurationReading] | None:
        """Two fields as minutes and seconds."""
        if (has_two := self.traits.get(evidence.TWO_FIELDS)) is None:
            return None
        return has_two, DurationReading(has_two, self.nanoseconds // 60, {})


def read_durations(size: int, others: dict[int, str], date_format: str | None) -> DurationReading:
    """`others` are the texts that may be values and are not plain, by place."""
    reading = DurationReading(np.zeros(size, bool), np.zeros(size, INT64), {})
    for place, text in others.items():
        found = read_duration(text, date_format)
        if found is not None and abs(found.nanoseconds) < 2**63:
            reading.valid[place] = True
            reading.nanoseconds[place] = found.nanoseconds
            for kind in found.traits:
                if kind not in reading.traits:
                    reading.traits[kind] = np.zeros(size, bool)
                reading.traits[kind][place] = True
    return reading


def read_duration(text: str, date_format: str | None = None) -> _Duration | None:
    if ":" in text:
        clock = re.fullmatch(_CLOCK, text, re.ASCII)
        return None if clock is None else _of_clock(clock, date_format)
    if not text.endswith(tuple("DHMShms")):
        return None
    is_iso = text.startswith("P")
    found = re.fullmatch(_IN_ISO if is_iso else _IN_UNITS, text, re.ASCII)
    if found is None:
        return None
    terms = [
        _times(count, unit) for count, unit in zip(found.groups(), _UNITS, strict=True) if count
    ]
    is_vague = len(terms) == 1 and not text.startswith("PT")
    return _Duration(sum(terms), (evidence.VAGUE_DURATION,) if is_vague else ())


def _times(count: str, unit: int) -> int:
    integer, _, fraction = count.partition(".")
    return int(integer + fraction.ljust(9, "0")) * unit // _SECOND


def _of_clock(clock: re.Match[str], date_format: str | None) -> _Duration | None:
    first = int(clock["first"])
    traits: tuple[str, ...] = ()
    fields = [first, int(clock["next"]), int(clock["last"] or 0)]
    if clock["half"]:
        if not 1 <= first <= 12 or clock["minus"] or clock["days"]:
            return None
        fields[0] = first % 12 + (12 if clock["half"] in "Pp" else 0)
    elif clock["last"]:
        traits = (evidence.SHORT_HOUR,) if len(clock["first"]) == 1 else ()
    elif clock["fraction"] or date_format == MINUTES_AND_SECONDS:
        fields = [0, *fields[:2]]
    elif not clock["days"] and date_format != HOURS_AND_MINUTES:
        traits = (evidence.TWO_FIELDS,)
        if first > 24:
            traits += (evidence.BEYOND_A_DAY,)
        if fields[1] % 5:
            traits += (evidence.ODD_MINUTES,)
    hours, minutes, seconds = fields
    nanoseconds = hours * _HOUR + minutes * _MINUTE + seconds * _SECOND
    nanoseconds += int((clock["fraction"] or "").ljust(9, "0"))
    if clock["minus"]:
        return _Duration(-nanoseconds, traits)
    return _Duration(int(clock["days"] or 0) * _DAY + nanoseconds, traits)
