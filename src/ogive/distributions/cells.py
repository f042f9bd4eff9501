"""Sums by bin, and what the histogram classes do with them alike."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT64, Array
from ogive.distributions.base import BaseDistribution, Body, State
from ogive.distributions.batches import Batch
from ogive.distributions.totals import Infinite, Totals
from ogive.distributions.uhi import Axis, Contents
from ogive.formats.container import Fields, array_field, field, require


class Cells(NamedTuple):
    """The weight in each cell and, if it is kept, the sum of squared weights."""

    weights: Array
    squares: Array | None

    @staticmethod
    def of(batch: Batch, thresholds: Array, variances: bool) -> Cells:
        """One cell for each slot of the thresholds, and an empty one for NaN."""
        weights = kernels.count_slots(batch.values, thresholds, batch.weights)
        if not variances:
            return Cells(weights, None)
        if not batch.totals.weighted:
            return Cells(weights, weights.astype(FLOAT64))
        return Cells(weights, kernels.count_slots(batch.values, thresholds, batch.squares()))

    @staticmethod
    def of_infinite(infinite: Infinite, totals: Totals) -> Cells:
        return Cells(np.array([infinite.weight], totals.sum_dtype), np.array([infinite.squares]))

    @staticmethod
    def zeros(size: int, totals: Totals, variances: bool) -> Cells:
        return Cells(np.zeros(size, totals.sum_dtype), np.zeros(size) if variances else None)

    def map(self, change: Callable[[Array], Array]) -> Cells:
        with np.errstate(over="ignore"):
            return Cells(
                change(self.weights), None if self.squares is None else change(self.squares)
            )

    def add(self, other: Cells, start: int = 0) -> None:
        """Add `other` into these cells, which no state holds yet."""
        stop = start + other.weights.size
        self.weights[start:stop] += other.weights
        if self.squares is not None and other.squares is not None:
            with np.errstate(over="ignore"):
                self.squares[start:stop] += other.squares

    def to_fields(self) -> Fields:
        return {"weights": self.weights, "squares": self.squares}

    @staticmethod
    def from_fields(fields: Fields, size: int, totals: Totals, variances: bool) -> Cells:
        weights = array_field(fields, "weights", (totals.sum_dtype,), size)
        require((weights >= 0).all() and weights.any(), "a bin's weight is wrong")
        held = sum(weights.tolist()) + totals.minus.weight + totals.plus.weight
        slack = totals.weight * 1e-6 if totals.sum_dtype == FLOAT64 else 0
        require(abs(held - totals.weight) <= slack, "the bins do not add up to the total")
        if not variances:
            field(fields, "squares", type(None))
            return Cells(weights, None)
        squares = array_field(fields, "squares", (FLOAT64,), size)
        require((squares >= 0).all(), "a bin's variance is wrong")
        return Cells(weights, squares)


class BaseHistogram(BaseDistribution[Body], Generic[Body]):
    """A distribution that is read as bins. It satisfies UHI's plotting and saving protocols."""

    _variances: bool

    @abstractmethod
    def _bins(self, state: State[Body]) -> tuple[Cells, Array]:
        """Fresh arrays of what each bin holds, and of the edges."""

    @abstractmethod
    def _contents(self) -> Contents:
        """The bins, with whatever lies under and over them."""

    @property
    def edges(self) -> Array:
        """A copy of the edges. Bin `i` holds `edges[i] <= x < edges[i + 1]`; the last is closed."""
        return self._bins(self._state)[1]

    def to_numpy(self) -> tuple[Array, Array]:
        """`(counts, edges)`, as copies. Counts are int64, or float64 after any float weight."""
        cells, edges = self._bins(self._state)
        return cells.weights, edges

    def variances(self) -> Array | None:
        """Each bin's sum of squared weights; None if there were weights and it was not kept.

        Pass `variances=True` to the constructor to keep it.
        """
        state = self._state
        cells, _ = self._bins(state)
        if cells.squares is None and not state.totals.weighted:
            return cells.weights.astype(FLOAT64)
        return cells.squares

    @property
    def kind(self) -> str:
        """UHI's word for bins that hold sums of weights."""
        return "COUNT"

    @property
    def axes(self) -> tuple[Axis]:
        """The one axis, as UHI has it: a sequence of each bin's `(low, high)`."""
        return (Axis(self.edges),)

    def values(self) -> Array:
        """The weight in each bin, as `to_numpy` gives it."""
        return self.to_numpy()[0]

    def counts(self) -> Array | None:
        """Each bin's effective number of values, `values() ** 2 / variances()`, if known."""
        state = self._state
        (weights, squares), _ = self._bins(state)
        if not state.totals.weighted:
            return weights
        if squares is None:
            return None
        ratios: Array = np.divide(weights, squares, out=np.zeros(weights.size), where=squares > 0)
        ratios *= weights
        return ratios

    def _to_uhi_(self) -> dict[str, Any]:
        """This histogram in UHI's saving schema, which `uhi.io` writes as JSON, zip or HDF5."""
        return self._contents().to_uhi()

    def _to_boost_histogram_(self) -> Any:
        """What `boost_histogram.Histogram(self)` and `hist.Hist(self)` call."""
        return self._contents().to_boost()

    def _check_same(self, name: str, mine: object, theirs: object) -> None:
        if mine != theirs:
            raise ValueError(f"other has {name}={theirs}, and cannot merge with {name}={mine}")
