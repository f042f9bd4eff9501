"""Bin edges: checking given ones, computing equal ones, and turning them into thresholds."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import exact
from ogive.arrays.dtypes import (
    EXACT_IN_FLOAT64,
    FLOAT64,
    INT64,
    Array,
    DType,
    is_missing,
    is_time,
    to_lanes,
)
from ogive.arrays.intake import take_in_small

MAX_BINS = 1 << 28
# Within these, computing equal edges can neither overflow nor underflow, even in float32.
_TAME_LOW, _TAME_HIGH = 1e-25, 1e37
_SEQUENCES = (list, tuple)
_TIMES = (np.datetime64, np.timedelta64)


def is_count(bins: Any) -> bool:
    """Whether `bins` is meant as a number of bins rather than as edges."""
    return type(bins) is int or not (isinstance(bins, _SEQUENCES) or np.ndim(bins))


def check_count(bins: Any, least: int = 1, name: str = "bins") -> int:
    try:
        count = operator.index(bins)
    except TypeError as error:
        raise OgiveTypeError(f"{name} must be an integer here, not {bins!r}") from error
    if count < least:
        wanted = "positive" if least == 1 else f"at least {least}"
        raise OgiveValueError(f"{name} must be {wanted}, not {count}")
    if count > MAX_BINS:
        raise OgiveValueError(f"{name} is {count:,}, and the limit is {MAX_BINS:,}")
    return count


def check_total(counts: Iterable[int]) -> None:
    """Refuse a result with too many bins over all its axes."""
    counts = list(counts)
    if (total := math.prod(counts)) > MAX_BINS:
        product = " x ".join(f"{count:,}" for count in counts) + " = " if len(counts) > 1 else ""
        raise OgiveValueError(
            f"there would be {product}{total:,} bins, and the limit is {MAX_BINS:,}"
        )


def check_edges(bins: Any, name: str = "bins") -> Array:
    """A copy of the given edges, which must be in order."""
    edges = take_in_small(bins, name)
    if edges.ndim != 1:
        raise OgiveValueError(f"{name} must be 1d, when an array, not of shape {edges.shape}")
    if edges.size > MAX_BINS + 1:
        check_total([edges.size - 1])
    real = edges.dtype.kind == "O" and all(isinstance(edge, Real | Decimal) for edge in edges)
    if edges.dtype.kind not in "biufmM" and not real:
        raise OgiveTypeError(f"{name} must hold real numbers or times, not dtype {edges.dtype}")
    if edges.size < 2 or np.count_nonzero(edges[:-1] <= edges[1:]) < edges.size - 1:
        if is_missing(edges).any():
            raise OgiveValueError(f"{name} has an edge that is NaN or missing")
        if edges.size > 1:
            raise OgiveValueError(f"{name} must increase monotonically, when an array")
    return edges.copy()


def check_range(bounds: Any) -> tuple[Any, Any]:
    """The two ends of a range, each a Python number or a NumPy scalar."""
    try:
        low, high = bounds
    except (TypeError, ValueError) as error:
        kind = OgiveTypeError if isinstance(error, TypeError) else OgiveValueError
        raise kind(f"range must be a pair (low, high), not {bounds!r}") from error
    low, high = _range_end(low), _range_end(high)
    times = isinstance(low, _TIMES) or isinstance(high, _TIMES)
    if times:
        exact.check_comparable(np.asarray(low).dtype, np.asarray(high).dtype, "range")
    if low > high:
        raise OgiveValueError(f"max must be larger than min in range, which is ({low}, {high})")
    is_finite: Any = np.isfinite if times else math.isfinite
    if not (is_finite(low) and is_finite(high)):
        raise OgiveValueError(f"supplied range of [{low}, {high}] is not finite")
    return low, high


def _range_end(end: Any) -> Any:
    # Python numbers stay so: NumPy lets them take the data's precision.
    if type(end) is float:
        return end
    if type(end) is int:
        if abs(end) > sys.float_info.max:
            raise OgiveValueError("range has an end that is too large for float64")
        return end if -(2**63) <= end < 2**64 else float(end)
    array = take_in_small(end, "range")
    if array.ndim or array.dtype.kind not in "biufmM":
        raise OgiveTypeError(f"range must hold two real numbers or times, not {end!r}")
    return int(array) if array.dtype.kind == "b" else array[()]


def equal_edges(low: Any, high: Any, count: int, dtype: DType, *, joint: bool = False) -> Array:
    """NumPy's edges for `count` equal bins of data of this dtype, or the right ones if it fails.

    Those of a `joint` histogram follow `np.histogramdd`: their dtype is the ends' alone, and they
    may repeat.
    """
    if is_time(dtype) or isinstance(low, _TIMES):
        edges = _time_edges(low, high, count, dtype)
    else:
        if low == high:
            low, high = low - 0.5, high + 0.5
        edges = spaced(low, high, count, None if joint else dtype)
    if np.count_nonzero(edges[:-1] < edges[1:]) != count:
        if is_missing(edges).any():
            raise OgiveValueError(
                f"range ({low}, {high}) is more than the data's {edges.dtype} holds"
            )
        if not joint or (edges[:-1] > edges[1:]).any():
            raise collapsed(low, high, count, edges.dtype)
    return edges


def collapsed(low: Any, high: Any, count: int, dtype: DType) -> ValueError:
    return OgiveValueError(
        f"Too many bins for data range. Cannot create {count} finite-sized bins of "
        f"{dtype} between {low} and {high}."
    )


def covering(edges: Array, low: Any, high: Any) -> Array:
    """Move an outer edge out by one float, if it was rounded inwards from a 64-bit integer."""
    for position, end, outwards in ((0, low, -math.inf), (-1, high, math.inf)):
        is_large = isinstance(end, int | np.integer) and abs(int(end)) > EXACT_IN_FLOAT64
        if is_large and (int(end) - int(edges[position])) * outwards > 0:
            edges[position] = np.nextafter(edges[position], outwards)
    return edges


@functools.lru_cache(maxsize=256)
def _edge_types(low: type, high: type, dtype: DType | None) -> tuple[DType, DType]:
    """The dtype that NumPy computes equal edges in, and the one that it returns them in."""
    working = np.result_type(low(0), high(0), 1.0)
    result = working if dtype is None else np.result_type(low(0), high(0), dtype)
    return working, result if result.kind == "f" else FLOAT64


def spaced(low: Any, high: Any, count: int, dtype: DType | None = FLOAT64) -> Array:
    """`np.linspace` as `np.histogram` calls it, but sooner and without its overflow."""
    working, result = _edge_types(low.__class__, high.__class__, dtype)
    start, stop = float(low), float(high)
    tame = start > -_TAME_HIGH and stop < _TAME_HIGH and stop - start > _TAME_LOW
    if tame and working.itemsize <= 8:
        first, last = working.type(low), working.type(high)
        edges = np.arange(count + 1, dtype=working)
        edges *= (last - first) / count
        edges += first
        edges[-1] = last
        return edges.astype(result, copy=False)
    with np.errstate(all="ignore"):
        edges = np.linspace(low, high, count + 1, dtype=result)
        if not np.isfinite(edges).all():
            edges = (np.linspace(start / 4, stop / 4, count + 1) * 4).astype(result)
            edges[0], edges[-1] = start, stop
    return np.where(np.isfinite(edges), edges, np.nan)


def whole_edges(low: int, high: int, count: int, lane: DType) -> Array:
    """Equal edges from `low` to `high`, each rounded up to an integer."""
    step, rest = divmod(high - low, count)
    index = np.arange(count + 1, dtype=np.uint64)
    offsets = index * np.uint64(step) + (index * np.uint64(rest) + np.uint64(count - 1)) // count
    edges: Array = offsets + np.uint64(low % 2**64)
    return edges.view(lane)


def _time_edges(low: Any, high: Any, count: int, dtype: DType) -> Array:
    for end in (low, high):
        exact.check_comparable(dtype, np.asarray(end).dtype, "range")
    unit = np.result_type(low, high, dtype)
    ticks = []
    for end in (low, high):
        converted, lowered, raised = exact.convert(np.array([end]), unit)
        if lowered[0] or raised[0]:
            raise OgiveValueError(f"range has the end {end}, which {unit} cannot hold")
        ticks.append(int(converted[0]))
    first, last = ticks
    return whole_edges(first, last if last > first else first + count, count, INT64).view(unit)


def bin_thresholds(edges: Array, dtype: DType) -> Array:
    """Thresholds whose slot `i + 1` is bin `i`, with the last bin closed.

    There are fewer than edges if the type has no value beyond the last ones.
    """
    if edges.dtype == dtype and dtype.kind == "f" and _TAME_LOW < abs(edges[-1]) < _TAME_HIGH:
        same = edges.copy()
        same[-1] = np.nextafter(edges[-1], np.inf)
        return same
    opening = exact.thresholds(edges[:-1], dtype)
    return to_lanes(np.concatenate([opening, exact.thresholds(edges[-1:], dtype, strict=True)]))


def bins_from_slots(slots: Array, bins: int) -> Array:
    """The underflow, each bin and the overflow, from sums by the slots of `bin_thresholds`."""
    if slots.size == bins + 3:
        return slots[:-1]
    return np.concatenate([slots[:-1], np.zeros(bins + 3 - slots.size, slots.dtype)])
