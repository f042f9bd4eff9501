"""`ogive.histogram`."""

from __future__ import annotations

import warnings
from numbers import Number
from typing import Any, Literal

import numpy as np

from ogive.arrays import edges as edge_rules
from ogive.arrays import exact
from ogive.arrays.counting import finite_range, sum_by_bin
from ogive.arrays.dtypes import FLOAT64, Array, as_array, integer_limits, is_supported, is_time
from ogive.arrays.intake import like_input, pair_up, take_in, take_in_small, unsupported
from ogive.arrays.parallel import check_threads
from ogive.arrays.sources import Source
from ogive.arrays.weights import check_weight_dtype

_UINT8 = np.dtype(np.uint8)


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    nan_policy: Literal["omit"] | None = None,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """Count the values of `a` in bins, and return `(counts, edges)` as `np.histogram` does.

    A value is in bin `i` exactly when `edges[i] <= x < edges[i + 1]`; the last bin is closed.
    The result is the same with any number of threads and on any instruction set.

    Args:
        a: An array, list, CPU tensor, or Arrow, pandas or polars column. A tensor gives tensors.
        bins: A number of equal bins, or ascending edges.
        range: The outer edges of equal bins; by default, the extremes of `a`.
        density: Divide each bin by its width and by the total that fell in any bin.
        weights: One for each value. Integers give exact int64 (or uint64) sums, or OverflowError.
            Floats are summed in float64 and rounded once to their dtype, float32 at least.
        nan_policy: "omit" finds the range from the finite values. Without it, a NaN, missing or
            infinite value is an error if the range has to be found. NaN is never in a bin.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.
    """
    if nan_policy is not None and nan_policy != "omit":
        raise ValueError(f'nan_policy must be None or "omit", not {nan_policy!r}')
    check_threads(threads)
    values, masses = pair_up(
        take_in(a, "a"), None if weights is None else take_in(weights, "weights")
    )
    if values.dtype.kind == "b":
        message = "Converting input from bool to uint8 for compatibility."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    if is_supported(values.dtype):
        edges = _choose_edges(values, bins, range, nan_policy == "omit", threads)
        if masses is not None and _is_exotic(masses):
            counts, _ = _ask_numpy(a, edges, None, weights, omit=True)
        else:
            if masses is not None:
                check_weight_dtype(masses)
            counts = sum_by_bin(values, masses, edges, threads)
    elif _is_exotic(values):
        counts, edges = _ask_numpy(a, bins, range, weights, omit=nan_policy == "omit")
    else:
        raise unsupported(values, "a")
    if density:
        counts = _density(counts, edges)
    if masses is not None and masses.dtype.kind == "f" and not density:
        with np.errstate(over="warn", under="ignore"):
            counts = counts.astype(masses.dtype, copy=False)
    return like_input(counts, a), like_input(edges, a)


def _is_exotic(source: Source) -> bool:
    """Whether these are numbers that no kernel takes."""
    if source.dtype.kind == "O":
        return all(isinstance(item, Number) for item in source.read(0, source.size)[0])
    return source.dtype.kind in "cf" and not is_supported(source.dtype)


def _choose_edges(values: Source, bins: Any, bounds: Any, omit: bool, threads: int | None) -> Array:
    dtype = _UINT8 if values.dtype.kind == "b" else values.dtype
    if not edge_rules.is_count(bins):
        edges = edge_rules.check_edges(bins)
        exact.check_comparable(dtype, edges.dtype, "bins")
        return edges
    count = edge_rules.check_count(bins)
    if bounds is not None:
        low, high = edge_rules.check_range(bounds)
        edges = edge_rules.equal_edges(low, high, count, dtype)
        return edge_rules.covering(edges, low, high) if dtype.kind in "iu" else edges
    found = finite_range(values, omit, threads)
    if is_time(dtype):
        # Times have whole edges, so each bin needs at least one tick.
        first, last = found or (0, 0)
        last = min(max(last, first + count), integer_limits(dtype)[1])
        low, high = as_array([min(first, last - count), last], dtype)
        return edge_rules.equal_edges(low, high, count, dtype)
    if found is None:
        return edge_rules.equal_edges(0, 1, count, dtype)
    edges = edge_rules.equal_edges(dtype.type(found[0]), dtype.type(found[1]), count, dtype)
    return edges if dtype.kind == "f" else edge_rules.covering(edges, *found)


def _density(counts: Array, edges: Array) -> Array:
    halving = 1.0
    if edges.dtype.kind in "biumM":
        # Unsigned differences cannot overflow.
        whole = edges.view(np.int64) if is_time(edges.dtype) else edges
        widths = np.diff(whole.astype(np.uint64)).astype(FLOAT64)
    else:
        with np.errstate(over="ignore"):
            widths = np.diff(edges).astype(FLOAT64)
        if np.isinf(widths).any():
            widths, halving = np.diff(edges.astype(FLOAT64) / 2), 0.5
    total = counts.sum(dtype=FLOAT64 if counts.dtype.kind in "iu" else None)
    with np.errstate(over="ignore", under="ignore"):
        density = counts / widths
        lost = (np.abs(density) == np.inf) | ((density == 0) & (counts != 0))
        if (lost & (widths > 0) & (widths < np.inf)).any():
            density, total = counts / total / widths, 1  # NumPy's order leaves the range here
        result: Array = density / total * halving
    return result


def _ask_numpy(a: Any, bins: Any, bounds: Any, weights: Any, omit: bool) -> tuple[Array, Array]:
    """For objects, complex numbers and long doubles, which no kernel takes."""
    values = take_in_small(a, "a").ravel()
    masses = None if weights is None else take_in_small(weights, "weights").ravel()
    if masses is not None and masses.dtype.kind in "biuf" and masses.itemsize < 8:
        masses = masses.astype(FLOAT64 if masses.dtype.kind == "f" else np.int64)
    if not edge_rules.is_count(bins):
        bins = edge_rules.check_edges(bins)
    if omit:
        keep = values == values
        if edge_rules.is_count(bins) and not is_time(values.dtype):
            keep &= np.abs(values) != np.inf
        values, masses = values[keep], None if masses is None else masses[keep]
    return np.histogram(values, bins, bounds, weights=masses)
