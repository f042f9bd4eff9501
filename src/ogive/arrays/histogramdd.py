"""`ogive.histogramdd` and `ogive.histogram2d`."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import check_threads
from ogive.arrays import edges as edge_rules
from ogive.arrays import exotic
from ogive.arrays.choosing import binned_dtype, equal_bins, finite_range, given_edges
from ogive.arrays.cpu import CpuBackend
from ogive.arrays.density import as_density
from ogive.arrays.dtypes import FLOAT64, Array, DType, is_supported, is_time
from ogive.arrays.intake import (
    check_nan_policy,
    frame_columns,
    is_exotic,
    is_frame,
    like_input,
    rounded_if_exotic,
    take_in,
    unsupported,
)
from ogive.arrays.joint import sum_by_cell
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.weights import check_weight_dtype


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
    *,
    nan_policy: Literal["omit"] | None = None,
    threads: int | None = None,
) -> tuple[Any, list[Any]]:
    """Count points in a grid, and return `(hist, edges)` as `np.histogramdd` does.

    Each coordinate is binned by the rule of `histogram`. A point with a NaN is in no cell. `hist`
    is float64, as NumPy's is; counts and integer weights are summed exactly and rounded once.

    Args:
        sample: An `(N, D)` array, tensor or data frame, or a sequence of `D` columns.
        bins: A number of equal bins for all dimensions, or for each a number or ascending edges.
        range: For each dimension, the outer edges of equal bins, or None for its extremes.
        density: Divide each cell by its volume and by the total that fell in any cell.
        weights: One for each point.
        nan_policy: "omit" finds each range from that dimension's finite values.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    Examples:
        >>> import ogive
        >>> hist, edges = ogive.histogramdd([[0, 1, 1], [5, 5, 9]], bins=2)
        >>> hist
        array([[1., 0.],
               [1., 1.]])
        >>> edges
        [array([0. , 0.5, 1. ]), array([5., 7., 9.])]
    """
    columns = _columns_of(sample)
    hist, edges = _histogram(columns, bins, range, density, weights, nan_policy, threads)
    first = sample[0] if isinstance(sample, list | tuple) and sample else sample
    return like_input(hist, first), [like_input(each, first) for each in edges]


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
    *,
    nan_policy: Literal["omit"] | None = None,
    threads: int | None = None,
) -> tuple[Any, Any, Any]:
    """`histogramdd` of two columns, returning `(hist, x_edges, y_edges)` as `np.histogram2d` does.

    `x` runs along the first axis of `hist`. More than two `bins` are edges for both dimensions.

    Examples:
        >>> import ogive
        >>> hist, x_edges, y_edges = ogive.histogram2d([0, 1, 1], [5, 5, 9], bins=2)
        >>> hist
        array([[1., 0.],
               [1., 1.]])
    """
    columns = {"x": take_in(x, "x"), "y": take_in(y, "y")}
    if not edge_rules.is_count(bins) and len(bins) not in (1, 2):
        bins = [bins, bins]
    hist, edges = _histogram(columns, bins, range, density, weights, nan_policy, threads)
    return like_input(hist, x), like_input(edges[0], x), like_input(edges[1], x)


def _columns_of(sample: Any) -> dict[str, Source]:
    """Each coordinate, under the name that errors give it."""
    if is_frame(sample):
        parts = [column for _, column in frame_columns(sample, "sample")]
    elif isinstance(sample, list | tuple) and sample and not edge_rules.is_count(sample[0]):
        parts = list(sample)
    else:
        whole = take_in(sample, "sample")
        if len(whole.shape) > 2:
            raise OgiveValueError(f"sample must have the shape (N, D), not {whole.shape}")
        if isinstance(whole, ArraySource) and not whole.shape:
            whole = whole.viewed(
                whole.array[None], None if whole.mask is None else whole.mask[None]
            )
        parts = (
            whole.split_columns()
            if isinstance(whole, ArraySource) and len(whole.shape) == 2
            else [whole]
        )
    if not parts:
        raise OgiveValueError("sample has no dimensions")
    names = (f"dimension {index} of sample" for index, _ in enumerate(parts))
    return {name: take_in(part, name) for name, part in zip(names, parts, strict=True)}


def _histogram(
    named: dict[str, Source],
    bins: Any,
    bounds: Any,
    density: bool | None,
    given_weights: Any,
    nan_policy: Any,
    threads: int | None,
) -> tuple[Array, list[Array]]:
    omit = check_nan_policy(nan_policy)
    check_threads(threads)
    weights = None if given_weights is None else take_in(given_weights, "weights")
    _check_columns(named if weights is None else {**named, "weights": weights})
    columns = list(named.values())
    plans = _check_bins(bins, columns)
    if bounds is None:
        bounds = [None] * len(columns)
    elif len(bounds) != len(columns):
        raise OgiveValueError(f"range must have one entry per dimension: {len(columns)} of them")
    if weights is not None:
        weights = rounded_if_exotic(weights)
        check_weight_dtype(weights)
    if not all(is_supported(column.dtype) for column in columns):
        return exotic.joint_histogram(columns, plans, bounds, density, weights, omit)
    edges = []
    for (name, column), plan, limits in zip(named.items(), plans, bounds, strict=True):
        if isinstance(plan, int):
            ends = None if limits is None else edge_rules.check_range(limits)
            found = None
            if ends is None:
                found = finite_range(CpuBackend(column, None, threads), omit, name)
            dtype = _joint_dtype(column, columns) if ends is None else column.dtype
            plan = equal_bins(plan, ends, found, dtype, joint=True)
        edges.append(plan)
    hist = sum_by_cell(columns, weights, edges, threads).astype(FLOAT64, copy=False)
    return as_density(hist, edges) if density else hist, edges


def _check_columns(named: dict[str, Source]) -> None:
    first_name, first = next(iter(named.items()))
    for name, column in named.items():
        if not is_supported(column.dtype) and not is_exotic(column):
            raise unsupported(column, name)
        if len(column.shape) != 1:
            raise OgiveValueError(f"{name} must be 1d, not of shape {column.shape}")
        if column.size != first.size:
            raise OgiveValueError(
                f"{first_name} and {name} must have the same length, "
                f"not {first.size} and {column.size}"
            )


def _check_bins(bins: Any, columns: list[Source]) -> list[int | Array]:
    """For each dimension, a number of bins or edges."""
    if edge_rules.is_count(bins):
        bins = [bins] * len(columns)
    elif len(bins) != len(columns):
        raise OgiveValueError(
            f"bins must have one entry for each of the {len(columns)} dimensions, not {len(bins)}"
        )
    plans: list[int | Array] = []
    for index, (each, column) in enumerate(zip(bins, columns, strict=True)):
        name = f"bins[{index}]"
        if not edge_rules.is_count(each):
            plans.append(given_edges(each, column.dtype, name))
        elif isinstance(each, float | np.floating) and each < 1:
            raise OgiveValueError(f"{name} must be positive, not {each}")
        else:
            plans.append(edge_rules.check_count(each, name=name))
    edge_rules.check_total(plan if isinstance(plan, int) else plan.size - 1 for plan in plans)
    return plans


def _joint_dtype(column: Source, columns: list[Source]) -> DType:
    """NumPy puts the columns in one array first, and its edges follow that array's dtype."""
    if is_time(column.dtype):
        return column.dtype
    return np.result_type(
        *{binned_dtype(each.dtype) for each in columns if not is_time(each.dtype)}
    )
