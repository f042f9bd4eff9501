"""How a column's cells are written, which says what they mean where counting votes does not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

_SHOWN_CHARACTERS = 40
# It only matters whether numbers are small.
LARGE = 100.0

# The kinds of cell that are counted.
BARE_NA = "bare NA"
TWO_LETTER_CODE = "two-letter code"
CODE = "code"
CODE_AMONG_INTEGERS = "code among integers"
PADDED_PAIR = "padded pair"
LETTERED = "digits with letters"
PERCENT = "percent"
YEAR_MONTH = "year and month"
SEASON = "season"  # as 2011-12
TWO_FIELDS = "two fields"  # as 12:34
BEYOND_A_DAY = "two fields beyond a day"  # as 45:12
ODD_MINUTES = "two fields off the five minutes"  # as 3:07
NO_MONTH = "year and no month"  # as 2024-13
MONTH_AND_TWO_DIGITS = "month and two digits"  # as Jan-24
LONG_LIST = "long list"  # as 3,1,8
SHORT_HOUR = "short hour"  # as 1:02:03
VAGUE_DURATION = "vague duration"  # as 45m and 1990s
# In a format that has numbers of its own.
STRING = "string"
NUMBER_IN_STRING = "number in a string"
# The start of the names of the ways to write numbers in which no two spellings are equal.
STYLE = "style: "

# What the file's columns do, besides the readings that have won in them.
NUMBERS_USE_NA = "numbers use NA"
QUOTES_CODES = "codes are quoted"
SPLIT_BY_COMMAS = "split by commas"
HAS_NO_LISTS = "no lists"
# A result was saved with the column as text, and without the numbers that it spells.
NUMBERS_DROPPED = "numbers dropped"


class Example(NamedTuple):
    """A cell, for a message. In a format with types and no lines, `text` is its type's name.

    The line is 0 if the cell is text in such a format. The text is empty if it was concealed.
    """

    line: int | None
    text: str
    file: str | None = None

    @classmethod
    def at(cls, line: int, text: str) -> Example:
        return cls(line, text[:_SHOWN_CHARACTERS])

    def __str__(self) -> str:
        if self.line is None:
            return f"of type {self.text}"
        cell = repr(self.text) if self.text else "the one"
        if self.line:
            cell += f" on line {self.line}"
        return cell if self.file is None else f"{cell} of {self.file}"


class Trait(NamedTuple):
    cells: int
    first: Example


class Evidence(NamedTuple):
    """Never changed once made.

    Attributes:
        traits: The cells of each kind that has turned up.
        customs: What is known from the file's columns that are not read.
        has_fractions, largest: Of the numbers that are no percentages; `largest` stops at `LARGE`.
        short_years: The years of two digits, if they come last.
        first_fields: The first fields of the dates that may have such a year first.
    """

    traits: Mapping[str, Trait] = {}
    customs: frozenset[str] = frozenset()
    has_fractions: bool = False
    largest: float = 0.0
    short_years: frozenset[int] = frozenset()
    first_fields: frozenset[int] = frozenset()

    def cells(self, kind: str) -> int:
        return self.traits[kind].cells if kind in self.traits else 0

    def with_customs(self, customs: frozenset[str]) -> Evidence:
        return self._replace(customs=self.customs | customs)

    def merged(self, later: Evidence) -> Evidence:
        if later is NO_EVIDENCE:
            return self
        if self is NO_EVIDENCE:
            return later
        traits = dict(self.traits)
        for kind, trait in later.traits.items():
            first = traits[kind].first if kind in traits else trait.first
            traits[kind] = Trait(self.cells(kind) + trait.cells, first)
        return Evidence(
            traits,
            self.customs | later.customs,
            self.has_fractions or later.has_fractions,
            max(self.largest, later.largest),
            self.short_years | later.short_years,
            self.first_fields | later.first_fields,
        )

    def in_file(self, file: str) -> Evidence:
        if not self.traits:
            return self
        traits = {
            kind: Trait(cells, first._replace(file=file))
            for kind, (cells, first) in self.traits.items()
        }
        return self._replace(traits=traits)


NO_EVIDENCE = Evidence()


def of_numbers(has_fractions: bool, largest: float) -> Evidence:
    return Evidence(has_fractions=has_fractions, largest=min(largest, LARGE))
