"""Tells where a caller's data lies, and so which backend takes the call."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import numpy as np

from ogive._support import upward
from ogive._support.parallel import check_threads
from ogive.arrays.backend import Backend
from ogive.arrays.cpu import CpuBackend
from ogive.arrays.intake import is_tensor, take_in

# DLPack's numbers for CUDA and ROCm.
_DLPACK_DEVICES = (2, 10)
_ON_THE_HOST = frozenset({np.ndarray, list, tuple, int, float, type(None)})


def is_dask(data: Any) -> bool:
    """Whether this may be a Dask collection. xarray's arrays have the method even without Dask."""
    return hasattr(type(data), "__dask_graph__") and "dask" in sys.modules


def is_on_device(data: Any) -> bool:
    """Whether this is a tensor, or an exporter of DLPack, whose values are on an accelerator."""
    return type(data) not in _ON_THE_HOST and _has_device_memory(data)


def _has_device_memory(data: Any) -> bool:
    if is_tensor(data):
        return not (data.is_cpu or data.is_meta)
    if not hasattr(type(data), "__dlpack_device__"):
        return False
    try:
        is_on_gpu = data.__dlpack_device__()[0] in _DLPACK_DEVICES
    except (BufferError, TypeError, ValueError, RuntimeError):
        return False  # Arrow's with nulls, or JAX's over several devices
    # JAX's arrays copy themselves to the host, which needs no torch. CuPy's refuse to.
    converts = hasattr(data, "__array__") and type(data).__module__.partition(".")[0] != "cupy"
    return is_on_gpu and (not converts or _torch_reaches_a_gpu())


def _torch_reaches_a_gpu() -> bool:
    try:
        return bool(importlib.import_module("torch").cuda.is_available())
    except ImportError:
        return False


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
    if type(data) not in _ON_THE_HOST:
        if is_dask(data):
            return upward.dask_backend(data, name, weights, threads, elementwise)
        if is_on_device(data):
            return upward.device_backend(data, name, weights, weights_name)
        gives_tensors = is_tensor(data)
    values = take_in(data, name)
    taken_weights = None if weights is None else take_in(weights, weights_name)
    return CpuBackend(values, taken_weights, threads, gives_tensors)


def has_tangent(tensor: Any) -> bool:
    """Whether autograd is following a tensor in forward mode."""
    return sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None


def needs_derivative(tensor: Any) -> bool:
    """Whether autograd is following a tensor, in reverse or in forward mode."""
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        return True
    return has_tangent(tensor)


def is_differentiated(data: object, q: object) -> bool:
    """Whether the quantiles of this data need derivatives."""
    if type(data) is np.ndarray or not is_tensor(data):
        return False
    return needs_derivative(data) or (is_tensor(q) and needs_derivative(q))
