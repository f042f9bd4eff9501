"""What standard output can show. Rich could say, but is slow to import."""

import os
import sys

_DEFAULT_WIDTH = 80
_STANDARD_DESCRIPTORS = (0, 1, 2)


def encoding() -> str:
    """A stream in memory has none, and takes any text."""
    name: str | None = getattr(sys.stdout, "encoding", None)
    return (name or "utf-8").lower()


def width() -> int:
    """`COLUMNS`, or the width of the terminal that any standard stream is on, as under a pager."""
    columns = os.environ.get("COLUMNS", "")
    if columns.isdecimal() and int(columns) > 0:
        return int(columns)
    if _is_terminal() and _is_dumb():
        return _DEFAULT_WIDTH
    for descriptor in _STANDARD_DESCRIPTORS:
        if os.isatty(descriptor):
            # A pseudo-terminal whose size was never set gives 0.
            return os.get_terminal_size(descriptor).columns or _DEFAULT_WIDTH
    return _DEFAULT_WIDTH


def has_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return _is_terminal() and not _is_dumb()


def _is_terminal() -> bool:
    """Rich, which draws the progress bar, obeys the same variables."""
    compatible = os.environ.get("TTY_COMPATIBLE")
    if compatible in ("0", "1"):
        return compatible == "1"
    if "FORCE_COLOR" in os.environ:
        return os.environ["FORCE_COLOR"] != ""
    return sys.stdout is not None and sys.stdout.isatty()


def _is_dumb() -> bool:
    return os.environ.get("TERM", "").lower() in ("dumb", "unknown")
