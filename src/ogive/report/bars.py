"""The bars of a column's chart. They come from the sketch, so no outlier can flatten them."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array, DType, as_array, from_lanes, is_time
from ogive.arrays.exact import ATTOSECONDS
from ogive.distributions.sketch import QuantileSketch

MOST_BARS = 40
_ROUND_SECONDS = [
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3_600 * hours for hours in (1, 2, 3, 6, 12)),
]
_DAY = 86_400


class Bars(NamedTuple):
    """Shares of the weight: in equal bars from `first` to `last`, and in the tails outside them."""

    below: float
    shares: Array
    above: float
    first: Any
    last: Any
    cuts: Array  # where each bar starts, and the last value of the last


def chart_bars(sketch: QuantileSketch) -> Bars | None:
    """Bars over the bulk of the data; None if there is no finite value."""
    state = sketch._state
    totals, dtype = state.totals, state.totals.dtype
    if dtype is None or not totals.has_finite:
        return None
    steps = sketch._steps(state)
    low, high = Fraction(totals.low), Fraction(totals.high)
    finite = np.array([totals.minus.weight, steps.weight - totals.plus.weight]) / steps.weight
    marks = steps.quantile(np.linspace(finite[0], finite[1], 1001).clip(0, 1)).clip(
        totals.low, totals.high
    )
    start, stop = _bulk(low, high, _main_cluster(marks).tolist())
    # A sample's own gaps are not a shape.
    most = min(MOST_BARS, max(8, 2 * math.isqrt(totals.taken)))
    whole = dtype.kind != "f" or bool((steps.values == np.floor(steps.values)).all())
    slack = Fraction(0)
    if dtype.kind == "f" and start == stop:
        edges, last = [start], stop
    elif not whole and (grain := _grain(steps.values, float(start), float(stop))):
        # Each bar takes equally many of the possible values, and no edge is near one.
        points = round((stop - start) / grain) + 1
        edges = [start + point * grain for point in range(0, points, math.ceil(points / most))]
        last, slack = stop, grain / 2
    else:
        width = _round_width((stop - start) / (most - 1), whole, dtype)
        first = start // width * width
        if whole and (start, stop) == (low, high) and (stop - start + 1) % width == 0:
            first = start  # a round edge would leave the last bar part empty, as for 1 to 1000
        edges = [first + bar * width for bar in range((stop - first) // width + 1)]
        last = edges[-1] + width - whole
        if not whole and edges[-1] == high:
            last = edges.pop()

    def inside(values: list[Fraction]) -> list[int | float]:
        return [_number(min(max(value, low), high), dtype) for value in values]

    cuts = as_array(inside([*(edge - slack for edge in edges), last]), dtype)
    shares = shares_in(sketch, cuts)
    first_value, last_value = as_array(inside([edges[0], last]), dtype)
    return Bars(shares[0], shares[1:-1], shares[-1], first_value, last_value, cuts)


def shares_in(sketch: QuantileSketch, cuts: Array) -> Array:
    """The shares of the weight below the cuts, between each two with the last closed, and above."""
    dtype, steps = sketch.dtype_and_steps()
    assert steps is not None
    values = from_lanes(steps.values, dtype)
    ends = [*np.searchsorted(values, cuts[:-1]), np.searchsorted(values, cuts[-1], "right")]
    shares: Array = np.diff([0, *steps.ranks[ends], steps.weight]) / steps.weight
    return shares


def _main_cluster(marks: Array) -> Array:
    """Evenly ranked values, without any far across a void that would squash them, such as -9999."""
    while True:
        halves = marks.astype(FLOAT64) / 2
        void = int(np.argmax(np.diff(halves))) + 1
        part = max(slice(void), slice(void, None), key=lambda side: len(set(halves[side])))
        kept = halves[part]
        squashed = 0 < kept[-1] - kept[0] < np.diff(halves).max() / 8
        if not squashed or kept.size < 100 or len(set(kept)) < 8:
            return marks
        marks = marks[part]


def _bulk(low: Fraction, high: Fraction, marks: list[float]) -> tuple[Fraction, Fraction]:
    """The middle 99%, cut at Tukey's outer fences, and stretched to an extreme that is near."""
    ranks = (round(q * (len(marks) - 1)) for q in (0.005, 0.25, 0.75, 0.995))
    start, q1, q3, stop = (Fraction(marks[rank]) for rank in ranks)
    if q3 > q1:
        start, stop = max(start, q1 - 3 * (q3 - q1)), min(stop, q3 + 3 * (q3 - q1))
    if start == stop:
        return low, high
    near = (stop - start) / 4
    return low if start - low <= near else start, high if high - stop <= near else stop


def _grain(values: Array, start: float, stop: float) -> Fraction | None:
    """The step, if the values from `start` to `stop` lie on a coarse lattice, as tenths do."""
    exact = values.astype(FLOAT64)
    with np.errstate(all="ignore"):
        offsets = exact[(exact >= start) & (exact <= stop)] - start
        points = np.rint((stop - start) / np.diff(offsets).min(initial=np.inf))
        places = offsets / (stop - start) * points
        if not 1 <= points <= 1000 or not (np.abs(places - np.rint(places)) < 0.01).all():
            return None
    return (Fraction(stop) - Fraction(start)) / int(points)


def _round_width(least: Fraction, whole: bool, dtype: DType) -> Fraction:
    """The narrowest round width that is at least `least`."""
    if whole and least <= 1:
        return Fraction(1)
    if is_time(dtype):
        unit, count = np.datetime_data(dtype)
        second = Fraction(ATTOSECONDS["s"], ATTOSECONDS.get(unit, ATTOSECONDS["s"]) * count)
        if least > second:
            days = _round_width(least / second / _DAY, True, FLOAT64)
            lengths = [*_ROUND_SECONDS, _DAY * int(days)]
            return Fraction(math.ceil(next(n * second for n in lengths if n * second >= least)))
    power = Fraction(10) ** (len(str(least.numerator)) - len(str(least.denominator)) - 1)
    widths = (power * size * halves / 2 for size in (1, 10, 100) for halves in (2, 4, 5, 10))
    return next(w for w in widths if w >= least and (not whole or w.denominator == 1))


def _number(value: Fraction, dtype: DType) -> int | float:
    return float(value) if dtype.kind == "f" else int(value)
