"""Dicts, named tuples and dataclasses as rows, with a column for each key."""

from __future__ import annotations

import array
import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.notes import Note
from ogive.arrays.dtypes import INT64, Array
from ogive.arrays.objects import from_objects
from ogive.arrays.sources import ArraySource
from ogive.arrays.times import without_infinite_times
from ogive.readers.array_columns import are_numbers, source_column
from ogive.readers.batches import ColumnBatch
from ogive.readers.options import MAX_NESTING, check_width
from ogive.readers.protocols import unique_names

_Path: TypeAlias = tuple[Hashable, ...]
_SCALARS = frozenset({type(None), bool, int, float, str})


def records_in(data: Iterable[object]) -> Iterator[object] | None:
    """The items, if the first that is not None is a record."""
    items = iter(data)
    for blanks, item in enumerate(items):
        if item is not None:
            all_items = itertools.chain(itertools.repeat(None, blanks), [item], items)
            return None if _fields(item) is None else all_items
    return None


def _fields(item: object) -> Iterable[tuple[Hashable, object]] | None:
    """None unless this is a record."""
    if isinstance(item, Mapping):
        return item.items()
    if isinstance(item, tuple) and hasattr(item, "_fields"):
        return zip(item._fields, item, strict=True)
    if dataclasses.is_dataclass(type(item)):
        names = [field.name for field in dataclasses.fields(item)]  # type: ignore[arg-type]
        return [(name, getattr(item, name)) for name in names]
    return None


class RecordColumn(NamedTuple):
    """Only the rows that have a value take memory, since a key may be in few records."""

    size: int
    rows: Array
    values: ArraySource

    def cells(self, start: int, stop: int) -> ColumnBatch:
        first, last = self.rows.searchsorted([start, stop])
        places = self.rows[first:last] - start
        values = np.zeros(stop - start, self.values.dtype)
        values[places] = self.values.array[first:last]
        absent = np.ones(stop - start, bool)
        absent[places] = False if self.values.mask is None else self.values.mask[first:last]
        return source_column(without_infinite_times(ArraySource(values, absent)), 0, stop - start)

    def keys(self, start: int, stop: int) -> ColumnBatch:
        return self.cells(start, stop)

    def notes(self, name: str) -> tuple[Note, ...]:
        return ()


class _Gathered:
    """The values under each path of keys, and their rows."""

    def __init__(self) -> None:
        self.columns: dict[_Path, tuple[array.array[int], list[object]]] = {}
        self.parents: set[_Path] = set()

    def add(self, row: int, fields: Iterable[tuple[Hashable, object]], parent: _Path = ()) -> None:
        if len(parent) > MAX_NESTING:
            raise OgiveValueError(
                f"record {row} is nested more than {MAX_NESTING} deep, which is the limit"
            )
        for key, value in fields:
            path = (*parent, key)
            inner = None if type(value) in _SCALARS else _fields(value)
            if inner:
                self.parents.add(path)
                self.add(row, inner, path)
                continue
            if path not in self.columns:
                self.columns[path] = array.array("q"), []
                check_width(len(self.columns))
            if value is not None and inner is None:
                rows, values = self.columns[path]
                rows.append(row)
                values.append(value)


def record_columns(records: Iterable[object]) -> dict[str, RecordColumn]:
    """All the records are read first, since any of them may change a column's type."""
    gathered = _Gathered()
    size = 0
    for record in records:
        fields = () if record is None else _fields(record)
        if fields is None:
            raise OgiveTypeError(
                f"source starts with records, but item {size} is of type {type(record).__name__}"
            )
        gathered.add(size, fields)
        size += 1
    # A None where other records have a nested one is no column of its own.
    kept = {
        path: (rows, values)
        for path, (rows, values) in gathered.columns.items()
        if values or path not in gathered.parents
    }
    names = unique_names(".".join(map(str, path)) for path in kept)
    return {
        name: RecordColumn(size, np.array(rows, INT64), _typed(name, values))
        for name, (rows, values) in zip(names, kept.values(), strict=True)
    }


def _typed(name: str, values: list[object]) -> ArraySource:
    """If any value is text, all are, so that no run of rows is taken for numbers."""
    source = from_objects(values, (len(values),), f"column {name!r}")
    if source.dtype.kind != "O" or are_numbers(source.array):
        return source
    return ArraySource(np.fromiter(map(str, values), object, len(values)), source.mask)
