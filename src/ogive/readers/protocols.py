"""The interfaces between a format and the code that summarises its tables."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from ogive._support.notes import Note
from ogive.readers.batches import ColumnBatch, RowBatch
from ogive.readers.options import Sizes, check_width
from ogive.readers.peeking import EmptyFileError
from ogive.readers.streams import OpenFile

# The name of the only column of something that is no table.
LONE_NAME = "values"
_DOT = re.compile(r"\.")
_MOST_TASKS = 32
# With groups, each task reads the keys again.
_MOST_GROUPED_TASKS = 4


class Schema(NamedTuple):
    """A table's columns.

    Attributes:
        leaves: The columns inside nested ones.
        labels: The columns that name the rows or periods, and measure nothing.
        infers_types: Whether the format has text whose type is settled by votes.
        is_open: Whether the names are known only once the batches have all given those they found.
        spare: Those of the `names` that are columns only if they turn out to have a value.
        is_shard: Whether the table's other files hold other columns, as with a model's tensors.
    """

    names: tuple[str, ...]
    leaves: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    infers_types: bool = False
    is_open: bool = False
    spare: tuple[str, ...] = ()
    is_shard: bool = False


class FoundNames:
    """The names that the batches of an open schema have found, and whether each had a value."""

    def __init__(self) -> None:
        self._is_filled: dict[str, bool] = {}

    def add(self, batch: RowBatch) -> None:
        self._add(batch.found_names or {})

    def merge(self, later: FoundNames) -> None:
        self._add(later._is_filled)

    def _add(self, found: Mapping[str, bool]) -> None:
        for name, is_filled in found.items():
            self._is_filled[name] = is_filled or self._is_filled.get(name, False)
        check_width(len(self._is_filled))

    def schema(self) -> Schema:
        """A null where other rows have an object is no column of its own."""
        parents = {name[: dot.start()] for name in self._is_filled for dot in _DOT.finditer(name)}
        names = [name for name, filled in self._is_filled.items() if filled or name not in parents]
        if not names:
            raise EmptyFileError("the file holds no values")
        return Schema(tuple(names), infers_types=True)


class Selection(NamedTuple):
    """The columns to summarise, and those that weigh the rows and group them.

    Attributes:
        by: The columns that group the rows.
        takes_found: In an open schema, whether to take a column that turns up.
        takes_tallies: Whether cells need no place in the rows, so that they can come counted.
        timed: Those in `by` that group by their times, so that their spellings do not matter.
    """

    names: Sequence[str]
    weights: str | None = None
    by: tuple[str, ...] = ()
    takes_found: Callable[[str], bool] | None = None
    takes_tallies: bool = False
    timed: tuple[str, ...] = ()

    @property
    def takes_all(self) -> bool:
        """Whether any column that turns up in an open schema may be wanted."""
        return self.takes_found is not None

    @property
    def needed(self) -> list[str]:
        """The columns to read."""
        weights = [] if self.weights is None else [self.weights]
        return list(dict.fromkeys([*self.names, *weights, *self.by]))

    def among(self, found: Iterable[str]) -> list[str]:
        """The columns to summarise, in rows of an open schema that have these."""
        return list(self.names if self.takes_found is None else filter(self.takes_found, found))

    def labels_groups(self, name: str | None) -> bool:
        """Whether the spellings of this column's cells name groups."""
        return name in self.by and name not in self.timed

    def batch(self, rows: int, columns: Mapping[str, ColumnBatch]) -> RowBatch:
        """From the cells of the columns that are `needed`."""
        return RowBatch(
            rows,
            {name: columns[name] for name in self.names},
            None if self.weights is None else columns[self.weights],
            {name: columns[name] for name in self.by},
        )

    def split(self, rows: int, sizes: Sizes) -> list[Selection]:
        """Some of the columns for each task that reads these rows of a table stored by column."""
        most = _MOST_GROUPED_TASKS if self.by else _MOST_TASKS
        count = min(most, math.ceil(max(rows, 1) * len(self.names) / sizes.batch_rows))
        step = math.ceil(len(self.names) / count)
        starts = range(0, len(self.names), step)
        return [self._replace(names=self.names[start : start + step]) for start in starts]


class Summariser(Protocol):
    """Gathers one task's rows: into a `TableState` for `describe`, or counts for `hist`."""

    def add(self, batch: RowBatch) -> None: ...


class Task:
    """A fixed span of rows, which any thread can read. `size` is the bytes that it stands for."""

    def __init__(self, batches: Callable[[], Iterable[RowBatch]], size: int = 0) -> None:
        self._batches = batches
        self.size = size

    @staticmethod
    def ready(batch: RowBatch, size: int = 0) -> Task:
        """For rows that have been read already."""
        return Task(lambda: [batch], size)

    def summarise(self, summariser: Summariser) -> None:
        for batch in self._batches():
            summariser.add(batch)

    def merged(self, later: Task) -> Task | None:
        """One task for the rows of both, if that is cheaper than running each."""
        return None


class Reader(Protocol):
    """An open table. It is read once, by one of its two methods, and gives at least one task."""

    @property
    def schema(self) -> Schema: ...

    @property
    def notes(self) -> Sequence[Note]: ...

    def tasks(self, selection: Selection) -> Iterator[Task]:
        """The selected columns. A task may have only some of them."""

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        """Every column, in order of row, with these as they are summarised."""


class Format(Protocol):
    """One kind of file. A module with these two functions is one."""

    def recognises(self, file: OpenFile) -> bool: ...

    def open_table(self, file: OpenFile) -> Reader: ...


def unique_names(names: Iterable[object]) -> list[str]:
    """Names as text. A blank one is named for its position, and a repeat is numbered."""
    given = [str(name) for name in names]
    taken = set(given)
    last_number: dict[str, int] = {}
    unique = []
    for position, name in enumerate(given, 1):
        if name.strip() and name not in last_number:
            last_number[name] = 1
            unique.append(name)
            continue
        stem = name if name.strip() else "column"
        number = last_number[name] + 1 if name.strip() else position
        while f"{stem}_{number}" in taken:
            number += 1
        last_number[name] = number
        taken.add(f"{stem}_{number}")
        unique.append(f"{stem}_{number}")
    return unique
