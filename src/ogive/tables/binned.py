"""Fitting bins to files, and writing files again with codes in place of their binned columns."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ogive.arrays.parallel import check_threads, run_in_order
from ogive.binning.bins import Bins, ColumnBins, check_max_bins, default_epsilon
from ogive.binning.naming import naming
from ogive.formats.files import replacing
from ogive.tables import files
from ogive.tables.arrow_tables import arrow_cells, pandas_notes
from ogive.tables.column import TEXT
from ogive.tables.describe import Progress, scan_tables
from ogive.tables.description import Description, check_same_names, listed
from ogive.tables.options import ReadOptions
from ogive.tables.parquet_writer import ParquetWriter
from ogive.tables.pieces import Cells, Chunk, Rows, Table, Text
from ogive.tables.scan import Findings
from ogive.tables.strings import from_numbers
from ogive.tables.text import carried
from ogive.tables.text.cells import under
from ogive.tables.text.evidence import Verdict, settle

Result = TypeVar("Result")


def fit_files(
    inputs: list[files.Input],
    options: ReadOptions,
    names: list[str] | None,
    weights: str | None,
    max_bins: int,
    threads: int | None,
    progress: Progress,
) -> tuple[Bins, Description]:
    """The bins of the named columns, or of all the numeric ones but the weights."""
    max_bins = check_max_bins(max_bins)
    epsilon = default_epsilon(max_bins)
    described, scan = scan_tables(inputs, names, weights, None, epsilon, threads, options, progress)
    unmeasured = {weights, *scan.labels, *scan.leaves}
    chosen = []
    for name in described:
        column = described[name]
        if names is not None and name in scan.leaves:
            raise ValueError(f"column {name!r} lies inside another, and cannot be binned")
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
    bins: Bins,
    given: list[files.Input],
    options: ReadOptions,
    output: str,
    threads: int | None,
    progress: Progress,
) -> Coded:
    """Write the files as one Parquet file. If anything fails, `output` is left as it was."""
    check_threads(threads)
    with contextlib.ExitStack() as lasting:
        inputs = [files.rereadable(each, lasting) for each in given]
        coder = _Coder(bins, inputs, options, lasting, threads, progress)
        coder.survey()
        with replacing(output) as file, contextlib.closing(ParquetWriter(file)) as writer:
            coder.each_table(inputs, coder.coded, writer.add)
            with files.naming(output):
                writer.finish()
    return Coded(writer.rows, list(coder.notes))


class _Coder:
    """Passes over the inputs. A text file gets one more, to settle what its columns hold."""

    def __init__(
        self,
        bins: Bins,
        inputs: list[files.Input],
        options: ReadOptions,
        lasting: contextlib.ExitStack,
        threads: int | None,
        progress: Progress,
    ) -> None:
        self._bins, self._lasting, self._threads, self._progress = bins, lasting, threads, progress
        self._binned = {column.name: index for index, column in enumerate(bins.columns)}
        self._names: list[str] = []
        self._several = len(inputs) > 1
        self._text_inputs: list[files.Input] = []
        self.notes: dict[str, None] = {}
        self._options, self._verdicts = options, dict[str, Verdict]()
        for each in inputs:
            with files.naming(each.label), files.open_file(each, options, lasting) as table:
                self._check_names(table)
                self.notes |= dict.fromkeys(table.notes)
                if table.is_text:
                    self._text_inputs.append(each)
        self._total = files.total_bytes(inputs + self._text_inputs)
        # For each other column of the CSV files, which of `carried.TYPES` hold it so far.
        self._holds = {
            name: np.ones(len(carried.TYPES), bool)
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
        inputs: list[files.Input],
        work: Callable[[Any, Chunk | None, str], Result],
        take: Callable[[Result], None],
    ) -> None:
        """`take(work(table, chunk, label))` for each run of rows, in order. Text has a chunk."""

        def jobs() -> Generator[tuple[str, Rows, bool], None, None]:
            for each in inputs:
                opening = files.open_file(each, self._options, self._lasting)
                with files.naming(each.label), opening as table:
                    assert table.rows is not None
                    for rows in table.rows(list(self._binned)):
                        yield each.label, rows, table.is_text

        def work_on(job: tuple[str, Rows, bool]) -> tuple[str, int, Result]:
            label, rows, is_text = job
            with files.naming(label):
                table, chunk = rows.read() if is_text else (rows.read(), None)
                return label, rows.progress, work(table, chunk, label)

        def take_from(done: tuple[str, int, Result]) -> None:
            label, size, result = done
            with files.naming(label, system_errors=False):
                take(result)
            self._progress(size, self._total)

        with contextlib.closing(jobs()) as pending:
            run_in_order(pending, work_on, take_from, self._threads)

    def survey(self) -> None:
        findings = Findings(self._several)

        def work(table: Any, chunk: Any, label: str) -> tuple[dict[str, Any], Chunk, str]:
            undecided = [name for name, holds in self._holds.items() if holds[:-1].any()]
            found = {name: carried.type_for(table[name]) for name in undecided}
            return found, chunk._replace(columns={}), label

        def take(done: tuple[dict[str, Any], Chunk, str]) -> None:
            findings.add(*done[1:])
            for name, holds in done[0].items():
                self._holds[name] &= holds

        self.each_table(self._text_inputs, work, take)
        self._verdicts = settle(findings.evidence, self._options)
        self.notes |= dict.fromkeys(findings.notes(self._verdicts))
        for name, evidence in findings.evidence.items():
            if evidence.cells and not (verdict := self._verdicts[name]).reading:
                cause = (
                    verdict.reason or f"text, such as {evidence.strays['point']}, and not numbers"
                )
                file = evidence.strays["point"].file or self._text_inputs[0].label
                raise ValueError(f"{file}: column {name!r}: it has {cause}")

    def coded(self, table: Any, chunk: Chunk | None, _: str) -> Any:
        table = table.select(self._names)
        for position, name in enumerate(self._names):
            with naming(name, "column"):
                if name in self._binned:
                    column = self._codes(self._binned[name], self._cells(name, table, chunk))
                elif chunk is not None:
                    column = carried.converted(
                        table[name], carried.TYPES[self._holds[name].argmax()]
                    )
                else:
                    continue
            table = table.set_column(position, name, column)
        return table.replace_schema_metadata(self._metadata(table.schema))

    def _cells(self, name: str, table: Any, chunk: Chunk | None) -> Cells:
        if chunk is not None:
            return under(chunk.columns[name], self._verdicts[name].reading)
        if isinstance(cells := arrow_cells(table[name]), Text):
            raise ValueError(f"it holds {table[name].type}, not numbers")
        return cells

    def _codes(self, index: int, cells: Any) -> Any:
        codes = np.empty(cells.size, self._bins.dtype)
        try:
            self._bins.encode(index, cells, codes)
        except TypeError as error:
            raise ValueError(str(error)) from error
        return from_numbers(codes)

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
