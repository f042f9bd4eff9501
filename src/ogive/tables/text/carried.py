"""Types for CSV columns that are only carried along: numbers if no cell loses by it, else text."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ogive.tables.text.cells import MISSING

_INTEGER = r"^(0|-?[1-9]\d*)$"
# 007, +1 and 12E3 are likely codes, and float64 keeps 15 whole digits or 17 in all.
_FLOAT = r"^-?((0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d\d?)?|(e|[eE][-+])\d\d?)?|inf)$"
_TOO_PRECISE = r"^-?[0.]*[1-9](\.?\d){17,}"
# From the narrowest, which a column has while all its cells are missing.
TYPES = (pa.null(), pa.int64(), pa.float64(), pa.string())


def type_for(text: Any) -> tuple[bool, ...]:
    """Which of `TYPES` can hold every one of these cells."""
    cells = pc.unique(_without_missing(text)).drop_null()
    if not len(cells):
        return True, True, True, True
    integers = _all_match(cells, _INTEGER)
    if integers:
        try:
            cells.cast(pa.int64())
        except pa.ArrowInvalid:
            integers = False
    floats = (
        _all_match(cells, _FLOAT)
        and not pc.any(pc.match_substring_regex(cells, _TOO_PRECISE)).as_py()
    )
    return False, integers, floats, True


def converted(text: Any, kind: Any) -> Any:
    """The cells as numbers of that type, or else as they were written, with null for the empty."""
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return _without_missing(text).cast(kind)
    return pc.if_else(pc.equal(text, ""), None, text)


def _without_missing(text: Any) -> Any:
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def _all_match(cells: Any, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())
