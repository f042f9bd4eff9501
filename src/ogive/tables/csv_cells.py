"""What the cells of a CSV column mean, where Arrow's own guess would mislead."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from ogive.arrays import arrow, kernels
from ogive.arrays.counting import read_block
from ogive.arrays.dtypes import FLOAT64, INT64

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "-nan", "<NA>"]
NUMBER = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)\s*", re.I | re.A)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d[\d:.]*(Z|[-+][\d:]+)?)?", re.A)
# Digits among separators, signs and currencies: a number or a date in some other spelling.
_FORMATTED = re.compile(r"[\W_]*\d[\d\W_]*")
_CELLS_TO_JUDGE = 32


def corrected(column: Any, reparse: Callable[[Any], Any], has_hex: bool) -> Any:
    """The column in a better type, if there is one. `reparse` reads it again as a given type."""
    kind, candidates = column.type, []
    if pa.types.is_time(kind):
        return column.cast(pa.string())  # 12:30 may be a time of day, or minutes and seconds
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        # Arrow takes any fraction of a second for nanoseconds, which end in the year 2262.
        with contextlib.suppress(pa.ArrowInvalid):
            return column.cast(pa.timestamp("us", kind.tz))
    elif pa.types.is_string(kind) and _mostly(_TIMESTAMP, _first_cells(column)):
        candidates = [pa.timestamp("us"), pa.timestamp("us", "UTC")]
    elif _may_be_unsigned(column, has_hex):
        candidates = [pa.uint64()]
    for candidate in candidates:
        with contextlib.suppress(pa.ArrowInvalid):
            return reparse(candidate)
    return column


def _may_be_unsigned(column: Any, has_hex: bool) -> bool:
    """From 2**63 up, Arrow makes floats of decimal integers, and wraps hexadecimal ones."""
    if pa.types.is_floating(column.type):
        return _extremes(column, FLOAT64)[1] >= 2.0**63
    return has_hex and pa.types.is_integer(column.type) and _extremes(column, INT64)[0] < 0


def _extremes(column: Any, dtype: Any) -> tuple[float, float, int]:
    values, _, _ = read_block(arrow.ArrowSource(column, dtype), None, 0, len(column))
    return kernels.extremes(values)


def find_stray(column: Any) -> str | None:
    """If a text column starts out as mostly numbers or dates, what kept it from being read so."""
    first = _first_cells(column)
    for pattern, kind in ((NUMBER, "numbers"), (_TIMESTAMP, "dates")):
        if _mostly(pattern, first):
            stray = next((cell for cell in _cells(column) if not pattern.fullmatch(cell)), None)
            if stray is None:
                return f"{kind} that are not valid, or mix times with and without a zone"
            return f"the value {stray[:40]!r} among its {kind}"
    if _mostly(_FORMATTED, first):
        example = next((cell for cell in first if not NUMBER.fullmatch(cell)), first[0])
        return f"values such as {example[:40]!r}, which are not plain numbers or ISO dates"
    return None


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell[:100])) for cell in cells) > len(cells)


def _first_cells(column: Any) -> list[str]:
    return list(_cells(column.slice(0, _CELLS_TO_JUDGE)))


def _cells(column: Any) -> Iterator[str]:
    for start in range(0, len(column), 1024):
        for chunk in column.slice(start, 1024).chunks:
            for cell in chunk.view(pa.binary()).to_pylist():
                if cell is not None:
                    yield cell.decode(errors="replace")
