"""`ogive.binned_statistic`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import edges as edge_rules
from ogive.arrays import per_bin
from ogive.arrays.adapters import is_dask, is_on_device
from ogive.arrays.backend import Backend, Buckets
from ogive.arrays.choosing import equal_bins, finite_range, given_edges
from ogive.arrays.cpu import CpuBackend
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import FLOAT64, INT64, Array, from_lanes, is_supported, is_time
from ogive.arrays.intake import (
    is_instance,
    is_tensor,
    rounded_if_exotic,
    take_in,
    take_in_small,
    unsupported,
)
from ogive.arrays.sources import Source

_STATISTICS = ("count", "sum", "mean", "std", "min", "max", "median")
# A backend finds these where the values lie. The others need the values in this process.
_FROM_SUMS = ("sum", "mean")


class BinnedStatisticResult(NamedTuple):
    """What `binned_statistic` returns, under SciPy's names."""

    statistic: Any
    bin_edges: Any
    binnumber: Any


def binned_statistic(
    x: Any,
    values: Any,
    statistic: str | Callable[[Any], Any] = "mean",
    bins: Any = 10,
    range: Any = None,
    *,
    threads: int | None = None,
) -> BinnedStatisticResult:
    """A statistic of the `values` in each bin of `x`, as `scipy.stats.binned_statistic` gives it.

    It returns `(statistic, bin_edges, binnumber)`. A value's `binnumber` is 0 below the edges,
    `i + 1` in bin `i`, and `len(bin_edges)` above them or for NaN. The last bin is closed.

    Args:
        x: Numbers or times in one dimension. A tensor gives tensors, on its own device.
        values: One number for each of `x`, or several such rows, which give a row of results each.
        statistic: "count", "sum", "mean", "std", "min", "max", "median", or a function of one
            bin's values. An empty bin has a count and a sum of 0, and is otherwise NaN.
        bins: A number of equal bins, or ascending edges.
        range: The outer edges of equal bins; by default, the extremes of `x`.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    Examples:
        >>> import ogive
        >>> x, values = [1, 1, 2, 5, 7], [1.0, 1.0, 2.0, 1.5, 3.0]
        >>> ogive.binned_statistic(x, values, "sum", bins=2).statistic
        array([4. , 4.5])
    """
    statistic = _check_statistic(statistic)
    backend = backend_for(x, "x", None, threads)
    if not is_supported(backend.values.dtype):
        raise unsupported(backend.values, "x")
    if len(backend.values.shape) != 1:
        raise OgiveValueError(f"x must be 1d, not of shape {backend.values.shape}")
    backend.line_up(None, _one_for_each)
    edges = _edges(backend, backend.on_host(bins, "bins"), backend.on_host(range, "range"))
    rows, shape = _rows_of(values, backend, statistic)
    is_from_sums = statistic in _FROM_SUMS and not any(map(_is_complex, rows))
    if is_from_sums and rows and type(backend) is CpuBackend:
        found, numbers = _in_one_pass(backend, rows, statistic, edges)
    else:
        elementwise = backend_for(x, "x", None, threads, elementwise=True)
        numbers = elementwise.find_buckets(_numbering(edges, backend.values), INT64, None)
        if statistic == "count":
            found = [_sums(backend, edges)] * len(rows)
        elif is_from_sums:
            sizes = _sums(backend, edges) if statistic == "mean" else 1
            found = [_divided(_sums(_weighted(x, row, threads), edges), sizes) for row in rows]
        else:
            codes = take_in_small(backend.on_host(numbers, "binnumber"), "binnumber")
            found = []
            for row in rows:
                _one_for_each(take_in(codes, "x"), take_in(row, "values"))
                found.append(per_bin.statistic_of(statistic, row, codes, edges.size - 1, threads))
    result = np.array(found).reshape(*shape, edges.size - 1)
    return BinnedStatisticResult(backend.deliver(result), backend.deliver(edges), numbers)


def _check_statistic(statistic: Any) -> str | Callable[[Any], Any]:
    """NumPy's own functions for the named statistics stand for their names."""
    if callable(statistic):
        for name in _STATISTICS[1:]:
            if statistic is getattr(np, name):
                return name
    elif not isinstance(statistic, str) or statistic not in _STATISTICS:
        raise OgiveValueError(
            f"invalid statistic {statistic!r}; use a function, or one of {', '.join(_STATISTICS)}"
        )
    checked: str | Callable[[Any], Any] = statistic
    return checked


