"""A row for each column, and under it one for each group, for the terminal, Markdown and pages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import from_lanes
from ogive.report.bars import Bars, bars_like, small_bars
from ogive.report.view import CONCEALED, DescriptionView, GroupView, distinct_text, is_concealed
from ogive.report.words import digits_to_tell_apart, percent_text, value_text
from ogive.tables.glance import weights_of

if TYPE_CHECKING:
    from ogive.tables.column import Column
    from ogive.tables.description import Description

_MEDIAN = np.array([0.5])
# A smaller error in a fraction does not show in its percentage.
_VISIBLE_ERROR = 0.001


class Row(NamedTuple):
    """A column, or one group's part of it. A group's chart has the axis of its column's.

    Attributes:
        ranked: The least, the median and the greatest, for numbers and times.
        commonest: For text, the whole column's commonest values, each with its fraction here.
        remark: What stands for those, if there are none.
    """

    name: str
    type: str
    missing: str
    distinct: str
    bars: Bars | None = None
    ranked: Sequence[Any] = ()
    digits: int = 4
    rank_error: float = 0.0
    commonest: Sequence[tuple[str, float]] = ()
    is_approximate: bool = False
    remark: str = ""
    groups: Sequence[Row] = ()

    def ranked_texts(self) -> list[str]:
        return [value_text(value, self.digits) for value in self.ranked]

    def commonest_texts(self) -> list[tuple[str, str]]:
        mark = "~" if self.is_approximate else ""
        return [(value, mark + percent_text(fraction)) for value, fraction in self.commonest]


def rows(view: DescriptionView, cells: int) -> Iterator[Row]:
    """No chart takes more than `cells`, counting two for each tail."""
    groups = view.largest_groups()
    for name in view.description:
        yield column_row(view.description, name, groups, cells)


def column_row(description: Description, name: str, groups: Sequence[GroupView], cells: int) -> Row:
    whole = _row(description, name, cells, None)
    parts = [
        _row(group.table.description, name, cells, whole)._replace(name=group.title)
        for group in groups
        if name in group.table.description
    ]
    return whole._replace(groups=parts) if parts else whole


def _row(description: Description, name: str, cells: int, whole: Row | None) -> Row:
    column = description[name]
    sketch, distinct, is_exact = description.glance(name)
    missing = percent_text(column.missing / description.rows if description.rows else 0)
    row = Row(name, column.type, missing, distinct_text(distinct, is_exact))
    if not column.count:
        return row._replace(remark="no values")
    if sketch is None:
        return _with_commonest(row, column, cells, whole)
    if whole is None:
        bars = small_bars(sketch, cells)
        digits = 4 if bars is None else digits_to_tell_apart(bars.first, bars.last)
    else:
        bars = None if whole.bars is None else bars_like(whole.bars, sketch)
        digits = whole.digits
    if column.type == "boolean":
        return row._replace(bars=bars, commonest=[("true", column.fraction_true)])
    error = sketch.rank_error
    dtype, steps = sketch.dtype_and_steps()
    assert steps is not None
    # An exact sketch's steps hold the answer, and a query's checks cost more than the search.
    median = sketch.quantile(0.5) if error else from_lanes(steps.quantile(_MEDIAN), dtype)[0]
    ranked = (column.min, median, column.max)
    return row._replace(bars=bars, ranked=ranked, digits=digits, rank_error=error)


def _why_none(column: Column) -> str:
    if is_concealed(column):
        return CONCEALED
    return "no common value" if column.frequent_error < column.total_weight else "values not kept"


def _with_commonest(row: Row, column: Column, most: int, whole: Row | None) -> Row:
    counts: Sequence[tuple[str, float]]
    if whole is None:
        counts = column.frequent(most)
        if not counts:
            return row._replace(remark=_why_none(column))
    elif whole.commonest:
        values = [value for value, _ in whole.commonest]
        counts = list(zip(values, weights_of(column, values), strict=True))
    else:
        return row._replace(remark=whole.remark)
    total = column.total_weight
    return row._replace(
        commonest=[(value, count / total) for value, count in counts],
        is_approximate=column.frequent_error > _VISIBLE_ERROR * total,
    )
