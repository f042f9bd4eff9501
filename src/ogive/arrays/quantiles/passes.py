"""The passes of a rank search over one source, and how the replies of several sources merge."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveRuntimeError
from ogive._support.parallel import map_in_order, run_in_order
from ogive.arrays import exact, kernels
from ogive.arrays.counting import read_block
from ogive.arrays.dtypes import FLOAT64, INT64, UINT64, Array, Number
from ogive.arrays.keys import from_keys, to_keys
from ogive.arrays.sources import Source
from ogive.arrays.weights import check_not_negative, total_of


class Survey(NamedTuple):
    low: Number
    high: Number
    length: int
    known: int  # the values that are neither NaN nor missing
    weight: int  # of the known values, or 0 if the weights are floats


class Cut(NamedTuple):
    """A request to cut ascending ranges of values into `2**bits` cells each."""

    low: Array
    high: Array
    bits: int
    is_first: bool  # whether there is one range, which has every value


class CellCounts(NamedTuple):
    """The cells of a cut that have values, by their numbers. Both ends are inside."""

    numbers: Array
    low: Array
    high: Array
    size: Array
    weight: Array


class Gather(NamedTuple):
    """A request for the values in ascending ranges, of which all sources together have `size`."""

    low: Array
    high: Array
    size: int


class Gathered(NamedTuple):
    values: Array
    weights: Array | None


def check_unchanged(consistent: object) -> None:
    if not consistent:
        raise OgiveRuntimeError(
            "the values or weights changed while their quantiles were being found"
        )


class SourcePasses:
    """Reads one slice, or one part of it, a block at a time."""

    def __init__(self, values: Source, weights: Source | None, threads: int | None) -> None:
        self._values = values
        self._weights = weights
        self._threads = threads

    def survey(self) -> Survey:
        return merge_surveys(map_in_order(self._values.spans(), self._survey, self._threads))

    def cut(self, request: Cut) -> CellCounts | None:
        """None if there are no values."""
        if not self._values.size:
            return None
        shifts = []
        for low, high in zip(to_keys(request.low), to_keys(request.high), strict=True):
            key_bits = (int(high) - int(low)).bit_length()
            shifts.append(max(key_bits - request.bits, 0))
        if request.is_first:
            return self._cut_by_leading_bits(request, shifts[0])
        return self._cut_with_extremes(request, np.array(shifts, np.uint8))

    def gather(self, request: Gather) -> Gathered:
        thresholds = exact.brackets(request.low, request.high)
        values = np.empty(request.size, request.low.dtype)
        weights = None
        if self._weights is not None:
            weights = np.empty(request.size, FLOAT64 if self._weights.dtype.kind == "f" else INT64)
        end = 0

        def work(span: tuple[int, int]) -> tuple[Array, Array | None]:
            lanes, block_weights = self._read_inside(thresholds, span)
            if self._weights is None and block_weights is not None:
                return np.repeat(lanes, block_weights), None
            return lanes, block_weights

        def take(kept: tuple[Array, Array | None]) -> None:
            nonlocal end
            lanes, block_weights = kept
            start = end
            end += lanes.size
            check_unchanged(end <= request.size)
            values[start:end] = lanes
            if weights is not None:
                weights[start:end] = block_weights

        run_in_order(self._values.spans(), work, take, self._threads)
        if end == request.size:
            return Gathered(values, weights)
        # Views would keep the whole buffers alive while they wait to be merged.
        return Gathered(values[:end].copy(), None if weights is None else weights[:end].copy())

    def _read(self, span: tuple[int, int]) -> tuple[Array, Array | None]:
        """A block's lanes and their weights. If the source has none, these count repeats."""
        lanes, weights, _ = read_block(self._values, self._weights, *span)
        if weights is not None and weights.dtype == UINT64:
            weights = weights.view(INT64)  # the survey has found that their total fits
        return lanes, weights

    def _read_inside(self, thresholds: Array, span: tuple[int, int]) -> tuple[Array, Array | None]:
        lanes, weights = self._read(span)
        return kernels.keep_odd_slots(lanes, thresholds, weights)

    def _survey(self, span: tuple[int, int]) -> Survey:
        lanes, weights, _ = read_block(self._values, self._weights, *span)
        low, high, nans = kernels.extremes(lanes)
        known = lanes.size - nans
        weight = known
        if weights is not None:
            if nans:
                weights = kernels.compress(weights, lanes == lanes)
            check_not_negative(weights)
            weight = 0 if weights.dtype.kind == "f" else int(total_of(weights))
        if self._weights is None:
            known = weight
        return Survey(low, high, span[1] - span[0], known, weight)

    def _cut_by_leading_bits(self, request: Cut, shift: int) -> CellCounts:
        """Many times quicker than noting extremes, for the pass that every value takes part in."""
        lane = request.low.dtype
        lowest = request.low.item()
        first = to_keys(request.low).item()
        last = to_keys(request.high).item()
        cells = ((last - first) >> shift) + 1
        # The keys above infinity's are NaNs', and the last cell may reach them.
        reaches_nan = lane.kind == "f" and (
            first + (cells << shift) - 1 > to_keys(np.array([math.inf], lane)).item()
        )

        def work(span: tuple[int, int]) -> list[Array]:
            lanes, weights = self._read(span)
            if reaches_nan and kernels.extremes(lanes)[2]:
                thresholds = exact.brackets(request.low, request.high)
                lanes, weights = kernels.keep_odd_slots(lanes, thresholds, weights)
            weight = kernels.count_radix(lanes, lowest, cells, shift, weights)
            if self._weights is None:
                return [weight]
            return [kernels.count_radix(lanes, lowest, cells, shift), weight]

        sums = self._reduce(work, [np.add, np.add])
        size = sums[0]
        weight = sums[-1]
        occupied = np.flatnonzero(size > 0)
        starts = occupied.astype(UINT64) << np.uint64(shift)
        ends = np.minimum(starts | np.uint64((1 << shift) - 1), np.uint64(last - first))
        low = (starts + np.uint64(first % 2**64)).view(INT64)
        high = (ends + np.uint64(first % 2**64)).view(INT64)
        if lane.kind == "f":
            # Both zeros have the key 0, so -1 is no value's.
            low[low == -1] = 0
            high[high == -1] = -2
        return CellCounts(
            occupied, from_keys(low, lane), from_keys(high, lane), size[occupied], weight[occupied]
        )

    def _cut_with_extremes(self, request: Cut, shifts: Array) -> CellCounts:
        """The cells' ends are values, so one that is repeated settles at once."""
        thresholds = exact.brackets(request.low, request.high)
        lows = np.require(request.low, requirements="A")  # it may come from another process

        def work(span: tuple[int, int]) -> list[Array]:
            lanes, weights = self._read_inside(thresholds, span)
            cells, size, low, high = kernels.split_cells(lanes, lows, shifts, request.bits)
            if weights is None:
                return [low, high, size]
            weight = kernels.count_radix(cells, 0, size.size, 0, weights)
            return [low, high, weight] if self._weights is None else [low, high, size, weight]

        low, high, *sums = self._reduce(work, [np.minimum, np.maximum, np.add, np.add])
        size = sums[0]
        weight = sums[-1]
        occupied = np.flatnonzero(size > 0)
        # Adding zero turns -0.0 into 0.0.
        return CellCounts(
            occupied, low[occupied] + 0, high[occupied] + 0, size[occupied], weight[occupied]
        )

    def _reduce(
        self, work: Callable[[tuple[int, int]], list[Array]], merges: list[np.ufunc]
    ) -> list[Array]:
        """Merge the new tables that `work` makes of each block, each by its own function."""
        totals: list[Array] = []

        def take(tables: list[Array]) -> None:
            if not totals:
                totals.extend(tables)
                return
            with np.errstate(over="ignore"):
                for merge, total, table in zip(merges, totals, tables, strict=False):
                    merge(total, table, out=total)

        run_in_order(self._values.spans(), work, take, self._threads)
        return totals


def merge_surveys(surveys: Sequence[Survey]) -> Survey:
    return Survey(
        min((each.low for each in surveys), default=math.inf),
        max((each.high for each in surveys), default=-math.inf),
        sum(each.length for each in surveys),
        sum(each.known for each in surveys),
        sum(each.weight for each in surveys),
    )


def merge_cell_counts(replies: Sequence[CellCounts | None]) -> CellCounts | None:
    parts = [each for each in replies if each is not None and each.numbers.size]
    if len(parts) < 2:
        return parts[0] if parts else None
    numbers, low, high, size, weight = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    with np.errstate(over="ignore"):
        return CellCounts(
            distinct,
            np.minimum.reduceat(low[order], starts),
            np.maximum.reduceat(high[order], starts),
            np.add.reduceat(size[order], starts),
            np.add.reduceat(weight[order], starts),
        )


def merge_gathered(replies: Sequence[Gathered]) -> Gathered:
    values = np.concatenate([each.values for each in replies])
    weights = [each.weights for each in replies if each.weights is not None]
    return Gathered(values, np.concatenate(weights) if weights else None)
