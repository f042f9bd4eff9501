"""A table of regions as text: a line that names each group, and a line of its figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text

from ogive._support.wording import printable
from ogive.report.terminal import BLOCKS, Glyphs, flow, note_lines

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
    return printable(name[:_LONGEST_NAME]) + "..." * (len(name) > _LONGEST_NAME) or "(no name)"


def columns(cells: list[str], width: int, style: str = "") -> list[Text]:
    """Lines of as many columns as fit, so that figures stay under their headings."""
    padded, most = [f" {cell:>{_COLUMN - 1}}" for cell in cells], max(width // _COLUMN, 1)
    return [Text("".join(padded[at : at + most]), style) for at in range(0, len(cells), most)]


def table_lines(table: RegionTable, most: int | None, width: int, glyphs: Glyphs) -> list[Text]:
    """The groups with the greatest total time, first."""
    rows = sorted(table, key=lambda row: (-row.total, -row.count))[:most]
    if not rows:
        return [Text("No regions")]
    lines = columns(["count", "total", "p50", "p99", "max"], width, "dim")
    if len(lines[-1]) + len(_HISTOGRAM) <= width:
        lines[-1].append(_HISTOGRAM)
    for row in rows:
        lines += _name_lines(row, width) + _figure_lines(row, width, glyphs)
    return lines


def plain_table(table: RegionTable) -> str:
    lines = table_lines(table, None, 100, BLOCKS) + note_lines(table._notes, 100)
    return "\n".join(line.plain for line in lines)


def _name_lines(row: RegionRow, width: int) -> list[Text]:
    items = [Text(name_text(row.name), "bold cyan")]
    items += [Text(printable(part), "dim") for part in (row.location or row.category,) if part]
    items += [Text(f"{row.incomplete:,} incomplete", "yellow")] * bool(row.incomplete)
    return flow(items, "  ", width, "")


def _figure_lines(row: RegionRow, width: int, glyphs: Glyphs) -> list[Text]:
    times = row.total if row.histogram else None, row.p50, row.p99, row.max
    *above, figures = columns([f"{row.count:,}", *map(duration_text, times)], width)
    if not row.histogram:
        return [*above, figures]
    levels, tallest = len(glyphs.heights) - 1, max(row.histogram)
    bars = "".join(glyphs.heights[n and max(round(levels * n / tallest), 1)] for n in row.histogram)
    low, high = duration_text(row.edges[0]), duration_text(row.edges[-1])
    chart = Text.assemble((low, "dim"), " ", (bars, "green"), " ", (high, "dim"))
    if len(figures) + 2 + len(chart) <= width:
        return [*above, Text.assemble(figures, "  ", chart)]
    return [*above, figures, Text.assemble(" " * (width - len(chart)), chart)]
