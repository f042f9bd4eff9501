"""An overview as a table that fits a terminal. Text may be cut short, but a number never is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive._support.wording import printable
from ogive.report.overview import Row
from ogive.report.screen import GAP, Screen, cell_count, fitted
from ogive.report.words import value_text

_RANKED_TITLES = ("min", "median", "max")
_INDENT = "  "
_FEWEST_CELLS = 10
_MOST_CELLS = 24
_NARROWEST_WITH_CHARTS = 72
_SHORTEST_NAME = 8
_LONGEST_NAME = 60
# Two dates and the word between them.
_LEAST_VALUES = 24
_MOST_VALUES = 60
_SHORTEST_VALUE = 6
_MOST_COMMONEST = 5


class _Widths(NamedTuple):
    """`type` and `chart` are 0 where they are left out. The three `ranked` lie within `values`."""

    name: int
    type: int
    distinct: int
    chart: int
    values: int
    ranked: Sequence[int]


def chart_cells(screen: Screen) -> int:
    return min(_FEWEST_CELLS + max(screen.width - 80, 0) // 4, _MOST_CELLS)


def overview_lines(rows: Sequence[Row], cells: int, screen: Screen) -> Iterator[str]:
    flat = []
    for row in rows:
        flat.append(row)
        flat += [each._replace(name=_INDENT + each.name, type="") for each in row.groups]
    return _table(flat, "column", cells, screen, is_grouped=len(flat) > len(rows))


def group_lines(row: Row, by: str, cells: int, screen: Screen) -> Iterator[str]:
    """To go under a column's card."""
    flat = [each._replace(type="") for each in (row._replace(name="(all)"), *row.groups)]
    narrower = screen._replace(width=screen.width - len(_INDENT))
    return (_INDENT + line for line in _table(flat, by, cells, narrower, is_grouped=True))


def _table(
    rows: Sequence[Row], title: str, cells: int, screen: Screen, is_grouped: bool
) -> Iterator[str]:
    names = [printable(name) for name in (title, *(row.name for row in rows))]
    ranked = [row.ranked_texts() for row in rows]
    widths = _widths(rows, names, ranked, cells, screen)
    has_numbers = any(ranked)
    titles = _aligned(_RANKED_TITLES, widths) if has_numbers else "commonest"
    start = _start(_cut(names[0], widths.name), "type", "missing", "distinct", widths)
    if widths.chart:
        start += " " * widths.chart + GAP
    yield screen.styled(start + titles, "dim")
    for row, name, texts in zip(rows, names[1:], ranked, strict=True):
        name = _cut(name, widths.name)
        if row.type:
            name = screen.styled(name, "bold cyan")
        line = _start(name, row.type, row.missing, row.distinct, widths)
        if widths.chart:
            line += _chart(row, widths.chart, screen) + GAP
        if texts:
            line += _ranked(row.ranked, texts, widths)
        elif row.commonest:
            line += _commonest(row, widths.values, screen, is_grouped)
        else:
            line += screen.styled(row.remark, "dim")
        yield line.rstrip()


def _widths(
    rows: Sequence[Row],
    names: Sequence[str],
    ranked: Sequence[Sequence[str]],
    cells: int,
    screen: Screen,
) -> _Widths:
    kind = max((len(row.type) for row in rows), default=0)
    distinct = max(map(len, ["distinct", *(row.distinct for row in rows)]))
    chart = cells if screen.width >= _NARROWEST_WITH_CHARTS else 0
    widths = _Widths(0, kind, distinct, chart, 0, ())
    room = screen.width - len(_start("", "", "", "", widths))
    if chart:
        room -= chart + len(GAP)
    name = min(max(map(cell_count, names)), _LONGEST_NAME, room - _LEAST_VALUES)
    name = max(name, _SHORTEST_NAME)
    values = min(max(room - name, _LEAST_VALUES), _MOST_VALUES)
    # The shortest are aligned first. A row that would not fit with them is laid out alone.
    sizes = list(map(len, _RANKED_TITLES))
    lengths = {tuple(map(len, texts)) for texts in ranked if texts}
    for own in sorted(lengths, key=lambda each: (sum(each), each)):
        wider = list(map(max, sizes, own))
        if sum(wider) + 2 * len(GAP) <= values:
            sizes = wider
    return widths._replace(name=name, values=values, ranked=sizes)


