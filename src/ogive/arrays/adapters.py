"""Tells where a caller's data lies, and whether autograd follows it."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import numpy as np

from ogive.arrays.intake import is_tensor

# DLPack's numbers for CUDA and ROCm.
_DLPACK_DEVICES = (2, 10)
ON_THE_HOST = frozenset({np.ndarray, list, tuple, int, float, type(None)})


def is_dask(data: Any) -> bool:
    """Whether this may be a Dask collection. xarray's arrays have the method even without Dask."""
    return hasattr(type(data), "__dask_graph__") and "dask" in sys.modules


def is_on_device(data: Any) -> bool:
    """Whether this is a tensor, or an exporter of DLPack, whose values are on an accelerator."""
    return type(data) not in ON_THE_HOST and _has_device_memory(data)


def has_own_backend(data: Any) -> bool:
    """Whether a result for this data is anything but NumPy's array, computed in this process."""
    return type(data) not in ON_THE_HOST and (
        is_tensor(data) or is_dask(data) or is_on_device(data)
    )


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
