"""The `out` argument on a device, under the rules of `ogive.arrays.outputs`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ogive._support.errors import OgiveTypeError
from ogive.arrays.dtypes import Array
from ogive.arrays.outputs import Output, check_takes_no_gradient
from ogive.arrays.sources import Source
from ogive.arrays.tensors import TensorSource, numpy_dtype
from ogive.gpu.transfers import download, upload


class DeviceOutput(Output):
    """`tensor` shares the memory of what was given, and `array` only has its shape and dtype."""

    __slots__ = ("tensor",)

    def __init__(self, given: object, tensor: Tensor, name: str) -> None:
        check_takes_no_gradient(tensor, name)
        dtype = numpy_dtype(tensor.dtype)
        if dtype is None or tensor.is_neg():
            raise OgiveTypeError(f"{name} is a tensor that cannot be written: {tensor.type()}")
        self.tensor = tensor
        blank = np.ndarray(tensor.shape, dtype, np.empty(1, dtype), strides=[0] * tensor.ndim)
        super().__init__(given, blank, name)

    @property
    def strides(self) -> tuple[int, ...]:
        return self.source().strides

    def source(self) -> TensorSource:
        return TensorSource(self.tensor, self.array.dtype)

    def overlaps(self, source: Source) -> bool:
        return isinstance(source, TensorSource) and source.overlaps_tensor(self.tensor)

    def fill(self, result: Tensor | Array) -> None:
        """Overwrite the buffer. It waits only if some values of the result's type would not fit."""
        if isinstance(result, Tensor) and not self._holds_every(result.dtype):
            result = download(result)
        if not isinstance(result, Tensor):
            result = upload(self.fitted(result), self.tensor.device)
        # Unlike a write through NumPy, `copy_` refuses inference tensors outside their mode.
        with torch.inference_mode(self.tensor.is_inference()):
            self.tensor.copy_(result)

    def write(self, fitted: Array) -> Any:
        self.fill(fitted)
        return self.given

    def written(self) -> Any:
        if not self.tensor.is_inference():
            torch.autograd.graph.increment_version(self.tensor)
        return self.given

    def _holds_every(self, dtype: torch.dtype) -> bool:
        own = self.tensor.dtype
        narrowest = 8 if dtype.is_floating_point else 4
        return own == dtype or (own.is_floating_point and own.itemsize >= narrowest)
