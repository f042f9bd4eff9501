"""NumPy's other names for quantiles: percentiles, medians, and those that leave out NaN."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive.arrays import exotic
from ogive.arrays.adapters import has_own_backend, is_dask, is_on_device
from ogive.arrays.dtypes import FLOAT32
from ogive.arrays.intake import is_exotic, is_instance, is_tensor, take_in, take_in_small
from ogive.arrays.quantiles.methods import OwnMethod
from ogive.arrays.quantiles.quantile import quantile, result_dtype

Axes: TypeAlias = int | tuple[int, ...] | None


def percentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    threads: int | None = None,
) -> Any:
    """`quantile` with `q` from 0 to 100, as `np.percentile` gives it.

    Examples:
        >>> import ogive
        >>> ogive.percentile([1, 2, 3, 4, 5], [25, 90])
        array([2. , 4.6])
    """
    return _quantile(a, _fractions(q), axis, out, method, keepdims, weights, None, threads)


def nanpercentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    threads: int | None = None,
) -> Any:
    """`percentile` without NaN and missing values, as `np.nanpercentile` gives it.

    Examples:
        >>> import ogive
        >>> ogive.nanpercentile([1, None, 3], 75)
        np.float64(2.5)
    """
    return _quantile(a, _fractions(q), axis, out, method, keepdims, weights, "omit", threads)


def nanquantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    threads: int | None = None,
) -> Any:
    """`quantile` without NaN and missing values, as `np.nanquantile` gives it.

    Examples:
        >>> import numpy as np, ogive
        >>> ogive.nanquantile([1, np.nan, 3], [0, 0.75])
        array([1. , 2.5])
    """
    return _quantile(a, q, axis, out, method, keepdims, weights, "omit", threads)


def median(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    threads: int | None = None,
) -> Any:
    """The middle value, or the mean of the middle two, as `np.median` gives it.

    It takes the input and the options of `quantile`, and never changes `a`.

    Examples:
        >>> import ogive
        >>> ogive.median([[10, 7, 4], [3, 2, 1]], axis=0)
        array([6.5, 4.5, 2.5])
    """
    return _median(a, axis, out, keepdims, None, threads, exotic.median)


def nanmedian(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    threads: int | None = None,
) -> Any:
    """`median` without NaN and missing values, as `np.nanmedian` gives it.

    Examples:
        >>> import numpy as np, ogive
        >>> ogive.nanmedian([[10, np.nan, 4], [3, 2, 1]], axis=1)
        array([7., 2.])
    """
    return _median(a, axis, out, keepdims, "omit", threads, exotic.nanmedian)


def _fractions(percentages: Any) -> Any:
    """A Python number stays one, since it then takes the precision of the data."""
    if is_dask(percentages):
        percentages = percentages.compute()
    if is_tensor(percentages):
        if not percentages.is_floating_point():
            percentages = percentages.double()
    elif type(percentages) not in (int, float) and not is_on_device(percentages):
        source = take_in(percentages, "q")
        if source.dtype.kind not in "biuf" and not (source.dtype.kind == "O" and is_exotic(source)):
            raise OgiveTypeError(f"q must hold real numbers, not dtype {source.dtype}")
        percentages = take_in_small(source, "q")
    is_valid = (percentages >= 0) & (percentages <= 100)
    if not (is_valid if type(is_valid) is bool else is_valid.all()):
        raise OgiveValueError("Percentiles must be in the range [0, 100]")
    return percentages / 100


def _quantile(
    a: Any,
    q: Any,
    axis: Axes,
    out: Any,
    method: str,
    keepdims: bool,
    weights: Any,
    nan_policy: Literal["omit"] | None,
    threads: int | None,
) -> Any:
    if _has_own_arithmetic(a):
        check_threads(threads)
        numpys = exotic.nanquantile if nan_policy else exotic.quantile
        return numpys(a, q, axis, out, method=method, keepdims=keepdims, weights=weights)  # type: ignore[call-overload]
    found = quantile(
        a,
        q,
        axis,
        out,
        False,
        method,
        keepdims,
        weights=weights,
        nan_policy=nan_policy,
        threads=threads,
    )
    return found if out is not None else _in_half_precision(found, a, q, method)


def _median(
    a: Any,
    axis: Axes,
    out: Any,
    keepdims: bool,
    nan_policy: Literal["omit"] | None,
    threads: int | None,
    numpys: Callable[..., Any],
) -> Any:
    is_for_numpy = _has_own_arithmetic(a)
    if not is_for_numpy and not has_own_backend(a):
        source = take_in(a, "a")
        is_for_numpy = not source.size or is_exotic(source)
        if is_for_numpy:
            a = take_in_small(source, "a")
        elif not isinstance(a, np.ndarray | np.generic):
            a = source
    if is_for_numpy:
        check_threads(threads)
        return numpys(a, axis, out, keepdims=keepdims)
    return _quantile(a, 0.5, axis, out, OwnMethod.MEDIAN, keepdims, None, nan_policy, threads)


def _has_own_arithmetic(a: object) -> bool:
    """Whether this is a subclass of NumPy's array, whose results may need a unit or the like."""
    if type(a) is np.ndarray or not isinstance(a, np.ndarray):
        return False
    return not isinstance(a, np.memmap) and not is_instance(a, "numpy.ma", "MaskedArray")


def _in_half_precision(found: Any, a: Any, q: Any, method: str) -> Any:
    """The kernels work in float32, which is rounded once where NumPy would give float16."""
    if not isinstance(a, np.ndarray | np.generic) or a.dtype.type is not np.float16:
        return found
    if found.dtype != FLOAT32:
        return found
    return found.astype(result_dtype(np.dtype(np.float16), q, take_in(q, "q").dtype, method))
