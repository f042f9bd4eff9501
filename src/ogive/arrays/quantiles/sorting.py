"""Values at ranks, by sorting copies of short slices, many at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT64, INT64, INT64_MAX, Array, integer_limits
from ogive.arrays.weights import check_not_negative, check_total_weight, total_of


class SortedRows:
    """Each row of lanes in order, without its NaNs and whatever is not `present`.

    `known` counts the values that are left and `total` weighs them. Each is a column, or one number
    for all the rows.
    """

    def __init__(self, rows: Array, present: Array | None, weights: Array | None) -> None:
        floats = rows.dtype.kind == "f"
        if present is not None:
            rows = np.where(present, rows, np.nan if floats else integer_limits(rows.dtype)[1])
        if floats and kernels.extremes(rows.reshape(-1))[2]:
            present = rows == rows
            # NumPy's vector sorts slow down, or give up, on NaN.
            rows = np.where(present, rows, np.inf)
        self.rows = len(rows)
        self.known: Any = rows.shape[1]
        if present is not None:
            self.known = np.count_nonzero(present, axis=1, keepdims=True)
        self.total: Any = self.known
        self._cumulative: Array | None = None
        if weights is None:
            self._values, self._last = np.sort(rows), self.known - 1
            return
        weights = _checked(weights if present is None else np.where(present, weights, 0))
        self._values, weights = sort_together(rows, weights)
        with np.errstate(over="ignore"):
            self._cumulative = np.cumsum(
                weights, 1, FLOAT64 if weights.dtype.kind == "f" else INT64
            )
        self.total = self._cumulative[:, -1:]
        if self.total.dtype == FLOAT64:
            check_total_weight(float(self.total.max()))
        self._last = rows.shape[1] - 1 - (weights[:, ::-1] > 0).argmax(axis=1, keepdims=True)

    def at(self, ranks: Array) -> Array:
        """The values at each row's ranks, or at the same ranks in every row."""
        if self._cumulative is not None:
            ranks = _count_at_most(self._cumulative, ranks)
        return _take_rows(self._values, np.minimum(ranks, self._last))


def sort_together(rows: Array, weights: Array) -> tuple[Array, Array]:
    """Each row in order, with its weights. Float weights of equal values keep their own order."""
    order = np.argsort(rows)
    ordered = _take_rows(rows, order)
    if weights.dtype.kind == "f" and not (rises := ordered[:, 1:] != ordered[:, :-1]).all():
        # Or the sums would depend on the processor's sort. This is quicker than a stable sort.
        bits = rows.shape[1].bit_length()
        order[:, 1:] += np.cumsum(rises, axis=1) << bits
        order.sort()
        order &= (1 << bits) - 1
    return ordered, _take_rows(weights, order)


def _checked(weights: Array) -> Array:
    check_not_negative(weights.reshape(-1))
    if weights.dtype.kind == "f":
        return weights
    if total_of(weights.reshape(-1)) > INT64_MAX:
        check_total_weight(max(map(total_of, weights)))
    return weights.view(INT64)


def _take_rows(rows: Array, positions: Array) -> Array:
    if positions.ndim == 1:
        return rows.take(positions, axis=1)
    if len(rows) > 1:
        positions = positions + np.arange(0, rows.size, rows.shape[1])[:, None]
    return rows.take(positions)


def _count_at_most(ascending: Array, limits: Array) -> Array:
    """`searchsorted` in every row at once."""
    if len(ascending) == 1:
        return ascending.reshape(-1).searchsorted(limits, "right")
    length = ascending.shape[1]
    count = np.zeros((len(ascending), limits.shape[-1]), INT64)
    for power in reversed(range(length.bit_length())):
        further = np.minimum(count + (1 << power), length)
        count = np.where(_take_rows(ascending, further - 1) <= limits, further, count)
    return count
