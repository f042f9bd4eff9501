"""`ogive.histogram` and `ogive.histogram_bin_edges`."""

from __future__ import annotations

import warnings
from typing import Any, Literal

import numpy as np

from ogive._support.parallel import check_threads
from ogive.arrays import edges as edge_rules
from ogive.arrays import exotic
from ogive.arrays.adapters import adapter_for
from ogive.arrays.choosing import choose_edges
from ogive.arrays.counting import sum_by_bin
from ogive.arrays.density import as_density
from ogive.arrays.dtypes import FLOAT64, Array, is_supported
from ogive.arrays.intake import (
    check_nan_policy,
    is_exotic,
    like_input,
    pair_up,
    take_in,
    unsupported,
)
from ogive.arrays.joint import sum_by_slice
from ogive.arrays.outputs import HistogramOutput
from ogive.arrays.sources import Source
from ogive.arrays.tiles import check_axes, spread_over
from ogive.arrays.weights import check_weight_dtype, sum_dtype


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    axis: int | tuple[int, ...] | None = None,
    nan_policy: Literal["omit"] | None = None,
    out: tuple[Any, Any] | None = None,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """Count the values of `a` in bins, and return `(counts, edges)` as `np.histogram` does.

    A value is in bin `i` exactly when `edges[i] <= x < edges[i + 1]`; the last bin is closed.
    The result is the same with any number of threads and on any instruction set.

    Args:
        a: An array, list, tensor, or Arrow, pandas or polars column. A tensor gives tensors, on
            its own device.
        bins: A number of equal bins, ascending edges, or the name of one of NumPy's estimators:
            "auto", "doane", "fd", "rice", "scott", "sqrt", "stone" or "sturges".
        range: The outer edges of equal bins; by default, the extremes of `a`.
        density: Divide each bin by its width and by the total that fell in any bin.
        weights: One for each value. Integers give exact int64 (or uint64) sums, or OverflowError.
            Floats are summed in float64 and rounded once to their dtype, float32 at least.
        axis: The axis or axes to count along, for a histogram of each slice that is left. The bins
            become the last axis, and all slices share one set of edges. `weights` may then have
            the shape of those axes.
        nan_policy: "omit" finds the range from the finite values. Without it, a NaN, missing or
            infinite value is an error if the range has to be found. NaN is never in a bin.
        out: A pair `(hist, edges)` of arrays or tensors, to overwrite and return. If the call
            raises, neither has changed.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.
    """
    if (adapter := adapter_for(a, weights)) is not None:
        found: tuple[Any, Any] = adapter.histogram(
            a,
            bins,
            range,
            density,
            weights,
            axis=axis,
            nan_policy=nan_policy,
            out=out,
            threads=threads,
        )
        return found
    omit = check_nan_policy(nan_policy)
    check_threads(threads)
    values, masses = _take_in(a, weights)
    output = None if out is None else HistogramOutput.checked(out, values, masses, bins)
    if axis is None:
        axes, slices = None, []
        flat, masses = pair_up(values, masses)
    else:
        axes, (flat, _) = check_axes(axis, len(values.shape)), pair_up(values, None)
        masses = None if masses is None else spread_over(masses, values.shape, axes)
        slices = [length for index, length in enumerate(values.shape) if index not in axes]
        if edge_rules.is_count(bins) and not isinstance(bins, str):
            edge_rules.check_total([*slices, edge_rules.check_count(bins)])
    if output is not None and values.resident is not None:
        output.check_request(bins, slices, FLOAT64 if density else sum_dtype(masses))
    edges = _edges(flat, bins, range, masses is not None, omit, threads)
    if slices:
        edge_rules.check_total([*slices, edges.size - 1])
    if output is not None:
        output.check_edges(edges, slices)
    rounded = masses.dtype if masses is not None and masses.dtype.kind == "f" else None
    if values.resident is not None:
        resident = (flat if axes is None else values).resident
        dtype = None if density else rounded
        found = resident.histogram(masses, edges, axes, density, output, dtype)
        return found[0], found[1]
    if not is_supported(values.dtype) or (masses is not None and is_exotic(masses)):
        counts = exotic.sum_by_slice(
            flat if axes is None else values, masses, edges, axes, edge_rules.is_count(bins), range
        )
    elif axes is None:
        counts = sum_by_bin(flat, masses, edges, threads)
    else:
        counts = sum_by_slice(values, masses, edges, axes, threads)
    if density:
        counts = as_density(counts, [edges])
    if output is not None:
        return output.write(counts, edges)
    if rounded is not None and not density:
        with np.errstate(over="warn", under="ignore"):
            counts = counts.astype(rounded, copy=False)
    return like_input(counts, a), like_input(edges, a)


def histogram_bin_edges(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    weights: Any = None,
    *,
    nan_policy: Literal["omit"] | None = None,
    threads: int | None = None,
) -> Any:
    """The edges that `histogram` returns for the same arguments, without the counts."""
    if (adapter := adapter_for(a, weights)) is not None:
        return adapter.histogram_bin_edges(
            a, bins, range, weights, nan_policy=nan_policy, threads=threads
        )
    omit = check_nan_policy(nan_policy)
    check_threads(threads)
    values, masses = pair_up(*_take_in(a, weights))
    return like_input(_edges(values, bins, range, masses is not None, omit, threads), a)


def _take_in(a: Any, weights: Any) -> tuple[Source, Source | None]:
    values, masses = take_in(a, "a"), None if weights is None else take_in(weights, "weights")
    if values.dtype.kind == "b":
        message = "Converting input from bool to uint8 for compatibility."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    if not is_supported(values.dtype) and not is_exotic(values):
        raise unsupported(values, "a")
    if masses is not None and not is_exotic(masses):
        check_weight_dtype(masses)
    return values, masses


def _edges(
    values: Source, bins: Any, bounds: Any, weighted: bool, omit: bool, threads: int | None
) -> Array:
    if is_supported(values.dtype):
        return choose_edges(values, bins, bounds, weighted, omit, threads)
    return exotic.edges(values, bins, bounds, weighted, omit)
