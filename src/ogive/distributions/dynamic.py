"""`ogive.DynamicHistogram`: equal bins that find their own range."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any, NamedTuple, Self

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays import edges as edge_rules
from ogive.arrays import exact, kernels
from ogive.arrays.counting import block_size
from ogive.arrays.dtypes import (
    EXACT_IN_FLOAT64,
    FLOAT64,
    Array,
    DType,
    Number,
    as_array,
    from_lanes,
    integer_limits,
    is_time,
    lane_dtype,
)
from ogive.distributions.base import State
from ogive.distributions.batches import Batch, RemoteBatch
from ogive.distributions.cell_sums import CellSums
from ogive.distributions.fixed import Histogram
from ogive.distributions.grid import Grid, cell_of, edge_dtype
from ogive.distributions.histogram_base import SelfRangingHistogram
from ogive.distributions.linear_cdf import LinearCdf, curve_lane
from ogive.distributions.totals import NO_INFINITE, Totals, convert_lanes
from ogive.formats.container import Fields, field, require


class Gridded(NamedTuple):
    grid: Grid | None  # None for constant data, whose one cell is an exact value
    cells: CellSums


class DynamicHistogram(SelfRangingHistogram[Gridded]):
    """A streaming histogram that needs no range, because its equal bins widen to fit the data.

    The bin width is a power of two and the edges are multiples of it, so the counts stay exact when
    the histogram widens or merges. Without weights, the result does not depend on how the data was
    ordered, batched or merged. Infinities are counted, but are not in any bin.

    `quantile` returns a value in the same bin as the true quantile. `cdf(x)` is off by at most the
    fraction of the weight in the bin that contains `x`.

    Args:
        bins: The maximum number of bins, at least 2.
        variances: Keep the sum of the squared weights in each bin.

    Examples:
        >>> import ogive
        >>> histogram = ogive.DynamicHistogram(4).update([0.5, 3.0])
        >>> histogram.to_numpy()
        (array([1, 0, 0, 1]), array([0., 1., 2., 3., 4.]))
        >>> histogram.update(7.0).to_numpy()
        (array([1, 1, 0, 1]), array([0., 2., 4., 6., 8.]))
    """

    __module__ = "ogive"
    _KIND = "DynamicHistogram"
    _COUNTS_ON_DEVICE = True

    def __init__(self, bins: int = 2048, *, variances: bool = False) -> None:
        self._max_bins = edge_rules.check_count(bins, least=2)
        self._variances = bool(variances)

    def finalize(self, bins: int) -> Histogram:
        """Return a `Histogram` of `bins` equal bins from the finite minimum to the finite maximum.

        Each count is divided among the new bins in proportion to their overlap, so the new counts
        are estimates. Integer counts stay integers, and the total is preserved. Infinities become
        underflow and overflow. This object is not changed, and you can continue to update it.
        """
        count = edge_rules.check_count(bins)
        totals, body = self._state
        if body is None:
            final = Histogram(count, (0, 1), variances=self._variances)
            final._state = State(totals, None)
            return final
        assert totals.dtype is not None
        edges = _final_edges(totals.low, totals.high, count, totals.dtype)
        curve = self._new_curve(State(totals._replace(minus=NO_INFINITE, plus=NO_INFINITE), body))
        inner = edges[1:-1]
        if totals.dtype.kind != "f":
            inner = exact.thresholds(inner, totals.dtype)
        cells = body.cells.map(
            lambda sums: np.pad(curve.redistribute(sums[curve.occupied], inner), 1)
        )
        final = Histogram(edges, variances=self._variances)
        final._state = State(totals, cells)
        return final

    @staticmethod
    def _from_uhi_(source: Any) -> Histogram:
        """A `Histogram`, since the schema lacks the extremes that further widening needs."""
        return Histogram.from_uhi(source)

    def __repr__(self) -> str:
        body = self._state.body
        if body is None or body.grid is None:
            return self._repr(f"bins={self._max_bins}")
        exponent = body.grid.exponent
        width = f"{2.0**exponent:.10g}" if -10 < exponent < 30 else f"2**{exponent}"
        return self._repr(f"bins={self._max_bins}", f"{body.grid.size:,} bins of width {width}")

    def _block_size(self) -> int:
        return block_size(self._max_bins)

    def _grid_for(self, totals: Totals) -> Grid | None:
        if totals.low == totals.high:
            return None
        return Grid.fitting(totals.low, totals.high, self._max_bins)

    def _summarise(self, batch: Batch | RemoteBatch) -> Gridded:
        grid = self._grid_for(batch.totals)
        slots = CellSums.of(batch, _thresholds(grid, batch.totals.dtype), self._variances)
        return Gridded(grid, slots.part(slice(-1)))

    def _combine(self, parts: list[tuple[Totals, Gridded]], totals: Totals) -> Gridded:
        grid = self._grid_for(totals)
        combined = CellSums.zeros(1 if grid is None else grid.size, totals, self._variances)
        for part_totals, part in parts:
            if grid is None:
                combined.merge(part.cells)
            else:
                combined.merge(*_moved(part, part_totals, grid, totals))
        return Gridded(grid, combined)

    def _bins(self, state: State[Gridded]) -> tuple[CellSums, Array]:
        totals, body = state
        if body is None:
            return CellSums.zeros(1, totals, self._variances), np.array([0.0, 1.0])
        assert totals.dtype is not None
        dtype = edge_dtype(totals.dtype)
        floats = dtype.kind == "f"
        if body.grid is None:
            low = totals.low
            high = math.nextafter(low, sys.float_info.max) if floats else low + 1
            inner = np.empty(0, dtype)
        else:
            low, high = body.grid.outer_edges(floats)
            inner = body.grid.inner_edges(dtype)
        if not floats:
            least, most = integer_limits(dtype)
            low = max(low, least)
            high = min(high, most)
        ends = as_array([low, high], dtype)
        return body.cells.map(np.copy), np.concatenate([ends[:1], inner, ends[1:]])

    def _new_curve(self, state: State[Gridded]) -> LinearCdf:
        totals, body = state
        assert totals.dtype is not None
        lane = curve_lane(totals.dtype)
        if body is None:
            return LinearCdf(np.empty(0, lane), np.zeros(1, totals.sum_dtype), totals)
        cuts = _thresholds(body.grid, FLOAT64 if lane == FLOAT64 else totals.dtype)
        return LinearCdf(cuts, body.cells.weights, totals)

    def _check_mergeable(self, other: Self) -> None:
        self._check_same("bins", self._max_bins, other._max_bins)
        self._check_same("variances", self._variances, other._variances)

    def _settings(self) -> Fields:
        return {"bins": self._max_bins, "variances": self._variances}

    def _restore_settings(self, fields: Fields) -> None:
        bins = field(fields, "bins", int)
        require(2 <= bins <= edge_rules.MAX_BINS, "the number of bins is wrong")
        DynamicHistogram.__init__(self, bins, variances=field(fields, "variances", bool))

    def _body_fields(self, body: Gridded) -> Fields:
        return body.cells.to_fields()

    def _restore_body(self, fields: Fields, totals: Totals) -> Gridded:
        grid = self._grid_for(totals)
        size = 1 if grid is None else grid.size
        return Gridded(grid, CellSums.from_fields(fields, size, totals, self._variances))


def _thresholds(grid: Grid | None, dtype: DType | None) -> Array:
    assert dtype is not None
    if grid is None:
        return np.empty(0, lane_dtype(dtype))
    if grid.size > 1 << 14:
        return exact.thresholds(grid.inner_edges(dtype), dtype)
    return _recent_thresholds(grid, dtype)


@functools.lru_cache(maxsize=32)
def _recent_thresholds(grid: Grid, dtype: DType) -> Array:
    return exact.thresholds(grid.inner_edges(dtype), dtype)


def _moved(part: Gridded, own: Totals, grid: Grid, totals: Totals) -> tuple[CellSums, int]:
    """A part's cells on the joint grid, and the first cell of it that they go into."""
    dtype = own.dtype
    target = totals.dtype
    assert dtype is not None and target is not None
    if part.grid is None:
        return part.cells, cell_of(own.converted(target).low, grid.exponent) - grid.first
    if dtype != target and dtype.kind != "f" and part.grid.exponent == 0:
        # Each cell is one exact value, so it can go to a finer grid or another unit.
        lane = lane_dtype(dtype)
        values = np.arange(part.grid.size, dtype=lane) + lane.type(part.grid.first)
        values = convert_lanes(values, dtype, target)
        thresholds = _thresholds(grid, target)
        return part.cells.map(lambda sums: kernels.count_slots(values, thresholds, sums)[:-1]), 0
    if dtype != target and is_time(dtype):
        raise OgiveTypeError(
            f"bins of {dtype} cannot be split exactly into bins of {target}; "
            "convert all the values to one unit first"
        )
    if part.grid.exponent == grid.exponent:
        return part.cells, part.grid.first - grid.first
    start, runs = part.grid.runs_in(grid)
    return part.cells.map(lambda sums: np.add.reduceat(sums, runs)), start


def _final_edges(low: Number, high: Number, count: int, dtype: DType) -> Array:
    """Equal edges whose ends are exact: integers where float64 would round them."""
    if is_time(dtype) or (dtype.kind != "f" and max(-low, high) > EXACT_IN_FLOAT64):
        edges = edge_rules.whole_edges(int(low), int(high), count, lane_dtype(dtype))
        return from_lanes(edges, dtype)
    return edge_rules.spaced(float(low), float(high), count).clip(low, high)
