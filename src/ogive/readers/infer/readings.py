"""What some spellings mean, under each way of reading them."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple, Protocol, Self

import numpy as np

from ogive import _core
from ogive._support.notes import Note
from ogive.arrays.dtypes import INT64, Array
from ogive.arrays.texts import Texts
from ogive.readers.infer import null_words

# Longer texts are never dates, booleans or numbers with a unit.
LONGEST_VALUE = 80
BOOLEANS = ("true", "false")
# Besides numbers and signs, only words that start like these are in numbers, dates and booleans.
_WORDS = """
    e true false inf day t z utc gmt am pm at st nd rd th kr
    jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun
    usd eur gbp chf jpy cny inr cad aud nzd sek nok dkk pln czk brl mxn
"""


class Reading(Protocol):
    @property
    def valid(self) -> Array:
        """Which of the spellings it takes."""

    def values(self, chosen: Array) -> Array:
        """Those of some valid spellings, in the narrowest dtype that they need."""

    def agrees(self, other: Self) -> Array:
        """Where both give the same value, if both are valid."""

    def remarks(self) -> tuple[Note, ...]:
        """What may surprise, if this reading wins."""

    def otherwise(self) -> tuple[Array, Reading] | None:
        """Which spellings have a second meaning, and a reading that gives it to them."""


class Hint(enum.IntEnum):
    """Bits that the kernel sets on a spelling."""

    MAY_BE_VALUE = 1  # though it is no plain number or ISO time
    HAS_ACCENT = 2
    NULL_WORD = 4
    TWO_LETTER_CODE = 8
    CODE = 16  # as 00501 and +4915112345678
    CODE_AMONG_INTEGERS = 32  # as 24E901, and more digits than 64 bits hold
    PADDED_PAIR = 64  # as 07
    ENDS_IN_ZERO = 128  # after its decimal separator
    NO_LIST = 256  # of two integers, though it has a comma
    LETTERED = 512  # digits with letters, as 207a
    LONG_LIST = 1024  # as 3,1,8; this one is set in Python


class PlainValues(NamedTuple):
    """What the kernel makes of each text. `_core.read_spellings` describes the arrays."""

    point_kinds: Array
    comma_kinds: Array
    time_kinds: Array
    places: Array
    hints: Array
    first: Array
    second: Array

    def hinted(self, hint: Hint) -> Array:
        found: Array = (self.hints & hint.value) != 0
        return found

    def all_hints(self) -> int:
        return int(np.bitwise_or.reduce(self.hints))


def read_plain(texts: Texts) -> PlainValues:
    kinds = np.zeros((4, len(texts)), np.uint8)
    hints = np.zeros(len(texts), np.uint16)
    values = np.zeros((2, len(texts)), INT64)
    _core.read_spellings(
        texts.letters,
        texts.starts,
        texts.stops,
        _starts_of_words(),
        LONGEST_VALUE,
        null_words.HINTED,
        kinds,
        hints,
        values,
    )
    point_kinds, comma_kinds, time_kinds, places = kinds
    return PlainValues(point_kinds, comma_kinds, time_kinds, places, hints, values[0], values[1])


@functools.cache
def _starts_of_words() -> Array:
    starts = np.zeros((27, 27, 27), bool)
    for word in _WORDS.split():
        starts[tuple(letter % 32 for letter in word[:3].ljust(3).encode())] = True
    # An ordinal may run into its month, as in 1stJan, and an hour's half into its zone.
    for start in ("st", "nd", "rd", "th", "am", "pm"):
        starts[tuple(letter % 32 for letter in start.encode())][
            [ord(c) % 32 for c in "jfmasondzug"]
        ] = True
    return starts


class BooleanReading(NamedTuple):
    valid: Array
    is_true: Array

    def values(self, chosen: Array) -> Array:
        found: Array = self.is_true[chosen]
        return found

    def agrees(self, other: BooleanReading) -> Array:
        same: Array = self.is_true == other.is_true
        return same

    def remarks(self) -> tuple[Note, ...]:
        return ()

    def otherwise(self) -> None:
        return None


def read_booleans(size: int, others: dict[int, str]) -> BooleanReading:
    reading = BooleanReading(np.zeros(size, bool), np.zeros(size, bool))
    for place, text in others.items():
        if text.lower() in BOOLEANS:
            reading.valid[place] = True
            reading.is_true[place] = text.lower() == "true"
    return reading
