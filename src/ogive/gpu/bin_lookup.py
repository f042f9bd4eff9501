"""What the kernels locate values with: see `ogive.gpu.kernels.locating`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.gpu.encoding import Encoding, encoding_of
from ogive.gpu.kernels.locating import EVEN, HEADER
from ogive.gpu.transfers import torch_dtype, upload

_WIDEST_MARGIN = 0.45
# Within these, neither a span nor a scale overflows float32, and a denormal moves no position.
_NARROWEST_BIN, _GREATEST_THRESHOLD = 1e-25, 1e37
# More than the relative error of a position: a subtraction, a product and a conversion.
_ROUNDING = 2.0**-22


class BinLookup(NamedTuple):
    """The kernels' arguments, in their order. They know `keys` as `marks`."""

    keys: Tensor
    length: int
    step: int
    shift: int
    digit_bits: int
    rounds: int
    skipped: int
    cells: int

    @property
    def is_radix(self) -> bool:
        return self.digit_bits > 0


def slot_lookup(values: Tensor, thresholds: Array, bins: int | None = None) -> BinLookup:
    """A cell for each slot of the CPU's thresholds, or for the `bins` slots after the first."""
    encoding = encoding_of(values.dtype)
    keys = encoding.keys_reaching(thresholds)
    line = _line_through(thresholds if encoding.is_float else keys, encoding)
    header = np.array(line or [0] * HEADER.value, f"f{keys.itemsize}").view(keys.dtype)
    table = upload(np.concatenate([header, keys]), values.device)
    step = EVEN.value if line else _first_step(keys.size)
    skipped, cells = (0, thresholds.size + 1) if bins is None else (1, bins)
    return BinLookup(table, keys.size, step, 0, 0, 0, skipped, cells)


def radix_lookup(
    values: Tensor, starts: Tensor, shift: int, digit_bits: int, *, rounds: bool = False
) -> BinLookup:
    """`2**digit_bits` cells from each key of `starts`, which has an ascending row for each row."""
    keys = starts.to(torch_dtype(encoding_of(values.dtype).key_dtype)).contiguous()
    length = starts.shape[1]
    cells = length << digit_bits
    return BinLookup(keys, length, _first_step(length), shift, digit_bits, int(rounds), 0, cells)


def _first_step(length: int) -> int:
    return (1 << length.bit_length()) >> 1


def _line_through(thresholds: Array, encoding: Encoding) -> tuple[float, float, float] | None:
    """The origin, scale and margin, if the thresholds are even enough.

    A position never falls as the value rises. So a value whose position is more than the margin
    from `i` lies on that same side of threshold `i`.
    """
    if thresholds.size < 2:
        return None
    real = np.finfo(f"f{encoding.key_dtype.itemsize}")
    first, last, gaps = float(thresholds[0]), float(thresholds[-1]), thresholds.size - 1
    reach = max(abs(first), abs(last))
    if reach > _GREATEST_THRESHOLD or last - first < _NARROWEST_BIN * gaps:
        return None
    origin, scale = float(real.dtype.type(first)), float(real.dtype.type(gaps / (last - first)))
    with np.errstate(under="ignore"):
        positions = (thresholds.astype(FLOAT64) - origin) * scale
    margin = (
        float(np.abs(positions - np.arange(thresholds.size)).max()) + _ROUNDING * thresholds.size
    )
    if not encoding.is_float:
        margin += reach * float(real.eps) * scale  # a key rounds on its way to a float
    return (origin, scale, margin) if margin <= _WIDEST_MARGIN else None
