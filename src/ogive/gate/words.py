"""Values and fractions, as the messages of failures write them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ogive.gate.profile import Profile
from ogive.readers.parts import TEXT
from ogive.tables.far_values import spelled

_MOST_NAMED = 3
_LONGEST_TEXT = 60
_LATEST_SECOND = 9e18


def percentage(fraction: float) -> str:
    """Two digits, but only none is 0%, and only all is 100%."""
    if 0.995 <= fraction < 1 - 1e-9:
        return "over 99%"
    digits = np.format_float_positional(100 * fraction, 2, fractional=False, trim="-")
    return f"{digits}%"


def position_text(position: float, kind: str) -> str:
    """Undoes `positions_of`."""
    if kind == "datetime":
        return spelled(
            np.datetime64(round(min(max(position, -_LATEST_SECOND), _LATEST_SECOND)), "s")
        )
    if kind == "duration":
        return f"{position:,.6g} s"
    if kind == "boolean":
        return "true" if position else "false"
    return (
        f"{position:.0f}" if position.is_integer() and abs(position) < 2**53 else f"{position:.6g}"
    )


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "...")


def value_text(key: float, holders: Sequence[Profile]) -> str:
    """The value that has this key in a tally, as any of these columns spells it."""
    kind = holders[0].kind
    if kind != TEXT:
        return position_text(float(key), kind)
    for holder in holders:
        if int(key) in holder.spellings:
            return quoted(holder.spellings[int(key)])
    return "a concealed value"


def values_text(keys: Sequence[float], holders: Sequence[Profile]) -> str:
    """The first few that can be spelled, and how many more there are."""
    if holders[0].kind == TEXT:
        shown = [key for key in keys if any(int(key) in each.spellings for each in holders)]
    else:
        shown = list(keys)
    names = [value_text(key, holders) for key in shown[:_MOST_NAMED]]
    if not names:
        return "a concealed value" if len(keys) == 1 else f"{len(keys):,} concealed values"
    if len(keys) > len(names):
        names.append(f"{len(keys) - len(names):,} more")
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
