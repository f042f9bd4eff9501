"""The state of each group of rows, within a budget of memory.

Summarising a group's rows has a fixed cost, so rows wait until there are many, and are then sorted
by group and summarised on every core.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ogive._support.parallel import run_in_order
from ogive.arrays.dtypes import Array
from ogive.readers.batches import RowBatch
from ogive.readers.infer.verdicts import Commitment
from ogive.readers.infer.votes import NO_VOTES, Votes
from ogive.tables.column_state import ColumnState, merge_column
from ogive.tables.grouped_cells import SortedColumn, WaitingColumn
from ogive.tables.keys import Key, check_groups, check_keys, keys_of
from ogive.tables.request import Request

# However many groups there are, each part of each of their columns may take this many bytes.
LEAST_ROOM = 8000
# Groups that have this many rows each are worth summarising on the thread that read them.
_ENOUGH_ROWS = 4096
_GROUPS_IN_A_TASK = 64


class _Work(NamedTuple):
    name: str
    column: SortedColumn
    places: list[int]


class Groups:
    """`rows` and `columns` have an entry for each of the `keys`.

    Attributes:
        votes: Those of the column that makes the groups. The table's own settle the other columns.
        room: The bytes that each part of a column may take, once the budget has been reached.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self.keys: list[Key | None] = []
        self.rows: list[int] = []
        self.columns: list[dict[str, ColumnState]] = []
        self.votes: Votes = NO_VOTES
        self.room: int | None = None
        self._places: dict[Key | None, int] = {}
        self._fewest_labels: set[str | None] = set()
        self._waiting: dict[str, list[WaitingColumn]] = {}
        self._waiting_bytes = 0
        self._waiting_rows = 0

    def _place_of(self, key: Key | None) -> int:
        """Adds a group if the key is new."""
        place = self._places.setdefault(key, len(self.keys))
        if place == len(self.keys):
            self.keys.append(key)
            self.rows.append(0)
            self.columns.append({})
            self._fewest_labels.add(None if key is None else key.likely_label)
            check_keys(len(self.keys))
        return place

    def check_limits(self, columns: int) -> None:
        check_groups(len(self._fewest_labels), columns)

    def add(self, batch: RowBatch, weights: Array | None) -> None:
        by = self._request.by
        assert batch.keys is not None and by is not None
        codes, keys = keys_of(batch.keys, by)
        counts = np.bincount(codes, minlength=len(keys))
        places = np.zeros(len(keys), np.uint16)
        for code in np.flatnonzero(counts).tolist():
            places[code] = place = self._place_of(keys[code])
            if batch.rows:
                self.rows[place] += int(counts[code])
        self.check_limits(len(batch.columns))
        if batch.rows and batch.keys.votes is not None:
            self.votes = self.votes.merged(batch.keys.votes)
        groups = places[codes]
        for name, column in batch.columns.items():
            if name != by:
                self._hold(name, WaitingColumn.of(column, weights, groups))
        self._waiting_rows += codes.size
        if self._is_full() or self._waiting_rows >= _ENOUGH_ROWS * len(self.keys):
            self.flush(threads=1)

    def add_group(self, key: Key | None, rows: int, columns: Mapping[str, ColumnState]) -> int:
        """Add rows that have been summarised, and return their group's place."""
        place = self._place_of(key)
        self.rows[place] += rows
        for name, column in columns.items():
            merge_column(self.columns[place], name, column, self._request.epsilon)
        return place

    def merge(self, later: Groups, columns: int) -> None:
        """Add later rows, which are left as they were, of a table that has this many columns."""
        places = np.array(
            list(map(self.add_group, later.keys, later.rows, later.columns)), np.uint16
        )
        self.check_limits(columns)
        self.votes = self.votes.merged(later.votes)
        if later.room is not None:
            self.room = min(later.room, self.room or later.room)
        for name, waiting in later._waiting.items():
            for each in waiting:
                self._hold(name, each._replace(groups=places[each.groups]))
        if self._is_full():
            self.flush(self._request.threads)
        elif any(later.columns):
            self._keep_within_budget()

    def _hold(self, name: str, column: WaitingColumn) -> None:
        self._waiting.setdefault(name, []).append(column)
        self._waiting_bytes += column.nbytes

    def _is_full(self) -> bool:
        return self._waiting_bytes >= self._request.options.sizes.grouping_bytes

    def flush(self, threads: int | None) -> None:
        """Summarise the rows that wait."""
        if self._waiting:
            run_in_order(self._work(), self._summarise, lambda _: None, threads)
            self._keep_within_budget()
        self._waiting_bytes = 0
        self._waiting_rows = 0

    def _work(self) -> Iterator[_Work]:
        for name in list(self._waiting):
            column = SortedColumn(self._waiting.pop(name), len(self.keys))
            places = column.filled_groups()
            for start in range(0, len(places), _GROUPS_IN_A_TASK):
                yield _Work(name, column, places[start : start + _GROUPS_IN_A_TASK])

    def _summarise(self, work: _Work) -> None:
        """No other thread has this column of these groups."""
        epsilon = self._request.epsilon
        for place in work.places:
            columns = self.columns[place]
            merge_column(columns, work.name, work.column.state_of(place, epsilon), epsilon)
            if self.room is not None:
                columns[work.name] = columns[work.name].shrunk(self.room, epsilon)

    def _keep_within_budget(self) -> None:
        budget = self._request.options.sizes.group_budget_bytes
        states = [column for columns in self.columns for column in columns.values()]
        sizes = [part.nbytes for column in states for part in column.parts.values()]
        del states  # so that each is freed as soon as it has been shrunk
        if sum(sizes) <= budget:
            return
        room = max(budget // len(sizes), LEAST_ROOM)
        if max(sizes) <= room:
            return
        self.room = room
        for columns in self.columns:
            for name, column in columns.items():
                columns[name] = column.shrunk(room, self._request.epsilon)

    def committed(self, found: Mapping[str, Commitment]) -> Groups:
        """A copy with nothing left in doubt that the table's columns have settled."""
        assert self._request.by is not None
        epsilon = self._request.epsilon
        twin = Groups(self._request)
        twin.votes = found[self._request.by].votes if self.votes.cells else self.votes
        twin.room = self.room
        key_wins = found[self._request.by].wins
        places = np.zeros(len(self.keys), np.uint16)
        for place, (key, columns) in enumerate(zip(self.keys, self.columns, strict=True)):
            committed = {
                name: each.committed(found[name].wins, each.votes, epsilon)
                for name, each in columns.items()
            }
            own_key = None if key is None else key.committed(key_wins)
            places[place] = twin.add_group(own_key, self.rows[place], committed)
        for name, waiting in self._waiting.items():
            for each in waiting:
                moved = each._replace(groups=places[each.groups])
                for column in moved.committed(found[name].wins) if found[name].wins else [moved]:
                    twin._hold(name, column)
        return twin
