"""Arrays as tables, in memory or in .npy and .npz files.

A vector is a column, a matrix has a column for each of its own, and a structured array one for each
field. Any other shape is one column of all its values.
"""

from __future__ import annotations

import contextlib
import decimal
import functools
import math
import numbers
import os
import tokenize
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.wording import listed
from ogive.arrays.dtypes import Array, is_supported
from ogive.arrays.intake import take_in
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.times import FiniteTimes
from ogive.tables.decimals import object_decimals
from ogive.tables.options import MAX_COLUMNS
from ogive.tables.pieces import (
    ROWS,
    Cells,
    Chunk,
    Keys,
    Piece,
    Rows,
    Table,
    Text,
    ready,
    unique_names,
)

LONE_NAME = "values"


def source_cells(source: Source, start: int, stop: int) -> Cells:
    """A run of a source's values, as numbers if they are."""
    if isinstance(source, FiniteTimes):
        return source.part((slice(start, stop),))
    values, present = source.read(start, stop)
    if is_supported(source.dtype):
        return ArraySource(values, None if present is None else ~present)
    if source.dtype.kind in "fc":
        known = values == values
        return Text(
            values.size, known if present is None else present & known, f"dtype {source.dtype}"
        )
    if source.dtype.kind == "O":
        found = values if present is None else values[present]
        if all(isinstance(item, numbers.Real | decimal.Decimal) for item in found):
            return object_decimals(values, present)
    if source.dtype.kind not in "OUT":
        return Text(values.size, present)
    from ogive.tables import strings

    return Text(
        values.size,
        present,
        None,
        *strings.coded(strings.from_strings([*map(str, values.tolist())])),
    )


def _labels(shape: tuple[int, ...], dtype: np.dtype[Any], stem: str | None) -> list[str]:
    if dtype.names:
        return [f"{stem}.{name}" if stem else name for name in dtype.names]
    if len(shape) != 2:
        return [stem or LONE_NAME]
    if shape[1] > MAX_COLUMNS:
        raise OgiveValueError(
            f"the array has {shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}"
        )
    return [f"{stem}[{index}]" if stem else str(index) for index in range(shape[1])]


def _split(records: Array) -> list[Array]:
    """The fields of a structured array. One that holds an array in each row is not a number."""
    fields = [records[name] for name in records.dtype.names or ()]
    return [f if f.shape == records.shape else np.zeros(records.shape, "S1") for f in fields]


def from_array(data: Any, name: str | None = None) -> tuple[list[str], list[Source]]:
    """The names and the columns of anything that `take_in` takes."""
    source = take_in(data, "source")
    names = _labels(source.shape, source.dtype, name)
    if isinstance(source, ArraySource) and source.dtype.names:
        return names, [take_in(field, "source") for field in _split(data)]
    if isinstance(source, ArraySource) and len(source.shape) == 2:
        return names, source.split_columns()
    return names, [source]


