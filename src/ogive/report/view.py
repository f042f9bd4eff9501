"""What is shown of a result. The terminal, HTML and JSON are drawn from these views alone.

A view of a table makes those of its columns one at a time, and a chart only when it is asked for,
so a renderer pays for what it draws and holds no more than a column. Users' text is left as it is,
for each renderer to escape.
"""

from __future__ import annotations

import functools
import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive._support.wording import counted
from ogive.distributions.statistic import Query
from ogive.report.bars import Bars, chart_bars
from ogive.report.words import digits_to_tell_apart, percent_at_least, percent_text, value_text
from ogive.tables.keys import group_title, labels_in

if TYPE_CHECKING:
    from ogive.distributions.sketch import QuantileSketch
    from ogive.report.overview import Row
    from ogive.tables.column import Column
    from ogive.tables.description import Description
    from ogive.tables.findings import Finding
    from ogive.tables.hist import ColumnHistogram
    from ogive.tables.keys import Label

Labelled = tuple[str, str]  # a figure's label, and its value as text

CONCEALED = "values concealed"
_MOST_FREQUENT = 10
# A line for each day of a month, and one for the rows that have none.
_MOST_GROUPS = 32
_PLACED_FIGURES = frozenset(
    {"count", "missing", "strays", "infinities", "total_weight"}
    | {"min", "max", "mean", "std", "rank_error"}
    | {"distinct", "distinct_exact", "zeros", "fraction_true"}
)


class NumbersView(NamedTuple):
    """A column's numbers, with enough digits to tell apart those in its bulk."""

    sketch: QuantileSketch
    bars: Bars | None  # None without a finite value
    ends: tuple[str, str]  # of the bars
    ranked: list[Labelled]  # the extremes, and the quantiles between them
    summary: list[Labelled]  # the moments, and the bound on the quantiles' error


class FrequentView(NamedTuple):
    """The commonest values first. A count may be low by up to `error`."""

    counts: dict[str, float]
    error: float
    total_weight: float
    is_concealed: bool = False  # if it has values, and spells none


def is_concealed(column: Column) -> bool:
    """Whether it keeps text, and all of it as hashes."""
    return not column.frequent(1) and bool(column.weights_by_fingerprint())


def distinct_text(distinct: int | None, is_exact: bool) -> str:
    if distinct is None:
        return "?"
    return f"{distinct:,}" if is_exact else f"~{distinct:,}"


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
        figures = self._column.figures(self._query)
        frequent = figures.get("frequent")
        if frequent is not None and not frequent["values"] and is_concealed(self._column):
            frequent["concealed"] = True
        return figures

    @functools.cached_property
    def brief_figures(self) -> dict[str, Any]:
        return self._column.figures(self._query._replace(is_brief=True))

    def counts_text(self) -> str:
        column = self._column
        text = counted(column.count, "value")
        if column.missing:
            text += f", {column.missing:,} missing"
        if infinities := self.brief_figures.get("infinities"):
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
        figures = self.brief_figures
        ranked = [("min", value_text(figures["min"], digits))]
        error = figures["rank_error"]
        unsure_tail = sketch.unsure_tail() if error else 0.0
        for key, value in figures["quantiles"].items():
            text = value_text(value, digits)
            if min(float(key), 1 - float(key)) < unsure_tail:
                text = _range_text(sketch.quantile_bounds(float(key)), digits)
            ranked.append((quantile_label(key), text))
        ranked.append(("max", value_text(figures["max"], digits)))
        summary = [
            ("mean", value_text(figures["mean"], digits)),
            ("std", value_text(figures["std"])),
            ("quantiles", f"{plus_minus}{percent_at_least(error)} in rank" if error else "exact"),
        ]
        return NumbersView(sketch, bars, ends, ranked, summary)

    def commonest(self) -> tuple[Any, float, float] | None:
        """The value, its count, and how much too low that may be."""
        for value, count in self._column.frequent(1):
            return value, count, self._column.frequent_error
        return None

    def value_figures(self) -> list[Labelled]:
        """How many different values there are, and what else suits the column's type."""
        column = self._column
        if not column.count:
            return []
        if column.type == "boolean":
            return [("true", percent_text(column.fraction_true))]
        found = [("distinct", distinct_text(column.distinct, column.distinct_exact))]
        if zeros := column.zeros:
            found.append(("zeros", value_text(zeros)))
        if lengths := column.lengths:
            found.append(("length", _range_text([lengths["min"], lengths["max"]], 4)))
            if lengths["min"] < lengths["max"]:
                found.append(("mean length", value_text(lengths["mean"], 3)))
        repeats = column.distinct != column.count
        if column.type != "text" and repeats and (commonest := self.commonest()):
            value, count, error = commonest
            shown = f"at least {value_text(count)}" if error else value_text(count)
            found.append(("commonest", f"{value_text(value, 8)} ({shown})"))
        return found

    def other_figures(self) -> list[Labelled]:
        """The single numbers of any statistic that has no place of its own above."""
        return [
            (name.replace("_", " "), value_text(value))
            for name, value in self.brief_figures.items()
            if name not in _PLACED_FIGURES and isinstance(value, int | float | np.generic)
        ]

    def frequent(self) -> FrequentView:
        """Empty for a column that is not text."""
        found = self.brief_figures.get("frequent")
        if found is None:
            return FrequentView({}, 0, self._column.total_weight)
        counts = {each["value"]: each["count"] for each in found["values"]}
        is_hidden = not counts and is_concealed(self._column)
        return FrequentView(counts, found["error"], self._column.total_weight, is_hidden)


