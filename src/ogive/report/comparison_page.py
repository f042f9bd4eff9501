"""A comparison as a page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ogive._support.wording import counted
from ogive.report import charts, html, svg
from ogive.report.comparison import group_heading, moved_in
from ogive.report.html import Card
from ogive.report.shifts import ShiftView

if TYPE_CHECKING:
    from ogive.tables.comparison import Comparison, Shift


def page(compared: Comparison) -> bytes:
    sizes = [counted(rows, "row") for rows in compared.rows]
    groups = [
        (group_heading(compared, label), map(shift_card, moved_in(group)))
        for label, group in compared.groups.items()
    ]
    return html.page(
        "comparison.html",
        "What changed, worst first",
        sides=list(zip(compared.labels, sizes, strict=True)),
        notes=compared.notes,
        cards=map(shift_card, compared.columns),
        groups=groups,
    )


def shift_card(moved: Shift) -> Card:
    shift = ShiftView(moved)
    card = Card(shift.name, shift.problem or shift.type, shift.labelled_figures() + shift.changes())
    if bars := shift.bars():
        return card._replace(drawings=svg.drawings(charts.of_bars(bars, shift.sketches())))
    if frequent := shift.frequent():
        return card._replace(frequent=html.frequent_table(frequent))
    return card
