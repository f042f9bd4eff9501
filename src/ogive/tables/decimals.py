"""Decimals in a table: integers where 64 bits hold them all, and otherwise float64.

Each block is read alone, so it takes the exact type if it can. `joined` then gives the column the
type that all its values call for, whichever way they were split.
"""

from __future__ import annotations

import dataclasses
import decimal
import functools
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from ogive.arrays.dtypes import EXACT_IN_FLOAT64, FLOAT64, Array, DType
from ogive.arrays.objects import from_objects
from ogive.arrays.sources import ArraySource, Source
from ogive.tables.column import Column, merge_columns

# Any decimal of this many digits comes back unchanged from float64.
FLOAT64_DIGITS = 15
# The parts of a column, by what their blocks held.
UNSCALED = "decimals with no places"
SCALED = "decimals with places"
ROUNDED = "decimals that were rounded"
PARTS = (UNSCALED, SCALED, ROUNDED)
_LONG_NUMBER = rf"[1-9](\.?\d){{{FLOAT64_DIGITS - 1}}}[\d.]*[1-9]"
_FRACTION = r"\.\d*[1-9]"
_SHORT_DECIMALS = decimal.Context(prec=FLOAT64_DIGITS, traps=[])


class Decimals(ArraySource):
    """A block's values, and the part of its column that it belongs to."""

    __slots__ = ("part_name",)

    def __init__(self, values: Array, present: Array | None, part_name: str) -> None:
        super().__init__(values, None if present is None else ~present)
        self.part_name = part_name


def arrow_decimals(column: Any) -> Decimals:
    from ogive.arrays import arrow

    kind = arrow.value_type(column.type)
    dtype = arrow.integer_dtype(column) if arrow.may_be_integers(kind) else None
    values, present = arrow.ArrowSource(column, dtype or FLOAT64).read(0, len(column))
    # No smaller value has too many digits, even if it uses every place.
    least_long = 10.0 ** (FLOAT64_DIGITS - max(kind.scale, 0))
    may_be_long = dtype is None and kind.scale > 0 and (np.abs(values) >= least_long).any()
    if may_be_long and any(map(_has_long_fractions, arrow.plain_blocks(column))):
        return Decimals(values, present, ROUNDED)
    return Decimals(values, present, SCALED if kind.scale > 0 else UNSCALED)


def _has_long_fractions(array: Any) -> bool:
    """Integers do not count here: whether they are rounded shows in the column's extremes."""
    import pyarrow as pa

    from ogive.tables import strings

    texts = strings.cast(strings.call("drop_null", array), pa.string())
    is_long = strings.matches(texts, _LONG_NUMBER)
    return bool(is_long.any() and (is_long & strings.matches(texts, _FRACTION)).any())


def object_decimals(items: Array, present: Array | None) -> Decimals:
    """Python's decimals, fractions, and integers too large for any dtype, with any other reals."""
    known = np.array([not _is_nan(item) for item in items], bool)
    present = known if present is None else present & known
    found = items[present]
    has_places = any(map(_has_places, found))
    part_name = SCALED if has_places else UNSCALED
    exact = None
    if found.size and all(map(_is_small_integer, found)):
        exact = from_objects([int(item) for item in found], found.shape, "source").array
    if exact is None or exact.dtype.kind == "O":
        exact = found.astype(FLOAT64)
        if any(map(_is_long_fraction, found)):
            part_name = ROUNDED
    values = np.zeros(items.size, exact.dtype)
    values[present] = exact
    return Decimals(values, present, part_name)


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


def joined(parts: Mapping[str, Column]) -> Column | None:
    """A column's decimals, if it has any. With places, they are floats if that loses nothing."""
    found = [parts[name] for name in PARTS if name in parts]
    if not found:
        return None
    column = functools.reduce(merge_columns, found)
    if SCALED in parts and _magnitude(column) <= EXACT_IN_FLOAT64:
        return as_floats(column)
    return column


def as_floats(column: Column) -> Column:
    if column.type != "integer" or column._numbers is None:
        return column
    return dataclasses.replace(column, type="float", _numbers=column._numbers.as_floats())


def in_dtype_of(column_dtype: DType | None, cells: Source) -> Source:
    """For a later pass: a block of integers as floats, if that is what its column came to be."""
    if isinstance(cells, Decimals) and column_dtype is not None and column_dtype.kind == "f":
        return ArraySource(cells.array.astype(FLOAT64, copy=False), cells.mask)
    return cells


def is_rounded(parts: Mapping[str, Column], column: Column) -> bool:
    """Whether the finished `column` holds decimals with more digits than it keeps."""
    if column.type != "float":
        return False
    magnitudes = [_magnitude(parts[name]) for name in PARTS if name in parts]
    return ROUNDED in parts or max(magnitudes, default=0) >= EXACT_IN_FLOAT64


def _magnitude(column: Column) -> int | float:
    totals = column._totals
    return max(-totals.low, totals.high, 0)
