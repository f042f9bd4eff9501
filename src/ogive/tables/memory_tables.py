"""Tables that are already in memory: data frames, mappings of columns and arrays."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import intake
from ogive.arrays.sources import Source
from ogive.arrays.times import without_infinite_times
from ogive.tables.array_tables import LONE_NAME, from_array, source_cells
from ogive.tables.pieces import ROWS, Cells, Chunk, Keys, Piece, Table, unique_names

if TYPE_CHECKING:
    from ogive.arrays.extensions import Extension


class _ArrowColumn(NamedTuple):
    values: Any
    extension: Extension | None


def open_object(data: Any, masses: Any = None) -> Table:
    """A table over the caller's memory. `masses` weighs the rows, if no column does."""
    if masses is None and _is_stream(data):
        import pyarrow as pa

        from ogive.tables.arrow_tables import from_batches

        reader = pa.RecordBatchReader.from_stream(data)
        return from_batches(reader.schema, reader)
    held, columns = _columns(data)
    by_name = dict(zip(held, columns, strict=True))

    def pieces(names: list[str], keys: Keys) -> Iterator[Piece]:
        taken = {name: _taken(by_name[name], name) for name in keys.added_to(names)}
        weighing = taken[keys.weights] if keys.weights is not None else None
        if masses is not None:
            weighing = intake.take_in(masses, "weights")
        lengths = {f"column {name!r}": _length(column) for name, column in taken.items()}
        if weighing is not None:
            lengths["weights"] = _length(weighing)
        rows = next(iter(lengths.values()))
        for what, length in lengths.items():
            if length != rows:
                raise OgiveValueError(
                    f"{what} has {length:,} values, but the table has {rows:,} rows"
                )

        notes = {name: _notes(name, taken[name]) for name in names}

        @functools.lru_cache(maxsize=4)
        def groups(start: int, stop: int) -> Cells | None:
            return None if keys.by is None else _group_cells(taken[keys.by], start, stop)

        def read(name: str, start: int) -> list[Chunk]:
            stop = min(start + ROWS, rows)
            cells = {name: _cells(taken[name], start, stop)}
            weighed = None if weighing is None else _cells(weighing, start, stop)
            counted = stop - start if name == names[0] else 0
            return [Chunk(counted, cells, weighed, notes[name], groups(start, stop))]

        for start in range(0, rows or 1, ROWS):
            for name in names:
                yield Piece(functools.partial(read, name, start))

    return Table(held, pieces)


def _is_stream(data: Any) -> bool:
    """Whether this is a table that only hands out batches, such as a reader or a query."""
    in_memory = any(hasattr(type(data), name) for name in ("iter_columns", "items", "column"))
    return intake.is_frame(data) and hasattr(data, "__arrow_c_stream__") and not in_memory


def _columns(data: Any) -> tuple[list[str], list[Any]]:
    if isinstance(data, list | tuple) and data and intake.is_frame(data[0]):
        raise OgiveTypeError("source is a list of tables; describe each, and merge the results")
    if type(data).__module__.startswith("pyarrow") and hasattr(data, "column_names"):
        return _arrow_columns(data)
    if isinstance(data, Mapping) or intake.is_frame(data):
        items = (
            list(data.items())
            if isinstance(data, Mapping)
            else intake.frame_columns(data, "source")
        )
        return unique_names([name for name, _ in items]), [column for _, column in items]
    if intake.is_column(data):
        name = getattr(data, "name", None)
        return [LONE_NAME if name is None or name == "" else str(name)], [data]
    names, sources = from_array(data)
    if sources and sources[0].dtype.kind == "O" and not sources[0].shape:
        raise OgiveTypeError(
            f"source must be paths, a data frame or an array, not {type(data).__name__}"
        )
    return names, sources


def _arrow_columns(table: Any) -> tuple[list[str], list[Any]]:
    from ogive.tables.arrow_tables import extensions_in

    held = unique_names(table.column_names)
    extensions = extensions_in(table.schema, held)
    pairs = zip(held, table.columns, strict=True)
    return held, [_ArrowColumn(column, extensions.get(name)) for name, column in pairs]


def _taken(column: Any, name: str) -> Source | _ArrowColumn:
    """An Arrow column is left as one, since it may hold text."""
    if isinstance(column, Source | _ArrowColumn):
        return column
    if intake.is_column(column) and not isinstance(getattr(column, "dtype", None), np.dtype):
        from ogive.arrays import arrow
        from ogive.arrays.extensions import polars_extension, registered_extension

        with contextlib.suppress(TypeError, ValueError):
            values = arrow.as_column(column)
            extension = polars_extension(column) or registered_extension(values.type)
            return _ArrowColumn(values, extension)
    return without_infinite_times(intake.take_in(column, f"column {name!r}"))


def _notes(name: str, column: Source | _ArrowColumn) -> tuple[str, ...]:
    if isinstance(column, Source):
        return ()
    from ogive.tables.arrow_tables import type_notes

    return type_notes(name, column.values.type, column.extension)


def _length(column: Source | _ArrowColumn) -> int:
    return column.size if isinstance(column, Source) else len(column.values)


def _cells(column: Source | _ArrowColumn, start: int, stop: int) -> Cells:
    if isinstance(column, Source):
        return source_cells(column, start, stop)
    from ogive.tables.arrow_tables import typed_cells

    return typed_cells(column.values.slice(start, stop - start), column.extension)


def _group_cells(column: Source | _ArrowColumn, start: int, stop: int) -> Cells:
    cells = _cells(column, start, stop)
    if isinstance(column, Source):
        return cells
    from ogive.tables.arrow_tables import group_cells

    return group_cells(column.values.slice(start, stop - start), cells)
