"""Self-contained pages. Users' text goes in only through `svg.text`, and no script can run."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ogive._support.wording import counted
from ogive.report import calibration, charts, comparison, svg, terminal
from ogive.report.svg import text
from ogive.report.words import value_text

if TYPE_CHECKING:
    from ogive.calibration.calibrator import Calibrator
    from ogive.calibration.diagnosis import Diagnosis
    from ogive.onnx.result import Quantization
    from ogive.tables.column import Column
    from ogive.tables.comparison import Comparison
    from ogive.tables.description import Description

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
.ogive { font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
.ogive h1 { font-size: 22px; margin: 0 } .ogive h2 { font-size: 18px; margin: 28px 0 0 }
.ogive h3 { font-size: 15px; margin: 0 } .ogive p { margin: 4px 0 }
.ogive small, .ogive dt { color: #777f8a; font-weight: 400; font-size: 13px }
.ogive .cards { display: grid; gap: 12px; margin: 14px 0;
  grid-template-columns: repeat(auto-fill, minmax(min(560px, 100%), 1fr)) }
.ogive section { border: 1px solid #8884; border-radius: 8px; padding: 12px 14px }
.ogive .charts { display: flex; flex-wrap: wrap; gap: 8px; margin-top: 8px }
.ogive svg { flex: 1 1 240px; min-width: 0; max-width: 420px; height: auto }
.ogive dl { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 6px 0 0 }
.ogive dd { margin: 0; font-variant-numeric: tabular-nums }
.ogive .note { border-left: 3px solid #e0762a; padding: 2px 10px }
.ogive table { border-collapse: collapse; margin-top: 8px; width: 100% }
.ogive td { padding: 1px 10px 1px 0; text-align: left } .ogive td.bar { width: 50% }
.ogive td.count { text-align: right; white-space: nowrap } .ogive i { display: block; height: 9px }
"""
_PAGE_STYLE = """
:root { color-scheme: light dark } body { max-width: 1280px; margin: 24px auto; padding: 0 16px }
"""


def _fragment(body: str) -> str:
    return f'<style>{_STYLE}</style><div class="ogive">{body}</div>'


def _page(title: str, body: str) -> bytes:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{text(title)}</title><style>{_PAGE_STYLE}</style></head>\n"
        f"<body>{_fragment(f'<h1>{text(title)}</h1>{body}')}</body></html>\n"
    ).encode()


def _paragraphs(lines: Iterable[str], kind: str = "") -> str:
    return "".join(f'<p class="{kind}">{text(line)}</p>' for line in lines)


def _card(name: str, about: str, picture: str, figures: Sequence[tuple[str, str]]) -> str:
    listed = "".join(f"<div><dt>{text(a)}</dt><dd>{text(b)}</dd></div>" for a, b in figures)
    heading = f"<h3>{text(name)} <small>{text(about)}</small></h3>"
    return f"<section>{heading}{picture}<dl>{listed}</dl></section>\n"


def _cards(cards: Iterable[str]) -> str:
    return f'<div class="cards">{"".join(cards)}</div>'


def _frequent(columns: Sequence[Column]) -> str:
    """A row for each common value, with a bar for each column."""
    found = [dict(column.frequent(4096 if columns[1:] else 10)) for column in columns]
    totals = [column._frequent.total if column._frequent else 0 for column in columns]
    shares = [
        {value: count / total for value, count in each.items()}
        for each, total in zip(found, totals, strict=True)
    ]
    tallest = {
        value: max(each.get(value, 0) for each in shares) for side in shares for value in side
    }
    most = max(tallest.values(), default=1)
    rows, mark = "", "at least " * any(column.frequent_error > 0 for column in columns)
    for value in sorted(tallest, key=lambda value: -tallest[value])[:10]:
        bars = "".join(
            f'<i style="width: {each.get(value, 0) / most:.1%}; background: {colour}"></i>'
            for each, colour in zip(shares, svg.COLOURS, strict=False)
        )
        counts = mark + " / ".join(value_text(each.get(value, 0)) for each in found)
        rows += f'<tr><td>{text(value)}</td><td class="count">{counts}</td>'
        rows += f'<td class="bar">{bars}</td></tr>'
    return f"<table>{rows}</table>" + _paragraphs(
        ["Approximate: there are many values."] * bool(mark)
    )


