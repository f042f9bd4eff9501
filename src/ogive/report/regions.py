"""A table of regions as text: a line that names each group, and a line of its figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ogive._support.wording import printable
from ogive.report.screen import GAP, Screen
from ogive.report.words import shortened

if TYPE_CHECKING:
    from ogive.metrics.traces.region_table import RegionRow, RegionTable

_UNITS = (("ns", 1), ("us", 10**3), ("ms", 10**6), ("s", 10**9))
_COLUMN = 9
_LONGEST_NAME = 160
_HISTOGRAM = "  histogram"


def duration_text(nanoseconds: int | None) -> str:
    """Three significant digits, in a unit from nanoseconds to seconds."""
    if nanoseconds is None:
        return "-"
    for unit, size in _UNITS:
        if nanoseconds < 999.5 * size:
            return f"{nanoseconds / size:.3g} {unit}"
    return f"{nanoseconds / 1e9:,.0f} s"


def name_text(name: str) -> str:
    return printable(shortened(name, _LONGEST_NAME)) or "(no name)"


def columns(cells: list[str], width: int) -> list[str]:
    """Lines of as many columns as fit, so that figures stay under their headings."""
    padded = [f" {cell:>{_COLUMN - 1}}" for cell in cells]
    most = max(width // _COLUMN, 1)
    return ["".join(padded[at : at + most]) for at in range(0, len(cells), most)]


def table_lines(table: RegionTable, most: int | None, screen: Screen) -> list[str]:
    """The groups with the greatest total time, first."""
    rows = sorted(table, key=lambda row: (-row.total, -row.count))[:most]
    if not rows:
        return ["No regions"]
    headings = columns(["count", "total", "p50", "p99", "max"], screen.width)
    if len(headings[-1]) + len(_HISTOGRAM) <= screen.width:
        headings[-1] += _HISTOGRAM
    lines = [screen.styled(line, "dim") for line in headings]
    for row in rows:
        lines += _name_lines(row, screen)
        lines += _figure_lines(row, screen)
    return lines


def plain_table(table: RegionTable) -> str:
    screen = Screen(width=100)
    return "\n".join([*table_lines(table, None, screen), *screen.note_lines(table._notes)])


def _name_lines(row: RegionRow, screen: Screen) -> list[str]:
    items = [screen.styled(name_text(row.name), "bold cyan")]
    if place := row.location or row.category:
        items.append(screen.styled(printable(place), "dim"))
    if row.incomplete:
        items.append(screen.styled(f"{row.incomplete:,} incomplete", "yellow"))
    return screen.flow(items, indent="")


def _figure_lines(row: RegionRow, screen: Screen) -> list[str]:
    total = row.total if row.histogram else None
    times = [duration_text(time) for time in (total, row.p50, row.p99, row.max)]
    lines = columns([f"{row.count:,}", *times], screen.width)
    if not row.histogram:
        return lines
    low = screen.styled(duration_text(row.edges[0]), "dim")
    high = screen.styled(duration_text(row.edges[-1]), "dim")
    bars = screen.styled("".join(screen.upright_bars(row.histogram, max(row.histogram))), "green")
    chart = f"{low} {bars} {high}"
    room = screen.width - screen.measure(chart)
    if len(lines[-1]) + len(GAP) <= room:
        lines[-1] += GAP + chart
    else:
        lines.append(" " * room + chart)
    return lines
