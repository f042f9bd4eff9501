"""Running sums that give the error of clipping a histogram's tail anywhere, in constant time."""

from __future__ import annotations

import numpy as np

from ogive.arrays.dtypes import Array


class Tail:
    """Sums over the first `i` bins, of `count * distance**p` from bin `i - 1`, in bins.

    They are built from sums of positive terms alone, so nothing cancels. Reverse the counts for
    the upper tail.
    """

    def __init__(self, counts: Array) -> None:
        self._weight = _running(counts)
        self._first = _running(self._weight[:-1])
        self._second = _running(2 * self._first[:-1] + self._weight[:-1])

    def squared(self, bins: Array, further: Array, variance: float = 0) -> Array:
        """The squared error of moving `bins` bins to `further` beyond the middle of the last."""
        weight = self._weight[bins]
        first = self._first[bins]
        error: Array = (
            self._second[bins] + further * (2 * first + further * weight) + variance * weight
        )
        return error

    def absolute(self, bins: Array, further: Array) -> Array:
        error: Array = self._first[bins] + further * self._weight[bins]
        return error


def _running(terms: Array) -> Array:
    return np.concatenate([[0], np.cumsum(terms)])


def first_least(errors: Array) -> int:
    """The place of the first error that ties with the least, to within rounding."""
    return int(np.argmax(errors <= errors.min() * (1 + 1e-11)))
