"""Rows of Python's values, as workbooks give them. Only their strings are interpreted."""

from __future__ import annotations

import datetime
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ogive._support.notes import Note
from ogive.arrays.dtypes import FLOAT64, INT64, INT64_MAX, Array
from ogive.arrays.sources import ArraySource
from ogive.arrays.texts import Texts
from ogive.readers import parts
from ogive.readers.batches import Cells, ColumnBatch, RowBatch, Text, read_cells, without
from ogive.readers.infer import evidence, null_words
from ogive.readers.infer.evidence import Example
from ogive.readers.infer.spellings import Setting, Spellings, interpret
from ogive.readers.infer.votes import interleaved, votes_of_readings
from ogive.readers.options import ReadOptions
from ogive.readers.protocols import Schema, Selection, Task

Value: TypeAlias = (
    str | bool | int | float | datetime.date | datetime.time | datetime.timedelta | None
)

_PART_OF_TYPE: dict[type, str] = {
    str: parts.TEXT,
    bool: "boolean",
    int: "integer",
    float: "float",
    datetime.date: "datetime",
    datetime.datetime: "datetime",
    datetime.time: "duration",
    datetime.timedelta: "duration",
}
_INT64_RANGE = range(-INT64_MAX - 1, INT64_MAX + 1)
_PLAIN_DTYPES = {"boolean": np.dtype(bool), "integer": INT64, "float": FLOAT64}


class Record(NamedTuple):
    line: int
    values: Sequence[Value]


def value_text(value: Value) -> str:
    """The value as a text file would have it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


class RecordReader:
    """Records from a file of `size` bytes, which has been read to its end."""

    def __init__(
        self,
        schema: Schema,
        records: Iterable[Record],
        notes: Sequence[Note],
        options: ReadOptions,
        size: int,
    ) -> None:
        self.schema = schema
        self.notes = notes
        self._records = records
        self._options = options
        self._size = size

    def tasks(self, selection: Selection) -> Iterator[Task]:
        return self._tasks(selection, carries_others=False)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        return self._tasks(Selection(names), carries_others=True)

    def _tasks(self, selection: Selection, carries_others: bool) -> Iterator[Task]:
        records = iter(self._records)
        step = self._options.sizes.object_cells // len(self.schema.names) + 1
        while True:
            some = list(itertools.islice(records, step))
            read = functools.partial(self._batches, some, selection, carries_others)
            if len(some) < step:
                yield Task(read, self._size)
                return
            yield Task(read)

    def _batches(
        self, records: list[Record], selection: Selection, carries_others: bool
    ) -> list[RowBatch]:
        rows = [values for _, values in records]
        lines = [line for line, _ in records]
        names = self.schema.names
        columns: dict[str, Sequence[Value]] = dict.fromkeys(names, ())
        if rows:
            columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        read = {
            name: _column(columns[name], Setting.of(name, self._options, True), lines.__getitem__)
            for name in selection.needed
        }
        batch = selection.batch(len(rows), read)
        if carries_others:
            from ogive.readers.carried import CarriedValues

            others = {name: CarriedValues(columns[name]) for name in names if name not in read}
            batch = batch._replace(untyped=others)
        return [batch]


def _column(
    values: Sequence[Value], setting: Setting, line_of: Callable[[int], int]
) -> ColumnBatch:
    if setting.type in ("text", "datetime"):
        values = [None if value is None else value_text(value) for value in values]
    objects = np.fromiter(values, object, len(values))
    found: dict[str, Cells] = {}
    ballots = []
    for part, rows in _rows_by_part(objects).items():
        if part == parts.TEXT:
            text = _text_column(objects, rows, setting, line_of)
            assert text.votes is not None
            found |= text.parts
            ballots.append(text.votes)
            continue
        held = typed_array(part, objects[rows])
        spread = np.zeros(objects.size, held.dtype)
        spread[rows] = held
        cells = without(ArraySource(spread, ~rows), setting.options.missing)
        assert not isinstance(cells, Text)
        present = read_cells(cells)[1]
        assert present is not None
        if count := int(np.count_nonzero(present)):
            first = int(present.argmax())
            found[part] = cells
            example = Example.at(line_of(first), value_text(values[first]))
            votes = votes_of_readings(parts.OWN[part], count, example)
            if part in ("integer", "float"):
                largest = float(np.abs(spread[present], dtype=FLOAT64).max())
                votes = votes._replace(evidence=evidence.of_numbers(part == "float", largest))
            ballots.append(votes._replace(has_plain_integers=part == "integer"))
    if not ballots:
        return ColumnBatch.of_nothing(objects.size)
    return ColumnBatch(objects.size, found, interleaved(ballots))


def _rows_by_part(objects: Array) -> dict[str, Array]:
    """Integers beyond int64 are left to be read from their digits, which then label groups."""
    types = np.fromiter(map(type, objects), object, objects.size)
    rows: dict[str, Array] = {}
    for kind in dict.fromkeys(types):
        if part := _PART_OF_TYPE.get(kind):
            rows[part] = (types == kind) | rows.get(part, False)
    integers = objects[rows["integer"]] if "integer" in rows else [0]
    if min(integers) not in _INT64_RANGE or max(integers) not in _INT64_RANGE:
        is_long = np.array([type(value) is int and value not in _INT64_RANGE for value in objects])
        rows["integer"] &= ~is_long
        rows[parts.TEXT] = is_long | rows.get(parts.TEXT, False)
    return rows


def _text_column(
    objects: Array, rows: Array, setting: Setting, line_of: Callable[[int], int]
) -> ColumnBatch:
    absent = {word.casefold() for word in ("", *setting.options.missing.words)}
    places: dict[str, int] = {}
    first_lines = []
    codes = np.zeros(objects.size, np.int32)
    for row in np.flatnonzero(rows).tolist():
        text = str(objects[row]).strip()
        if text.casefold() not in absent and text not in null_words.USUAL:
            if text == null_words.NA:
                text = null_words.BARE_NA
            if text not in places:
                places[text] = len(places) + 1
                first_lines.append(line_of(row))
            codes[row] = places[text]
    counts = np.bincount(codes, minlength=1)[1:]
    spellings = Spellings(Texts.of(places), counts, np.array(first_lines), codes)
    return interpret(spellings, objects.size, setting)


def typed_array(part: str, objects: Array) -> Array:
    """Values of one part. Times take the coarsest of days, seconds and microseconds that fits."""
    if part in _PLAIN_DTYPES:
        return objects.astype(_PLAIN_DTYPES[part])
    if part == "duration":
        times = np.array([_since_midnight(value) for value in objects], "m8[us]")
    elif all(type(value) is datetime.date for value in objects):
        return objects.astype("M8[D]")
    else:
        times = objects.astype("M8[us]")
    seconds = times.astype(f"{times.dtype.kind}8[s]")
    return seconds if (seconds == times).all() else times


def _since_midnight(value: datetime.time | datetime.timedelta) -> datetime.timedelta:
    if isinstance(value, datetime.timedelta):
        return value
    return datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
