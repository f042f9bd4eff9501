"""Sums over runs of an array, with no subtraction, so that a large term cannot swamp a small one.

Differences of a running sum would cancel. Here a run is cut at the one place where it crosses from
a block of `2**level` items into the next, and running sums restart at each block.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ogive.arrays.dtypes import Array

_STRIDE = 1 << 12


class SlidingSums:
    """Sums over runs whose ends both ascend, at a cost set by how far the ends move."""

    def __init__(self, values: Array) -> None:
        self._values = values
        self._strides = np.add.reduceat(values, np.arange(0, values.size, _STRIDE))

    def over(self, firsts: Array, lasts: Array) -> Array:
        """The sum from each of `firsts` to its one of `lasts`, inclusive; 0 if there is nothing."""
        start = firsts[0]
        stop = lasts[-1] + 1
        # The strides that every run covers are replaced by their sum.
        low = firsts[-1] // _STRIDE + 1
        high = lasts[0] // _STRIDE
        if low >= high:
            return _sum_runs(self._values[start:stop], firsts - start, lasts - start)
        before = self._values[start : low * _STRIDE]
        after = self._values[high * _STRIDE : stop]
        values = np.concatenate([before, [self._strides[low:high].sum()], after])
        return _sum_runs(values, firsts - start, lasts - stop + values.size)


def _sum_runs(values: Array, firsts: Array, lasts: Array) -> Array:
    sums = np.zeros(firsts.size)
    single = firsts == lasts
    sums[single] = values[firsts[single]]
    for width, chosen in _by_block_width(firsts, lasts):
        blocks = np.pad(values, (0, -values.size % width)).reshape(-1, width)
        # Reversing the whole array reverses each block too.
        to_end = blocks[::-1, ::-1].cumsum(axis=1).ravel()[::-1]
        sums[chosen] = to_end[firsts[chosen]] + blocks.cumsum(axis=1).ravel()[lasts[chosen]]
    return sums


def add_to_runs(size: int, firsts: Array, lasts: Array, amounts: Array) -> Array:
    """`size` zeros, with each amount added from its one of `firsts` to its one of `lasts`."""
    single = firsts == lasts
    sums = np.zeros(size)
    np.add.at(sums, firsts[single], amounts[single])
    for width, chosen in _by_block_width(firsts, lasts):
        padded = size + -size % width
        added = amounts[chosen]
        for ends, order in ((firsts[chosen], 1), (padded - 1 - lasts[chosen], -1)):
            blocks = np.bincount(ends, added, padded).reshape(-1, width)
            sums += np.cumsum(blocks, axis=1, out=blocks).ravel()[::order][:size]
    return sums


def _by_block_width(firsts: Array, lasts: Array) -> Iterator[tuple[int, Array]]:
    """Powers of two, each with the runs whose ends lie in neighbouring blocks of that width."""
    # The highest bit in which the ends differ gives such a width; -1 marks runs of under two items.
    levels = np.where(firsts < lasts, np.frexp(firsts ^ lasts)[1] - 1, -1).astype(np.int8)
    # Blocks as wide as the longest run serve for all the higher levels.
    np.minimum(levels, int((lasts - firsts).max(initial=0)).bit_length(), out=levels)
    for level in range(levels.max(initial=-1) + 1):
        if (chosen := np.flatnonzero(levels == level)).size:
            yield 1 << level, chosen
