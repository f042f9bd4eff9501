"""The result of a check, for a terminal, as Markdown and as a page."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ogive._support.wording import counted
from ogive.report.screen import Screen

if TYPE_CHECKING:
    from ogive.gate.checking import Case
    from ogive.gate.result import CheckResult

_MOST_CARDS = 50


def text(result: CheckResult) -> str:
    return "\n".join(lines(result, Screen()))


def lines(result: CheckResult, screen: Screen) -> Iterator[str]:
    yield screen.styled(result.heading(), "bold")
    if result.failures:
        yield ""
    for failure in result.failures:
        sentence = f"{failure.message} [{failure.check}]"
        yield from screen.paragraph(sentence, indent=screen.styled("! ", "yellow"))
    yield from screen.note_lines(result.notes)


def markdown_lines(result: CheckResult) -> Iterator[str]:
    from ogive.report.markdown import escaped

    yield f"**{result.heading()}**"
    if result.failures:
        yield from ("", "| check | what moved |", "|---|---|")
    for failure in result.failures:
        yield f"| {failure.check} | {escaped(failure.message)} |"
    for note in result.notes:
        yield from ("", escaped(f"Note: {note}"))


def page(result: CheckResult, case: Case) -> bytes:
    """Each column that failed is drawn beside the latest baseline's."""
    from ogive.report import comparison_page, html
    from ogive.tables.comparison import shift_of

    cards = []
    sides = []
    failed = dict.fromkeys(each.column for each in result.failures if each.group is None)
    if case.past and case.new is not None:
        tables = (case.past[-1], case.new)
        sides = [(each.label, counted(each.description.rows, "row")) for each in tables]
        first, second = (each.description for each in tables)
        labels = (tables[0].label, tables[1].label)
        for name in [name for name in failed if name in first or name in second][:_MOST_CARDS]:
            assert name is not None
            cards.append(comparison_page.shift_card(shift_of(name, first, second, labels)))
    failed_anywhere = {each.column for each in result.failures}
    passed = [name for name in result.columns if name not in failed_anywhere]
    return html.page(
        "check.html",
        result.heading(),
        failures=result.failures,
        notes=result.notes,
        sides=sides if cards else [],
        cards=cards,
        passed=passed if result.rows else [],
    )
