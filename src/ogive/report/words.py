"""Numbers, times and users' text, written for a terminal."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ogive.arrays.plain import seconds

_DURATION_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "us"))


def digits_to_tell_apart(low: float, high: float) -> int:
    """How many significant digits show the differences among values in this range."""
    size, span = max(abs(low), abs(high)), high - low
    if not 0 < span < math.inf:
        return 8
    return min(max(4, 4 + round(math.log10(size / span))), 17)


def value_text(value: Any, digits: int = 4) -> str:
    """Integers and datetimes in full, and other values to `digits` significant digits."""
    if value != value:
        return "-"
    if isinstance(value, np.datetime64):
        day, _, time = str(value).partition("T")
        return str(np.datetime_as_string(value, unit="auto")) if time.strip("0:.") else day
    if isinstance(value, np.timedelta64):
        length = seconds(value)
        size, name = next((u for u in _DURATION_UNITS if abs(length) >= u[0]), (1e-9, "ns"))
        return f"{value_text(length / size, digits)} {name}" if length else "0 s"
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        return _grouped(f"{value:,}")
    if isinstance(value, np.float32):
        value = float(str(value))  # the digits that float32 really has
    if 10.0**digits <= abs(value) < 1e15:
        return _grouped(f"{value:,.0f}")
    return _grouped(f"{value:,.{digits}g}")


def _grouped(text: str) -> str:
    """Leave four-digit numbers, which are often years and codes, without a separator."""
    return text.replace(",", "") if len(text.lstrip("-").partition(".")[0]) == 5 else text
