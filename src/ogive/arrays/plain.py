"""Values of any dtype as plain data that strict JSON can hold."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ogive.arrays.exact import ATTOSECONDS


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
