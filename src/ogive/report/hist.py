"""The labels of the bins of `ogive hist`."""

from __future__ import annotations

import itertools
import math
from decimal import Decimal
from typing import Any

import numpy as np

from ogive.arrays.dtypes import Array, is_time
from ogive.arrays.exact import ATTOSECONDS
from ogive.report.words import value_text
from ogive.tables.decimal_bins import LEAST_SCIENTIFIC, as_decimal

_LEAST_PLAIN = 1e-4


def bin_labels(edges: Array, plain_edges: list[Any]) -> list[str]:
    """A label for each bin. All are equally long."""
    texts = [edge_text(edge) for edge in plain_edges]
    size = max(map(len, texts))
    texts = [text.rjust(size) for text in texts]
    if is_time(edges.dtype):
        return [f"from {low}" for low in texts[:-1]]
    if edges.dtype.kind == "i" and (np.diff(edges) == 1).all():
        return texts[:-1]
    return [f"{low} to {high}" for low, high in itertools.pairwise(texts)]


def count_text(weight: float) -> str:
    return f"{weight:,.0f}" if weight == int(weight) else value_text(weight)


def edge_text(edge: Any) -> str:
    """The edge without any rounding, since the counts go by it."""
    if isinstance(edge, float) and math.isfinite(edge):
        if edge and not _LEAST_PLAIN <= abs(edge) < LEAST_SCIENTIFIC:
            return np.format_float_scientific(edge, trim="-")
        return _plain_text(as_decimal(edge))
    if isinstance(edge, np.timedelta64):
        return _duration_text(edge)
    return value_text(edge)


def _plain_text(number: Decimal) -> str:
    integer, _, fraction = f"{number.copy_abs():f}".partition(".")
    sign = "-" if number < 0 else ""
    return f"{sign}{value_text(int(integer))}.{fraction.rstrip('0')}".removesuffix(".")


def _duration_text(duration: np.timedelta64) -> str:
    """As "1 h 20 min", where a decimal number of hours would never end."""
    unit, count = np.datetime_data(duration.dtype)
    attoseconds = int(duration.astype(np.int64)) * count * ATTOSECONDS.get(unit, ATTOSECONDS["s"])
    parts = []
    rest = abs(attoseconds)
    for unit, name in (("D", "d"), ("h", "h"), ("m", "min")):
        number, rest = divmod(rest, ATTOSECONDS[unit])
        if number:
            parts.append(f"{value_text(number)} {name}")
    if rest:
        unit = "s"
        if not parts:
            unit = next((each for each in ("s", "ms", "us") if rest >= ATTOSECONDS[each]), "ns")
        parts.append(f"{_plain_text(Decimal(rest) / ATTOSECONDS[unit])} {unit}")
    sign = "-" if attoseconds < 0 else ""
    return sign + (" ".join(parts) or "0 s")
