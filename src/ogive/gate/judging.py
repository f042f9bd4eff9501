"""Which checks a table and each of its columns get, and in which order."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator, Sequence

from ogive.gate.checks import advancing, categories, cells, numbers, rows, stated, variety
from ogive.gate.history import History, named
from ogive.gate.profile import Period, Profile
from ogive.gate.result import Failure
from ogive.gate.rules import Rules
from ogive.gate.variation import Strictness
from ogive.readers.parts import TEXT

Check = Callable[[Profile, History, Strictness], str | None]

_CELL_CHECKS = {"missing": cells.missing, "strays": cells.strays, "infinite": cells.infinite}


def judge(
    new: Period, past: Sequence[Period], rules: Rules, strictness: Strictness
) -> list[Failure]:
    """What the history shows to be wrong with the rows, where no rule has taken its place."""
    if not past:
        return []
    failures = []
    if (what := rows.duplicates(new, past)) and "duplicates" not in rules.skip:
        failures.append(Failure.of(None, "duplicates", what))
    names = dict.fromkeys(name for each in (new, *past) for name in each.columns)
    companions = cells.Companions(new, past)
    for name in names:
        own = rules.of(name)
        skipped = {*rules.skip, *own.skip, *stated.replaced_checks(own)}
        if failures and failures[0].check == "duplicates":
            # These would only find the same fault again.
            skipped |= {"unique", "distinct", "new values"}
        for check, what in _column(name, new, past, companions, skipped, strictness):
            if check not in skipped:
                failures.append(Failure.of(name, check, what))
    return failures


def _column(
    name: str,
    table: Period,
    tables: Sequence[Period],
    companions: cells.Companions,
    skipped: set[str],
    strictness: Strictness,
) -> Iterator[tuple[str, str]]:
    new = table.columns.get(name)
    past = [each.columns[name] for each in tables if name in each.columns]
    if new is None:
        # A column that has been absent before, after it first came, may be so again.
        if all(name in each.columns for each in tables[-len(past) :]):
            where = "the last period" if len(past) == 1 < len(tables) else named(len(past))
            yield "columns", f"the column is gone; it was in {where}"
        return
    if not past:
        yield "columns", f"the column is new; it was not in {named(len(tables))}"
        return
    past = [each for each in past if each.cells]
    if not new.cells or not past:
        return
    filled = [each for each in past if each.has_values]
    if new.has_values and filled and new.kind not in _usual_kinds(filled):
        before = f"{filled[-1].column.type} in {named(len(tables))}"
        yield "type", f"the type is {new.column.type}; it was {before}"
        return
    for check, moved in _CELL_CHECKS.items():
        if check in skipped:
            continue
        what = moved(new, past, strictness)
        if what is None and check == "missing":
            what = companions.missing_alone(name, strictness)
        if what is not None:
            yield check, what
    # Weighted by themselves, the weights are a few heavy rows and no fair sample.
    if not new.has_values or not filled or name == table.description.weights:
        return
    history = History([each for each in filled if each.kind == new.kind])
    # One fault upsets several checks, and the first of them explains it best.
    for check, test in _value_checks(new, history, skipped):
        if check not in skipped and (what := test(new, history, strictness)):
            yield check, what
            return


def _usual_kinds(periods: Sequence[Profile]) -> set[str]:
    """The latest and the commonest."""
    counts = collections.Counter(each.kind for each in periods)
    return {periods[-1].kind, counts.most_common(1)[0][0]}


def _value_checks(new: Profile, past: History, skipped: set[str]) -> list[tuple[str, Check]]:
    of_categories: list[tuple[str, Check]] = [("categories", categories.gone_values)]
    if "new values" not in skipped:
        of_categories[:0] = [
            ("categories", categories.new_values),
            ("categories", categories.replaced_values),
        ]
    if new.kind == TEXT:
        return [
            ("constant", categories.constant),
            *of_categories,
            ("unique", variety.unique),
            ("frequency", categories.frequency),
            ("distinct", variety.distinct),
            ("length", variety.length),
        ]
    ends = [end for end in ("minimum", "maximum") if end not in skipped]
    far_off = ("range", functools.partial(advancing.far_off, ends=ends))
    of_any_number: list[tuple[str, Check]] = [
        ("constant", categories.constant),
        ("unique", variety.unique),
        ("distinct", variety.distinct),
    ]
    if advancing.has_advanced(past):
        return [far_off, *of_any_number, ("stale", advancing.stale)]
    if advancing.continues_ids(new, past):
        return [far_off, *of_any_number]
    if advancing.is_time(new, past):
        return [far_off, *of_any_number, ("shape", numbers.moved_back)]
    return [
        ("constant", categories.constant),
        ("range", functools.partial(numbers.far_values, ends=ends)),
        *of_categories,
        ("frequency", categories.spike),
        ("shape", numbers.shape),
        ("frequency", categories.frequency),
        ("unique", variety.unique),
        ("distinct", variety.distinct),
    ]
