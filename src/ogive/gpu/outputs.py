"""The `out` argument on a device, under the rules of `ogive.arrays.outputs`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ogive._support.errors import OgiveTypeError
from ogive.arrays.dtypes import Array, DType
from ogive.arrays.outputs import Output, check_takes_no_gradient
from ogive.arrays.sources import Source
from ogive.arrays.tensors import TensorSource, numpy_dtype
from ogive.gpu.transfers import download, upload


class DeviceOutput(Output):
    """`given` is a tensor, and `array` only has its shape and dtype."""

    __slots__ = ()

    @classmethod
    def of(cls, tensor: Tensor, name: str) -> DeviceOutput:
        check_takes_no_gradient(tensor, name)
        dtype = numpy_dtype(tensor.dtype)
        if dtype is None or tensor.is_neg():
            raise OgiveTypeError(f"{name} is a tensor that cannot be written: {tensor.type()}")
        blank = np.ndarray(tensor.shape, dtype, np.empty(1, dtype), strides=[0] * tensor.ndim)
        return cls(tensor, blank, name)

    @property
    def strides(self) -> tuple[int, ...]:
        return self.source().strides

    def source(self) -> TensorSource:
        return TensorSource(self.given, self.array.dtype)

    def overlaps(self, source: Source) -> bool:
        return isinstance(source, TensorSource) and source.overlaps_tensor(self.given)

    def write(self, fitted: Array) -> Any:
        return self.copy_from(upload(fitted, self.given.device))

    def fitted_tensor(self, result: Tensor, dtype: DType) -> Tensor:
        """`fitted`, for a result of `dtype`. It waits only if some values of that would not fit."""
        own = self.array.dtype
        if own == dtype or (own.kind == "f" and own.itemsize >= (8 if dtype.kind == "f" else 4)):
            return result
        return upload(self.fitted(download(result)), result.device)

    def copy_from(self, fitted: Tensor) -> Any:
        # Unlike a write through NumPy, `copy_` refuses inference tensors outside their mode.
        with torch.inference_mode(self.given.is_inference()):
            self.given.copy_(fitted)
        return self.given
