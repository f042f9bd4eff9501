"""Arrow's extension types, whose stored values are not what they mean.

pyarrow knows a type only once the library that defines it has registered it. Until then the column
has the type of its storage, and its field's metadata names the extension. Both are read alike here.
"""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ogive._support.errors import OgiveOverflowError, OgiveValueError
from ogive.arrays import arrow
from ogive.arrays.dtypes import INT32, INT64, Array

PERIOD = "pandas.period"
UUID = "arrow.uuid"
_BOOLEAN_BYTES = "arrow.bool8"
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# Each frequency under a day, with its name before pandas 2.2: a unit, and how many make a period.
_TICKS = {
    **dict.fromkeys(("h", "H"), ("s", 3600)),
    **dict.fromkeys(("min", "T"), ("s", 60)),
    **dict.fromkeys(("s", "S"), ("s", 1)),
    **dict.fromkeys(("ms", "L"), ("ms", 1)),
    **dict.fromkeys(("us", "U"), ("us", 1)),
    **dict.fromkeys(("ns", "N"), ("ns", 1)),
}
_FREQUENCY = re.compile(r"-?\d*([A-Za-z]+)(?:-([A-Z]{3}))?")
# Past this many days from 1970, a date would not fit Arrow's 32 bits.
_MOST_DAYS = 2**31 - 400


class Extension(NamedTuple):
    name: str
    frequency: str | None = None  # of periods

    @staticmethod
    def parse(name: str, settings: bytes | str) -> Extension:
        if name != PERIOD:
            return Extension(name)
        try:
            return Extension(name, str(json.loads(settings)["freq"]))
        except (ValueError, KeyError, TypeError):
            raise OgiveValueError("a column of periods does not say how long they are") from None

    def __str__(self) -> str:
        return self.name if self.frequency is None else f"period[{self.frequency}]"


def extension_of(field: Any) -> Extension | None:
    metadata = field.metadata or {}
    if name := metadata.get(b"ARROW:extension:name"):
        settings = metadata.get(b"ARROW:extension:metadata", b"")
        return Extension.parse(name.decode(errors="replace"), settings)
    return registered_extension(field.type)


def registered_extension(kind: Any) -> Extension | None:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if not isinstance(kind, pa.BaseExtensionType):
        return None
    settings = kind.__arrow_ext_serialize__() if kind.extension_name == PERIOD else b""
    return Extension.parse(kind.extension_name, settings)


def polars_extension(column: Any) -> Extension | None:
    """A polars column knows its extension, which pyarrow drops unless it is registered."""
    dtype: Any = getattr(column, "dtype", None)
    if not hasattr(dtype, "ext_name"):
        return None
    return Extension.parse(dtype.ext_name(), dtype.ext_metadata() or "")


def storage_type(kind: Any) -> Any:
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def storage_of(array: Any) -> Any:
    if isinstance(array, pa.ExtensionArray):
        return array.storage
    if pa.types.is_dictionary(array.type) and isinstance(array.dictionary, pa.ExtensionArray):
        return array.dictionary.storage.take(array.indices)
    return array


def is_opaque(extension: Extension, kind: Any) -> bool:
    """Whether the type stores numbers whose meaning is not known here."""
    if extension.name in (PERIOD, _BOOLEAN_BYTES):
        return False
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return arrow.numpy_dtype(storage_type(kind)) is not None


def interpreted(column: Any, extension: Extension | None = None) -> Any:
    """An array or chunked array in a plain type that means the same. A period is its start."""
    extension = extension or registered_extension(column.type)
    if extension is None:
        return column
    if not isinstance(column, pa.ChunkedArray):
        return _interpreted(column, extension)
    chunks = column.chunks or [pa.nulls(0, column.type)]
    return pa.chunked_array([_interpreted(chunk, extension) for chunk in chunks])


def _interpreted(array: Any, extension: Extension) -> Any:
    stored = storage_of(array)
    if extension.frequency is not None:
        return _period_starts(arrow.decoded(stored), extension.frequency)
    if extension.name == _BOOLEAN_BYTES:
        return stored.cast(pa.bool_())
    if is_opaque(extension, array.type):
        # A struct is no number, and this one has the extension's name for any error to show.
        return pa.StructArray.from_arrays([stored], [extension.name], mask=stored.is_null())
    return stored


def _period_starts(array: Any, frequency: str) -> Any:
    """pandas numbers periods from 1970, in units that ignore a multiple such as the 2 of `2M`."""
    if array.type != pa.int64():
        raise OgiveValueError(f"periods are stored as int64, not as {array.type}")
    ordinals, present = arrow.ArrowSource(array, INT64).read(0, len(array))
    validity = None
    if present is not None:
        ordinals = np.where(present, ordinals, 0)
        validity = pa.py_buffer(np.packbits(present, bitorder="little"))
    match = _FREQUENCY.fullmatch(frequency)
    try:
        unit, anchor = match.groups() if match else ("", None)
        if unit in _TICKS:
            tick, ticks = _TICKS[unit]
            _check_range(ordinals, (2**63 - 1) // ticks)
            kind, starts = pa.timestamp(tick), ordinals * ticks
        else:
            _check_range(ordinals, _MOST_DAYS)
            days = _first_days(ordinals, unit, anchor)
            _check_range(days, _MOST_DAYS)
            kind, starts = pa.date32(), days.astype(INT32)
    except ValueError:
        raise OgiveValueError(f"periods of the frequency {frequency!r} are not known") from None
    return pa.Array.from_buffers(kind, len(array), [validity, pa.py_buffer(starts)])


def _check_range(values: Array, limit: int) -> None:
    if values.size and (values.min() < -limit or values.max() > limit):
        raise OgiveOverflowError("a period lies too far from 1970 for any type of date")


def _first_days(ordinals: Array, unit: str, anchor: str | None) -> Array:
    """The anchor is the month or the weekday that a period ends with."""
    days: Array
    if unit == "D":
        days = ordinals
    elif unit == "B":
        weeks, weekdays = np.divmod(ordinals + 3, 5)  # 1970 began on a Thursday
        days = 7 * weeks + weekdays - 3
    elif unit == "W":
        days = 7 * ordinals - 10 + _WEEKDAYS.index(anchor or "SUN")
    elif unit in ("M", "Q", "Y", "A"):
        months = ordinals * {"M": 1, "Q": 3}.get(unit, 12) + _MONTHS.index(anchor or "DEC") - 11
        days = months.view("M8[M]").astype("M8[D]").view(INT64)
    else:
        raise OgiveValueError(unit)
    return days
