"""A comparison, for a terminal and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ogive._support.wording import counted, printable
from ogive.report.plain import plain
from ogive.report.screen import Screen
from ogive.report.shifts import ShiftView
from ogive.tables.keys import group_title

if TYPE_CHECKING:
    from ogive.tables.comparison import Comparison, Shift
    from ogive.tables.keys import Label

_LONGEST_ALIGNED_NAME = 24


def text(compared: Comparison) -> str:
    return "\n".join(lines(compared, Screen()))


def group_heading(compared: Comparison, label: Label) -> str:
    before, after = compared.groups[label].rows
    return f"{', '.join(compared.by)} {group_title(label)}: {before:,} rows against {after:,}"


def moved_in(group: Comparison) -> list[Shift]:
    return [shift for shift in group.columns if shift.excess]


def lines(compared: Comparison, screen: Screen) -> Iterator[str]:
    """A heading, each column, what has moved in each group, and any notes."""
    first, second = (
        f"{printable(label)} ({counted(rows, 'row')})"
        for label, rows in zip(compared.labels, compared.rows, strict=True)
    )
    yield screen.styled(f"{first} against {second}, worst first", "bold")
    yield ""
    yield from _shift_lines(compared.columns, screen)
    for label, group in compared.groups.items():
        yield ""
        yield screen.styled(printable(group_heading(compared, label)), "bold")
        yield from _shift_lines(moved_in(group), screen)
        if group.columns and not moved_in(group):
            yield screen.styled("No column has moved more than by chance.", "dim")
    yield from screen.note_lines(compared.notes)


def _shift_lines(shifts: list[Shift], screen: Screen) -> Iterator[str]:
    longest = max((screen.measure(printable(shift.name)) for shift in shifts), default=0)
    name_size = min(longest, _LONGEST_ALIGNED_NAME)
    for shift in map(ShiftView, shifts):
        name = printable(shift.name)
        padding = " " * (name_size - screen.measure(name))
        items = [screen.styled(name + padding, "bold cyan")]
        if shift.problem:
            items.append(screen.styled(printable(shift.problem), "yellow"))
        items += screen.labelled(shift.labelled_figures())
        yield from screen.flow(items, indent="")
        yield from screen.flow(screen.labelled(shift.changes()))


def document(compared: Comparison) -> dict[str, Any]:
    found = {"files": list(compared.labels)} | _table(compared) | {"notes": list(compared.notes)}
    if compared.by:
        found["by"] = compared.by[0] if len(compared.by) == 1 else list(compared.by)
        found["groups"] = [
            {"value": plain(label)} | _table(group) for label, group in compared.groups.items()
        ]
    return found


def _table(compared: Comparison) -> dict[str, Any]:
    columns = [_shift(ShiftView(shift)) for shift in compared.columns]
    return {"rows": list(compared.rows), "columns": columns}


def _shift(shift: ShiftView) -> dict[str, Any]:
    found: dict[str, Any] = {"name": shift.name, "type": shift.type, "ks": None, "ks_bounds": None}
    distance = "total_variation" if shift.is_text else "ks"
    found[distance] = shift.distance
    found[f"{distance}_bounds"] = None if shift.bounds is None else list(shift.bounds)
    found["sampling"] = shift.sampling
    found["excess"] = shift.excess
    found["psi"] = shift.psi
    found["missing"] = shift.missing
    found["missing_change"] = shift.missing_change
    found["problem"] = shift.problem
    found["before"], found["after"] = plain(shift.sides())
    return found
