"""The geometry of a chart's two drawings, which `templates/charts.html` writes out."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ogive._support.wording import percent
from ogive.arrays.dtypes import Array
from ogive.report.charts import Chart


class Frame(NamedTuple):
    """The size of a drawing, and the sides of the area in it that the data takes."""

    width: int
    height: int
    left: int
    right: int
    top: int
    base: int


FRAME = Frame(width=340, height=150, left=42, right=332, top=18, base=128)
_MOST_POINTS = 400


class Drawings(NamedTuple):
    """A histogram and a cumulative curve on like axes. Paths are in SVG's notation."""

    rules: str
    ticks: list[tuple[float, str]]  # each label, after its distance from the left
    ends: tuple[str, str]
    outside: str
    tallest: str
    outlines: list[str]  # for each series
    curves: list[str]


def drawings(chart: Chart) -> Drawings:
    places, cumulative = _thinned(chart)
    series = [np.diff(each) for each in cumulative]
    tallest = max(each.max() for each in series) or 1
    ticks = chart.ticks
    rules = [_path(np.array([0, 1]), np.full(2, height)) for height in (0, 0.5, 1)]
    rules += [_path(np.full(2, place), np.array([-0.03, 0])) for place, _ in ticks]
    return Drawings(
        rules="".join(rules),
        ticks=[(round(_across(place), 1), label) for place, label in ticks],
        ends=chart.ends,
        outside=chart.outside,
        tallest="100%" if tallest >= 0.9995 else percent(tallest),
        outlines=[_outline(places, fractions, tallest) for fractions in series],
        curves=[_path(places, each) for each in cumulative],
    )


def _thinned(chart: Chart) -> tuple[Array, list[Array]]:
    """The places, and each series' fraction below them, with no more than can be seen."""
    places = chart.places
    stride = math.ceil(places.size / _MOST_POINTS)
    kept = [*range(0, places.size - 1, stride), places.size - 1]
    return places[kept], [np.cumsum(each)[kept] for each in chart.series]


def _outline(places: Array, fractions: Array, tallest: float) -> str:
    # A bin with anything in it stays visible.
    heights = np.where(fractions > 1e-12, np.maximum(fractions / tallest, 0.01), 0)
    return _path(places.repeat(2), np.concatenate([[0], heights.repeat(2), [0]]))


def _across(place: float) -> float:
    return FRAME.left + place * (FRAME.right - FRAME.left)


def _down(height: float) -> float:
    return FRAME.base - height * (FRAME.base - FRAME.top)


def _path(places: Array, heights: Array) -> str:
    points = zip(places.tolist(), heights.tolist(), strict=True)
    return "M" + "L".join(f"{_across(place):.1f} {_down(height):.1f}" for place, height in points)
