"""The bars of a column's chart. They come from the sketch, so no outlier can flatten them."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array, DType, as_array, is_time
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


def chart_bars(sketch: QuantileSketch) -> Bars | None:
    """Bars over the bulk of the data; None if there is no finite value."""
    state = sketch._state
    totals, dtype = state.totals, state.totals.dtype
    if dtype is None or not totals.has_finite:
        return None
    steps = sketch._steps(state)
    low, high = Fraction(totals.low), Fraction(totals.high)
    marks = steps.quantile(np.array([0.005, 0.25, 0.75, 0.995])).clip(totals.low, totals.high)
    start, stop = _bulk(low, high, *map(Fraction, marks.tolist()))
    # A sample's own gaps are not a shape.
    most = min(MOST_BARS, max(8, 2 * math.isqrt(totals.taken)))
    whole = dtype.kind != "f" or bool((steps.values == np.floor(steps.values)).all())
    if dtype.kind == "f" and start == stop:
        edges, last = [start], stop
    else:
        width = _round_width((stop - start) / (most - 1), whole, dtype)
        first_bar, last_bar = math.floor(start / width), math.floor(stop / width)
        edges = [bar * width for bar in range(first_bar, last_bar + 1)]
        last = edges[-1] + width - whole
        if not whole and edges[-1] == high:
            last = edges.pop()
    cuts = [_number(min(max(edge, low), high), dtype) for edge in (*edges, last)]
    points = np.array(cuts, steps.values.dtype)
    inner = steps.ranks[np.searchsorted(steps.values, points[:-1], "left")]
    ranks = np.append(inner, steps.ranks[np.searchsorted(steps.values, points[-1], "right")])
    first_value, last_value = as_array([cuts[0], cuts[-1]], dtype)
    above = (steps.weight - ranks[-1]) / steps.weight
    return Bars(
        ranks[0] / steps.weight, np.diff(ranks) / steps.weight, above, first_value, last_value
    )


def _bulk(
    low: Fraction, high: Fraction, start: Fraction, q1: Fraction, q3: Fraction, stop: Fraction
) -> tuple[Fraction, Fraction]:
    """The middle 99%, cut at Tukey's outer fences, and stretched to an extreme that is near."""
    if q3 > q1:
        start, stop = max(start, q1 - 3 * (q3 - q1)), min(stop, q3 + 3 * (q3 - q1))
    if start == stop:
        return low, high
    near = (stop - start) / 4
    return low if start - low <= near else start, high if high - stop <= near else stop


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
