"""Tables that are objects of Python: data frames, queries, mappings, records and arrays."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.notes import Note
from ogive.arrays import intake
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.times import without_infinite_times
from ogive.readers.array_columns import column_names, source_column, split_fields
from ogive.readers.batches import ColumnBatch, RowBatch
from ogive.readers.options import Sizes
from ogive.readers.protocols import LONE_NAME, Reader, Schema, Selection, Task, unique_names
from ogive.readers.python_records import RecordColumn, record_columns, records_in

if TYPE_CHECKING:
    import pyarrow as pa

    from ogive.arrays.extensions import Extension


class _Column(Protocol):
    @property
    def size(self) -> int: ...

    def cells(self, start: int, stop: int) -> ColumnBatch: ...

    def keys(self, start: int, stop: int) -> ColumnBatch: ...

    def notes(self, name: str) -> tuple[Note, ...]: ...


class _SourceColumn(NamedTuple):
    source: Source

    @property
    def size(self) -> int:
        return self.source.size

    def cells(self, start: int, stop: int) -> ColumnBatch:
        return source_column(self.source, start, stop)

    def keys(self, start: int, stop: int) -> ColumnBatch:
        return self.cells(start, stop)

    def notes(self, name: str) -> tuple[Note, ...]:
        return ()


class _ArrowColumn:
    """It is left as Arrow's, since it may hold text."""

    def __init__(self, values: pa.ChunkedArray, extension: Extension | None) -> None:
        from ogive.readers import arrow_columns  # which loads pyarrow

        self._arrow_columns = arrow_columns
        self._values = values
        self._extension = extension
        self.size = len(values)

    def cells(self, start: int, stop: int) -> ColumnBatch:
        return self._arrow_columns.typed_column(self._values[start:stop], self._extension)

    def keys(self, start: int, stop: int) -> ColumnBatch:
        return self._arrow_columns.group_keys(self._values[start:stop], self.cells(start, stop))

    def notes(self, name: str) -> tuple[Note, ...]:
        return self._arrow_columns.type_notes(name, self._values.type, self._extension)


def open_object(data: object, weights: object, sizes: Sizes) -> Reader:
    """A table over the caller's memory. `weights` weigh the rows, if no column does."""
    if lazy := _lazy_reader(data, sizes):
        if weights is not None:
            raise OgiveTypeError("weights must be the name of a column, when the source is lazy")
        return lazy
    if weights is None and _is_stream(data):
        import pyarrow as pa

        from ogive.readers.arrow_tables import ArrowLayout, BatchReader

        stream = pa.RecordBatchReader.from_stream(data)
        return BatchReader(ArrowLayout(stream.schema), stream, sizes)
    return _MemoryReader(_columns(data), weights, sizes)


def _lazy_reader(data: Any, sizes: Sizes) -> Reader | None:
    if intake.is_instance(data, "polars", "LazyFrame"):
        return _LazyFrameReader(data, sizes)
    if intake.is_instance(data, "pyarrow.dataset", "Dataset"):
        from ogive.readers.projected import ProjectedReader

        return ProjectedReader(data, data.schema, sizes)
    if intake.is_instance(data, "pyarrow.dataset", "Scanner"):
        from ogive.readers.arrow_tables import ArrowLayout, BatchReader

        return BatchReader(ArrowLayout(data.projected_schema), data.to_batches(), sizes)
    return None


class _LazyFrameReader:
    """A query of polars', each of whose batches is read as any data frame is."""

    notes: Sequence[Note] = ()

    def __init__(self, query: Any, sizes: Sizes) -> None:
        self._query = query
        self._sizes = sizes
        self.schema = Schema(tuple(unique_names(query.collect_schema())))

    def tasks(self, selection: Selection) -> Iterator[Task]:
        names = selection.needed
        places = {name: place for place, name in enumerate(self.schema.names)}
        polars = sys.modules["polars"]
        # polars would take some names for patterns.
        query = self._query.select(polars.nth(places[name]) for name in names)
        frames = iter(query.collect_batches(chunk_size=self._sizes.rows_at_a_time(len(names))))
        # With no rows, there are still types.
        first = next(frames, polars.DataFrame(schema=query.collect_schema()))
        for frame in itertools.chain([first], frames):
            columns = dict(zip(names, frame.iter_columns(), strict=True))
            yield from _MemoryReader(columns, None, self._sizes).tasks(selection)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        raise OgiveTypeError("only files are written again with codes")


