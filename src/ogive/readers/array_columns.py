"""NumPy's arrays as columns, in memory or in files.

A vector is a column, a matrix has a column for each of its own, and a structured array one for each
field. Any other shape is one column of all its values.
"""

from __future__ import annotations

import decimal
import numbers

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array, DType, is_supported
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.texts import Texts
from ogive.arrays.times import FiniteTimes
from ogive.readers.batches import ColumnBatch, Text
from ogive.readers.decimals import object_decimals
from ogive.readers.options import MAX_COLUMNS
from ogive.readers.protocols import LONE_NAME


def column_names(shape: tuple[int, ...], dtype: DType, stem: str | None) -> list[str]:
    if dtype.names:
        return [f"{stem}.{name}" if stem else name for name in dtype.names]
    if len(shape) != 2:
        return [stem or LONE_NAME]
    if shape[1] > MAX_COLUMNS:
        raise OgiveValueError(
            f"the array has {shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}"
        )
    return [f"{stem}[{index}]" if stem else str(index) for index in range(shape[1])]


def split_fields(records: Array) -> list[Array]:
    """The fields of a structured array. One that holds an array in each row is not a number."""
    fields = [records[name] for name in records.dtype.names or ()]
    opaque = np.zeros(records.shape, "S1")
    return [field if field.shape == records.shape else opaque for field in fields]


def are_numbers(objects: Array) -> bool:
    return all(isinstance(item, numbers.Real | decimal.Decimal) for item in objects)


def source_column(source: Source, start: int, stop: int) -> ColumnBatch:
    """A run of a source's values, as numbers if they are."""
    if isinstance(source, FiniteTimes):
        return ColumnBatch.typed(source.part((slice(start, stop),)))
    values, present = source.read(start, stop)
    kind = source.dtype.kind
    if is_supported(source.dtype):
        return ColumnBatch.typed(ArraySource(values, None if present is None else ~present))
    if kind in "fc":
        known = values == values if present is None else present & (values == values)
        return ColumnBatch.typed(Text(values.size, known, reason=f"dtype {source.dtype}"))
    if kind == "O":
        found = values if present is None else values[present]
        if are_numbers(found):
            return object_decimals(values, present)
    if kind not in "OUT":
        return ColumnBatch.typed(Text(values.size, present))
    codes, texts = Texts.of(map(str, values.tolist())).numbered()
    return ColumnBatch.typed(Text(values.size, present, codes, texts, is_distinct=True))
