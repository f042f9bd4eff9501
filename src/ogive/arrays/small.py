"""A short path for calls on small NumPy arrays, where Python would take most of the time.

Checked edges are kept with their tables, for the next call that has the same ones. Each function
gives None for whatever is unusual or wrong, and its caller's general path then answers or raises.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ogive import _core
from ogive._support.errors import OgiveError
from ogive.arrays import edges as edge_rules
from ogive.arrays import exact, kernels
from ogive.arrays.choosing import equal_bins
from ogive.arrays.dtypes import INT32, INT64, PLAIN_DTYPES, Array, DType, to_lanes, value_dtype

# A kept locator holds the GIL, which for this many values is some tens of microseconds.
MOST_VALUES = 1 << 15
# With these, the edges and tables that are kept take under 16 MB in all.
MOST_EDGES = 1 << 11
_KEPT = 32
_TABLE_CELLS = 1 << 13
_PLAIN_NUMBERS = frozenset({int, float, np.float32, np.float64, np.int32, np.int64})
_BUCKET_DTYPES: dict[object, DType] = {
    spelling: dtype
    for dtype in (INT32, INT64, np.dtype(np.uint8), np.dtype(np.uint16))
    for spelling in (dtype, dtype.name, dtype.type)
}
_SPELLINGS = frozenset(map(type, _BUCKET_DTYPES))


class _Bins(NamedTuple):
    edges: Array
    locator: _core.Locator


def histogram(a: Any, bins: Any, bounds: Any, threads: Any) -> tuple[Array, Array] | None:
    """`ogive.histogram` with no other arguments."""
    if not _is_small(a, threads):
        return None
    if type(bins) is not int:
        if not _are_few_edges(bins):
            return None
        kept = _given_bins(bins.tobytes(), bins.dtype, a.dtype)
    elif not 0 < bins < MOST_EDGES:
        return None
    elif bounds is None:
        return _in_own_range(a, bins)
    elif type(bounds) in (tuple, list) and len(bounds) == 2:
        low, high = bounds
        if type(low) not in _PLAIN_NUMBERS or type(high) not in _PLAIN_NUMBERS:
            return None
        # The two zeros are equal as keys, but the last edge keeps the sign of its own.
        kept = _equal_bins(bins, low, high, a.dtype, not high and math.copysign(1, high))
    else:
        return None
    if kept is None:
        return None
    edges, locator = kept
    counts = np.empty(len(edges) - 1, INT64)
    locator.count_bins(to_lanes(a), counts)
    return counts, edges.copy()


def buckets(x: Any, boundaries: Any, side: Any, dtype: Any, threads: Any) -> Array | None:
    """`ogive.bucketize` with no `out`."""
    if not (_is_small(x, threads) and _are_few_edges(boundaries) and type(side) is str):
        return None
    wanted = _BUCKET_DTYPES.get(dtype) if type(dtype) in _SPELLINGS else None
    if wanted is None or len(boundaries) >> 8 * wanted.itemsize:
        return None
    if x.ndim != 1 and not (x.ndim and x.flags.c_contiguous):
        return None
    locator = _bucket_locator(boundaries.tobytes(), boundaries.dtype, x.dtype, side)
    if locator is None:
        return None
    found = np.empty(x.shape, wanted)
    locator.find_slots(to_lanes(x), len(boundaries), found)
    return found


def forget() -> None:
    """Drop what is kept, whose tables belong to the build that made them."""
    for cache in (_equal_bins, _given_bins, _bucket_locator):
        cache.cache_clear()


def _is_small(values: Any, threads: Any) -> bool:
    return (
        type(values) is np.ndarray
        and 0 < values.size <= MOST_VALUES
        and values.dtype in PLAIN_DTYPES
        and (threads is None or (type(threads) is int and threads > 0))
    )


def _are_few_edges(edges: Any) -> bool:
    return (
        type(edges) is np.ndarray
        and edges.ndim == 1
        and 1 < len(edges) <= MOST_EDGES
        and edges.dtype in PLAIN_DTYPES
    )


def _in_own_range(a: Array, count: int) -> tuple[Array, Array] | None:
    """Such edges seldom come again, so nothing is kept."""
    lanes = to_lanes(a)
    low, high, nans = kernels.extremes(lanes)
    if nans or not -math.inf < low <= high < math.inf:
        return None
    dtype = value_dtype(a.dtype)
    edges = equal_bins(count, None, (low, high), dtype)
    slots = kernels.count_slots(lanes, edge_rules.bin_thresholds(edges, dtype))
    return edge_rules.bins_from_slots(slots, count)[1:-1], edges


@functools.lru_cache(_KEPT, typed=True)
def _equal_bins(count: int, low: Any, high: Any, stored: DType, _zero_sign: float) -> _Bins | None:
    dtype = value_dtype(stored)
    try:
        return _bins_of(equal_bins(count, edge_rules.check_range((low, high)), None, dtype), dtype)
    except OgiveError:
        return None


@functools.lru_cache(_KEPT)
def _given_bins(data: bytes, edge_dtype: DType, stored: DType) -> _Bins | None:
    try:
        return _bins_of(
            edge_rules.check_edges(np.frombuffer(data, edge_dtype)), value_dtype(stored)
        )
    except OgiveError:
        return None


def _bins_of(edges: Array, dtype: DType) -> _Bins | None:
    thresholds = edge_rules.bin_thresholds(edges, dtype)
    if thresholds.size < edges.size:
        return None
    return _Bins(edges, _core.Locator(thresholds, _TABLE_CELLS))


@functools.lru_cache(_KEPT)
def _bucket_locator(
    data: bytes, edge_dtype: DType, stored: DType, side: str
) -> _core.Locator | None:
    if side not in ("left", "right"):
        return None
    try:
        limits = edge_rules.check_edges(np.frombuffer(data, edge_dtype))
    except OgiveError:
        return None
    thresholds = exact.thresholds(limits, value_dtype(stored), strict=side == "left")
    return _core.Locator(thresholds, _TABLE_CELLS)
