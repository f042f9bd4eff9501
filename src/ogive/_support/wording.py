"""Counts, lists and users' text, as messages write them."""

from __future__ import annotations

from collections.abc import Iterable

_LEAST_LIKENESS = 0.7
_LONGEST_COMPARED = 200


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


def no_column(name: str, held: Iterable[str], where: str = "") -> str:
    """The message for a name that none of these columns has. `where` follows the name."""
    names = list(held)
    message = f"there is no column {name!r}{where}; "
    if (nearest := _nearest(str(name), names)) is not None:
        return f"{message}did you mean {nearest!r}? There are {listed(names)}"
    return f"{message}there are {listed(names)}"


def _nearest(name: str, names: Iterable[str]) -> str | None:
    """The one that differs least, if it is close. Case and padding make no difference."""
    import difflib

    # The time that a comparison takes grows with the square of the length.
    folded = {each.strip().casefold()[:_LONGEST_COMPARED]: each for each in names}
    typed = name.strip().casefold()[:_LONGEST_COMPARED]
    close = difflib.get_close_matches(typed, folded, 1, _LEAST_LIKENESS)
    return folded[close[0]] if close else None
