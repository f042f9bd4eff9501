"""The values that group rows, and their labels. Equal values share a label, however spelled."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import INT64, Array
from ogive.arrays.plain import plain_value
from ogive.readers import parts
from ogive.readers.batches import ColumnBatch, RowBatch, Text, read_cells
from ogive.readers.options import DATE_ORDERS, YEAR_FIRST
from ogive.tables.periods import Grouping, period_label, period_numbers, place_in_time

MAX_GROUPS = 10_000
MAX_GROUPED_COLUMNS = 250_000
# Spellings of one value are separate keys until the column's type is settled.
_KEYS_PER_GROUP = 4
# It may be a code, with zeros that matter, or have more digits than any dtype.
_DIGITS = re.compile(r"-?[0-9]+")
_NO_PERIOD = np.iinfo(INT64).min
DATE_READINGS = (*DATE_ORDERS, YEAR_FIRST, *map(parts.otherwise, (*DATE_ORDERS, YEAR_FIRST)))


class TooManyGroupsError(OgiveValueError):
    pass


class Key(NamedTuple):
    """A text, with its label under each reading that takes it; None where it means no value.

    A period has no text, and a label under each reading of dates.
    """

    text: str
    labels: tuple[tuple[str, str | None], ...] = ()
    is_period: bool = False

    def label(self, way: str) -> str | None:
        return next((label for name, label in self.labels if name == way), self.text)

    @property
    def likely_label(self) -> str | None:
        return self.labels[0][1] if self.labels else self.text

    def committed(self, wins: parts.Wins) -> Key:
        """With the label that the winner of each of these `parts.PAIRS` gives, for both."""
        labels = dict(self.labels)
        for pair, winner in wins.items():
            for reading in parts.PAIRS[pair]:
                labels[reading] = self.label(winner)
                labels[parts.otherwise(reading)] = self.label(parts.otherwise(winner))
        kept = tuple(pair for pair in labels.items() if pair[1] != self.text)
        return Key(self.text, kept, self.is_period)


# A group has one for each of the request's keys, or None where its rows have no value.
Keys: TypeAlias = tuple[Key | None, ...]
Labels: TypeAlias = tuple[str | None, ...]
# As results give it: in a tuple only if there are several keys.
Label: TypeAlias = str | Labels | None


def labels_in(label: Label) -> Labels:
    """One for each key."""
    return label if isinstance(label, tuple) else (label,)


def group_title(label: Label) -> str:
    return ", ".join("(missing)" if each is None else each for each in labels_in(label))


def row_keys(batch: RowBatch, by: Sequence[str]) -> tuple[Array, list[Keys]]:
    """Each row's place among some groups, which need not all have rows."""
    codes, keys = zip(*(_one_key(batch, name) for name in by), strict=True)
    if len(by) == 1:
        return codes[0], [(key,) for key in keys[0]]
    joint, examples = _combined(codes)
    chosen = ([own[code] for code in each[examples]] for each, own in zip(codes, keys, strict=True))
    return joint, list(zip(*chosen, strict=True))


def source_of(key: Key, name: str) -> str:
    """The column that a key was made from, for the one of the request's keys that is `name`."""
    return name.rpartition(":")[0] if key.is_period else name


def committed_keys(keys: Keys, by: Sequence[str], wins: Mapping[str, parts.Wins]) -> Keys:
    """`wins` are those of each column."""
    return tuple(
        None if key is None else key.committed(wins.get(source_of(key, name), {}))
        for key, name in zip(keys, by, strict=True)
    )


def settled_keys(keys: Keys, groupings: Sequence[Grouping]) -> Keys:
    """Rows were put in periods for lack of a column. If others have it, it is missing in those."""
    return tuple(
        None if key is None or (key.is_period and grouping.period is None) else key
        for key, grouping in zip(keys, groupings, strict=True)
    )


def labels_of(keys: Keys, ways: Sequence[str]) -> Labels:
    """`ways` are those in which the keys' columns are read."""
    pairs = zip(keys, ways, strict=True)
    return tuple(None if key is None else key.label(way) for key, way in pairs)


def as_label(labels: Labels) -> Label:
    return labels[0] if len(labels) == 1 else labels


def _one_key(batch: RowBatch, name: str) -> tuple[Array, list[Key | None]]:
    column = batch.keys.get(name)
    if column is not None and column.parts:
        return keys_of(column, name)
    grouping = Grouping.by_period(name)
    if grouping is not None and grouping.period is not None and grouping.column in batch.keys:
        return _period_keys(batch.keys[grouping.column], grouping.period)
    return np.zeros(batch.size, np.uint16), [None]


def _combined(columns: Iterable[Array]) -> tuple[Array, Array]:
    """Numbers the distinct rows of these columns, and gives one row that has each number."""
    joint: Array | None = None
    count = 0
    for column in columns:
        distinct, places = np.unique(column, return_inverse=True)
        if joint is not None:
            distinct, places = np.unique(joint * distinct.size + places, return_inverse=True)
        joint = places
        count = distinct.size
        check_keys(count)
    assert joint is not None
    examples = np.empty(count, np.intp)
    examples[joint] = np.arange(joint.size)
    return joint, examples


