"""`ogive.Description`: the summaries of a table's columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

from ogive.distributions.locks import lock_for
from ogive.formats.container import Fields, field, require
from ogive.formats.saved import Saved
from ogive.tables.column import Column, column_fields, column_from_fields, merge_columns
from ogive.tables.plain import plain_column

DEFAULT_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)


class Contents(NamedTuple):
    """A description's state, which is replaced whole and never changed."""

    rows: int
    columns: dict[str, Column]
    epsilon: float
    weights: str | None  # the name of the column of weights; "" for an array of them
    notes: tuple[str, ...] = ()

    def all_notes(self) -> list[str]:
        """What a reader of the figures should know about how they came to be."""
        notes = list(self.notes)
        for name, column in self.columns.items():
            if column._stray is not None:
                notes.append(f"Column {name!r} is counted as text, since it has {column._stray}.")
            if column._numbers is not None and not column._numbers.exact_histogram:
                notes.append(
                    f"Column {name!r} mixes units or types, so its histogram is within the rank "
                    "error rather than exact."
                )
        return notes


class Description(Saved):
    """What `describe` found. Index it by a column's name; iterating gives the names."""

    __module__ = "ogive"
    _KIND = "Description"

    def __init__(self, contents: Contents, /) -> None:
        self._contents = contents

    @property
    def rows(self) -> int:
        """How many rows were read."""
        return self._contents.rows

    def __getitem__(self, name: str) -> Column:
        columns = self._contents.columns
        if name not in columns:
            raise KeyError(f"there is no column {name!r}; there are {listed(columns)}")
        return columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents.columns)

    def __len__(self) -> int:
        return len(self._contents.columns)

    def to_dict(self, quantiles: Sequence[float] = DEFAULT_QUANTILES) -> dict[str, Any]:
        """Plain data that strict JSON can hold: what `ogive describe --json` prints."""
        contents, shares = self._contents, [float(q) for q in quantiles]
        return {
            "rows": contents.rows,
            "columns": [plain_column(column, shares) for column in contents.columns.values()],
            "notes": contents.all_notes(),
        }

    def merge(self, other: Description) -> Self:
        """Add the rows that `other` describes, and return this object.

        Both need the same columns, in any order, the same epsilon and the same weights. If the call
        raises, nothing has changed.
        """
        if not isinstance(other, Description):
            raise TypeError(f"other must be a Description, not {type(other).__name__}")
        theirs = other._contents
        while True:
            mine = self._contents
            merged = _merge_contents(mine, theirs)
            # Columns take locks of their own, so this one is held only to swap.
            with lock_for(self):
                if self._contents is mine:
                    self._contents = merged
                    return self

    def __add__(self, other: Description) -> Description:
        if not isinstance(other, Description):
            return NotImplemented
        return Description(self._contents).merge(other)

    def __repr__(self) -> str:
        from ogive.report.terminal import render

        return render(self, DEFAULT_QUANTILES).plain

    def _fields(self) -> Fields:
        contents = self._contents
        columns = [column_fields(column) for column in contents.columns.values()]
        return contents._asdict() | {"columns": columns}

    def _restore(self, fields: Fields) -> None:
        rows, epsilon = field(fields, "rows", int), field(fields, "epsilon", float)
        columns = [column_from_fields(saved, epsilon) for saved in field(fields, "columns", list)]
        named, notes = {column.name: column for column in columns}, field(fields, "notes", list)
        require(rows >= 0 and len(named) == len(columns), "the rows or the names are wrong")
        require(all(isinstance(note, str) for note in notes), "a note is not text")
        weights = field(fields, "weights", str, type(None))
        self._contents = Contents(rows, named, epsilon, weights, tuple(notes))


def _merge_contents(mine: Contents, theirs: Contents) -> Contents:
    check_same_names(list(mine.columns), list(theirs.columns))
    if mine.epsilon != theirs.epsilon:
        raise ValueError(f"epsilon is {theirs.epsilon}, not {mine.epsilon} as before")
    if mine.weights != theirs.weights:
        raise ValueError(f"the weights are {theirs.weights!r}, not {mine.weights!r} as before")
    return mine._replace(
        rows=mine.rows + theirs.rows,
        columns={
            name: merge_columns(own, theirs.columns[name]) for name, own in mine.columns.items()
        },
        notes=tuple(dict.fromkeys(mine.notes + theirs.notes)),
    )


def check_same_names(before: list[str], now: list[str]) -> None:
    """Refuse a part of a table whose columns are not those of the earlier parts."""
    earlier, present = set(before), set(now)
    faults = [
        f"it {fault} {listed(names)}"
        for fault, names in (
            ("lacks", [name for name in before if name not in present]),
            ("adds", [name for name in now if name not in earlier]),
        )
        if names
    ]
    if faults:
        raise ValueError(f"the columns differ from those before: {' and '.join(faults)}")


def listed(names: Iterable[str], most: int = 20) -> str:
    """Names for a message."""
    shown = [repr(name[:60]) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest if shown else "none"
