"""What `ogive compare` prints."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from rich.text import Text

from ogive._support.wording import counted, percent, printable
from ogive.report.terminal import flow, note_lines

if TYPE_CHECKING:
    from ogive.tables.comparison import Comparison, Shift


def figures(shift: Shift) -> list[tuple[str, str]]:
    found = []
    if shift.distance is not None and shift.bounds is not None:
        low, high = shift.bounds
        # Rounded outwards, so that they stay bounds.
        span = f"{math.floor(low * 1e4) / 1e4:.4f} to {math.ceil(high * 1e4) / 1e4:.4f}"
        name = "variation" if shift.is_text else "KS"
        found += [(name, f"{shift.distance:.4f} ({span if high > low else 'exact'})")]
        found += [] if shift.psi is None else [("PSI", f"{shift.psi:.3f}")]
    before, after = (
        share if share is None else percent(share) if share else "0%" for share in shift.missing
    )
    return found + [("missing", f"{before} to {after}")] * bool(shift.missing_change)


def render(compared: Comparison, width: int) -> Text:
    sides = (
        f"{printable(label)} ({counted(rows, 'row')})"
        for label, rows in zip(compared.labels, compared.rows, strict=True)
    )
    lines = [Text(" against ".join(sides) + ", worst first", "bold"), Text()]
    names = [Text(printable(shift.name), "bold cyan") for shift in compared.shifts]
    indent = min(max(name.cell_len for name in names), 24)
    for name, shift in zip(names, compared.shifts, strict=True):
        name.pad_right(indent - name.cell_len)
        items = [Text.assemble((label, "dim"), " ", value) for label, value in figures(shift)]
        problem = [Text(printable(shift.problem), "yellow")] if shift.problem else []
        lines += flow([name, *problem, *items], "  ", width, "")
    return Text("\n").join(lines + note_lines(compared.notes, width))
