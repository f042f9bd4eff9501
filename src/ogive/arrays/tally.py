"""Lossless counts of blocks that can hold only a few different values.

Such a block shrinks to its distinct values and their counts, and every answer follows from those.
"""

from __future__ import annotations

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import Array, Number, to_lanes
from ogive.arrays.sources import ArraySource, Source, widen_bfloat16

# A table pays once a block has this many values for each of its cells.
_VALUES_PER_CELL = 4
_FEWEST_VALUES = 4096


def tally_patterns(source: Source, start: int, stop: int) -> tuple[Array, Array] | None:
    """For a long block of an 8- or 16-bit array: its values, as lanes, and their counts."""
    if stop - start < _FEWEST_VALUES or not isinstance(source, ArraySource):
        return None
    stored = source.array.dtype
    patterns = 256**stored.itemsize
    if source.mask is not None or stop - start < _VALUES_PER_CELL * patterns:
        return None
    unsigned = np.dtype(f"u{stored.itemsize}")
    bits, _ = ArraySource(source.array.view(unsigned)).read(start, stop)
    counts = kernels.count_radix(np.require(bits, requirements=["C", "A"]), 0, patterns)
    found = np.flatnonzero(counts)
    values = found.astype(unsigned).view(stored)
    return widen_bfloat16(values) if source.bfloat16 else to_lanes(values), counts[found]


def tally_range(values: Array, low: Number, high: Number) -> tuple[Array, Array] | None:
    """If few representable values lie in `[low, high]`: those that occur, with counts."""
    if values.size < _FEWEST_VALUES:
        return None
    ends = _keys(np.array([low, high], values.dtype))
    cells = int(ends[1]) - int(ends[0]) + 1
    if values.size < _VALUES_PER_CELL * cells:
        return None
    counts = kernels.count_radix(values, low, cells)
    found = np.flatnonzero(counts)
    keys = found.astype(ends.dtype) + ends[0]
    return _keys(keys.view(values.dtype)).view(values.dtype), counts[found]


def _keys(values: Array) -> Array:
    """The radix kernel's keys. For floats the map of bit patterns is its own inverse."""
    if values.dtype.kind != "f":
        return values
    bits = values.view(f"i{values.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
