"""What the histogram classes do alike with their bins."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Generic

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import FLOAT64, Array, as_array, is_time
from ogive.distributions.base import BaseDistribution, Body, State
from ogive.distributions.batches import Batch, RemoteBatch
from ogive.distributions.cell_sums import CellSums
from ogive.distributions.uhi import Axis, Contents


class BaseHistogram(BaseDistribution[Body], Generic[Body]):
    """A distribution that is read as bins. It satisfies UHI's plotting and saving protocols."""

    _variances: bool
    _clamp = False

    @abstractmethod
    def _bins(self, state: State[Body]) -> tuple[CellSums, Array]:
        """Fresh arrays of what each bin holds, and of the edges."""

    @abstractmethod
    def _bins_with_flow(self, state: State[Body]) -> tuple[CellSums, Array]:
        """`_bins`, with a cell before them for what lies under the edges, and one after."""

    @property
    def edges(self) -> Array:
        """A copy of the bin edges.

        Bin `i` holds `edges[i] <= x < edges[i + 1]`. The last bin also includes its upper edge.
        """
        return self._bins(self._state)[1]

    def to_numpy(self) -> tuple[Array, Array]:
        """Return copies of `(counts, edges)`, in the form that `np.histogram` returns.

        The counts are int64, or float64 if any weight was a float.
        """
        cells, edges = self._bins(self._state)
        return cells.weights, edges

    def variances(self, flow: bool = False) -> Array | None:
        """Return the sum of the squared weights in each bin, for error bars.

        For weighted data, the result is None unless you passed `variances=True` to the constructor.
        `flow=True` includes the underflow and the overflow.
        """
        state = self._state
        cells = self._cells(state, flow)
        if cells.squares is None and not state.totals.weighted:
            return cells.weights.astype(FLOAT64)
        return cells.squares

    @property
    def kind(self) -> str:
        """Always "COUNT", which tells UHI plotting libraries that the bins hold sums of weights."""
        return "COUNT"

    @property
    def axes(self) -> tuple[Axis]:
        """A tuple of one axis, for UHI. The axis is a sequence of each bin's `(low, high)`."""
        return (Axis(self.edges),)

    def values(self, flow: bool = False) -> Array:
        """Return the weight in each bin. `flow=True` includes the underflow and the overflow."""
        return self._cells(self._state, flow).weights

    def counts(self, flow: bool = False) -> Array | None:
        """Return the effective number of values in each bin, `values() ** 2 / variances()`.

        Without weights, these are the plain counts. The result is None if `variances()` is None.
        """
        state = self._state
        weights, squares = self._cells(state, flow)
        if not state.totals.weighted:
            return weights
        if squares is None:
            return None
        ratios: Array = np.divide(weights, squares, out=np.zeros(weights.size), where=squares > 0)
        ratios *= weights
        return ratios

    def _to_uhi_(self) -> dict[str, Any]:
        """This histogram in UHI's saving schema, which `uhi.io` writes as JSON, zip or HDF5."""
        state = self._state
        totals = state.totals
        cells, edges = self._bins_with_flow(state)
        extremes = None
        # Infinities and clamped values cannot be told from the others in their cells.
        is_hidden = self._clamp or totals.minus.number or totals.plus.number
        if (
            totals.dtype is not None
            and not is_hidden
            and is_time(totals.dtype) == is_time(edges.dtype)
        ):
            extremes = as_array([totals.low, totals.high], totals.dtype)
        return Contents(
            edges, *cells, totals.weighted, totals.nan_count, self._clamp, extremes
        ).to_uhi()

    def _to_boost_histogram_(self) -> Any:
        """What `boost_histogram.Histogram(self)` calls."""
        import boost_histogram as bh

        return bh.Histogram._from_uhi_(self._to_uhi_())

    def _cells(self, state: State[Body], flow: bool) -> CellSums:
        return (self._bins_with_flow if flow else self._bins)(state)[0]

    def _check_same(self, name: str, mine: object, theirs: object) -> None:
        if mine != theirs:
            raise OgiveValueError(f"other has {name}={theirs}, and cannot merge with {name}={mine}")


class SelfRangingHistogram(BaseHistogram[Body], Generic[Body]):
    """Its bins follow the values, so only infinities are outside them."""

    def _state_of(self, batch: Batch | RemoteBatch) -> State[Body]:
        # Times must be in the finer unit before they are counted: cells in different units do not
        # nest. The unit only ever gets finer, so reading it without the lock is safe.
        held = self._state.totals
        if held.dtype is not None and is_time(held.dtype) and held.dtype != batch.totals.dtype:
            batch = batch.converted(held.merged(batch.totals).dtype or held.dtype)
        return super()._state_of(batch)

    def _bins_with_flow(self, state: State[Body]) -> tuple[CellSums, Array]:
        totals = state.totals
        bins, edges = self._bins(state)
        cells = bins.map(lambda sums: np.pad(sums, 1))
        cells.merge(CellSums.of_infinite(totals.minus, totals), 0)
        cells.merge(CellSums.of_infinite(totals.plus, totals), edges.size)
        return cells, edges
