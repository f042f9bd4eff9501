"""Arrays that lie side by side in a file, read a run of rows at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.notes import Note
from ogive.arrays import exact
from ogive.arrays.dtypes import NOT_A_TIME, Array, DType, is_time
from ogive.arrays.sources import ArraySource
from ogive.readers.array_columns import column_names, source_column, split_fields
from ogive.readers.arrow_tables import layout_of
from ogive.readers.batches import ColumnBatch, RowBatch
from ogive.readers.options import Sizes
from ogive.readers.protocols import Schema, Selection, Task, unique_names

_MOST_BYTES_AT_A_TIME = 32 << 20


class ArrayHeader(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: DType


class StoredArray:
    """One array, whose values begin at `start`. `decode` widens what NumPy lacks."""

    def __init__(
        self,
        stream: IO[bytes],
        stem: str | None,
        header: ArrayHeader,
        start: int,
        decode: Callable[[Array], Array] | None = None,
    ) -> None:
        shape, is_fortran, self._dtype = header
        self._stream = stream
        self._start = start
        self._decode = decode
        is_matrix = len(shape) == 2 and not self._dtype.names
        self._is_by_column = is_matrix and is_fortran
        # How many values of one row are stored together.
        self._width = shape[1] if is_matrix and not is_fortran else 1
        self.names = column_names(shape, self._dtype, stem)
        self.rows = shape[0] if is_matrix else math.prod(shape)
        self.end = start + math.prod(shape) * self._dtype.itemsize
        # Arrays whose values are stored in the same order have the same one.
        self.order = shape if is_fortran and not is_matrix and len(shape) > 1 else None

    def runs(self) -> list[range]:
        """The columns, in runs that are stored together."""
        count = len(self.names)
        return [range(i, i + 1) for i in range(count)] if self._is_by_column else [range(count)]

    def rows_at_a_time(self, sizes: Sizes) -> int:
        row_bytes = max(self._dtype.itemsize * self._width, 1)
        return max(min(sizes.batch_rows, _MOST_BYTES_AT_A_TIME // row_bytes), 1)

    def read(self, run: range, start: int, stop: int, intact: bool = False) -> list[Array]:
        """Some rows of each column of a run; if `intact`, with the fields that hold arrays."""
        offset = run.start * self.rows + start if self._is_by_column else start * self._width
        self._stream.seek(self._start + offset * self._dtype.itemsize)
        size = (stop - start) * self._width * self._dtype.itemsize
        data = self._stream.read(size)
        if len(data) < size:
            raise OgiveValueError("the array is truncated")
        values = np.frombuffer(data, self._dtype)
        if self._decode is not None:
            values = self._decode(values)
        if not self._dtype.names:
            return list(values.reshape(stop - start, self._width).T)
        return [values[name] for name in self._dtype.names] if intact else split_fields(values)


class _KeyColumn(NamedTuple):
    """The weights or the groups, on a stream of their own, so that none seeks back for each run."""

    array: StoredArray
    place: int
    role: str

    def read(self, start: int, stop: int) -> ColumnBatch:
        run = next(run for run in self.array.runs() if self.place in run)
        return _column(self.array.read(run, start, stop)[self.place - run.start])

    def check_aligned(self, name: str, array: StoredArray) -> None:
        if array.rows != self.array.rows:
            raise OgiveValueError(
                f"column {name!r} has {array.rows:,} rows, but its {self.role} have "
                f"{self.array.rows:,}"
            )
        if array.order != self.array.order:
            raise OgiveValueError(
                f"column {name!r} is stored in another order than its {self.role}"
            )


class ArraysReader:
    """The arrays may differ in length: the longest gives the number of rows.

    `packing` is the file's size over that of the values.
    """

    def __init__(
        self,
        openers: Sequence[Callable[[], StoredArray]],
        sizes: Sizes,
        packing: float = 1.0,
        notes: Sequence[Note] = (),
        is_shard: bool = False,
    ) -> None:
        self.notes = notes
        self._openers = openers
        self._sizes = sizes
        self._packing = packing
        self._arrays = [opener() for opener in openers]
        names = unique_names(name for array in self._arrays for name in array.names)
        places = [(i, j) for i, array in enumerate(self._arrays) for j in range(len(array.names))]
        self._name_at = dict(zip(places, names, strict=True))
        self.schema = Schema(tuple(names), is_shard=is_shard)

    def tasks(self, selection: Selection) -> Iterator[Task]:
        wanted = set(selection.names)
        weights = None
        if selection.weights is not None:
            weights = self._key_column(selection.weights, "weights")
        keys = {name: self._key_column(name, "groups") for name in selection.by}
        yield from self._row_counts(wanted, keys)
        for index, array in enumerate(self._arrays):
            for run in array.runs():
                names = {j - run.start: self._name_at[index, j] for j in run}
                chosen = {name: place for place, name in names.items() if name in wanted}
                if chosen:
                    yield from self._run_tasks(array, run, chosen, weights, keys)

    def _key_column(self, name: str, role: str) -> _KeyColumn:
        index, place = next(at for at, held in self._name_at.items() if held == name)
        return _KeyColumn(self._openers[index](), place, role)

    def _row_counts(self, wanted: set[str], keys: dict[str, _KeyColumn]) -> Iterator[Task]:
        if not keys:
            used = [self._arrays[at[0]] for at, name in self._name_at.items() if name in wanted]
            yield Task.ready(RowBatch(max(array.rows for array in used), {}))
            return
        first = next(iter(keys))
        array = keys[first].array
        for key in keys.values():
            key.check_aligned(first, array)
        for start, stop in _spans(array.rows, array.rows_at_a_time(self._sizes)):
            cells = {name: key.read(start, stop) for name, key in keys.items()}
            yield Task.ready(RowBatch(stop - start, {}, keys=cells))

    def _run_tasks(
        self,
        array: StoredArray,
        run: range,
        places: dict[str, int],
        weights: _KeyColumn | None,
        keys: dict[str, _KeyColumn],
    ) -> Iterator[Task]:
        for key in (weights, *keys.values()):
            if key is not None:
                key.check_aligned(next(iter(places)), array)
        for start, stop in _spans(array.rows, array.rows_at_a_time(self._sizes)):
            values = array.read(run, start, stop)
            batch = RowBatch(
                0,
                {name: _column(values[place]) for name, place in places.items()},
                None if weights is None else weights.read(start, stop),
                {name: key.read(start, stop) for name, key in keys.items()},
            )
            yield Task.ready(batch, self._file_bytes(values))

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        first = self._arrays[0]
        held = self.schema.names
        for index, array in enumerate(self._arrays):
            if (array.rows, array.order) != (first.rows, first.order):
                name = self._name_at.get((index, 0))
                raise OgiveValueError(
                    f"column {name!r} does not have the rows of column {held[0]!r}"
                )
        rows = min(array.rows_at_a_time(self._sizes) for array in self._arrays)
        for start, stop in _spans(first.rows, max(rows // len(held), 1024)):
            columns = []
            for array in self._arrays:
                for run in array.runs():
                    columns += array.read(run, start, stop, intact=True)
            table = pa.table(list(map(_as_arrow, held, columns)), list(held))
            read = functools.partial(layout_of(table.schema).whole_rows, table, names)
            yield Task(read, self._file_bytes(columns))

    def _file_bytes(self, columns: list[Array]) -> int:
        return int(self._packing * sum(column.nbytes for column in columns))


def _spans(rows: int, step: int) -> Iterator[tuple[int, int]]:
    """At least one, so that an empty array gives its type."""
    return ((start, min(start + step, rows)) for start in range(0, rows or 1, step))


def _column(values: Array) -> ColumnBatch:
    return source_column(ArraySource(values), 0, values.size)


def _as_arrow(name: str, column: Array) -> pa.Array:
    try:
        return pa.array(_for_arrow(column))
    except (pa.ArrowException, TypeError) as error:
        raise OgiveValueError(f"column {name!r} has no Arrow type: {error}") from error


def _for_arrow(column: Array) -> object:
    """Arrow would cut text at a NUL, and ignore the 10 of a unit of ten seconds."""
    dtype = column.dtype.newbyteorder("=")
    if dtype.kind in "SU" and column.size:
        return column.tolist()
    if not is_time(dtype) or dtype == "M8[D]":
        return column.astype(dtype)
    unit = np.datetime_data(dtype)[0]
    dtype = np.dtype(f"{dtype.kind}8[{unit if unit in ('ms', 'us', 'ns') else 's'}]")
    ticks = np.full(column.shape, NOT_A_TIME)
    known = column == column
    ticks[known], lowered, raised = exact.convert(column[known], dtype)
    if (lowered | raised).any():
        raise OgiveTypeError(f"{dtype} does not hold its values")
    return ticks.view(dtype)
