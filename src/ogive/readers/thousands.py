"""Undoes what a spreadsheet does to a table with decimal commas, if it expects decimal points.

It leaves 2.372,6 as text, but takes 1.922, which stands for 1922, for a small number.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ogive._support.notes import Note, Option
from ogive.readers.values import Record, Value

_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:\.\d{3})+,\d+")
_SPELLINGS = {
    "grouped": _GROUPED,
    "comma": re.compile(r"-?\d{1,3},\d+"),
}
_NUMBERS = {
    "thousands": re.compile(r"-?[1-9]\d{0,2}\.\d{3}"),
    # As 1.920 comes out, and as true fractions often do.
    "short": re.compile(r"-?[1-9]\d{0,2}\.\d{1,2}"),
    "fraction": re.compile(".*"),
}


def has_grouped_text(texts: Iterable[str]) -> bool:
    return any("," in text and _GROUPED.fullmatch(text) for text in texts)


def _kind_of(value: Value) -> str | None:
    if not isinstance(value, str | float):
        return None
    patterns = _SPELLINGS if isinstance(value, str) else _NUMBERS
    return next((kind for kind, pattern in patterns.items() if pattern.fullmatch(str(value))), None)


def find_misread(records: Iterable[Record], names: Sequence[str]) -> dict[int, Note]:
    """The places of the columns that a text file of the same cells would read with commas."""
    counts: collections.Counter[tuple[int, str | None]] = collections.Counter()
    examples: dict[tuple[int, str | None], tuple[int, Value]] = {}
    for line, values in records:
        for place, value in enumerate(values):
            key = place, _kind_of(value)
            counts[key] += 1
            examples.setdefault(key, (line, value))
    misread = {}
    for place, name in enumerate(names):
        has_both = counts[place, "grouped"] and counts[place, "thousands"]
        texts = counts[place, "grouped"] + counts[place, "comma"]
        if has_both and not counts[place, "fraction"] and texts > counts[place, "short"]:
            line, number = examples[place, "thousands"]
            details = (
                f"In column {name!r}, the number {number} on line {line} lies among text such as "
                f"{examples[place, 'grouped'][1]!r}, so its point was taken to separate thousands"
            )
            advice = ". To keep numbers as they are, pass {}"
            misread[place] = Note("ambiguous", details, name, Option("decimal", ","), advice)
    return misread


def restored(records: Iterable[Record], places: Collection[int]) -> Iterator[Record]:
    for line, values in records:
        mended = [
            round(value * 1000) if place in places and isinstance(value, float) else value
            for place, value in enumerate(values)
        ]
        yield Record(line, mended)
