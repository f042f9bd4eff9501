"""Each column's figures over the periods, and which periods are odd."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive.gate import sources
from ogive.gate.checks import rows
from ogive.gate.judging import judge
from ogive.gate.profile import Period
from ogive.gate.result import COLUMN_CHECKS, TABLE_CHECKS, Failure
from ogive.gate.rules import ColumnRules, Rules
from ogive.gate.sources import Table
from ogive.gate.variation import Strictness
from ogive.tables.choosing import compared_names
from ogive.tables.keys import group_title
from ogive.tables.request import Request

_WINDOW = 28
# Only earlier periods can judge these.
_IN_ORDER = frozenset({"stale", "columns"})
_IN_ANY_ORDER = frozenset({*COLUMN_CHECKS, *TABLE_CHECKS} - _IN_ORDER)
_MAY_BE_EARLIER = ColumnRules(skip=frozenset({"shape"}))


class Trend(NamedTuple):
    """`odd` has the failures of each period."""

    labels: list[str]
    periods: list[Period]
    names: list[str]
    odd: list[list[Failure]]
    notes: list[str]


def trend_of(tables: Sequence[Table], request: Request, audience: Audience) -> Trend:
    """Of several tables, or of the groups of one."""
    names = compared_names(request.choice, [each.side for each in tables], " in any of the tables")
    notes = list(dict.fromkeys(note for each in tables for note in each.notes(audience)))
    described = [(each.label, each.description) for each in tables]
    if len(tables) == 1:
        whole = tables[0].description
        names = [name for name in names if name not in sources.keys_of(whole)]
        described = [(group_title(label), group) for label, group in whole.groups.items()]
    if len(described) < 2:
        raise OgiveValueError(
            "a trend needs two periods or more: give a file for each, or cut one table by a "
            "column of times, as in --by time:day"
        )
    periods = [Period(description, names) for _, description in described]
    odd = [_failures(periods, at, len(names)) for at in range(len(periods))]
    return Trend([label for label, _ in described], periods, names, odd, notes)


def _failures(periods: Sequence[Period], at: int, columns: int) -> list[Failure]:
    """Against the periods before it, and where those are few, against the next ones too."""
    new = periods[at]
    if not new.rows:
        return [Failure.of(None, "empty", "the table has no rows")]
    before = [each for each in periods[max(at - _WINDOW, 0) : at] if each.rows]
    after = [each for each in periods[at + 1 : _WINDOW + 1] if each.rows]
    strictness = Strictness.for_columns(columns)
    others = before + after
    failures = []
    if what := rows.row_count(new.rows, [each.rows for each in others], strictness):
        failures.append(Failure.of(None, "rows", what))
    if not after:
        return failures + judge(new, before, Rules(), strictness)
    timed = [name for name, each in new.columns.items() if each.kind == "datetime"]
    rules = Rules(skip=_IN_ORDER, columns=dict.fromkeys(timed, _MAY_BE_EARLIER))
    failures += judge(new, others, rules, strictness)
    failures = [each._replace(message=_among_others(each.message)) for each in failures]
    return failures + judge(new, before, Rules(skip=_IN_ANY_ORDER), strictness)


def _among_others(message: str) -> str:
    """Some of the periods that it recalls came later."""
    return re.sub(r"the last ([\d,]+) periods(?!.*the last)", r"\1 other periods", message)
