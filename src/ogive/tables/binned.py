"""Fitting bins to files, and writing files again with codes in place of their binned columns."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ogive.arrays.parallel import check_threads, run_in_order
from ogive.binning.bins import Bins, ColumnBins, check_max_bins, default_epsilon
from ogive.binning.naming import naming
from ogive.formats.files import replacing
from ogive.tables import csv_cells, files, text_types
from ogive.tables.arrow_tables import arrow_cells, pandas_notes
from ogive.tables.column import TEXT
from ogive.tables.describe import Progress, describe_with_progress
from ogive.tables.description import Description, check_same_names, listed
from ogive.tables.parquet_writer import ParquetWriter
from ogive.tables.pieces import Rows, Table, Text

Result = TypeVar("Result")


def fit_files(
    paths: list[str],
    names: list[str] | None,
    weights: str | None,
    max_bins: int,
    threads: int | None,
    progress: Progress,
) -> tuple[Bins, Description]:
    """The bins of the named columns, or of all the numeric ones but the weights."""
    max_bins = check_max_bins(max_bins)
    unmeasured = {weights}
    described = describe_with_progress(
        paths,
        names,
        weights,
        default_epsilon(max_bins),
        threads,
        progress,
        lambda table: unmeasured.update(table.labels),
    )
    chosen = []
    for name in described:
        column = described[name]
        if names is not None and column.type == TEXT:
            cause = f": it has {column._stray}" if column._stray else ""
            raise ValueError(f"column {name!r} is text, and cannot be binned{cause}")
        if names is not None or (column.type in ("integer", "float") and name not in unmeasured):
            assert column.sketch is not None
            chosen.append(ColumnBins.of(name, column.sketch, max_bins))
    if not chosen:
        notes = "".join(f". {note}" for note in described._contents.all_notes()[:1])
        raise ValueError(f"there is no numeric column among {listed(list(described))}{notes}")
    if not any(column.medians.size for column in chosen):
        raise ValueError("there are no values to bin" + " that have weight" * (weights is not None))
    # A column that is empty here has no type yet, and may well be text in the next file.
    return Bins(max_bins, [c for c in chosen if c.medians.size or names is not None]), described


class Coded(NamedTuple):
    rows: int
    notes: list[str]


def code_files(
    bins: Bins, paths: list[str], output: str, threads: int | None, progress: Progress
) -> Coded:
    """Write the files as one Parquet file. If anything fails, `output` is left as it was."""
    check_threads(threads)
    with contextlib.ExitStack() as lasting:
        inputs = [(files.label(path), files.rereadable(path, lasting)) for path in paths]
        coder = _Coder(bins, inputs, lasting, threads, progress)
        coder.survey()
        with replacing(output) as file, contextlib.closing(ParquetWriter(file)) as writer:
            coder.each_table(inputs, coder.coded, writer.add)
            with files.naming(output):
                writer.finish()
    return Coded(writer.rows, list(coder.notes))


class _Coder:
    """Passes over the inputs. A CSV file gets one more, to find the types of its other columns."""

    def __init__(
        self,
        bins: Bins,
        inputs: list[tuple[str, str]],
        lasting: contextlib.ExitStack,
        threads: int | None,
        progress: Progress,
    ) -> None:
        self._bins, self._lasting, self._threads, self._progress = bins, lasting, threads, progress
        self._binned = {column.name: index for index, column in enumerate(bins.columns)}
        self._names: list[str] = []
        self._several = len(inputs) > 1
        self._text_inputs: list[tuple[str, str]] = []
        self.notes: dict[str, None] = {}
        for label, path in inputs:
            with files.naming(label), files.open_file(path, lasting) as table:
                self._check_names(table)
                self.notes |= dict.fromkeys(table.notes)
                if table.is_text and len(self._names) > len(self._binned):
                    self._text_inputs.append((label, path))
        self._total = files.total_bytes([path for _, path in inputs + self._text_inputs])
        # For each other column of the CSV files, which of `text_types.TYPES` hold it so far.
        self._holds = {
            name: np.ones(len(text_types.TYPES), bool)
            for name in self._names
            if name not in self._binned
        }

    def _check_names(self, table: Table) -> None:
        for name in self._binned:
            if name not in table.names:
                raise ValueError(
                    f"there is no column {name!r} to code; there are {listed(table.names)}"
                )
        self._names = self._names or table.names
        check_same_names(self._names, table.names)

    def each_table(
        self,
        inputs: list[tuple[str, str]],
        work: Callable[[Any, bool], Result],
        take: Callable[[Result], None],
    ) -> None:
        """`take(work(table, is_text))` for each run of rows, in order."""

        def jobs() -> Generator[tuple[str, Rows, bool], None, None]:
            for label, path in inputs:
                with files.naming(label), files.open_file(path, self._lasting) as table:
                    assert table.rows is not None
                    for rows in table.rows(list(self._binned)):
                        yield label, rows, table.is_text

        def work_on(job: tuple[str, Rows, bool]) -> tuple[str, int, Result]:
            label, rows, is_text = job
            with files.naming(label):
                return label, rows.progress, work(rows.read(), is_text)

        def take_from(done: tuple[str, int, Result]) -> None:
            label, size, result = done
            with files.naming(label, system_errors=False):
                take(result)
            self._progress(size, self._total)

        with contextlib.closing(jobs()) as pending:
            run_in_order(pending, work_on, take_from, self._threads)

    def survey(self) -> None:
        def work(table: Any, _: bool) -> dict[str, tuple[bool, ...]]:
            undecided = [name for name, holds in self._holds.items() if holds[:-1].any()]
            return {name: text_types.type_for(table[name]) for name in undecided}

        def take(found: dict[str, tuple[bool, ...]]) -> None:
            for name, holds in found.items():
                self._holds[name] &= holds

        self.each_table(self._text_inputs, work, take)

    def coded(self, table: Any, is_text: bool) -> Any:
        table = table.select(self._names)
        for position, name in enumerate(self._names):
            with naming(name, "column"):
                if name in self._binned:
                    column = self._codes(self._binned[name], table[name], is_text)
                elif is_text:
                    column = text_types.converted(
                        table[name], text_types.TYPES[self._holds[name].argmax()]
                    )
                else:
                    continue
            table = table.set_column(position, name, column)
        return table.replace_schema_metadata(self._metadata(table.schema))

    def _codes(self, index: int, column: Any, is_text: bool) -> Any:
        cells = arrow_cells(column)
        if isinstance(cells, Text):
            stray = csv_cells.find_stray(column) if is_text else None
            raise ValueError(f"it has {stray}" if stray else f"it holds {column.type}, not numbers")
        codes = np.empty(cells.size, self._bins.dtype)
        try:
            self._bins.encode(index, cells, codes)
        except TypeError as error:
            raise ValueError(str(error)) from error
        # `pa.array` would import pandas.
        return pa.Array.from_buffers(
            pa.from_numpy_dtype(codes.dtype), codes.size, [None, pa.py_buffer(codes)]
        )

    def _metadata(self, schema: Any) -> dict[bytes, bytes] | None:
        """pandas notes each column's dtype, and would convert the codes back to it."""
        metadata: dict[bytes, bytes] | None = schema.metadata
        if metadata is None or not (noted := pandas_notes(schema)):
            return metadata
        dtype = self._bins.dtype.name
        for column in noted.get("columns", []):
            if column.get("field_name") in self._binned:
                column.update(pandas_type=dtype, numpy_type=dtype, metadata=None)
        ranges = [index for index in noted.get("index_columns", []) if isinstance(index, dict)]
        if self._several and any(
            r.get("name") or r.get("start") or r.get("step") != 1 for r in ranges
        ):
            self.notes["pandas' range index is no column, and is not kept across files."] = None
        return metadata | {b"pandas": json.dumps(noted).encode()}
