"""The bars of a column's chart. They come from the sketch, so no outlier can flatten them.

Edges are found exactly, as integers over one denominator. A wide table has a chart for each of
its many short columns, and `Fraction` or NumPy would cost many times as much on so few numbers.
"""

from __future__ import annotations

import bisect
import itertools
import math
import operator
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array, DType, Number, as_array, from_lanes, is_time
from ogive.arrays.exact import ATTOSECONDS

if TYPE_CHECKING:
    from ogive.distributions.sketch import QuantileSketch
    from ogive.distributions.summary import Steps
    from ogive.distributions.totals import Totals

_FEWEST_BARS = 8
_MOST_BARS = 40
# The bulk is found from the quantiles at this many equal intervals of rank.
_RANK_INTERVALS = 1000
_BULK_RANKS = (0.005, 0.25, 0.75, 0.995)
# A cluster needs this many of those quantiles, and this many distinct values.
_LEAST_CLUSTER_SIZE = 100
_LEAST_CLUSTER_VALUES = 8
_MOST_LATTICE_INTERVALS = 1000
_ROUND_WIDTHS = (10, 20, 25, 50, 100, 200)
_ROUND_SECONDS = [
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3_600 * hours for hours in (1, 2, 3, 6, 12)),
]
_DAY = 86_400


class Bars(NamedTuple):
    """Fractions of the weight: in equal bars from `first` to `last`, and in the tails outside."""

    below: float
    fractions: list[float]
    above: float
    first: Any
    last: Any
    cuts: Array  # where each bar starts, and the last value of the last
    has_tails: tuple[bool, bool]  # below and above, in any of the charts that share these cuts


class _Bulk(NamedTuple):
    """The bulk is from `start` to `stop`, and all finite values from `low` to `high`."""

    low: int
    start: int
    stop: int
    high: int
    denominator: int

    @property
    def ends(self) -> tuple[float, float]:
        return self.start / self.denominator, self.stop / self.denominator

    def expanded(self, factor: int) -> _Bulk:
        """The same numbers, over a denominator that is `factor` times as large."""
        low, start, stop, high, denominator = self
        return _Bulk(
            low * factor, start * factor, stop * factor, high * factor, denominator * factor
        )


class _Layout(NamedTuple):
    """Where each bar starts, and the values at the two ends, over the denominator of `bulk`."""

    starts: range
    first: int
    last: int
    bulk: _Bulk


def chart_bars(sketch: QuantileSketch) -> Bars | None:
    """Bars over the bulk of the data; None if there is no finite value."""
    totals = sketch.totals
    dtype, steps = sketch.dtype_and_steps()
    if steps is None or not totals.has_finite:
        return None
    return _filled(_layout(steps, totals, dtype), steps, dtype)


