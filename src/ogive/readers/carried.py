"""Types for columns that are only carried to another file: the narrowest that lose nothing."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ogive.arrays.dtypes import EXACT_IN_FLOAT64, INT64_MAX
from ogive.arrays.texts import Texts
from ogive.readers import strings
from ogive.readers.infer import null_words
from ogive.readers.scanned import ScannedColumn
from ogive.readers.values import Value, typed_array, value_text

_INTEGER = r"^(0|-?[1-9]\d*)$"
# 007, +1 and 12E3 are likely codes, and float64 keeps 15 whole digits or 17 in all.
_FLOAT = r"^-?((0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d\d?)?|(e|[eE][-+])\d\d?)?|inf)$"
_TOO_PRECISE = r"^-?[0.]*[1-9](\.?\d){17,}"
# The values of Python that each type holds.
_HELD: dict[pa.DataType, set[type]] = {
    pa.int64(): {int},
    pa.float64(): {int, float},
    pa.bool_(): {bool},
    pa.date32(): {datetime.date},
    pa.timestamp("us"): {datetime.date, datetime.datetime},
    pa.time64("us"): {datetime.time},
    pa.duration("us"): {datetime.time, datetime.timedelta},
}
# In order of preference. A column that has no value in any row is one of empty text.
TYPES = (pa.null(), *_HELD, pa.string())
_GIVEN_TYPES = {
    "text": (pa.string(),),
    "integer": (pa.int64(),),
    "float": (pa.float64(),),
    "datetime": (pa.date32(), pa.timestamp("us")),
}


def best_type(fitting: frozenset[pa.DataType], given: str | None) -> pa.DataType:
    """A type that the user gave is taken if every cell fits it as it is written."""
    preferred = _GIVEN_TYPES.get(given or "", ())
    return next(kind for kind in (*preferred, *TYPES) if kind in fitting)


class CarriedText(NamedTuple):
    """Cells of a text file as they were written: its spellings, and each row's place among them."""

    spellings: pa.Array
    places: pa.Array

    @staticmethod
    def of(column: ScannedColumn) -> CarriedText:
        assert column.codes is not None
        found = column.spellings()
        texts = strings.from_texts(Texts.of([]) if found is None else found.texts)
        return CarriedText(
            texts.cast(pa.string()), pa.array(column.codes - 1, mask=column.codes == 0)
        )

    def fitting_types(self) -> frozenset[pa.DataType]:
        spellings = self._without_missing().drop_null()
        if not len(spellings):
            return frozenset(TYPES)
        fitting = {pa.string()}
        if strings.matches(spellings, _INTEGER).all():
            with contextlib.suppress(pa.ArrowInvalid):
                fitting.add(spellings.cast(pa.int64()).type)
        is_float = strings.matches(spellings, _FLOAT) & ~strings.matches(spellings, _TOO_PRECISE)
        if is_float.all():
            fitting.add(pa.float64())
        return frozenset(fitting)

    def as_type(self, kind: pa.DataType) -> pa.Array:
        if kind in (pa.null(), pa.string()):
            return self.spellings.take(self.places)
        if kind in (pa.int64(), pa.float64()):
            return self._without_missing().cast(kind).take(self.places)
        return pa.nulls(len(self.places), kind)

    def _without_missing(self) -> pa.Array:
        is_missing = pc.is_in(
            pc.ascii_lower(self.spellings), pa.array(sorted(null_words.AMONG_VALUES))
        )
        return pc.if_else(is_missing, None, self.spellings)


class CarriedValues(NamedTuple):
    """Values of a JSON file or a workbook. A string stays one."""

    values: Sequence[Value]

    @staticmethod
    def of(column: ScannedColumn) -> CarriedValues:
        assert column.codes is not None
        values = np.full(column.codes.size, None)
        if (found := column.spellings()) is not None:
            values = np.array([None, *found.texts.strings()], object)[found.codes]
        for form, typed in column.typed_values():
            values[column.rows_of(form)] = typed.tolist()
        return CarriedValues(values.tolist())

    def fitting_types(self) -> frozenset[pa.DataType]:
        given = [value for value in self._without_missing() if value is not None]
        if not given:
            return frozenset(TYPES)
        types = set(map(type, given))
        fitting = {pa.string(), *(kind for kind, held in _HELD.items() if types <= held)}
        largest = max((abs(value) for value in given if type(value) is int), default=0)
        if largest > INT64_MAX:
            fitting.discard(pa.int64())
        if largest > EXACT_IN_FLOAT64:
            fitting.discard(pa.float64())
        return frozenset(fitting)

    def as_type(self, kind: pa.DataType) -> pa.ChunkedArray:
        if kind in (pa.null(), pa.string()):
            texts = [value_text(value).encode(errors="replace") or None for value in self.values]
            return pa.array(texts, pa.string())
        values = self._without_missing()
        if not (pa.types.is_timestamp(kind) or pa.types.is_duration(kind)):
            return pa.array(values, kind)
        # Arrow takes no date for a timestamp, and no time of day for a duration.
        objects = np.array(values, object)
        present = np.array([value is not None for value in values], bool)
        is_duration = pa.types.is_duration(kind)
        times = np.zeros(objects.size, "m8[us]" if is_duration else "M8[us]")
        times[present] = typed_array("duration" if is_duration else "datetime", objects[present])
        return pa.array(times, kind, mask=~present)

    def _without_missing(self) -> list[Value]:
        return [
            None if isinstance(value, str) and null_words.is_missing(value) else value
            for value in self.values
        ]
