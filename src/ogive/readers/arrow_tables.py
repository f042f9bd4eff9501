"""Arrow's tables and record batches, from any file or stream, as tasks."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.arrays.extensions import PERIOD, Extension, extension_of
from ogive.readers.arrow_columns import group_keys, type_notes, typed_column
from ogive.readers.batches import RowBatch
from ogive.readers.nested import find_leaves, leaf_values
from ogive.readers.options import Sizes
from ogive.readers.protocols import Schema, Selection, Task, unique_names

# Tables from small files are joined until they have this size.
_JOINED_BYTES = 16 << 20
# The layouts of wider tables are too large to keep for the next file.
_MOST_SHARED_COLUMNS = 5000


class ArrowLayout:
    """What an Arrow schema means: its columns' names, what lies inside them, and their types."""

    def __init__(self, stored: pa.Schema) -> None:
        self.stored = stored
        self.names = unique_names(stored.names)
        self.leaves = find_leaves(self.names, stored.types)
        self.extensions = extensions_in(stored, self.names)
        self.schema = Schema(tuple(self.names), tuple(self.leaves), _labels_in(stored))

    def batches(
        self, columns: Mapping[str, pa.ChunkedArray], rows: int, selection: Selection
    ) -> Iterator[RowBatch]:
        """The selected columns in one batch, and the items of each list in another."""
        selected = set(selection.names)
        cells = {}
        items = {}
        notes: list[Note] = []
        keys = {}
        for name in selection.needed:
            if leaf := self.leaves.get(name):
                column, owners = leaf_values(columns[leaf.column], leaf)
                extension = leaf.extension
            else:
                column = columns[name]
                owners = None
                extension = self.extensions.get(name)
            if name in selected:
                notes += type_notes(name, column.type, extension)
            if owners is None:
                cells[name] = typed_column(column, extension)
            elif name in (selection.weights, *selection.by):
                raise OgiveValueError(
                    f"column {name!r} has several values in a row, so cannot weigh or group"
                )
            else:
                items[name] = typed_column(column, extension), owners
            if name in selection.by:
                keys[name] = group_keys(column, cells[name])
        weights = None if selection.weights is None else cells[selection.weights]
        chosen = {name: column for name, column in cells.items() if name in selected}
        yield RowBatch(rows, chosen, weights, keys, tuple(notes))
        for name, (column, owners) in items.items():
            their_weights = None if weights is None else weights.at(owners)
            their_keys = {key: each.at(owners) for key, each in keys.items()}
            yield RowBatch(0, {name: column}, their_weights, their_keys)

    def batches_of(self, table: pa.Table, selection: Selection) -> Iterator[RowBatch]:
        columns = dict(zip(self.names, table.columns, strict=True))
        return self.batches(columns, table.num_rows, selection)

    def whole_rows(self, table: pa.Table, names: Sequence[str]) -> list[RowBatch]:
        if table.column_names != self.names:
            table = table.rename_columns(self.names)
        columns = {name: typed_column(table[name], self.extensions.get(name)) for name in names}
        return [RowBatch(table.num_rows, columns, table=table)]


class ArrowTask(Task):
    """Tables that are in memory already. Those of many small files are summarised as one."""

    def __init__(
        self, layout: ArrowLayout, tables: list[pa.Table], selection: Selection, size: int
    ) -> None:
        super().__init__(lambda: layout.batches_of(pa.concat_tables(tables), selection), size)
        self._layout = layout
        self._tables = tables
        self._selection = selection
        self._held_bytes = 0

    def merged(self, later: Task) -> Task | None:
        if not isinstance(later, ArrowTask) or later._layout is not self._layout:
            return None
        held_bytes = self._nbytes() + later._nbytes()
        if held_bytes > _JOINED_BYTES:
            return None
        tables = self._tables + later._tables
        task = ArrowTask(self._layout, tables, self._selection, self.size + later.size)
        task._held_bytes = held_bytes
        return task

    def _nbytes(self) -> int:
        return self._held_bytes or sum(table.get_total_buffer_size() for table in self._tables)


class BatchReader:
    """Record batches of any sizes. `position` says how far into its file the reader is."""

    notes: Sequence[Note] = ()

    def __init__(
        self,
        layout: ArrowLayout,
        batches: Iterable[pa.RecordBatch],
        sizes: Sizes,
        position: Callable[[], int] = int,
    ) -> None:
        self._layout = layout
        self._batches = batches
        self._rows = sizes.rows_at_a_time(len(layout.names))
        self._position = position
        self.schema = layout.schema

    def tasks(self, selection: Selection) -> Iterator[Task]:
        for table, size in self._tables():
            yield ArrowTask(self._layout, [table], selection, size)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        for table, size in self._tables():
            yield Task(functools.partial(self._layout.whole_rows, table, names), size)

    def _tables(self) -> Iterator[tuple[pa.Table, int]]:
        done = 0
        for table in regrouped(self._layout.stored, self._batches, self._rows):
            now = self._position()
            yield table, now - done
            done = now


def regrouped(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], rows: int
) -> Iterator[pa.Table]:
    """Tables of exactly `rows` rows, and a last one that is shorter, or empty."""
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        while size + batch.num_rows >= rows:
            yield pa.Table.from_batches([*waiting, batch.slice(0, rows - size)])
            batch = batch.slice(rows - size)
            waiting = []
            size = 0
        if batch.num_rows:
            waiting.append(batch)
            size += batch.num_rows
    yield pa.Table.from_batches(waiting, None if waiting else schema)


def layout_of(schema: pa.Schema) -> ArrowLayout:
    """The same object for the equal schemas of many small files, so that their tasks merge."""
    if len(schema) > _MOST_SHARED_COLUMNS:
        return ArrowLayout(schema)
    return _shared_layout(_SameSchema(schema))


class _SameSchema:
    """A key by which schemas are equal only if their metadata is too."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema

    def __hash__(self) -> int:
        return len(self.schema)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameSchema) and self.schema.equals(other.schema, True)


@functools.lru_cache(maxsize=8)
def _shared_layout(key: _SameSchema) -> ArrowLayout:
    return ArrowLayout(key.schema)


def pandas_metadata(schema: pa.Schema) -> dict[str, Any]:
    """What pandas has written down about a table, if anything."""
    try:
        noted = schema.pandas_metadata
    except ValueError:
        return {}
    return noted if isinstance(noted, dict) else {}


def extensions_in(schema: pa.Schema, names: list[str]) -> dict[str, Extension]:
    """By these names for its columns. Some writers mark periods only for pandas."""
    periods = {
        column.get("field_name"): Extension(PERIOD, match[1])
        for column in pandas_metadata(schema).get("columns", [])
        if (match := re.fullmatch(r"period\[(.+)\]", str(column.get("numpy_type"))))
    }
    found = {}
    for name, field in zip(names, schema, strict=True):
        if extension := extension_of(field):
            found[name] = extension
        elif field.name in periods and field.type == pa.int64():
            found[name] = periods[field.name]
    return found


def _labels_in(schema: pa.Schema) -> tuple[str, ...]:
    """The columns that pandas made of its index, and its periods."""
    noted = pandas_metadata(schema)
    periods = [
        column.get("field_name")
        for column in noted.get("columns", [])
        if str(column.get("numpy_type")).startswith("period")
    ]
    indexes = noted.get("index_columns", [])
    return tuple(name for name in [*indexes, *periods] if isinstance(name, str))
