"""Exact comparison of mixed types, by rounding one side to the other's dtype in a known direction.

NumPy compares int64 with float64 by rounding the integer, and wraps times that overflow a unit.
"""

from __future__ import annotations

import math
import sys

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays.dtypes import (
    FLOAT64,
    INT64,
    Array,
    DType,
    integer_limits,
    is_time,
    lane_dtype,
    to_lanes,
    value_dtype,
)

_SECOND = 10**18
ATTOSECONDS = {
    "W": 604_800 * _SECOND,
    "D": 86_400 * _SECOND,
    "h": 3_600 * _SECOND,
    "m": 60 * _SECOND,
    **{
        unit: _SECOND // 1000**i for i, unit in enumerate(("s", "ms", "us", "ns", "ps", "fs", "as"))
    },
}
_MONTHS = {"Y": 12, "M": 1}


def check_comparable(dtype: DType, other: DType, name: str) -> None:
    """Refuse to mix numbers, datetimes and durations."""
    if (is_time(dtype) or is_time(other)) and dtype.kind != other.kind:
        raise OgiveTypeError(
            f"{name} of dtype {other} cannot be compared with values of dtype {dtype}"
        )


def convert(values: Array, dtype: DType) -> tuple[Array, Array, Array]:
    """The values in `dtype`'s lanes, with masks of those that were lowered and raised.

    No value of the lane type lies strictly between a value and its result. Times hold no NaT.
    """
    lane = lane_dtype(dtype)
    if values.dtype.kind == "b":
        values = values.astype(INT64)
    if is_time(dtype):
        return _convert_times(values, dtype)
    if values.dtype.kind == "O":
        return _convert_objects(values, lane)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        if lane.kind == "f":
            result = values.astype(lane)
            if values.dtype.kind == "f":
                return result, result < values, result > values
            back, back_lowered, _ = convert(result, values.dtype)
            wanted = to_lanes(values)
            return result, back < wanted, (back > wanted) | back_lowered
        low, high = integer_limits(lane)
        if values.dtype.kind == "f":
            values = values.astype(np.promote_types(values.dtype, FLOAT64))
            whole = np.floor(values)
            inside = (whole >= float(low)) & (whole < float(high + 1))
            result = np.where(inside, whole, 0).astype(lane)
            lowered = np.where(inside, whole < values, values > 0)
        else:
            inside = (values >= low) & (values <= high)
            result = values.astype(lane)
            lowered = values > high
        raised = ~inside & (values < 0)
        result[~inside & lowered] = high
        result[raised] = low
        return result, lowered, raised


def _convert_objects(values: Array, lane: DType) -> tuple[Array, Array, Array]:
    """Python's integers, fractions and decimals, which compare exactly with its floats."""
    floats = lane.kind == "f"
    low, high = (-sys.float_info.max, sys.float_info.max) if floats else integer_limits(lane)
    nearest = float if floats else math.floor
    near = [x if floats and abs(x) == math.inf else nearest(min(max(x, low), high)) for x in values]
    with np.errstate(over="ignore", under="ignore"):
        result = np.array(near, lane)
    held = result.astype(object)
    return result, held < values, held > values


def _convert_times(values: Array, dtype: DType) -> tuple[Array, Array, Array]:
    unchanged = np.zeros(values.shape, bool)
    (unit, count), (to_unit, to_count) = np.datetime_data(values.dtype), np.datetime_data(dtype)
    if value_dtype(values.dtype) == dtype or unit == "generic":
        return to_lanes(values).copy(), unchanged, unchanged
    table = _MONTHS if unit in _MONTHS else ATTOSECONDS
    if to_unit not in table:
        if dtype.kind == "m" or to_unit == "generic":
            raise OgiveTypeError(f"{values.dtype} has no exact length in {dtype}")
        if unit in _MONTHS:
            return _convert_times(values.astype("M8[D]"), dtype)
        floored = values.astype(dtype)
        return to_lanes(floored), floored.astype(values.dtype) < values, unchanged
    scaled = to_lanes(values).astype(object) * (table[unit] * count)
    tick = table[to_unit] * to_count
    result = np.clip(scaled // tick, *integer_limits(dtype))
    return result.astype(INT64), result * tick < scaled, result * tick > scaled


def successors(lanes: Array) -> Array:
    """The next representable value after each. The type's highest has none, and is left out."""
    if lanes.dtype.kind == "f":
        with np.errstate(over="ignore", under="ignore"):
            following: Array = np.nextafter(lanes[lanes < np.inf], np.inf)
            return following
    return lanes[lanes < np.iinfo(lanes.dtype).max] + 1


def brackets(lows: Array, highs: Array) -> Array:
    """Thresholds whose odd slots are these ascending ranges of lanes, with both ends inside."""
    after = successors(highs)
    both = np.empty(lows.size + after.size, lows.dtype)
    both[0::2], both[1::2] = lows, after
    return both


def thresholds(edges: Array, dtype: DType, *, strict: bool = False) -> Array:
    """For each ascending edge, the least lane value at or above it (above it, if `strict`).

    Edges that no value reaches are the last ones, and are left out.
    """
    if edges.dtype == dtype and not strict:
        return to_lanes(edges)
    result, lowered, raised = convert(edges, dtype)
    short = ~raised if strict else lowered
    moved = successors(result[short])
    positions = np.flatnonzero(short)
    result[positions[: moved.size]] = moved
    return result[: positions[moved.size]] if moved.size < positions.size else result
