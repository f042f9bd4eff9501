"""Other libraries' arrays as tensors, and results as CuPy's, with the streams kept in order."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from ogive._support.errors import OgiveTypeError

# CUDA's handle of the per-thread default stream, to which torch refuses to export.
_PER_THREAD_STREAM = 2


def is_cupy(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("cupy"), "ndarray", ()))


def runs_backwards(data: Any) -> bool:
    return any(stride < 0 for stride in getattr(data, "strides", None) or ())


def as_tensor(data: Any, name: str) -> Tensor:
    """An array on a GPU as a tensor that torch's current stream may read. It keeps the array."""
    # CuPy copies to its current device, and takes the stream to wait for from there too.
    with data.device if is_cupy(data) else contextlib.nullcontext():
        # torch has no negative strides.
        data = data.copy() if runs_backwards(data) else data
        try:
            return from_dlpack(data)
        except (AssertionError, BufferError, RuntimeError) as error:
            raise OgiveTypeError(
                f"{name} is on a GPU, and needs a CUDA build of torch that can read it: {error}"
            ) from error


def as_cupy(tensor: Tensor, beside: Any, *, is_kept: bool) -> Any:
    """A result on the device of a CuPy array, once CuPy's current stream waits for torch's.

    With `is_kept`, its memory is safe to free while CuPy's stream still has work for it.
    """
    cupy = sys.modules["cupy"]
    with beside.device, torch.cuda.device(tensor.get_device()):
        ours, theirs = torch.cuda.current_stream(tensor.device), cupy.cuda.get_current_stream()
        if theirs.ptr == _PER_THREAD_STREAM:
            ours.synchronize()
            array = cupy.from_dlpack(tensor.__dlpack__(stream=-1))
        else:
            array = cupy.from_dlpack(tensor)
        if is_kept and theirs.ptr != ours.cuda_stream:
            # torch hands freed memory out again at once, which is safe only on its own stream.
            array = array.copy(order="K")
            from_dlpack(array)  # makes torch's stream wait for the copy
    return array
