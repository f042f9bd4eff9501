"""Finds a file's delimiter from its first rows."""

from __future__ import annotations

import collections
import itertools
import re
from typing import NamedTuple

from ogive.tables.options import SPACES, WIDE_SPACES
from ogive.tables.text.cells import is_missing, kind_of
from ogive.tables.text.rows import NO_DELIMITER, Row, split_rows

# In order of preference.
_MARKS = ("\t", ",", ";", "|")
ROWS_TO_JUDGE = 200
_CELLS_TO_JUDGE = 400
_HINT = re.compile(r'\A\s*"?sep=([^\r\n"])"?[,;]*(?=[\r\n])', re.IGNORECASE)


def first_rows(text: str, delimiter: str, is_whole: bool) -> list[Row]:
    """Without blank rows, nor a last one that may be cut short."""
    every = (row for row in split_rows(text, delimiter) if not row.is_blank)
    rows = list(itertools.islice(every, ROWS_TO_JUDGE))
    return rows if is_whole or len(rows) < 2 else rows[:-1]


def usual_width(rows: list[Row]) -> int:
    """The commonest number of fields above one, and of equals the earliest."""
    widths = collections.Counter(len(row.fields) for row in rows if len(row.fields) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def without_hint(text: str) -> tuple[str, str | None]:
    """Excel's `sep=` line, blanked so that the other lines keep their numbers, and what it says."""
    hint = _HINT.match(text)
    return (re.sub(r"[^\r\n]", "", hint[0]) + text[hint.end() :], hint[1]) if hint else (text, None)


def typed_share(cells: list[str]) -> float:
    given = [cell for cell in cells[-_CELLS_TO_JUDGE:] if not is_missing(cell)]
    return sum(kind_of(cell) is not None for cell in given) / max(len(given), 1)


class _Fit(NamedTuple):
    rows: int  # how many have the usual width
    typed: float
    delimiter: str
    is_plausible: bool
    fits_first: bool


def _fit(text: str, delimiter: str, is_whole: bool) -> _Fit:
    rows = first_rows(text, delimiter, is_whole) if delimiter in text else []
    rows = [row for row in rows if not row.is_comment] or rows
    width = usual_width(rows)
    places = [place for place, row in enumerate(rows) if len(row.fields) == width > 1]
    if not places:
        return _Fit(0, 0, delimiter, False, False)
    # A long preamble does not count against the rows after it.
    is_steady = len(places) >= max(2, 0.8 * (len(rows) - places[0]))
    typed = typed_share([cell for place in places[-20:] for cell in rows[place].fields])
    is_plausible = is_steady or 2 * len(places) > len(rows)
    return _Fit(len(places), typed, delimiter, is_plausible, len(rows[0].fields) > 1)


def find_delimiter(text: str, is_whole: bool) -> tuple[str, list[str]]:
    """The delimiter that gives most rows one width, and a note if another reading is likely."""
    fits = [_fit(text, mark, is_whole) for mark in _MARKS]
    best = max(fits, key=lambda fit: (fit.is_plausible, fit.rows, fit.typed))
    lines = first_rows(text, NO_DELIMITER, is_whole)
    lines = [row for row in lines if not row.is_comment] or lines
    bare = [row.fields[0] for row in lines]
    # One column of such values as 1,5 or "Jan 5, 2024", unless every line splits alike.
    if typed_share(bare[1:] or bare) > 0.8 and not (best.rows == len(lines) and best.is_plausible):
        is_header = best.fits_first and kind_of(bare[0]) is None
        if not is_header and not _splits_at_spaces(bare):
            note = "The file was read as one column; if it has more, name the --delimiter."
            return NO_DELIMITER, [note] * (best.rows >= len(lines) - 1 > 0)
    spaced = max(
        (_fit(text, gap, is_whole) for gap in (SPACES, WIDE_SPACES)), key=lambda fit: fit.rows
    )
    has_values = spaced.typed > 0.2 or (spaced.rows > 2 and re.search(r"\S  +\S", bare[-1]))
    if spaced.is_plausible and has_values:
        is_better = (spaced.rows, spaced.typed == 1) > (best.rows, best.typed == 1)
        if not best.is_plausible or is_better:
            return spaced.delimiter, []
    if best.is_plausible:
        return best.delimiter, []
    # Rows that disagree with a header are reported, rather than read as one column.
    return next((fit.delimiter for fit in fits[:3] if fit.fits_first), NO_DELIMITER), []


def _splits_at_spaces(lines: list[str]) -> bool:
    """Whether lines such as 100 200 are columns, as they are if the first has as many words."""
    widths = {len(line.split()) for line in lines}
    return len(widths) == 1 and widths != {1} and kind_of(lines[-1]) != "date"
