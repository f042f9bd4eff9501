"""`ogive.Description`: a view of a table whose types are settled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from ogive._support import upward
from ogive._support.errors import OgiveKeyError, OgiveTypeError
from ogive._support.notes import Audience
from ogive._support.wording import listed, no_column
from ogive.distributions.locks import lock_for
from ogive.formats import container
from ogive.formats.container import Fields
from ogive.formats.saved import Saved
from ogive.tables import findings, saved
from ogive.tables.column import Column
from ogive.tables.findings import Finding
from ogive.tables.glance import Glance, glance
from ogive.tables.keys import Label
from ogive.tables.settling import SettledTable

if TYPE_CHECKING:
    import pyarrow as pa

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

    def group_rows(self) -> dict[Label, int]:
        """How many rows each group has, without the work of describing it."""
        rows = self._table.state.groups.rows
        return {
            label: sum(rows[place] for place in places)
            for label, places in self._table.group_places.items()
        }

    @property
    def notes(self) -> list[str]:
        """Every guess that was made in reading, and every cell that was left out."""
        return self.notes_for(Audience.PYTHON)

    def notes_for(self, audience: Audience) -> list[str]:
        return [note.worded(audience) for note in self._table.notes]

    @property
    def findings(self) -> list[Finding]:
        """What deserves a look, each with its `kind`, `column` and `message`."""
        return list(findings.find(self._table))

    def findings_to_share(self) -> list[Finding]:
        """The same, without the text that `concealed` leaves out."""
        return list(findings.find(self._table, conceals=True))

    def concealed(self) -> Description:
        """A copy that spells a text only if it repeats and is among its column's 100 commonest."""
        from ogive.tables import privacy

        return Description(SettledTable(privacy.concealed(self._table)))

    def to_bytes(self, *, keep_values: bool = False) -> bytes:
        """A `concealed` copy, or with `keep_values` the whole state, for `ogive.from_bytes`."""
        return container.pack(self._KIND, (self if keep_values else self.concealed()).to_fields())

    def __getitem__(self, name: str) -> Column:
        table = self._table
        if name not in table.columns:
            raise OgiveKeyError(no_column(name, table.columns))
        return Column(name, table.columns[name], table.state.request.epsilon)

    def glance(self, name: str) -> Glance:
        """What an overview shows of a column."""
        return glance(self[name], self._table.columns[name].part, self._table.state.request.epsilon)

    def __contains__(self, name: object) -> bool:
        return name in self._table.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.columns)

    def __len__(self) -> int:
        return len(self._table.columns)

    def to_dict(self, quantiles: Sequence[float] = DEFAULT_QUANTILES) -> dict[str, Any]:
        """Plain data that strict JSON can hold: what `ogive describe --json` prints."""
        return upward.description_dict(self, [float(q) for q in quantiles])

    def to_pandas(self, quantiles: Sequence[float] = DEFAULT_QUANTILES) -> Any:
        """A pandas frame with a row for each column, and for each column of each group.

        >>> import ogive
        >>> ogive.describe({"x": [1, 5], "y": [2, 3]}).to_pandas()["max"].tolist()
        [5.0, 3.0]
        """
        return upward.description_table(self, [float(q) for q in quantiles]).to_pandas()

    @property
    def schema(self) -> pa.Schema:
        """That of its Arrow stream. By this, `describe` too knows it for a table."""
        return upward.description_table(self, DEFAULT_QUANTILES).schema

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows of `to_pandas`, for polars, pyarrow, DuckDB and any other reader of Arrow."""
        table = upward.description_table(self, DEFAULT_QUANTILES)
        return table.__arrow_c_stream__(requested_schema)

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
        return saved.table_fields(self._table)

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
