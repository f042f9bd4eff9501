"""A description as Markdown, in which no text can be taken for markup."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ogive._support.wording import printable
from ogive.report import overview
from ogive.report.overview import Row
from ogive.report.screen import Screen
from ogive.report.view import DescriptionView, footnotes
from ogive.report.words import shortened

# cli/kinds.py knows a file of ogive's by this line.
_MARKER = "<!-- Written by ogive -->"
_TITLES = ("column", "type", "missing", "distinct", "chart", "min", "median", "max", "commonest")
_ALIGNMENTS = "|---|---|--:|--:|---|--:|--:|--:|---|"
_CELLS = 16
_MOST_COMMONEST = 3
_LONGEST_VALUE = 40
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_MARKUP = re.compile(
    r"[&<>\\`*\[\]|~#$@{}]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is no emphasis
    r"|:(?=[/a-z+-])|(?<=www)\."  # links and emoji
    r"|^[-+=]|(?<=[0-9])[.)](?= )",  # lists
    re.IGNORECASE,
)


def description_lines(view: DescriptionView) -> Iterator[str]:
    yield from (_MARKER, "", escaped(view.heading()), "")
    if view.findings:
        yield from (f"- {escaped(finding.message)}" for finding in view.findings)
        yield ""
    if view.keys:
        sizes = ", ".join(f"{title} ({rows})" for title, rows in view.group_sizes())
        yield from (escaped(f"Rows by {view.by_text}: {sizes}"), "")
    titles = [*_TITLES]
    alignments = _ALIGNMENTS
    if view.keys:
        titles.insert(1, escaped(view.by_text))
        alignments = "|---" + alignments
    yield from (_line(titles), alignments)
    rows = list(overview.rows(view, _CELLS))
    for row in rows:
        name = escaped(row.name)
        yield _line([name, "(all)", *_cells(row)] if view.keys else [name, *_cells(row)])
        for group in row.groups:
            yield _line([name, escaped(group.name), *_cells(group)])
    for line in (*footnotes(view, rows), *(f"Note: {note}" for note in view.notes)):
        yield from ("", escaped(line))


def _cells(row: Row) -> list[str]:
    chart = ""
    if row.bars is not None:
        chart = f"`{Screen().histogram(row.bars, _CELLS - 2 * sum(row.bars.has_tails))}`"
    commonest = ", ".join(
        f"{shortened(value, _LONGEST_VALUE)} ({fraction})"
        for value, fraction in row.commonest_texts()[:_MOST_COMMONEST]
    )
    return [
        row.type,
        escaped(row.missing),
        escaped(row.distinct),
        chart,
        *(row.ranked_texts() or ["", "", ""]),
        escaped(commonest or row.remark),
    ]


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def escaped(text: str) -> str:
    """Spaces at the start would make a block of code."""
    text = printable(text).lstrip(" ")
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), text)
