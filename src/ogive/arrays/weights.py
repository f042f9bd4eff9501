"""Reading weights, and adding integer ones without silent overflow."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive.arrays import kernels
from ogive.arrays.dtypes import (
    FLOAT64,
    INT64,
    INT64_MAX,
    UINT64,
    Array,
    DType,
    Number,
    integer_limits,
)
from ogive.arrays.sources import Source


def check_weight_dtype(weights: Source) -> None:
    if weights.dtype.kind not in "biuf" or weights.dtype.itemsize > 8:
        raise OgiveTypeError(
            f"weights must be real numbers of at most 64 bits, not dtype {weights.dtype}"
        )


def read_weights(weights: Source, start: int, stop: int, *columns: Source) -> Array:
    """A block of weights as float32, float64, int64 or uint64.

    None may be missing, except beside a missing value in one of the `columns`.
    """
    block, present = weights.lanes(start, stop)
    if present is not None:
        for column in columns:
            lanes, known = column.lanes(start, stop)
            present = present | (lanes != lanes) | (False if known is None else ~known)
        if not present.all():
            raise OgiveValueError("weights has a missing value")
    return block.astype(INT64) if block.dtype == np.int32 else block


def check_not_negative(masses: Array) -> Number:
    """Refuse weights that are negative or not finite, and return the least."""
    lightest, heaviest, nans = kernels.extremes(masses)
    if nans or lightest < 0 or heaviest == math.inf:
        found = math.nan if nans else lightest if lightest < 0 else heaviest
        raise OgiveValueError(f"weights must be finite and not negative, but one is {found}")
    return lightest


def total_of(masses: Array) -> Number:
    """The sum of a block of weights that are not negative: exact, if they are integers."""
    if masses.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return float(masses.sum(dtype=FLOAT64))
    if kernels.extremes(masses)[1] * masses.size <= INT64_MAX:
        return int(masses.sum())
    upper, lower = _halves(masses)
    return (int(upper.sum()) << 32) + int(lower.sum())


def check_total_weight(total: Number) -> None:
    floats = isinstance(total, float)
    if total == math.inf if floats else total > INT64_MAX:
        raise OgiveOverflowError(
            f"the weights add up to more than {FLOAT64 if floats else INT64} holds"
        )


def sum_dtype(weights: Source | None) -> DType:
    """int64, uint64 for such weights, or float64 for float weights."""
    if weights is not None and weights.dtype.kind == "f":
        return FLOAT64
    return UINT64 if weights is not None and weights.dtype == UINT64 else INT64


def sum_exactly(count: Callable[[Array | None], Array], masses: Array | None, size: int) -> Array:
    """`count(masses)`, as Python integers if `size` such weights could overflow int64."""
    if masses is None or masses.dtype.kind == "f":
        return count(masses)
    low, high, _ = kernels.extremes(masses)
    if not masses.size or max(-low, high) * size <= INT64_MAX:
        return count(masses.view(INT64))
    upper, lower = (count(half).astype(object) for half in _halves(masses))
    sums: Array = upper * 2**32 + lower
    return sums


def narrowed(sums: Array, dtype: DType) -> Array:
    """Totals of `sum_exactly` in their `sum_dtype`."""
    if sums.dtype == object and sums.size:
        low, high = integer_limits(dtype)
        if sums.min() < low or sums.max() > high:
            raise OgiveOverflowError(f"the weights in one bin add up to more than {dtype} holds")
    return sums.astype(dtype, copy=False)


def _halves(integers: Array) -> tuple[Array, Array]:
    """The high and low 32 bits as int64, so that a block of either sums without overflow."""
    return (integers >> 32).astype(INT64), (integers & 0xFFFFFFFF).astype(INT64)
