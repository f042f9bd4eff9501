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


class Companions:
    """Where missing values vary widely, the columns that go missing together set a closer limit."""

    def __init__(self, new: Period, past: Sequence[Period]) -> None:
        self._new = new
        self._sizes = np.array([each.rows for each in past], float)
        self._before: dict[str, Array] = {}
        for name in new.columns if len(past) >= _FEWEST_FOR_COMPANIONS else ():
            if all(name in each.columns for each in past):
                fractions = np.array([each.columns[name].missing for each in past])
                if fractions.any():
                    self._before[name] = fractions
        self._names = list(self._before)
        self._angles = angles(np.array(list(self._before.values())))

    def missing_alone(self, name: str, strictness: Strictness) -> str | None:
        own = self._before.get(name)
        if own is None or not matters(own.min(), own.max()):
            return None
        companions = self._of(name)
        if not companions or not all(self._has_parted(name, c, strictness) for c in companions):
            return None
        closest = companions[0]
        now, theirs = (self._new.columns[each].missing for each in (name, closest))
        # With one companion, either may be the cause, and the one that lost values is named.
        if len(companions) == 1 and now < theirs:
            return None
        return (
            f"{percentage(now)} of rows are missing, but {percentage(theirs)} in {closest}; the "
            f"two went missing together in {named(own.size)}"
        )

    def _of(self, name: str) -> list[str]:
        """The closest first."""
        own = angles(self._before[name])
        spreads = np.std(self._angles - own, axis=1)
        close = np.flatnonzero(spreads * _CLOSENESS < own.std())
        names = (self._names[at] for at in close[np.argsort(spreads[close], kind="stable")])
        return [other for other in names if other != name]

    def _has_parted(self, name: str, other: str, strictness: Strictness) -> bool:
        """The rows that lack only one of the two are at least the gap between their fractions."""
        signed = self._new.columns[name].missing - self._new.columns[other].missing
        gap = abs(signed)
        gaps = np.maximum(np.sign(signed) * (self._before[name] - self._before[other]), 0)
        rows = self._sizes.sum()
        usual = float(gaps @ self._sizes / rows)
        return (
            gap > usual
            and matters(gap, usual)
            and strictness.is_beyond_chance(gap, self._new.rows, usual, rows)
            and strictness.is_odd(angle(gap), angles(gaps), SMALL_EFFECT / 2)
        )
