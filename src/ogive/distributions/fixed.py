"""`ogive.Histogram`: bins that are fixed in advance."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from ogive._support.errors import OgiveError, OgiveTypeError, OgiveValueError
from ogive.arrays import edges as edge_rules
from ogive.arrays import exact
from ogive.arrays.counting import block_size
from ogive.arrays.dtypes import (
    FLOAT64,
    INT64,
    Array,
    DType,
    is_supported,
    is_time,
    to_lanes,
)
from ogive.arrays.intake import take_in_small
from ogive.distributions.base import State
from ogive.distributions.batches import Batch, RemoteBatch, read_batch, take_in_update
from ogive.distributions.cell_sums import CellSums
from ogive.distributions.given_sums import state_of_sums
from ogive.distributions.histogram_base import BaseHistogram
from ogive.distributions.linear_cdf import LinearCdf, curve_lane
from ogive.distributions.totals import Totals
from ogive.distributions.uhi import Contents
from ogive.formats.container import Fields, field, require


class Histogram(BaseHistogram[CellSums]):
    """A streaming histogram with exact counts in bins that are fixed in advance.

    Bin `i` holds the values with `edges[i] <= x < edges[i + 1]`, and the last bin also includes its
    upper edge. `quantile` returns a value in the same bin as the true quantile. `cdf(x)` is off by
    at most the fraction of the weight in the bin that contains `x`.

    Args:
        bins: The number of equal bins, or the edges in ascending order.
        range: The first and last edges. It is required if `bins` is a number.
        clamp: Count values outside the edges in the first and last bins, instead of in `underflow`
            and `overflow`.
        variances: Keep the sum of the squared weights in each bin.

    Examples:
        >>> import ogive
        >>> histogram = ogive.Histogram(4, (0, 8)).update([1.0, 2.5]).update([3.5, 11.0])
        >>> histogram.to_numpy()
        (array([1, 2, 0, 0]), array([0., 2., 4., 6., 8.]))
        >>> histogram.overflow
        1
    """

    __module__ = "ogive"
    _KIND = "Histogram"
    _COUNTS_ON_DEVICE = True

    # The body's cells are the underflow, the bins and the overflow. Clamping and infinities are
    # applied when it is read, so that quantiles know where the weight really lies.

    def __init__(
        self, bins: Any, range: Any = None, *, clamp: bool = False, variances: bool = False
    ) -> None:
        if not edge_rules.is_count(bins):
            if range is not None:
                raise OgiveValueError("range goes with a number of bins, not with edges")
            edges = _check_edges(bins, "bins")
        else:
            count = edge_rules.check_count(bins)
            if range is None:
                raise OgiveValueError(
                    "a number of bins needs a range; DynamicHistogram finds its own"
                )
            low, high = edge_rules.check_range(range)
            dtype = np.asarray(low).dtype
            edges = edge_rules.equal_edges(low, high, count, dtype if is_time(dtype) else FLOAT64)
            edges = _check_edges(edge_rules.covering(edges, low, high), "range")
        self._edges = edges
        self._clamp = bool(clamp)
        self._variances = bool(variances)
        self._thresholds: dict[DType, Array] = {}

    @classmethod
    def from_counts(cls, counts: Any, edges: Any, *, clamp: bool = False) -> Self:
        """Build a histogram from existing counts, which may be fractional, and finite edges.

        Its `min` and `max` are the outer edges of the occupied bins. Its `count` is the sum of the
        counts, rounded to the nearest integer, and is at least the number of occupied bins.
        """
        histogram = cls(_check_edges(edges, "edges"), clamp=clamp)
        limits = histogram._edges
        weights = take_in_small(counts, "counts")
        if weights.shape != (limits.size - 1,):
            raise OgiveValueError(
                f"counts must have one entry for each of the {limits.size - 1} bins, "
                f"not the shape {weights.shape}"
            )
        if not np.isfinite(limits).all():
            raise OgiveValueError(
                "edges must be finite, to place the values that the counts stand for"
            )
        try:
            source, weight_source = take_in_update(np.arange(weights.size), weights)
            read_batch(source, weight_source, 0, weights.size)  # refuses what an update would
        except OgiveError as error:
            raise type(error)(str(error).replace("weights", "counts")) from None
        fractional = weights.dtype.kind == "f"
        cells = CellSums(np.pad(weights.astype(FLOAT64 if fractional else INT64), 1), None)
        histogram._state = state_of_sums(cells, limits, weighted=fractional)
        return histogram

    @classmethod
    def from_uhi(cls, source: Any) -> Self:
        """Copy a one-dimensional histogram from boost-histogram, hist or another UHI library.

        `source` is an object with a `_to_uhi_()` method, or the dictionary that the method returns.
        The counts, variances, underflow and overflow are kept. Unless ogive exported the histogram
        with its exact `min` and `max`, they are the outer edges of the occupied bins. They are then
        infinite if the underflow or the overflow has any weight.
        """
        found = Contents.from_uhi(source)
        histogram = cls(found.edges, clamp=found.clamp, variances=found.squares is not None)
        cells = CellSums(found.weights, found.squares)
        totals, body = state_of_sums(cells, histogram._edges, found.weighted, found.extremes)
        histogram._state = State(totals._replace(nan_count=found.nan_count).checked(), body)
        return histogram

    _from_uhi_ = from_uhi

    @property
    def underflow(self) -> float:
        """The total weight below the first edge. It is 0 with `clamp=True`."""
        weight: float = self._with_flow(self._state).weights[0].item()
        return weight

    @property
    def overflow(self) -> float:
        """The total weight above the last edge. It is 0 with `clamp=True`."""
        weight: float = self._with_flow(self._state).weights[-1].item()
        return weight

    def __repr__(self) -> str:
        edges = self._edges
        flow = self._with_flow(self._state).weights
        sides = (("underflow", flow[0]), ("overflow", flow[-1]))
        settings = f"bins={edges.size - 1}, range=({edges[0]!s}, {edges[-1]!s})"
        if self._clamp:
            settings += ", clamp=True"
        return self._repr(settings, *(f"{name} {weight:,}" for name, weight in sides if weight))

    def _block_size(self) -> int:
        return block_size(self._edges.size)

    def _thresholds_for(self, dtype: DType) -> Array:
        if dtype not in self._thresholds:
            exact.check_comparable(dtype, self._edges.dtype, "edges")
            self._thresholds[dtype] = edge_rules.bin_thresholds(self._edges, dtype)
        return self._thresholds[dtype]

    def _state_of(self, batch: Batch | RemoteBatch) -> State[CellSums]:
        if batch.totals.dtype is not None:
            self._thresholds_for(batch.totals.dtype)  # infinities alone must be comparable too
        return super()._state_of(batch)

    def _summarise(self, batch: Batch | RemoteBatch) -> CellSums:
        assert batch.totals.dtype is not None
        slots = CellSums.of(batch, self._thresholds_for(batch.totals.dtype), self._variances)
        if slots.weights.size == self._edges.size + 2:
            return slots.part(slice(-1))
        return slots.map(lambda sums: edge_rules.bins_from_slots(sums, self._edges.size - 1))

    def _combine(self, parts: list[tuple[Totals, CellSums]], totals: Totals) -> CellSums:
        combined = CellSums.zeros(self._edges.size + 1, totals, self._variances)
        for _, cells in parts:
            combined.merge(cells)
        return combined

    def _with_flow(self, state: State[CellSums]) -> CellSums:
        """The cells as they are shown: with the infinities, and clamped."""
        totals, body = state
        cells = self._combine([] if body is None else [(totals, body)], totals)
        for value, infinite in ((-math.inf, totals.minus), (math.inf, totals.plus)):
            if infinite.number:
                cell = np.searchsorted(self._thresholds_for(FLOAT64), value, "right")
                cells.merge(CellSums.of_infinite(infinite, totals), int(cell))
        return cells.map(_clamped) if self._clamp else cells

    def _bins(self, state: State[CellSums]) -> tuple[CellSums, Array]:
        return self._with_flow(state).map(lambda sums: sums[1:-1]), self._edges.copy()

    def _bins_with_flow(self, state: State[CellSums]) -> tuple[CellSums, Array]:
        return self._with_flow(state), self._edges

    def _new_curve(self, state: State[CellSums]) -> LinearCdf:
        totals, body = state
        assert totals.dtype is not None
        if totals.dtype.kind == "f":
            cuts = self._edges.astype(FLOAT64)
        else:
            cuts = self._thresholds_for(totals.dtype).astype(curve_lane(totals.dtype))
        if body is None:
            return LinearCdf(cuts[:0], np.zeros(1, totals.sum_dtype), totals)
        return LinearCdf(cuts, body.weights[: cuts.size + 1], totals)

    def _check_mergeable(self, other: Self) -> None:
        self._check_same("clamp", self._clamp, other._clamp)
        self._check_same("variances", self._variances, other._variances)
        exact.check_comparable(self._edges.dtype, other._edges.dtype, "other's edges")
        theirs, lowered, raised = exact.convert(other._edges, self._edges.dtype)
        if (lowered | raised).any() or not np.array_equal(theirs, to_lanes(self._edges)):
            raise OgiveValueError("other has different edges, and histograms merge only bin by bin")

    def _settings(self) -> Fields:
        return {"edges": self._edges, "clamp": self._clamp, "variances": self._variances}

    def _restore_settings(self, fields: Fields) -> None:
        edges = field(fields, "edges", np.ndarray)
        require(edges.size >= 2 and (edges[:-1] <= edges[1:]).all(), "the edges are wrong")
        Histogram.__init__(
            self,
            edges,
            clamp=field(fields, "clamp", bool),
            variances=field(fields, "variances", bool),
        )

    def _body_fields(self, body: CellSums) -> Fields:
        return body.to_fields()

    def _restore_body(self, fields: Fields, totals: Totals) -> CellSums:
        assert totals.dtype is not None
        cells = CellSums.from_fields(fields, self._edges.size + 1, totals, self._variances)
        try:
            reachable = self._thresholds_for(totals.dtype).size + 1
        except OgiveTypeError:
            reachable = 0
        require(not cells.weights[reachable:].any(), "the bins do not suit the values")
        return cells


def _check_edges(given: Any, name: str) -> Array:
    edges = edge_rules.check_edges(given, name)
    if not is_supported(edges.dtype):
        raise OgiveTypeError(
            f"{name} must hold numbers of at most 64 bits or times, not {edges.dtype}"
        )
    if edges.size < 2:
        raise OgiveValueError(f"{name} must have at least two edges, not {edges.size}")
    return edges


def _clamped(sums: Array) -> Array:
    sums[1] += sums[0]
    sums[-2] += sums[-1]
    sums[0] = sums[-1] = 0
    return sums
