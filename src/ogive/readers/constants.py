"""Gives a file of any format the columns that its folders or its table's log stand for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.readers.arrow_columns import typed_column
from ogive.readers.batches import ColumnBatch, RowBatch
from ogive.readers.paths import Input
from ogive.readers.protocols import Reader, Selection, Summariser, Task


def as_part_of_table(reader: Reader, given: Input) -> Reader:
    """A column that the reader has already is left as it is.

    Parquet's reader has them all, since it joins its small files' tables before it summarises them.
    """
    own = {*reader.schema.names, *reader.schema.leaves}
    if constants := {name: value for name, value in given.constants.items() if name not in own}:
        reader = _WithConstants(reader, constants)
    return _Projected(reader, tuple(given.constants)) if given.columns else reader


class _Projected:
    """Only these columns, in this order. A table's files may hold others for its bookkeeping."""

    def __init__(self, reader: Reader, names: tuple[str, ...]) -> None:
        self._reader = reader
        self.notes = reader.notes
        inside = tuple(name + mark for name in names for mark in ".[")
        leaves = tuple(leaf for leaf in reader.schema.leaves if leaf.startswith(inside))
        self.schema = reader.schema._replace(names=names, leaves=leaves)

    def tasks(self, selection: Selection) -> Iterator[Task]:
        return self._reader.tasks(selection)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        return self._reader.whole_rows(names)


class _WithConstants:
    def __init__(self, reader: Reader, constants: Mapping[str, pa.Scalar]) -> None:
        self._reader = reader
        self._constants = constants
        self.notes = reader.notes
        self.schema = reader.schema
        if not self.schema.is_open:
            self.schema = self.schema._replace(names=(*self.schema.names, *constants))

    def tasks(self, selection: Selection) -> Iterator[Task]:
        weights = None if selection.weights in self._constants else selection.weights
        by = tuple(self._own(selection.by))
        names = self._own(selection.names)
        # Some formats count their rows in batches without weights, but a column has its own.
        if weights is not None and weights not in names:
            names = [*names, weights]
        own = selection._replace(names=names or self._any_column(), weights=weights, by=by)
        complete = functools.partial(self._summarised, selection, weights)
        return (_CompletedTask(task, complete) for task in self._reader.tasks(own))

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        for name in names:
            if name in self._constants and self._constants[name].type == pa.string():
                raise OgiveValueError(f"column {name!r}: its folders have text, not numbers")
        complete = functools.partial(self._whole, names)
        tasks = self._reader.whole_rows(self._own(names))
        return (_CompletedTask(task, complete) for task in tasks)

    def _own(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in self._constants]

    def _any_column(self) -> Sequence[str]:
        """One to read for its number of rows. An open schema needs none."""
        return self._reader.schema.names[:1]

    def _column(self, name: str, rows: int) -> ColumnBatch:
        return typed_column(pa.chunked_array([pa.repeat(self._constants[name], rows)]), None)

    def _summarised(
        self, selection: Selection, own_weights: str | None, batch: RowBatch
    ) -> RowBatch:
        rows = next((column.size for column in batch.columns.values()), batch.rows)
        has_each_row_once = batch.rows > 0 if own_weights is None else own_weights in batch.columns
        wanted = set(selection.among([*batch.columns, *self._constants]))
        columns = {
            name: column
            for name, column in batch.columns.items()
            if name not in self._constants and name in wanted
        }
        if has_each_row_once:
            for name in self._constants:
                if name in wanted:
                    columns[name] = self._column(name, rows)
        if rows and selection.weights and selection.weights in self._constants:
            batch = batch._replace(weights=self._column(selection.weights, rows))
        keys = dict(batch.keys)
        for name in selection.by:
            if rows and name in self._constants:
                keys[name] = self._column(name, rows)
        return self._with_names(batch._replace(columns=columns, keys=keys))

    def _whole(self, names: Sequence[str], batch: RowBatch) -> RowBatch:
        if not batch.columns and not batch.untyped and batch.table is None:
            return batch
        columns = dict(batch.columns)
        untyped = dict(batch.untyped)
        table = batch.table
        for name, value in self._constants.items():
            if name in names:
                columns[name] = self._column(name, batch.rows)
            elif table is None:
                untyped[name] = _CarriedConstant(value, batch.rows)
            if table is not None:
                table = table.append_column(name, pa.repeat(value, batch.rows))
        return self._with_names(batch._replace(columns=columns, untyped=untyped, table=table))

    def _with_names(self, batch: RowBatch) -> RowBatch:
        """An open schema's own keys are known too late for them to outrank the folders."""
        if batch.found_names is None:
            return batch
        notes = [
            Note("key_from_folders", f"Column {name!r} is from the folders, not the records", name)
            for name in self._constants
            if name in batch.found_names
        ]
        found = {**batch.found_names, **dict.fromkeys(self._constants, True)}
        return batch._replace(found_names=found, notes=(*batch.notes, *notes))


class _CompletedTask(Task):
    def __init__(self, task: Task, complete: Callable[[RowBatch], RowBatch]) -> None:
        super().__init__(tuple, task.size)
        self._task = task
        self._complete = complete

    def summarise(self, summariser: Summariser) -> None:
        self._task.summarise(_Completing(summariser, self._complete))


class _Completing(NamedTuple):
    summariser: Summariser
    complete: Callable[[RowBatch], RowBatch]

    def add(self, batch: RowBatch) -> None:
        self.summariser.add(self.complete(batch))


class _CarriedConstant(NamedTuple):
    value: pa.Scalar
    rows: int

    def fitting_types(self) -> frozenset[pa.DataType]:
        return frozenset({self.value.type, pa.string()})

    def as_type(self, kind: pa.DataType) -> pa.Array:
        kind = pa.string() if kind == pa.null() else kind
        return pa.repeat(self.value, self.rows).cast(kind)
