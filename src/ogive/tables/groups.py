"""Describes each group of rows. Cells wait until there are many: each group has a fixed cost."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.arrays.plain import plain_value
from ogive.arrays.sources import ArraySource
from ogive.tables.column import Column
from ogive.tables.description import check_groups
from ogive.tables.pieces import Cells, Text
from ogive.tables.summaries import add_part, add_parts, in_fixed_units, summarise

_WAITING_CELLS = 1 << 23
# Each row's place among some labels, of which None is that of rows without one.
Labelled = tuple[Array, list[str | None]]
Finished = tuple[str | None, int, dict[str, dict[str, Column]]]


def labelled(cells: Cells, name: str) -> Labelled:
    if isinstance(cells, Text):
        if cells.codes is None:
            raise OgiveValueError(
                f"column {name!r} holds neither text nor numbers, and cannot make groups"
            )
        values, present = cells.codes, cells.present
    else:
        values, present = cells.read(0, cells.size)
        present = values == values if present is None else present & (values == values)
    distinct, places = np.unique(
        values if present is None else values[present], return_inverse=True
    )
    check_groups(distinct.size, 1)
    codes = np.full(values.size, distinct.size, np.int32)
    codes[slice(None) if present is None else present] = places
    if isinstance(cells, Text):
        from ogive.tables import strings

        return codes, [*map(_text_label, strings.take(cells.texts, distinct).to_pylist()), None]
    return codes, [*map(_label, distinct), None]


def _text_label(text: str) -> str:
    """One spelling for whole numbers and booleans, which exports of one table write differently."""
    if text.lower() in ("true", "false"):
        return text.lower()
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def _label(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto")).removesuffix("T00:00")
    if isinstance(value, np.bool_):
        return "true" if value else "false"
    return (
        str(value + 0).removesuffix(".0")
        if isinstance(value, np.floating)
        else str(plain_value(value))
    )


class _Waiting(NamedTuple):
    values: Any  # a NumPy array, or for text an Arrow array or None
    present: Array
    weights: Array | None
    groups: Array


class Groups:
    """Used on one thread at a time, in the order of the file."""

    def __init__(self, epsilon: float) -> None:
        self._epsilon, self._size = epsilon, 0
        self._numbers: dict[str | None, int] = {}
        self._waiting: dict[tuple[str, str, Any], list[_Waiting]] = collections.defaultdict(list)
        self.rows: collections.Counter[int] = collections.Counter()
        self._parts: dict[int, dict[str, dict[str, Column]]] = collections.defaultdict(dict)

    def add(
        self,
        rows: Labelled,
        counts_rows: bool,
        parts: dict[tuple[str, str], Cells],
        weights: Array | None,
        columns: int,
    ) -> None:
        codes, labels = rows
        counts = np.bincount(codes, minlength=len(labels))
        numbers = np.zeros(len(labels), np.int16)
        for place in np.flatnonzero(counts).tolist():
            number = self._numbers.setdefault(labels[place], len(self._numbers))
            check_groups(len(self._numbers), columns)
            numbers[place] = number
            self.rows[number] += int(counts[place]) * counts_rows
        groups = numbers[codes]
        for (name, key), cells in parts.items():
            kind, values, present = _copied(cells)
            self._waiting[name, key, kind].append(_Waiting(values, present, weights, groups))
            self._size += groups.size + getattr(values, "nbytes", 0) // 64
        if self._size >= _WAITING_CELLS:
            self._flush()

    def _flush(self) -> None:
        for (name, key, kind), waiting in self._waiting.items():
            groups = np.concatenate([each.groups for each in waiting])
            order = np.argsort(groups, kind="stable")
            present = np.concatenate([each.present for each in waiting])[order]
            masses = [each.weights for each in waiting if each.weights is not None]
            weights = np.concatenate(masses)[order] if masses else None
            values, texts = _joined(waiting, kind)
            values, counts = None if values is None else values[order], np.bincount(groups)
            stops = np.cumsum(counts)
            for number in np.flatnonzero(counts).tolist():
                run = slice(stops[number] - counts[number], stops[number])
                some = None if values is None else values[run]
                cells: Cells = Text(int(counts[number]), present[run], None, some, texts)
                if isinstance(kind, np.dtype) and some is not None:
                    cells = ArraySource(some, ~present[run])
                column = summarise(
                    name, cells, None if weights is None else weights[run], self._epsilon
                )
                add_part(self._parts[number].setdefault(name, {}), key, column)
        self._waiting.clear()
        self._size = 0

    def add_finished(self, group: Finished, columns: int) -> None:
        """Add what another's `finished` gave, which is left as it was."""
        label, rows, found = group
        number = self._numbers.setdefault(label, len(self._numbers))
        check_groups(len(self._numbers), columns)
        self.rows[number] += rows
        add_parts(self._parts[number], found)

    def finished(self) -> Iterator[Finished]:
        """Each group's label, rows, and the parts of its columns."""
        self._flush()
        return ((label, self.rows[n], self._parts[n]) for label, n in self._numbers.items())


def _copied(cells: Cells) -> tuple[Any, Any, Array]:
    """What kind of values these are, the values, and which are present."""
    kind: Any
    if isinstance(cells, Text):
        from ogive.tables import strings

        kind, present = "opaque" if cells.codes is None else "words", cells.present
        values = None if cells.codes is None else strings.take(cells.texts, cells.codes)
    else:
        values, present = in_fixed_units(cells).read(0, cells.size)
        values = np.array(values)
        kind = values.dtype
    return kind, values, np.ones(cells.size, bool) if present is None else present


def _joined(waiting: list[_Waiting], kind: Any) -> tuple[Array | None, Any]:
    if isinstance(kind, np.dtype):
        return np.concatenate([each.values for each in waiting]), None
    if kind == "opaque":
        return None, None
    import pyarrow as pa

    from ogive.tables import strings

    return strings.coded(pa.concat_arrays([each.values for each in waiting]))
