"""`ogive.quantile`."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from ogive._support import upward
from ogive._support.errors import OgiveTypeError, OgiveValueError, warn_caller
from ogive.arrays import exotic
from ogive.arrays.adapters import is_differentiated
from ogive.arrays.backend import Backend
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import FLOAT64, INT64, Array, DType, is_missing, is_supported, is_time
from ogive.arrays.intake import (
    check_nan_policy,
    is_exotic,
    rounded_if_exotic,
    take_in,
    take_in_small,
    unsupported,
)
from ogive.arrays.outputs import Output
from ogive.arrays.quantiles.fractions import check_fractions
from ogive.arrays.quantiles.methods import METHODS, SELECTING, WEIGHTED, OwnMethod, Rule
from ogive.arrays.quantiles.query import Answers, Query
from ogive.arrays.sources import Source
from ogive.arrays.tiles import check_axes, spread_over
from ogive.arrays.weights import check_weight_dtype

_MOST_WARNINGS = 100


def quantile(
    a: Any,
    q: Any,
    axis: int | tuple[int, ...] | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    nan_policy: Literal["omit"] | None = None,
    threads: int | None = None,
) -> Any:
    """The exact quantiles of `a`, as `np.quantile` gives them.

    `a` is never changed, and a long one is read in a few passes rather than copied. Infinities are
    values like any other. Methods that select a value keep the dtype of `a`.

    Args:
        a: An array, memory map, list, tensor on any device, or Arrow, pandas or polars data.
        q: One or more fractions from 0 to 1. Its axes come first in the result.
        axis: The axis or axes to reduce; by default, all.
        out: An array or tensor of the result's shape, to overwrite and return.
        overwrite_input: Accepted as in NumPy, and ignored.
        method: Any of NumPy's thirteen.
        keepdims: Leave the reduced axes in the result, with length 1.
        weights: Finite and not negative, in the shape of `a` or of the reduced axes. Only for
            "inverted_cdf" and "averaged_inverted_cdf". Integer weights equal repeated values.
        nan_policy: "omit" leaves out NaN and missing values, as `np.nanquantile` does. Without it,
            they make their slice's quantiles NaN.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    Examples:
        >>> import ogive
        >>> ogive.quantile([1, 2, 3, 4, 5], [0.5, 0.9])
        array([3. , 4.6])
    """
    if is_differentiated(a, q):
        return upward.differentiable_quantile(
            a, q, axis, out, method, keepdims, weights, nan_policy, threads
        )
    backend = backend_for(a, "a", weights, threads)
    return quantile_on(backend, q, axis, out, method, keepdims, nan_policy)


def quantile_on(
    backend: Backend[Any],
    q: object,
    axis: int | tuple[int, ...] | None,
    out: object,
    method: str,
    keepdims: bool,
    nan_policy: str | None,
) -> Any:
    """`quantile`, of a backend's values and weights."""
    omit = check_nan_policy(nan_policy)
    q = backend.on_host(q, "q")
    fractions = check_fractions(q)
    values = backend.values
    weights = backend.weights
    has_kernels = is_supported(values.dtype)
    if not has_kernels and (values.dtype.kind == "c" or not is_exotic(values)):
        raise unsupported(values, "a")
    ndim = len(values.shape)
    axes = tuple(range(ndim)) if axis is None else check_axes(axis, ndim)
    check_method(method, weights is not None)
    if weights is not None and not is_exotic(weights):
        check_weight_dtype(weights)
    backend.line_up(axes, lambda values, weights: take_in_weights(weights, values, axis, axes))
    shape = fractions.shape
    if axis is not None or keepdims:
        shape += reduced_shape(backend.values.shape, axes, keepdims)
    output = None
    if out is not None:
        output = backend.output(out, "out", {})
        output.check_separate({"a": backend.values, "weights": backend.weights})
        if not shape and output.array.shape == (1,):  # which NumPy takes for a scalar
            shape = (1,)
    if not has_kernels:
        found = exotic.quantiles(values, backend.weights, axes, take_in_small(q, "q"), method, omit)
        return backend.deliver(found.reshape(shape), output)
    dtype = result_dtype(values.dtype, q, fractions.dtype, method)
    rule = Rule(method, fractions.astype(FLOAT64, copy=False).ravel(), dtype)
    return answer_query(backend, Query(rule, omit), axes, shape, output)


def answer_query(
    backend: Backend[Any],
    query: Query,
    axes: tuple[int, ...],
    shape: tuple[int, ...],
    output: Output | None,
) -> Any:
    """The quantiles of values that are lined up, in this shape, and in any `output`."""
    if output is not None:
        output.check_shape(shape)
        output.check_kind(query.rule.dtype)
    quantiles, emptied = find_quantiles(backend, axes, query)
    if emptied:
        _warn_of_empty_slices(quantiles, query, backend.size == 0)
    return backend.deliver(quantiles.reshape(shape), output)


def _warn_of_empty_slices(quantiles: Array, query: Query, has_no_values: bool) -> None:
    """As in NumPy, each has a warning, of which Python by default shows the first."""
    slices = 1
    if quantiles.size and not has_no_values:
        slices = int(np.count_nonzero(is_missing(quantiles.reshape(query.rule.q.size, -1)[0])))
    for _ in range(min(slices, _MOST_WARNINGS)):
        warn_caller("All-NaN slice encountered")


def find_quantiles(backend: Backend[Any], axes: tuple[int, ...], query: Query) -> Answers:
    """`Backend.answer_slices`, for values that may be empty."""
    if backend.size != 0:
        return backend.answer_slices(axes, query)
    shape = backend.values.shape
    rows = math.prod(reduced_shape(shape, axes, False))
    quantiles, emptied = query.answer_empty(rows, math.prod(shape[axis] for axis in axes))
    return np.ascontiguousarray(quantiles.T), emptied and quantiles.size > 0


def reduced_shape(shape: tuple[int, ...], axes: tuple[int, ...], keepdims: bool) -> tuple[int, ...]:
    if keepdims:
        return tuple([1 if axis in axes else length for axis, length in enumerate(shape)])
    return tuple([length for axis, length in enumerate(shape) if axis not in axes])


def check_method(method: Any, weighted: bool) -> None:
    if isinstance(method, OwnMethod):
        return
    if not isinstance(method, str) or method not in METHODS:
        raise OgiveValueError(f"{method!r} is not a valid method; use one of {', '.join(METHODS)}")
    if weighted and method not in WEIGHTED:
        raise OgiveValueError(
            f'weights need method="inverted_cdf" or "averaged_inverted_cdf", not {method!r}'
        )


def take_in_weights(given: Any, values: Source, axis: Any, axes: tuple[int, ...]) -> Source:
    weights = rounded_if_exotic(take_in(given, "weights"))
    check_weight_dtype(weights)
    if axis is None and weights.shape != values.shape:
        raise OgiveTypeError(
            f"weights have the shape {weights.shape} and a has {values.shape}; "
            "axis must be given when they differ"
        )
    return spread_over(weights, values.shape, axes)


def result_dtype(dtype: DType, q: Any, q_dtype: DType, method: str) -> DType:
    """NumPy's, in which a Python number as `q` takes the precision of the data."""
    if method in SELECTING or is_time(dtype) or (method == "linear" and q_dtype.kind != "f"):
        return dtype
    if type(q) in (int, float):
        return dtype if dtype.kind == "f" else FLOAT64
    stays_integer = method in ("averaged_inverted_cdf", "interpolated_inverted_cdf", "weibull")
    if q_dtype.kind != "f":
        q_dtype = INT64 if stays_integer else FLOAT64
    return np.promote_types(dtype, q_dtype)
