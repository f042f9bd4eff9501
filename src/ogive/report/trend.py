"""A trend as series of figures, for a terminal and as JSON."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive._support.wording import counted, printable
from ogive.gate.words import percentage, position_text
from ogive.report.plain import plain
from ogive.report.screen import Screen

if TYPE_CHECKING:
    from ogive.gate.profile import Profile
    from ogive.gate.trend import Trend

LEVELS = {"p95": 0.95, "p75": 0.75, "median": 0.5, "p25": 0.25, "p5": 0.05}
_IN_TERMINAL = ("p95", "median", "p5", "missing", "distinct", "rows")
_LABEL_CELLS = len("  distinct  ")
_RANGE_CELLS = 26
_MOST_ODD = 3


class Series(NamedTuple):
    """A figure for each period, which is NaN where it has none."""

    figures: list[float]
    spelled: Callable[[float], str]

    @property
    def ends(self) -> tuple[float, float]:
        known = [each for each in self.figures if not math.isnan(each)]
        return min(known), max(known)

    def range_text(self) -> str:
        low, high = map(self.spelled, self.ends)
        return low if low == high else f"{low} to {high}"


class Track(NamedTuple):
    """One column, or the rows. `odd` has the messages of each odd period, by its place."""

    name: str
    about: str
    series: dict[str, Series]
    odd: dict[int, list[str]]


def heading(trend: Trend) -> str:
    odd = sum(map(bool, trend.odd))
    return (
        f"{counted(len(trend.labels), 'period')}, from {trend.labels[0]} to {trend.labels[-1]}; "
        f"{odd or 'none'} {'is' if odd < 2 else 'are'} odd"
    )


def tracks(trend: Trend) -> Iterator[Track]:
    rows = Series([each.rows for each in trend.periods], "{:,.0f}".format)
    yield Track("(table)", "", {"rows": rows}, _odd(trend, None))
    for name in trend.names:
        profiles = [each.columns.get(name) for each in trend.periods]
        held = [each for each in profiles if each is not None]
        latest = max(reversed(held), key=lambda each: each.has_values)
        yield Track(name, latest.column.type, _series(profiles, latest.kind), _odd(trend, name))


def _odd(trend: Trend, name: str | None) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for at, failures in enumerate(trend.odd):
        for failure in failures:
            if failure.column == name:
                found.setdefault(at, []).append(failure.message.removeprefix(f"{name}: "))
    return found


def _series(profiles: Sequence[Profile | None], kind: str) -> dict[str, Series]:
    found = {}
    for label, level in LEVELS.items() if kind != "text" else ():
        figures = [
            each.curve.quantile(level)
            if each is not None and each.has_values and each.kind == kind
            else math.nan
            for each in profiles
        ]
        found[label] = Series(figures, lambda position: position_text(position, kind))
    missing = [each.missing if each and each.cells else math.nan for each in profiles]
    found["missing"] = Series(missing, percentage)
    counts = [None if each is None else each.column.distinct for each in profiles]
    found["distinct"] = Series([math.nan if n is None else n for n in counts], "{:,.0f}".format)
    return {label: each for label, each in found.items() if not np.isnan(each.figures).all()}


def lines(trend: Trend, screen: Screen) -> Iterator[str]:
    yield from screen.paragraph(heading(trend))
    cells = max(screen.width - _LABEL_CELLS - _RANGE_CELLS, 10)
    stride = math.ceil(len(trend.labels) / cells)
    for track in tracks(trend):
        yield ""
        name = screen.styled(printable(track.name), "bold cyan")
        yield f"{name}  {screen.styled(track.about, 'dim')}" if track.about else name
        for label in _IN_TERMINAL:
            series = track.series.get(label)
            if series is None or (label == "missing" and not series.ends[1]):
                continue
            if track.about == "datetime" and label.startswith("p"):
                continue
            chart = screen.styled(_sparkline(series, stride, screen), "green")
            start = f"  {label}".ljust(_LABEL_CELLS) + chart
            yield from screen.flow([start, series.range_text()], indent="")
        yield from _odd_lines(track, trend.labels, stride, screen)
    yield ""
    legend = "Each line runs from its least figure to its greatest, and ^ marks an odd period."
    if stride > 1:
        legend += f" A bar stands for {stride} periods, and shows the most unusual of them."
    yield from (screen.styled(line, "dim") for line in screen.paragraph(legend))
    yield from screen.note_lines(trend.notes)


def _sparkline(series: Series, stride: int, screen: Screen) -> str:
    low, high = series.ends
    usual = float(np.nanmedian(series.figures))
    heights = screen.glyphs.heights
    bars = []
    for start in range(0, len(series.figures), stride):
        known = [each for each in series.figures[start : start + stride] if not math.isnan(each)]
        if not known:
            bars.append(" ")
            continue
        figure = max(known, key=lambda each: abs(each - usual))
        height = (figure - low) / (high - low) if high > low else 0
        bars.append(heights[1 + round(height * (len(heights) - 2))])
    return "".join(bars)


def _odd_lines(track: Track, labels: Sequence[str], stride: int, screen: Screen) -> Iterator[str]:
    if not track.odd:
        return
    marked = {at // stride for at in track.odd}
    marks = "".join("^" if cell in marked else " " for cell in range(max(marked) + 1))
    yield " " * _LABEL_CELLS + screen.styled(marks, "yellow")
    if len(track.odd) > _MOST_ODD:
        yield f"  The last {_MOST_ODD} of {len(track.odd):,} odd periods:"
    for at, messages in list(track.odd.items())[-_MOST_ODD:]:
        for message in messages:
            yield from screen.paragraph(f"{labels[at]}: {message}", screen.styled("! ", "yellow"))


def document(trend: Trend) -> dict[str, Any]:
    periods = [
        {"label": label, "rows": period.rows, "odd": [failure._asdict() for failure in odd]}
        for label, period, odd in zip(trend.labels, trend.periods, trend.odd, strict=True)
    ]
    columns = [
        {"name": name, "periods": [_figures(each.columns.get(name)) for each in trend.periods]}
        for name in trend.names
    ]
    return {"periods": periods, "columns": columns, "notes": trend.notes}


def _figures(profile: Profile | None) -> dict[str, Any] | None:
    if profile is None:
        return None
    column = profile.column
    figures = {"type": column.type, "missing": column.missing, "distinct": column.distinct}
    if column.type != "text" and column.count:
        levels = sorted(LEVELS.values())
        found = zip(map(str, levels), column.quantile(levels), strict=True)
        figures["quantiles"] = plain(dict(found))
    return figures
