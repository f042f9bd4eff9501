"""The passes of a rank search, over slices that lie across many blocks."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ogive.arrays.dtypes import Array
from ogive.arrays.intake import pair_up, take_in
from ogive.arrays.quantiles.passes import (
    CellCounts,
    Cut,
    Gather,
    Gathered,
    SourcePasses,
    Survey,
    merge_cell_counts,
    merge_gathered,
    merge_surveys,
)
from ogive.dask.graphs import Place, assembled, reduce_groups

Reply = TypeVar("Reply")


class GridPasses:
    """Each slice along `axes` is a row. The lengths of the other axes must be known.

    Blocks that hold parts of the same slices are a group. Rows are numbered group by group.
    """

    def __init__(self, values: Any, weights: Any, axes: tuple[int, ...], threads: int) -> None:
        self._arrays = [values, weights]
        self._axes = axes
        self._threads = threads
        kept = [chunks for axis, chunks in enumerate(values.chunks) if axis not in axes]
        self._shapes: dict[Place, list[int]] = {}
        self._rows: dict[Place, range] = {}
        self._row_count = 0
        for place in itertools.product(*(range(len(chunks)) for chunks in kept)):
            shape = [chunks[index] for chunks, index in zip(kept, place, strict=True)]
            self._shapes[place] = shape
            self._rows[place] = range(self._row_count, self._row_count + math.prod(shape))
            self._row_count += math.prod(shape)

    def survey(self) -> list[Survey]:
        rows = range(self._row_count)
        surveys = self._run(SourcePasses.survey, dict.fromkeys(rows, ()), merge_surveys)
        return [surveys[row] for row in rows]

    def cut(self, requests: Mapping[int, Cut]) -> dict[int, CellCounts | None]:
        arguments = {row: (request,) for row, request in requests.items()}
        return self._run(SourcePasses.cut, arguments, merge_cell_counts)

    def gather(self, requests: Mapping[int, Gather]) -> dict[int, Gathered]:
        arguments = {row: (request,) for row, request in requests.items()}
        return self._run(SourcePasses.gather, arguments, merge_gathered)

    def in_place(self, answers: Array) -> Array:
        """Rows of answers, with those along the first axis and the slices along the others."""
        groups = {}
        for place, rows in self._rows.items():
            own = answers[rows.start : rows.stop]
            groups[place] = own.T.reshape(answers.shape[1], *self._shapes[place])
        arranged: Array = assembled(groups, 1)
        return arranged

    def _run(
        self,
        source_pass: Callable[..., Reply],
        arguments: Mapping[int, tuple[object, ...]],
        merge: Callable[[Sequence[Reply]], Reply],
    ) -> dict[int, Reply]:
        """One pass, for the rows that have arguments."""
        work = functools.partial(
            _run_on_block, source_pass, arguments, self._rows, self._axes, self._threads
        )
        groups = reduce_groups(self._arrays, self._axes, work, functools.partial(_by_row, merge))
        return {row: reply for group in groups.values() for row, reply in group.items()}


def _run_on_block(
    source_pass: Callable[..., Reply],
    arguments: Mapping[int, tuple[object, ...]],
    rows: Mapping[Place, range],
    axes: tuple[int, ...],
    threads: int,
    place: Place,
    block: Array,
    block_weights: Array | None = None,
) -> dict[int, Reply]:
    values = take_in(block, "a")
    weights = None if block_weights is None else take_in(block_weights, "weights")
    cuts = [
        [slice(None)] if axis in axes else [slice(index, index + 1) for index in range(length)]
        for axis, length in enumerate(values.shape)
    ]
    replies = {}
    for row, box in zip(rows[place], itertools.product(*cuts), strict=True):
        if row in arguments:
            pair = pair_up(values.part(box), None if weights is None else weights.part(box))
            replies[row] = source_pass(SourcePasses(*pair, threads), *arguments[row])
    return replies


def _by_row(
    merge: Callable[[Sequence[Reply]], Reply], parts: Sequence[dict[int, Reply]]
) -> dict[int, Reply]:
    return {row: merge([part[row] for part in parts]) for row in parts[0]}
