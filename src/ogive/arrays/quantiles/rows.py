"""Values at ranks, in slices that are short enough to be searched in memory, many at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT64, INT64, INT64_MAX, Array, Number, integer_limits
from ogive.arrays.quantiles.query import Selector
from ogive.arrays.weights import check_not_negative, check_total_weight, total_of

# With no more values than this for each rank, NumPy's sorting networks are quicker.
_MOST_SORTED_FOR_A_RANK = 64
_FEWEST_RANKS_SORTED = 128


class RowSelector:
    """Each row of lanes, without its NaNs and whatever is not `present`."""

    def __init__(self, rows: Array, present: Array | None, weights: Array | None) -> None:
        self.rows: int = len(rows)
        self.length: int = rows.shape[1]
        self.known: int | Array = self.length
        # How many values at the start of each row are known, if the rest have been moved aside.
        self._sizes: Array | None = None
        floats = rows.dtype.kind == "f"
        has_nan = floats and kernels.extremes(rows)[2] > 0
        if has_nan and present is None and weights is None:
            rows, self._sizes = kernels.pack_known(rows)
            self.known = self._sizes[:, None]
        elif has_nan:
            present = rows == rows if present is None else present & (rows == rows)
        if present is not None:
            # What is missing goes to the end, where no rank reaches it.
            rows = np.where(present, rows, np.inf if floats else integer_limits(rows.dtype)[1])
            weights = None if weights is None else np.where(present, weights, 0)
            self.known = np.count_nonzero(present, axis=1, keepdims=True)
        self.total: Number | Array = self.known
        if weights is not None:
            weights, self.total = _with_totals(weights)
        self._values, self._weights = rows, weights

    @staticmethod
    def of_tally(distinct: Array, counts: Array) -> RowSelector:
        """One row, in which each value is repeated as often as it was counted."""
        selector = RowSelector(distinct[None], None, counts[None])
        selector.length = int(counts.sum())
        selector.known = int(selector.total)
        return selector

    def at(self, ranks: Array) -> Array:
        rows, wanted = self._values, ranks.shape[-1]
        if self._weights is None and type(self.known) is not int:
            ranks = np.minimum(ranks, self.known - 1)
        dense = rows.shape[1] <= _MOST_SORTED_FOR_A_RANK * wanted
        if self._weights is not None or not dense or self.rows * wanted < _FEWEST_RANKS_SORTED:
            starts = None if self._sizes is None else np.arange(0, rows.size, self.length)
            return kernels.select_ranks(rows, self._weights, ranks, starts, self._sizes)
        ordered, ranks = np.sort(rows), np.minimum(ranks, rows.shape[1] - 1)
        found: Array = (
            ordered.take(ranks, 1) if ranks.ndim == 1 else np.take_along_axis(ordered, ranks, 1)
        )
        found += 0  # which zero a sort puts first depends on the processor
        return found


def _with_totals(weights: Array) -> tuple[Array, Number | Array]:
    """The weights as int64 or float64, and each row's sum: a number, if there is only one."""
    check_not_negative(weights)
    if len(weights) == 1:
        total = total_of(weights)
        check_total_weight(total)
        return weights.astype(FLOAT64 if type(total) is float else INT64, copy=False), total
    if weights.dtype.kind == "f":
        with np.errstate(over="ignore"):
            totals = weights.sum(1, FLOAT64, keepdims=True)
        check_total_weight(float(totals.max()))
        return weights.astype(FLOAT64, copy=False), totals
    if total_of(weights) > INT64_MAX:
        check_total_weight(max(map(total_of, weights)))
    return weights.view(INT64), weights.sum(1, INT64, keepdims=True)


if TYPE_CHECKING:
    _CONFORMS: type[Selector] = RowSelector
