"""Parquet files. Columns are decoded in parallel, a few pages at a time."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ogive.tables.arrow_tables import arrow_chunks, extensions_in, labels_in, ready_rows
from ogive.tables.joined import check_one_parquet_file
from ogive.tables.nested import find_leaves
from ogive.tables.pieces import (
    Chunk,
    Keys,
    Piece,
    Rows,
    Table,
    rows_at_a_time,
    unique_names,
)

# A piece is a run of row groups of about this size, for a share of the columns.
_SPAN_ROWS = 1 << 20
_COLUMN_SHARES = 32
_BATCH_BYTES = 16 << 20
_DICTIONARY_BYTES = 4 << 20
_OPTIONS = {
    "buffer_size": 1 << 18,
    "pre_buffer": False,
    "page_checksum_verification": True,
    # In nanoseconds, the year 9999 would wrap.
    "coerce_int96_timestamp_unit": "us",
}


def open_parquet(
    path: str, size: int, constants: dict[str, int | str | None], groups: range | None = None
) -> Table:
    """`constants` are the columns that the folders of a partitioned table stand for."""
    file = _ParquetFile(path, size, constants, groups)
    notes = [f"Column {name!r} is read to the microsecond." for name in file.int96_names]
    notes += [f"Column {name!r} has intervals, read as bytes." for name in file.interval_names]
    return Table(
        file.names,
        file.pieces,
        tuple(notes),
        file.rows,
        labels=file.labels,
        leaves=tuple(file.leaves),
    )


def split_parquet(path: str) -> list[tuple[range, int]]:
    """The runs of row groups that are read as one, and the rows of each."""
    with pa.OSFile(path) as file:
        metadata = pq.ParquetFile(file, **_OPTIONS).metadata
    spans = _spans(metadata, range(metadata.num_row_groups))
    return [(range(groups[0], groups[-1] + 1), rows) for groups, rows in spans]


class _ParquetFile:
    def __init__(
        self, path: str, size: int, constants: dict[str, int | str | None], groups: range | None
    ) -> None:
        self._path, self._size = path, size
        with pa.OSFile(path) as file:
            parquet = pq.ParquetFile(file, **_OPTIONS)
            self._metadata, self._schema = parquet.metadata, parquet.schema_arrow
            leaves = [parquet.schema.column(i) for i in range(self._metadata.num_columns)]
        check_one_parquet_file(path, _data_end(self._metadata))
        self._groups = range(self._metadata.num_row_groups) if groups is None else groups
        self.held = unique_names(self._schema.names)
        self._constants = {
            name: value for name, value in constants.items() if name not in self.held
        }
        self.names = [*self.held, *self._constants]
        self.leaves = find_leaves(
            self.names, self._schema.types + [pa.null()] * len(self._constants)
        )
        self.int96_names = [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]
        self.interval_names = [leaf.path for leaf in leaves if leaf.converted_type == "INTERVAL"]
        self._extensions = extensions_in(self._schema, self.held)
        self.labels = labels_in(self._schema)
        self._stored_name = dict(zip(self.held, self._schema.names, strict=True))
        self._held_names = collections.defaultdict(list)
        for name, stored in self._stored_name.items():
            self._held_names[stored].append(name)
        self._strings = {
            leaf.path: i for i, leaf in enumerate(leaves) if leaf.logical_type.type == "STRING"
        }

    def pieces(self, names: list[str], keys: Keys) -> Iterator[Piece]:
        empty = dict(zip(self.held, pa.Table.from_batches([], self._schema).columns, strict=True))
        columns = empty | self._constant_columns(0)
        yield Piece(functools.partial(self._chunks, columns, 0, names, keys))
        step = -(-len(names) // _COLUMN_SHARES)
        cells = self._metadata.num_rows * len(names) or 1
        for groups, rows in _spans(self._metadata, self._groups):
            for start in range(0, len(names), step):
                share = names[start : start + step]
                read = functools.partial(self._read, groups, share, keys, not start)
                yield Piece(read, self._size * rows * len(share) // cells)

    def rows(self, _: list[str]) -> Iterator[Rows]:
        yield self._whole_rows(pa.Table.from_batches([], self._schema), 0)
        total = self._metadata.num_rows or 1
        with pa.OSFile(self._path) as file:
            parquet = pq.ParquetFile(file, metadata=self._metadata, **_OPTIONS)
            for group in self._groups:
                stored = self._metadata.row_group(group)
                row_bytes = stored.total_byte_size // (stored.num_rows or 1) + 8 * len(self.held)
                for batch in parquet.iter_batches(
                    _BATCH_BYTES // row_bytes + 1, [group], use_threads=False
                ):
                    progress = self._size * batch.num_rows // total
                    yield self._whole_rows(pa.Table.from_batches([batch]), progress)

    def _whole_rows(self, table: Any, progress: int) -> Rows:
        for name, column in self._constant_columns(table.num_rows).items():
            table = table.append_column(name, column)
        return ready_rows(table, self.names, progress)

    def _constant_columns(self, rows: int) -> dict[str, Any]:
        return {name: pa.repeat(value, rows) for name, value in self._constants.items()}

    def _read(
        self, groups: list[int], names: list[str], keys: Keys, counts_rows: bool
    ) -> Iterator[Chunk]:
        # Arrow selects by stored name, which gives every column of that name.
        wanted = (self.leaves[n].column if n in self.leaves else n for n in keys.added_to(names))
        stored = list(
            dict.fromkeys(self._stored_name[n] for n in wanted if n not in self._constants)
        )
        stored = stored or self._schema.names[:1]
        compact, text_bytes = self._survey_text(groups, stored)
        rows = min(rows_at_a_time(len(stored)), _BATCH_BYTES // (text_bytes or 1) + 1)
        with pa.OSFile(self._path) as file:
            parquet = pq.ParquetFile(
                file, metadata=self._metadata, read_dictionary=compact, **_OPTIONS
            )
            for batch in parquet.iter_batches(rows, groups, stored, use_threads=False):
                queues = {name: iter(self._held_names[name]) for name in stored}
                # Arrow takes "a.b" to mean the field b of a, too; such extras get no name.
                order = [next(queues.get(name, iter(())), "") for name in batch.schema.names]
                columns = dict(zip(order, batch.columns, strict=True)) | self._constant_columns(
                    len(batch)
                )
                yield from self._chunks(columns, len(batch) if counts_rows else 0, names, keys)

    def _chunks(
        self, columns: dict[str, Any], rows: int, names: list[str], keys: Keys
    ) -> list[Chunk]:
        return arrow_chunks(columns, rows, names, keys, self.leaves, self._extensions)

    def _survey_text(self, groups: list[int], stored: list[str]) -> tuple[list[str], int]:
        """The text columns to leave as dictionaries, and the bytes that the others take in a row.

        Text is counted by its codes, so it need not be copied out. But Arrow keeps a row group's
        whole dictionary, which must therefore be small.
        """
        compact, row_bytes = [], 0
        for name in stored:
            if name in self._strings:
                parts = [self._metadata.row_group(g).column(self._strings[name]) for g in groups]
                if all(map(_is_small_dictionary, parts)):
                    compact.append(name)
                else:
                    row_bytes += max(
                        p.total_uncompressed_size // (p.num_values or 1) for p in parts
                    )
        return compact, row_bytes


def _data_end(metadata: Any) -> int:
    """Where the footer says that the last column of the last row group ends."""
    if not metadata.num_row_groups or not metadata.num_columns:
        return 0
    last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
    start: int = last.dictionary_page_offset or last.data_page_offset
    size: int = last.total_compressed_size
    return start + size


def _is_small_dictionary(part: Any) -> bool:
    plain = not any(encoding.startswith("DELTA") for encoding in part.encodings)
    return plain and part.has_dictionary_page and part.total_uncompressed_size <= _DICTIONARY_BYTES


def _spans(metadata: Any, chosen: range) -> Iterator[tuple[list[int], int]]:
    groups: list[int] = []
    rows = 0
    for group in chosen:
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= _SPAN_ROWS:
            yield groups, rows
            groups, rows = [], 0
    if rows:
        yield groups, rows
