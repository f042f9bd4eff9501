"""What a task hands over: some rows of some columns, with their cells sorted by type."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

import numpy as np

from ogive._support.notes import Note
from ogive.arrays.dtypes import FLOAT64, UINT64, Array, DType
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.texts import Texts
from ogive.arrays.times import FiniteTimes
from ogive.distributions.statistic import TextBatch
from ogive.readers import parts
from ogive.readers.infer.votes import NO_VOTES, Votes
from ogive.readers.missing import MissingValues

if TYPE_CHECKING:
    import pyarrow as pa

    from ogive.readers.protocols import Schema

_NO_TEXTS = Texts.of([])


class Text(NamedTuple):
    """Cells that are not numbers or times.

    If they are words, `codes` gives each one's place in `texts`.
    """

    size: int
    present: Array | None  # None: all of them
    codes: Array | None = None
    texts: Texts = _NO_TEXTS
    is_distinct: bool = False  # whether `texts` is known to have no repeats
    reason: str | None = None  # if they look like numbers, what keeps them from being so

    def at(self, rows: Array | slice) -> Text:
        """A slice must have its start and its stop."""
        size = rows.stop - rows.start if isinstance(rows, slice) else rows.size
        present = None if self.present is None else self.present[rows]
        codes = None if self.codes is None else self.codes[rows]
        return self._replace(size=size, present=present, codes=codes)

    @property
    def present_count(self) -> int:
        return self.size if self.present is None else int(np.count_nonzero(self.present))

    def without(self, absent_texts: Array) -> Text:
        """With the cells absent that hold the texts which are marked."""
        if self.codes is None or not absent_texts.any():
            return self
        known = ~absent_texts[self.codes]
        return self._replace(present=known if self.present is None else self.present & known)

    def compacted(self) -> Text:
        """With only the letters that its cells need, unless those are most."""
        if self.codes is None or not self.size:
            return self
        if len(self.texts) <= self.size:
            is_packed = 2 * self.texts.lengths().sum() >= self.texts.letters.size
            return self if is_packed else self._replace(texts=self.texts.packed())
        used, codes = np.unique(self.codes, return_inverse=True)
        return self._replace(codes=codes, texts=self.texts.take(used).packed())

    def tally(self, weights: Array | None) -> TextBatch:
        """The words that are present, with the weight of each."""
        codes = self.codes
        assert codes is not None
        if self.present is not None:
            codes = codes[self.present]
            weights = None if weights is None else weights[self.present]
        texts = self.texts
        if 8 * codes.size < len(texts):
            used, codes = np.unique(codes, return_inverse=True)
            texts = texts.take(used)
        sums = np.bincount(codes, weights, len(texts))
        if not sums.all():
            texts = texts.take(sums > 0)
            sums = sums[sums > 0]
        return TextBatch(texts, sums) if self.is_distinct else TextBatch.of(texts, sums)


def join_texts(pieces: Sequence[Text]) -> Text:
    """The cells of all, which are words in all or in none."""
    size = sum(piece.size for piece in pieces)
    present = None
    if any(piece.present is not None for piece in pieces):
        flags = [np.ones(p.size, bool) if p.present is None else p.present for p in pieces]
        present = np.concatenate(flags)
    if pieces[0].codes is None:
        return Text(size, present)
    places, texts = Texts.joined([piece.texts for piece in pieces]).numbered()
    starts = np.cumsum([0, *(len(piece.texts) for piece in pieces)])
    codes = [places[start:][piece.codes] for start, piece in zip(starts, pieces, strict=False)]
    return Text(size, present, np.concatenate(codes), texts, is_distinct=True)


class CountedValues(NamedTuple):
    values: Array
    counts: Array


Cells: TypeAlias = Source | Text
# Cells that are present, and have no place in the rows.
Tally: TypeAlias = Cells | TextBatch | CountedValues


class ColumnBatch(NamedTuple):
    """A column's `size` cells, sorted into `readers.parts`.

    Attributes:
        parts: Those that have a place for every row.
        votes: None unless the format has text whose type must be inferred.
        tallies: Those that do not, which come only if the selection `takes_tallies`.
    """

    size: int
    parts: Mapping[str, Cells]
    votes: Votes | None = None
    tallies: Mapping[str, Tally] = {}

    @staticmethod
    def of_nothing(size: int) -> ColumnBatch:
        """Cells of text that are all missing."""
        return ColumnBatch(size, {}, NO_VOTES)

    @staticmethod
    def typed(cells: Cells) -> ColumnBatch:
        """Cells whose type their writer chose."""
        if isinstance(cells, Text):
            return ColumnBatch(cells.size, {parts.TEXT: cells})
        found: dict[str, Cells] = {parts.TYPE_OF_KIND[cells.dtype.kind]: cells}
        if isinstance(cells, FiniteTimes) and (infinite := cells.infinite()) is not None:
            found[parts.INFINITE] = Text(cells.size, infinite)
        return ColumnBatch(cells.size, found)

    @property
    def first_part(self) -> Cells:
        """In a column that has types of its own, all its cells but any strays."""
        return next(iter(self.parts.values()))

    @property
    def own_reading(self) -> str:
        """In a column of numbers or times whose writer chose their type, one that takes them."""
        return parts.OWN[next(iter(self.parts))][0]

    def in_file(self, file: str) -> ColumnBatch:
        return self if self.votes is None else self._replace(votes=self.votes.in_file(file))

    def at(self, rows: Array) -> ColumnBatch:
        """These rows of a column that has types of its own."""
        return ColumnBatch(
            rows.size, {name: _cells_at(cells, rows) for name, cells in self.parts.items()}
        )

    def without(self, missing: MissingValues) -> ColumnBatch:
        """With the user's missing values absent. A reader that infers types has seen to that."""
        if self.votes is not None:
            return self
        return ColumnBatch(
            self.size, {name: without(cells, missing) for name, cells in self.parts.items()}
        )

    def values(self, reading: str | None, dtype: DType | None = None) -> Source:
        """The cells that a settled reading takes, with the others absent.

        `dtype` is that of the whole column: a batch of decimals may be integers where it is not.
        """
        taken = [
            _in_floats(cells) if name in parts.DECIMALS and dtype == FLOAT64 else cells
            for name, cells in self.parts.items()
            if not isinstance(cells, Text) and reading in parts.TAKEN_BY[name]
        ]
        if not taken:
            return ArraySource(np.full(self.size, np.nan))
        return taken[0] if len(taken) == 1 else _overlaid(taken)


