"""Tables that are already in memory: data frames, mappings of columns and arrays."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ogive.arrays import intake
from ogive.arrays.sources import Source
from ogive.tables.array_tables import LONE_NAME, from_array, source_cells
from ogive.tables.pieces import ROWS, Cells, Chunk, Piece, Table, unique_names, with_weights


def open_object(data: Any, masses: Any = None) -> Table:
    """A table over the caller's memory. `masses` weighs the rows, if no column does."""
    held, columns = _columns(data)
    by_name = dict(zip(held, columns, strict=True))

    def pieces(names: list[str], weights: str | None) -> Iterator[Piece]:
        taken = {name: _taken(by_name[name], name) for name in with_weights(names, weights)}
        weighing = taken[weights] if weights is not None else None
        if masses is not None:
            weighing = intake.take_in(masses, "weights")
        lengths = {f"column {name!r}": _length(column) for name, column in taken.items()}
        if weighing is not None:
            lengths["weights"] = _length(weighing)
        rows = next(iter(lengths.values()))
        for what, length in lengths.items():
            if length != rows:
                raise ValueError(f"{what} has {length:,} values, but the table has {rows:,} rows")

        def read(name: str, start: int) -> list[Chunk]:
            stop = min(start + ROWS, rows)
            cells = {name: _cells(taken[name], start, stop)}
            weighed = None if weighing is None else _cells(weighing, start, stop)
            return [Chunk(stop - start if name == names[0] else 0, cells, weighed)]

        for start in range(0, rows or 1, ROWS):
            for name in names:
                yield Piece(functools.partial(read, name, start))

    return Table(held, pieces)


def _columns(data: Any) -> tuple[list[str], list[Any]]:
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        raise TypeError("source is a lazy frame; collect it first, or pass the paths of its files")
    if intake.is_frame(data) and hasattr(data, "iter_columns"):  # polars
        return unique_names(data.columns), list(data.iter_columns())
    if isinstance(data, Mapping) or (intake.is_frame(data) and hasattr(data, "items")):  # pandas
        items = list(data.items())
        return unique_names([name for name, _ in items]), [column for _, column in items]
    if intake.is_frame(data):
        if not hasattr(data, "__arrow_c_stream__"):
            raise TypeError(f"source is a {type(data).__name__}, which does not export Arrow data")
        import pyarrow as pa

        table = pa.table(data)
        return unique_names(table.column_names), table.columns
    if intake.is_column(data):
        name = getattr(data, "name", None)
        return [LONE_NAME if name is None or name == "" else str(name)], [data]
    names, sources = from_array(data)
    if sources and sources[0].dtype.kind == "O" and not sources[0].shape:
        raise TypeError(
            f"source must be paths, a data frame or an array, not {type(data).__name__}"
        )
    return names, sources


def _taken(column: Any, name: str) -> Any:
    """A `Source`, or an Arrow column, which may hold text."""
    if isinstance(column, Source):
        return column
    if not intake.is_column(column) or isinstance(getattr(column, "dtype", None), np.dtype):
        return intake.take_in(column, f"column {name!r}")
    from ogive.arrays import arrow

    return arrow.as_column(column)


def _length(column: Any) -> int:
    return column.size if isinstance(column, Source) else len(column)


def _cells(column: Any, start: int, stop: int) -> Cells:
    if isinstance(column, Source):
        return source_cells(column, start, stop)
    from ogive.tables.arrow_tables import arrow_cells

    return arrow_cells(column.slice(start, stop - start))