def _column(column: Column, quantiles: Sequence[float]) -> str:
    about = f"{column.type}, {terminal.counts_text(column)}"
    if column.sketch is None or not column.count:
        return _card(column.name, about, _frequent([column]), [])
    figures = terminal.figures(column, quantiles, terminal.digits_for(column), "±")
    return _card(
        column.name, about, svg.both(charts.of_sketches(column.sketch)), [*figures[0], *figures[1]]
    )


def _description(description: Description, quantiles: Sequence[float]) -> str:
    contents = description._contents
    body = _paragraphs([terminal.heading(contents)]) + _paragraphs(description.notes, "note")
    body += _cards(_column(column, quantiles) for column in contents.columns.values())
    for label, group in contents.groups.items():
        body += f"<h2>{text(terminal.group_heading(contents.by, label, group.rows))}</h2>"
        body += _cards(_column(column, quantiles) for column in group.columns.values())
    return body


def description_fragment(description: Description, quantiles: Sequence[float]) -> str:
    return _fragment(_description(description, quantiles))


def description_page(description: Description, quantiles: Sequence[float], title: str) -> bytes:
    return _page(title, _description(description, quantiles))


def distribution_fragment(distribution: Any) -> str:
    return _fragment(
        _paragraphs([repr(distribution)]) + svg.both(charts.of_distribution(distribution))
    )


def comparison_page(compared: Comparison) -> bytes:
    body = "".join(
        f'<p><b style="color: {colour}">{text(label)}</b>: {counted(rows, "row")}</p>'
        for label, rows, colour in zip(compared.labels, compared.rows, svg.COLOURS, strict=True)
    )
    cards = []
    for shift in compared.shifts:
        sides, picture = [side for side in (shift.first, shift.second) if side], ""
        numbers = [side._numbers for side in sides if side._numbers]
        if shift.distance is not None and numbers:
            # No one unit of time may hold both sides, and then they share no picture.
            with contextlib.suppress(TypeError, OverflowError):
                merged = numbers[0].merged(numbers[1]).sketch
                picture = svg.both(charts.of_sketches(merged, [each.sketch for each in numbers]))
        elif shift.distance is not None:
            picture = _frequent(sides)
        cards.append(
            _card(shift.name, shift.problem or sides[0].type, picture, comparison.figures(shift))
        )
    return _page(
        "What changed, worst first", body + _paragraphs(compared.notes, "note") + _cards(cards)
    )


def _tensors(tensors: Sequence[Diagnosis], statistics: Calibrator, floats: set[str]) -> str:
    cards = []
    for tensor in tensors:
        picture, figures = "", []
        if not math.isnan(tensor.min):
            picture = svg.both(calibration.chart(statistics, tensor))
            figures = calibration.figures(tensor)
        about = ", ".join([*tensor.flags, *["left in float"] * (tensor.name in floats)])
        cards.append(_card(tensor.name, about, picture, figures))
    return "<h2>Tensors, worst first</h2>" + _cards(cards)


def statistics_page(statistics: Calibrator, tensors: Sequence[Diagnosis], title: str) -> bytes:
    return _page(title, _tensors(tensors, statistics, set()))


def quantization_page(result: Quantization, path: str) -> bytes:
    body = _paragraphs(calibration.summary(result, path)) + _paragraphs(result.notes, "note")
    if result.left_out:
        body += "<h2>Left in float</h2>" + _paragraphs(
            f"{a}: {b}" for a, b in result.left_out.items()
        )
    floats = {tensor.name for tensor in result.tensors} - {*result.quantized_tensors}
    return _page(path, body + _tensors(result.tensors, result.statistics, floats))