def read_cells(cells: Source) -> tuple[Array, Array | None]:
    """All the values, and which are present (None: all). NaN and NaT are not."""
    values, present = cells.read(0, cells.size)
    if values.dtype.kind in "fmM":
        known = values == values
        if not known.all():
            present = known if present is None else present & known
    return values, present


def without(cells: Cells, missing: MissingValues) -> Cells:
    """Typed cells, with the user's missing values absent."""
    if isinstance(cells, Text):
        return cells if cells.codes is None else cells.without(missing.among_texts(cells.texts))
    values, present = cells.read(0, cells.size)
    absent = missing.among(values)
    if not absent.any():
        return cells
    return ArraySource(values, absent if present is None else absent | ~present)


def _cells_at(cells: Cells, rows: Array) -> Cells:
    if isinstance(cells, Text):
        return cells.at(rows)
    values, present = cells.read(0, cells.size)
    return ArraySource(values[rows], None if present is None else ~present[rows])


def _in_floats(cells: Source) -> Source:
    values, present = cells.read(0, cells.size)
    return ArraySource(values.astype(FLOAT64, copy=False), None if present is None else ~present)


def _overlaid(sources: list[Source]) -> Source:
    """Parts in which no row is present twice, as one."""
    dtype = np.result_type(*(source.dtype for source in sources))
    read = [read_cells(source) for source in sources]
    if all(source.dtype.kind in "iu" for source in sources) and dtype == FLOAT64:
        dtype = FLOAT64 if any((values < 0).any() for values, _ in read) else UINT64
    joined = np.zeros(sources[0].size, dtype)
    absent = np.ones(joined.size, bool)
    for values, present in read:
        rows = slice(None) if present is None else present
        joined[rows] = values[rows]
        absent[rows] = False
    return ArraySource(joined, absent)


class Untyped(Protocol):
    """A column that is carried along to another file, whose type all its batches decide."""

    def fitting_types(self) -> frozenset[pa.DataType]:
        """Those of `carried.TYPES` that hold every cell."""

    def as_type(self, kind: pa.DataType) -> pa.ChunkedArray: ...


class RowBatch(NamedTuple):
    """Some rows of the selected columns.

    Attributes:
        rows: How many rows to count; 0 if another batch counts these.
        keys: The cells of the columns that group the rows, of those that the file has.
        skipped: How many short or long rows were skipped, and the line of the first.
        found_names: In an open schema, the names in these rows, and whether each had a value.
        table: From `Reader.whole_rows`, every column, if the format has types.
        untyped: From `Reader.whole_rows` in other formats, the columns that are not selected.
        file: The name that notes give, if the table has several files.
        schema: That of the table which starts here, where a pass needs to know it in order.
    """

    rows: int
    columns: Mapping[str, ColumnBatch]
    weights: ColumnBatch | None = None
    keys: Mapping[str, ColumnBatch] = {}
    notes: tuple[Note, ...] = ()
    skipped: tuple[int, int] = (0, 0)
    found_names: Mapping[str, bool] | None = None
    table: pa.Table = None
    untyped: Mapping[str, Untyped] = {}
    file: str | None = None
    schema: Schema | None = None

    @property
    def size(self) -> int:
        """How many cells each column has, whether or not their rows count here."""
        columns = self.keys or self.columns
        return next((column.size for column in columns.values()), self.rows)

    def in_file(self, file: str) -> RowBatch:
        return self._replace(
            columns={name: column.in_file(file) for name, column in self.columns.items()},
            keys={name: column.in_file(file) for name, column in self.keys.items()},
            file=file,
        )

    def without(self, missing: MissingValues) -> RowBatch:
        return self._replace(
            columns={name: column.without(missing) for name, column in self.columns.items()},
            weights=None if self.weights is None else self.weights.without(missing),
            keys={name: column.without(missing) for name, column in self.keys.items()},
        )
