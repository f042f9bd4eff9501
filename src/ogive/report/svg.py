"""Charts as SVG, for use inside HTML."""

from __future__ import annotations

from html import escape

import numpy as np

from ogive._support.wording import percent, printable
from ogive.arrays.dtypes import Array
from ogive.report.charts import Chart

COLOURS = ("#2f7ed8", "#e0762a")
_INK, _RULE = "#777f8a", "#8884"
_WIDTH, _HEIGHT = 340, 150
_LEFT, _RIGHT, _TOP, _BASE = 42, 332, 18, 128
_MOST_POINTS = 400


def text(words: str) -> str:
    """Users' text, safe in an element or an attribute."""
    return escape(printable(words))


def _label(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{_INK}">{text(words)}</text>'


def _path(xs: Array, ys: Array) -> str:
    across, down = _LEFT + xs * (_RIGHT - _LEFT), _BASE - ys * (_BASE - _TOP)
    return "M" + "L".join(
        f"{x:.1f} {y:.1f}" for x, y in zip(across.tolist(), down.tolist(), strict=True)
    )


def _framed(chart: Chart, title: str, top: str, body: str) -> str:
    rules = "".join(_path(np.array([0, 1]), np.full(2, y)) for y in (0, 0.5, 1))
    first, last = chart.ends
    for place, words in chart.ticks:
        rules += _path(np.full(2, place), np.array([-0.03, 0]))
        body += _label(round(_LEFT + place * (_RIGHT - _LEFT), 1), _BASE + 15, words, "middle")
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{title}" font-size="11" font-family="sans-serif">'
        f'<path d="{rules}" stroke="{_RULE}"/>{body}{_label(_LEFT, 11, title)}'
        f"{_label(_LEFT - 5, _TOP + 4, top, 'end')}{_label(_LEFT - 5, _BASE + 3, '0', 'end')}"
        f"{_label(_RIGHT, 11, chart.outside, 'end')}{_label(_LEFT, _BASE + 15, first)}"
        f"{_label(_RIGHT, _BASE + 15, last if last != first else '', 'end')}</svg>"
    )


def _thinned(chart: Chart) -> tuple[Array, list[Array]]:
    """The places, and each series' share below them, with no more than can be seen."""
    places = chart.places
    kept = np.unique(
        np.append(np.arange(0, places.size, -(-places.size // _MOST_POINTS)), places.size - 1)
    )
    return places[kept], [np.cumsum(each)[kept] for each in chart.series]


def histogram(chart: Chart) -> str:
    places, running = _thinned(chart)
    series = [np.diff(each) for each in running]
    tallest = max(each.max() for each in series) or 1
    body = ""
    for shares, colour in zip(series, COLOURS, strict=False):
        # A bin with anything in it stays visible.
        heights = np.where(shares > 1e-12, np.maximum(shares / tallest, 0.01), 0)
        outline = _path(places.repeat(2), np.concatenate([[0], heights.repeat(2), [0]]))
        opacity = 0.8 if len(series) == 1 else 0.35
        body += f'<path d="{outline}" fill="{colour}" fill-opacity="{opacity}" stroke="{colour}"/>'
    return _framed(chart, "Histogram", "100%" if tallest >= 0.9995 else percent(tallest), body)


def curve(chart: Chart) -> str:
    places, running = _thinned(chart)
    body = "".join(
        f'<path d="{_path(places, each)}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for each, colour in zip(running, COLOURS, strict=False)
    )
    return _framed(chart, "Cumulative", "100%", body)


def both(chart: Chart | None) -> str:
    return "" if chart is None else f'<div class="charts">{histogram(chart)}{curve(chart)}</div>'
