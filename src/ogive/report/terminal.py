"""Descriptions as styled text. Users' text is appended as it is, and never read as markup."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from ogive.report.bars import Bars, chart_bars
from ogive.report.words import counted, digits_to_tell_apart, printable, value_text

if TYPE_CHECKING:
    from ogive.tables.column import Column
    from ogive.tables.description import Description


class Glyphs(NamedTuple):
    heights: str
    fence: str
    about: str


BLOCKS = Glyphs(" ▁▂▃▄▅▆▇█", "┊", "±")
ASCII = Glyphs(" _.-:=+*#", "|", "+/-")
_INDENT = "  "
_CHART_COLUMNS = 40


def render(
    description: Description, quantiles: Sequence[float], width: int = 80, glyphs: Glyphs = BLOCKS
) -> Text:
    """A heading, a few lines for each column, and any notes."""
    contents = description._contents
    heading = f"{counted(contents.rows, 'row')}, {counted(len(contents.columns), 'column')}"
    if contents.weights is not None:
        heading += (
            f", weighted by {printable(contents.weights)}" if contents.weights else ", weighted"
        )
    lines = [Text(heading, "bold")]
    for column in contents.columns.values():
        lines += [Text(), *_column_lines(column, quantiles, width, glyphs)]
    if notes := contents.all_notes():
        lines.append(Text())
        for note in notes:
            lines += _flow(
                [Text(word, "yellow") for word in f"Note: {printable(note)}".split()],
                " ",
                width,
                "",
            )
    return Text("\n").join(lines)


def _column_lines(
    column: Column, quantiles: Sequence[float], width: int, glyphs: Glyphs
) -> list[Text]:
    counts = [counted(column.count, "value")]
    if column.missing:
        counts.append(f"{column.missing:,} missing")
    if column.infinities:
        counts.append(f"{column.infinities:,} infinite")
    name = Text(printable(column.name), "bold cyan")
    lines = _flow([name, Text(column.type, "dim"), Text(", ".join(counts))], "  ", width, "")
    numbers = column._numbers
    if numbers is None or not column.count:
        return lines
    bars, digits = chart_bars(numbers.sketch), 4
    if bars is not None:
        if column.type == "float":
            digits = digits_to_tell_apart(float(bars.first), float(bars.last))
        elif column.type == "integer":
            digits = digits_to_tell_apart(int(bars.first), int(bars.last))
        lines += _flow(_chart(bars, digits, glyphs), "  ", width)
    found = column.quantile(list(quantiles))
    ranked = [(f"p{100 * q:.10g}", value) for q, value in zip(quantiles, found, strict=True)]
    figures = [("min", column.min), *ranked, ("max", column.max)]
    lines += _flow([_figure(label, value_text(v, digits)) for label, v in figures], "  ", width)
    error = column.rank_error
    bound = f"{glyphs.about}{_percent_at_least(error)} in rank" if error else "exact"
    summary = [("mean", value_text(column.mean, digits)), ("std", value_text(column.std))]
    return lines + _flow([_figure(*pair) for pair in [*summary, ("quantiles", bound)]], "  ", width)


def _chart(bars: Bars, digits: int, glyphs: Glyphs) -> list[Text]:
    tallest = max(bars.shares.max(), bars.below, bars.above)
    levels = len(glyphs.heights) - 1

    def bar(share: float) -> str:
        return glyphs.heights[max(round(levels * share / tallest), 1) if share > 0 else 0]

    chart = Text()
    if bars.below > 0:
        chart.append(bar(bars.below), "yellow").append(glyphs.fence, "dim")
    thickness = min(max(_CHART_COLUMNS // bars.shares.size, 1), 4)
    chart.append("".join(bar(share) * thickness for share in bars.shares), "green")
    if bars.above > 0:
        chart.append(glyphs.fence, "dim").append(bar(bars.above), "yellow")
    first, last = value_text(bars.first, digits), value_text(bars.last, digits)
    parts = [chart, Text(first if first == last else f"{first} to {last}")]
    tails = [(bars.below, "below"), (bars.above, "above")]
    if said := [f"{_percent(share)} {side}" for share, side in tails if share > 0]:
        parts.append(Text(", ".join(said), "dim"))
    return parts


def _figure(label: str, value: str) -> Text:
    return Text.assemble((label, "dim"), " ", value)


def _percent(share: float) -> str:
    return "<0.1%" if share < 0.001 else f"{share:.1%}"


def _percent_at_least(share: float) -> str:
    """A bound as a percentage of two digits, rounded up so that it stays a bound."""
    step = 10.0 ** (math.floor(math.log10(max(100 * share, 1e-12))) - 1)
    return f"{math.ceil(100 * share / step) * step:.2g}%"


def _flow(items: list[Text], gap: str, width: int, indent: str = _INDENT) -> list[Text]:
    """Lines of as many whole items as fit."""
    lines = [Text(indent) + items[0]]
    for item in items[1:]:
        if lines[-1].cell_len + len(gap) + item.cell_len > width:
            lines.append(Text(_INDENT) + item)
        else:
            lines[-1].append(gap).append_text(item)
    return lines