class _MemoryReader:
    notes: Sequence[Note] = ()

    def __init__(self, columns: Mapping[str, object], weights: object, sizes: Sizes) -> None:
        self._columns = columns
        self._weights = weights
        self._sizes = sizes
        self.schema = Schema(tuple(columns))

    def tasks(self, selection: Selection) -> Iterator[Task]:
        columns = {name: _taken_in(self._columns[name], name) for name in selection.needed}
        lengths = {f"column {name!r}": column.size for name, column in columns.items()}
        weights = None if selection.weights is None else columns[selection.weights]
        if self._weights is not None:
            weights = _SourceColumn(intake.take_in(self._weights, "weights"))
            lengths["weights"] = weights.size
        rows = _common_length(lengths)

        def read(names: Sequence[str], start: int, stop: int, counts_rows: bool) -> list[RowBatch]:
            batch = RowBatch(
                stop - start if counts_rows else 0,
                {name: columns[name].cells(start, stop) for name in names},
                None if weights is None else weights.cells(start, stop),
                {name: columns[name].keys(start, stop) for name in selection.by},
                tuple(note for name in names for note in columns[name].notes(name)),
            )
            return [batch]

        for start in range(0, rows or 1, self._sizes.batch_rows):
            stop = min(start + self._sizes.batch_rows, rows)
            for index, some in enumerate(selection.split(stop - start, self._sizes)):
                yield Task(functools.partial(read, some.names, start, stop, index == 0))

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        raise OgiveTypeError("only files are written again with codes")


def _common_length(lengths: Mapping[str, int]) -> int:
    rows = next(iter(lengths.values()))
    for what, length in lengths.items():
        if length != rows:
            raise OgiveValueError(f"{what} has {length:,} values, but the table has {rows:,} rows")
    return rows


def _is_stream(data: object) -> bool:
    """Whether this is a table that only hands out batches, such as a reader or a query."""
    in_memory = any(hasattr(type(data), name) for name in ("iter_columns", "items", "column"))
    return intake.is_frame(data) and hasattr(data, "__arrow_c_stream__") and not in_memory


def _columns(data: Any) -> dict[str, object]:
    if (
        isinstance(data, list | tuple)
        and data
        and intake.is_frame(data[0])
        and not records_in(data)
    ):
        raise OgiveTypeError("source is a list of tables; describe each, and merge the results")
    if type(data).__module__.startswith("pyarrow") and hasattr(data, "column_names"):
        return _arrow_columns(data)
    if isinstance(data, Mapping):
        return dict(zip(unique_names(data), data.values(), strict=True))
    if intake.is_frame(data):
        pairs = intake.frame_columns(data, "source")
        names = unique_names(name for name, _ in pairs)
        return {name: column for name, (_, column) in zip(names, pairs, strict=True)}
    if intake.is_column(data):
        name = getattr(data, "name", None)
        return {LONE_NAME if name is None or name == "" else str(name): data}
    is_iterable = isinstance(data, Iterable) and not hasattr(data, "__array__")
    if is_iterable and (records := records_in(data)):
        return dict(record_columns(records))
    return _array_columns(data)


def _arrow_columns(table: pa.Table) -> dict[str, object]:
    from ogive.readers.arrow_tables import extensions_in

    names = unique_names(table.column_names)
    extensions = extensions_in(table.schema, names)
    pairs = zip(names, table.columns, strict=True)
    return {name: _ArrowColumn(column, extensions.get(name)) for name, column in pairs}


def _array_columns(data: Any) -> dict[str, object]:
    source = intake.take_in(data, "source")
    if source.dtype.kind == "O" and not source.shape:
        raise OgiveTypeError(
            f"source must be paths, a data frame, records or an array, not {type(data).__name__}"
        )
    names = column_names(source.shape, source.dtype, None)
    sources = [source]
    if isinstance(source, ArraySource) and source.dtype.names:
        sources = [intake.take_in(field, "source") for field in split_fields(data)]
    elif isinstance(source, ArraySource) and len(source.shape) == 2:
        sources = source.split_columns()
    return dict(zip(names, map(_SourceColumn, sources), strict=True))


def _taken_in(column: Any, name: str) -> _Column:
    if isinstance(column, _SourceColumn | _ArrowColumn | RecordColumn):
        return column
    if intake.is_column(column) and not isinstance(getattr(column, "dtype", None), np.dtype):
        from ogive.arrays import arrow
        from ogive.arrays.extensions import polars_extension, registered_extension

        with contextlib.suppress(TypeError, ValueError):
            values = arrow.as_column(column)
            extension = polars_extension(column) or registered_extension(values.type)
            return _ArrowColumn(values, extension)
    return _SourceColumn(without_infinite_times(intake.take_in(column, f"column {name!r}")))
