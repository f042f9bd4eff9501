"""Finds from a file's first rows what encloses its fields, and what escapes a character."""

from __future__ import annotations

from typing import NamedTuple

from ogive._support.notes import Note, Option
from ogive.readers.options import ReadOptions
from ogive.readers.text.delimiters import usual_width
from ogive.readers.text.rows import Quoting, Sample

_SINGLE_QUOTES = Note(
    "quote",
    "Fields were read as enclosed in single quotes",
    None,
    Option("quote", "none"),
    "; {} keeps them",
)


class _Fit(NamedTuple):
    rows: int
    ragged: int  # the rows that do not have the usual width
    enclosed: int
    faults: int  # quotes that enclose nothing, or do so only if a backslash escapes


def given_quoting(options: ReadOptions) -> Quoting:
    quote = '"' if options.quote is None else options.quote
    return Quoting(quote, options.escape or "", tries_backslash=options.escape is None)


def find_quoting(
    sample: Sample, delimiter: str, options: ReadOptions
) -> tuple[Quoting, list[Note]]:
    """Double quotes with no escape, unless something else fits the rows better."""
    quoting = sample.quoting
    notes = []
    if options.quote is None and b"'" in sample.data and "'" not in (delimiter, options.escape):
        single = quoting._replace(quote="'")
        usual = _fit(sample, delimiter, quoting)
        other = _fit(sample, delimiter, single)
        has_strays = sample._replace(quoting=single).has_stray_quotes(delimiter)
        if other.enclosed and not has_strays and not usual.enclosed:
            if other.ragged < usual.ragged:
                quoting = single
            elif other.ragged == usual.ragged and 2 * other.enclosed >= max(other.rows, 3):
                quoting = single
                notes.append(_SINGLE_QUOTES)
    if options.escape is None and b"\\" in sample.data and "\\" not in (delimiter, quoting.quote):
        escaping = Quoting(quoting.quote, "\\", tries_backslash=False)
        usual = _fit(sample, delimiter, quoting)
        other = _fit(sample, delimiter, escaping)
        # Rows that are well formed without escapes keep their backslashes.
        is_no_worse = other.faults <= usual.faults and other.ragged <= usual.ragged
        if is_no_worse and (other.faults < usual.faults or other.ragged < usual.ragged):
            quoting = escaping
    return quoting, notes


def _fit(sample: Sample, delimiter: str, quoting: Quoting) -> _Fit:
    every, quotes = sample._replace(quoting=quoting).rows_and_quotes(delimiter)
    rows = [row for row in every if not row.is_blank and not row.is_comment]
    width = usual_width(rows)
    ragged = sum(len(row.fields) != width for row in rows)
    faults = quotes.stray.times + quotes.backslash.times
    return _Fit(len(rows), ragged, quotes.enclosing.times, faults)
