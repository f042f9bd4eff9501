"""Columns as plain data that strict JSON can hold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ogive.arrays.exact import ATTOSECONDS
from ogive.tables.column import Column


def seconds(duration: Any) -> int | float:
    """A NumPy duration in seconds; one without a unit is left as a count."""
    unit, count = np.datetime_data(duration.dtype)
    tick = Fraction(ATTOSECONDS.get(unit, ATTOSECONDS["s"]) * count, ATTOSECONDS["s"])
    length = int(duration.astype(np.int64)) * tick
    return int(length) if length.denominator == 1 else float(length)


def plain_value(value: Any) -> Any:
    """A number, or ISO 8601 text for a datetime, or seconds for a duration.

    NaN is None, and the infinities are "Infinity" and "-Infinity".
    """
    if value != value:
        return None
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, np.timedelta64):
        return seconds(value)
    if not isinstance(value, float | np.floating):
        return int(value)
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return float(value)


def plain_column(column: Column, quantiles: Sequence[float], most: int = 10) -> dict[str, Any]:
    plain: dict[str, Any] = {
        "name": column.name,
        "type": column.type,
        "count": column.count,
        "missing": column.missing,
    }
    if column.strays:
        plain["strays"] = column.strays
    if column._frequent is not None:
        from ogive.tables.frequent import whole

        plain["frequent"] = {
            "values": [{"value": text, "count": count} for text, count in column.frequent(most)],
            "exact": not column.frequent_error,
            "error": whole(column.frequent_error),
        }
    numbers = column._numbers
    if numbers is None:
        return plain
    counts, edges = numbers.histogram.to_numpy()
    if not numbers.totals.has_finite:
        counts, edges = counts[:0], edges[:0]
    keys = [np.format_float_positional(q, trim="-") for q in quantiles]
    found = column.quantile(quantiles)
    lower, upper = column.quantile_bounds(quantiles)
    return plain | {
        "infinities": column.infinities,
        "total_weight": numbers.totals.weight,
        **{name: plain_value(getattr(column, name)) for name in ("min", "max", "mean", "std")},
        "rank_error": column.rank_error,
        "quantiles": {key: plain_value(value) for key, value in zip(keys, found, strict=True)},
        "quantile_bounds": {
            key: [plain_value(low), plain_value(high)]
            for key, low, high in zip(keys, lower, upper, strict=True)
        },
        "histogram": {
            "edges": [plain_value(edge) for edge in edges],
            "counts": counts.tolist(),
            "exact": numbers.exact_histogram,
        },
    }
