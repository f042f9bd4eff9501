"""Arrow's columns, record batches and IPC files as tables."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays import arrow, exact
from ogive.arrays.dtypes import NOT_A_TIME, Array, is_time
from ogive.arrays.sources import ArraySource
from ogive.tables import strings
from ogive.tables.nested import Leaf, find_leaves, leaf_values
from ogive.tables.pieces import (
    Cells,
    Chunk,
    Keys,
    Piece,
    Rows,
    Table,
    Text,
    rows_at_a_time,
    unique_names,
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
    words = strings.coded(column) if strings.is_text(column.type) else ()
    if all(present is None for present in flags):
        return Text(len(column), None, None, *words)
    parts = [np.ones(len(c), bool) if f is None else f for c, f in zip(chunks, flags, strict=True)]
    return Text(len(column), np.concatenate(parts), None, *words)


def _presence(array: Any) -> Any:
    kind = array.type
    plain = not (pa.types.is_run_end_encoded(kind) or pa.types.is_union(kind))
    if plain and not (pa.types.is_dictionary(kind) and array.dictionary.null_count):
        return arrow.presence(array)
    return np.array(array.is_valid().to_pylist(), bool)


def arrow_chunks(
    columns: dict[str, Any], rows: int, names: list[str], keys: Keys, leaves: dict[str, Leaf]
) -> list[Chunk]:
    """The named columns in one chunk, and the items of each list in another."""
    cells, items, notes = {}, {}, list[str]()
    for name in keys.added_to(names):
        leaf = leaves.get(name)
        column, owners = leaf_values(columns[leaf.column], leaf) if leaf else (columns[name], None)
        notes += type_notes(name, column.type) * (name not in keys or name in names)
        if owners is None:
            cells[name] = arrow_cells(column)
        elif name in keys:
            raise ValueError(
                f"column {name!r} has several values in a row, so cannot weigh or group"
            )
        else:
            items[name] = arrow_cells(column), owners
    weights, groups = (None if key is None else cells[key] for key in keys)
    chunks = [
        Chunk(rows, {n: cells[n] for n in names if n in cells}, weights, tuple(notes), groups)
    ]
    for name, (values, owners) in items.items():
        chunks.append(
            Chunk(0, {name: values}, _repeated(weights, owners), (), _repeated(groups, owners))
        )
    return chunks


def _repeated(cells: Cells | None, rows: Array) -> Cells | None:
    if cells is None:
        return None
    if isinstance(cells, Text):
        present, codes = (
            None if each is None else each[rows] for each in (cells.present, cells.codes)
        )
        return cells._replace(size=rows.size, present=present, codes=codes)
    values, present = cells.read(0, cells.size)
    return ArraySource(values[rows], None if present is None else ~present[rows])


def type_notes(name: str, arrow_type: Any) -> tuple[str, ...]:
    if getattr(arrow_type, "tz", None):
        return (f"Column {name!r} has a time zone, and is shown in UTC.",)
    return ()


def from_batches(schema: Any, batches: Iterable[Any], position: Callable[[], int] = int) -> Table:
    """Record batches of any sizes. `position` says how far into its file the reader is."""
    held = unique_names(schema.names)
    leaves = find_leaves(held, schema.types)

    def each_table() -> Iterator[tuple[Any, int]]:
        done = 0
        for table in _regrouped(schema, batches, rows_at_a_time(len(held))):
            now = position()
            yield table, now - done
            done = now

    def pieces(names: list[str], keys: Keys) -> Iterator[Piece]:
        for table, size in each_table():
            columns = dict(zip(held, table.columns, strict=True))
            yield Piece(
                functools.partial(arrow_chunks, columns, table.num_rows, names, keys, leaves), size
            )

    def rows(_: list[str]) -> Iterator[Rows]:
        return (ready_rows(table, held, size) for table, size in each_table())

    return Table(held, pieces, rows=rows, labels=labels_in(schema), leaves=tuple(leaves))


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
