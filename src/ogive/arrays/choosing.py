"""From a function's `bins` and `range`, and its data, to edges."""

from __future__ import annotations

import functools
import math
from typing import Any, Protocol

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays import edges as edge_rules
from ogive.arrays import estimators, exact
from ogive.arrays.backend import Backend
from ogive.arrays.dtypes import Array, DType, Number, as_array, integer_limits, is_time

_UINT8 = np.dtype(np.uint8)


def binned_dtype(dtype: DType) -> DType:
    """Booleans are binned as the numbers 0 and 1."""
    return _UINT8 if dtype.kind == "b" else dtype


class BinRule(Protocol):
    """A way to choose edges, whose arguments have been checked. NumPy and torch each have one."""

    @property
    def count(self) -> int | None:
        """The number of equal bins, if one was given."""

    def edges(self, backend: Backend[Any]) -> Array: ...


class NumpyBins:
    """The edges of `np.histogram`."""

    __slots__ = ("_dtype", "_ends", "_estimator", "_given", "_omit", "count")

    def __init__(self, bins: Any, bounds: Any, dtype: DType, weighted: bool, omit: bool) -> None:
        self._dtype = binned_dtype(dtype)
        self._omit = omit
        self._given: Array | None = None
        self._estimator: str | None = None
        self.count: int | None = None
        if not edge_rules.is_count(bins):
            self._given = given_edges(bins, self._dtype, "bins")
            return
        if isinstance(bins, str):
            estimators.check_name(bins, weighted)
            self._estimator = bins
        else:
            self.count = edge_rules.check_count(bins)
        self._ends = None if bounds is None else edge_rules.check_range(bounds)

    def edges(self, backend: Backend[Any]) -> Array:
        if self._given is not None:
            return self._given
        ends = self._ends
        found = finite_range(backend, self._omit) if ends is None else None
        count = self.count
        if count is None:
            assert self._estimator is not None
            edges_for = functools.partial(equal_bins, ends=ends, found=found, dtype=self._dtype)
            count = estimators.count_bins(self._estimator, backend, ends, edges_for)
        return equal_bins(count, ends, found, self._dtype)


def finite_range(
    backend: Backend[Any], omit: bool, name: str = "a", advice: str = ', or nan_policy="omit"'
) -> tuple[Number, Number] | None:
    """The extremes, or None if there are no values. Unless `omit`, all must be finite."""
    low, high, has_missing = backend.extremes(omit)
    if not omit and (has_missing or low == -math.inf or high == math.inf):
        cause = "NaN or missing values" if has_missing else "infinities"
        ends = "nan, nan" if has_missing else f"{low}, {high}"
        raise OgiveValueError(
            f"autodetected range of [{ends}] is not finite: {name} has {cause}. "
            f"Give a range{advice}."
        )
    return (low, high) if low <= high else None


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
        # Times have integer edges, so each bin needs at least one tick.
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
