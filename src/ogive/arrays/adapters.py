"""Hands a call to an adapter, when its data is not in this process's memory."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import numpy as np

from ogive.arrays.intake import is_tensor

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


def device_adapter() -> Any:
    """The module for data that `is_on_device`. Its `Call` takes in the tensors of any call."""
    return importlib.import_module("ogive.gpu.arrays")


def adapter_for(data: Any, weights: Any = None) -> Any:
    """The module whose `histogram`, `bucketize` and `quantile` take these, or None for ours."""
    if type(data) is np.ndarray and weights is None:
        return None
    if is_dask(data):
        return importlib.import_module("ogive.dask.arrays")
    return device_adapter() if is_on_device(data) else None


def has_tangent(tensor: Any) -> bool:
    """Whether autograd is following a tensor in forward mode."""
    return sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None


def needs_derivative(tensor: Any) -> bool:
    """Whether autograd is following a tensor, in reverse or in forward mode."""
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        return True
    return has_tangent(tensor)


def autograd_adapter(data: Any, q: Any) -> Any:
    """The module whose `quantile` has derivatives, or None if these need none."""
    if type(data) is np.ndarray or not is_tensor(data):
        return None
    if needs_derivative(data) or (is_tensor(q) and needs_derivative(q)):
        return importlib.import_module("ogive.torch.differentiable")
    return None
