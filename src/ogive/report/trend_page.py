"""A trend as a page, with a chart of quantile bands for each column."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ogive.report import html
from ogive.report.trend import Series, Track, heading, tracks
from ogive.report.words import shortened

if TYPE_CHECKING:
    from ogive.gate.trend import Trend

_WIDTH = 560
_TOP = 20
_BANDS_HEIGHT = 100
_LINE_HEIGHT = 30
_LONGEST_LABEL = 36


class Plot(NamedTuple):
    """Paths are in SVG's notation. `marks` has the left edge and the width of each odd period."""

    title: str
    extent: str
    height: int
    bands: list[str]
    line: str
    marks: list[tuple[float, float]]


class Panel(NamedTuple):
    name: str
    about: str
    plots: list[Plot]
    odd: list[str]


def page(trend: Trend) -> bytes:
    ends = [trend.labels[0], trend.labels[-1]]
    return html.page(
        "trend.html",
        "Trend",
        heading=heading(trend),
        notes=trend.notes,
        ends=[shortened(label[::-1], _LONGEST_LABEL)[::-1] for label in ends],
        width=_WIDTH,
        top=_TOP,
        panels=(_panel(track, trend.labels) for track in tracks(trend)),
    )


def _panel(track: Track, labels: Sequence[str]) -> Panel:
    step = _WIDTH / len(labels)
    marks = [(round(at * step, 1), round(max(step, 2), 1)) for at in track.odd]
    series = track.series
    plots = []
    if "median" in series:
        ends = (series["p5"].ends[0], series["p95"].ends[1])
        scale = _Scale(*ends, _BANDS_HEIGHT, step)
        bands = [
            scale.band(series[low], series[high]) for low, high in (("p5", "p95"), ("p25", "p75"))
        ]
        extent = Series(list(ends), series["median"].spelled).range_text()
        line = scale.line(series["median"])
        plots.append(
            Plot("p5, quartiles, median and p95", extent, _BANDS_HEIGHT, bands, line, marks)
        )
    for label in ("rows", "missing", "distinct"):
        if label in series:
            height = _BANDS_HEIGHT if label == "rows" else _LINE_HEIGHT
            line = _Scale(*series[label].ends, height, step).line(series[label])
            plots.append(Plot(label, series[label].range_text(), height, [], line, marks))
    odd = [f"{labels[at]}: {each}" for at, messages in track.odd.items() for each in messages]
    return Panel(track.name, track.about, plots, odd)


class _Scale(NamedTuple):
    low: float
    high: float
    height: int
    step: float

    def runs(self, series: Series) -> list[list[str]]:
        """The corners of each unbroken run of periods, each of which is a level step."""
        runs = []
        for is_gap, run in itertools.groupby(enumerate(series.figures), lambda p: math.isnan(p[1])):
            if not is_gap:
                runs.append(
                    [self._corner(at + end, figure) for at, figure in run for end in (0, 1)]
                )
        return runs

    def _corner(self, place: int, figure: float) -> str:
        up = (figure - self.low) / (self.high - self.low) if self.high > self.low else 0
        return f"{place * self.step:.1f} {_TOP + (1 - up) * self.height:.1f}"

    def line(self, series: Series) -> str:
        return "".join("M" + "L".join(run) for run in self.runs(series))

    def band(self, lower: Series, upper: Series) -> str:
        pairs = zip(self.runs(lower), self.runs(upper), strict=True)
        return "".join("M" + "L".join([*below, *reversed(above)]) + "Z" for below, above in pairs)
