"""Counts, lists and users' text, as messages write them."""

from __future__ import annotations

from collections.abc import Iterable


def printable(text: str) -> str:
    """The text with control characters written out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def percent(fraction: float) -> str:
    return "<0.1%" if fraction < 0.001 else f"{fraction:.1%}"


def listed(names: Iterable[str], most: int = 20) -> str:
    """Names for a message."""
    shown = [repr(name[:60]) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest if shown else "none"