class StoredArray:
    """One array in a file, read a run of rows at a time. `decode` widens what NumPy lacks."""

    def __init__(
        self,
        stream: IO[bytes],
        stem: str | None,
        header: tuple[tuple[int, ...], bool, np.dtype[Any]],
        start: int,
        decode: Callable[[Array], Array] | None = None,
    ) -> None:
        shape, fortran, self._dtype = header
        self._stream, self._start, self._decode = stream, start, decode
        self.names = _labels(shape, self._dtype, stem)
        matrix = len(shape) == 2 and not self._dtype.names
        self.rows = shape[0] if matrix else math.prod(shape)
        self._width = shape[1] if matrix else 1
        self._by_column = matrix and fortran
        self.end = start + math.prod(shape) * self._dtype.itemsize
        # Arrays whose values are stored in the same order have the same layout.
        self.layout = self.rows, shape if fortran and not matrix and len(shape) > 1 else None

    def groups(self) -> list[range]:
        """The columns, in groups that are stored together."""
        count = len(self.names)
        return [range(i, i + 1) for i in range(count)] if self._by_column else [range(count)]

    def step(self) -> int:
        """How many rows to read at a time."""
        row_bytes = self._dtype.itemsize * (1 if self._by_column else self._width)
        return max(min(ROWS, (32 << 20) // max(row_bytes, 1)), 1)

    def read(self, group: range, start: int, stop: int, whole: bool = False) -> list[Array]:
        """Some rows of each column of a group; if `whole`, with fields that hold arrays intact."""
        width = 1 if self._by_column else self._width
        offset = group.start * self.rows + start if self._by_column else start * width
        self._stream.seek(self._start + offset * self._dtype.itemsize)
        size = (stop - start) * width * self._dtype.itemsize
        data = self._stream.read(size)
        if len(data) < size:
            raise OgiveValueError("the array is truncated")
        values = np.frombuffer(data, self._dtype)
        values = self._decode(values) if self._decode else values
        if whole and self._dtype.names:
            return [values[name] for name in self._dtype.names]
        return _split(values) if self._dtype.names else list(values.reshape(stop - start, width).T)


def _read_npy(stream: IO[bytes], stem: str | None) -> StoredArray:
    """The array in NumPy's format that starts at the stream's position. None is ever unpickled."""
    version = np.lib.format.read_magic(stream)
    if version not in ((1, 0), (2, 0), (3, 0)):
        raise OgiveValueError(f"version {version} of the .npy format is not known")
    reader = np.lib.format.read_array_header_2_0
    try:
        header = (np.lib.format.read_array_header_1_0 if version == (1, 0) else reader)(stream)
    except (SyntaxError, TypeError, tokenize.TokenError) as error:
        raise OgiveValueError("the array's header cannot be read") from error
    shape, _, dtype = header
    if dtype.hasobject:
        raise OgiveValueError("the array holds pickled objects, which are never loaded")
    if min(shape, default=0) < 0 or not dtype.itemsize:
        raise OgiveValueError("the array's header is corrupted")
    array = StoredArray(stream, stem, header, stream.tell())
    if version == (3, 0) and dtype.names:
        # NumPy's public readers take the header for Latin-1; in this version it is UTF-8.
        fields = [(name.encode("latin-1").decode(), "u1") for name in dtype.names]
        array.names = _labels(shape, np.dtype(fields), stem)
    return array


def open_npy(path: str, stack: contextlib.ExitStack) -> Table:
    """An array, or several that were saved to one file in turn. Those are read as files are."""
    file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    first = _read_npy(file, None)

    def tables() -> Iterator[Table]:
        for array in _appended_arrays(file, first):
            yield _lone_table(array)

    def pieces(names: list[str], keys: Keys) -> Iterator[Piece]:
        for table in tables():
            yield from table.pieces(names, keys)

    def rows(names: list[str]) -> Iterator[Rows]:
        for table in tables():
            assert table.rows is not None
            yield from table.rows(names)

    return _lone_table(first)._replace(pieces=pieces, rows=rows)


def _lone_table(array: StoredArray) -> Table:
    return stored_table([lambda: array], 1.0)


def _appended_arrays(file: IO[bytes], first: StoredArray) -> Iterator[StoredArray]:
    size = file.seek(0, os.SEEK_END)
    array = first
    yield array
    while array.end < size:
        file.seek(array.end)
        if file.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
            raise OgiveValueError(
                f"{size - array.end:,} bytes follow the array, and are not another"
            )
        file.seek(array.end)
        array = _read_npy(file, None)
        if array.names != first.names:
            raise OgiveValueError(
                "the file holds several arrays, whose columns differ: "
                f"the first has {listed(first.names)}, and a later one has {listed(array.names)}"
            )
        yield array


def open_npz(path: str, size: int, stack: contextlib.ExitStack) -> Table:
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = archive.infolist()
    if not members or not all(member.filename.endswith(".npy") for member in members):
        raise OgiveValueError("this zip file is not an .npz file or an .xlsx workbook")

    def read(member: zipfile.ZipInfo) -> StoredArray:
        array = _read_npy(stack.enter_context(archive.open(member)), member.filename[:-4])
        if (extra := member.file_size - array.end) > 0:
            raise OgiveValueError(f"{extra:,} bytes follow the array in {member.filename!r}")
        return array

    openers = [functools.partial(read, member) for member in members]
    return stored_table(openers, size / (sum(m.file_size for m in members) or 1))


def stored_table(openers: Sequence[Callable[[], StoredArray]], packing: float) -> Table:
    """Arrays side by side. They may differ in length: the longest gives the number of rows."""
    arrays = [opener() for opener in openers]
    held = unique_names([name for array in arrays for name in array.names])
    places = [(i, j) for i, array in enumerate(arrays) for j in range(len(array.names))]
    name_at = dict(zip(places, held, strict=True))

    def key_reader(key: str) -> tuple[StoredArray, Callable[[int, int], Cells]]:
        index, column = places[held.index(key)]
        array = openers[index]()  # a stream of its own, so that neither seeks back for each run
        group = next(group for group in array.groups() if column in group)
        return array, lambda a, b: _cells(array.read(group, a, b)[column - group.start])

    def pieces(names: list[str], keys: Keys) -> Iterator[Piece]:
        wanted = set(names)
        readers = [None if key is None else key_reader(key) for key in keys]
        rows = max(arrays[index].rows for (index, _), name in name_at.items() if name in wanted)
        if readers[1] is None:
            yield ready(Chunk(rows, {}))
        for start in range(0, readers[1][0].rows, ROWS) if readers[1] else ():
            assert readers[1] is not None
            stop = min(start + ROWS, readers[1][0].rows)
            yield ready(Chunk(stop - start, {}, groups=readers[1][1](start, stop)))
        for index, array in enumerate(arrays):
            for group in array.groups():
                chosen = [(j, name_at[index, j]) for j in group if name_at[index, j] in wanted]
                if not chosen:
                    continue
                for role, reader in zip(("weights", "groups"), readers, strict=True):
                    if reader is not None:
                        _check_aligned(chosen[0][1], array, reader[0], role)
                for start in range(0, array.rows or 1, array.step()):
                    stop = min(start + array.step(), array.rows)
                    columns = array.read(group, start, stop)
                    cells = {name: _cells(columns[j - group.start]) for j, name in chosen}
                    masses, groups = (None if r is None else r[1](start, stop) for r in readers)
                    progress = int(packing * sum(column.nbytes for column in columns))
                    yield ready(Chunk(0, cells, masses, groups=groups), progress)

    def whole_rows(_: list[str]) -> Iterator[Rows]:
        from ogive.tables.arrow_tables import numpy_table, ready_rows

        for index, array in enumerate(arrays):
            if array.layout != arrays[0].layout:
                name = name_at.get((index, 0))
                raise OgiveValueError(
                    f"column {name!r} does not have the rows of column {held[0]!r}"
                )
        step = max(min(array.step() for array in arrays) // len(held), 1024)
        for start in range(0, arrays[0].rows or 1, step):
            stop = min(start + step, arrays[0].rows)
            columns = [
                c for a in arrays for g in a.groups() for c in a.read(g, start, stop, whole=True)
            ]
            progress = int(packing * sum(column.nbytes for column in columns))
            yield ready_rows(numpy_table(held, columns), held, progress)

    return Table(held, pieces, rows=whole_rows)


def _check_aligned(name: str, array: StoredArray, key: StoredArray, role: str) -> None:
    if array.rows != key.rows:
        raise OgiveValueError(
            f"column {name!r} has {array.rows:,} rows, but its {role} have {key.rows:,}"
        )
    if array.layout != key.layout:
        raise OgiveValueError(f"column {name!r} is stored in another order than its {role}")


def _cells(values: Array) -> Cells:
    return source_cells(ArraySource(values), 0, values.size)
