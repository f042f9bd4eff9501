"""From a function's `bins` and `range`, and its data, to edges."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ogive.arrays import edges as edge_rules
from ogive.arrays import estimators, exact
from ogive.arrays.counting import finite_range
from ogive.arrays.dtypes import Array, DType, Number, as_array, integer_limits, is_time
from ogive.arrays.sources import Source

_UINT8 = np.dtype(np.uint8)


def binned_dtype(dtype: DType) -> DType:
    """Booleans are binned as the numbers 0 and 1."""
    return _UINT8 if dtype.kind == "b" else dtype


def choose_edges(
    values: Source, bins: Any, bounds: Any, weighted: bool, omit: bool, threads: int | None
) -> Array:
    """The edges of `np.histogram`."""
    dtype = binned_dtype(values.dtype)
    if not edge_rules.is_count(bins):
        return given_edges(bins, dtype, "bins")
    named = isinstance(bins, str)
    if named:
        estimators.check_name(bins, weighted)
    count = 1 if named else edge_rules.check_count(bins)
    ends = None if bounds is None else edge_rules.check_range(bounds)
    found = finite_range(values, omit, threads) if ends is None else None
    if named:
        edges_for = functools.partial(equal_bins, ends=ends, found=found, dtype=dtype)
        count = estimators.count_bins(bins, values, ends, edges_for, threads)
    return equal_bins(count, ends, found, dtype)


def given_edges(bins: Any, dtype: DType, name: str) -> Array:
    edges = edge_rules.check_edges(bins, name)
    exact.check_comparable(dtype, edges.dtype, name)
    return edges


def equal_bins(
    count: int,
    ends: tuple[Any, Any] | None,
    found: tuple[Number, Number] | None,
    dtype: DType,
    *,
    joint: bool = False,
) -> Array:
    """Edges between the `ends` of a given range, or else the extremes that were `found`, if any."""
    if ends is not None:
        edges = edge_rules.equal_edges(*ends, count, dtype, joint=joint)
        return edge_rules.covering(edges, *ends) if dtype.kind in "iu" else edges
    if is_time(dtype):
        # Times have whole edges, so each bin needs at least one tick.
        first, last = found or (0, 0)
        last = min(max(last, first + count), integer_limits(dtype)[1])
        low, high = as_array([min(first, last - count), last], dtype)
        return edge_rules.equal_edges(low, high, count, dtype)
    if found is None:
        return edge_rules.equal_edges(0, 1, count, dtype, joint=joint)
    edges = edge_rules.equal_edges(
        dtype.type(found[0]), dtype.type(found[1]), count, dtype, joint=joint
    )
    return edge_rules.covering(edges, *found) if type(found[0]) is int else edges
