"""The names of the parts into which a column's cells are sorted, until its type is settled.

Each cell that is present is in exactly one of the `OWN` parts. A cell of text is also in the part
of each *reading* that takes it, such as "as comma" for numbers with a decimal comma.
"""

from __future__ import annotations

from ogive.readers.options import DATE_ORDERS

NUMBERS = ("point", "comma")
READINGS = (*NUMBERS, *DATE_ORDERS, "boolean", "duration")

TEXT = "text"
# Cells that are left out whatever the type, and have no vote.
INFINITE = "infinite date"
STRAY = "stray"  # of a result whose type was settled for good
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


def read_as(way: str) -> str:
    """The part for the text that a reading, or one of the `PAIRS`, takes."""
    return f"as {way}"


def parsed_as(way: str) -> str:
    return f"parsed as {way}"


def missing_as(way: str) -> str:
    """The part for text that is one of the user's missing values only if it is read this way."""
    return f"missing as {way}"


TAKEN_BY = OWN | {
    part(way): readings for part in (read_as, parsed_as) for way, readings in _WAYS.items()
}
MISSING_BY = {missing_as(way): readings for way, readings in _WAYS.items()}


def names_after_win(pair: str, winner: str) -> dict[str, str | None]:
    """The new name of each part that changes when a reading wins for good; None to drop it."""
    (loser,) = set(PAIRS[pair]) - {winner}
    names: dict[str, str | None] = {}
    for part in (read_as, parsed_as, missing_as):
        names[part(winner)] = part(pair)
        names[part(loser)] = None
    return names
