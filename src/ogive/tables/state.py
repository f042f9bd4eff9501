"""All that is known of some rows of a table. Threads, workers and saved results merge these."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive._support.wording import no_column
from ogive.readers.batches import RowBatch
from ogive.readers.infer import verdicts
from ogive.readers.infer.votes import Votes
from ogive.readers.infer.weights import read_weights
from ogive.readers.parts import Wins
from ogive.tables.column_state import NO_CELLS, ColumnState, merge_column
from ogive.tables.groups import Groups
from ogive.tables.headings import Headings
from ogive.tables.request import Request, check_same_names

# These name a line, so any span or file may have its own. The first for each column is kept.
_FIRST_ONLY = frozenset(
    {"stray_quote", "doubtful_quote", "longer_row", "short_rows", "comments", "ambiguous"}
)
# These are about one file of several.
_OF_ONE_FILE = _FIRST_ONLY - {"ambiguous"} | {"total", "footer"}

_MOST_NARROW_COLUMNS = 100

# What has won in each column of each file.
WinsByFile: TypeAlias = dict[str | None, Mapping[str, Wins]]


class NoteLog:
    """What the readers have had to say, in the order of the rows."""

    def __init__(self) -> None:
        self.notes: dict[Note, None] = {}
        self.skipped_rows = 0
        self.first_skipped = ""
        self._kinds: set[tuple[str, str | None]] = set()

    def add(self, batch: RowBatch) -> None:
        self.add_notes(batch.notes, batch.file)
        skipped, first_line = batch.skipped
        if skipped and not self.skipped_rows:
            self.first_skipped = f"line {first_line}"
            if batch.file is not None:
                self.first_skipped += f" of {batch.file}"
        self.skipped_rows += skipped

    def merge(self, later: NoteLog) -> None:
        self.add_notes(later.notes)
        self.skipped_rows += later.skipped_rows
        self.first_skipped = self.first_skipped or later.first_skipped

    def add_notes(self, notes: Iterable[Note], file: str | None = None) -> None:
        for note in notes:
            if note.code in _FIRST_ONLY:
                if (note.code, note.column) in self._kinds:
                    continue
                self._kinds.add((note.code, note.column))
            if note.code in _OF_ONE_FILE and file is not None:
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
        types: Those that the user gave some columns.
        headings: The columns of the files, until the `names` are chosen from them.
        wins: What each file has settled for itself, which a second pass must follow.
    """

    def __init__(self, request: Request, names: Sequence[str] = ()) -> None:
        self.request = request
        self.names = names
        self.rows = 0
        self.columns: dict[str, ColumnState] = {}
        self.groups = Groups(request)
        self.log = NoteLog()
        self.types = dict(request.options.types)
        self.headings = Headings()
        self.wins: WinsByFile = {}

    def add(self, batch: RowBatch) -> None:
        epsilon = self.request.epsilon
        self.rows += batch.rows
        self.log.add(batch)
        self.headings.add(batch)
        weights = None
        if batch.weights is not None:
            _check_has_weights(batch, self.request.weights)
            weights = read_weights(batch.weights, self.request.weights)
        for name, column in batch.columns.items():
            merge_column(self.columns, name, ColumnState.of(column, weights, epsilon), epsilon)
        if self.request.keys and (batch.rows or batch.columns):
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
            if len(self.columns) > _MOST_NARROW_COLUMNS:
                self.columns[name] = self.columns[name].in_wide_table()
        self.groups.merge(later.groups, len(self.columns))
        self.log.merge(later.log)
        self.headings.merge(later.headings)
        self.wins |= later.wins
        for name, kind in later.types.items():
            if self.types.setdefault(name, kind) != kind:
                raise OgiveValueError(
                    f"column {name!r} is given as {kind}, not {self.types[name]} as before"
                )

    def close_columns(self, label: str | None) -> None:
        """Choose the `names`, and give those columns a missing cell where a row had none.

        `label` is that of the first file.
        """
        self.groups.flush(self.request.threads)
        filled = {name for name, column in self.columns.items() if column.parts}
        self.names, gapped, notes, groupings = self.headings.choose(self.request, filled, label)
        self.groups = self.groups.settled(groupings)
        self.log.add_notes(notes)

        def closed(columns: dict[str, ColumnState], rows: int) -> dict[str, ColumnState]:
            found = {name: columns.get(name, NO_CELLS) for name in self.names}
            for name in gapped & found.keys():
                found[name] = found[name]._replace(size=max(found[name].size, rows))
            return found

        self.columns = closed(self.columns, self.rows)
        for place, rows in enumerate(self.groups.rows):
            self.groups.columns[place] = closed(self.groups.columns[place], rows)
        self.headings.forget_files()

    def votes(self) -> dict[str, Votes]:
        """Of each column, and of those that make the groups."""
        votes = {name: column.votes for name, column in self.columns.items()}
        for name, own in self.groups.votes.items():
            votes.setdefault(name, own)
        return votes

    def committed(self) -> tuple[TableState, dict[str, Wins]]:
        """A copy in which what these rows have settled, such as a decimal comma, stays settled."""
        twin = TableState(self.request, self.names)
        twin.rows = self.rows
        twin.types = dict(self.types)
        twin.headings.merge(self.headings)
        twin.log.merge(self.log)
        found = verdicts.commit(self.votes())
        for name, column in self.columns.items():
            wins, votes, notes = found[name]
            twin.columns[name] = column.committed(wins, votes, self.request.epsilon)
            twin.log.add_notes(notes)
        if self.request.keys:
            twin.groups = self.groups.committed(found)
        return twin, {name: each.wins for name, each in found.items() if each.wins}


def merged_states(request: Request, states: Iterable[TableState]) -> TableState:
    """The states as one, with no change to them."""
    whole = TableState(request)
    for state in states:
        whole.merge(state)
    return whole


def _check_has_weights(batch: RowBatch, name: str | None) -> None:
    """An open schema's names are checked only at the end, and its weights are needed at once."""
    if not batch.rows or not batch.found_names or name is None:
        return
    if name not in batch.found_names:
        raise OgiveValueError(no_column(name, batch.found_names, " in some or all of the records"))


def _check_same_request(before: Request, now: Request) -> None:
    if now.epsilon != before.epsilon:
        raise OgiveValueError(f"epsilon is {now.epsilon}, not {before.epsilon} as before")
    if now.by != before.by:
        raise OgiveValueError(
            f"the groups are by {now.grouped_by!r}, not {before.grouped_by!r} as before"
        )
    if now.weighted_by != before.weighted_by:
        raise OgiveValueError(
            f"the weights are {now.weighted_by!r}, not {before.weighted_by!r} as before"
        )
