"""A column's cells while they wait to be summarised by group, and once they are sorted."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.arrays.sources import ArraySource
from ogive.readers.batches import Cells, ColumnBatch, Text, join_texts
from ogive.readers.parts import Wins, names_after
from ogive.tables.column_state import ColumnState
from ogive.tables.part import Part, in_fixed_units

HeldCells: TypeAlias = ArraySource | Text


class WaitingColumn(NamedTuple):
    """One batch of a column. `groups` has the number of each row's group."""

    parts: Mapping[str, HeldCells]
    weights: Array | None
    groups: Array
    counts_rows: bool = True

    @staticmethod
    def of(column: ColumnBatch, weights: Array | None, groups: Array) -> WaitingColumn:
        held = {name: _held(cells) for name, cells in column.parts.items()}
        return WaitingColumn(held, weights, groups)

    def committed(self, wins: Wins) -> list[WaitingColumn]:
        """As `ColumnState.committed`. A part whose new name is taken goes in a batch of its own."""
        new_names = names_after(wins)
        kept = {name: cells for name, cells in self.parts.items() if name not in new_names}
        renamed = {new: cells for name, cells in self.parts.items() if (new := new_names.get(name))}
        return [self._replace(parts=kept), self._replace(parts=renamed, counts_rows=False)]

    @property
    def nbytes(self) -> int:
        arrays = [self.weights, self.groups]
        letters = 0
        for cells in self.parts.values():
            if isinstance(cells, Text):
                arrays += [cells.present, cells.codes]
                letters += cells.texts.nbytes
            else:
                arrays += [cells.array, cells.mask]
        return letters + sum(array.nbytes for array in arrays if array is not None)


def _held(cells: Cells) -> HeldCells:
    if isinstance(cells, Text):
        return cells.compacted()
    values, present = in_fixed_units(cells).read(0, cells.size)
    # A view might keep a whole matrix alive.
    return ArraySource(np.ascontiguousarray(values), None if present is None else ~present)


class _SortedPart(NamedTuple):
    name: str
    cells: HeldCells
    weights: Array | None
    starts: list[int]  # of each group's cells, and then the end


class SortedColumn:
    """Batches of a column, with the cells of each of `count` groups together and in order."""

    def __init__(self, batches: Sequence[WaitingColumn], count: int) -> None:
        counted = [batch.groups for batch in batches if batch.counts_rows]
        self._sizes = sum(np.bincount(groups, minlength=count) for groups in counted)
        alike = collections.defaultdict(list)
        for batch in batches:
            for name, cells in batch.parts.items():
                kind = cells.codes is None if isinstance(cells, Text) else cells.array.dtype.str
                alike[name, kind].append(batch)
        self._parts = [_sorted(name, some, count) for (name, _), some in alike.items()]

    def filled_groups(self) -> list[int]:
        return np.flatnonzero(self._sizes).tolist()

    def state_of(self, group: int, epsilon: float) -> ColumnState:
        found: dict[str, Part] = {}
        for name, cells, weights, starts in self._parts:
            rows = slice(starts[group], starts[group + 1])
            if rows.start < rows.stop:
                some = cells.at(rows) if isinstance(cells, Text) else cells.part((rows,))
                part = Part.of(some, None if weights is None else weights[rows], epsilon)
                found[name] = found[name].merged(part, epsilon) if name in found else part
        return ColumnState(int(np.take(self._sizes, group)), found)


def _sorted(name: str, batches: Sequence[WaitingColumn], count: int) -> _SortedPart:
    groups = np.concatenate([batch.groups for batch in batches])
    order = np.argsort(groups, kind="stable")
    starts = [0, *np.cumsum(np.bincount(groups, minlength=count)).tolist()]
    weights = [batch.weights for batch in batches if batch.weights is not None]
    sorted_weights = np.concatenate(weights)[order] if weights else None
    pieces = [batch.parts[name] for batch in batches]
    if texts := [piece for piece in pieces if isinstance(piece, Text)]:
        return _SortedPart(name, join_texts(texts).at(order), sorted_weights, starts)
    sources = [piece for piece in pieces if isinstance(piece, ArraySource)]
    values = np.concatenate([source.array for source in sources])[order]
    absent = None
    if any(source.mask is not None for source in sources):
        masks = [np.zeros(s.size, bool) if s.mask is None else s.mask for s in sources]
        absent = np.concatenate(masks)[order]
    return _SortedPart(name, ArraySource(values, absent), sorted_weights, starts)
