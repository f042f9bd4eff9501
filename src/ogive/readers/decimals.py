"""Decimals in a table: integers where 64 bits hold them all, and otherwise float64.

Each batch is read alone, so it takes the exact type if it can. Its part records what it held, so
that the column gets the type that all its values call for, whichever way they were split.
"""

from __future__ import annotations

import decimal
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.objects import from_objects
from ogive.arrays.sources import ArraySource
from ogive.readers.batches import ColumnBatch
from ogive.readers.parts import ROUNDED, SCALED, UNSCALED

if TYPE_CHECKING:
    import pyarrow as pa

# Any decimal of this many digits comes back unchanged from float64.
FLOAT64_DIGITS = 15
_LONG_NUMBER = rf"[1-9](\.?\d){{{FLOAT64_DIGITS - 1}}}[\d.]*[1-9]"
_FRACTION = r"\.\d*[1-9]"
_SHORT_DECIMALS = decimal.Context(prec=FLOAT64_DIGITS, traps=[])


def _in_part(part: str, values: Array, present: Array | None) -> ColumnBatch:
    return ColumnBatch(
        values.size, {part: ArraySource(values, None if present is None else ~present)}
    )


def arrow_decimals(column: pa.ChunkedArray) -> ColumnBatch:
    from ogive.arrays import arrow

    kind = arrow.value_type(column.type)
    dtype = arrow.integer_dtype(column) if arrow.may_be_integers(kind) else None
    values, present = arrow.ArrowSource(column, dtype or FLOAT64).read(0, len(column))
    # No smaller value has too many digits, even if it uses every place.
    least_long = 10.0 ** (FLOAT64_DIGITS - max(kind.scale, 0))
    may_be_long = dtype is None and kind.scale > 0 and (np.abs(values) >= least_long).any()
    if may_be_long and any(map(_has_long_fractions, arrow.plain_blocks(column))):
        return _in_part(ROUNDED, values, present)
    return _in_part(SCALED if kind.scale > 0 else UNSCALED, values, present)


def _has_long_fractions(array: pa.Array) -> bool:
    """Integers do not count here: whether they are rounded shows in the column's extremes."""
    import pyarrow as pa

    from ogive.readers import strings

    texts = strings.cast(strings.call("drop_null", array), pa.string())
    is_long = strings.matches(texts, _LONG_NUMBER)
    return bool(is_long.any() and (is_long & strings.matches(texts, _FRACTION)).any())


def object_decimals(items: Array, present: Array | None) -> ColumnBatch:
    """Python's decimals, fractions, and integers too large for any dtype, with any other reals."""
    known = np.array([not _is_nan(item) for item in items], bool)
    present = known if present is None else present & known
    found = items[present]
    has_places = any(map(_has_places, found))
    part = SCALED if has_places else UNSCALED
    exact = None
    if found.size and all(map(_is_small_integer, found)):
        exact = from_objects([int(item) for item in found], found.shape, "source").array
    if exact is None or exact.dtype.kind == "O":
        exact = found.astype(FLOAT64)
        if any(map(_is_long_fraction, found)):
            part = ROUNDED
    values = np.zeros(items.size, exact.dtype)
    values[present] = exact
    return _in_part(part, values, present)


def _is_nan(item: Any) -> bool:
    return isinstance(item, decimal.Decimal) and item.is_nan()


def _has_places(item: Any) -> bool:
    if isinstance(item, decimal.Decimal):
        return not item.is_finite() or int(item.as_tuple().exponent) < 0
    return not isinstance(item, numbers.Integral)


def _is_small_integer(item: Any) -> bool:
    return bool(-(2**64) < item < 2**64 and item == int(item))


def _is_long_fraction(item: Any) -> bool:
    if not isinstance(item, decimal.Decimal):
        return False
    return _SHORT_DECIMALS.plus(item) != item and item.to_integral_value() != item
