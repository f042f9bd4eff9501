"""`ogive.Description`: a view of a table whose types are settled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from ogive._support import upward
from ogive._support.errors import OgiveKeyError, OgiveTypeError
from ogive._support.notes import Audience
from ogive._support.wording import listed, no_column
from ogive.distributions.locks import lock_for
from ogive.formats.container import Fields
from ogive.formats.saved import Saved
from ogive.tables import saved
from ogive.tables.column import Column
from ogive.tables.keys import Label
from ogive.tables.settling import SettledTable

DEFAULT_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)


class Description(Saved):
    """What `describe` found. Index it by a column's name; iterating gives the names."""

    __module__ = "ogive"
    _KIND = "Description"

    def __init__(self, table: SettledTable, /) -> None:
        self._table = table

    @property
    def rows(self) -> int:
        """How many rows were read."""
        return self._table.state.rows

    @property
    def by(self) -> str | tuple[str, ...] | None:
        """The key that makes the `groups`, or a tuple of several."""
        return self._table.state.request.grouped_by

    @property
    def weights(self) -> str | None:
        """The name of the column of weights; "" if they were an array."""
        return self._table.state.request.weighted_by

    @property
    def groups(self) -> Mapping[Label, Description]:
        """With `by`, the other columns for each of its values as text, or None if missing.

        With several keys, each label is a tuple of those.
        """
        return _Groups(self._table) if self._table.group_places else _NO_GROUPS

    @property
    def notes(self) -> list[str]:
        """Every guess that was made in reading, and every cell that was left out."""
        return self.notes_for(Audience.PYTHON)

    def notes_for(self, audience: Audience) -> list[str]:
        return [note.worded(audience) for note in self._table.notes]

    def __getitem__(self, name: str) -> Column:
        table = self._table
        if name not in table.columns:
            raise OgiveKeyError(no_column(name, table.columns))
        return Column(name, table.columns[name], table.state.request.epsilon)

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.columns)

    def __len__(self) -> int:
        return len(self._table.columns)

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
        theirs, _ = other._table.state.committed()
        while True:
            mine = self._table
            state, _ = mine.state.committed()
            state.merge(theirs)
            merged = SettledTable(state)
            # Sketches take locks of their own, so this one is held only to swap.
            with lock_for(self):
                if self._table is mine:
                    self._table = merged
                    return self

    def __add__(self, other: Description) -> Description:
        if not isinstance(other, Description):
            return NotImplemented
        return Description(self._table).merge(other)

    def __repr__(self) -> str:
        return upward.description_text(self, DEFAULT_QUANTILES)

    def _repr_html_(self) -> str:
        return upward.description_html(self, DEFAULT_QUANTILES)

    def to_fields(self) -> Fields:
        return saved.table_fields(self._table.state)

    def _restore(self, fields: Fields) -> None:
        self._table = SettledTable(saved.table_from_fields(fields))


class _Groups(Mapping[Label, Description]):
    """Makes each description when it is asked for, so that a change to one reaches no other."""

    # 0.1.0 could pickle only an empty one, which then has no table.
    _table: SettledTable | None = None

    def __init__(self, table: SettledTable | None) -> None:
        self._table = table

    def __getitem__(self, label: Label) -> Description:
        if self._table is None:
            raise KeyError(label)
        return Description(self._table.group(label))

    def __iter__(self) -> Iterator[Label]:
        return iter(() if self._table is None else self._table.group_places)

    def __len__(self) -> int:
        return 0 if self._table is None else len(self._table.group_places)

    def __repr__(self) -> str:
        return f"<groups {listed(map(str, self))}>"

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return dict, (dict(self),)


_NO_GROUPS = _Groups(None)
