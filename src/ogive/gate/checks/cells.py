"""Cells that hold no ordinary value: missing ones, strays and infinities."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.gate.history import named, recalled
from ogive.gate.profile import Period, Profile
from ogive.gate.variation import SMALL_EFFECT, Strictness, angle, angles, matters
from ogive.gate.words import percentage

# Columns go missing together if the gap between them varies this much less than each does.
_CLOSENESS = 4
_FEWEST_FOR_COMPANIONS = 7


def missing(new: Profile, past: Sequence[Profile], strictness: Strictness) -> str | None:
    return _moved("missing", lambda each: each.column.missing, new, past, strictness)


def strays(new: Profile, past: Sequence[Profile], strictness: Strictness) -> str | None:
    if not new.column.strays:
        return None
    return _moved("of another type", lambda each: each.column.strays, new, past, strictness)


def infinite(new: Profile, past: Sequence[Profile], strictness: Strictness) -> str | None:
    if not new.column.infinities:
        return None
    return _moved("infinite", lambda each: each.column.infinities, new, past, strictness)


def _moved(
    what: str,
    count: Callable[[Profile], int],
    new: Profile,
    past: Sequence[Profile],
    strictness: Strictness,
) -> str | None:
    """What never happened before matters however rare it is, and so does losing every value."""
    fraction = count(new) / new.cells
    sizes = np.array([each.cells for each in past], float)
    fractions = np.array([count(each) for each in past]) / sizes
    usual = float(np.median(fractions))
    if fraction == usual:
        return None
    pooled = float(fractions @ sizes / sizes.sum())
    if not strictness.is_beyond_chance(fraction, new.cells, pooled, sizes.sum()):
        return None
    is_unheard_of = not fractions.any() or (
        fraction == 1 and strictness.is_beyond_chance(1, new.cells, fractions.max(), sizes.sum())
    )
    if not is_unheard_of and not (
        matters(fraction, usual)
        and strictness.is_odd_fraction(fraction, new.cells, fractions, sizes)
    ):
        return None
    before = recalled(fractions, percentage, fraction)
    return f"{percentage(fraction)} of rows ({count(new):,}) are {what}; it was {before}"


def missing_alone(
    name: str, new: Period, past: Sequence[Period], strictness: Strictness
) -> str | None:
    """Where missing values vary widely, the columns that go missing together set a closer limit."""
    if len(past) < _FEWEST_FOR_COMPANIONS or any(name not in each.columns for each in past):
        return None
    column = new.columns[name]
    own = np.array([each.columns[name].missing for each in past])
    if not matters(own.min(), own.max()):
        return None
    companions = _companions(name, own, new, past)
    if not companions:
        return None
    # With one companion, either may be the cause, and the one that lost values is named.
    if len(companions) == 1 and column.missing < new.columns[next(iter(companions))].missing:
        return None
    sizes = np.array([each.rows for each in past], float)
    for other, theirs in companions.items():
        gap = column.missing - new.columns[other].missing
        # The rows that lack only one of the two are at least the gap between their fractions.
        gaps = np.maximum(np.sign(gap) * (own - theirs), 0)
        usual = float(gaps @ sizes / sizes.sum())
        if abs(gap) <= usual or not matters(abs(gap), usual):
            return None
        if not strictness.is_beyond_chance(abs(gap), new.rows, usual, sizes.sum()):
            return None
        if not strictness.is_odd(angle(abs(gap)), angles(gaps), SMALL_EFFECT / 2):
            return None
    closest = next(iter(companions))
    return (
        f"{percentage(column.missing)} of rows are missing, but "
        f"{percentage(new.columns[closest].missing)} in {closest}; the two went missing together "
        f"in {named(len(past))}"
    )


def _companions(name: str, own: Array, new: Period, past: Sequence[Period]) -> dict[str, Array]:
    """Each one's missing fractions, the closest first."""
    own_angles = angles(own)
    found = []
    for other in new.columns:
        if other == name or any(other not in each.columns for each in past):
            continue
        theirs = np.array([each.columns[other].missing for each in past])
        spread = float(np.std(own_angles - angles(theirs)))
        if spread * _CLOSENESS < own_angles.std():
            found.append((spread, other, theirs))
    return {other: theirs for _, other, theirs in sorted(found, key=lambda each: each[0])}
