"""What a picture shows, whether it is drawn as SVG or by matplotlib."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ogive._support.wording import percent
from ogive.arrays import exact
from ogive.arrays.dtypes import FLOAT64, INT64, Array, integer_limits, is_time
from ogive.distributions.logarithmic import LogHistogram
from ogive.distributions.sketch import QuantileSketch
from ogive.report.bars import Bars, chart_bars, shares_in
from ogive.report.words import digits_to_tell_apart, value_text

_LONGEST_END, _FEWEST_EDGES = 7, 16
_MOST_BUCKETS = 120
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(-307, 309)])


class Chart(NamedTuple):
    """For each series, the share of its weight below the edges, in each bin, and above them."""

    edges: Array
    series: list[Array]
    ends: tuple[str, str]
    logarithmic: bool = False  # if so, the bins are drawn equally wide

    @property
    def places(self) -> Array:
        """The edges, from 0 to 1."""
        if self.logarithmic:
            return np.linspace(0, 1, self.edges.size)
        edges = (
            self.edges
            if self.edges.dtype.kind == "f"
            else self.edges.astype(np.int64).astype(object)
        )
        offsets: Array = (
            edges / 2 - edges[0] / 2 if edges.dtype.kind == "f" else edges - edges[0]
        ).astype(FLOAT64)
        return offsets / offsets[-1] if offsets[-1] > 0 else np.linspace(0, 1, offsets.size)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values inside the edges, with their places. Long labels leave no room for any."""
        if self.logarithmic and self.edges.dtype.kind == "f":
            return self._powers_of_ten()
        if self.edges.dtype.kind not in "fiu" or max(map(len, self.ends)) > _LONGEST_END:
            return []
        low, high = float(self.edges[0]), float(self.edges[-1])
        if not 1e-300 < high - low < math.inf or self.edges.size < _FEWEST_EDGES:
            return []
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= (high - low) / 5)
        values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        placed = [((value - low) / (high - low), value_text(value, 8)) for value in values]
        return [(place, label) for place, label in placed if 0.17 < place < 0.83]

    @property
    def outside(self) -> str:
        """Words for what the bins leave out, of the series that has most there."""
        tails = (
            (max(each[0] for each in self.series), "below"),
            (max(each[-1] for each in self.series), "above"),
        )
        return ", ".join(f"{percent(share)} {side}" for share, side in tails if share > 0)

    def _powers_of_ten(self) -> list[tuple[float, str]]:
        values = np.concatenate([-_POWERS_OF_TEN[::-1], _POWERS_OF_TEN])
        bins = self.edges.searchsorted(values)
        # The bin of zero has no scale, so nothing in it has a place.
        signs = np.sign(self.edges)
        scaled = signs[(bins - 1).clip(0)] == signs[bins.clip(None, signs.size - 1)]
        ticks: list[tuple[float, str]] = []
        for value, place in zip(values[scaled], bins[scaled] / (signs.size - 1), strict=True):
            if (ticks[-1][0] if ticks else 0) + 0.17 < place < 0.83:
                ticks.append((float(place), value_text(float(value), 8)))
        return ticks


def ends_as_text(first: Any, last: Any) -> tuple[str, str]:
    is_float = isinstance(first, float | np.floating)
    digits = digits_to_tell_apart(float(first), float(last)) if is_float else 4
    return value_text(first, digits), value_text(last, digits)


def _edges(bars: Bars) -> Array:
    """The last cut is the last value inside, which for whole numbers is one short of an edge."""
    edges = bars.cuts.astype(np.int64) if bars.cuts.dtype.kind == "b" else bars.cuts.copy()
    if edges.dtype.kind in "iu":
        edges = edges.astype(FLOAT64) if np.abs(edges.astype(FLOAT64)).max() < 2**52 else edges
    if edges.size > 2 and edges.dtype.kind in "fmM" and edges[-1] == edges[-2]:
        edges[-1] += edges[-2] - edges[-3]
    return edges


def of_sketches(whole: QuantileSketch, parts: list[QuantileSketch] | None = None) -> Chart | None:
    """The bulk of `whole`, or of each of `parts` in its bins. None without a finite value."""
    if (bars := chart_bars(whole)) is None:
        return None
    series = [shares_in(each, bars.cuts) for each in parts or [whole]]
    return Chart(_edges(bars), series, ends_as_text(bars.first, bars.last))


def of_distribution(distribution: Any) -> Chart | None:
    if isinstance(distribution, QuantileSketch):
        return of_sketches(distribution)
    if logarithmic := isinstance(distribution, LogHistogram):
        # Finer buckets would be too thin to see.
        limit = LogHistogram(1e-5, max_buckets=_MOST_BUCKETS, variances=distribution._variances)
        distribution = limit.merge(distribution)
    counts, edges = distribution.to_numpy()
    if not distribution._state.totals.has_finite or not counts.size:
        return None
    shares = distribution.values(flow=True) / distribution.total_weight
    if edges.dtype.kind == "f":
        # A bin that reaches an infinity cannot be drawn, and joins the tail.
        finite = np.flatnonzero(np.isfinite(edges))
        if finite.size < 2:
            return None
        start, stop = finite[0] + 1, finite[-1] + 1
        edges, shares = (
            edges[finite],
            np.array([shares[:start].sum(), *shares[start:stop], shares[stop:].sum()]),
        )
    if logarithmic and is_time(dtype := distribution.min.dtype):
        edges = exact.convert(edges, INT64)[0].clip(*integer_limits(dtype)).view(dtype)
        logarithmic = dtype.kind == "m"
    return Chart(edges, [shares], ends_as_text(edges[0], edges[-1]), logarithmic)