def small_bars(sketch: QuantileSketch, cells: int) -> Bars | None:
    """The same in `cells`, of which a tail takes two. With no ticks, edges need not be round."""
    totals = sketch.totals
    dtype, steps = sketch.dtype_and_steps()
    if steps is None or not totals.has_finite:
        return None
    bulk = _bulk(totals, _bulk_quantiles(steps, totals))
    if bulk.start > bulk.low or totals.minus.number:
        cells -= 2
    if bulk.stop < bulk.high or totals.plus.number:
        cells -= 2
    if bulk.start == bulk.stop:
        layout = _Layout(range(bulk.start, bulk.start + 1), bulk.start, bulk.stop, bulk)
    elif dtype.kind != "f" or _are_integers(steps.values):
        width = -((bulk.start - bulk.stop - 1) // cells)
        layout = _Layout(range(bulk.start, bulk.stop + 1, width), bulk.start, bulk.stop, bulk)
    elif intervals := _lattice_intervals(steps.values, *bulk.ends):
        layout = _lattice_layout(bulk, cells, intervals)
    else:
        width = bulk.stop - bulk.start
        bulk = bulk.expanded(cells)
        layout = _Layout(range(bulk.start, bulk.stop, width), bulk.start, bulk.stop, bulk)
    return _filled(layout, steps, dtype)


def _are_integers(values: Array) -> bool:
    return not np.count_nonzero(values != np.floor(values))


def _filled(layout: _Layout, steps: Steps, dtype: DType) -> Bars:
    starts, first, last, bulk = layout
    # Only the two ends can lie outside the values.
    numerators = [max(first, bulk.low), max(starts[0], bulk.low), *starts[1:], min(last, bulk.high)]
    if dtype.kind == "f":
        values = as_array([numerator / bulk.denominator for numerator in numerators], dtype)
    else:
        values = as_array([numerator // bulk.denominator for numerator in numerators], dtype)
    cuts = values[1:]
    below, *fractions, above = _fractions(steps, dtype, cuts)
    return Bars(below, fractions, above, values[0], values[-1], cuts, (below > 0, above > 0))


def bars_like(bars: Bars, sketch: QuantileSketch) -> Bars:
    """The same bars, filled from another sketch, which must not be empty."""
    dtype, steps = sketch.dtype_and_steps()
    assert steps is not None
    below, *fractions, above = _fractions(steps, dtype, bars.cuts)
    return bars._replace(below=below, fractions=fractions, above=above)


def _fractions(steps: Steps, dtype: DType, cuts: Array) -> list[float]:
    """Of the weight: below the cuts, between each two with the last closed, and above them."""
    values = from_lanes(steps.values, dtype)
    ends = values.searchsorted(cuts)
    ends[-1] = values.searchsorted(cuts[-1], "right")
    weight = steps.weight
    ranks = [0.0, *steps.ranks[ends].tolist(), weight]
    return [(after - before) / weight for before, after in itertools.pairwise(ranks)]


def _layout(steps: Steps, totals: Totals, dtype: DType) -> _Layout:
    bulk = _bulk(totals, _bulk_quantiles(steps, totals))
    # A sample's own gaps are not a shape.
    most = min(_MOST_BARS, max(_FEWEST_BARS, 2 * math.isqrt(totals.taken)))
    if dtype.kind != "f":
        return _round_layout(bulk, most, dtype, integers=True)
    if bulk.start == bulk.stop:
        return _Layout(range(bulk.start, bulk.start + 1), bulk.start, bulk.stop, bulk)
    if _are_integers(steps.values):
        return _round_layout(bulk, most, dtype, integers=True)
    if intervals := _lattice_intervals(steps.values, *bulk.ends):
        return _lattice_layout(bulk, most, intervals)
    return _round_layout(bulk, most, dtype, integers=False)


def _bulk_quantiles(steps: Steps, totals: Totals) -> list[Number]:
    """The quantiles at `_BULK_RANKS` of the finite values, or of their main cluster."""
    weight = steps.weight
    lowest = totals.minus.weight / weight
    highest = (weight - totals.plus.weight) / weight
    interval = (highest - lowest) / _RANK_INTERVALS
    if steps.values.size > _LEAST_CLUSTER_VALUES:
        ranks = np.minimum(np.arange(_RANK_INTERVALS + 1) * interval + lowest, 1)
        ranks[-1] = min(max(highest, 0), 1)
        cluster = _main_cluster(steps.quantile(ranks).clip(totals.low, totals.high))
        return [cluster.item(round(q * (cluster.size - 1))) for q in _BULK_RANKS]
    values = steps.values.tolist()
    up_to = steps.ranks.tolist()[1:-1]
    found = [
        values[bisect.bisect_left(up_to, (q * _RANK_INTERVALS * interval + lowest) * weight)]
        for q in _BULK_RANKS
    ]
    if totals.minus.number or totals.plus.number:
        return [min(max(value, totals.low), totals.high) for value in found]
    return found


def _main_cluster(quantiles: Array) -> Array:
    """Evenly ranked values, without any far across a gap that would squash them, such as -9999."""
    while True:
        # Halves, so that no difference overflows.
        halves = quantiles.astype(FLOAT64) / 2
        gaps = halves[1:] - halves[:-1]
        widest = int(gaps.argmax())
        distinct_below = np.count_nonzero(gaps[:widest]) + 1
        distinct_above = np.count_nonzero(gaps[widest + 1 :]) + 1
        side = slice(widest + 1) if distinct_below >= distinct_above else slice(widest + 1, None)
        kept = halves[side]
        is_cluster = (
            kept.size >= _LEAST_CLUSTER_SIZE
            and max(distinct_below, distinct_above) >= _LEAST_CLUSTER_VALUES
        )
        if not is_cluster or kept[-1] - kept[0] >= gaps[widest] / 8:
            return quantiles
        quantiles = quantiles[side]


def _bulk(totals: Totals, quantiles: list[Number]) -> _Bulk:
    """The middle 99%, cut at Tukey's outer fences, and stretched to an extreme that is near."""
    ratios = [value.as_integer_ratio() for value in (totals.low, *quantiles, totals.high)]
    # Each denominator is a power of two, so the largest is a multiple of all.
    denominator = max([own for _, own in ratios])
    low, start, q1, q3, stop, high = [numerator * denominator // own for numerator, own in ratios]
    if q3 > q1:
        start = max(start, q1 - 3 * (q3 - q1))
        stop = min(stop, q3 + 3 * (q3 - q1))
    length = stop - start
    if not length or 4 * (start - low) <= length:
        start = low
    if not length or 4 * (high - stop) <= length:
        stop = high
    return _Bulk(low, start, stop, high, denominator)


def _lattice_intervals(values: Array, start: float, stop: float) -> int | None:
    """How many steps lead from `start` to `stop`, if the values lie on a coarse lattice."""
    inside = values[values.searchsorted(start) : values.searchsorted(stop, "right")]
    if not 2 <= inside.size <= _MOST_LATTICE_INTERVALS + 1:
        return None
    offsets = [value - start for value in inside.tolist()]
    length = stop - start
    step = min(map(operator.sub, offsets[1:], offsets))
    if not step > 0 or not 0.5 < length / step <= _MOST_LATTICE_INTERVALS + 0.5:
        return None
    intervals: int = round(length / step)
    for offset in offsets:
        place = offset / length * intervals
        if abs(place - round(place)) >= 0.01:
            return None
    return intervals


def _lattice_layout(bulk: _Bulk, most: int, intervals: int) -> _Layout:
    """Each bar takes equally many of the possible values, and starts half a step before one."""
    half_step = bulk.stop - bulk.start
    bulk = bulk.expanded(2 * intervals)
    width = 2 * half_step * math.ceil((intervals + 1) / most)
    return _Layout(range(bulk.start - half_step, bulk.stop, width), bulk.start, bulk.stop, bulk)


def _round_layout(bulk: _Bulk, most: int, dtype: DType, *, integers: bool) -> _Layout:
    """Bars of a round width, which start at multiples of it."""
    least = (bulk.stop - bulk.start, bulk.denominator * (most - 1))
    numerator, denominator = _time_width(*least, dtype) or _round_width(*least, integers=integers)
    width = numerator * bulk.denominator
    bulk = bulk.expanded(denominator)
    low, start, stop, high, one = bulk
    first = start // width * width
    if integers and start == low and stop == high and (stop - start + one) % width == 0:
        first = start  # a round edge would leave the last bar part empty, as for 1 to 1000
    starts = range(first, stop + 1, width)
    if integers:
        return _Layout(starts, first, starts[-1] + width - one, bulk)
    if starts[-1] == high:
        return _Layout(starts[:-1], first, high, bulk)
    return _Layout(starts, first, starts[-1] + width, bulk)


def _time_width(numerator: int, denominator: int, dtype: DType) -> tuple[int, int] | None:
    """As `_round_width`, in round seconds, minutes, hours or days, if it is over a second."""
    if not is_time(dtype) or numerator <= denominator:
        return None
    unit, count = np.datetime_data(dtype)
    second = Fraction(ATTOSECONDS["s"], ATTOSECONDS.get(unit, ATTOSECONDS["s"]) * count)
    least_seconds = Fraction(numerator, denominator) / second
    if least_seconds <= 1:
        return None
    if least_seconds <= _ROUND_SECONDS[-1]:
        seconds = _ROUND_SECONDS[bisect.bisect_left(_ROUND_SECONDS, least_seconds)]
    else:
        days, _ = _round_width(*(least_seconds / _DAY).as_integer_ratio(), integers=True)
        seconds = days * _DAY
    return math.ceil(seconds * second), 1


def _round_width(numerator: int, denominator: int, *, integers: bool) -> tuple[int, int]:
    """The narrowest round width that is at least this ratio, as a ratio."""
    if integers and numerator <= denominator:
        return 1, 1
    exponent = math.floor(math.log10(numerator) - math.log10(denominator)) - 1
    multiplier = 10 ** max(exponent, 0)
    divisor = 10 ** max(-exponent, 0)
    for size in _ROUND_WIDTHS:
        width = size * multiplier
        if width * denominator >= numerator * divisor and not (integers and width % divisor):
            break
    return (width // divisor, 1) if integers else (width, divisor)
