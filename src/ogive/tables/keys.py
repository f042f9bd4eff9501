"""The values that group rows, and their labels. Equal values share a label, however spelled."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.arrays.plain import plain_value
from ogive.readers import parts
from ogive.readers.batches import ColumnBatch, Text, read_cells

MAX_GROUPS = 10_000
MAX_GROUPED_COLUMNS = 250_000
# Spellings of one value are separate keys until the column's type is settled.
_KEYS_PER_GROUP = 4
# It may be a code, with zeros that matter, or have more digits than any dtype.
_DIGITS = re.compile(r"-?[0-9]+")


class Key(NamedTuple):
    """A text, with its label under each reading that takes it; None where it means no value."""

    text: str
    labels: tuple[tuple[str, str | None], ...] = ()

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
        return Key(self.text, tuple(pair for pair in labels.items() if pair[1] != self.text))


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


def in_order(labels: Iterable[str | None]) -> list[str | None]:
    """As numbers if all are, with the missing last."""
    given = set(labels)
    ordered = sorted(label for label in given if label is not None)
    with contextlib.suppress(ValueError):
        ordered = sorted(ordered, key=float)
    return [*ordered, None] if None in given else [*ordered]


def check_keys(keys: int) -> None:
    check_groups(keys // _KEYS_PER_GROUP, 1)


def check_groups(groups: int, columns: int) -> None:
    if groups > MAX_GROUPS:
        raise OgiveValueError(f"there are more than {MAX_GROUPS:,} groups, which is the limit")
    if groups * columns > MAX_GROUPED_COLUMNS:
        raise OgiveValueError(
            f"{groups:,} groups of {columns:,} columns are more than the limit of "
            f"{MAX_GROUPED_COLUMNS:,} in all; choose fewer columns"
        )
