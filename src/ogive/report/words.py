"""Numbers and times, written for people."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ogive._support.wording import percent
from ogive.arrays.plain import seconds

_DURATION_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "us"))


def digits_to_tell_apart(low: Any, high: Any) -> int:
    """How many significant digits show the differences among values in this range."""
    if isinstance(low, np.generic):
        if low.dtype.kind not in "fiu":
            return 4
        low = low.item()
        high = high.item()
    span = high - low
    if not 0 < span < math.inf:
        return 8
    size = max(abs(low), abs(high))
    return min(max(4, 4 + round(math.log10(size / span))), 17)


def value_text(value: Any, digits: int = 4) -> str:
    """Integers and datetimes in full, and other values to `digits` significant digits."""
    if isinstance(value, float):
        return _float_text(float(value), digits)
    if value != value:
        return "-"
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, np.timedelta64):
        length = seconds(value)
        size, name = next((u for u in _DURATION_UNITS if abs(length) >= u[0]), (1e-9, "ns"))
        return f"{_float_text(length / size, digits)} {name}" if length else "0 s"
    if isinstance(value, (int, np.integer)):
        return _grouped(f"{int(value):,}")
    if isinstance(value, np.datetime64):
        day, _, time = str(value).partition("T")
        return str(np.datetime_as_string(value, unit="auto")) if time.strip("0:.") else day
    if isinstance(value, np.float32):
        return _float_text(float(str(value)), digits)  # the digits that float32 really has
    return _float_text(float(value), digits)


def _float_text(value: float, digits: int) -> str:
    if -999 < value < 999:
        return f"{value:.{digits}g}"
    if value != value:
        return "-"
    if 10.0**digits <= abs(value) < 1e15:
        return _grouped(f"{value:,.0f}")
    return _grouped(f"{value:,.{digits}g}")


def _grouped(text: str) -> str:
    """Leave four-digit numbers, which are often years and codes, without a separator."""
    if "," in text and len(text.lstrip("-").partition(".")[0]) == len("1,000"):
        return text.replace(",", "")
    return text


def tails_text(below: float, above: float) -> str:
    """Words for the fractions that a chart leaves out."""
    parts = []
    if below > 0:
        parts.append(f"{percent(below)} below")
    if above > 0:
        parts.append(f"{percent(above)} above")
    return ", ".join(parts)


def percent_text(fraction: float) -> str:
    """In at most four characters. Only none is 0%, and only all is 100%."""
    if fraction <= 0 or fraction >= 1:
        return "0%" if fraction <= 0 else "100%"
    if fraction < 0.001:
        return "<.1%"
    if fraction > 0.99:
        return ">99%"
    return f"{fraction:.1%}" if fraction < 0.0995 else f"{fraction:.0%}"


def percent_at_least(fraction: float) -> str:
    """A bound as a percentage of two digits, rounded up so that it stays a bound."""
    step = 10.0 ** (math.floor(math.log10(max(100 * fraction, 1e-12))) - 1)
    return f"{math.ceil(100 * fraction / step) * step:.2g}%"


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[:longest] + "..."
