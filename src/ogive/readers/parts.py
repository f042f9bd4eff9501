"""The names of the parts into which a column's cells are sorted, until its type is settled.

Each cell that is present is in exactly one of the `OWN` parts. A cell of text is also in the part
of each *reading* that takes it, such as "as comma" for numbers with a decimal comma.

Some cells have a second meaning within one reading: 50% may be 0.5, the year 45 may be 1945, and
12:34 may be minutes and seconds. They are kept in both, and the whole column decides.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from ogive.readers.options import DATE_ORDERS, YEAR_FIRST

NUMBERS = ("point", "comma")
READINGS = (*NUMBERS, *DATE_ORDERS, YEAR_FIRST, "boolean", "duration")

TEXT = "text"
# Cells that are left out whatever the type, and have no vote.
INFINITE = "infinite date"
STRAY = "stray"  # of a result whose type was settled for good
# Words such as None and "null", which are missing unless the column is text. They have no vote.
NULL_WORDS = "null words"
# The same for a bare NA, which is missing in most columns of text too.
NA = "NA"
# The parts for values that a file holds as such, by the kind of their dtype. These are also the
# names of the columns' types.
TYPE_OF_KIND = {
    "b": "boolean",
    "i": "integer",
    "u": "integer",
    "f": "float",
    "M": "datetime",
    "m": "duration",
}
# Decimals, by what their batches held.
UNSCALED = "decimals with no places"
SCALED = "decimals with places"
ROUNDED = "decimals that were rounded"
DECIMALS = (UNSCALED, SCALED, ROUNDED)
# Text that a scanner has parsed, whose spellings are lost. Its values are `parsed_as` some way.
PARSED = "parsed"

# The readings that take every cell of a part.
OWN: dict[str, tuple[str, ...]] = {
    TEXT: (),
    INFINITE: (),
    STRAY: (),
    NULL_WORDS: (),
    NA: (),
    "integer": NUMBERS,
    "float": NUMBERS,
    "datetime": DATE_ORDERS,
    "boolean": ("boolean",),
    "duration": ("duration",),
    **dict.fromkeys(DECIMALS, NUMBERS),
    PARSED: (),
}
# Once one of a pair of readings has won in some rows, its part stands for both.
PAIRS = {"number": NUMBERS, "date": DATE_ORDERS}
_WAYS = {reading: (reading,) for reading in READINGS} | PAIRS
_OTHERWISE = ", otherwise"

# The winner of some of the `PAIRS`.
Wins: TypeAlias = Mapping[str, str]


def read_as(way: str) -> str:
    """The part for the text that a reading, or one of the `PAIRS`, takes."""
    return f"as {way}"


def parsed_as(way: str) -> str:
    return f"parsed as {way}"


def missing_as(way: str) -> str:
    """The part for text that is one of the user's missing values only if it is read this way."""
    return f"missing as {way}"


def usually_as(way: str) -> str:
    """The part for the first meanings of cells that have two."""
    return f"usually as {way}"


def otherwise_as(way: str) -> str:
    return f"otherwise as {way}"


def otherwise(reading: str) -> str:
    """The reading that takes the second meanings."""
    return reading + _OTHERWISE


def plain(reading: str) -> str:
    """The one of the `READINGS` that it is, whichever meanings it takes."""
    return reading.removesuffix(_OTHERWISE)


def _in_both_meanings(readings: Sequence[str]) -> tuple[str, ...]:
    return (*readings, *map(otherwise, readings))


TAKEN_BY = {part: _in_both_meanings(readings) for part, readings in OWN.items()}
MISSING_BY = {NULL_WORDS: _in_both_meanings(READINGS), NA: (*_in_both_meanings(READINGS), TEXT)}
for _way, _readings in _WAYS.items():
    TAKEN_BY[read_as(_way)] = TAKEN_BY[parsed_as(_way)] = _in_both_meanings(_readings)
    TAKEN_BY[usually_as(_way)] = _readings
    TAKEN_BY[otherwise_as(_way)] = tuple(map(otherwise, _readings))
    MISSING_BY[missing_as(_way)] = _in_both_meanings(_readings)


def names_after(wins: Wins) -> dict[str, str | None]:
    """The new name of each part that changes when readings win for good; None to drop it."""
    names: dict[str, str | None] = {}
    for pair, winner in wins.items():
        (loser,) = set(PAIRS[pair]) - {winner}
        for part in (read_as, parsed_as, missing_as, usually_as, otherwise_as):
            names[part(winner)] = part(pair)
            names[part(loser)] = None
    return names


def reading_after(wins: Wins, reading: str | None) -> str | None:
    """What a whole table's reading is in the rows where these have won."""
    for pair, winner in wins.items():
        if reading in PAIRS[pair]:
            return winner
        if reading in [otherwise(each) for each in PAIRS[pair]]:
            return otherwise(winner)
    return reading
