"""`ogive.describe`: one pass over a table, with its pieces summarised on every core."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.parallel import check_threads, run_in_order
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.weights import check_weight_dtype
from ogive.distributions.batches import Batch, checked_weights, read_batch
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.totals import Totals
from ogive.tables import files
from ogive.tables.column import TEXT, TYPE_OF_KIND, Column, Numbers, merge_columns
from ogive.tables.description import Contents, Description, check_same_names, listed
from ogive.tables.memory_tables import open_object
from ogive.tables.pieces import Cells, Piece, Table, Text

# Told how many more bytes are done, and how many there are in all, if that is known.
Progress = Callable[[int, int | None], None]


def describe(
    source: Any,
    *,
    columns: Sequence[str] | str | None = None,
    weights: Any = None,
    epsilon: float = 0.001,
    threads: int | None = None,
) -> Description:
    """Summarise every column of a table in one pass, in memory that does not grow with its rows.

    Counts, extremes and histograms are exact. Quantiles are within each column's `rank_error`,
    which is at most `epsilon`. The result does not depend on `threads`.

    Args:
        source: A path, a glob or a list of them (CSV, Parquet, Arrow IPC, .npy or .npz; "-" is
            standard input), which count as one table. Or a pandas, polars or Arrow table, a mapping
            of names to columns, or an array.
        columns: The names of the columns to describe; by default, all.
        weights: The name of a column of weights. For a table in memory, it may be an array.
        epsilon: The largest error in rank to allow.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.
    """
    return describe_with_progress(source, columns, weights, epsilon, threads, lambda *_: None)


def describe_with_progress(
    source: Any,
    columns: Sequence[str] | str | None,
    weights: Any,
    epsilon: float,
    threads: int | None,
    progress: Progress,
    opened: Callable[[Table], None] = lambda _: None,
) -> Description:
    check_threads(threads)
    weight_column = weights if isinstance(weights, str) else None
    scan = _Scan(columns, weight_column, QuantileSketch(epsilon).epsilon)
    patterns = [source] if isinstance(source, str | os.PathLike) else source
    with contextlib.ExitStack() as lasting:
        total = None
        if _are_paths(patterns):
            if weights is not None and weight_column is None:
                raise TypeError("weights must be the name of a column, when the source is files")
            paths = files.expand(patterns)
            total = files.total_bytes(paths)
            tables = [(files.label(path), files.open_file(path, lasting)) for path in paths]
            jobs = scan.jobs(tables, opened)
        else:
            table = open_object(source, None if weight_column is not None else weights)
            jobs = scan.jobs([(None, contextlib.nullcontext(table))], opened)

        def take(part: _Part) -> None:
            scan.take(part)
            progress(part.progress, total)

        try:
            run_in_order(jobs, scan.work, take, threads)
        finally:
            # A helper that is stuck on a pipe may still be inside it.
            with contextlib.suppress(ValueError):
                jobs.close()
    weighed_by = None if weights is None else weight_column or ""
    found = {name: scan.found[name] for name in scan.names}
    return Description(Contents(scan.rows, found, scan.epsilon, weighed_by, tuple(scan.notes)))


def _are_paths(source: Any) -> bool:
    return (
        isinstance(source, list | tuple)
        and bool(source)
        and all(isinstance(item, str | os.PathLike) for item in source)
    )


class _Job(NamedTuple):
    label: str | None  # the file's name, for errors
    piece: Piece
    notes: tuple[str, ...]


class _Part(NamedTuple):
    label: str | None
    rows: int
    columns: dict[str, Column]
    notes: list[str]
    progress: int


class _Scan:
    """One pass. `jobs` and `take` each run on one thread at a time, and `work` on many."""

    def __init__(
        self, columns: Sequence[str] | str | None, weights: str | None, epsilon: float
    ) -> None:
        if isinstance(columns, str):
            columns = [columns]
        self._asked = None if columns is None else list(dict.fromkeys(map(str, columns)))
        if self._asked == []:
            raise ValueError("columns must name at least one column")
        self._weights, self.epsilon = weights, epsilon
        self.names: list[str] = []
        self.notes: dict[str, None] = {}
        self.found: dict[str, Column] = {}
        self.rows = 0

    def jobs(
        self,
        tables: Iterable[tuple[str | None, contextlib.AbstractContextManager[Table]]],
        opened: Callable[[Table], None],
    ) -> Generator[_Job, None, None]:
        for label, opening in tables:
            with files.naming(label), opening as table:
                opened(table)
                self._choose(table.names)
                for piece in table.pieces(self.names, self._weights):
                    yield _Job(label, piece, table.notes)

    def _choose(self, held: list[str]) -> None:
        present = set(held)
        for name in [*(self._asked or ()), self._weights]:
            if name is not None and name not in present:
                raise ValueError(f"there is no column {name!r}; there are {listed(held)}")
        if not held:
            raise ValueError("the table has no columns")
        if not self.names:
            self.names = self._asked or held
        elif self._asked is None:
            check_same_names(self.names, held)

    def work(self, job: _Job) -> _Part:
        label, piece = job.label, job.piece
        rows, found, notes = 0, dict[str, Column](), list(job.notes)
        with files.naming(label):
            for chunk in piece.read():
                rows += chunk.rows
                notes += chunk.notes
                weights = None if chunk.weights is None else self._checked(chunk.weights)
                for name, cells in chunk.columns.items():
                    _add(found, _summarise(name, cells, weights, self.epsilon))
        return _Part(label, rows, found, notes, piece.progress)

    def take(self, part: _Part) -> None:
        self.rows += part.rows
        self.notes |= dict.fromkeys(part.notes)
        with files.naming(part.label):
            for column in part.columns.values():
                _add(self.found, column)

    def _checked(self, weights: Cells) -> Array:
        try:
            if isinstance(weights, Text):
                raise ValueError("weights must be numbers, not text")
            check_weight_dtype(weights)
            return checked_weights(weights, 0, weights.size)[0] if weights.size else np.empty(0)
        except (TypeError, ValueError) as error:
            where = "" if self._weights is None else f"column {self._weights!r}: "
            raise ValueError(f"{where}{error}") from None


def _add(found: dict[str, Column], column: Column) -> None:
    before = found.get(column.name)
    found[column.name] = column if before is None else merge_columns(before, column)


def _summarise(name: str, cells: Cells, weights: Array | None, epsilon: float) -> Column:
    if isinstance(cells, Text):
        present = np.ones(cells.size, bool) if cells.present is None else cells.present
        missing = cells.size - int(np.count_nonzero(present))
        counted = present if weights is None else present & (weights > 0)
        return Column(name, TEXT, int(np.count_nonzero(counted)), missing, None, cells.stray)
    batch = Batch(np.empty(0, FLOAT64), None, Totals())
    if cells.size:
        masses = None if weights is None else ArraySource(weights)
        batch = read_batch(_in_fixed_units(cells), masses, 0, cells.size)
    kind, totals = TYPE_OF_KIND[cells.dtype.kind], batch.totals
    return Column(name, kind, totals.taken, totals.nan_count, Numbers.of(batch, epsilon))


def _in_fixed_units(cells: Source) -> Source:
    """Months and years as days, since a mean needs units of one length."""
    kind = cells.dtype.kind
    if kind not in "mM" or np.datetime_data(cells.dtype)[0] not in ("Y", "M"):
        return cells
    if kind == "m":
        raise ValueError(f"durations of dtype {cells.dtype} have no fixed length")
    values, present = cells.read(0, cells.size)
    return ArraySource(values.astype("M8[D]"), None if present is None else ~present)
