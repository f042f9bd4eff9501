"""The radix kernels' keys: integers that number the representable values in order."""

from __future__ import annotations

import numpy as np

from ogive.arrays.dtypes import Array, DType


def to_keys(lanes: Array) -> Array:
    """The key of each value, none of which is NaN or -0.0."""
    return _flipped(lanes.view(f"i{lanes.itemsize}")) if lanes.dtype.kind == "f" else lanes


def from_keys(keys: Array, lane: DType) -> Array:
    """Undo `to_keys`, from any integers that wrap to the keys."""
    if lane.kind != "f":
        return keys.astype(lane, copy=False)
    return _flipped(keys.astype(f"i{lane.itemsize}", copy=False)).view(lane)


def _flipped(bits: Array) -> Array:
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
