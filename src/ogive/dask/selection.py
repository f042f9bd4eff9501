"""Values at ranks, in slices that lie across many blocks, by a few passes that share all slices.

Each pass cuts the cells that hold a rank by further bits of their keys. Only when few values are
left do they travel.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ogive._support.parallel import map_in_order
from ogive.arrays import kernels
from ogive.arrays.counting import read_block
from ogive.arrays.dtypes import INT64, Array, DType, Number, lane_dtype
from ogive.arrays.intake import pair_up, take_in
from ogive.arrays.quantiles.radix import Cells, check_unchanged, child_cells
from ogive.arrays.sources import Source
from ogive.arrays.weights import check_not_negative, check_total_weight, total_of
from ogive.dask import blocks
from ogive.dask.cutting import Parts, Request, cut, summed
from ogive.dask.graphs import Place, assembled, reduce_groups

# A pass has about 2**15 cells in all, or more if there are so many ranks that each would get few.
_BITS, _MOST_BITS, _FEWEST_BITS = 15, 18, 6
_MOST_GATHERED, _GATHERED_FOR_A_RANK = 1 << 16, 16


class Survey(NamedTuple):
    low: Number
    high: Number
    length: int
    known: int  # the values that are neither NaN nor missing
    weight: Number


class Selector:
    """Each slice along `axes` as a row, with the members of `RowSelector`."""

    def __init__(
        self, values: Any, weights: Any, axes: tuple[int, ...], omit: bool, threads: int
    ) -> None:
        self._arrays, self._axes, self._threads = [values, weights], axes, threads
        self._lane = lane_dtype(take_in(blocks.sample_of(values), "a").dtype)
        work = functools.partial(_survey_block, axes, threads)
        groups = reduce_groups(self._arrays, axes, work, _merge_surveys)
        kept = [chunks for axis, chunks in enumerate(values.chunks) if axis not in axes]
        self._shapes = {p: [each[i] for each, i in zip(kept, p, strict=True)] for p in groups}
        self._surveys: list[Survey] = [each for group in groups.values() for each in group]
        self.rows, self.length = len(self._surveys), self._surveys[0].length
        self._fewest_known = 1 if omit else self.length
        for survey in self._surveys:
            check_total_weight(survey.weight)
        self.known = self.total = np.array([[survey.known] for survey in self._surveys])
        if weights is not None:
            sums = float if take_in(blocks.sample_of(weights), "").dtype.kind == "f" else INT64
            self.total = np.array([[survey.weight] for survey in self._surveys], sums)

    def at(self, ranks: Array) -> Array:
        """The values at each row's ranks. A row that will have no answer is not searched."""
        ranks = np.atleast_2d(ranks)
        found = np.zeros(ranks.shape, self._lane)
        searches = {
            row: _Search(survey, ranks[row], found[row], self.total.dtype)
            for row, survey in enumerate(self._surveys)
            if survey.known >= self._fewest_known
        }
        # The first cut is the cheapest, and with many ranks a coarse one leaves most values in.
        budget = min(_BITS + ranks.shape[1].bit_length() // 2, _MOST_BITS)
        while searches := {row: each for row, each in searches.items() if each.narrow()}:
            left = sum(int(each.cells.size.sum()) for each in searches.values())
            cells = sum(each.cells.low.size for each in searches.values())
            bits = max(budget - (cells - 1).bit_length(), _FEWEST_BITS)
            if left <= _MOST_GATHERED + _GATHERED_FOR_A_RANK * ranks.size:
                bits = 0
            replies = self._ask({row: each.request(bits) for row, each in searches.items()})
            for row, search in searches.items():
                search.take(replies[row])
            budget = _BITS
        return found

    def in_place(self, rows: Array) -> Array:
        """Rows of answers, with those along the first axis and the slices along the others."""
        groups = {
            place: rows[span].T.reshape(rows.shape[1], *self._shapes[place])
            for place, span in self._spans()
        }
        arranged: Array = assembled(groups, 1)
        return arranged

    def _spans(self) -> Iterator[tuple[Place, slice]]:
        stops = itertools.accumulate(map(math.prod, self._shapes.values()), initial=0)
        return zip(self._shapes, itertools.starmap(slice, itertools.pairwise(stops)), strict=True)

    def _ask(self, requests: dict[int, Request]) -> list[Parts | None]:
        every = [requests.get(row) for row in range(self.rows)]
        by_group = {place: every[span] for place, span in self._spans()}
        work = functools.partial(_answer_block, self._axes, self._threads, by_group)
        groups = reduce_groups(self._arrays, self._axes, work, _merge_replies)
        return [reply for group in groups.values() for reply in group]


class _Search:
    """One slice's ranks that are not settled yet, and the cell that holds each."""

    def __init__(self, survey: Survey, ranks: Array, found: Array, sums: DType) -> None:
        self._ranks, self._found, self._pending = ranks, found, np.arange(ranks.size)
        self._owner, self._is_whole = np.zeros(ranks.size, np.intp), True
        low, high = np.array([[survey.low], [survey.high]], found.dtype) + found.dtype.type(0)
        weight = np.array([survey.weight], sums)
        self.cells = Cells(low, high, np.array([survey.known]), weight, np.zeros(1, sums))

    def narrow(self) -> bool:
        """Settle each rank whose cell is one value, keep the others' cells, and say if any."""
        low, high = self.cells.low[self._owner], self.cells.high[self._owner]
        self._found[self._pending] = low
        self._pending = self._pending[low < high]
        chosen, self._owner = np.unique(self._owner[low < high], return_inverse=True)
        self.cells = self.cells.only(chosen)
        return bool(chosen.size)

    def request(self, bits: int) -> Request:
        return Request(self.cells.low, self.cells.high, bits, self._is_whole and bits > 0)

    def take(self, parts: Parts | None) -> None:
        check_unchanged(parts is not None and parts.size.sum() == self.cells.size.sum())
        assert parts is not None
        self.cells, starts = child_cells(self.cells, *parts[1:])
        self._is_whole = False
        # Float sums round differently at each level, so a rank is held to its parent.
        owner = self.cells.below[1:].searchsorted(self._ranks[self._pending], "right")
        self._owner = owner.clip(starts[self._owner], starts[self._owner + 1] - 1)


def _slices(axes: tuple[int, ...], block: Any, weights: Any) -> list[tuple[Source, Source | None]]:
    values, masses = take_in(block, "a"), None if weights is None else take_in(weights, "weights")
    cuts = [
        [slice(None)] if axis in axes else [slice(i, i + 1) for i in range(length)]
        for axis, length in enumerate(values.shape)
    ]
    return [
        pair_up(values.part(box), None if masses is None else masses.part(box))
        for box in itertools.product(*cuts)
    ]


def _survey_block(
    axes: tuple[int, ...], threads: int, _: Place, block: Any, weights: Any = None
) -> list[Survey]:
    def survey(values: Source, weights: Source | None, span: tuple[int, int]) -> Survey:
        lanes, masses, _ = read_block(values, weights, *span)
        low, high, nans = kernels.extremes(lanes)
        known = weight = lanes.size - nans
        if masses is not None:
            masses = kernels.compress(masses, lanes == lanes) if nans else masses
            check_not_negative(masses)
            weight = total_of(masses)  # type: ignore[assignment]
        # Without weights, any masses count repeats.
        return Survey(low, high, span[1] - span[0], weight if weights is None else known, weight)

    return [
        _joined(map_in_order(pair[0].spans(), functools.partial(survey, *pair), threads))
        for pair in _slices(axes, block, weights)
    ]


def _joined(surveys: Any) -> Survey:
    lows, highs, *sums = zip(Survey(math.inf, -math.inf, 0, 0, 0), *surveys, strict=True)
    return Survey(min(lows), max(highs), *map(sum, sums))


def _merge_surveys(parts: list[list[Survey]]) -> list[Survey]:
    return [_joined(row) for row in zip(*parts, strict=True)]


def _answer_block(
    axes: tuple[int, ...],
    threads: int,
    requests: dict[Place, list[Request | None]],
    place: Place,
    block: Any,
    weights: Any = None,
) -> list[Parts | None]:
    return [
        None if request is None else cut(request, *pair, threads)
        for request, pair in zip(requests[place], _slices(axes, block, weights), strict=True)
    ]


def _merge_replies(parts: list[list[Parts | None]]) -> list[Parts | None]:
    return [summed(row) for row in zip(*parts, strict=True)]
