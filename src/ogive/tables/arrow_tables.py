"""Tables that Arrow reads: Parquet files, IPC files and streams of record batches."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays import arrow
from ogive.tables.pieces import (
    Cells,
    Chunk,
    Piece,
    Table,
    Text,
    ready,
    rows_at_a_time,
    unique_names,
    with_weights,
)

# A piece of a Parquet file is a run of row groups of about this size, for a share of the columns.
_SPAN_ROWS = 1 << 20
_COLUMN_SHARES = 32


def arrow_cells(column: Any) -> Cells:
    """An Arrow array or chunked array, as numbers if it holds any."""
    stored = arrow.numpy_dtype(column.type)
    if stored is not None:
        return arrow.ArrowSource(column, stored)
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    flags = [_presence(chunk) for chunk in chunks]
    if all(present is None for present in flags):
        return Text(len(column), None)
    parts = [np.ones(len(c), bool) if f is None else f for c, f in zip(chunks, flags, strict=True)]
    return Text(len(column), np.concatenate(parts))


def _presence(array: Any) -> Any:
    kind = array.type
    plain = not (pa.types.is_run_end_encoded(kind) or pa.types.is_union(kind))
    if plain and not (pa.types.is_dictionary(kind) and array.dictionary.null_count):
        return arrow.presence(array)
    return np.array(array.is_valid().to_pylist(), bool)


def arrow_chunk(table: Any, held: list[str], names: list[str], weights: str | None) -> Chunk:
    """The named columns of an Arrow table or batch, whose own columns are `held`."""
    columns = dict(zip(held, table.columns, strict=True))
    cells = {name: arrow_cells(columns[name]) for name in with_weights(names, weights)}
    masses = None if weights is None else cells[weights]
    return Chunk(table.num_rows, {name: cells[name] for name in names}, masses)


def from_batches(schema: Any, batches: Iterable[Any], position: Callable[[], int] = int) -> Table:
    """Record batches of any sizes. `position` says how far into its file the reader is."""
    held = unique_names(schema.names)

    def pieces(names: list[str], weights: str | None) -> Iterator[Piece]:
        done = 0
        for table in _regrouped(schema, batches, rows_at_a_time(len(held))):
            now = position()
            yield ready(arrow_chunk(table, held, names, weights), now - done)
            done = now

    return Table(held, pieces)


def _regrouped(schema: Any, batches: Iterable[Any], rows: int) -> Iterator[Any]:
    """Tables of exactly `rows` rows, and a last one that is shorter, or empty."""
    waiting: list[Any] = []
    size = 0
    for batch in batches:
        while size + batch.num_rows >= rows:
            yield pa.Table.from_batches([*waiting, batch.slice(0, rows - size)])
            batch, waiting, size = batch.slice(rows - size), [], 0
        if batch.num_rows:
            waiting.append(batch)
            size += batch.num_rows
    yield pa.Table.from_batches(waiting, None if waiting else schema)


def open_ipc(file: Any, is_stream: bool) -> Table:
    """An Arrow IPC file or stream, read a record batch at a time."""
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if is_stream:
        reader = batches = pa.ipc.open_stream(file, options=options)
    else:
        reader = pa.ipc.open_file(file, options=options)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    return from_batches(reader.schema, map(_validated, batches), file.tell)


def _validated(batch: Any) -> Any:
    # The IPC reader trusts the file's lengths and offsets.
    batch.validate(full=True)
    return batch


def open_parquet(path: str, size: int) -> Table:
    """A Parquet file. Columns are decoded in parallel, a few pages at a time."""
    import pyarrow.parquet as pq

    with pa.OSFile(path) as file:
        parquet = pq.ParquetFile(file)
        metadata, schema = parquet.metadata, parquet.schema_arrow
    held = unique_names(schema.names)
    stored_name = dict(zip(held, schema.names, strict=True))
    # Text is only counted, which needs no copy of each string.
    text = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]

    def read(
        groups: list[int], names: list[str], weights: str | None, first: bool
    ) -> Iterator[Chunk]:
        wanted = with_weights(names, weights)
        # Arrow selects by stored name, which gives every column of that name.
        stored = list(dict.fromkeys(stored_name[name] for name in wanted))
        labels = {s: [name for name in held if stored_name[name] == s] for s in stored}
        with pa.OSFile(path) as file:
            parquet = pq.ParquetFile(
                file,
                metadata=metadata,
                read_dictionary=[name for name in text if name in labels],
                buffer_size=1 << 18,
                pre_buffer=False,
            )
            rows = rows_at_a_time(len(stored))
            for batch in parquet.iter_batches(rows, groups, stored, use_threads=False):
                queues = {s: iter(found) for s, found in labels.items()}
                # Arrow takes "a.b" to mean the field b of a, too; such extras get no name.
                order = [next(queues.get(s, iter(())), "") for s in batch.schema.names]
                chunk = arrow_chunk(batch, order, names, weights)
                yield chunk if first else chunk._replace(rows=0)

    def pieces(names: list[str], weights: str | None) -> Iterator[Piece]:
        yield ready(arrow_chunk(pa.Table.from_batches([], schema), held, names, weights))
        step = -(-len(names) // _COLUMN_SHARES)
        for groups, rows in _spans(metadata):
            for start in range(0, len(names), step):
                share = names[start : start + step]
                progress = size * rows * len(share) // (metadata.num_rows * len(names) or 1)
                yield Piece(functools.partial(read, groups, share, weights, not start), progress)

    return Table(held, pieces)


def _spans(metadata: Any) -> Iterator[tuple[list[int], int]]:
    groups: list[int] = []
    rows = 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= _SPAN_ROWS:
            yield groups, rows
            groups, rows = [], 0
    if rows:
        yield groups, rows
