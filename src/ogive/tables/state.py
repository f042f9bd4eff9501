"""All that is known of some rows of a table. Threads, workers and saved results merge these."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.readers.batches import RowBatch
from ogive.readers.infer.weights import read_weights
from ogive.readers.protocols import FoundNames
from ogive.tables.column_state import NO_CELLS, ColumnState, merge_column
from ogive.tables.groups import Groups
from ogive.tables.request import Request, check_same_names

# These name a line, so any span may have its own.
_FIRST_ONLY = frozenset({"stray_quote", "doubtful_quote", "longer_row"})


class NoteLog:
    """What the readers have had to say, in the order of the rows."""

    def __init__(self) -> None:
        self.notes: dict[Note, None] = {}
        self.skipped_rows = 0
        self.first_skipped = ""

    def add(self, batch: RowBatch) -> None:
        self._add_notes(batch.notes, batch.file)
        skipped, first_line = batch.skipped
        if skipped and not self.skipped_rows:
            self.first_skipped = f"line {first_line}"
            if batch.file is not None:
                self.first_skipped += f" of {batch.file}"
        self.skipped_rows += skipped

    def merge(self, later: NoteLog) -> None:
        self._add_notes(later.notes, None)
        self.skipped_rows += later.skipped_rows
        self.first_skipped = self.first_skipped or later.first_skipped

    def _add_notes(self, notes: Iterable[Note], file: str | None) -> None:
        for note in notes:
            if note.code in _FIRST_ONLY:
                if any(earlier.code == note.code for earlier in self.notes):
                    continue
                if file is not None:
                    note = note._replace(details=f"{file}: {note.details}")
            self.notes[note] = None

    def all_notes(self) -> list[Note]:
        notes = list(self.notes)
        if self.skipped_rows:
            skipped = f"{self.skipped_rows:,}, from {self.first_skipped}"
            notes.append(Note("skipped_rows", f"Short or long rows were skipped: {skipped}"))
        return notes


class TableState:
    """No column's type is settled yet, so later rows can still change it.

    Attributes:
        names: The table's columns, in order. A task's state has none.
        labels, leaves: Those of the schemas that were read.
        found_names: By file, for those whose schemas are open.
    """

    def __init__(self, request: Request, names: Sequence[str] = ()) -> None:
        self.request = request
        self.names = names
        self.rows = 0
        self.columns: dict[str, ColumnState] = {}
        self.groups = Groups(request)
        self.log = NoteLog()
        self.labels: set[str] = set()
        self.leaves: set[str] = set()
        self.found_names: dict[str | None, FoundNames] = {}

    def add(self, batch: RowBatch) -> None:
        epsilon = self.request.epsilon
        self.rows += batch.rows
        self.log.add(batch)
        if batch.found_names is not None:
            self.found_names.setdefault(batch.file, FoundNames()).add(batch)
        weights = None
        if batch.weights is not None:
            weights = read_weights(batch.weights, self.request.weights)
        for name, column in batch.columns.items():
            merge_column(self.columns, name, ColumnState.of(column, weights, epsilon), epsilon)
        if batch.keys is not None:
            self.groups.add(batch, weights)

    def merge(self, later: TableState) -> None:
        """Add later rows, which are left as they were. If this raises, it is of no more use."""
        if self.names and later.names:
            check_same_names(self.names, later.names)
        _check_same_request(self.request, later.request)
        self.names = self.names or later.names
        self.rows += later.rows
        for name, column in later.columns.items():
            merge_column(self.columns, name, column, self.request.epsilon)
        self.groups.merge(later.groups, len(self.columns))
        self.log.merge(later.log)
        self.labels |= later.labels
        self.leaves |= later.leaves
        for file, found in later.found_names.items():
            self.found_names.setdefault(file, FoundNames()).merge(found)

    def close_columns(self) -> None:
        """Keep the columns that are among the `names`, with a missing cell where a row had none."""
        self.columns = self._filled(self.columns, self.rows)
        for place, rows in enumerate(self.groups.rows):
            self.groups.columns[place] = self._filled(self.groups.columns[place], rows)
        self.found_names = {}

    def _filled(self, columns: dict[str, ColumnState], rows: int) -> dict[str, ColumnState]:
        found = {name: columns.get(name, NO_CELLS) for name in self.names}
        return {name: each._replace(size=max(each.size, rows)) for name, each in found.items()}

    def committed(self) -> TableState:
        """A copy in which what these rows have settled, such as a decimal comma, stays settled."""
        twin = TableState(self.request, self.names)
        twin.rows = self.rows
        twin.log.merge(self.log)
        wins = {name: column.votes.wins() for name, column in self.columns.items()}
        for name, column in self.columns.items():
            twin.columns[name] = column.committed(wins[name], self.request.epsilon)
        twin.groups = self.groups.committed(wins)
        return twin


def merged_states(request: Request, states: Iterable[TableState]) -> TableState:
    """The states as one, with no change to them."""
    whole = TableState(request)
    for state in states:
        whole.merge(state)
    return whole


def _check_same_request(before: Request, now: Request) -> None:
    if now.epsilon != before.epsilon:
        raise OgiveValueError(f"epsilon is {now.epsilon}, not {before.epsilon} as before")
    if now.by != before.by:
        raise OgiveValueError(f"the groups are by {now.by!r}, not {before.by!r} as before")
    if now.weighted_by != before.weighted_by:
        raise OgiveValueError(
            f"the weights are {now.weighted_by!r}, not {before.weighted_by!r} as before"
        )
