"""Parquet files. A large one's columns are decoded in parallel, a few pages at a time."""

from __future__ import annotations

import collections
import contextlib
import functools
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ogive._support.notes import Note
from ogive.readers import strings
from ogive.readers.arrow_tables import ArrowTask, layout_of
from ogive.readers.batches import RowBatch
from ogive.readers.formats import PARQUET
from ogive.readers.joined import check_one_parquet_file
from ogive.readers.options import Sizes
from ogive.readers.parquet_bytes import ParquetBytes, bytes_of
from ogive.readers.protocols import Selection, Task
from ogive.readers.streams import OpenFile

_BATCH_BYTES = 16 << 20
_DICTIONARY_BYTES = 4 << 20
# A file is decoded at once only if it stays below this however its dictionaries expand.
_WHOLE_FILE_BYTES = 64 << 20
_OPTIONS = {
    "pre_buffer": False,
    "page_checksum_verification": True,
    # In nanoseconds, the year 9999 would wrap.
    "coerce_int96_timestamp_unit": "us",
}


def open_table(file: OpenFile) -> ParquetReader:
    return ParquetReader(file)


class Span(NamedTuple):
    """A run of row groups."""

    groups: range
    rows: int


def split_file(path: str, sizes: Sizes) -> list[Span]:
    """The runs of row groups that are read as one; none unless this is uncompressed Parquet."""
    with open(path, "rb") as file:
        if not PARQUET.signs(file.read(5)):
            return []
    metadata = pq.read_metadata(path)
    return list(_spans(metadata, range(metadata.num_row_groups), sizes))


