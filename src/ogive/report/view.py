"""What is shown of a result. The terminal, HTML and JSON are drawn from these views alone.

A view of a table makes those of its columns one at a time, and a chart only when it is asked for,
so a renderer pays for what it draws and holds no more than a column. Users' text is left as it is,
for each renderer to escape.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive._support.wording import counted, percent
from ogive.arrays.dtypes import is_time
from ogive.distributions.statistic import Query
from ogive.report.bars import Bars, bars_like, chart_bars
from ogive.report.words import digits_to_tell_apart, percent_at_least, value_text

if TYPE_CHECKING:
    from ogive.distributions.sketch import QuantileSketch
    from ogive.tables.column import Column
    from ogive.tables.comparison import Comparison, Shift
    from ogive.tables.description import Description
    from ogive.tables.hist import ColumnHistogram
    from ogive.tables.keys import Label

Labelled = tuple[str, str]  # a figure's label, and its value as text

_MOST_FREQUENT = 10
_MOST_COMPARED = 4096
_PLACED_FIGURES = frozenset(
    {"count", "missing", "strays", "infinities", "total_weight"}
    | {"min", "max", "mean", "std", "rank_error"}
)


class NumbersView(NamedTuple):
    """A column's numbers, with enough digits to tell apart those in its bulk."""

    bars: Bars | None  # None without a finite value
    ends: tuple[str, str]  # of the bars
    ranked: list[Labelled]  # the extremes, and the quantiles between them
    summary: list[Labelled]  # the moments, and the bound on the quantiles' error


class FrequentView(NamedTuple):
    """The commonest values first. A count may be low by up to `error`."""

    counts: dict[str, float]
    error: float
    total_weight: float


class ColumnView:
    """One column."""

    def __init__(
        self, column: Column, quantiles: Sequence[float], most: int = _MOST_FREQUENT
    ) -> None:
        self._column = column
        self.name = column.name
        self.type = column.type
        self._query = Query(quantiles, most)

    def all_figures(self) -> dict[str, Any]:
        """Every statistic's, with values in their own dtypes."""
        return self._column.figures(self._query)

    @functools.cached_property
    def _figures(self) -> dict[str, Any]:
        return self._column.figures(self._query._replace(is_brief=True))

    def counts_text(self) -> str:
        column = self._column
        text = counted(column.count, "value")
        if column.missing:
            text += f", {column.missing:,} missing"
        if infinities := self._figures.get("infinities"):
            text += f", {infinities:,} infinite"
        if column.strays:
            text += f", {column.strays:,} stray"
        return text

    def numbers(self, plus_minus: str = "±") -> NumbersView | None:
        """None for text, and for a column with no values."""
        sketch = self._column.sketch
        if sketch is None or not self._column.count:
            return None
        bars = chart_bars(sketch)
        digits = 4
        ends = ("", "")
        if bars is not None:
            digits = digits_to_tell_apart(bars.first, bars.last)
            ends = (value_text(bars.first, digits), value_text(bars.last, digits))
        figures = self._figures
        ranked = [("min", value_text(figures["min"], digits))]
        error = figures["rank_error"]
        unsure_tail = sketch.unsure_tail() if error else 0.0
        for key, value in figures["quantiles"].items():
            text = value_text(value, digits)
            if min(float(key), 1 - float(key)) < unsure_tail:
                text = _range_text(sketch.quantile_bounds(float(key)), digits)
            ranked.append((_quantile_label(key), text))
        ranked.append(("max", value_text(figures["max"], digits)))
        summary = [
            ("mean", value_text(figures["mean"], digits)),
            ("std", value_text(figures["std"])),
            ("quantiles", f"{plus_minus}{percent_at_least(error)} in rank" if error else "exact"),
        ]
        return NumbersView(bars, ends, ranked, summary)

    def other_figures(self) -> list[Labelled]:
        """The single numbers of any statistic that has no place of its own above."""
        return [
            (name.replace("_", " "), value_text(value))
            for name, value in self._figures.items()
            if name not in _PLACED_FIGURES and isinstance(value, int | float | np.generic)
        ]

    def frequent(self) -> FrequentView:
        """Empty for a column that is not text."""
        found = self._figures.get("frequent")
        if found is None:
            return FrequentView({}, 0, self._column.total_weight)
        counts = {each["value"]: each["count"] for each in found["values"]}
        return FrequentView(counts, found["error"], self._column.total_weight)


