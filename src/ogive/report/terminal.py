"""Descriptions as styled text. Users' text is appended as it is, and never read as markup."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from ogive._support.wording import counted, percent, printable
from ogive.report.bars import Bars, chart_bars
from ogive.report.words import digits_to_tell_apart, value_text

if TYPE_CHECKING:
    from ogive.tables.column import Column
    from ogive.tables.description import Contents, Description


class Glyphs(NamedTuple):
    heights: str
    fence: str
    about: str
    lengths: str


BLOCKS = Glyphs(" ▁▂▃▄▅▆▇█", "┊", "±", "▏▎▍▌▋▊▉█")
ASCII = Glyphs(" _.-:=+*#", "|", "+/-", "#")
_INDENT = "  "
_CHART_COLUMNS = 40
_FREQUENT_VALUES, _LONGEST_VALUE = 5, 40


def render(
    description: Description, quantiles: Sequence[float], width: int = 80, glyphs: Glyphs = BLOCKS
) -> Text:
    """A heading, a few lines for each column, and any notes."""
    contents = description._contents
    lines = [Text(printable(heading(contents)), "bold")]
    for column in contents.columns.values():
        lines += [Text(), *_column_lines(column, quantiles, width, glyphs)]
    for label, group in contents.groups.items():
        title = printable(group_heading(contents.by, label, group.rows))
        lines += [Text(), Text(f"== {title} ==", "bold")]
        for column in group.columns.values():
            lines += [Text(), *_column_lines(column, quantiles, width, glyphs)]
    return Text("\n").join(lines + note_lines(contents.all_notes(), width))


def heading(contents: Contents) -> str:
    parts = [counted(contents.rows, "row"), counted(len(contents.columns), "column")]
    if contents.weights is not None:
        parts.append(f"weighted by {contents.weights}" if contents.weights else "weighted")
    if contents.by is not None:
        parts.append(f"{counted(len(contents.groups), 'group')} by {contents.by}")
    return ", ".join(parts)


def group_heading(by: str | None, label: str | None, rows: int) -> str:
    return f"{by} {'is missing' if label is None else f'= {label}'}: {counted(rows, 'row')}"


def note_lines(notes: Sequence[str], width: int) -> list[Text]:
    lines = [Text()] * bool(notes)
    for note in notes:
        words = [Text(word, "yellow") for word in f"Note: {printable(note)}".split()]
        lines += flow(words, " ", width, "")
    return lines


def counts_text(column: Column) -> str:
    others = (column.missing, "missing"), (column.infinities, "infinite"), (column.strays, "stray")
    return ", ".join(
        [counted(column.count, "value"), *(f"{n:,} {kind}" for n, kind in others if n)]
    )


def column_heading(column: Column, width: int) -> list[Text]:
    name = Text(printable(column.name), "bold cyan")
    return flow([name, Text(column.type, "dim"), Text(counts_text(column))], "  ", width, "")


def digits_for(column: Column, bars: Bars | None = None) -> int:
    """Enough to tell apart the values in the bulk of the column."""
    if bars is None and column._numbers is not None:
        bars = chart_bars(column._numbers.sketch)
    if not bars or column.type not in ("float", "integer"):
        return 4
    number = float if column.type == "float" else int
    return digits_to_tell_apart(number(bars.first), number(bars.last))


def figures(
    column: Column, quantiles: Sequence[float], digits: int, about: str
) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The extremes and quantiles, and then the rest, each with its label."""
    found = column.quantile(list(quantiles))
    ranked = [(f"p{100 * q:.10g}", value) for q, value in zip(quantiles, found, strict=True)]
    ranked = [("min", column.min), *ranked, ("max", column.max)]
    error = column.rank_error
    bound = f"{about}{_percent_at_least(error)} in rank" if error else "exact"
    rest = [("mean", value_text(column.mean, digits)), ("std", value_text(column.std))]
    return [(label, value_text(v, digits)) for label, v in ranked], [*rest, ("quantiles", bound)]


def _frequent_lines(column: Column, width: int) -> list[Text]:
    items = []
    for value, count in column.frequent(_FREQUENT_VALUES):
        shown = printable(value[:_LONGEST_VALUE]) + "..." * (len(value) > _LONGEST_VALUE)
        items.append(Text.assemble(shown, " ", (f"({value_text(count)})", "dim")))
    if (error := column.frequent_error) > 0:
        words = "approximate: counts may be low by" if items else "approximate: no count is above"
        items.append(Text(f"{words} {value_text(math.ceil(error))}", "dim"))
    return flow(items, "  ", width) if items else []


def _column_lines(
    column: Column, quantiles: Sequence[float], width: int, glyphs: Glyphs
) -> list[Text]:
    lines, numbers = column_heading(column, width), column._numbers
    if numbers is None or not column.count:
        return lines + _frequent_lines(column, width)
    bars = chart_bars(numbers.sketch)
    digits = digits_for(column, bars)
    if bars is not None:
        lines += flow(_chart(bars, digits, glyphs), "  ", width)
    for pairs in figures(column, quantiles, digits, glyphs.about):
        lines += flow([_figure(*pair) for pair in pairs], "  ", width)
    return lines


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
    if said := [f"{percent(share)} {side}" for share, side in tails if share > 0]:
        parts.append(Text(", ".join(said), "dim"))
    return parts


def _figure(label: str, value: str) -> Text:
    return Text.assemble((label, "dim"), " ", value)


def _percent_at_least(share: float) -> str:
    """A bound as a percentage of two digits, rounded up so that it stays a bound."""
    step = 10.0 ** (math.floor(math.log10(max(100 * share, 1e-12))) - 1)
    return f"{math.ceil(100 * share / step) * step:.2g}%"


def flow(items: list[Text], gap: str, width: int, indent: str = _INDENT) -> list[Text]:
    """Lines of as many whole items as fit."""
    lines = [Text(indent) + items[0]]
    for item in items[1:]:
        if lines[-1].cell_len + len(gap) + item.cell_len > width:
            lines.append(Text(_INDENT) + item)
        else:
            lines[-1].append(gap).append_text(item)
    return lines


def description_text(description: Description, quantiles: Sequence[float]) -> str:
    return render(description, quantiles).plain