class ParquetReader:
    """The folders of a partitioned table are columns too, each with one value."""

    def __init__(self, file: OpenFile) -> None:
        self._file = file
        self._sizes = file.options.sizes
        self._bytes = bytes_of(file)
        self._parquet = pq.ParquetFile(
            file.stack.enter_context(self._bytes.for_arrow()),
            buffer_size=self._bytes.buffer_size,
            **_OPTIONS,
        )
        self._metadata = self._parquet.metadata
        # The file's own `schema` forms a cycle with its metadata, so both would wait to be freed.
        self._leaves = pq.ParquetSchema(self._metadata)
        with self._bytes.open() as source:
            self._size = source.seek(0, io.SEEK_END)
            check_one_parquet_file(source, _data_end(self._metadata))
        self._groups = file.input.row_groups or range(self._metadata.num_row_groups)
        self._stored = schema = self._parquet.schema_arrow
        own = set(schema.names)
        self._constants = {
            name: value for name, value in file.input.constants.items() if name not in own
        }
        for name, value in self._constants.items():
            schema = schema.append(pa.field(name, value.type))
        self._layout = layout_of(schema)
        self.schema = self._layout.schema
        self.notes = _type_notes(self._leaves)

    @contextlib.contextmanager
    def _reopened(
        self, data: ParquetBytes, dictionaries: Sequence[str] = ()
    ) -> Iterator[pq.ParquetFile]:
        """For one thread, which may go on after the reader has been closed."""
        with self._file.guard(), data.for_arrow() as source:
            yield pq.ParquetFile(
                source,
                metadata=self._metadata,
                read_dictionary=list(dictionaries),
                buffer_size=data.buffer_size,
                **_OPTIONS,
            )

    def tasks(self, selection: Selection) -> Iterator[Task]:
        if self._is_small() and len(selection.names) >= len(self.schema.names):
            table = self._with_constants(self._parquet.reader.read_all(use_threads=False))
            yield ArrowTask(self._layout, [table], selection, self._size)
            return
        stored = self._stored_names(selection)
        spans = list(self._spans(stored))
        if not spans:
            yield ArrowTask(self._layout, [self._empty_table()], selection, self._size)
        cells = sum(span.rows for span in spans) * len(selection.names)
        for span in spans:
            data = self._bytes.holding(self._chunks(span.groups, stored))
            for index, some in enumerate(selection.split(span.rows, self._sizes)):
                read = functools.partial(self._batches, data, span, some, counts_rows=index == 0)
                yield Task(read, self._size * span.rows * len(some.names) // cells)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        def task(table: pa.Table) -> Task:
            size = self._size * table.num_rows // (self._metadata.num_rows or 1)
            return Task(functools.partial(self._layout.whole_rows, table, names), size)

        yield task(self._empty_table())
        for span in self._spans(self._stored.names):
            data = self._bytes.holding(self._chunks(span.groups, self._stored.names))
            with self._reopened(data) as parquet:
                for group in span.groups:
                    rows = _rows_within_budget(self._whole_row_bytes(data, group))
                    for batch in parquet.iter_batches(rows, [group], use_threads=False):
                        yield task(self._with_constants(pa.Table.from_batches([batch])))

    def _whole_row_bytes(self, data: ParquetBytes, group: int) -> int:
        stored = self._metadata.row_group(group)
        row_bytes: int = stored.total_byte_size // (stored.num_rows or 1) + 8 * len(self._stored)
        return row_bytes + self._longest_entries(data, group, list(self._byte_columns))

    def _spans(self, stored: list[str]) -> Iterator[Span]:
        """A remote span's columns are held in memory, so it may end before it has its rows."""
        for span in _spans(self._metadata, self._groups, self._sizes):
            if self._bytes.span_bytes is None:
                yield span
                continue
            first = span.groups.start
            rows = 0
            size = 0
            for group in span.groups:
                rows += self._metadata.row_group(group).num_rows
                size += sum(map(len, self._chunks(range(group, group + 1), stored)))
                if rows and (size >= self._bytes.span_bytes or group == span.groups[-1]):
                    yield Span(range(first, group + 1), rows)
                    first = group + 1
                    rows = 0
                    size = 0

    def _chunks(self, groups: range, stored: list[str]) -> Iterator[range]:
        """Where these columns lie in the file."""
        places = [place for name in stored for place in self._leaf_places[name]]
        for group in map(self._metadata.row_group, groups):
            for place in places:
                yield _extent(group.column(place))

    @functools.cached_property
    def _leaf_places(self) -> dict[str, list[int]]:
        """For each stored name, the leaves that Arrow reads for it."""
        places = collections.defaultdict(list)
        for place, path in enumerate(self._parquet.reader.column_paths):
            for depth in range(1, len(path) + 1):
                places[".".join(path[:depth])].append(place)
        return places

    def _is_small(self) -> bool:
        if not self._bytes.is_in_memory or len(self._groups) < self._metadata.num_row_groups:
            return False
        groups = [self._metadata.row_group(group) for group in self._groups]
        return sum(g.num_rows * g.total_byte_size for g in groups) <= _WHOLE_FILE_BYTES

    def _empty_table(self) -> pa.Table:
        return self._with_constants(pa.Table.from_batches([], self._stored))

    def _with_constants(self, table: pa.Table) -> pa.Table:
        for name, value in self._constants.items():
            table = table.append_column(name, pa.repeat(value, table.num_rows))
        return table

    @functools.cached_property
    def _stored_name(self) -> dict[str, str]:
        """For each of the file's own columns, the name that Arrow selects it by."""
        return dict(zip(self._layout.names, self._stored.names, strict=False))

    @functools.cached_property
    def _own_names(self) -> dict[str, list[str]]:
        """A stored name selects every column that has it."""
        names = collections.defaultdict(list)
        for name, stored in self._stored_name.items():
            names[stored].append(name)
        return names

    @functools.cached_property
    def _byte_columns(self) -> dict[str, int]:
        """The places of the leaves whose values have no fixed length, by path."""
        leaves = map(self._leaves.column, range(self._metadata.num_columns))
        return {
            leaf.path: place
            for place, leaf in enumerate(leaves)
            if leaf.physical_type == "BYTE_ARRAY"
        }

    def _stored_names(self, selection: Selection) -> list[str]:
        """The columns to read. If all are constants, one is read for its number of rows."""
        leaves = self._layout.leaves
        wanted = [leaves[name].column if name in leaves else name for name in selection.needed]
        stored = [self._stored_name[name] for name in wanted if name in self._stored_name]
        return list(dict.fromkeys(stored)) or self._stored.names[:1]

    def _batches(
        self, data: ParquetBytes, span: Span, selection: Selection, counts_rows: bool
    ) -> Iterator[RowBatch]:
        stored = self._stored_names(selection)
        dictionaries, text_bytes = self._survey_text(data, span.groups, stored)
        rows = min(self._sizes.rows_at_a_time(len(stored)), _rows_within_budget(text_bytes))
        if selection.by:
            rows = min(rows, self._sizes.grouped_batch_rows)
        with self._reopened(data, dictionaries) as parquet:
            for batch in parquet.iter_batches(rows, list(span.groups), stored, use_threads=False):
                queues = {name: iter(self._own_names[name]) for name in stored}
                # Arrow takes "a.b" to mean the field b of a, too; such extras get no name.
                order = [next(queues.get(name, iter(())), "") for name in batch.schema.names]
                columns = dict(zip(order, batch.columns, strict=True))
                for name, value in self._constants.items():
                    columns[name] = pa.repeat(value, batch.num_rows)
                counted = batch.num_rows if counts_rows else 0
                yield from self._layout.batches(columns, counted, selection)

    def _survey_text(
        self, data: ParquetBytes, groups: range, stored: list[str]
    ) -> tuple[list[str], int]:
        """The text columns to leave as dictionaries, and the bytes that the others take in a row.

        Text is counted by its codes, so it need not be copied out. But Arrow keeps a row group's
        whole dictionary, which must therefore be small.
        """
        dictionaries = []
        row_bytes = 0
        for name in filter(self._byte_columns.__contains__, stored):
            place = self._byte_columns[name]
            chunks = [self._metadata.row_group(group).column(place) for group in groups]
            is_string = self._leaves.column(place).logical_type.type == "STRING"
            if is_string and all(map(_is_small_dictionary, chunks)):
                dictionaries.append(name)
                continue
            row_bytes += max(
                each.total_uncompressed_size // (each.num_values or 1) for each in chunks
            )
            row_bytes += self._longest_entries(data, groups[0], [name])
        return dictionaries, row_bytes

    def _longest_entries(self, data: ParquetBytes, group: int, paths: list[str]) -> int:
        """The bytes that a row may take from these columns' dictionaries, once it is decoded."""
        stored = self._metadata.row_group(group)
        names = [
            path
            for path in paths
            if path in self._own_names and _has_dictionary(stored.column(self._byte_columns[path]))
        ]
        if not names or not stored.num_rows:
            return 0
        with self._reopened(data, names) as parquet:
            first = next(parquet.iter_batches(1, [group], names, use_threads=False), None)
        columns = [] if first is None else first.columns
        entries = [column.dictionary for column in columns if pa.types.is_dictionary(column.type)]
        lengths = [strings.numbers_of(strings.call("binary_length", each)) for each in entries]
        return sum(int(np.max(each, initial=0)) for each in lengths)


def _rows_within_budget(row_bytes: int) -> int:
    return max(_BATCH_BYTES // max(row_bytes, 1), 1)


def _type_notes(schema: pq.ParquetSchema) -> list[Note]:
    notes = []
    for leaf in map(schema.column, range(len(schema))):
        if leaf.physical_type == "INT96":
            details = f"Column {leaf.path!r} is read to the microsecond"
            notes.append(Note("microseconds", details, leaf.path))
        elif leaf.physical_type == "FIXED_LEN_BYTE_ARRAY" and leaf.converted_type == "INTERVAL":
            details = f"Column {leaf.path!r} has intervals, read as bytes"
            notes.append(Note("intervals", details, leaf.path))
    return notes


def _data_end(metadata: pq.FileMetaData) -> int:
    """Where the footer says that the last column of the last row group ends."""
    if not metadata.num_row_groups or not metadata.num_columns:
        return 0
    last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
    return _extent(last).stop


def _extent(chunk: pq.ColumnChunkMetaData) -> range:
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    return range(start, start + chunk.total_compressed_size)


def _has_dictionary(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether Arrow can read it as one. Not every writer says where the dictionary's page is."""
    if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
        return False
    return any(encoding.endswith("DICTIONARY") for encoding in chunk.encodings)


def _is_small_dictionary(chunk: pq.ColumnChunkMetaData) -> bool:
    return _has_dictionary(chunk) and chunk.total_uncompressed_size <= _DICTIONARY_BYTES


def _spans(metadata: pq.FileMetaData, groups: range, sizes: Sizes) -> Iterator[Span]:
    first = groups.start
    rows = 0
    for group in groups:
        rows += metadata.row_group(group).num_rows
        if rows >= sizes.span_rows:
            yield Span(range(first, group + 1), rows)
            first = group + 1
            rows = 0
    if rows > 0:
        yield Span(range(first, groups.stop), rows)
