"""Arrow's columns, record batches and IPC files as tables."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays import arrow, exact
from ogive.arrays.dtypes import NOT_A_TIME, is_time
from ogive.tables.pieces import (
    Cells,
    Chunk,
    Piece,
    Rows,
    Table,
    Text,
    ready,
    rows_at_a_time,
    unique_names,
    with_weights,
)


def arrow_cells(column: Any) -> Cells:
    """An Arrow array or chunked array, as numbers if it holds any."""
    if pa.types.is_decimal(column.type) and column.type.scale == 0:
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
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
    notes = tuple(note for name in names for note in type_notes(name, columns[name].type))
    return Chunk(table.num_rows, {name: cells[name] for name in names}, masses, notes)


def type_notes(name: str, arrow_type: Any) -> tuple[str, ...]:
    if getattr(arrow_type, "tz", None):
        return (f"Column {name!r} has a time zone, and is shown in UTC.",)
    return ()


def from_batches(schema: Any, batches: Iterable[Any], position: Callable[[], int] = int) -> Table:
    """Record batches of any sizes. `position` says how far into its file the reader is."""
    held = unique_names(schema.names)

    def each_table() -> Iterator[tuple[Any, int]]:
        done = 0
        for table in _regrouped(schema, batches, rows_at_a_time(len(held))):
            now = position()
            yield table, now - done
            done = now

    def pieces(names: list[str], weights: str | None) -> Iterator[Piece]:
        return (ready(arrow_chunk(t, held, names, weights), size) for t, size in each_table())

    def rows(_: list[str]) -> Iterator[Rows]:
        return (ready_rows(table, held, size) for table, size in each_table())

    return Table(held, pieces, rows=rows, labels=labels_in(schema))


def pandas_notes(schema: Any) -> dict[str, Any]:
    """What pandas has written down about a table, if anything."""
    try:
        noted = schema.pandas_metadata
    except ValueError:
        return {}
    return noted if isinstance(noted, dict) else {}


def labels_in(schema: Any) -> tuple[str, ...]:
    """The columns that pandas made of its index, and its periods."""
    noted = pandas_notes(schema)
    periods = [
        c.get("field_name")
        for c in noted.get("columns", [])
        if str(c.get("numpy_type")).startswith("period")
    ]
    return tuple(
        name for name in [*noted.get("index_columns", []), *periods] if isinstance(name, str)
    )


def ready_rows(table: Any, held: list[str], progress: int) -> Rows:
    """Rows that have been read already, under the names that the table holds them by."""
    named = table if table.column_names == held else table.rename_columns(held)
    return Rows(lambda: named, progress)


def numpy_table(names: list[str], columns: list[Any]) -> Any:
    arrays = []
    for name, column in zip(names, columns, strict=True):
        try:
            arrays.append(pa.array(_for_arrow(column)))
        except (pa.ArrowException, TypeError) as error:
            raise ValueError(f"column {name!r} has no Arrow type: {error}") from error
    return pa.table(arrays, names)


def _for_arrow(column: Any) -> Any:
    """Arrow would cut text at a NUL, and ignore the 10 of a unit of ten seconds."""
    dtype = column.dtype.newbyteorder("=")
    if dtype.kind in "SU" and column.size:
        return column.tolist()
    if not is_time(dtype) or dtype == "M8[D]":
        return column.astype(dtype)
    unit = np.datetime_data(dtype)[0]
    dtype = np.dtype(f"{dtype.kind}8[{unit if unit in ('ms', 'us', 'ns') else 's'}]")
    ticks, known = np.full(column.shape, NOT_A_TIME), column == column
    ticks[known], lowered, raised = exact.convert(column[known], dtype)
    if (lowered | raised).any():
        raise TypeError(f"{dtype} does not hold its values")
    return ticks.view(dtype)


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
