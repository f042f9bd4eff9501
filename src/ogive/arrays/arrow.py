"""Arrow arrays as sources. Imported only once an Arrow-backed object turns up.

Buffers are read directly: pyarrow's own `to_numpy` imports pandas, and turns integers with nulls
into floats.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays.dtypes import (
    EXACT_IN_FLOAT64,
    FLOAT64,
    INT32,
    INT64,
    UINT64,
    Array,
    DType,
    value_dtype,
)
from ogive.arrays.objects import from_objects
from ogive.arrays.sources import BLOCK, Box, Source, shares_memory

# The most digits with which every integer fits float64, int64, decimal128 and decimal256.
_FLOAT64_DIGITS = 15
_INT64_DIGITS = 18
_DECIMAL128_DIGITS = 38
_DECIMAL256_DIGITS = 76
# Arrow words an error for every value that fails a cast, so a cast that may fail takes few.
_TRIAL_VALUES = 2048


def value_type(arrow_type: Any) -> Any:
    """The type without dictionary or run-end encoding."""
    if pa.types.is_dictionary(arrow_type) or pa.types.is_run_end_encoded(arrow_type):
        return value_type(arrow_type.value_type)
    return arrow_type


def is_decimal(arrow_type: Any) -> bool:
    return bool(pa.types.is_decimal(value_type(arrow_type)))


def numpy_dtype(arrow_type: Any) -> DType | None:
    """The dtype that holds an Arrow type's values, or None if they are not numbers or times."""
    types = pa.types
    arrow_type = value_type(arrow_type)
    if types.is_boolean(arrow_type):
        return np.dtype(bool)
    if types.is_integer(arrow_type) or types.is_floating(arrow_type):
        kind = "i" if types.is_signed_integer(arrow_type) else "u"
        return np.dtype(f"{'f' if types.is_floating(arrow_type) else kind}{arrow_type.byte_width}")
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
        if pa.types.is_decimal(array.type) and stored == FLOAT64:
            # Through text, since Arrow's direct cast is not correctly rounded.
            array = array.cast(pa.string()).cast(pa.float64())
        elif pa.types.is_decimal(array.type):
            array = _as_integers(array, stored)
        held = stored if array.type.byte_width == stored.itemsize else INT32
        values = np.frombuffer(array.buffers()[1], held, size, array.offset * held.itemsize)
        return values if held == stored else values.astype(INT64).view(stored)


def plain_blocks(column: Any, size: int = BLOCK) -> Iterator[Any]:
    """Arrays of at most `size` values, without dictionary or run-end encoding."""
    for chunk in _chunks(column):
        for start in range(0, len(chunk), size):
            yield decoded(chunk.slice(start, size))


def _as_integers(decimals: Any, dtype: DType) -> Any:
    """Raises ArrowInvalid unless `dtype` holds every value exactly."""
    scale = decimals.type.scale
    # Arrow checks the range in the decimal's own width, and rescales in it without a check.
    if not 0 <= scale <= _DECIMAL128_DIGITS:
        decimals = decimals.cast(pa.decimal256(_DECIMAL256_DIGITS, max(scale, 0)))
    elif decimals.type.bit_width < 128:
        decimals = decimals.cast(pa.decimal128(_DECIMAL128_DIGITS, scale))
    return decimals.cast(pa.from_numpy_dtype(dtype))


def may_be_integers(decimal_type: Any) -> bool:
    """Whether a decimal type has no places, or room for integers that float64 would round."""
    if abs(decimal_type.scale) > _DECIMAL256_DIGITS:
        return False
    return bool(decimal_type.scale <= 0 or _integer_digits(decimal_type) > _FLOAT64_DIGITS)


def _integer_digits(decimal_type: Any) -> int:
    return int(decimal_type.precision - decimal_type.scale)


def integer_dtype(decimals: Any) -> DType | None:
    """The 64-bit integer type that holds all these decimals exactly, if there is one."""
    kind = value_type(decimals.type)
    if kind.scale <= 0 and _integer_digits(kind) <= _INT64_DIGITS:
        return INT64
    for dtype in (INT64, UINT64):
        try:
            for block in plain_blocks(decimals, _TRIAL_VALUES):
                _as_integers(block, dtype)
        except pa.ArrowInvalid:
            continue
        return dtype
    return None


def decimal_source(column: Any, name: str) -> Source:
    """Decimals with no places are integers. So are those with places, if float64 would round them.

    Integers that no dtype holds are objects, as they are in a list.
    """
    kind = value_type(column.type)
    dtype = integer_dtype(column) if may_be_integers(kind) else None
    if dtype is None and kind.scale <= 0:
        integers = [None if item is None else int(item) for item in column.to_pylist()]
        return from_objects(integers, (len(column),), name)
    if dtype is not None:
        source = ArrowSource(column, dtype)
        if kind.scale <= 0 or _exceeds_float64(source):
            return source
    return ArrowSource(column, FLOAT64)


def _exceeds_float64(integers: Source) -> bool:
    for start, stop in integers.spans():
        values, present = integers.read(start, stop)
        large = (values > EXACT_IN_FLOAT64) | (values < -EXACT_IN_FLOAT64)
        if (large if present is None else large & present).any():
            return True
    return False


def as_column(data: Any) -> Any:
    """A pandas column or any exporter of Arrow data, as an Arrow array or chunked array."""
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return data
    if hasattr(data, "__arrow_c_stream__") and not type(data).__module__.startswith("pandas"):
        return pa.chunked_array(data)
    return pa.array(data)
