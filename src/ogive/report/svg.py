"""The geometry of a chart's two drawings, which `templates/charts.html` writes out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ogive._support.wording import percent
from ogive.arrays.dtypes import Array
from ogive.report.bars import Bars
from ogive.report.charts import Chart


class Frame(NamedTuple):
    """The size of a drawing, and the sides of the area in it that the data takes."""

    width: int
    height: int
    left: int
    right: int
    top: int
    base: int


FRAME = Frame(width=340, height=150, left=46, right=332, top=18, base=128)
_MOST_POINTS = 400


class Drawings(NamedTuple):
    """A histogram and a cumulative curve on like axes. Paths are in SVG's notation."""

    rules: str
    ticks: list[tuple[float, str]]  # each label, after its distance from the left
    ends: list[tuple[float, str, str]]  # the same, with how each is anchored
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
    curves = [_path(places, each) for each in cumulative]
    for index, steps in enumerate(chart.steps):
        if steps is not None:
            corners = np.concatenate([[0], steps[0].repeat(2), [1]])
            curves[index] = _path(corners, steps[1].repeat(2))
    if chart.edges[0] == chart.edges[-1]:
        places = np.linspace(0.46, 0.54, places.size)  # one value is a narrow bar in the middle
    return Drawings(
        rules="".join(rules),
        ticks=[(round(_across(place), 1), label) for place, label in ticks],
        ends=_ends(chart),
        outside=chart.outside,
        tallest="100%" if tallest >= 0.9995 else percent(tallest),
        outlines=[_outline(places, fractions, tallest) for fractions in series],
        curves=curves,
    )


def _ends(chart: Chart) -> list[tuple[float, str, str]]:
    first, last = chart.ends
    start, stop = chart.end_places
    if first == last:
        return [(_across(0.5), first, "middle")]
    if chart.offset and max(len(first), len(last)) <= len("false"):
        return [(_across(start), first, "middle"), (_across(stop), last, "middle")]
    return [(_across(start), first, "start"), (_across(stop), last, "end")]


def small_paths(bars: Bars) -> tuple[str, str]:
    """The bars, and the tails at their sides, in a box 100 wide and 20 high."""
    tallest = max(bars.below, *bars.fractions, bars.above)
    left = 8 if bars.has_tails[0] else 0
    right = 92 if bars.has_tails[1] else 100
    tails = small_path([bars.below], tallest, 0, 5) + small_path([bars.above], tallest, 95, 100)
    return small_path(bars.fractions, tallest, left, right), tails


def small_path(fractions: Sequence[float], tallest: float, left: float, right: float) -> str:
    width = min((right - left) / len(fractions), 20)
    outlines = []
    for index, fraction in enumerate(fractions):
        if fraction > 0:
            start = left + index * width
            stop = start + width - 0.6
            top = 20 * (1 - max(fraction / tallest, 0.04))
            outlines.append(f"M{start:.1f} 20V{top:.1f}H{stop:.1f}V20")
    return "".join(outlines)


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
