"""Counts of float32 values by their leading bits, in fixed memory.

A key numbers the floats in order, and a binade is the 2**23 keys between two powers of two. Every
binade has a coarse page of cells. On each side of zero, the outermost binades that are *occupied*
have fine pages instead, so a huge value takes one page and leaves the others as they were. More
data can only move a binade to a coarser page, whose cells nest: the counts depend on the values
alone, and not on their order.

A channel's row holds the four `SPECIALS`, the 512 coarse pages in order, and then the fine pages,
also in order of value.
"""

from __future__ import annotations

import copy
import functools
from typing import NamedTuple

import numpy as np

from ogive import _core
from ogive.arrays.dtypes import FLOAT32, FLOAT64, INT64, Array

SPECIALS = 4
ZEROS, NANS, MINUS_INFINITIES, INFINITIES = range(SPECIALS)
_MANTISSA = 23


class Layout(NamedTuple):
    """The mantissa bits that a coarse page resolves, and that each rank's fine page does."""

    coarse: int
    fine: tuple[int, ...]


# 721 KB. Near the ends of an 8-bit range there are four cells or more to a level.
PER_TENSOR = Layout(7, (10,) * 12)
# 15.9 KB. From the second rank on, cells keep one width, as a quantizer's levels do.
PER_CHANNEL = Layout(0, (8, 8, 7, 6, 5))


class Entries(NamedTuple):
    """A channel's occupied cells in order: the keys from `starts` up to `stops`."""

    starts: Array
    stops: Array
    counts: Array

    def tops(self) -> Array:
        """The greatest float32 in each cell. Counting those again fills the same cells."""
        return _floats(self.stops - 1)

    def bounds(self) -> tuple[Array, Array]:
        """Each cell's edges, which are infinite beyond the limits of float32."""
        return _floats(self.starts).astype(FLOAT64), _floats(self.stops).astype(FLOAT64)


def _floats(keys: Array) -> Array:
    bits: Array = np.where(keys < 0, np.int32(-(2**31)) - keys, keys)
    return bits.view(FLOAT32)


@functools.cache
def _fine_bits(layout: Layout) -> Array:
    return np.array(layout.fine, np.uint8)


class FloatTable:
    """A row of counts for each channel."""

    def __init__(self, layout: Layout, channels: int) -> None:
        self.layout = layout
        cells = SPECIALS + (512 << layout.coarse) + 2 * sum(1 << bits for bits in layout.fine)
        self.counts = np.zeros((channels, cells), INT64)
        # For each side, how many binades from zero each rank's is, or -1.
        self.ranked = np.full((channels, 2, len(layout.fine)), -1, np.int16)

    def copy(self) -> FloatTable:
        twin = copy.copy(self)
        twin.counts = self.counts.copy()
        twin.ranked = self.ranked.copy()
        return twin

    def add(self, first: int, rows: Array, extremes: Array, weights: Array | None = None) -> None:
        """Count a row for each channel from `first` on, and widen their float32 `extremes`."""
        part = slice(first, first + len(rows))
        coarse = self.layout.coarse
        fine = _fine_bits(self.layout)
        _core.count_floats(
            rows, weights, coarse, fine, self.ranked[part], self.counts[part], extremes[part]
        )

    def add_entries(self, channel: int, tops: Array, counts: Array) -> None:
        unused = np.zeros((channel + 1, 2), FLOAT32)
        self.add(channel, tops[None], unused, counts)

    def merge(self, other: FloatTable) -> FloatTable:
        for channel in range(len(self.counts)):
            entries = other.entries(channel)
            self.add_entries(channel, entries.tops(), entries.counts)
        self.counts[:, :SPECIALS] += other.counts[:, :SPECIALS]
        return self

    def entries(self, channel: int) -> Entries:
        row = self.counts[channel]
        coarse, fine = self.layout
        end = SPECIALS + (512 << coarse)
        above, below = self.ranked[channel].tolist()
        binades = [~h if h >= 0 else None for h in below] + [
            h if h >= 0 else None for h in above[::-1]
        ]
        # Runs of cells, as (first cell, last + 1, first key, bits).
        runs = []
        for binade, bits in zip(binades, fine + fine[::-1], strict=True):
            if binade is not None:
                runs.append((end, end + (1 << bits), binade << _MANTISSA, bits))
            end += 1 << bits
        coarse_run = (SPECIALS, SPECIALS + (512 << coarse), -256 << _MANTISSA, coarse)
        runs.insert(sum(height >= 0 for height in below), coarse_run)
        starts = []
        stops = []
        counts = []
        for first, last, key, bits in runs:
            occupied = (row[first:last] != 0).nonzero()[0]
            counts.append(row[first:last][occupied])
            starts.append(((occupied << (_MANTISSA - bits)) + key).astype(np.int32))
            stops.append(starts[-1] + (1 << (_MANTISSA - bits)))
        return Entries(np.concatenate(starts), np.concatenate(stops), np.concatenate(counts))
