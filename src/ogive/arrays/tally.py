"""Lossless counts of blocks that can hold only a few different values.

Such a block shrinks to its distinct values and their counts, and every answer follows from those.
"""

from __future__ import annotations

from typing import TypeGuard

import numpy as np

from ogive._support.parallel import add_in_order
from ogive.arrays import kernels
from ogive.arrays.dtypes import Array, Number, to_lanes
from ogive.arrays.keys import from_keys, to_keys
from ogive.arrays.sources import BLOCK, ArraySource, Source, widen_bfloat16

# A table pays once a block has this many values for each of its cells.
VALUES_PER_CELL = 4
FEWEST_VALUES = 4096
# Narrow values go by quickly, and each block has a whole table to clear and add.
_PATTERN_BLOCK = 4 * BLOCK


def has_few_patterns(source: Source, size: int) -> TypeGuard[ArraySource]:
    """Whether this is an 8- or 16-bit array, of which `size` values are worth a table."""
    return (
        size >= FEWEST_VALUES
        and isinstance(source, ArraySource)
        and source.mask is None
        and size >= VALUES_PER_CELL * 256**source.array.itemsize
    )


def tally_patterns(
    source: ArraySource, spans: list[tuple[int, int]], threads: int | None = 1
) -> tuple[Array, Array]:
    """The values that occur in these spans of an 8- or 16-bit array, as lanes, and their counts."""
    stored = source.array.dtype
    unsigned = np.dtype(f"u{stored.itemsize}")
    bits = ArraySource(source.array.view(unsigned))
    counts = add_in_order(
        spans,
        lambda span: kernels.count_patterns(np.require(bits.read(*span)[0], None, ["C", "A"])),
        threads,
    )
    found = np.flatnonzero(counts)
    values = found.astype(unsigned).view(stored)
    return widen_bfloat16(values) if source.bfloat16 else to_lanes(values), counts[found]


def tally_whole(source: Source, threads: int | None) -> tuple[Array, Array] | None:
    """`tally_patterns` of a whole source, if it suits."""
    if not has_few_patterns(source, source.size):
        return None
    return tally_patterns(source, source.spans(_PATTERN_BLOCK), threads)


def tally_range(
    values: Array, low: Number, high: Number, weights: Array | None = None
) -> tuple[Array, Array] | None:
    """If few values can lie in `[low, high]`: those that have weight there, and their sums.

    That is so if few are representable, or if few are whole and these floats all are. NaN is
    left out.
    """
    if values.size < FEWEST_VALUES:
        return None
    ends = to_keys(np.array([low, high], values.dtype))
    cells = int(ends[1]) - int(ends[0]) + 1
    if values.size < VALUES_PER_CELL * cells:
        return _tally_whole_floats(values, low, high, weights) if values.dtype.kind == "f" else None
    sums = kernels.count_radix(values, low, cells, 0, weights)
    found = np.flatnonzero(sums)
    return from_keys(found.astype(ends.dtype) + ends[0], values.dtype), sums[found]


def _tally_whole_floats(
    values: Array, low: Number, high: Number, weights: Array | None
) -> tuple[Array, Array] | None:
    """Integers often come as floats, for the sake of NaN."""
    if (
        VALUES_PER_CELL * (high - low + 1) > values.size
        or (integers := kernels.as_whole(values)) is None
    ):
        return None
    tally = tally_range(integers, int(low), int(high), weights)
    return None if tally is None else (tally[0].astype(values.dtype), tally[1])
