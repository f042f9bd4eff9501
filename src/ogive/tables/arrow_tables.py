"""Arrow's columns, record batches and IPC files as tables."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import arrow, exact
from ogive.arrays.dtypes import NOT_A_TIME, Array, is_time
from ogive.arrays.extensions import (
    PERIOD,
    Extension,
    extension_of,
    interpreted,
    is_opaque,
)
from ogive.arrays.sources import ArraySource
from ogive.arrays.times import without_infinite_times
from ogive.tables import strings
from ogive.tables.decimals import Decimals, arrow_decimals
from ogive.tables.joined import check_one_arrow_file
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

STREAM_MAGIC = b"\xff\xff\xff\xff"
_IPC_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


def typed_cells(column: Any, extension: Extension | None) -> Cells:
    """A column whose type its writer chose, as what that type means."""
    column = interpreted(column, extension)
    if arrow.is_decimal(column.type):
        return arrow_decimals(column)
    cells = arrow_cells(column)
    return cells if isinstance(cells, Text) else without_infinite_times(cells)


def group_cells(column: Any, cells: Cells) -> Cells:
    """A column's `cells` as keys. Integers that float64 might put in one group are text."""
    kind = arrow.value_type(column.type)
    if isinstance(cells, Decimals) and cells.dtype.kind == "f" and kind.scale == 0:
        digits = [strings.cast(block, pa.string()) for block in arrow.plain_blocks(column)]
        return arrow_cells(pa.chunked_array(digits, pa.string()))
    return cells


def arrow_cells(column: Any) -> Cells:
    """An Arrow array or chunked array, as numbers if it holds any."""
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
    columns: dict[str, Any],
    rows: int,
    names: list[str],
    keys: Keys,
    leaves: dict[str, Leaf],
    extensions: dict[str, Extension],
) -> list[Chunk]:
    """The named columns in one chunk, and the items of each list in another."""
    cells, items, notes = {}, {}, list[str]()
    groups = None
    for name in keys.added_to(names):
        leaf = leaves.get(name)
        column, owners = leaf_values(columns[leaf.column], leaf) if leaf else (columns[name], None)
        extension = leaf.extension if leaf else extensions.get(name)
        if name in names:
            notes += type_notes(name, column.type, extension)
        if owners is None:
            cells[name] = typed_cells(column, extension)
        elif name in keys:
            raise OgiveValueError(
                f"column {name!r} has several values in a row, so cannot weigh or group"
            )
        else:
            items[name] = typed_cells(column, extension), owners
        if name == keys.by:
            groups = group_cells(column, cells[name])
    weights = None if keys.weights is None else cells[keys.weights]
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


def type_notes(name: str, arrow_type: Any, extension: Extension | None) -> tuple[str, ...]:
    if extension is not None and extension.name == PERIOD:
        return (f"Column {name!r} is {extension}, and each period is read as its start.",)
    if extension is not None and is_opaque(extension, arrow_type):
        return (f"Column {name!r} is counted as text, since its type {extension} is not known.",)
    if getattr(arrow_type, "tz", None):
        return (f"Column {name!r} has a time zone, and is shown in UTC.",)
    return ()


def from_batches(schema: Any, batches: Iterable[Any], position: Callable[[], int] = int) -> Table:
    """Record batches of any sizes. `position` says how far into its file the reader is."""
    held = unique_names(schema.names)
    leaves = find_leaves(held, schema.types)
    extensions = extensions_in(schema, held)

    def each_table() -> Iterator[tuple[Any, int]]:
        done = 0
        for table in _regrouped(schema, batches, rows_at_a_time(len(held))):
            now = position()
            yield table, now - done
            done = now

    def pieces(names: list[str], keys: Keys) -> Iterator[Piece]:
        for table, size in each_table():
            columns = dict(zip(held, table.columns, strict=True))
            read = functools.partial(
                arrow_chunks, columns, table.num_rows, names, keys, leaves, extensions
            )
            yield Piece(read, size)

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


def extensions_in(schema: Any, held: list[str]) -> dict[str, Extension]:
    """By the names that the columns are held by. Some writers mark periods only for pandas."""
    noted = {
        column.get("field_name"): Extension(PERIOD, match[1])
        for column in pandas_notes(schema).get("columns", [])
        if (match := re.fullmatch(r"period\[(.+)\]", str(column.get("numpy_type"))))
    }
    found = {}
    for name, field in zip(held, schema, strict=True):
        if extension := extension_of(field):
            found[name] = extension
        elif field.name in noted and field.type == pa.int64():
            found[name] = noted[field.name]
    return found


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
            raise OgiveValueError(f"column {name!r} has no Arrow type: {error}") from error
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
        raise OgiveTypeError(f"{dtype} does not hold its values")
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


class Peekable(Protocol):
    def peek(self, size: int) -> bytes: ...


def open_ipc_file(path: str, stack: contextlib.ExitStack) -> Table:
    """An Arrow IPC file, read a record batch at a time."""
    file = stack.enter_context(pa.OSFile(path))
    reader = pa.ipc.open_file(file, options=_IPC_OPTIONS)
    check_one_arrow_file(path)
    batches = map(reader.get_batch, range(reader.num_record_batches))
    return from_batches(reader.schema, map(_validated, batches), file.tell)


def open_ipc_streams(stream: Peekable, position: Callable[[], int]) -> Table:
    """An Arrow IPC stream, or several in a row that have the same columns."""
    file = pa.PythonFile(stream, "r")
    first = pa.ipc.open_stream(file, options=_IPC_OPTIONS)

    def batches() -> Iterator[Any]:
        yield from first
        while following := stream.peek(len(STREAM_MAGIC)):
            if following != STREAM_MAGIC:
                raise OgiveValueError(
                    "the bytes that follow the Arrow stream are not another stream"
                )
            later = pa.ipc.open_stream(file, options=_IPC_OPTIONS)
            _check_same_fields(first.schema, later.schema)
            yield from later

    return from_batches(first.schema, map(_validated, batches()), position)


def _check_same_fields(first: Any, later: Any) -> None:
    for ours, theirs in itertools.zip_longest(first, later):
        if ours is None or theirs is None or not _is_same_field(ours, theirs):
            raise OgiveValueError(
                "the file holds several Arrow streams, whose columns differ: "
                f"the first has {_field_text(ours)} where a later one has {_field_text(theirs)}"
            )


def _is_same_field(first: Any, second: Any) -> bool:
    return first.equals(second) and extension_of(first) == extension_of(second)


def _field_text(field: Any) -> str:
    if field is None:
        return "no column"
    kind = extension_of(field) or field.type
    return f"{field.name!r} ({kind})" if field.nullable else f"{field.name!r} ({kind}, not null)"


def _validated(batch: Any) -> Any:
    # The IPC reader trusts the file's lengths and offsets.
    batch.validate(full=True)
    return batch
