"""A table's state, gathered so that each file keeps its own way of writing numbers and dates."""

from __future__ import annotations

from ogive.readers.batches import RowBatch
from ogive.tables.request import Request
from ogive.tables.state import TableState, WinsByFile


class FileStates:
    """The latest file is kept apart from those before it, until it has ended and can be settled."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._earlier: TableState | None = None
        self._latest = TableState(request)
        self._file: str | None = None
        self._has_votes = False
        self.wins: WinsByFile = {}

    def add(self, batch: RowBatch) -> None:
        self._turn_to(batch.file)
        self._latest.add(batch)
        self._has_votes |= any(column.votes is not None for column in batch.columns.values())

    def merge(self, later: FileStates) -> None:
        if later._earlier is not None:
            self._end_file()
            self._add_earlier(later._earlier)
            self.wins |= later.wins
        self._turn_to(later._file)
        self._latest.merge(later._latest)
        self._has_votes |= later._has_votes

    @property
    def width(self) -> int:
        return len(self._latest.columns)

    def whole(self) -> TableState:
        """After this, nothing may be added."""
        if self._earlier is not None or (self._has_votes and self._file is not None):
            self._end_file()
        state = self._latest if self._earlier is None else self._earlier
        state.wins = self.wins
        return state

    def _turn_to(self, file: str | None) -> None:
        # Files that have types of their own need no settling, and share a state.
        if file != self._file and self._has_votes:
            self._end_file()
        self._file = file

    def _end_file(self) -> None:
        ended = self._latest
        if self._has_votes:
            ended, wins = ended.committed()
            last = next(reversed(self.wins.values()), None)
            self.wins[self._file] = last if last is not None and last == wins else wins
        self._add_earlier(ended)
        self._latest = TableState(self._request)
        self._has_votes = False

    def _add_earlier(self, state: TableState) -> None:
        if self._earlier is None:
            self._earlier = TableState(self._request)
        self._earlier.merge(state)
