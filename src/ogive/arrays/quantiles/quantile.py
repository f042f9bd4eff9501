"""`ogive.quantile`."""

from __future__ import annotations

import math
import warnings
from typing import Any, Literal

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive.arrays import exotic, kernels
from ogive.arrays.adapters import adapter_for, autograd_adapter
from ogive.arrays.dtypes import FLOAT64, INT64, Array, DType, is_supported, is_time, to_lanes
from ogive.arrays.intake import (
    check_nan_policy,
    is_exotic,
    is_tensor,
    like_input,
    rounded_if_exotic,
    take_in,
    take_in_small,
    unsupported,
)
from ogive.arrays.outputs import Output
from ogive.arrays.quantiles.methods import METHODS, SELECTING, WEIGHTED, Rule
from ogive.arrays.quantiles.slices import find_quantiles
from ogive.arrays.sources import Source
from ogive.arrays.tiles import check_axes, spread_over
from ogive.arrays.weights import check_weight_dtype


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
        q: One or more shares from 0 to 1. Its axes come first in the result.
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
    """
    if (adapter := autograd_adapter(a, q) or adapter_for(a, weights)) is not None:
        return adapter.quantile(
            a,
            q,
            axis,
            out,
            overwrite_input,
            method,
            keepdims,
            weights=weights,
            nan_policy=nan_policy,
            threads=threads,
        )
    omit = check_nan_policy(nan_policy)
    check_threads(threads)
    values, shares = take_in(a, "a"), check_shares(q)
    if not is_supported(values.dtype) and (values.dtype.kind == "c" or not is_exotic(values)):
        raise unsupported(values, "a")
    ndim = len(values.shape)
    axes = tuple(range(ndim)) if axis is None else check_axes(axis, ndim)
    _check_method(method, weights is not None)
    masses = None if weights is None else take_in_weights(weights, values, axis, axes)
    shape = shares.shape
    if axis is not None or keepdims:
        shape += reduced_shape(values.shape, axes, keepdims)
    output = None if out is None else Output.checked(out, "out", {"a": values, "weights": masses})
    if output is not None:
        output.check_shape(shape)
    if is_supported(values.dtype):
        dtype = _result_dtype(values.dtype, q, shares.dtype, method)
        if output is not None and values.resident is not None:
            output.check_kind(dtype)
        rule = Rule(method, shares.astype(FLOAT64, copy=False).ravel(), dtype)
        result, emptied = find_quantiles(values, masses, axes, rule, omit, threads)
        if emptied:
            warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=2)
    else:
        result = exotic.quantiles(values, masses, axes, take_in_small(q, "q"), method, omit)
    result = result.reshape(shape)
    if output is not None:
        return output.write(output.fitted(result))
    return like_input(result, a) if is_tensor(a) else result[()]


def check_shares(q: Any) -> Array:
    """`q` in its own shape and dtype, once it is known to lie from 0 to 1."""
    shares = take_in_small(rounded_if_exotic(take_in(q, "q")), "q")
    if shares.dtype.kind not in "biuf":
        raise OgiveTypeError(f"q must hold real numbers, not dtype {shares.dtype}")
    low, high, nans = kernels.extremes(to_lanes(shares))
    if nans or low < 0 or high > 1:
        found = math.nan if nans else low if low < 0 else high
        raise OgiveValueError(f"q must be between 0 and 1, not {found}")
    return shares


def reduced_shape(shape: tuple[int, ...], axes: tuple[int, ...], keepdims: bool) -> tuple[int, ...]:
    if keepdims:
        return tuple([1 if axis in axes else length for axis, length in enumerate(shape)])
    return tuple([length for axis, length in enumerate(shape) if axis not in axes])


def _check_method(method: Any, weighted: bool) -> None:
    if not isinstance(method, str) or method not in METHODS:
        raise OgiveValueError(f"{method!r} is not a valid method; use one of {', '.join(METHODS)}")
    if weighted and method not in WEIGHTED:
        raise OgiveValueError(
            f'weights need method="inverted_cdf" or "averaged_inverted_cdf", not {method!r}'
        )


def take_in_weights(weights: Any, values: Source, axis: Any, axes: tuple[int, ...]) -> Source:
    masses = rounded_if_exotic(take_in(weights, "weights"))
    check_weight_dtype(masses)
    if axis is None and masses.shape != values.shape:
        raise OgiveTypeError(
            f"weights have the shape {masses.shape} and a has {values.shape}; "
            "axis must be given when they differ"
        )
    return spread_over(masses, values.shape, axes)


def _result_dtype(dtype: DType, q: Any, q_dtype: DType, method: str) -> DType:
    """NumPy's, in which a Python number as `q` takes the precision of the data."""
    if method in SELECTING or is_time(dtype) or (method == "linear" and q_dtype.kind != "f"):
        return dtype
    if type(q) in (int, float):
        return dtype if dtype.kind == "f" else FLOAT64
    stays_whole = method in ("averaged_inverted_cdf", "interpolated_inverted_cdf", "weibull")
    if q_dtype.kind != "f":
        q_dtype = INT64 if stays_whole else FLOAT64
    return np.promote_types(dtype, q_dtype)