@functools.lru_cache(maxsize=1024)
def _quantile_label(key: str) -> str:
    return f"p{100 * float(key):.10g}"


def _range_text(bounds: Sequence[object], digits: int) -> str:
    low, high = (value_text(bound, digits) for bound in bounds)
    return low if low == high else f"{low} to {high}"


class GroupView(NamedTuple):
    label: Label  # None for the rows in which the value is missing
    heading: str
    table: DescriptionView


class DescriptionView:
    """A description, with `notes` in the words of whoever shows it."""

    def __init__(
        self, description: Description, quantiles: Sequence[float], notes: Sequence[str]
    ) -> None:
        self._description = description
        self._quantiles = quantiles
        self.rows = description.rows
        self.by = description.by
        self.notes = list(notes)

    def heading(self) -> str:
        description = self._description
        parts = [counted(self.rows, "row"), counted(len(description), "column")]
        if description.weights:
            parts.append(f"weighted by {description.weights}")
        elif description.weights is not None:
            parts.append("weighted")
        if self.by is not None:
            parts.append(f"{counted(len(description.groups), 'group')} by {self.by}")
        return ", ".join(parts)

    def columns(self) -> Iterator[ColumnView]:
        for name in self._description:
            yield ColumnView(self._description[name], self._quantiles)

    def groups(self) -> Iterator[GroupView]:
        for label, group in self._description.groups.items():
            condition = "is missing" if label is None else f"= {label}"
            heading = f"{self.by} {condition}: {counted(group.rows, 'row')}"
            yield GroupView(label, heading, DescriptionView(group, self._quantiles, []))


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

    def labelled_figures(self) -> list[Labelled]:
        found = []
        if self.distance is not None and self.bounds is not None:
            label = "variation" if self.is_text else "KS"
            found.append((label, f"{self.distance:.4f} ({_bounds_text(*self.bounds)})"))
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

    def frequent(self) -> list[FrequentView]:
        """Each side's values, if both are text."""
        if self.distance is None or not self.is_text:
            return []
        return [ColumnView(side, [], _MOST_COMPARED).frequent() for side in self._sides]


def _bounds_text(low: float, high: float) -> str:
    """Rounded outwards, so that they stay bounds."""
    if high <= low:
        return "exact"
    return f"{math.floor(low * 1e4) / 1e4:.4f} to {math.ceil(high * 1e4) / 1e4:.4f}"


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


class ComparisonView:
    """A comparison, worst first. `side_notes` has the notes of each of the two descriptions."""

    def __init__(self, compared: Comparison, side_notes: Sequence[Sequence[str]]) -> None:
        self._shifts = compared.shifts
        self.labels = compared.labels
        self.rows = compared.rows
        self.names = [shift.name for shift in compared.shifts]
        self.notes: list[str] = []
        for label, notes in zip(compared.labels, side_notes, strict=True):
            self.notes += [f"{label}: {note}" for note in notes]
        self.notes += compared.notes

    def shifts(self) -> Iterator[ShiftView]:
        return map(ShiftView, self._shifts)


class HistRow(NamedTuple):
    label: str
    weight: float
    is_tail: bool = False


class HistView:
    """One column's counts in bins, or for text those of its `most` commonest values."""

    def __init__(self, found: ColumnHistogram, most: int, notes: Sequence[str]) -> None:
        self._found = found
        self.column = ColumnView(found.column, [], most)
        self.edges: list[Any] = found.plain_edges()
        self.counts: list[float] = found.counts.tolist()
        self.below = found.below
        self.above = found.above
        self.error = found.error
        self.notes = list(notes)

    def rows(self) -> list[HistRow]:
        from ogive.report.hist import bin_labels  # which a description does not need

        if not self.edges:
            return [HistRow(*pair) for pair in self.column.frequent().counts.items()]
        labels = bin_labels(self._found.edges, self.edges)
        rows = [HistRow(*pair) for pair in zip(labels, self.counts, strict=True)]
        if self.below:
            rows.insert(0, HistRow("below", self.below, is_tail=True))
        if self.above:
            rows.append(HistRow("above", self.above, is_tail=True))
        return rows
