"""Finds a file's delimiter from its first rows."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ogive.readers.infer.kinds import kind_of, typed_fraction
from ogive.readers.options import NO_DELIMITER, SPACES, WIDE_SPACES
from ogive.readers.text.rows import Row, Sample

# In order of preference.
_MARKS = ("\t", ",", ";", "|", "\x01")
ROWS_TO_JUDGE = 200
_COMMENTS = 20
_LONE_COMMA = re.compile(r"(?<!\d),|,(?!\d)")


def _shortened(comments: Iterator[Row]) -> list[Row]:
    return [*itertools.islice(comments, _COMMENTS), *collections.deque(comments, 1)]


def first_rows(sample: Sample, delimiter: str) -> list[Row]:
    """Without blank rows, nor a last one that may be cut short."""
    every = (row for row in sample.rows(delimiter) if not row.is_blank)
    # Of a long run of comments only the last, which may hold the names, is of use.
    runs = itertools.groupby(every, lambda row: row.is_comment)
    kept = (_shortened(run) if is_comment else run for is_comment, run in runs)
    rows = list(itertools.islice(itertools.chain.from_iterable(kept), ROWS_TO_JUDGE))
    return rows if sample.is_whole or len(rows) < 2 else rows[:-1]


def _without_remarks(rows: list[Row]) -> list[Row]:
    return [row for row in rows if not row.is_comment and not row.is_rule] or rows


def usual_width(rows: list[Row]) -> int:
    """The commonest number of fields above one, and of equals the earliest."""
    widths = collections.Counter(len(row.fields) for row in rows if len(row.fields) > 1)
    return widths.most_common(1)[0][0] if widths else 1


class _Fit(NamedTuple):
    rows: int  # how many have the usual width
    typed: float
    delimiter: str
    is_plausible: bool
    fits_first: bool
    breaks_quotes: bool = False  # and leaves rows of other widths


def _fit(sample: Sample, delimiter: str) -> _Fit:
    rows = first_rows(sample, delimiter) if delimiter.encode() in sample.data else []
    rows = _without_remarks(rows)
    width = usual_width(rows)
    places = [place for place, row in enumerate(rows) if len(row.fields) == width > 1]
    if not places:
        return _Fit(0, 0, delimiter, False, False)
    # A long preamble does not count against the rows after it.
    is_steady = len(places) >= max(2, 0.8 * (len(rows) - places[0]))
    typed = typed_fraction([cell for place in places[-20:] for cell in rows[place].fields])
    is_plausible = is_steady or 2 * len(places) > len(rows)
    is_ragged = len(places) < len(rows) - places[0]
    breaks_quotes = is_ragged and sample.has_stray_quotes(delimiter)
    return _Fit(len(places), typed, delimiter, is_plausible, len(rows[0].fields) > 1, breaks_quotes)


def find_delimiter(sample: Sample, decimal: str | None) -> tuple[str, bool]:
    """The delimiter that gives most rows one width, and whether another is about as likely."""
    lines = first_rows(sample, NO_DELIMITER)
    bare = [row.fields[0] for row in _without_remarks(lines)] or [""]
    fits = [_fit(sample, mark) for mark in _MARKS]
    best = max(fits, key=lambda fit: (fit.is_plausible, not fit.breaks_quotes, fit.rows, fit.typed))
    equals = [fit for fit in fits if fit.is_plausible and fit.rows == best.rows]
    equals = [fit for fit in equals if fit.breaks_quotes == best.breaks_quotes]
    if equals[1:] and best.delimiter == "," and not any(map(_LONE_COMMA.search, bare[1:])):
        best = next(fit for fit in equals if fit is not best)  # each comma may be a decimal one
    splits_alike = best.is_plausible and best.rows == len(bare)
    # One column of such values as 1,5 or "Jan 5, 2024", unless every line splits alike.
    is_one_value = typed_fraction(bare[1:] or bare) > 0.8
    has_names = best.fits_first and kind_of(bare[0]) is None
    if is_one_value and not has_names and not _splits_at_spaces(bare):
        is_unsure = decimal is None and best.rows >= max(len(bare) - 1, 1)
        return best.delimiter if splits_alike and decimal != "," else NO_DELIMITER, is_unsure
    gaps = (_fit(sample, gap) for gap in (SPACES, WIDE_SPACES))
    spaced = max(gaps, key=lambda fit: (fit.rows, fit.typed))
    words = bare[-1].split() or [""]
    has_values = spaced.typed > 0.2 or (spaced.rows > 2 and re.search(r"\S  +\S", bare[-1]))
    is_better = (spaced.rows, spaced.typed == 1) > (best.rows, best.typed == 1)
    if spaced.is_plausible and has_values and (is_better or not best.is_plausible):
        # With single spaces, "Pixel 7" and "1 234" may each be one value.
        is_phrase = len(words) <= 3 and "  " not in bare[-1] and not all(map(kind_of, words))
        return spaced.delimiter, is_one_value or is_phrase
    if best.is_plausible:
        return best.delimiter, sum(fit.typed >= best.typed - 0.1 for fit in equals) > 1
    # Rows that disagree with a header are reported, rather than read as one column.
    return next((fit.delimiter for fit in fits[:3] if fit.fits_first), NO_DELIMITER), False


def _splits_at_spaces(lines: list[str]) -> bool:
    """Whether lines such as 100 200 are columns, as they are if the first has as many words."""
    widths, last = {len(line.split()) for line in lines}, lines[-1].split()
    return len(widths) == 1 and widths != {1} and all(kind_of(word) == "number" for word in last)
