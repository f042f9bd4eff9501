"""The state of each group of rows, within a budget of memory.

Summarising a group's rows has a fixed cost, so rows wait until there are many, and are then sorted
by group and summarised on every core.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import run_in_order
from ogive.arrays.dtypes import Array
from ogive.readers.batches import ColumnBatch, RowBatch, Text, read_cells
from ogive.readers.infer.verdicts import Commitment
from ogive.readers.infer.votes import NO_VOTES, Votes, votes_of_type
from ogive.tables.column_state import ColumnState, merge_column
from ogive.tables.grouped_cells import SortedColumn, WaitingColumn
from ogive.tables.keys import (
    MAX_GROUPS,
    Keys,
    Labels,
    TooManyGroupsError,
    check_groups,
    check_keys,
    committed_keys,
    not_binary,
    row_keys,
    settled_keys,
)
from ogive.tables.periods import Grouping
from ogive.tables.request import Request

# However many groups there are, each part of each of their columns may take this many bytes.
LEAST_ROOM = 8000
# Groups that have this many rows each are worth summarising on the thread that read them.
_ENOUGH_ROWS = 4096
_GROUPS_IN_A_TASK = 64
# A target with more labels than this is refused before the rest of the table is read.
_MOST_TARGET_LABELS = 20


class _Work(NamedTuple):
    name: str
    column: SortedColumn
    places: list[int]


class Groups:
    """`rows` and `columns` have an entry for each of the `keys`.

    Attributes:
        groupings: What each of the request's keys means; None until all the columns are known.
        votes: Those of the columns that make the groups. The table's own settle the other columns.
        room: The bytes that each part of a column may take, once the budget has been reached.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._timed = [each.column for each in map(Grouping.by_period, request.keys) if each]
        self.groupings: tuple[Grouping, ...] | None = None
        self.keys: list[Keys] = []
        self.rows: list[int] = []
        self.columns: list[dict[str, ColumnState]] = []
        self.votes: dict[str, Votes] = {}
        self.room: int | None = None
        self._places: dict[Keys, int] = {}
        self._fewest_labels: set[Labels] = set()
        self._waiting: dict[str, list[WaitingColumn]] = {}
        self._waiting_bytes = 0
        self._waiting_rows = 0

    def _place_of(self, key: Keys) -> int:
        """Adds a group if the key is new."""
        place = self._places.setdefault(key, len(self.keys))
        if place == len(self.keys):
            self.keys.append(key)
            self.rows.append(0)
            self.columns.append({})
            self._fewest_labels.add(
                tuple(None if each is None else each.likely_label for each in key)
            )
            check_keys(len(self.keys))
        return place

    def check_limits(self, columns: int) -> None:
        self._check_target(len(self._fewest_labels) - 1)  # one may be for the missing
        check_groups(len(self._fewest_labels), columns)

    @contextlib.contextmanager
    def _explaining_limit(self) -> Iterator[None]:
        """Gives the limit on keys its cause. Unsettled dates may have many keys for one period."""
        try:
            yield
        except TooManyGroupsError as error:
            self._check_target(MAX_GROUPS)
            for name in self._timed:
                if "date" in self.votes.get(name, NO_VOTES).doubts:
                    raise OgiveValueError(
                        f"{error}, if the days and months of {name!r} may be in either order; "
                        "--date-format can settle it"
                    ) from None
            raise

    def _check_target(self, labels: int) -> None:
        if self._request.is_by_target and labels > _MOST_TARGET_LABELS:
            raise not_binary(self._request.keys[0], f"more than {_MOST_TARGET_LABELS}")

    def add(self, batch: RowBatch, weights: Array | None) -> None:
        by = self._request.keys
        if batch.rows:
            for name, column in batch.keys.items():
                if column.votes is not None:
                    self._add_votes(name, column.votes)
                elif name in self._timed:
                    self._add_votes(name, _votes_of_typed(column))
        with self._explaining_limit():
            codes, keys = row_keys(batch, by)
            counts = np.bincount(codes, minlength=len(keys))
            places = np.zeros(len(keys), np.uint16)
            for code in np.flatnonzero(counts).tolist():
                places[code] = place = self._place_of(keys[code])
                if batch.rows:
                    self.rows[place] += int(counts[code])
        self.check_limits(len(batch.columns))
        groups = places[codes]
        for name, column in batch.columns.items():
            if name not in by:
                self._hold(name, WaitingColumn.of(column, weights, groups))
        self._waiting_rows += codes.size
        if self._is_full() or self._waiting_rows >= _ENOUGH_ROWS * len(self.keys):
            self.flush(threads=1)

    def _add_votes(self, name: str, votes: Votes) -> None:
        self.votes[name] = self.votes.get(name, NO_VOTES).merged(votes)

    def add_group(self, key: Keys, rows: int, columns: Mapping[str, ColumnState]) -> int:
        """Add rows that have been summarised, and return their group's place."""
        place = self._place_of(key)
        self.rows[place] += rows
        for name, column in columns.items():
            merge_column(self.columns[place], name, column, self._request.epsilon)
        return place

    def merge(self, later: Groups, columns: int) -> None:
        """Add later rows, which are left as they were, of a table that has this many columns."""
        if self.groupings is None:
            self.groupings = later.groupings
        elif later.groupings not in (None, self.groupings):
            raise OgiveValueError("the groups are by a column in one, and by periods in the other")
        for name, votes in later.votes.items():
            self._add_votes(name, votes)
        with self._explaining_limit():
            found = list(map(self.add_group, later.keys, later.rows, later.columns))
        places = np.array(found, np.uint16)
        self.check_limits(columns)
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

    def settled(self, groupings: Sequence[Grouping]) -> Groups:
        """A copy that knows what its keys mean. No rows may be waiting."""
        twin = Groups(self._request)
        twin.groupings = tuple(groupings)
        twin.votes = {each.column: self.votes.get(each.column, NO_VOTES) for each in groupings}
        twin.room = self.room
        for key, rows, columns in zip(self.keys, self.rows, self.columns, strict=True):
            twin.add_group(settled_keys(key, groupings), rows, columns)
        return twin

    def committed(self, found: Mapping[str, Commitment]) -> Groups:
        """A copy with nothing left in doubt that the table's columns have settled."""
        epsilon = self._request.epsilon
        twin = Groups(self._request)
        twin.groupings = self.groupings
        for name, votes in self.votes.items():
            twin.votes[name] = found[name].votes if votes.cells else votes
        twin.room = self.room
        wins = {name: each.wins for name, each in found.items()}
        places = np.zeros(len(self.keys), np.uint16)
        for place, (key, columns) in enumerate(zip(self.keys, self.columns, strict=True)):
            committed = {
                name: each.committed(found[name].wins, each.votes, epsilon)
                for name, each in columns.items()
            }
            own_key = committed_keys(key, self._request.keys, wins)
            places[place] = twin.add_group(own_key, self.rows[place], committed)
        for name, waiting in self._waiting.items():
            for each in waiting:
                moved = each._replace(groups=places[each.groups])
                for column in moved.committed(found[name].wins) if found[name].wins else [moved]:
                    twin._hold(name, column)
        return twin


def _votes_of_typed(column: ColumnBatch) -> Votes:
    """They tell whether a column that is not itself described holds times."""
    votes = NO_VOTES
    for name, cells in column.parts.items():
        present = cells.present if isinstance(cells, Text) else read_cells(cells)[1]
        count = cells.size if present is None else int(np.count_nonzero(present))
        votes = votes.merged(votes_of_type(name, count))
    return votes
