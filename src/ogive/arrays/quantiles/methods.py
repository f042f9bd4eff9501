"""NumPy's definitions of a quantile: which ranks each needs, and how it blends their values.

The value at rank `r` is the least one with more than `r` of the weight at or below it, or else the
greatest. Without weights, that is element `r` of the sorted values.
"""

from __future__ import annotations

import enum
import math
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT64, INT64, Array, DType, from_lanes, is_time

# Hyndman and Fan's alpha and beta.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
WEIGHTED = ("inverted_cdf", "averaged_inverted_cdf")
SELECTING = ("inverted_cdf", "closest_observation", *_ROUNDINGS)
METHODS = (
    "linear",
    *WEIGHTED,
    "closest_observation",
    *_PLOTTING_POSITIONS,
    *_ROUNDINGS,
    "midpoint",
)
_HALF = np.array([0.5])


class OwnMethod(enum.StrEnum):
    """A method that no caller can name."""

    # The ranks are those of "midpoint", but `np.median` rounds their mean in its own way.
    MEDIAN = "median"


class Rule(NamedTuple):
    """A method, the quantiles that are wanted of it, and the dtype of the answers."""

    method: str
    q: Array  # flat, float64
    dtype: DType
    # What `q * (n - 1)` is rounded to, before a method goes on to a whole rank.
    position_dtype: DType = FLOAT64

    def ranks(self, total: Any) -> tuple[Array, Array | None]:
        """The ranks to look up, for a total weight or a column of them, and the blend.

        With a blend, all the lower ranks are followed by all the upper ones, and the blend is the
        share of the upper value. Ranks may lie past the end.
        """
        method, q = self.method, self.q
        if method in WEIGHTED:
            reaching, passing = _cdf_ranks(q, total)
            if method == "inverted_cdf":
                return reaching, None
            return np.concatenate([reaching, passing], -1), _HALF
        if method == "closest_observation":
            position = total * q - 1 - 0.5
            return np.maximum(np.floor(position) + (position % 2 != 1), 0).astype(INT64), None
        if method in _PLOTTING_POSITIONS:
            alpha, beta = _PLOTTING_POSITIONS[method]
            with np.errstate(under="ignore"):
                position = np.maximum(total * q + (alpha + q * (1 - alpha - beta)) - 1, 0)
        else:
            position = q * (total - 1.0)
        if method == "linear" or method in _PLOTTING_POSITIONS:
            lower = position.astype(INT64)
            return np.concatenate([lower, lower + 1], -1), position - lower
        position = position.astype(self.position_dtype, copy=False)
        if method in ("midpoint", OwnMethod.MEDIAN):
            return np.concatenate([np.floor(position), np.ceil(position)], -1).astype(INT64), _HALF
        return _ROUNDINGS[method](position).astype(INT64), None

    def slope(self, total: Array) -> Array:
        """The derivative of the blend with respect to `q`, between two ranks."""
        if self.method in _PLOTTING_POSITIONS:
            return total + 1.0 - sum(_PLOTTING_POSITIONS[self.method])
        return total - 1.0 if self.method == "linear" else np.zeros(total.shape)

    def answers(self, found: Array, blend: Array | None) -> Array:
        """The quantiles, from the lanes that were found at the `ranks`."""
        if blend is None:
            return from_lanes(found, self.dtype)
        if self.method == OwnMethod.MEDIAN:
            return _mean_of_two(found[:, :1], found[:, 1:], self.dtype)
        return kernels.interpolate(found, blend, self.dtype)


def _mean_of_two(lower: Array, upper: Array, dtype: DType) -> Array:
    """Half the sum, without its overflow. A time is cut towards zero."""
    if is_time(dtype):
        floor = (lower >> 1) + (upper >> 1) + (lower & upper & 1)
        return from_lanes(floor + ((lower ^ upper) & (floor < 0)), dtype)
    lower = lower.astype(dtype, copy=False)
    upper = upper.astype(dtype, copy=False)
    with np.errstate(all="ignore"):
        total = lower + upper
        return np.where(np.isinf(total), lower / 2 + upper / 2, total / 2)


def _cdf_ranks(q: Array, total: Any) -> tuple[Array, Array]:
    """The ranks where the cumulative weight reaches `q * total`, and where it passes that."""
    with np.errstate(under="ignore"):
        target = q * total
        if np.asarray(total).dtype.kind == "f":
            # The last weights may be too small to show in the total, and q = 1 must reach them.
            target = np.where(q == 1, np.inf, target)
            return np.nextafter(target, 0), target
    target = np.minimum(target, math.nextafter(2.0**63, 0))
    reaching, passing = np.maximum(np.ceil(target).astype(INT64) - 1, 0), target.astype(INT64)
    return np.where(q == 1, total, reaching), np.where(q == 1, total, passing)
