"""The extremes and moments of each channel that a MatMul reads."""

from __future__ import annotations

import numpy as np

from ogive.arrays.dtypes import Array


class Channels:
    """Four numbers for each place on a tensor's last axis.

    A `Calibrator` would keep a histogram of 16 KB for each, which is a gigabyte for BERT.
    """

    def __init__(self, width: int) -> None:
        self.count = 0
        # A range always holds zero.
        self.lows = np.zeros(width)
        self.highs = np.zeros(width)
        self._sums = np.zeros(width)
        self._squares = np.zeros(width)

    def observe(self, tensor: Array) -> None:
        """Add a batch, without the rows that hold NaN or an infinity."""
        rows = tensor.reshape(-1, self.lows.size)
        lows = rows.min(axis=0, initial=0)
        highs = rows.max(axis=0, initial=0)
        if not (np.isfinite(lows).all() and np.isfinite(highs).all()):
            self.observe(rows[np.isfinite(rows).all(axis=1)])
            return
        self.count += len(rows)
        self.lows = np.minimum(self.lows, lows)
        self.highs = np.maximum(self.highs, highs)
        self._sums += rows.sum(axis=0, dtype=np.float64)
        self._squares += np.einsum("ij,ij->j", rows, rows, dtype=np.float64)

    def extremes(self, factors: Array | None) -> tuple[float, float]:
        """Those of the whole tensor, once each channel is divided by its factor."""
        divisors = 1 if factors is None else factors
        return float((self.lows / divisors).min()), float((self.highs / divisors).max())

    @property
    def reaches(self) -> Array:
        """Each channel's largest magnitude."""
        return np.maximum(-self.lows, self.highs)

    @property
    def means(self) -> Array:
        return self._sums / max(self.count, 1)

    @property
    def variances(self) -> Array:
        variances: Array = np.maximum(self._squares / max(self.count, 1) - self.means**2, 0)
        return variances