def _edges(backend: Backend[Any], bins: Any, bounds: Any) -> Array:
    """SciPy's, which are worked out in float64 and then take the precision of float data."""
    dtype = backend.values.dtype
    precision = dtype if dtype.kind == "f" else FLOAT64
    if not edge_rules.is_count(bins) and len(bins) == 1:
        bins = bins[0]
    if not edge_rules.is_count(bins):
        edges = given_edges(bins, dtype, "bins")
        if edges.size < 2:
            raise OgiveValueError(f"bins must have at least two edges, not {edges.size}")
        if is_time(dtype):
            return edges
        with np.errstate(over="ignore", under="ignore"):
            rounded = edges.astype(precision)
        # Integers beyond float64's stay as they are, since integer data can tell them apart.
        are_integers = dtype.kind != "f" and edges.dtype.kind in "iu"
        return edges if are_integers and rounded.tolist() != edges.tolist() else rounded
    count = edge_rules.check_count(bins)
    if isinstance(bounds, list | tuple | np.ndarray) and np.shape(bounds) == (1, 2):
        bounds = bounds[0]
    ends = None if bounds is None else edge_rules.check_range(bounds)
    found = finite_range(backend, False, "x", "") if ends is None else None
    if is_time(dtype):
        return equal_bins(count, ends, found, dtype)
    low, high = ends or found or (0, 1)
    if isinstance(low, np.datetime64 | np.timedelta64):
        raise OgiveTypeError(f"range has times, and x has dtype {dtype}")
    edges = edge_rules.equal_edges(float(low), float(high), count, precision)
    return edge_rules.covering(edges, low, high) if dtype.kind in "iu" else edges


def _numbering(edges: Array, x: Source) -> Buckets:
    """The buckets whose numbers are SciPy's. They differ from `digitize`'s on the last edge."""
    thresholds = edge_rules.bin_thresholds(edges, x.dtype)
    limits = from_lanes(thresholds, x.dtype) if is_time(x.dtype) else thresholds
    return Buckets(limits, "right", edges.size)


def _rows_of(
    values: Any, backend: Backend[Any], statistic: object
) -> tuple[list[Any], tuple[int, ...]]:
    """Each row of values, and the leading axes of the result. A missing value becomes NaN."""
    is_elsewhere = is_dask(values) or is_on_device(values)
    if statistic == "count" and (values is None or (is_elsewhere and values.ndim == 1)):
        return [None], ()
    if statistic in _FROM_SUMS and is_elsewhere and values.ndim == 1 and _is_real(values):
        return [_as_floats(values)], ()
    if values is None:
        raise OgiveTypeError('values may be None only for the statistic "count"')
    source = rounded_if_exotic(take_in(backend.on_host(values, "values"), "values"))
    if source.dtype.kind not in "biufc" and statistic != "count":
        raise OgiveTypeError(f"values must hold numbers, not dtype {source.dtype}")
    if len(source.shape) > 2:
        raise OgiveValueError(f"values must be 1d, or rows of such, not of shape {source.shape}")
    return list(np.atleast_2d(take_in_small(source, "values"))), source.shape[:-1]


def _is_real(values: Any) -> bool:
    return not values.is_complex() if is_tensor(values) else values.dtype.kind in "biuf"


def _as_floats(values: Any) -> Any:
    """Real values as floats, still on their device or lazy, with NaN where they are missing."""
    if is_tensor(values):
        return values if values.is_floating_point() else values.double()
    floats = values.astype(FLOAT64)
    if is_instance(floats, "dask.array", "Array"):
        return floats.map_blocks(np.ma.filled, np.nan, meta=np.empty(0))
    return floats


def _is_complex(values: Any) -> bool:
    return "complex" in str(values.dtype)


def _one_for_each(x: Source, values: Source) -> Source:
    if values.shape != x.shape:
        raise OgiveValueError(f"x has {x.size:,} elements, and values has {values.size:,} in a row")
    return values


def _weighted(x: Any, row: Any, threads: int | None) -> Backend[Any]:
    """Integers are summed as floats, since a sum that overflows int64 may have a mean."""
    if isinstance(row, np.ndarray) and row.dtype.kind != "f":
        row = row.astype(FLOAT64)
    backend = backend_for(x, "x", row, threads, weights_name="values")
    backend.line_up(None, _one_for_each)
    return backend


def _sums(backend: Backend[Any], edges: Array) -> Array:
    return np.asarray(backend.on_host(backend.sum_by_bin(edges, None), "sums"), FLOAT64)


def _in_one_pass(
    backend: CpuBackend, rows: list[Any], statistic: object, edges: Array
) -> tuple[list[Array], Any]:
    """The sums or the means of each row, and the bins' numbers."""
    x = backend.values
    numbers = np.empty(x.size, INT64)
    found = []
    for row in rows:
        terms = _one_for_each(x, take_in(row, "values"))
        sizes, sums = per_bin.number_and_sum(x, terms, edges, numbers, backend.threads)
        found.append(_divided(sums, sizes) if statistic == "mean" else sums)
    return found, backend.deliver(numbers)


def _divided(sums: Array, sizes: Array | int) -> Array:
    with np.errstate(invalid="ignore", under="ignore"):
        return sums / sizes
