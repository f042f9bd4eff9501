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
from ogive._support.wording import listed
from ogive.binning.bins import Bins
from ogive.formats.files import replacing
from ogive.readers import carried, files, strings
from ogive.readers.arrow_tables import pandas_metadata
from ogive.readers.batches import RowBatch, Text
from ogive.readers.infer.verdicts import settle
from ogive.readers.infer.votes import NO_VOTES, Votes
from ogive.readers.options import ReadOptions
from ogive.readers.paths import Input
from ogive.readers.protocols import Reader, Schema, Task
from ogive.tables.parquet_writer import ParquetWriter
from ogive.tables.request import check_same_names
from ogive.tables.scan import Gatherer, Progress, Scan, no_progress
from ogive.tables.state import NoteLog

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
        untyped = [inputs[place] for place in coder.untyped_places]
        total = files.total_bytes(inputs + untyped)
        coder.settle(coder.survey(untyped, threads, lambda done, _: progress(done, total)))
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
    """What the files without types hold: votes on the binned columns, and the others' types."""

    def __init__(self) -> None:
        self.log = NoteLog()
        self.votes: dict[str, Votes] = {}
        self.types: dict[str, frozenset[pa.DataType]] = {}

    def add(self, batch: RowBatch) -> None:
        self.log.add(batch)
        for name, column in batch.columns.items():
            self._vote(name, column.votes or NO_VOTES)
        for name, untyped in batch.untyped.items():
            self._narrow(name, untyped.fitting_types())

    def merge(self, later: Survey) -> None:
        self.log.merge(later.log)
        for name, votes in later.votes.items():
            self._vote(name, votes)
        for name, types in later.types.items():
            self._narrow(name, types)

    def _vote(self, name: str, votes: Votes) -> None:
        self.votes[name] = self.votes.get(name, NO_VOTES).merged(votes)

    def _narrow(self, name: str, types: frozenset[pa.DataType]) -> None:
        self.types[name] = self.types.get(name, _ALL_TYPES) & types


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
        if batch.columns or batch.untyped or batch.table is not None:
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
        return reader.whole_rows(self._binned)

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
        self._names = headings[0].schema.names
        self._binned = {column.name: index for index, column in enumerate(bins.columns)}
        self._readings: dict[str, str | None] = {}
        self._types: dict[str, pa.DataType] = {}
        self.untyped_places = [at for at, each in enumerate(headings) if each.schema.infers_types]
        self.notes = dict.fromkeys(note for each in headings for note in each.notes)
        for heading in headings:
            with files.naming(heading.label):
                self._check_names(heading.schema)

    def _check_names(self, schema: Schema) -> None:
        present = set(schema.names)
        for name in self._binned:
            if name not in present:
                raise OgiveValueError(
                    f"there is no column {name!r} to code; there are {listed(schema.names)}"
                )
        check_same_names(self._names, schema.names)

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
        for name, fitting in survey.types.items():
            self._types[name] = next(kind for kind in carried.TYPES if kind in fitting)
        self.notes |= dict.fromkeys(survey.log.all_notes())
        for name, verdict in settle(survey.votes).items():
            self._readings[name] = verdict.reading
            self.notes |= dict.fromkeys(verdict.notes)
            if survey.votes[name].cells and verdict.reading is None:
                self._refuse_text(name, survey.votes[name], verdict.reason)

    def _refuse_text(self, name: str, votes: Votes, reason: Note | None) -> None:
        first = votes.strays["point"]
        file = first.file or self._headings[self.untyped_places[0]].label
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
        for name in self._names:
            with prefixed(f"column {name!r}"):
                if name in self._binned:
                    column = self._codes(name, batch)
                elif batch.table is None:
                    # These rows of JSON may lack the key.
                    untyped = batch.untyped.get(name) or carried.CarriedValues([None] * batch.rows)
                    column = untyped.as_type(self._types[name])
                else:
                    columns.append(batch.table[name])
                    fields.append(batch.table.field(name))
                    continue
            columns.append(column)
            fields.append(pa.field(name, column.type))
        metadata = None if batch.table is None else self._metadata(batch.table.schema)
        return pa.Table.from_arrays(columns, schema=pa.schema(fields, metadata))

    def _codes(self, name: str, batch: RowBatch) -> pa.Array:
        column = batch.columns[name]
        index = self._binned[name]
        if column.votes is not None:
            reading = self._readings[name]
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
