"""What the cells of a histogram hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.distributions.batches import Batch, RemoteBatch
from ogive.distributions.totals import Infinite, Totals
from ogive.formats.container import Fields, array_field, field, require


class CellSums(NamedTuple):
    """The weight in each cell and, if it is kept, the sum of squared weights."""

    weights: Array
    squares: Array | None

    @staticmethod
    def of(batch: Batch | RemoteBatch, thresholds: Array, variances: bool) -> CellSums:
        """One cell for each slot of the thresholds, and an empty one for NaN."""
        weights = batch.sum_by_slot(thresholds)
        if not variances:
            return CellSums(weights, None)
        if not batch.totals.weighted:
            return CellSums(weights, weights.astype(FLOAT64))
        return CellSums(weights, batch.sum_by_slot(thresholds, squares=True))

    @staticmethod
    def of_infinite(infinite: Infinite, totals: Totals) -> CellSums:
        return CellSums(np.array([infinite.weight], totals.sum_dtype), np.array([infinite.squares]))

    @staticmethod
    def zeros(size: int, totals: Totals, variances: bool) -> CellSums:
        return CellSums(np.zeros(size, totals.sum_dtype), np.zeros(size) if variances else None)

    def map(self, change: Callable[[Array], Array]) -> CellSums:
        with np.errstate(over="ignore"):
            return CellSums(
                change(self.weights), None if self.squares is None else change(self.squares)
            )

    def part(self, cells: slice) -> CellSums:
        return CellSums(self.weights[cells], None if self.squares is None else self.squares[cells])

    def merge(self, other: CellSums, start: int = 0) -> CellSums:
        """Add `other` into these cells, which no state holds yet."""
        stop = start + other.weights.size
        self.weights[start:stop] += other.weights
        if self.squares is not None and other.squares is not None:
            with np.errstate(over="ignore"):
                self.squares[start:stop] += other.squares
        return self

    def to_fields(self) -> Fields:
        return {"weights": self.weights, "squares": self.squares}

    @staticmethod
    def from_fields(fields: Fields, size: int, totals: Totals, variances: bool) -> CellSums:
        weights = array_field(fields, "weights", (totals.sum_dtype,), size)
        require((weights >= 0).all() and weights.any(), "a bin's weight is wrong")
        held = sum(weights.tolist()) + totals.minus.weight + totals.plus.weight
        slack = totals.weight * 1e-6 if totals.sum_dtype == FLOAT64 else 0
        require(abs(held - totals.weight) <= slack, "the bins do not add up to the total")
        if not variances:
            field(fields, "squares", type(None))
            return CellSums(weights, None)
        squares = array_field(fields, "squares", (FLOAT64,), size)
        require((squares >= 0).all(), "a bin's variance is wrong")
        return CellSums(weights, squares)
