"""The occupied buckets of a `LogHistogram`."""

from __future__ import annotations

from typing import NamedTuple

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.distributions import log_counting, log_refining, log_scale
from ogive.distributions.batches import Batch, RemoteBatch
from ogive.distributions.cell_sums import CellSums


class Buckets(NamedTuple):
    """Ascending keys, each with some weight. Empty buckets take no room."""

    scale: int
    keys: Array
    cells: CellSums
    sum: float

    @staticmethod
    def of(batch: Batch | RemoteBatch, scale: int, variances: bool) -> Buckets:
        """The buckets of a batch, at this scale or at 0, whichever is higher."""
        scale = max(scale, 0)
        squares = variances and batch.totals.weighted
        if isinstance(batch, Batch):
            floats = log_counting.as_floats(batch.values, max(-batch.totals.low, batch.totals.high))
            weights = [batch.weights, batch.squares()] if squares else [batch.weights]
            sums, total = log_counting.count(floats, weights, scale)
        else:
            sums = log_refining.count(batch, scale, squares)
            total = batch.weighted_sum()
        return Buckets.of_sums(scale, sums, total, variances)

    @staticmethod
    def of_sums(scale: int, sums: log_counting.Sums, total: float, variances: bool) -> Buckets:
        """The last of the sums are the squares: counts are their own."""
        keys, columns = sums
        squares = columns[-1].astype(FLOAT64, copy=False) if variances else None
        return Buckets(scale, keys, CellSums(columns[0], squares), total)

    @property
    def is_zero(self) -> bool:
        """Whether there is nothing but zero, which is the same at every scale."""
        return self.keys.size == 1 and not self.keys[0]

    def at(self, scale: int) -> Buckets:
        """The same, at a scale that is no higher."""
        if scale == self.scale or self.is_zero:
            return self._replace(scale=scale)
        keys = log_scale.coarsened(self.keys, self.scale - scale)
        return self._with(scale, log_counting.sum_by_key(keys, self._columns()), self.sum)

    def within(self, most: int | None) -> Buckets:
        """The same, at the highest scale at which no more than `most` bins span them."""
        steps = 0
        while most is not None and self.scale - steps > log_scale.COARSEST:
            if log_scale.bin_count(self.keys, steps) <= most:
                break
            steps += 1
        return self.at(self.scale - steps)

    def merged(self, other: Buckets) -> Buckets:
        """Both together. They have one scale."""
        sums = log_counting.merged((self.keys, self._columns()), (other.keys, other._columns()))
        return self._with(self.scale, sums, self.sum + other.sum)

    def _columns(self) -> list[Array]:
        return [column for column in self.cells if column is not None]

    def _with(self, scale: int, sums: log_counting.Sums, total: float) -> Buckets:
        return Buckets.of_sums(scale, sums, total, self.cells.squares is not None)
