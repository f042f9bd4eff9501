"""Which dtypes ogive takes, and which of the kernels' five types carries each."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
# A value as Python holds it exactly. Times are counts of their unit.
Number: TypeAlias = int | float

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
UINT64: DType = np.dtype(np.uint64)

_LANES = frozenset({FLOAT32, FLOAT64, INT32, INT64, UINT64})
# NumPy's numbers in native byte order, which need no more than `to_lanes`.
PLAIN_DTYPES = frozenset(np.dtype(code) for code in "bBhHiIlLqQefd")

INT64_MAX = 2**63 - 1
NOT_A_TIME = -(2**63)
# float64 holds every integer up to this size.
EXACT_IN_FLOAT64 = 2**53


def is_time(dtype: DType) -> bool:
    return dtype.kind in "mM"


def is_supported(dtype: DType) -> bool:
    """Whether the kernels can hold every value of this dtype."""
    return dtype.kind in "biufmM" and dtype.itemsize <= 8


@functools.lru_cache(maxsize=256)
def value_dtype(stored: DType) -> DType:
    """The dtype that values behave as: native byte order, and half precision as float32."""
    if stored.kind == "f" and stored.itemsize <= 8:
        return FLOAT64 if stored.itemsize == 8 else FLOAT32
    return np.dtype(stored.str[1:]) if is_supported(stored) else stored


@functools.lru_cache(maxsize=256)
def lane_dtype(dtype: DType) -> DType:
    """The kernel type that holds every value of `dtype` exactly."""
    if dtype.kind == "f":
        return value_dtype(dtype)
    if dtype.itemsize < 4 or (dtype.kind == "i" and dtype.itemsize == 4):
        return INT32
    return UINT64 if dtype.kind == "u" and dtype.itemsize == 8 else INT64


def to_lanes(values: Array) -> Array:
    """The values as the kernels take them, copied only if their type or layout needs it."""
    dtype = values.dtype
    if dtype in _LANES and values.flags.carray:
        return values
    if dtype.kind in "mM":
        values = values.astype(value_dtype(dtype), copy=False).view(INT64)
    values = values.astype(lane_dtype(dtype), order="C", copy=False)
    return values if values.flags.aligned else values.copy()


def from_lanes(lanes: Array, dtype: DType) -> Array:
    """Undo `to_lanes`."""
    return lanes.view(dtype) if is_time(dtype) else lanes.astype(dtype, copy=False)


def as_array(numbers: list[Number], dtype: DType) -> Array:
    """Exact Python numbers as an array of `dtype`."""
    return from_lanes(np.array(numbers, lane_dtype(dtype)), dtype)


def integer_limits(dtype: DType) -> tuple[int, int]:
    """The least and greatest value of an integer or time dtype."""
    if is_time(dtype):
        return NOT_A_TIME + 1, INT64_MAX
    info = np.iinfo(dtype)
    return int(info.min), int(info.max)


def is_missing(values: Array) -> Array:
    """Where the values are NaN or NaT."""
    missing: Array = values != values
    return missing
