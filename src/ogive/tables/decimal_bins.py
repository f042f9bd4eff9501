"""Bins whose edges are decimals, so that the numbers printed beside a count are its true edges.

A float stands for the shortest decimal that its dtype reads back as that float, which is how it
was written in a file, and how it prints.
"""

from __future__ import annotations

import decimal
import itertools
import math
import operator
import sys
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array, DType

# Enough to add any float64 to a half without rounding.
_EXACT = decimal.Context(prec=400)
# Rounding its edges changes a bin's width by at most this fraction.
_WIDTH_TOLERANCE = Decimal("0.001")
# Below this, every digit before the point is printed, and float64 holds them all.
LEAST_SCIENTIFIC = 10**15
_BEYOND_INTEGERS = 2**65

Number = int | float | np.number


def as_decimal(value: Number) -> Decimal:
    if isinstance(value, float | np.floating):
        return Decimal(np.format_float_scientific(value))
    return Decimal(int(value))


def rounded_edges(
    low: Decimal, high: Decimal, bins: int, *, digits: int, log: bool, keep_ends: bool
) -> list[Decimal]:
    """Edges of equal differences or ratios, rounded to `digits` digits, or more for narrow bins.

    The two ends are rounded outwards, unless they are kept.
    """
    with decimal.localcontext(_EXACT):
        if low == high:
            low, high = _around(low, log)
        if log:
            ratio = (high / low) ** (Decimal(1) / bins)
            exact = list(itertools.accumulate([ratio] * bins, operator.mul, initial=low))
            units = [_last_place(edge, edge - edge / ratio, digits) for edge in exact]
        else:
            exact = [low + (high - low) * index / bins for index in range(bins + 1)]
            units = [_last_place(max(-low, high), (high - low) / bins, digits)] * len(exact)
        edges = [edge.quantize(unit) for edge, unit in zip(exact, units, strict=True)]
        edges[0] = _rounded_end(low, units[0], decimal.ROUND_FLOOR, keep_ends)
        edges[-1] = _rounded_end(high, units[-1], decimal.ROUND_CEILING, keep_ends)
    return edges


def _around(value: Decimal, log: bool) -> tuple[Decimal, Decimal]:
    """A range for a column that has only one value."""
    if not log:
        return value - Decimal("0.5"), value + Decimal("0.5")
    return (value, value * 2) if value < sys.float_info.max / 2 else (value / 2, value)


def _last_place(size: Decimal, width: Decimal, digits: int) -> Decimal:
    """The power of ten to round an edge to."""
    exponent = min(size.adjusted() + 1 - digits, (width * _WIDTH_TOLERANCE).adjusted())
    if size < LEAST_SCIENTIFIC:
        exponent = min(exponent, 0)
    return Decimal(1).scaleb(exponent)


def _rounded_end(end: Decimal, unit: Decimal, rounding: str, keep: bool) -> Decimal:
    rounded = end.quantize(unit, rounding)
    return end if keep or math.isinf(rounded) else rounded


def plain_edge(edge: Decimal, *, integers: bool) -> int | float:
    """The nearest float, or for a column of integers, an integer if floats could not hold it."""
    if integers and LEAST_SCIENTIFIC <= edge.copy_abs() <= _BEYOND_INTEGERS:
        return round(edge)
    return float(edge) + 0.0  # without a sign on zero


def is_increasing(edges: Sequence[Decimal]) -> bool:
    return all(low < high for low, high in itertools.pairwise(edges))


def thresholds(edges: Sequence[Decimal], dtype: DType) -> Array:
    """The least value of `dtype` in each bin, and then the least above the last, closed bin.

    Those that would be above every integer of the dtype are left out.
    """
    if dtype.kind == "f":
        least = [_least_float(edge, dtype, inclusive=True) for edge in edges[:-1]]
        least.append(_least_float(edges[-1], dtype, inclusive=False))
        # A float that is exactly on one edge is past all those before, whatever it prints as.
        return np.minimum.accumulate(np.array(least[::-1], FLOAT64))[::-1]
    limits = np.iinfo(np.uint64 if dtype.kind == "u" else np.int64)
    integers = [*map(math.ceil, edges[:-1]), math.floor(edges[-1]) + 1]
    return np.array([max(n, limits.min) for n in integers if n <= limits.max], limits.dtype)


def _least_float(edge: Decimal, dtype: DType, *, inclusive: bool) -> float:
    """The least float whose decimal is above the edge, or with `inclusive`, on it.

    A float that equals the edge is on it too, though float16's 0.015625 prints as 0.01563.
    """
    infinity = dtype.type(math.inf)
    with np.errstate(over="ignore", under="ignore"):
        # The edge is rounded twice on its way to the dtype, so the search starts one float lower.
        value = np.nextafter(dtype.type(float(edge)), -infinity)
        while True:
            printed = as_decimal(value)
            is_on_edge = edge in (printed, Decimal(float(value)))
            if inclusive if is_on_edge else printed > edge:
                return float(value)
            value = np.nextafter(value, infinity)
