"""What a picture shows, whether it is drawn as SVG or by matplotlib."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays import exact
from ogive.arrays.dtypes import FLOAT64, INT64, Array, integer_limits, is_time
from ogive.distributions.logarithmic import LogHistogram
from ogive.distributions.sketch import QuantileSketch
from ogive.report.bars import Bars, chart_bars
from ogive.report.words import digits_to_tell_apart, tails_text, value_text

_MOST_BUCKETS = 120
# The room that a tick's label needs, as a fraction of the axis.
_TICK_ROOM = 0.17
_LETTER_WIDTH = 0.024
_MOST_STEPS = 150
_MOST_TICKS = 6
# On an axis this long, the time of day does not show.
_MANY_DAYS = np.timedelta64(30, "D")
# NumPy cannot convert these to days.
_FINEST_UNITS = ("ps", "fs", "as")
# Round spans of time, each a unit and a number of them.
_TIME_STEPS = [
    *(("s", size) for size in (1, 5, 15)),
    *(("m", size) for size in (1, 5, 15)),
    *(("h", size) for size in (1, 3, 6)),
    *(("D", size) for size in (1, 2, 7, 14)),
    *(("M", size) for size in (1, 3, 6)),
    *(("Y", size) for size in (1, 2, 5, 10, 50, 100, 1000)),
]
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(-307, 309)])


class Chart(NamedTuple):
    """For each series, the fraction of its weight below the edges, in each bin, and above them."""

    edges: Array
    series: list[Array]
    ends: tuple[str, str]
    logarithmic: bool = False  # if so, the bins are drawn equally wide
    # The places of the `ends`, and what is added to a value to put it in the middle of its bar.
    end_places: tuple[float, float] = (0.0, 1.0)
    offset: float = 0.0
    # For each series, if it has few values: their places, and the fraction before and after each.
    steps: Sequence[tuple[Array, Array] | None] = ()

    @property
    def places(self) -> Array:
        """The edges, from 0 to 1."""
        evenly = np.linspace(0, 1, self.edges.size)
        if self.logarithmic:
            return evenly
        # Halves of floats, and Python's integers, so that no difference overflows.
        if self.edges.dtype.kind == "f":
            edges = self.edges / 2
        else:
            edges = self.edges.astype(INT64).astype(object)
        offsets: Array = (edges - edges[0]).astype(FLOAT64)
        return offsets / offsets[-1] if offsets[-1] > 0 else evenly

    def places_of(self, values: Array) -> Array:
        """Of values within the edges, on an axis that is not logarithmic."""
        if self.edges[0] == self.edges[-1]:
            return np.full(values.size, 0.5)
        if self.edges.dtype.kind == "f":
            low, high = self.edges[[0, -1]].astype(FLOAT64) / 2
            halves = (values.astype(FLOAT64) + self.offset) / 2
            return np.asarray((halves - low) / (high - low or 1))
        low, high = self.edges[[0, -1]].astype(INT64).tolist()
        ticks = values.astype(self.edges.dtype).astype(INT64).tolist()
        return np.array([(tick - low) / (high - low) for tick in ticks])

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values inside the edges, with their places. No label touches another."""
        if self.logarithmic:
            return self._powers_of_ten() if self.edges.dtype.kind == "f" else []
        values, labels = self._round_times() if self.edges.dtype.kind == "M" else self._round()
        first, last = (_LETTER_WIDTH * len(end) for end in self.ends)
        start = max(self.end_places[0] + first / 2, first)
        stop = min(self.end_places[1] - last / 2, 1 - last)
        ticks = []
        for place, label in zip(self.places_of(values).tolist(), labels, strict=True):
            half = _LETTER_WIDTH * len(label) / 2
            if start + _LETTER_WIDTH < place - half and place + half < stop - _LETTER_WIDTH:
                ticks.append((place, label))
                start = place + half
        return ticks

    def _round(self) -> tuple[Array, list[str]]:
        if self.edges.dtype.kind not in "fiu":
            return self.edges[:0], []
        low = float(self.edges[0])
        high = float(self.edges[-1])
        if not max(1e-300, 1e-12 * abs(low)) < high - low < math.inf:
            return self.edges[:0], []
        least = (high - low) / _MOST_TICKS
        if self.offset:
            least = max(least, 1)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * size for size in (1, 2, 5, 10, 20) if power * size >= least)
        values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return np.array(values), [value_text(value, 14) for value in values]

    def _round_times(self) -> tuple[Array, list[str]]:
        if np.datetime_data(self.edges.dtype)[0] in _FINEST_UNITS:
            return self.edges[:0], []
        for unit, size in _TIME_STEPS:
            low, high = self.edges[[0, -1]].astype(f"M8[{unit}]").astype(INT64).tolist()
            if high - low > size * _MOST_TICKS:
                continue
            counts = np.arange(low // size * size + size, high + 1, size)
            times = counts.astype(f"M8[{unit}]")
            times = times[times.astype(self.edges.dtype) == times]
            labels = np.datetime_as_string(times, "m" if unit == "h" else None).tolist()
            return times, [label.rpartition("T")[2] for label in labels]
        return self.edges[:0], []

    @property
    def outside(self) -> str:
        """Words for what the bins leave out, of the series that has most there."""
        below = max(each[0] for each in self.series)
        above = max(each[-1] for each in self.series)
        return tails_text(below, above)

    def _powers_of_ten(self) -> list[tuple[float, str]]:
        values = np.concatenate([-_POWERS_OF_TEN[::-1], _POWERS_OF_TEN])
        bins = self.edges.searchsorted(values)
        # The bin of zero has no scale, so nothing in it has a place.
        signs = np.sign(self.edges)
        scaled = signs[(bins - 1).clip(0)] == signs[bins.clip(None, signs.size - 1)]
        ticks = []
        previous = 0.0
        for value, place in zip(values[scaled], bins[scaled] / (signs.size - 1), strict=True):
            if previous + _TICK_ROOM < place < 1 - _TICK_ROOM:
                ticks.append((float(place), value_text(float(value), 8)))
                previous = place
        return ticks


def ends_as_text(first: Any, last: Any) -> tuple[str, str]:
    if isinstance(first, np.datetime64) and np.datetime_data(first.dtype)[0] not in _FINEST_UNITS:
        days = first.astype("M8[D]"), last.astype("M8[D]")
        if days[1] - days[0] >= _MANY_DAYS:
            first, last = days
    digits = digits_to_tell_apart(first, last)
    return value_text(first, digits), value_text(last, digits)


def of_bars(sides: Sequence[Bars], sketches: Sequence[QuantileSketch]) -> Chart:
    """A series for each side, whose bars were filled from its sketch. All have the same cuts."""
    series = [np.array([side.below, *side.fractions, side.above]) for side in sides]
    bars = sides[0]
    edges = _edges(bars)
    chart = Chart(edges, series, ends_as_text(bars.first, bars.last))
    if edges.dtype.kind == "f" and bars.cuts[-1] == bars.cuts[-2] and (np.diff(edges) == 1).all():
        chart = chart._replace(offset=0.5)
    first, last = chart.places_of(bars.cuts[[0, -1]]).tolist()
    steps = [_steps(chart, bars.cuts, sketch) for sketch in sketches]
    return chart._replace(end_places=(first, last), steps=steps)


def _steps(chart: Chart, cuts: Array, sketch: QuantileSketch) -> tuple[Array, Array] | None:
    """None if there are so many values that the curve looks smooth."""
    values, weights = sketch.entries()
    start = int(values.searchsorted(cuts[0]))
    stop = int(values.searchsorted(cuts[-1], "right"))
    if stop - start > _MOST_STEPS:
        return None
    fractions = np.concatenate([[0], np.cumsum(weights / weights.sum())])
    return chart.places_of(values[start:stop]), fractions[start : stop + 1]


def _edges(bars: Bars) -> Array:
    """The last cut is the last value inside, which for integers is one short of an edge."""
    edges = bars.cuts.copy()
    if edges.dtype.kind in "biu" and np.abs(edges.astype(FLOAT64)).max() < 2**52:
        edges = edges.astype(FLOAT64)
    if edges.size > 2 and edges.dtype.kind in "fmM" and edges[-1] == edges[-2]:
        edges[-1] += edges[-2] - edges[-3]
    return edges


def of_distribution(distribution: Any) -> Chart | None:
    """A histogram's own bins, or the bulk of a sketch. None without a finite value."""
    if isinstance(distribution, QuantileSketch):
        bars = chart_bars(distribution)
        return None if bars is None else of_bars([bars], [distribution])
    logarithmic = isinstance(distribution, LogHistogram)
    if logarithmic:
        # Finer buckets would be too thin to see.
        limit = LogHistogram(1e-5, max_buckets=_MOST_BUCKETS, variances=distribution._variances)
        distribution = limit.merge(distribution)
    counts, edges = distribution.to_numpy()
    if not distribution.totals.has_finite or not counts.size:
        return None
    fractions = distribution.values(flow=True) / distribution.total_weight
    if edges.dtype.kind == "f":
        # A bin that reaches an infinity cannot be drawn, and joins the tail.
        finite = np.flatnonzero(np.isfinite(edges))
        if finite.size < 2:
            return None
        below, inside, above = np.split(fractions, [finite[0] + 1, finite[-1] + 1])
        fractions = np.array([below.sum(), *inside, above.sum()])
        edges = edges[finite]
    if logarithmic and is_time(dtype := distribution.min.dtype):
        edges = exact.convert(edges, INT64)[0].clip(*integer_limits(dtype)).view(dtype)
        logarithmic = dtype.kind == "m"
    return Chart(edges, [fractions], ends_as_text(edges[0], edges[-1]), logarithmic)
