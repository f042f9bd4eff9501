"""The kernels' keys on the host: integers that number a tensor type's values in order."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.dtypes import INT32, INT64, Array, DType, to_lanes
from ogive.arrays.sources import widen_bfloat16
from ogive.gpu.kernels import reading

_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_INFINITE_KEYS = {
    torch.float16: 0x7C00,
    torch.bfloat16: 0x7F80,
    torch.float32: 0x7F80_0000,
    torch.float64: 0x7FF0_0000_0000_0000,
}


class Encoding(NamedTuple):
    kind: int
    width: int  # in bytes
    # The keys of the type's least and greatest values. Any beyond them is NaN's.
    lowest: int
    highest: int

    @property
    def is_float(self) -> bool:
        return bool(self.kind >= reading.FLOAT.value)

    @property
    def key_dtype(self) -> DType:
        return INT64 if self.width == 8 else INT32

    @property
    def numbers(self) -> tuple[int, int]:
        """The window of keys that leaves out NaN."""
        return self.lowest, self.highest

    @property
    def finite(self) -> tuple[int, int]:
        if self.is_float:
            return self.lowest + 1, self.highest - 1
        return self.numbers

    def lanes(self, keys: Array) -> Array:
        """The value of each key."""
        bits, sign = keys.astype(f"i{self.width}"), -(1 << 8 * self.width - 1)
        if self.kind == reading.UNSIGNED.value:
            return to_lanes((bits ^ sign).view(f"u{self.width}"))
        if not self.is_float:
            return to_lanes(bits)
        bits = np.where(bits < 0, -bits | sign, bits)
        if self.kind == reading.BFLOAT.value:
            return widen_bfloat16(bits.view(np.uint16))
        return to_lanes(bits.view(f"f{self.width}"))

    def keys_reaching(self, lanes: Array) -> Array:
        """For each ascending lane, the least key at or above it. Those with none are left out."""
        if self.is_float:
            keys = _float_keys(lanes)
            if self.width == 2:
                keys = _widened_keys(self).searchsorted(keys) + self.lowest
            return keys.astype(self.key_dtype)
        bias = -self.lowest if self.kind == reading.UNSIGNED.value else 0
        reached = np.maximum(lanes[lanes <= self.highest + bias], self.lowest + bias)
        return (reached - bias).astype(self.key_dtype)


@functools.cache
def encoding_of(dtype: torch.dtype) -> Encoding:
    width = dtype.itemsize
    if dtype.is_floating_point:
        kind = reading.BFLOAT if dtype == torch.bfloat16 else reading.FLOAT
        return Encoding(kind.value, width, -_INFINITE_KEYS[dtype], _INFINITE_KEYS[dtype])
    kind, half = reading.SIGNED if dtype.is_signed else reading.UNSIGNED, 1 << 8 * width - 1
    return Encoding(kind.value, width, -half, half - 1)


def bits_of(tensor: Tensor) -> Tensor:
    """The same memory, as signed integers."""
    return tensor.view(_BITS[tensor.element_size()])


def bytes_of(tensor: Tensor) -> Tensor:
    """The same memory as bytes, for a kernel that is told the width and the strides."""
    return bits_of(tensor).as_strided((*tensor.shape, 1), (*tensor.stride(), 1)).view(torch.int8)


def _float_keys(lanes: Array) -> Array:
    bits = lanes.view(f"i{lanes.itemsize}")
    return np.where(bits < 0, np.iinfo(bits.dtype).min - bits, bits)


@functools.cache
def _widened_keys(half: Encoding) -> Array:
    """The float32 key of each value of a half-precision type, in order."""
    return _float_keys(half.lanes(np.arange(half.lowest, half.highest + 1)))
