"""Arrow arrays as sources. Imported only once an Arrow-backed object turns up.

Buffers are read directly: pyarrow's own `to_numpy` imports pandas, and turns integers with nulls
into floats.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays.dtypes import FLOAT64, INT32, INT64, Array, DType, value_dtype
from ogive.arrays.sources import Box, Source, shares_memory


def numpy_dtype(arrow_type: Any) -> DType | None:
    """The dtype that holds an Arrow type's values, or None if they are not numbers or times."""
    types = pa.types
    if types.is_dictionary(arrow_type) or types.is_run_end_encoded(arrow_type):
        return numpy_dtype(arrow_type.value_type)
    if types.is_boolean(arrow_type):
        return np.dtype(bool)
    if types.is_integer(arrow_type) or types.is_floating(arrow_type):
        kind = "i" if types.is_signed_integer(arrow_type) else "u"
        return np.dtype(f"{'f' if types.is_floating(arrow_type) else kind}{arrow_type.byte_width}")
    if types.is_decimal(arrow_type) and arrow_type.scale == 0 and arrow_type.precision <= 18:
        return INT64
    if types.is_decimal(arrow_type) or types.is_null(arrow_type):
        return FLOAT64
    if types.is_timestamp(arrow_type):
        return np.dtype(f"M8[{arrow_type.unit}]")
    if types.is_date(arrow_type):
        return np.dtype("M8[D]" if types.is_date32(arrow_type) else "M8[ms]")
    if types.is_duration(arrow_type) or types.is_time(arrow_type):
        return np.dtype(f"m8[{arrow_type.unit}]")
    return None


def decoded(array: Any) -> Any:
    """The array without dictionary or run-end encoding."""
    if pa.types.is_dictionary(array.type):
        return array.dictionary_decode()
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return pc.run_end_decode(array)
    return array


def presence(array: Any) -> Array | None:
    """Which entries of a plain array are not null; None if all."""
    if not array.null_count:
        return None
    if array.null_count == len(array):
        return np.zeros(len(array), bool)
    return _bits(array.buffers()[0], array.offset, len(array))


def _bits(buffer: Any, offset: int, size: int) -> Array:
    packed = np.frombuffer(buffer, np.uint8)[offset // 8 : (offset + size + 7) // 8]
    return np.unpackbits(packed, bitorder="little")[offset % 8 : offset % 8 + size].view(bool)


def _chunks(column: Any) -> list[Any]:
    return list(column.chunks) if isinstance(column, pa.ChunkedArray) else [column]


class ArrowSource(Source):
    """An Arrow array or chunked array whose type has a `numpy_dtype`."""

    __slots__ = ("_column", "_stored")

    def __init__(self, column: Any, stored: DType) -> None:
        self._column, self._stored = column, stored
        self.dtype = value_dtype(stored)
        self.shape, self.size = (len(column),), len(column)

    def part(self, box: Box) -> ArrowSource:
        return ArrowSource(self._column[box[0]], self._stored)

    def overlaps(self, array: Array) -> bool:
        buffers = (buffer for chunk in _chunks(self._column) for buffer in chunk.buffers())
        return any(shares_memory(np.frombuffer(each, np.uint8), array) for each in buffers if each)

    def read(self, start: int, stop: int) -> tuple[Array, Array | None]:
        chunks = _chunks(self._column.slice(start, stop - start))
        arrays = [decoded(chunk) for chunk in chunks if len(chunk)]
        if not arrays:
            return np.empty(0, self._stored), None
        array = arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)
        return self._values(array), presence(array)

    def _values(self, array: Any) -> Array:
        size, stored = len(array), self._stored
        if array.null_count == size:
            return np.zeros(size, stored)
        if pa.types.is_boolean(array.type):
            return _bits(array.buffers()[1], array.offset, size)
        if pa.types.is_decimal(array.type):
            # Through text, since Arrow's direct cast is not correctly rounded.
            array = array.cast(pa.string()).cast(pa.from_numpy_dtype(stored))
        held = stored if array.type.byte_width == stored.itemsize else INT32
        values = np.frombuffer(array.buffers()[1], held, size, array.offset * held.itemsize)
        return values if held == stored else values.astype(INT64).view(stored)


def as_column(data: Any) -> Any:
    """A pandas column or any exporter of Arrow data, as an Arrow array or chunked array."""
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return data
    if hasattr(data, "__arrow_c_stream__") and not type(data).__module__.startswith("pandas"):
        return pa.chunked_array(data)
    return pa.array(data)
