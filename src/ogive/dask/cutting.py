"""One pass of a search for ranks, over one slice of one block: cutting ranges of values finer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ogive._support.parallel import map_in_order
from ogive.arrays import exact, kernels
from ogive.arrays.counting import read_block
from ogive.arrays.dtypes import INT32, INT64, UINT64, Array
from ogive.arrays.keys import from_keys, to_keys
from ogive.arrays.sources import Source


class Request(NamedTuple):
    """Ascending ranges to cut into `2**bits` cells each or, with no bits, into their values."""

    low: Array
    high: Array
    bits: int
    is_first: bool  # whether it cuts, by some bits, one range that has every value


class Parts(NamedTuple):
    """The cells of a request that have values, by their numbers. Both ends are inside."""

    numbers: Array
    low: Array
    high: Array
    size: Array
    weight: Array


def cut(request: Request, values: Source, weights: Source | None, threads: int) -> Parts | None:
    """None if no value is in the ranges."""
    ends = zip(to_keys(request.low).tolist(), to_keys(request.high).tolist(), strict=True)
    shifts = np.array(
        [max((high - low).bit_length() - request.bits, 0) for low, high in ends], "u1"
    )
    thresholds = exact.brackets(request.low, request.high)

    def work(span: tuple[int, int]) -> Parts:
        lanes, masses, _ = read_block(values, weights, *span)
        if masses is not None and masses.dtype == UINT64:
            masses = masses.view(INT64)
        if not request.is_first or kernels.extremes(lanes)[2]:
            lanes, masses = kernels.keep_odd_slots(lanes, thresholds, masses)
        if request.is_first:
            parts = _by_leading_bits(request, int(shifts[0]), lanes, masses)
        else:
            parts = _with_extremes(request, shifts, lanes, masses)
        # Without weights, any masses count repeats.
        return parts._replace(size=parts.weight) if weights is None else parts

    return summed(map_in_order(values.spans(), work, threads))


def _by_leading_bits(request: Request, shift: int, lanes: Array, masses: Array | None) -> Parts:
    """Many times quicker than noting extremes, for the pass that every value takes part in."""
    (first,), (last,) = to_keys(request.low).tolist(), to_keys(request.high).tolist()
    grid = request.low.item(), ((last - first) >> shift) + 1, shift
    size = kernels.count_radix(lanes, *grid)
    weight = size if masses is None else kernels.count_radix(lanes, *grid, masses)
    held = np.flatnonzero(size > 0)
    starts = held.astype(UINT64) << np.uint64(shift)
    offsets = starts, np.minimum(starts + np.uint64(2**shift - 1), np.uint64(last - first))
    keys = (np.array(offsets) + np.uint64(first % 2**64)).view(INT64)
    if lanes.dtype.kind == "f":
        keys += (keys == -1) * np.array([[1], [-1]])  # both zeros have the key 0
    low, high = from_keys(keys, lanes.dtype)
    return Parts(held, low, high, size[held], weight[held])


def _with_extremes(request: Request, shifts: Array, lanes: Array, masses: Array | None) -> Parts:
    """The cells' ends are values, so one that is repeated settles at once."""
    if request.bits:
        cells, size, low, high = kernels.split_cells(lanes, request.low, shifts, request.bits)
    else:
        low, inverse, size = np.unique(lanes, return_inverse=True, return_counts=True)
        cells, high = inverse.astype(INT32), low
    weight = size
    if masses is not None and size.size:
        weight = kernels.count_radix(cells, 0, size.size, 0, masses)
    held = np.flatnonzero(size > 0)
    low, high = low[held] + 0, high[held] + 0  # which turns -0.0 into 0.0
    return Parts(held if request.bits else to_keys(low), low, high, size[held], weight[held])


def summed(replies: Iterable[Parts | None]) -> Parts | None:
    parts = [each for each in replies if each is not None and each.numbers.size]
    if len(parts) < 2:
        return parts[0] if parts else None
    numbers, *fields = (np.concatenate(field) for field in zip(*parts, strict=True))
    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    merges = zip((np.minimum, np.maximum, np.add, np.add), fields, strict=True)
    return Parts(distinct, *(merge.reduceat(field[order], starts) for merge, field in merges))