@functools.lru_cache(maxsize=1024)
def quantile_label(key: str | float) -> str:
    return f"p{100 * float(key):.10g}"


def _range_text(bounds: Sequence[object], digits: int) -> str:
    low, high = (value_text(bound, digits) for bound in bounds)
    return low if low == high else f"{low} to {high}"


class GroupView(NamedTuple):
    label: Label
    table: DescriptionView

    @property
    def labels(self) -> tuple[str | None, ...]:
        """One for each key; None for the rows in which its value is missing."""
        return labels_in(self.label)

    @property
    def title(self) -> str:
        return group_title(self.label)


class DescriptionView:
    """A description, with `notes` in the words of whoever shows it, and maybe other `findings`."""

    def __init__(
        self,
        description: Description,
        quantiles: Sequence[float],
        notes: Sequence[str],
        findings: Sequence[Finding] | None = None,
    ) -> None:
        self.description = description
        self.quantiles = quantiles
        self.rows = description.rows
        self.by = description.by
        self.keys = [] if self.by is None else [str(key) for key in labels_in(self.by)]
        self.by_text = ", ".join(self.keys)
        self.notes = list(notes)
        self._findings = findings

    @functools.cached_property
    def findings(self) -> Sequence[Finding]:
        return self.description.findings if self._findings is None else self._findings

    def heading(self) -> str:
        description = self.description
        parts = [counted(self.rows, "row"), counted(len(description), "column")]
        if description.weights:
            parts.append(f"weighted by {description.weights}")
        elif description.weights is not None:
            parts.append("weighted")
        if self.keys:
            parts.append(f"{counted(len(description.groups), 'group')} by {self.by_text}")
        return ", ".join(parts)

    def columns(self) -> Iterator[ColumnView]:
        for name in self.description:
            yield ColumnView(self.description[name], self.quantiles)

    def groups(self) -> Iterator[GroupView]:
        return map(self._group, self.description.groups)

    def largest_groups(self) -> list[GroupView]:
        """As many as can be read side by side, in the order of their labels."""
        return list(map(self._group, self._largest))

    def group_sizes(self) -> list[Labelled]:
        """The title of each of those, and its rows."""
        return [(group_title(label), f"{rows:,}") for label, rows in self._largest.items()]

    def groups_left_out(self) -> int:
        return len(self.description.groups) - len(self._largest)

    @functools.cached_property
    def _largest(self) -> dict[Label, int]:
        rows = self.description.group_rows()
        largest = set(heapq.nlargest(_MOST_GROUPS, rows, key=rows.__getitem__))
        return {label: count for label, count in rows.items() if label in largest}

    def _group(self, label: Label) -> GroupView:
        group = self.description.groups[label]
        return GroupView(label, DescriptionView(group, self.quantiles, [], []))


def footnotes(view: DescriptionView, rows: Iterable[Row]) -> list[str]:
    """What a reader must know of the figures, among which are these `rows` of an overview."""
    lines = []
    if left_out := view.groups_left_out():
        lines.append(
            f"Only the {_MOST_GROUPS} largest groups are shown. "
            f"CSV and JSON also have the other {left_out:,}."
        )
    columns = (view.description[name] for name in view.description)
    if any(column.count and column.type != "text" for column in columns):
        lines.append("Quantiles are values that occurred: the median of 1, 2, 3, 4 is 2, not 2.5.")
    every = [each for row in rows for each in (row, *row.groups)]
    marks = []
    if error := max((row.rank_error for row in every), default=0):
        marks.append(f"Medians are within {percent_at_least(error)} in rank.")
    if any(row.distinct.startswith("~") or row.is_approximate for row in every):
        marks.append("~ marks an estimate.")
    if any(row.distinct == "?" for row in every):
        marks.append("? is not known.")
    return [*lines, " ".join(marks)] if marks else lines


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
