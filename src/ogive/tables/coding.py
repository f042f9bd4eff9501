"""Writes files again, with codes in the place of their binned columns."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple

import numpy as np
import pyarrow as pa

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive._support.notes import Audience, Note
from ogive._support.parallel import check_threads
from ogive._support.wording import no_column
from ogive.binning.bins import Bins
from ogive.formats.files import replacing
from ogive.readers import carried, files, parts, strings
from ogive.readers.arrow_tables import pandas_metadata
from ogive.readers.batches import ColumnBatch, RowBatch, Text
from ogive.readers.infer.verdicts import commit, settle
from ogive.readers.infer.votes import NO_VOTES, Votes
from ogive.readers.options import ReadOptions
from ogive.readers.paths import Input
from ogive.readers.protocols import Reader, Schema, Task
from ogive.tables.headings import joined, lack_notes
from ogive.tables.parquet_writer import ParquetWriter
from ogive.tables.request import check_present
from ogive.tables.scan import Gatherer, Progress, Scan, no_progress
from ogive.tables.state import NoteLog, WinsByFile

_ALL_TYPES = frozenset(carried.TYPES)
_RANGE_INDEX = Note("range_index", "pandas' range index is no column, and is not kept across files")


class Coded(NamedTuple):
    rows: int
    notes: list[Note]


def code_files(
    bins: Bins,
    given: Sequence[Input],
    options: ReadOptions,
    output: str,
    threads: int | None,
    progress: Progress,
) -> Coded:
    """Write the files as one Parquet file. If anything fails, `output` is left as it was."""
    check_threads(threads)
    with contextlib.ExitStack() as lasting:
        inputs = [files.rereadable(each, lasting) for each in given]
        coder = Coder(bins, options, [files.heading_of(each, options) for each in inputs])
        surveyed = [inputs[place] for place in coder.surveyed_places]
        total = files.total_bytes(inputs + surveyed)
        coder.settle(coder.survey(surveyed, threads, lambda done, _: progress(done, total)))
        with writing(output) as writer:
            coder.notes |= coder.code(
                inputs, writer.add, threads, lambda done, _: progress(done, total)
            )
    return Coded(writer.rows, list(coder.notes))


@contextlib.contextmanager
def writing(output: str) -> Iterator[ParquetWriter]:
    with replacing(output) as file, contextlib.closing(ParquetWriter(file)) as writer:
        yield writer
        with files.naming(output):
            writer.finish()


class Survey:
    """What some files hold: each one's votes on the binned columns, and the other columns' types.

    Attributes:
        types: Those that fit each column, in the files that have none of their own.
        fields: The first that each column has, in the other files.
    """

    def __init__(self) -> None:
        self.log = NoteLog()
        self.votes: dict[str | None, dict[str, Votes]] = {}
        self.types: dict[str, frozenset[pa.DataType]] = {}
        self.fields: dict[str, pa.Field] = {}

    def add(self, batch: RowBatch) -> None:
        self.log.add(batch)
        for name, column in batch.columns.items():
            if column.votes is not None:
                _add_votes(self.votes.setdefault(batch.file, {}), name, column.votes)
        for name, untyped in batch.untyped.items():
            self._narrow(name, untyped.fitting_types())
        if batch.table is not None:
            self.fields = {field.name: field for field in batch.table.schema} | self.fields

    def merge(self, later: Survey) -> None:
        self.log.merge(later.log)
        for file, columns in later.votes.items():
            for name, votes in columns.items():
                _add_votes(self.votes.setdefault(file, {}), name, votes)
        for name, types in later.types.items():
            self._narrow(name, types)
        self.fields = later.fields | self.fields

    def _narrow(self, name: str, types: frozenset[pa.DataType]) -> None:
        self.types[name] = self.types.get(name, _ALL_TYPES) & types


def _add_votes(columns: dict[str, Votes], name: str, votes: Votes) -> None:
    columns[name] = columns.get(name, NO_VOTES).merged(votes)


def merged_surveys(surveys: Iterable[Survey]) -> Survey:
    whole = Survey()
    for survey in surveys:
        whole.merge(survey)
    return whole


class _CodedRows:
    def __init__(self, code: Callable[[RowBatch], pa.Table]) -> None:
        self._code = code
        self.tables: list[pa.Table] = []

    def add(self, batch: RowBatch) -> None:
        if batch.rows or batch.columns or batch.untyped or batch.table is not None:
            self.tables.append(self._code(batch))


class _WholeRows(Generic[Gatherer]):
    """A pass over every column, with the binned ones as they are summarised."""

    gathers_files = False

    def __init__(
        self,
        binned: Sequence[str],
        summariser: Callable[[], Gatherer],
        take: Callable[[Gatherer], None],
    ) -> None:
        self._binned = binned
        self._summariser = summariser
        self._take = take

    def tasks(self, reader: Reader) -> Iterator[Task]:
        schema = reader.schema
        held = set(schema.names)
        return reader.whole_rows([name for name in self._binned if schema.is_open or name in held])

    def summariser(self) -> Gatherer:
        return self._summariser()

    def take(self, summariser: Gatherer) -> None:
        self._take(summariser)


class Coder:
    """Passes over the inputs. Those without types get one more, to settle what they hold.

    Only `settle` changes it, so the passes may be shared out among copies.
    """

    def __init__(self, bins: Bins, options: ReadOptions, headings: Sequence[files.Heading]) -> None:
        self._bins = bins
        self._options = options
        self._headings = headings
        self._binned = {column.name: index for index, column in enumerate(bins.columns)}
        self._readings: dict[str, str | None] = {}
        self._wins: WinsByFile = {}
        self._fields: dict[str, pa.Field] = {}
        schemas: dict[str | None, Schema] = {each.label: each.schema for each in headings}
        self._schema = joined(schemas)
        self._names = self._schema.names
        with files.naming(headings[0].label):
            self._check_names()
        in_all = set(self._names).intersection(*(each.schema.names for each in headings))
        self._sometimes_lacking = set(self._names) - in_all
        self.surveyed_places = list(self._places_to_survey())
        self.notes = dict.fromkeys(note for each in headings for note in each.notes)
        certain = [name for name in self._names if name not in self._schema.spare]
        self.notes |= dict.fromkeys(lack_notes(certain, schemas))

    def _check_names(self) -> None:
        present = set(self._names)
        for name in self._binned:
            if name not in present:
                raise OgiveValueError(no_column(name, self._names, " to code"))
        check_present(self._options.types, self._schema)

    def _places_to_survey(self) -> Iterator[int]:
        """Also of the first file to have each column that others lack, since they need its type."""
        unseen = self._sometimes_lacking - self._binned.keys()
        for place, heading in enumerate(self._headings):
            is_inferred = heading.schema.infers_types or bool(self._options.types)
            if is_inferred or not unseen.isdisjoint(heading.schema.names):
                yield place
            unseen -= set(heading.schema.names)

    def _scan(self, job: _WholeRows[Gatherer], threads: int | None) -> Scan[Gatherer]:
        return Scan(job, self._options, threads, has_several_files=len(self._headings) > 1)

    def survey(
        self, inputs: Sequence[Input], threads: int | None, progress: Progress = no_progress
    ) -> Survey:
        whole = Survey()
        job = _WholeRows(list(self._binned), Survey, whole.merge)
        self._scan(job, threads).run_files(inputs, progress)
        return whole

    def settle(self, survey: Survey) -> None:
        self.notes |= dict.fromkeys(survey.log.all_notes())
        self._fields = {name: field.with_nullable(True) for name, field in survey.fields.items()}
        for name, fitting in survey.types.items():
            kind = carried.best_type(fitting, self._options.types.get(name))
            self._fields[name] = pa.field(name, kind)
        empty = {name for name in self._schema.spare if survey.types.get(name) == _ALL_TYPES}
        self._names = tuple(name for name in self._names if name not in empty)
        votes = self._votes_of_all(survey)
        for name, verdict in settle(votes, self._options.types).items():
            # The bins say that the column holds values, however much they look like codes.
            self._readings[name] = verdict.reading or verdict.despite
            self.notes |= dict.fromkeys(verdict.notes)
            if votes[name].cells and self._readings[name] is None:
                self._refuse_text(name, votes[name], verdict.reason)

    def _votes_of_all(self, survey: Survey) -> dict[str, Votes]:
        """Of several files, each keeps what it has settled."""
        if len(self._headings) == 1:
            return survey.votes.get(None, {})
        whole: dict[str, Votes] = {}
        log = NoteLog()
        for file, columns in survey.votes.items():
            found = commit(columns)
            self._wins[file] = {name: each.wins for name, each in found.items()}
            for name, (_, votes, notes) in found.items():
                _add_votes(whole, name, votes)
                log.add_notes(notes)
        self.notes |= log.notes
        return whole

    def _refuse_text(self, name: str, votes: Votes, reason: Note | None) -> None:
        first = votes.first_stray("point")
        file = first.file or self._headings[self.surveyed_places[0]].label
        cause = f"text, such as {first}, and not numbers"
        if reason is not None:
            cause = reason.clause(Audience.COMMAND_LINE)
        raise OgiveValueError(f"{file}: column {name!r}: it has {cause}")

    def code(
        self,
        inputs: Sequence[Input],
        write: Callable[[pa.Table], None],
        threads: int | None,
        progress: Progress = no_progress,
    ) -> dict[Note, None]:
        """Hand each run of coded rows to `write`, in order, and return any more notes."""
        notes: dict[Note, None] = {}

        def take(rows: _CodedRows) -> None:
            for table in rows.tables:
                if len(self._headings) > 1 and _has_own_range_index(table.schema):
                    notes[_RANGE_INDEX] = None
                write(table)

        job = _WholeRows(list(self._binned), lambda: _CodedRows(self._coded), take)
        self._scan(job, threads).run_files(inputs, progress)
        return notes

    def _coded(self, batch: RowBatch) -> pa.Table:
        fields = []
        columns = []
        stored = set() if batch.table is None else set(batch.table.column_names)
        for name in self._names:
            with prefixed(f"column {name!r}"):
                if name in self._binned:
                    column = self._codes(name, batch)
                    field = pa.field(name, column.type)
                elif name in stored:
                    column = batch.table[name]
                    field = batch.table.field(name)
                elif name in batch.untyped:
                    column = batch.untyped[name].as_type(self._fields[name].type)
                    field = pa.field(name, column.type)
                else:
                    field = self._fields[name]
                    field = field.with_type(pa.string()) if field.type == pa.null() else field
                    column = pa.nulls(batch.rows, field.type)
            columns.append(column)
            fields.append(field.with_nullable(True) if name in self._sometimes_lacking else field)
        metadata = None if batch.table is None else self._metadata(batch.table.schema)
        return pa.Table.from_arrays(columns, schema=pa.schema(fields, metadata))

    def _codes(self, name: str, batch: RowBatch) -> pa.Array:
        column = batch.columns.get(name) or ColumnBatch.of_nothing(batch.rows)
        index = self._binned[name]
        if column.votes is not None:
            wins = self._wins.get(batch.file, {}).get(name, {})
            reading = parts.reading_after(wins, self._readings.get(name))
        elif isinstance(column.first_part, Text):
            raise OgiveValueError(f"it holds {batch.table[name].type}, not numbers")
        else:
            reading = column.own_reading
        cells = column.values(reading, self._bins.columns[index].medians.dtype)
        codes = np.empty(cells.size, self._bins.dtype)
        try:
            self._bins.encode(index, cells, codes)
        except OgiveTypeError as error:
            raise OgiveValueError(str(error)) from error
        return strings.from_numbers(codes)

    def _metadata(self, schema: pa.Schema) -> dict[bytes, bytes] | None:
        """pandas notes each column's dtype, and would convert the codes back to it."""
        metadata: dict[bytes, bytes] | None = schema.metadata
        if metadata is None or not (noted := pandas_metadata(schema)):
            return metadata
        dtype = self._bins.dtype.name
        for column in noted.get("columns", []):
            if column.get("field_name") in self._binned:
                column.update(pandas_type=dtype, numpy_type=dtype, metadata=None)
        return metadata | {b"pandas": json.dumps(noted).encode()}


def _has_own_range_index(schema: pa.Schema) -> bool:
    """Whether pandas noted a range other than the one that it would make by itself."""
    indexes = pandas_metadata(schema).get("index_columns", [])
    ranges = [index for index in indexes if isinstance(index, dict)]
    return any(each.get("name") or each.get("start") or each.get("step") != 1 for each in ranges)
