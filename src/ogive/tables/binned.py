"""Fitting bins to files, and writing files again with codes in place of their binned columns."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ogive._support.errors import OgiveValueError, prefixed
from ogive._support.parallel import check_threads, closing_pieces, run_in_order
from ogive._support.wording import listed
from ogive.arrays.dtypes import Array
from ogive.binning.bins import Bins, ColumnBins, check_max_bins, default_epsilon
from ogive.formats.files import replacing
from ogive.tables import files
from ogive.tables.arrow_tables import extensions_in, pandas_notes, typed_cells
from ogive.tables.column import TEXT
from ogive.tables.decimals import in_dtype_of
from ogive.tables.describe import Progress
from ogive.tables.description import Description, check_same_names
from ogive.tables.options import ReadOptions
from ogive.tables.parquet_writer import ParquetWriter
from ogive.tables.pieces import Cells, Chunk, Rows, Text
from ogive.tables.scan import Findings, Scan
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
    read: Callable[..., tuple[Description, Scan]],
) -> tuple[Bins, Description]:
    """The bins of the named columns, or of all the numeric ones but the weights.

    `read` is `scan_tables`, or its twin for a cluster.
    """
    max_bins = check_max_bins(max_bins)
    epsilon = default_epsilon(max_bins)
    described, scan = read(inputs, names, weights, None, epsilon, threads, options, progress)
    unmeasured = {weights, *scan.labels, *scan.leaves}
    chosen = []
    for name in described:
        column = described[name]
        if names is not None and name in scan.leaves:
            raise OgiveValueError(f"column {name!r} lies inside another, and cannot be binned")
        if names is not None and column.type == TEXT:
            cause = f": it has {column._stray}" if column._stray else ""
            raise OgiveValueError(f"column {name!r} is text, and cannot be binned{cause}")
        if names is not None or (column.type in ("integer", "float") and name not in unmeasured):
            assert column.sketch is not None
            chosen.append(ColumnBins.of(name, column.sketch, max_bins))
    if not chosen:
        notes = "".join(f". {note}" for note in described._contents.all_notes()[:1])
        raise OgiveValueError(f"there is no numeric column among {listed(list(described))}{notes}")
    if not any(column.medians.size for column in chosen):
        if weights is None:
            raise OgiveValueError("there are no values to bin")
        raise OgiveValueError("there are no values to bin that have weight")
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
        headings = [heading_of(each, options, lasting) for each in inputs]
        coder = Coder(bins, options, headings)
        texts = [each for each, heading in zip(inputs, headings, strict=True) if heading.is_text]
        total = files.total_bytes(inputs + texts)
        coder.settle(coder.survey(texts, threads, lambda size: progress(size, total)))
        with writing(output) as writer:
            notes = coder.code(inputs, writer.add, threads, lambda size: progress(size, total))
    return Coded(writer.rows, list(coder.notes | notes))


@contextlib.contextmanager
def writing(output: str) -> Iterator[ParquetWriter]:
    with replacing(output) as file, contextlib.closing(ParquetWriter(file)) as writer:
        yield writer
        with files.naming(output):
            writer.finish()


class Heading(NamedTuple):
    """What is known of a file once it is open."""

    label: str
    names: list[str]
    held: list[str]  # with the columns that lie inside others
    notes: tuple[str, ...]
    is_text: bool


def heading_of(given: files.Input, options: ReadOptions, lasting: contextlib.ExitStack) -> Heading:
    with files.naming(given.label), files.open_file(given, options, lasting) as table:
        held = [*table.names, *table.leaves]
        return Heading(given.label, table.names, held, table.notes, table.is_text)


class Surveyed(NamedTuple):
    findings: Findings
    # For each column of the text files that has no bins, which of `carried.TYPES` hold it.
    holds: dict[str, Array]


class Coder:
    """Passes over the inputs. A text file gets one more, to settle what its columns hold.

    Only `settle` changes it, so the passes may be shared out among copies.
    """

    def __init__(self, bins: Bins, options: ReadOptions, headings: list[Heading]) -> None:
        self._bins, self._options, self._names = bins, options, headings[0].names
        self._binned = {column.name: index for index, column in enumerate(bins.columns)}
        self._several = len(headings) > 1
        self._first_text = next((each.label for each in headings if each.is_text), None)
        self._verdicts, self._types = dict[str, Verdict](), dict[str, int]()
        self.notes = dict.fromkeys(note for each in headings for note in each.notes)
        for heading in headings:
            with files.naming(heading.label):
                self._check_names(heading.names)

    def _check_names(self, held: list[str]) -> None:
        for name in self._binned:
            if name not in held:
                raise OgiveValueError(
                    f"there is no column {name!r} to code; there are {listed(held)}"
                )
        check_same_names(self._names, held)

    def _each_table(
        self,
        inputs: list[files.Input],
        work: Callable[[Any, Chunk | None, str], Result],
        take: Callable[[Result], None],
        threads: int | None,
        progress: Callable[[int], None],
    ) -> None:
        """`take(work(table, chunk, label))` for each run of rows, in order. Text has a chunk."""

        def jobs() -> Generator[tuple[str, Rows, bool], None, None]:
            for each in inputs:
                opening = files.open_file(each, self._options, lasting)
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
            progress(size)

        with contextlib.ExitStack() as lasting, closing_pieces(jobs()) as pending:
            run_in_order(pending, work_on, take_from, threads)

    def survey(
        self, texts: list[files.Input], threads: int | None, progress: Callable[[int], None]
    ) -> Surveyed:
        findings, holds = surveyed = self.merged([])

        def work(table: Any, chunk: Any, label: str) -> tuple[dict[str, Any], Chunk, str]:
            undecided = [name for name, types in holds.items() if types[:-1].any()]
            found = {name: carried.type_for(table[name]) for name in undecided}
            return found, chunk._replace(columns={}), label

        def take(done: tuple[dict[str, Any], Chunk, str]) -> None:
            findings.add(*done[1:])
            for name, types in done[0].items():
                holds[name] &= types

        self._each_table(texts, work, take, threads, progress)
        return surveyed

    def merged(self, parts: list[Surveyed]) -> Surveyed:
        others = [name for name in self._names if name not in self._binned]
        whole = Surveyed(
            Findings(self._several), {name: np.ones(len(carried.TYPES), bool) for name in others}
        )
        for findings, holds in parts:
            whole.findings.merge(findings)
            for name in others:
                whole.holds[name] &= holds[name]
        return whole

    def settle(self, surveyed: Surveyed) -> None:
        findings, holds = surveyed
        self._types = {name: int(types.argmax()) for name, types in holds.items()}
        self._verdicts = settle(findings.evidence, self._options)
        self.notes |= dict.fromkeys(findings.notes(self._verdicts))
        for name, evidence in findings.evidence.items():
            if evidence.cells and not (verdict := self._verdicts[name]).reading:
                cause = (
                    verdict.reason or f"text, such as {evidence.strays['point']}, and not numbers"
                )
                file = evidence.strays["point"].file or self._first_text
                raise OgiveValueError(f"{file}: column {name!r}: it has {cause}")

    def code(
        self,
        inputs: list[files.Input],
        take: Callable[[Any], None],
        threads: int | None,
        progress: Callable[[int], None],
    ) -> dict[str, None]:
        """Hand each run of coded rows to `take`, in order, and return any more notes."""
        notes: dict[str, None] = {}
        self._each_table(inputs, functools.partial(self._coded, notes), take, threads, progress)
        return notes

    def _coded(self, notes: dict[str, None], table: Any, chunk: Chunk | None, _: str) -> Any:
        table = table.select(self._names)
        for position, name in enumerate(self._names):
            with prefixed(f"column {name!r}"):
                if name in self._binned:
                    column = self._codes(self._binned[name], self._cells(name, table, chunk))
                elif chunk is not None:
                    column = carried.converted(table[name], carried.TYPES[self._types[name]])
                else:
                    continue
            table = table.set_column(position, name, column)
        return table.replace_schema_metadata(self._metadata(table.schema, notes))

    def _cells(self, name: str, table: Any, chunk: Chunk | None) -> Cells:
        if chunk is not None:
            return under(chunk.columns[name], self._verdicts[name].reading)
        extension = extensions_in(table.select([name]).schema, [name]).get(name)
        if isinstance(cells := typed_cells(table[name], extension), Text):
            raise OgiveValueError(f"it holds {table[name].type}, not numbers")
        return in_dtype_of(self._bins.columns[self._binned[name]].medians.dtype, cells)

    def _codes(self, index: int, cells: Any) -> Any:
        codes = np.empty(cells.size, self._bins.dtype)
        try:
            self._bins.encode(index, cells, codes)
        except TypeError as error:
            raise OgiveValueError(str(error)) from error
        return from_numbers(codes)

    def _metadata(self, schema: Any, notes: dict[str, None]) -> dict[bytes, bytes] | None:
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
            notes["pandas' range index is no column, and is not kept across files."] = None
        return metadata | {b"pandas": json.dumps(noted).encode()}
