"""`ogive.bincount`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.codes import check_code_dtype, check_minlength, number_of_codes, sum_by_code
from ogive.arrays.cpu import CpuBackend
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import FLOAT64, INT64
from ogive.arrays.intake import of_same_shape, rounded_if_exotic
from ogive.arrays.weights import check_weight_dtype


def bincount(
    x: Any, /, weights: Any = None, minlength: int = 0, *, threads: int | None = None
) -> Any:
    """How often each integer from 0 occurs, as `np.bincount` gives it.

    Args:
        x: Integers from 0, in one dimension. A tensor gives a tensor, on its own device.
        weights: One for each value. The result is then their float64 sums.
        minlength: The least length of the result, which otherwise ends at the greatest value.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    Examples:
        >>> import ogive
        >>> ogive.bincount([0, 1, 1, 3], minlength=5)
        array([1, 2, 0, 1, 0])
    """
    length = check_minlength(minlength)
    backend = backend_for(x, "x", weights, threads)
    if len(backend.values.shape) != 1:
        raise OgiveValueError(f"x must be 1d, not of shape {backend.values.shape}")
    if backend.size != 0:  # an empty list has no dtype of its own
        check_code_dtype(backend.values, "x")
    if backend.weights is not None:
        check_weight_dtype(rounded_if_exotic(backend.weights))
    backend.line_up(None, lambda codes, given: rounded_if_exotic(of_same_shape(codes, given)))
    dtype = INT64 if weights is None else FLOAT64
    if backend.size == 0:
        return backend.deliver(np.zeros(length, dtype))
    if not isinstance(backend, CpuBackend):
        length = max(length, number_of_codes(*backend.extremes(finite=False), "x"))
        return backend.deliver(backend.sum_by_bin(np.arange(length + 1), None), None, dtype)
    sums = sum_by_code(backend.values, backend.weights, "x", backend.threads)
    if sums.size < length:
        sums = np.concatenate([sums, np.zeros(length - sums.size, sums.dtype)])
    return backend.deliver(sums.astype(dtype, copy=False))
