"""Views as self-contained pages and notebook fragments, in which no script can run.

All markup is in `templates/`, and whatever is put into a template is escaped.
"""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from ogive._support.wording import printable
from ogive.report import calibration, charts, findings, overview, svg
from ogive.report.overview import Row
from ogive.report.view import (
    ColumnView,
    DescriptionView,
    FrequentView,
    Labelled,
    footnotes,
)
from ogive.report.words import shortened, value_text

if TYPE_CHECKING:
    from ogive.calibration.calibrator import Calibrator
    from ogive.calibration.diagnosis import Diagnosis
    from ogive.distributions.base import BaseDistribution
    from ogive.onnx.result import Quantization
    from ogive.tables.description import Description

_MOST_FREQUENT = 10
_SMALL_BARS = 24
_MOST_COMMONEST = 3
_LONGEST_VALUE = 28


class FrequentRow(NamedTuple):
    value: str
    counts: list[str]  # for each side
    lengths: list[float]  # of each side's bar, from 0 to 1


class FrequentTable(NamedTuple):
    rows: list[FrequentRow]
    is_approximate: bool
    is_concealed: bool


class Line(NamedTuple):
    """A row of an overview, with the paths of its small chart."""

    row: Row
    bars: str
    tails: str
    commonest: list[Labelled]


class Card(NamedTuple):
    name: str
    about: str
    figures: Sequence[Labelled] = ()
    drawings: svg.Drawings | None = None
    frequent: FrequentTable | None = None
    finding: str = ""
    groups: Sequence[Line] = ()
    axis: str = ""  # of the groups' charts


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


def page(body: str, title: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template("page.html").render(body=body, title=title, **values).encode()


def distribution_fragment(distribution: BaseDistribution[Any]) -> str:
    chart = charts.of_distribution(distribution)
    drawings = None if chart is None else svg.drawings(chart)
    return _fragment("distribution.html", summary=repr(distribution), drawings=drawings)


def description_fragment(description: Description, quantiles: Sequence[float]) -> str:
    view = DescriptionView(description, quantiles, description.notes)
    return _fragment("description.html", **_description_values(view))


def description_page(view: DescriptionView, title: str) -> bytes:
    return page("description.html", title, **_description_values(view))


def _description_values(view: DescriptionView) -> dict[str, object]:
    rows = list(overview.rows(view, _SMALL_BARS))
    messages = {finding.column: finding.message for finding in view.findings}
    return {
        "view": view,
        "findings": findings.gathered(view.findings),
        "flagged": messages,
        "numbers": {row.name: number for number, row in enumerate(rows, 1)},
        "lines": list(map(_line, rows)),
        "footnotes": footnotes(view, rows),
        "cards": (
            _column_card(column, row, messages.get(column.name, ""))
            for column, row in zip(view.columns(), rows, strict=True)
        ),
    }


def _line(row: Row) -> Line:
    commonest = [
        (shortened(value, _LONGEST_VALUE), fraction)
        for value, fraction in row.commonest_texts()[:_MOST_COMMONEST]
    ]
    if row.bars is not None:
        return Line(row, *svg.small_paths(row.bars), commonest)
    fractions = [fraction for _, fraction in row.commonest]
    path = svg.small_path(fractions, max(fractions), 0, 100) if fractions else ""
    return Line(row, path, "", commonest)


def _column_card(column: ColumnView, row: Row, finding: str) -> Card:
    figures = column.value_figures() + column.other_figures()
    card = Card(column.name, f"{column.type}, {column.counts_text()}", figures, finding=finding)
    if row.groups:
        card = card._replace(groups=list(map(_line, [row._replace(name="(all)"), *row.groups])))
    if row.bars is not None:
        card = card._replace(axis=" to ".join(charts.ends_as_text(row.bars.first, row.bars.last)))
    numbers = column.numbers()
    if numbers is None:
        return card._replace(frequent=frequent_table([column.frequent()]))
    if numbers.bars is not None:
        chart = charts.of_bars([numbers.bars], [numbers.sketch])
        card = card._replace(drawings=svg.drawings(chart))
    return card._replace(figures=numbers.ranked + numbers.summary + figures)


def frequent_table(sides: Sequence[FrequentView]) -> FrequentTable:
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
    return FrequentTable(
        rows,
        is_approximate=any(side.error > 0 for side in sides),
        is_concealed=any(side.is_concealed for side in sides),
    )


def statistics_page(statistics: Calibrator, tensors: Sequence[Diagnosis], title: str) -> bytes:
    cards = (_tensor_card(tensor, statistics, ()) for tensor in tensors)
    return page(
        "calibration.html", title, summary=[], notes=[], candidates=[], left_out={}, cards=cards
    )


def quantization_page(result: Quantization, path: str) -> bytes:
    floats = calibration.float_tensors(result)
    return page(
        "calibration.html",
        path,
        summary=calibration.summary(result, path),
        notes=result.notes,
        candidates=calibration.candidate_rows(result),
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
