"""Values at ranks, by radix selection: a few passes over data that is never copied whole.

One pass counts the values by their leading bits. The cells that hold the ranks are then gathered,
and searched in memory; while they hold too much for that, another pass splits them by further bits.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ogive._support.parallel import add_in_order, map_in_order, run_in_order
from ogive.arrays import exact, kernels
from ogive.arrays.counting import read_block
from ogive.arrays.dtypes import INT64, UINT64, Array, Number, lane_dtype
from ogive.arrays.keys import from_keys, to_keys
from ogive.arrays.sources import BLOCK, Source
from ogive.arrays.weights import check_not_negative, check_total_weight, total_of

# With this many bits or more, a cell is narrower than the gap from an infinity to a quiet NaN.
_FIRST_BITS = 14
_SPLIT_BITS = 14
_FEWEST_SPLIT_BITS = 4


class Cells(NamedTuple):
    """Ascending ranges of values that have weight. Both ends are inside."""

    low: Array
    high: Array
    size: Array
    weight: Array
    below: Array  # the weight of all lesser values

    def only(self, chosen: Array) -> Cells:
        return Cells(*(field[chosen] for field in self))


class RadixSelector:
    """A whole source as one row, with the members of `RowSelector`."""

    rows = 1

    def __init__(self, values: Source, weights: Source | None, threads: int | None) -> None:
        self._values, self._weights, self._threads = values, weights, threads
        self._lane = lane_dtype(values.dtype)
        lows, highs, sizes, totals = zip(
            *map_in_order(values.spans(), self._survey, threads), strict=True
        )
        self.known: int = sum(sizes)
        self._low, self._high = min(lows), max(highs)
        check_total_weight(sum(totals))

    @property
    def total(self) -> Number:
        if self._weights is None or not self.known:
            return self.known
        cells = self._first_cells
        total: Number = (cells.below[-1] + cells.weight[-1]).item() if cells.low.size else 0
        return total

    def at(self, ranks: Array) -> Array:
        """The values at these ranks, as one row. The total must be above zero."""
        cells = self._first_cells
        found, pending = np.empty(ranks.size, self._lane), np.arange(ranks.size)
        owner = cells.below[1:].searchsorted(ranks, "right")
        while True:
            found[pending] = cells.low[owner]
            unsettled = to_keys(cells.low[owner]) < to_keys(cells.high[owner])
            if not unsettled.any():
                return found[None]
            pending = pending[unsettled]
            chosen, parent = np.unique(owner[unsettled], return_inverse=True)
            parents = cells.only(chosen)
            if parents.size.sum() <= _most_gathered(self.known, ranks.size):
                found[pending] = self._select_gathered(parents, parent, ranks[pending])
                return found[None]
            cells, starts = self._split(parents)
            # Float sums round differently at each level, so a rank is held to its parent.
            owner = cells.below[1:].searchsorted(ranks[pending], "right")
            owner = owner.clip(starts[parent], starts[parent + 1] - 1)

    def _read(self, span: tuple[int, int]) -> tuple[Array, Array | None]:
        block, masses, _ = read_block(self._values, self._weights, *span)
        return block, masses.view(
            INT64
        ) if masses is not None and masses.dtype == UINT64 else masses

    def _survey(self, span: tuple[int, int]) -> tuple[Number, Number, int, Number]:
        """A block's extremes and number of values, and its weight if that is an integer."""
        block, masses, _ = read_block(self._values, self._weights, *span)
        low, high, nans = kernels.extremes(block)
        total: Number = 0
        if masses is not None:
            masses = kernels.compress(masses, block == block) if nans else masses
            check_not_negative(masses)
            total = 0 if masses.dtype.kind == "f" else total_of(masses)
        return low, high, block.size - nans, total

    @functools.cached_property
    def _first_cells(self) -> Cells:
        first, last = to_keys(np.array([self._low, self._high], self._lane)).tolist()
        # The exponent takes more of a wide key, and leaves fewer bits to tell values apart.
        wide = self._lane.itemsize == 8 and self.known > BLOCK
        shift = max((last - first).bit_length() - _FIRST_BITS - 2 * wide, 0)
        count = ((last - first) >> shift) + 1

        def sums(weighted: bool, span: tuple[int, int]) -> Array:
            block, masses = self._read(span)
            return kernels.count_radix(block, self._low, count, shift, masses if weighted else None)

        spans = self._values.spans()
        size = weight = add_in_order(spans, functools.partial(sums, False), self._threads)
        check_unchanged(size.sum() == self.known)
        with np.errstate(over="ignore"):
            if self._weights is not None:
                weight = add_in_order(spans, functools.partial(sums, True), self._threads)
            occupied = np.flatnonzero(weight)
            cumulative = _cumulative(weight[occupied])
        check_total_weight(cumulative[-1].item())
        starts = occupied.astype(UINT64) << np.uint64(shift)
        ends = np.minimum(starts | np.uint64((1 << shift) - 1), np.uint64(last - first))
        low, high = ((offset + np.uint64(first % 2**64)).view(INT64) for offset in (starts, ends))
        if self._lane.kind == "f":
            # Both zeros have the key 0, so -1 is no value's.
            low, high = low + (low == -1), high - (high == -1)
        low, high = from_keys(low, self._lane), from_keys(high, self._lane)
        return Cells(low, high, size[occupied], weight[occupied], cumulative[:-1])

    def _inside(self, thresholds: Array, span: tuple[int, int]) -> tuple[Array, Array | None]:
        block, masses = self._read(span)
        return kernels.keep_odd_slots(block, thresholds, masses)

    def _select_gathered(self, parents: Cells, parent: Array, ranks: Array) -> Array:
        """The value at each rank, from a copy of the cells that hold them."""
        thresholds, size, end = (
            exact.brackets(parents.low, parents.high),
            int(parents.size.sum()),
            0,
        )
        values = np.empty(size, self._lane)
        masses = None if self._weights is None else np.empty(size, parents.weight.dtype)

        def take(kept: tuple[Array, Array | None]) -> None:
            nonlocal end
            start, end = end, end + kept[0].size
            check_unchanged(end <= size)
            values[start:end] = kept[0]
            if masses is not None:
                masses[start:end] = kept[1]

        work = functools.partial(self._inside, thresholds)
        run_in_order(self._values.spans(), work, take, self._threads)
        check_unchanged(end == size)
        ranks = np.maximum(ranks - parents.below[parent], 0) + _cumulative(parents.weight)[parent]
        found: Array = kernels.select_ranks(values[None], masses, ranks)[0]
        low, high = parents.low[parent], parents.high[parent]
        for stray in np.flatnonzero((found < low) | (found > high)):
            assert masses is not None  # as in `at`, only float sums can stray
            own = values[(values >= low[stray]) & (values <= high[stray]) & (masses > 0)]
            found[stray] = np.clip(found[stray], own.min(), own.max())
        return found

    def _split(self, parents: Cells) -> tuple[Cells, Array]:
        """Cut each cell by its next bits. The new cells' ends are values, so repeats settle."""
        bits = max(_SPLIT_BITS - (parents.low.size - 1).bit_length(), _FEWEST_SPLIT_BITS)
        ends = zip(to_keys(parents.low).tolist(), to_keys(parents.high).tolist(), strict=True)
        shifts = np.array([max((high - low).bit_length() - bits, 0) for low, high in ends], "u1")
        thresholds, count = exact.brackets(parents.low, parents.high), parents.low.size << bits
        totals: list[Array] = []

        def work(span: tuple[int, int]) -> list[Array]:
            block, masses = self._inside(thresholds, span)
            cells, size, low, high = kernels.split_cells(block, parents.low, shifts, bits)
            weight = size if masses is None else kernels.count_radix(cells, 0, count, 0, masses)
            return [low, high, size, weight]

        def take(found: list[Array]) -> None:
            merges = zip((np.minimum, np.maximum, np.add, np.add), totals, found, strict=False)
            totals[:] = [merge(held, new) for merge, held, new in merges] or found

        run_in_order(self._values.spans(), work, take, self._threads)
        low, high, size, weight = totals
        check_unchanged(size.sum() == parents.size.sum())
        return child_cells(parents, low + 0, high + 0, size, weight)


def _most_gathered(values: int, ranks: int) -> int:
    """Bounds the memory, and is about where a sort starts to cost more than another pass."""
    return min(max(values, BLOCK), 32 * BLOCK) // 16 + 16 * ranks


def _cumulative(weights: Array) -> Array:
    """The weight before each entry, and then the total."""
    cumulative = np.zeros(weights.size + 1, np.promote_types(weights.dtype, INT64))
    np.cumsum(weights, dtype=cumulative.dtype, out=cumulative[1:])
    return cumulative


def child_cells(
    parents: Cells, low: Array, high: Array, size: Array, weight: Array
) -> tuple[Cells, Array]:
    """The parts of `parents` that have weight, and where each parent's start, then their end."""
    held = np.flatnonzero(weight)
    low, weight = low[held], weight[held]
    starts = np.append(low.searchsorted(parents.low), low.size)
    check_unchanged((np.diff(starts) > 0).all())
    before = _cumulative(weight)[:-1]
    below = before + np.repeat(parents.below - before[starts[:-1]], np.diff(starts))
    return Cells(low, high[held], size[held], weight, below), starts


def check_unchanged(consistent: object) -> None:
    if not consistent:
        raise RuntimeError("the values or weights changed while their quantiles were being found")
