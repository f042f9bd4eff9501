"""`ogive.searchsorted` and `ogive.digitize`."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import exact, small
from ogive.arrays.adapters import has_own_backend
from ogive.arrays.backend import Backend, Buckets
from ogive.arrays.bucketize import check_side
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import EXACT_IN_FLOAT64, INT64, Array, from_lanes, is_missing, is_supported
from ogive.arrays.edges import MAX_BINS, check_edges
from ogive.arrays.intake import is_exotic, take_in, take_in_small, unsupported
from ogive.arrays.sources import Source

# A table of `a` costs a pass over it, which is repaid by one value for this many of its entries.
_ENTRIES_FOR_A_VALUE = 16
_ALWAYS_CHECKED = 4096


def digitize(x: Any, bins: Any, right: bool = False, *, threads: int | None = None) -> Any:
    """The number of each value's bin, as `np.digitize` gives it.

    Values and edges of different types compare exactly. NaN and missing values count as greater
    than every edge.

    Args:
        x: Values of any shape. A tensor gives a tensor, and a Dask collection a lazy one.
        bins: Edges that ascend or descend, none of them NaN.
        right: Whether a bin includes its greater edge, rather than its lesser one.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    Examples:
        >>> import ogive
        >>> ogive.digitize([0.2, 6.4, 3.0, 1.6], [0, 1, 2.5, 4, 10])
        array([1, 4, 3, 2])
    """
    side = "left" if right else "right"
    if (found := small.buckets(x, bins, side, INT64, threads)) is not None:
        return found
    backend = backend_for(x, "x", None, threads, elementwise=True)
    values = backend.values
    if values.dtype.kind == "c" or not (is_supported(values.dtype) or is_exotic(values)):
        raise unsupported(values, "x")
    given = take_in(backend.on_host(bins, "bins"), "bins")
    edges = take_in_small(given, "bins")
    descending = False
    are_ordered = edges.dtype.kind in "biufmM" or (edges.dtype.kind == "O" and is_exotic(given))
    if edges.ndim == 1 and edges.size > 1 and are_ordered:
        descending = bool(edges[0] > edges[-1])
        if descending:
            edges = edges[::-1]
        if (edges[:-1] > edges[1:]).any():
            raise OgiveValueError("bins must be monotonically increasing or decreasing")
    limits = check_edges(edges)
    if limits.size and backend.size != 0:
        exact.check_comparable(values.dtype, limits.dtype, "bins")
    return backend.find_buckets(Buckets(limits, side, limits.size, descending), INT64, None)


def searchsorted(
    a: Any,
    v: Any,
    side: Literal["left", "right"] = "left",
    sorter: Any = None,
    *,
    threads: int | None = None,
) -> Any:
    """Where each of `v` would go in `a` to keep it in order, as `np.searchsorted` gives it.

    Numbers of different types compare exactly. NaN and missing values sort last.

    Args:
        a: Ascending values. If they are out of order, that is a ValueError, unless they are more
            than 4,096 and over 16 times as many as `v`: a few searches never read all of `a`.
        v: Values of any shape. A tensor gives a tensor, and a Dask collection a lazy one.
        side: "left" counts the entries of `a` below a value, and "right" those at or below it.
        sorter: The positions that put `a` in order, as `np.argsort` gives them.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    Examples:
        >>> import ogive
        >>> ogive.searchsorted([11, 12, 13, 14, 15], [-10, 20, 12, 13])
        array([0, 5, 1, 2])
    """
    check_side(side)
    if sorter is None and (found := small.buckets(v, a, side, INT64, threads)) is not None:
        return found
    backend = backend_for(v, "v", None, threads, elementwise=True)
    # If `v` is only a number or the like, it is `a` that decides where the result goes.
    home = backend
    if has_own_backend(a) and not has_own_backend(v):
        home = backend_for(a, "a", None, threads, elementwise=True)
    ordered = _entries(take_in(home.on_host(a, "a"), "a"))
    order = None if sorter is None else _check_sorter(home.on_host(sorter, "sorter"), ordered.size)
    has_kernels = is_supported(ordered.dtype) and is_supported(backend.values.dtype)
    if has_kernels and ordered.size and backend.size != 0:
        exact.check_comparable(backend.values.dtype, ordered.dtype, "a")
    if not has_kernels or not _repays_a_table(ordered.size, backend):
        wanted = take_in(backend.on_host(v, "v"), "v")
        return home.deliver(_bisect_source(ordered, wanted, side, order))
    found = backend.find_buckets(_buckets(ordered, side, order), INT64, None)
    return found if home is backend else home.deliver(np.asarray(found))


def _entries(a: Source) -> Array:
    """All of `a`, with NaN or NaT where it is missing."""
    if len(a.shape) != 1:
        raise OgiveValueError(f"a must be 1d, not of shape {a.shape}")
    entries = take_in_small(a, "a")
    became_floats = entries.dtype.kind == "f" and a.dtype.kind != "f"
    if became_floats and (np.abs(entries) >= EXACT_IN_FLOAT64).any():
        raise OgiveValueError(
            "a has integers beyond 2**53 and missing values; leave out the missing"
        )
    return entries


def _check_sorter(sorter: Any, size: int) -> Array:
    try:
        order = take_in_small(sorter, "sorter")
    except OgiveValueError as error:
        raise OgiveTypeError(str(error)) from error
    if order.ndim != 1 or order.dtype.kind not in "iu":
        raise OgiveTypeError("sorter must be 1d, and hold integers")
    if order.size != size:
        raise OgiveValueError(f"sorter has {order.size:,} positions, and a has {size:,} values")
    return order.astype(np.intp, copy=False)


def _repays_a_table(entries: int, backend: Backend[Any]) -> bool:
    if entries > MAX_BINS:
        return False
    if backend.size is None or entries <= _ALWAYS_CHECKED:
        return True
    return entries <= _ENTRIES_FOR_A_VALUE * backend.size


def _buckets(ordered: Array, side: str, order: Array | None) -> Buckets:
    if order is not None:
        if order.size and (order.min() < 0 or order.max() >= order.size):
            raise OgiveValueError("sorter has a position that is out of range")
        ordered = ordered[order]
    known = ordered[: ordered.size - np.count_nonzero(is_missing(ordered))]
    if is_missing(known[:1]).any() or not (known[:-1] <= known[1:]).all():
        raise OgiveValueError("a must be in ascending order, with any NaN last; or give a sorter")
    return Buckets(known.copy(), side, known.size if side == "left" else ordered.size)


def _bisect_source(ordered: Array, wanted: Source, side: str, order: Array | None) -> Array:
    if not wanted.size:
        return np.empty(wanted.shape, INT64)
    values, present = wanted.read(0, wanted.size)
    try:
        found = _bisect(ordered, values.astype(wanted.dtype, copy=False), side, order)
        if present is not None:
            found[~present] = _place_of_missing(ordered, side, order)
    except TypeError as error:
        raise OgiveTypeError(f"v cannot be compared with a: {error}") from error
    except ValueError as error:
        raise OgiveValueError(str(error)) from error
    return found.astype(INT64, copy=False).reshape(wanted.shape)


def _place_of_missing(ordered: Array, side: Any, order: Array | None) -> int:
    dtype = ordered.dtype
    if dtype.kind not in "fmM":
        return ordered.size
    nothing = np.array(np.nan if dtype.kind == "f" else "NaT", dtype)
    return int(ordered.searchsorted(nothing, side, order))


def _bisect(ordered: Array, wanted: Array, side: Any, order: Array | None) -> Array:
    """NumPy's binary search, with `wanted` rounded to the dtype of `ordered` in a known way."""
    dtype = ordered.dtype
    if wanted.dtype == dtype or not (is_supported(dtype) and is_supported(wanted.dtype)):
        return ordered.searchsorted(wanted, side, order)
    is_known = ~is_missing(wanted)
    lanes, lowered, raised = exact.convert(wanted[is_known], dtype)
    # NumPy would widen all of `ordered` to the lanes' type, so narrow integers are clipped.
    if dtype.itemsize < lanes.itemsize:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        raised = raised | (lanes < low)
        lowered = (lowered | (lanes > high)) & ~raised
        lanes = lanes.clip(low, high)
    near = from_lanes(lanes, dtype)
    is_after = ~raised if side == "right" else lowered
    found = np.full(wanted.size, _place_of_missing(ordered, side, order))
    found[is_known] = np.where(
        is_after,
        ordered.searchsorted(near, "right", order),
        ordered.searchsorted(near, "left", order),
    )
    return found
