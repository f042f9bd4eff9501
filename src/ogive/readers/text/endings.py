"""Finds the rows at a table's end that are not data: its footers, and its total."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ogive._support.notes import Note
from ogive.arrays.dtypes import FLOAT64
from ogive.arrays.sources import Source
from ogive.arrays.texts import Texts
from ogive.readers import parts
from ogive.readers.batches import ColumnBatch, CountedValues, RowBatch, read_cells
from ogive.readers.infer.kinds import kind_of, typed_fraction
from ogive.readers.infer.null_words import is_missing
from ogive.readers.infer.numbers import read_numbers
from ogive.readers.infer.readings import read_plain
from ogive.readers.protocols import Summariser, Task
from ogive.readers.text.headers import cells_under
from ogive.readers.text.layout import EXTRA_ROWS, Layout, lines_were
from ogive.readers.text.rows import Row

# It is a footer whatever follows on its line.
_CERTAIN_FOOTER = (
    r"(?i)\(?[\d,]+ (rows?|records?|row\(s\))( (affected|selected|returned|in set).*)?[).]?$"
    r"|(data )?(sources?|notes?|footnotes?|quelle|fuente|fonte|legend|disclaimer) ?:|©|copyright\b"
)
_LIKELY_FOOTER = r"(?i)[^\W\d][\w ]{0,30}:( |$)|[*†‡]|[-=_]{3}|[(\[]?\w[)\]] |end of\b|eof$"
_TOTAL = r"(?i)\W*(grand |sub ?)?(totals?|sum)\W*"
# With the sums to bear it out, a label may be in other words.
_TOTAL_WORD = (
    r"(?i)total|totaal|\bsum(me?|a)?\b|gesamt|\ball\b|overall|итого|всего|合計|合计|总计|합계"
)
_COLUMNS_TO_JUDGE = 100

# The tasks that read some columns of the rows above a line; None if they cannot be read again.
RowsAbove: TypeAlias = Callable[[int, list[str]], Iterable[Task] | None]


class Ending(NamedTuple):
    """The line from which on the rows are no data, if there is one."""

    line: int | None = None
    notes: tuple[Note, ...] = ()


def find_ending(last: list[Row], first: list[Row], layout: Layout, rows_above: RowsAbove) -> Ending:
    """`last` and `first` are the rows at either end of the body, without the blank ones."""
    start = _footers_start(last, _Usual(first, layout))
    footers = Ending()
    if start < len(last):
        shown = last[start].fields[last[start].filled[0]].strip()[:40]
        details = f"{lines_were(last[start:])} skipped, as a footer: {shown!r}"
        note = Note("footer", details, None, EXTRA_ROWS, "; {} reads data there")
        footers = Ending(last[start].line, (note,))
    total = _find_total(last[start - 1], first, layout, rows_above) if start else Ending()
    return Ending(total.line or footers.line, total.notes + footers.notes)


def _footers_start(last: Sequence[Row], usual: _Usual) -> int:
    start = len(last)
    for place in reversed(range(len(last))):
        row = last[place]
        if not usual.is_certain_footer(row) and usual.fits(row):
            break
        if usual.is_footer(row, last[place - 1] if place else None):
            start = place
    return start


class _Usual:
    """What the first rows of data are like."""

    def __init__(self, rows: list[Row], layout: Layout) -> None:
        self._rows = rows
        self._fields = layout.least_fields
        self._is_one_column = len(layout.names) - len(layout.spare) == 1

    def _above(self, row: Row) -> list[Row]:
        """The rows with several values that come before it."""
        earlier = [each for each in self._rows if each.line < row.line]
        return (
            earlier if self._is_one_column else [each for each in earlier if len(each.filled) > 1]
        )

    def _stands_out(self, row: Row, pattern: str) -> bool:
        place = row.filled[0]
        if not re.match(pattern, row.fields[place].strip()):
            return False
        above = cells_under(place, self._above(row))
        return bool(above) and not any(re.match(pattern, cell.strip()) for cell in above)

    def is_certain_footer(self, row: Row) -> bool:
        # The words are sought only where they may be, since their pattern is slow to compile.
        first = row.fields[row.filled[0]].strip()
        return (" " in first or ":" in first or "©" in first) and self._stands_out(
            row, _CERTAIN_FOOTER
        )

    def fits(self, row: Row) -> bool:
        filled = row.filled
        if self._is_one_column or (len(filled) > 1 and len(row.fields) >= self._fields):
            return not row.is_comment or self._is_one_column or row.fields[0].strip()[1:2] != " "
        return kind_of(row.fields[filled[0]]) is not None

    def is_footer(self, row: Row, before: Row | None) -> bool:
        """For a row that does not fit."""
        if self.is_certain_footer(row) or self._stands_out(row, _LIKELY_FOOTER):
            return True
        place = row.filled[0]
        above = cells_under(place, self._above(row))
        if not above or place > self._above(row)[0].filled[0]:
            return False
        words = re.findall(r"[^\W\d_]{2,}", row.fields[place])
        is_apart = before is not None and row.line > max(before.next_line, before.line + 1)
        if is_apart and len(row.filled) == 1 and words:
            return True
        longest = max(len(re.findall(r"[^\W\d_]{2,}", cell)) for cell in above)
        return len(words) >= longest + (2 if typed_fraction(above) > 0.8 else 3)


def _find_total(row: Row, first: list[Row], layout: Layout, rows_above: RowsAbove) -> Ending:
    """Whether the last row is labelled as a total or not labelled, and holds the columns' sums."""
    fields = dict(zip(layout.names[:_COLUMNS_TO_JUDGE], map(str.strip, row.fields), strict=False))
    given = {name: text for name, text in fields.items() if not is_missing(text)}
    label = next(iter(given.values()), "")
    is_labelled = kind_of(label) is None and re.search(_TOTAL_WORD, label) is not None
    if not is_labelled and not _lacks_label(row, first):
        return Ending()
    numbers = {name: text for name, text in given.items() if kind_of(text) == "number"}
    if not numbers or (not is_labelled and len(numbers) < len(given)):
        return Ending()
    is_plain_total = re.fullmatch(_TOTAL, label) is not None
    tasks = rows_above(row.line, list(numbers))
    if tasks is None:
        if is_plain_total:
            return _left_out(row, "since it is labelled as a total")
        details = (
            f"Line {row.line} may be a total, but was read as data: a pipe cannot be added up again"
        )
        return Ending(None, (Note("total", details),))
    sums = _Sums()
    for task in tasks:
        task.summarise(sums)
    held = sum(sums.give(name, text, is_labelled) for name, text in numbers.items())
    if held and (is_labelled or 2 * held > len(numbers)):
        return _left_out(row, "since it holds the sums of the rows above")
    if not is_plain_total:
        return Ending()
    details = f"Line {row.line} starts with {label[:20]!r}, but holds no sums, and was read as data"
    return Ending(None, (Note("total", details),))


