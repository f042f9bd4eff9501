"""Views as self-contained pages and notebook fragments, in which no script can run.

All markup is in `templates/`, and whatever is put into a template is escaped.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from ogive._support.wording import counted, printable
from ogive.report import calibration, charts, svg
from ogive.report.view import (
    ColumnView,
    ComparisonView,
    DescriptionView,
    FrequentView,
    Labelled,
    ShiftView,
)
from ogive.report.words import value_text

if TYPE_CHECKING:
    from ogive.calibration.calibrator import Calibrator
    from ogive.calibration.diagnosis import Diagnosis
    from ogive.distributions.base import BaseDistribution
    from ogive.onnx.result import Quantization
    from ogive.tables.description import Description

_MOST_FREQUENT = 10


class FrequentRow(NamedTuple):
    value: str
    counts: list[str]  # for each side
    lengths: list[float]  # of each side's bar, from 0 to 1


class FrequentTable(NamedTuple):
    rows: list[FrequentRow]
    is_approximate: bool


class Card(NamedTuple):
    name: str
    about: str
    figures: Sequence[Labelled] = ()
    drawings: svg.Drawings | None = None
    frequent: FrequentTable | None = None


def _as_text(value: object) -> str:
    """Even a name that claims to be markup is text. Templates are joined only by `include`."""
    return printable(str(value))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ogive.report"),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(colours=("#2f7ed8", "#e0762a"), frame=svg.FRAME)


def _fragment(body: str, **values: Any) -> str:
    return _TEMPLATES.get_template("fragment.html").render(body=body, title=None, **values)


def _page(body: str, title: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template("page.html").render(body=body, title=title, **values).encode()


def distribution_fragment(distribution: BaseDistribution[Any]) -> str:
    chart = charts.of_distribution(distribution)
    drawings = None if chart is None else svg.drawings(chart)
    return _fragment("distribution.html", summary=repr(distribution), drawings=drawings)


def description_fragment(description: Description, quantiles: Sequence[float]) -> str:
    view = DescriptionView(description, quantiles, description.notes)
    return _fragment("description.html", view=view, cards_of=_column_cards)


def description_page(view: DescriptionView, title: str) -> bytes:
    return _page("description.html", title, view=view, cards_of=_column_cards)


def _column_cards(view: DescriptionView) -> Iterator[Card]:
    return map(_column_card, view.columns())


def _column_card(column: ColumnView) -> Card:
    about = f"{column.type}, {column.counts_text()}"
    numbers = column.numbers()
    others = column.other_figures()
    if numbers is None:
        return Card(column.name, about, others, frequent=_frequent_table([column.frequent()]))
    drawings = None if numbers.bars is None else svg.drawings(charts.of_bars([numbers.bars]))
    return Card(column.name, about, numbers.ranked + numbers.summary + others, drawings)


def _frequent_table(sides: Sequence[FrequentView]) -> FrequentTable:
    """A row for each of the values that are commonest on either side."""
    fractions = {
        value: [each.counts.get(value, 0) / each.total_weight for each in sides]
        for side in sides
        for value in side.counts
    }
    commonest = sorted(fractions, key=lambda value: -max(fractions[value]))[:_MOST_FREQUENT]
    rows = []
    for value in commonest:
        counts = [value_text(side.counts.get(value, 0)) for side in sides]
        lengths = [fraction / max(fractions[commonest[0]]) for fraction in fractions[value]]
        rows.append(FrequentRow(value, counts, lengths))
    return FrequentTable(rows, is_approximate=any(side.error > 0 for side in sides))


def comparison_page(view: ComparisonView) -> bytes:
    sizes = [counted(rows, "row") for rows in view.rows]
    return _page(
        "comparison.html",
        "What changed, worst first",
        sides=list(zip(view.labels, sizes, strict=True)),
        notes=view.notes,
        cards=map(_shift_card, view.shifts()),
    )


def _shift_card(shift: ShiftView) -> Card:
    card = Card(shift.name, shift.problem or shift.type, shift.labelled_figures())
    if bars := shift.bars():
        return card._replace(drawings=svg.drawings(charts.of_bars(bars)))
    if frequent := shift.frequent():
        return card._replace(frequent=_frequent_table(frequent))
    return card


def statistics_page(statistics: Calibrator, tensors: Sequence[Diagnosis], title: str) -> bytes:
    cards = (_tensor_card(tensor, statistics, ()) for tensor in tensors)
    return _page("calibration.html", title, summary=[], notes=[], left_out={}, cards=cards)


def quantization_page(result: Quantization, path: str) -> bytes:
    floats = calibration.float_tensors(result)
    return _page(
        "calibration.html",
        path,
        summary=calibration.summary(result, path),
        notes=result.notes,
        left_out=result.left_out,
        cards=(_tensor_card(tensor, result.statistics, floats) for tensor in result.tensors),
    )


def _tensor_card(tensor: Diagnosis, statistics: Calibrator, floats: Container[str]) -> Card:
    flags = list(tensor.flags)
    if tensor.name in floats:
        flags.append("left in float")
    about = ", ".join(flags)
    if math.isnan(tensor.min):
        return Card(tensor.name, about)
    drawings = svg.drawings(calibration.chart(statistics, tensor))
    return Card(tensor.name, about, calibration.figures(tensor), drawings)
