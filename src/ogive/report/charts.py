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

_LONGEST_END = 7
_FEWEST_EDGES = 16
_MOST_BUCKETS = 120
# The room that a tick's label needs, as a fraction of the axis.
_TICK_ROOM = 0.17
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(-307, 309)])


class Chart(NamedTuple):
    """For each series, the fraction of its weight below the edges, in each bin, and above them."""

    edges: Array
    series: list[Array]
    ends: tuple[str, str]
    logarithmic: bool = False  # if so, the bins are drawn equally wide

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

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values inside the edges, with their places. Long labels leave no room for any."""
        if self.logarithmic and self.edges.dtype.kind == "f":
            return self._powers_of_ten()
        if self.edges.dtype.kind not in "fiu" or max(map(len, self.ends)) > _LONGEST_END:
            return []
        low = float(self.edges[0])
        high = float(self.edges[-1])
        if not 1e-300 < high - low < math.inf or self.edges.size < _FEWEST_EDGES:
            return []
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= (high - low) / 5)
        values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        placed = [((value - low) / (high - low), value_text(value, 8)) for value in values]
        return [(place, label) for place, label in placed if _TICK_ROOM < place < 1 - _TICK_ROOM]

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
    digits = digits_to_tell_apart(first, last)
    return value_text(first, digits), value_text(last, digits)


def of_bars(sides: Sequence[Bars]) -> Chart:
    """A series for each side. All have the same cuts."""
    series = [np.array([side.below, *side.fractions, side.above]) for side in sides]
    bars = sides[0]
    return Chart(_edges(bars), series, ends_as_text(bars.first, bars.last))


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
        return None if bars is None else of_bars([bars])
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