def _left_out(row: Row, reason: str) -> Ending:
    details = f"Line {row.line} was left out, {reason}"
    return Ending(row.line, (Note("total", details, None, EXTRA_ROWS, "; {} keeps it"),))


def _lacks_label(row: Row, first: list[Row]) -> bool:
    """Whether it is blank in the first column, which the rows above fill."""
    if not first or first[0].line >= row.line:
        return False
    place = first[0].filled[0]
    if row.filled[0] <= place:
        return False
    return all(place in each.filled for each in first if each.line < row.line)


class _Sums(Summariser):
    """The sum and the number of each column's cells, under each reading of numbers."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], tuple[float, int]] = {}

    def add(self, batch: RowBatch) -> None:
        for name, column in batch.columns.items():
            for reading, (total, count) in _sums_of(column).items():
                before = self._found.get((name, reading), (0.0, 0))
                self._found[name, reading] = (before[0] + total, before[1] + count)

    def give(self, name: str, text: str, is_labelled: bool) -> bool:
        """Whether the column adds up to the number, but for the rounding of its cells."""
        texts = Texts.of([text])
        plain = read_plain(texts)
        is_plain = plain.point_kinds[0] or plain.comma_kinds[0]
        readings, _ = read_numbers(plain, {} if is_plain else {0: text})
        for reading, number in readings.items():
            total, count = self._found.get((name, reading), (0.0, 0))
            if number.valid[0] and total and count >= (1 if is_labelled else 2):
                slack = min(math.sqrt(count), abs(total) * (0.01 if is_labelled else 0.001))
                if abs(float(number.values(number.valid)[0]) - total) <= slack + 1e-12 * abs(total):
                    return True
        return False


def _sums_of(column: ColumnBatch) -> Mapping[str, tuple[float, int]]:
    found = dict.fromkeys(parts.NUMBERS, (0.0, 0))
    for part, cells in {**column.parts, **column.tallies}.items():
        readings = found.keys() & parts.TAKEN_BY.get(part, ())
        if readings and isinstance(cells, CountedValues):
            values, counts = cells
        elif readings and isinstance(cells, Source):
            values, present = read_cells(cells)
            values = values if present is None else values[present]
            counts = np.ones(values.size, np.uint8)
        else:
            continue
        with np.errstate(all="ignore"):
            total = float(np.multiply(values, counts, dtype=FLOAT64).sum())
        for reading in readings:
            found[reading] = (found[reading][0] + total, found[reading][1] + int(counts.sum()))
    return found
