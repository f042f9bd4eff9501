"""What is shown of how far one column has moved."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ogive._support.wording import percent, printable
from ogive.arrays.dtypes import is_time
from ogive.report.bars import Bars, bars_like, chart_bars
from ogive.report.view import FrequentView, Labelled, is_concealed
from ogive.report.words import percent_text, shortened, value_text
from ogive.tables.glance import weights_of

if TYPE_CHECKING:
    from ogive.distributions.sketch import QuantileSketch
    from ogive.tables.column import Column
    from ogive.tables.comparison import Shift

_MOST_FREQUENT = 10
_LONGEST_VALUE = 30


class ShiftView:
    """How far one column has moved; see `Shift`."""

    def __init__(self, shift: Shift) -> None:
        self._sides = [side for side in (shift.first, shift.second) if side is not None]
        self.name = shift.name
        self.type = self._sides[0].type
        self.is_text = shift.is_text
        self.distance = shift.distance
        self.bounds = shift.bounds
        self.psi = shift.psi
        self.missing = shift.missing
        self.missing_change = shift.missing_change
        self.problem = shift.problem
        self.sampling = shift.sampling
        self.excess = shift.excess
        self._before_and_after = (shift.first, shift.second)

    def sides(self) -> list[dict[str, Any] | None]:
        """The figures before and after, with values in their own dtypes."""
        return [None if side is None else _figures(side) for side in self._before_and_after]

    def changes(self) -> list[Labelled]:
        """Each of those, as "before to after" where it has changed."""
        before, after = self.sides()
        if before is None or after is None or self.problem:
            return []
        found = []
        for key in ("min", "median", "mean", "max", "distinct"):
            if before.get(key) is None or after.get(key) is None:
                continue
            if key == "mean" and self.type == "datetime":
                continue
            if key != "distinct" or self.is_text:
                found.append((key, _change_text(before[key], after[key])))
        return found + self._most_moved()

    def _most_moved(self) -> list[Labelled]:
        """Of the commonest texts."""
        if not (sides := self.frequent()) or not sides[0].counts:
            return []
        fractions = {
            value: [side.counts[value] / side.total_weight for side in sides]
            for value in sides[0].counts
        }
        value = max(fractions, key=lambda each: abs(fractions[each][1] - fractions[each][0]))
        before, after = map(percent_text, fractions[value])
        if before == after:
            return []
        return [(printable(repr(shortened(value, _LONGEST_VALUE))), f"{before} to {after}")]

    def labelled_figures(self) -> list[Labelled]:
        found = []
        if self.distance is not None and self.bounds is not None:
            label = "variation" if self.is_text else "KS"
            found.append((label, f"{self.distance:.4f}{_bounds_text(*self.bounds)}"))
        if self.sampling is not None and not self.problem:
            found.append(("by chance", f"{self.sampling:.4f}"))
        if self.psi is not None:
            found.append(("PSI", f"{self.psi:.3f}"))
        if self.missing_change:
            before, after = (percent(side) if side else "0%" for side in self.missing)
            found.append(("missing", f"{before} to {after}"))
        return found

    def bars(self) -> list[Bars]:
        """Each side's bars, over the bulk of both, if both have numbers that fit on one axis."""
        first = self._sides[0].sketch
        second = self._sides[-1].sketch
        if self.distance is None or first is None or second is None:
            return []
        both = _merged(first, second)
        bars = None if both is None else chart_bars(both)
        if bars is None:
            return []
        return [bars_like(bars, first), bars_like(bars, second)]

    def sketches(self) -> list[QuantileSketch]:
        return [sketch for side in self._sides if (sketch := side.sketch) is not None]

    def frequent(self) -> list[FrequentView]:
        """Each side's values, if both are text."""
        if self.distance is None or not self.is_text:
            return []
        # One side may conceal a value that the other spells.
        spelled = [value for side in self._sides for value, _ in side.frequent(_MOST_FREQUENT)]
        values = list(dict.fromkeys(spelled))
        return [
            FrequentView(
                dict(zip(values, weights_of(side, values), strict=True)),
                side.frequent_error,
                side.total_weight,
                not values and is_concealed(side),
            )
            for side in self._sides
        ]


def _figures(column: Column) -> dict[str, Any]:
    figures = {"type": column.type, "count": column.count, "distinct": column.distinct}
    if column.type == "text" or not column.count:
        return figures
    median = column.quantile(0.5)
    return figures | {"min": column.min, "median": median, "mean": column.mean, "max": column.max}


def _change_text(before: object, after: object) -> str:
    if before == after:
        return value_text(before)
    digits = next((n for n in range(4, 17) if value_text(before, n) != value_text(after, n)), 4)
    return f"{value_text(before, digits)} to {value_text(after, digits)}"


def _bounds_text(low: float, high: float) -> str:
    """Rounded outwards, so that they stay bounds."""
    if high <= low:
        return ""
    return f" ({math.floor(low * 1e4) / 1e4:.4f} to {math.ceil(high * 1e4) / 1e4:.4f})"


def _merged(first: QuantileSketch, second: QuantileSketch) -> QuantileSketch | None:
    """None if no one dtype, such as a unit of time, holds both."""
    finer, coarser = sorted([first, second], key=lambda sketch: sketch.epsilon)
    try:
        return coarser + finer
    except OverflowError:
        return None
    except TypeError:
        if is_time(first.min.dtype):
            return None
        # Integers that are too large to mix exactly are near enough for a picture.
        return coarser.rounded_to_float() + finer.rounded_to_float()
