"""Finds the rows at a table's end that are not data: its footers, and its total."""

from __future__ import annotations

from typing import NamedTuple

from ogive._support.notes import Note
from ogive.readers.text import footers, totals
from ogive.readers.text.layout import EXTRA_ROWS, Layout, lines_were
from ogive.readers.text.rows import Row


class Ending(NamedTuple):
    """The line from which on the rows are no data, if there is one."""

    line: int | None
    notes: tuple[Note, ...]


def find_ending(
    last: list[Row],
    first: list[Row],
    layout: Layout,
    rows_above: totals.RowsAbove,
    is_unfinished: bool = False,
) -> Ending:
    """`last` and `first` are the rows at either end of the body, without the blank ones."""
    start = footers.find_start(last, first, layout, is_unfinished)
    line, notes = totals.find_total(last[:start], first, layout, rows_above)
    if start < len(last):
        shown = last[start].fields[last[start].filled[0]].strip()[:40]
        details = f"{lines_were(last[start:])} skipped, as a footer: {shown!r}"
        notes += (Note("footer", details, None, EXTRA_ROWS, "; {} reads data there"),)
        line = line or last[start].line
    return Ending(line, notes)
