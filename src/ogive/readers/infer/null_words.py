"""The words that may stand for no value."""

from __future__ import annotations

# As programs write them. Without quotes they are missing in any column.
USUAL = ("N/A", "n/a", "#N/A", "null", "NULL", "NaN", "nan", "-NaN", "-nan", "<NA>", "NaT", "\\N")
# The same, but that it is also Namibia. No other spelling starts with a NUL, which is trimmed.
NA = "NA"
BARE_NA = "\0" + NA
# In any case, with quotes or without, these are missing among numbers, dates and booleans.
AMONG_VALUES = frozenset(word.lower() for word in (*USUAL, NA, "None", "-", ".."))
HINTED = [word.encode() for word in (*sorted(AMONG_VALUES), BARE_NA.lower())]


def is_missing(text: str) -> bool:
    """Whether it would be, among numbers."""
    text = text.strip()
    return not text or text.lower() in AMONG_VALUES