def _start(name: str, kind: str, missing: str, distinct: str, widths: _Widths) -> str:
    kind = kind.ljust(widths.type) + " " if widths.type else ""
    return f"{name}{GAP}{kind}{missing:>7} {distinct:>{widths.distinct}}{GAP}"


def _cut(name: str, cells: int) -> str:
    """The middle goes, since names often differ only in how they end."""
    if cell_count(name) <= cells:
        return fitted(name, cells)
    end = name[len(name) - (cells - 2) // 2 :]
    while cell_count(end) > (cells - 2) // 2:
        end = end[1:]
    return fitted(name, cells - 2 - cell_count(end)) + ".." + end


def _chart(row: Row, cells: int, screen: Screen) -> str:
    if row.bars is not None:
        chart = screen.histogram(row.bars, cells - 2 * sum(row.bars.has_tails))
    elif row.commonest:
        fractions = [fraction for _, fraction in row.commonest]
        chart = screen.styled("".join(screen.upright_bars(fractions, max(fractions))), "cyan")
    else:
        chart = ""
    return chart + " " * (cells - screen.measure(chart))


def _aligned(texts: Sequence[str], widths: _Widths) -> str:
    return GAP.join(map(str.rjust, texts, widths.ranked))


def _ranked(values: Sequence[Any], texts: Sequence[str], widths: _Widths) -> str:
    """The fullest wording that fits."""
    for shorter in _wordings(values, texts):
        if len(shorter) == 1:
            line = shorter[0]
        elif len(line := _aligned(shorter, widths)) > widths.values:
            line = GAP.join(shorter)
        if len(line) <= widths.values:
            break
    return line


def _wordings(values: Sequence[Any], texts: Sequence[str]) -> Iterator[Sequence[str]]:
    yield texts
    if isinstance(values[0], np.datetime64):
        days = [text.partition("T")[0] for text in texts]
        if days[0] == days[-1]:
            yield [f"on {days[0]}"]
        yield days
        yield [f"{days[0]} to {days[-1]}"]
        return
    if len(set(_rounded(values, 3))) < len(set(texts)):  # rounding would make them look equal
        yield [text.replace(",", "") for text in texts]
        yield [f"{texts[0]} to {texts[-1]}".replace(",", "")]
    for digits in (4, 3, 2):
        yield _rounded(values, digits)
    low, _, high = _rounded(values, 3)
    yield [f"{low} to {high}"]


def _rounded(values: Sequence[Any], digits: int) -> list[str]:
    texts = []
    for value in values:
        if isinstance(value, np.timedelta64):
            texts.append(value_text(value, digits))
        else:
            brief = f"{float(value):.{digits}g}".replace("e+0", "e").replace("e+", "e")
            texts.append(min(value_text(value, digits), brief.replace("e-0", "e-"), key=len))
    return texts


def _commonest(row: Row, room: int, screen: Screen, is_grouped: bool) -> str:
    """Groups' fractions are padded alike, so that each value's stand under each other."""
    items: list[str] = []
    for value, fraction in row.commonest_texts()[:_MOST_COMMONEST]:
        if is_grouped:
            fraction = fraction.rjust(len("100%"))
        value = printable(value) if value.strip() else repr(value)
        longest = room - len(fraction) - 1
        if cell_count(value) > longest:
            if items:
                break
            value = fitted(value, max(longest - 2, _SHORTEST_VALUE)) + ".."
        items.append(f"{value} {screen.styled(fraction, 'dim')}")
        room -= cell_count(value) + 1 + len(fraction) + len(GAP)
    return GAP.join(items)
