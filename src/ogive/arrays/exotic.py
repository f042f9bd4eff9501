"""Objects, complex numbers and long doubles, which no kernel takes, are passed on to NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

# Bound now, since a program may replace NumPy's functions with ogive's.
from numpy import histogram, histogram_bin_edges, histogramdd
from numpy import median as median
from numpy import nanmedian as nanmedian
from numpy import nanquantile as nanquantile
from numpy import quantile as quantile

from ogive._support.errors import OgiveValueError
from ogive.arrays import edges as edge_rules
from ogive.arrays import kernels
from ogive.arrays.backend import Backend
from ogive.arrays.dtypes import FLOAT64, INT64, Array, is_missing, is_supported, to_lanes
from ogive.arrays.intake import take_in_small
from ogive.arrays.quantiles.methods import OwnMethod
from ogive.arrays.sources import Source


class ExoticBins:
    """The `BinRule` of such values. NumPy needs its arguments again to count them."""

    def __init__(self, bins: Any, bounds: Any, weighted: bool, omit: bool) -> None:
        self.are_equal = edge_rules.is_count(bins)
        self.bounds = bounds
        self._bins = bins if self.are_equal else edge_rules.check_edges(bins)
        self._weighted = weighted
        self._omit = omit
        self.count: int | None = None
        if self.are_equal and not isinstance(bins, str):
            self.count = edge_rules.check_count(bins)

    def edges(self, backend: Backend[Any]) -> Array:
        if not self.are_equal:
            return np.asarray(self._bins)
        flat = take_in_small(backend.values, "a").ravel()
        if self._omit:
            flat = _finite(flat)
        return histogram_bin_edges(flat, self._bins, self.bounds, flat if self._weighted else None)


def sum_by_slice(
    values: Source,
    weights: Source | None,
    edges: Array,
    axes: tuple[int, ...] | None,
    equal: bool = False,
    bounds: Any = None,
) -> Array:
    """If the edges are `equal`, they came from `bounds`, or else from the finite extremes."""
    array = take_in_small(values, "a")
    all_weights = (
        np.ones(array.shape, INT64) if weights is None else take_in_small(weights, "weights")
    )
    if all_weights.dtype.kind in "biuf" and all_weights.itemsize < 8:
        all_weights = all_weights.astype(FLOAT64 if all_weights.dtype.kind == "f" else INT64)
    axes = tuple(range(array.ndim)) if axes is None else axes
    array, all_weights = (
        np.moveaxis(each, axes, range(-len(axes), 0)) for each in (array, all_weights)
    )
    bins = max(edges.size - 1, 0)
    counts = np.zeros((*array.shape[: array.ndim - len(axes)], bins), all_weights.dtype)
    if equal and bounds is None and not is_supported(values.dtype):
        bounds = _extremes(array.ravel())
    for index in np.ndindex(counts.shape[:-1]):
        row, row_weights = array[*index, ...], all_weights[*index, ...]
        known = row == row
        row, row_weights = row[known], row_weights[known]
        if is_supported(values.dtype):
            slots = np.empty(row.size, INT64)
            thresholds = edge_rules.bin_thresholds(edges, values.dtype)
            kernels.find_slots(to_lanes(row.astype(values.dtype)), thresholds, 0, slots)
            inside = (slots >= 1) & (slots <= bins)
            np.add.at(counts[index], slots[inside] - 1, row_weights[inside])
        else:
            # Given edges, NumPy would take differences of running sums.
            plan = bins if equal else edges
            counts[index], _ = histogram(row, plan, bounds, weights=row_weights)
    return counts


def joint_histogram(
    columns: list[Source],
    bins: list[Any],
    bounds: Any,
    density: bool | None,
    weights: Source | None,
    omit: bool,
) -> tuple[Array, list[Array]]:
    # NumPy compares these with edges of float64, so it must get them as it would have made them.
    arrays = [np.array(take_in_small(column, "sample").tolist()) for column in columns]
    if omit:
        bounds = [
            _extremes(x) if ends is None else ends for x, ends in zip(arrays, bounds, strict=True)
        ]
    all_weights = None if weights is None else take_in_small(weights, "weights")
    hist, found = histogramdd(arrays, bins, bounds, density, all_weights)
    return hist, list(found)


def buckets(values: Source, boundaries: Array, side: Any, missing: int) -> Array:
    array = take_in_small(values, "x")
    known = np.asarray(~is_missing(array))
    found = np.full(array.shape, missing)
    found[known] = boundaries.searchsorted(array[known], side)
    return found


def quantiles(
    values: Source, weights: Source | None, axes: tuple[int, ...], q: Array, method: Any, omit: bool
) -> Array:
    array = take_in_small(values, "a")
    all_weights = None if weights is None else take_in_small(weights, "weights")
    if not omit and array.dtype == object and is_missing(array).any():
        raise OgiveValueError(
            'a has NaN or missing values among its objects; pass nan_policy="omit"'
        )
    if isinstance(method, OwnMethod):
        return np.asarray((nanmedian if omit else median)(array, axes))
    ask = nanquantile if omit else quantile
    return np.asarray(ask(array, q, axes, method=method, weights=all_weights))


def _extremes(flat: Array) -> tuple[Any, Any]:
    finite = _finite(flat)
    return (finite.min(), finite.max()) if finite.size else (0, 1)


def _finite(flat: Array) -> Array:
    finite: Array = flat[(flat == flat) & (np.abs(flat) != np.inf)]
    return finite
