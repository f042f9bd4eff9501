"""`ogive.Description`: the summaries of a table's columns."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from ogive._support import upward
from ogive._support.errors import OgiveKeyError, OgiveTypeError, OgiveValueError
from ogive._support.wording import listed
from ogive.distributions.locks import lock_for
from ogive.formats.container import Fields, field, require
from ogive.formats.saved import Saved
from ogive.tables.column import Column, column_fields, column_from_fields, merge_columns

DEFAULT_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)
MAX_GROUPS, MAX_GROUPED_COLUMNS = 10_000, 250_000


class Contents(NamedTuple):
    """A description's state, which is replaced whole and never changed."""

    rows: int
    columns: dict[str, Column]
    epsilon: float
    weights: str | None  # the name of the column of weights; "" for an array of them
    notes: tuple[str, ...] = ()
    by: str | None = None
    groups: Mapping[str | None, Contents] = types.MappingProxyType({})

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

    @property
    def by(self) -> str | None:
        """The column whose values make the `groups`."""
        return self._contents.by

    @property
    def weights(self) -> str | None:
        """The name of the column of weights; "" if they were an array."""
        return self._contents.weights

    @property
    def groups(self) -> Mapping[str | None, Description]:
        """With `by`, the other columns for each of its values as text, or None if missing."""
        return _Groups(self._contents.groups)

    @property
    def notes(self) -> list[str]:
        """Every guess that was made in reading, and every cell that was left out."""
        return self._contents.all_notes()

    def __getitem__(self, name: str) -> Column:
        columns = self._contents.columns
        if name not in columns:
            raise OgiveKeyError(f"there is no column {name!r}; there are {listed(columns)}")
        return columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents.columns)

    def __len__(self) -> int:
        return len(self._contents.columns)

    def to_dict(self, quantiles: Sequence[float] = DEFAULT_QUANTILES) -> dict[str, Any]:
        """Plain data that strict JSON can hold: what `ogive describe --json` prints."""
        return upward.description_dict(self, [float(q) for q in quantiles])

    def merge(self, other: Description) -> Self:
        """Add the rows that `other` describes, and return this object.

        Both need the same columns, in any order, and the same epsilon, weights and `by`. If the
        call raises, nothing has changed.
        """
        if not isinstance(other, Description):
            raise OgiveTypeError(f"other must be a Description, not {type(other).__name__}")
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
        return upward.description_text(self, DEFAULT_QUANTILES)

    def _repr_html_(self) -> str:
        return upward.description_html(self, DEFAULT_QUANTILES)

    def to_fields(self) -> Fields:
        def table(each: Contents) -> Fields:
            return {"rows": each.rows, "columns": [*map(column_fields, each.columns.values())]}

        contents = self._contents
        groups = [{"value": label} | table(each) for label, each in contents.groups.items()]
        return contents._asdict() | table(contents) | {"groups": groups}

    def _restore(self, fields: Fields) -> None:
        fields = {"by": None, "groups": []} | fields  # as in format 1
        epsilon, notes = field(fields, "epsilon", float), field(fields, "notes", list)
        weights, by = (field(fields, name, str, type(None)) for name in ("weights", "by"))
        require(all(isinstance(note, str) for note in notes), "a note is not text")

        def table(saved: Fields) -> Contents:
            rows = field(saved, "rows", int)
            columns = [column_from_fields(each, epsilon) for each in field(saved, "columns", list)]
            named = {column.name: column for column in columns}
            require(rows >= 0 and len(named) == len(columns), "the rows or the names are wrong")
            return Contents(rows, named, epsilon, weights)

        whole, saved = table(fields), field(fields, "groups", list)
        groups = {field(each, "value", str, type(None)): table(each) for each in saved}
        others = whole.columns.keys() - {by}
        require(
            len(groups) == (0 if by is None else len(saved))
            and all(group.columns.keys() == others for group in groups.values()),
            "the groups are wrong",
        )
        self._contents = whole._replace(notes=tuple(notes), by=by, groups=groups)


class _Groups(Mapping[str | None, Description]):
    """Makes each description when it is asked for, so that a change to one reaches no other."""

    def __init__(self, groups: Mapping[str | None, Contents]) -> None:
        self._groups = groups

    def __getitem__(self, label: str | None) -> Description:
        return Description(self._groups[label])

    def __iter__(self) -> Iterator[str | None]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def __repr__(self) -> str:
        return f"<groups {listed(map(str, self))}>"


def _merge_contents(mine: Contents, theirs: Contents) -> Contents:
    check_same_names(list(mine.columns), list(theirs.columns))
    if mine.epsilon != theirs.epsilon:
        raise OgiveValueError(f"epsilon is {theirs.epsilon}, not {mine.epsilon} as before")
    if mine.by != theirs.by:
        raise OgiveValueError(f"the groups are by {theirs.by!r}, not {mine.by!r} as before")
    if mine.weights != theirs.weights:
        raise OgiveValueError(f"the weights are {theirs.weights!r}, not {mine.weights!r} as before")
    groups = dict(mine.groups)
    for label, group in theirs.groups.items():
        groups[label] = _merge_contents(groups[label], group) if label in groups else group
    check_groups(len(groups), len(mine.columns))
    return mine._replace(
        groups=in_order(groups),
        rows=mine.rows + theirs.rows,
        columns={
            name: merge_columns(own, theirs.columns[name]) for name, own in mine.columns.items()
        },
        notes=tuple(dict.fromkeys(mine.notes + theirs.notes)),
    )


def check_groups(groups: int, columns: int) -> None:
    if groups > MAX_GROUPS:
        raise OgiveValueError(f"there are more than {MAX_GROUPS:,} groups, which is the limit")
    if groups * columns > MAX_GROUPED_COLUMNS:
        raise OgiveValueError(
            f"{groups:,} groups of {columns:,} columns are more than the limit of "
            f"{MAX_GROUPED_COLUMNS:,} in all; choose fewer columns"
        )


def in_order(groups: Mapping[str | None, Contents]) -> dict[str | None, Contents]:
    """By their labels, as numbers if all are, with the missing last."""
    labels = sorted(label for label in groups if label is not None)
    with contextlib.suppress(ValueError):
        labels = sorted(labels, key=float)
    last = [None] if None in groups else []
    return {label: groups[label] for label in [*labels, *last]}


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
        raise OgiveValueError(f"the columns differ from those before: {' and '.join(faults)}")
