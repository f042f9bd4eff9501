"""Every copy between the host and a device."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ogive._support.errors import OgiveRuntimeError, OgiveTypeError
from ogive.arrays.dtypes import Array, DType


def torch_dtype(dtype: DType) -> torch.dtype:
    found = getattr(torch, dtype.name, None)
    if not isinstance(found, torch.dtype):
        raise OgiveTypeError(f"a tensor cannot hold dtype {dtype}")
    return found


def upload(array: Array, device: torch.device) -> Tensor:
    """A copy on the device. For CUDA it is queued on the current stream, and nothing waits."""
    is_cuda = device.type == "cuda"
    if is_cuda:
        _refuse_capture(device)
    # A copy from pageable memory would wait for the stream. torch keeps this until it is read.
    staged = torch.empty(
        np.shape(array), dtype=torch_dtype(array.dtype), device="cpu", pin_memory=is_cuda
    )
    staged.numpy()[...] = array
    return staged.to(device, non_blocking=is_cuda)


def download(tensor: Tensor) -> Array:
    """The values on the host, once the current stream has reached them."""
    return tensor.cpu().numpy()


def _refuse_capture(device: torch.device) -> None:
    """A replay would read the staged memory again, which torch may have handed out since."""
    with torch.cuda.device(device):
        if torch.cuda.is_current_stream_capturing():
            raise OgiveRuntimeError("ogive's calls cannot be captured in a CUDA graph")