def _period_keys(column: ColumnBatch, period: str) -> tuple[Array, list[Key | None]]:
    """Rows share a key if they share a period however their dates are read."""
    times = {name: cells for name, cells in column.parts.items() if not isinstance(cells, Text)}
    taken = {
        reading: tuple(name for name in times if reading in parts.TAKEN_BY[name])
        for reading in DATE_READINGS
    }
    numbers = {names: np.full(column.size, _NO_PERIOD) for names in taken.values() if names}
    if not numbers:
        return np.zeros(column.size, np.uint16), [None]
    for names, found in numbers.items():
        for name in names:
            values, present = read_cells(times[name])
            rows = slice(None) if present is None else present
            found[rows] = period_numbers(values[rows], period)
    codes, examples = _combined(numbers.values())
    keys: list[Key | None] = []
    for row in examples.tolist():
        labels = {
            names: period_label(int(found[row]), period)
            for names, found in numbers.items()
            if found[row] != _NO_PERIOD
        }
        by_reading = tuple((reading, labels.get(names)) for reading, names in taken.items())
        keys.append(Key("", by_reading, is_period=True) if labels else None)
    return codes, keys


def keys_of(column: ColumnBatch, name: str) -> tuple[Array, list[Key | None]]:
    """Each row's place among some keys. The first is None, for the rows that have none."""
    codes = np.zeros(column.size, np.uint16)
    keys: list[Key | None] = [None]
    for part, cells in column.parts.items():
        if part not in parts.OWN or part == parts.INFINITE:
            continue
        if not isinstance(cells, Text):
            values, present = read_cells(cells)
        elif cells.codes is not None:
            values = cells.codes
            present = cells.present
        else:
            raise OgiveValueError(
                f"column {name!r} holds neither text nor numbers, and cannot make groups"
            )
        rows = np.arange(column.size) if present is None else np.flatnonzero(present)
        distinct, places = np.unique(values[rows], return_inverse=True)
        check_keys(len(keys) + distinct.size)
        codes[rows] = places + len(keys)
        if isinstance(cells, Text):
            examples = np.empty(distinct.size, np.intp)
            examples[places] = rows
            keys += _text_keys(column, cells.texts.take(distinct).strings(), examples)
        else:
            keys += [Key(_label(value)) for value in distinct]
    return codes, keys


def _text_keys(column: ColumnBatch, texts: list[str], rows: Array) -> list[Key]:
    """`rows` has one row for each text."""
    labels: list[list[tuple[str, str | None]]] = [[] for _ in texts]
    for part, cells in column.parts.items():
        if part in parts.MISSING_BY and isinstance(cells, Text) and cells.present is not None:
            for place in np.flatnonzero(cells.present[rows]).tolist():
                labels[place] += [(reading, None) for reading in parts.MISSING_BY[part]]
        elif part not in parts.OWN and not isinstance(cells, Text):
            readings = parts.TAKEN_BY[part]
            values, present = read_cells(cells)
            for place, (text, row) in enumerate(zip(texts, rows.tolist(), strict=True)):
                is_code = parts.plain(readings[0]) in parts.NUMBERS and _DIGITS.fullmatch(text)
                if is_code or (present is not None and not present[row]):
                    continue
                if (label := _label(values[row])) != text:
                    labels[place] += [(reading, label) for reading in readings]
    return [Key(text, tuple(own)) for text, own in zip(texts, labels, strict=True)]


def _label(value: np.generic) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto")).removesuffix("T00:00")
    if isinstance(value, np.bool_):
        return "true" if value else "false"
    if isinstance(value, np.floating):
        return str(value + 0).removesuffix(".0")  # adding zero turns -0.0 into 0.0
    return str(plain_value(value))


def in_order(groups: Collection[Labels], groupings: Sequence[Grouping]) -> list[Labels]:
    """By the first key, then by the second, and so on."""
    ranks = [
        _ranks({labels[place] for labels in groups}, grouping)
        for place, grouping in enumerate(groupings)
    ]
    return sorted(groups, key=lambda labels: list(map(dict.__getitem__, ranks, labels)))


def _ranks(labels: set[str | None], grouping: Grouping) -> dict[str | None, int]:
    """In order of time, or as numbers if all are, with the missing last."""
    ordered = sorted(label for label in labels if label is not None)
    if grouping.period is not None:
        ordered.sort(key=place_in_time)
    else:
        with contextlib.suppress(ValueError):
            ordered = sorted(ordered, key=float)
    return {label: rank for rank, label in enumerate([*ordered, None])}


def not_binary(target: str, values: str) -> OgiveValueError:
    return OgiveValueError(f"the target {target!r} must have two values, and it has {values}")


def check_keys(keys: int) -> None:
    check_groups(keys // _KEYS_PER_GROUP, 1)


def check_groups(groups: int, columns: int) -> None:
    if groups > MAX_GROUPS:
        raise TooManyGroupsError(f"there are more than {MAX_GROUPS:,} groups, which is the limit")
    if groups * columns > MAX_GROUPED_COLUMNS:
        raise OgiveValueError(
            f"{groups:,} groups of {columns:,} columns are more than the limit of "
            f"{MAX_GROUPED_COLUMNS:,} in all; choose fewer columns"
        )
