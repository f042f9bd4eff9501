"""Chooses the backend that takes a call."""

from __future__ import annotations

from typing import Any

from ogive._support import upward
from ogive._support.parallel import check_threads
from ogive.arrays.adapters import ON_THE_HOST, is_dask, is_on_device
from ogive.arrays.backend import Backend
from ogive.arrays.cpu import CpuBackend
from ogive.arrays.intake import is_tensor, take_in


def backend_for(
    data: object,
    name: str,
    weights: object,
    threads: int | None,
    *,
    weights_name: str = "weights",
    elementwise: bool = False,
) -> Backend[Any]:
    """The backend of one call. If that is `elementwise`, it never needs the values together."""
    check_threads(threads)
    gives_tensors = False
    if type(data) not in ON_THE_HOST:
        if is_dask(data):
            return upward.dask_backend(data, name, weights, threads, elementwise)
        if is_on_device(data):
            return upward.device_backend(data, name, weights, weights_name)
        gives_tensors = is_tensor(data)
    values = take_in(data, name)
    taken_weights = None if weights is None else take_in(weights, weights_name)
    return CpuBackend(values, taken_weights, threads, gives_tensors)
