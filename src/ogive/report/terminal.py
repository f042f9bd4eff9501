"""Views as lines for a terminal. Users' text is never read as markup."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ogive._support.wording import printable
from ogive.report import findings, overview
from ogive.report.overview_lines import chart_cells, group_lines, overview_lines
from ogive.report.screen import Screen, cell_count, fitted
from ogive.report.view import (
    CONCEALED,
    ColumnView,
    DescriptionView,
    FrequentView,
    HistView,
    footnotes,
)
from ogive.report.words import shortened, tails_text, value_text

if TYPE_CHECKING:
    from ogive.report.bars import Bars
    from ogive.tables.description import Description

_CHART_CELLS = 40
_MOST_CARDS = 6
_MOST_NAMED = 6
_MOST_FREQUENT = 5
_LONGEST_VALUE = 40


def description_text(description: Description, quantiles: Sequence[float]) -> str:
    view = DescriptionView(description, quantiles, description.notes)
    return "\n".join(description_lines(view, Screen()))


def description_lines(
    view: DescriptionView, screen: Screen, layout: str | None = None
) -> Iterator[str]:
    """A heading, the findings, the columns as a "table" or as "cards", and any notes."""
    if layout is None:
        layout = "table" if len(view.description) > _MOST_CARDS else "cards"
    yield screen.styled(printable(view.heading()), "bold")
    yield from _finding_lines(view, screen)
    if sizes := view.group_sizes():
        yield ""
        items = [f"{printable(shortened(title, _LONGEST_VALUE))} ({rows})" for title, rows in sizes]
        yield from screen.flow([f"Rows by {printable(view.by_text)}:", *items], indent="")
    cells = chart_cells(screen)
    rows = []
    if layout == "table":
        rows = list(overview.rows(view, cells))
        yield ""
        yield from overview_lines(rows, cells, screen)
    else:
        cells += 10  # which the types take in an overview
        groups = view.largest_groups()
        for column in view.columns():
            yield from _card(column, screen)
            if any(column.name in group.table.description for group in groups):
                rows.append(overview.column_row(view.description, column.name, groups, cells))
                yield from group_lines(rows[-1], view.by_text, cells, screen)
    if lines := footnotes(view, rows):
        yield ""
    for text in lines:
        yield from (screen.styled(line, "dim") for line in screen.paragraph(text))
    yield from screen.note_lines(view.notes)


def _finding_lines(view: DescriptionView, screen: Screen) -> Iterator[str]:
    if view.findings:
        yield ""
    for summary, alike in findings.gathered(view.findings):
        text = alike[0].message
        if summary:
            names = ", ".join(
                shortened(each.column, _LONGEST_VALUE) for each in alike[:_MOST_NAMED]
            )
            more = f" and {len(alike) - _MOST_NAMED:,} more" if alike[_MOST_NAMED:] else ""
            text = f"{summary}: {names}{more}."
        yield from screen.paragraph(text, indent=screen.styled("! ", "yellow"))


def _card(column: ColumnView, screen: Screen) -> list[str]:
    lines = ["", *_column_heading(column, screen)]
    numbers = column.numbers(screen.glyphs.plus_minus)
    if numbers is None:
        lines += screen.flow(_frequent_items(column.frequent(), screen))
    else:
        if numbers.bars is not None:
            lines += screen.flow(_chart_items(numbers.bars, numbers.ends, screen))
        lines += screen.flow(screen.labelled(numbers.ranked))
        lines += screen.flow(screen.labelled(numbers.summary))
    lines += screen.flow(screen.labelled(column.value_figures()))
    return lines + screen.flow(screen.labelled(column.other_figures()))


def _column_heading(column: ColumnView, screen: Screen) -> list[str]:
    name = screen.styled(printable(column.name), "bold cyan")
    return screen.flow([name, screen.styled(column.type, "dim"), column.counts_text()], indent="")


def _frequent_items(frequent: FrequentView, screen: Screen) -> list[str]:
    items = []
    for value, count in list(frequent.counts.items())[:_MOST_FREQUENT]:
        shown_count = screen.styled(f"({value_text(count)})", "dim")
        items.append(f"{printable(shortened(value, _LONGEST_VALUE))} {shown_count}")
    if frequent.is_concealed:
        items.append(screen.styled(CONCEALED, "dim"))
    elif frequent.error > 0:
        words = "approximate: counts may be low by" if items else "approximate: no count is above"
        items.append(screen.styled(f"{words} {value_text(math.ceil(frequent.error))}", "dim"))
    return items


def _chart_items(bars: Bars, ends: tuple[str, str], screen: Screen) -> list[str]:
    chart = screen.histogram(bars, _CHART_CELLS)
    first, last = ends
    items = [chart, first if first == last else f"{first} to {last}"]
    if tails := tails_text(bars.below, bars.above):
        items.append(screen.styled(tails, "dim"))
    return items


def hist_lines(view: HistView, screen: Screen) -> Iterator[str]:
    """A heading, a line for each bin or value, and any notes."""
    yield from _column_heading(view.column, screen)
    rows = view.rows()
    labels = [printable(row.label) for row in rows]
    label_size = max(map(cell_count, labels), default=0)
    if not view.edges:  # text may be cut short, but an edge may not
        label_size = min(label_size, screen.width * 2 // 3)
    counts = [_count_text(row.weight) for row in rows]
    count_size = max(map(len, counts), default=0)
    tallest = max((row.weight for row in rows), default=0)
    for row, label, count in zip(rows, labels, counts, strict=True):
        if cell_count(label) > label_size:
            label = fitted(label, label_size - len("...")) + "..."
        start = f"  {fitted(label, label_size)}  {count:>{count_size}}"
        room = screen.width - cell_count(start) - 1
        style = "yellow" if row.is_tail else "green"
        yield screen.with_bar(start, row.weight, tallest, room, style)
    if view.column.frequent().is_concealed:
        yield f"  {CONCEALED}"
    notes = list(view.notes)
    if (error := view.column.frequent().error) > 0:
        notes.append(f"The counts are approximate: low by up to {error:.3g}.")
    yield from screen.note_lines(notes)


def _count_text(weight: float) -> str:
    return f"{weight:,.0f}" if weight == int(weight) else value_text(weight)
