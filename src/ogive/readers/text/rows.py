"""Splits the start of a file into rows, under any dialect, to find the one that it has."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ogive import _core
from ogive.readers.options import NO_DELIMITER, SPACES, WIDE_SPACES
from ogive.readers.peeking import PADDING

_ROWS_AT_A_TIME = 256
_LEAST_GAPS = {SPACES: 1, WIDE_SPACES: 2}


class Row(NamedTuple):
    """`end` is the place of the byte after it, and `next_line` the line that starts there."""

    line: int
    fields: list[str]
    end: int = 0
    next_line: int = 0

    @property
    def is_blank(self) -> bool:
        return not "".join(self.fields).replace("\x1a", "").strip()

    @property
    def filled(self) -> list[int]:
        """The places of the fields that are not blank."""
        return [place for place, field in enumerate(self.fields) if field.strip()]

    @property
    def is_rule(self) -> bool:
        """Whether it only draws a line, as under the names that a database prints."""
        text = "".join(self.fields)
        return (
            ("--" in text or "==" in text)
            and len(text) > 3
            and not text.strip("-=+:| ")
            and "-" not in self.fields
        )

    def is_apart_from(self, before: Row) -> bool:
        """Whether a blank line lies between them."""
        return self.line > max(before.next_line, before.line + 1)

    @property
    def is_comment(self) -> bool:
        first = self.fields[0].lstrip()
        return first.startswith(("#", "//", "```")) and not first.upper().startswith("#N/A")


class Quoting(NamedTuple):
    """Each is a character, or empty for none.

    If it `tries_backslash`, that is an escape in any quoted field that would not end without one.
    """

    quote: str = '"'
    escape: str = ""
    tries_backslash: bool = True


class Dialect(NamedTuple):
    """As the kernels take it; src/kernels/rows.hpp describes the fields."""

    delimiter: bytes
    least_gap: int
    quote: int
    escape: int
    tries_backslash: bool
    width: int = 0
    most_enclosed_delimiters: int | None = None

    @staticmethod
    def of(delimiter: str, quoting: Quoting) -> Dialect:
        is_character = delimiter != NO_DELIMITER and delimiter not in _LEAST_GAPS
        quote, escape = (
            ord(mark) if mark and mark != delimiter else -1
            for mark in (quoting.quote, quoting.escape)
        )
        return Dialect(
            delimiter.encode() if is_character else b"",
            _LEAST_GAPS.get(delimiter, 0),
            quote,
            escape,
            quoting.tries_backslash and "\\" not in (delimiter, quoting.quote),
        )


class Sighting(NamedTuple):
    times: int
    first_line: int


class QuoteSightings(NamedTuple):
    """Of the quotes that start fields in rows that are not plain; see src/kernels/rows.hpp."""

    enclosing: Sighting
    stray: Sighting
    backslash: Sighting
    doubtful: Sighting
    unclosed: Sighting
    unclosed_look_like_rows: bool

    @staticmethod
    def of(found: _core.QuoteSightings) -> QuoteSightings:
        enclosing, stray, backslash, doubtful, unclosed = map(Sighting._make, found[:5])
        return QuoteSightings(enclosing, stray, backslash, doubtful, unclosed, found[5])


class Sample(NamedTuple):
    """Whole lines from the start of a file, of which the first has the number `line`."""

    data: bytes
    line: int
    is_whole: bool
    quoting: Quoting

    def rows(self, delimiter: str) -> Iterator[Row]:
        dialect = Dialect.of(delimiter, self.quoting)
        data = np.frombuffer(self.data, np.uint8)
        start = 0
        line = self.line
        while found := _core.split_rows(data[start:], dialect, line, _ROWS_AT_A_TIME)[0]:
            rows = [Row(own, fields, start + end, after) for own, fields, end, after in found]
            yield from rows
            start = rows[-1].end
            line = rows[-1].next_line

    def has_stray_quotes(self, delimiter: str) -> bool:
        """A quote that is still open where the sample ends may be closed further on."""
        if not self.quoting.quote or self.quoting.quote.encode() not in self.data:
            return False
        buffer = np.frombuffer(self.data + bytes(PADDING), np.uint8)
        dialect = Dialect.of(delimiter, self.quoting)
        found = _core.find_whole_rows(buffer, len(self.data), dialect, self.line, self.is_whole)
        return QuoteSightings.of(found[2]).stray.times > 0

    def rows_and_quotes(self, delimiter: str) -> tuple[list[Row], QuoteSightings]:
        dialect = Dialect.of(delimiter, self.quoting)
        data = np.frombuffer(self.data, np.uint8)
        rows, quotes = _core.split_rows(data, dialect, self.line, data.size)
        return list(map(Row._make, rows)), QuoteSightings.of(quotes)
