"""Finds a closing row that holds the sums of the rows above it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from ogive._support.notes import Note
from ogive.arrays.dtypes import FLOAT64
from ogive.arrays.sources import Source
from ogive.arrays.texts import Texts
from ogive.readers import parts
from ogive.readers.batches import CountedValues, RowBatch, Tally, read_cells
from ogive.readers.infer.kinds import kind_of
from ogive.readers.infer.null_words import is_missing
from ogive.readers.infer.numbers import read_numbers
from ogive.readers.infer.readings import read_plain
from ogive.readers.protocols import Task
from ogive.readers.text.headers import COLUMNS_TO_JUDGE, cells_under
from ogive.readers.text.layout import EXTRA_ROWS, Layout, lines_were
from ogive.readers.text.rows import Row

_LABELS = """
    total totals subtotal sum totale totali totaal totalt summe suma soma gesamt gesamtsumme
    insgesamt razem celkem toplam итого всего 合計 合计 总计 합계
"""
_TOTALS = frozenset(_LABELS.split())
# These may also be a row's own name, so the sums must bear them out.
_WHOLES = _TOTALS | {"all", "overall", "ensemble"}
_SUMMARIES = frozenset(
    ["average", "avg", "mean", "median", "min", "minimum", "max", "maximum", "count"]
)
_MOST_SUMMARIES = 5
_COLUMNS_WITH_LABELS = 4

# The tasks that read some columns of the rows above a line; None if they cannot be read again.
RowsAbove: TypeAlias = Callable[[int, list[str]], Iterable[Task] | None]


def find_total(
    last: list[Row], first: list[Row], layout: Layout, rows_above: RowsAbove
) -> tuple[int | None, tuple[Note, ...]]:
    """The line of the total, if there is one. Rows of averages and the like go with it."""
    summaries = 0
    while summaries < min(len(last) - 1, _MOST_SUMMARIES) and _says(
        last[-1 - summaries], _SUMMARIES
    ):
        summaries += 1
    closing = last[-1 - summaries :]
    line = None
    notes: tuple[Note, ...] = ()
    if closing:
        above = [row for row in first if row.line < closing[0].line]
        line, notes = _judge(closing, above, layout, rows_above)
    kept = (row for row in [*first, *last] if line is None or row.line < line)
    if labelled := next((row for row in kept if _says(row, _TOTALS)), None):
        details = f"Line {labelled.line} is labelled as a total, and was read as data"
        notes += (Note("total", f"{details}: only a last row that holds the sums is left out"),)
    return line, notes


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", cell.casefold())


def _says(row: Row, labels: frozenset[str]) -> bool:
    """Whether one of its first cells is nothing but such a label."""
    for cell in row.fields[:_COLUMNS_WITH_LABELS]:
        text = cell.strip(" \t:*.").casefold().removeprefix("grand ").removeprefix("sub-")
        if text in labels:
            return True
    return False


def _judge(
    closing: list[Row], above: list[Row], layout: Layout, rows_above: RowsAbove
) -> tuple[int | None, tuple[Note, ...]]:
    row = closing[0]
    cells = dict(enumerate(map(str.strip, row.fields[: min(COLUMNS_TO_JUDGE, len(layout.names))])))
    given = {place: text for place, text in cells.items() if not is_missing(text)}
    is_plain = _says(row, _TOTALS)
    is_hinted = any(
        _WHOLES.intersection(_words(cells[at])) for at in given if at < _COLUMNS_WITH_LABELS
    )
    if not above or not (is_plain or is_hinted or _lacks_label(given, above)):
        return None, ()
    numbers = {layout.names[at]: text for at, text in given.items() if kind_of(text) == "number"}
    if not numbers:
        has_durations = any(":" in text and kind_of(text) == "other" for text in given.values())
        return (
            _left_out(closing, "it is labelled as a total")
            if is_plain and has_durations
            else (None, ())
        )
    tasks = rows_above(row.line, list(numbers))
    if tasks is None and is_plain:
        return _left_out(closing, "it is labelled as a total")
    if tasks is None:
        details = f"Line {row.line} may be a total, but was read as data: a pipe is read only once"
        return None, (Note("total", details),)
    sums = _Sums()
    for task in tasks:
        task.summarise(sums)
    pairs = [sums.beside(name, text) for name, text in numbers.items()]
    if is_plain:
        holds = any(total.is_about(value) for each in pairs for total, value in each)
    else:
        are_sums = [any(total.is_exactly(value) for total, value in each) for each in pairs]
        are_means = [any(total.has_mean(value) for total, value in each) for each in pairs]
        agreeing = sum(map(max, are_sums, are_means))
        holds = any(are_sums) and 2 * agreeing > len(numbers)
    return _left_out(closing, "it holds the sums of the rows above") if holds else (None, ())


def _left_out(closing: list[Row], reason: str) -> tuple[int, tuple[Note, ...]]:
    since = "since" if len(closing) == 1 else "since the first of them is a total:"
    details = f"{lines_were(closing)} left out, {since} {reason}"
    return closing[0].line, (Note("total", details, None, EXTRA_ROWS, "; {} reads data there"),)


def _lacks_label(given: dict[int, str], above: list[Row]) -> bool:
    """Whether it has nothing in the column that names the rows above, and no name elsewhere."""
    usual = above[0]
    words = [
        place for place in usual.filled[:_COLUMNS_WITH_LABELS] if not kind_of(usual.fields[place])
    ]
    place = next((each for each in (usual.filled[0], *words[:1]) if each not in given), None)
    if place is None or any(
        place >= len(row.fields) or is_missing(row.fields[place]) for row in above
    ):
        return False
    # A unit, which every row has, is no name.
    texts = {at: text for at, text in given.items() if not kind_of(text)}
    return all(
        {cell.strip() for cell in cells_under(at, above)} == {text} for at, text in texts.items()
    )


class _Sum(NamedTuple):
    total: float = 0.0
    cells: int = 0
    not_zero: int = 0

    def is_about(self, value: float) -> bool:
        """But for the rounding of its cells. Subtotals among them make it twice as large."""
        slack = min(math.sqrt(self.cells), 0.1 * abs(self.total)) + 1e-9 * (abs(self.total) + 1)
        return (
            self.not_zero > 0 and min(abs(value - self.total), abs(2 * value - self.total)) <= slack
        )

    def is_exactly(self, value: float) -> bool:
        slack = min(math.sqrt(self.cells), 0.001 * abs(self.total)) + 1e-12 * abs(self.total)
        return self.not_zero > 1 and value != 0 and abs(value - self.total) <= slack

    def has_mean(self, value: float) -> bool:
        return self.cells > 0 and math.isclose(value, self.total / self.cells, rel_tol=0.005)


class _Sums:
    """Of each column, under each reading of numbers."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], _Sum] = {}

    def add(self, batch: RowBatch) -> None:
        for name, column in batch.columns.items():
            for part, cells in {**column.parts, **column.tallies}.items():
                for reading in set(parts.NUMBERS).intersection(parts.TAKEN_BY.get(part, ())):
                    before = self._found.get((name, reading), _Sum())
                    more = _sum_of(cells)
                    self._found[name, reading] = _Sum(
                        before.total + more.total,
                        before.cells + more.cells,
                        before.not_zero + more.not_zero,
                    )

    def beside(self, name: str, text: str) -> list[tuple[_Sum, float]]:
        """The column's sum and the text's value, under each reading that takes the text."""
        plain = read_plain(Texts.of([text]))
        is_plain = plain.point_kinds[0] or plain.comma_kinds[0]
        readings, _ = read_numbers(plain, {} if is_plain else {0: text})
        return [
            (self._found.get((name, reading), _Sum()), float(number.values(number.valid)[0]))
            for reading, number in readings.items()
            if number.valid[0]
        ]


def _sum_of(cells: Tally) -> _Sum:
    if isinstance(cells, CountedValues):
        values, counts = cells
    else:
        assert isinstance(cells, Source)
        values, present = read_cells(cells)
        values = values if present is None else values[present]
        counts = np.ones(values.size, np.uint8)
    with np.errstate(all="ignore"):
        total = float(np.multiply(values, counts, dtype=FLOAT64).sum())
    return _Sum(total, int(counts.sum()), int(counts[values != 0].sum()))
