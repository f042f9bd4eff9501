"""`ogive.check`: reads a table and its baselines, and judges the whole and each group."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive._support.wording import counted, listed
from ogive.gate import groups, sources
from ogive.gate.checks import rows, stated
from ogive.gate.judging import judge
from ogive.gate.profile import Period
from ogive.gate.result import CheckResult, Failure
from ogive.gate.rules import Rules, read_rules
from ogive.gate.sources import Source, Table
from ogive.gate.variation import Strictness
from ogive.readers import files
from ogive.readers.parts import TEXT
from ogive.readers.peeking import EmptyFileError
from ogive.tables.choosing import ColumnChoice, compared_names
from ogive.tables.request import Request
from ogive.tables.sampling import row_worth
from ogive.tables.scan import Progress, no_progress

# With fewer, even a value that fills the table may be new by chance.
_FEW_ROWS = 20


def check(
    new: Any,
    against: Any = None,
    *,
    rules: Any = None,
    by: Sequence[str] | str | None = None,
    columns: Sequence[str] | str | None = None,
    exclude: Sequence[str] | str | None = None,
    weights: str | None = None,
    threads: int | None = None,
) -> CheckResult:
    """Judge a table against a baseline or a history, with no thresholds to choose.

    The result has `passed`, `failures` and `notes`. Each failure has `column`, `check`, `message`
    and `group`.

    >>> import ogive
    >>> before = {"city": ["Oslo", "Bergen"] * 100}
    >>> result = ogive.check({"city": ["Oslo", "Bergen", "Bodø"] * 50}, against=before)
    >>> result.passed, result.failures[0].message
    (False, "city: 'Bodø' is new, in 33% of rows; it never occurred in the baseline")

    Args:
        new: Anything that `describe` takes, or a `Description`, saved or not.
        against: The same, or a list or a glob of them, each of which is one period of a history,
            the oldest first. It may be left out if there are `rules`.
        rules: The path of a TOML file, or a mapping with the same keys.
        by: Judge each of these groups too. By default, those that the baselines were saved with.
        columns, exclude, weights, threads: As for `describe`.
    """
    request = Request(columns, weights, by, threads=threads, exclude=exclude, is_one_side=True)
    baselines = [] if against is None else sources.periods_of(against)
    if not baselines and (rules is None or against is not None):
        raise OgiveValueError("there is nothing to check against; give a baseline or rules")
    case = read_case(sources.new_source(new), baselines, read_rules(rules), request)
    return verdict(case, Audience.PYTHON)


class Case(NamedTuple):
    """All that a verdict needs. `new` is None if it has not even the names of columns."""

    new: Table | None
    past: list[Table]
    names: list[str]
    rules: Rules
    keys: tuple[str, ...]
    notes: list[str]

    def concealed(self) -> Case:
        new = None if self.new is None else self.new.concealed()
        return self._replace(new=new, past=[each.concealed() for each in self.past])


def read_case(
    new: Source | None,
    baselines: Sequence[Source],
    rules: Rules,
    request: Request,
    progress: Progress = no_progress,
) -> Case:
    if not baselines and not rules.states_anything:
        raise OgiveValueError(f"{rules.label}: there is no rule here, and no baseline to go by")
    notes = []
    if new is not None and new.inputs and baselines:
        # Among its own baselines, it would pass whatever it held.
        others = [each for each in baselines if each.paths != new.paths]
        if not others:
            notes.append(f"{new.label} is its own only baseline, so no change could be found.")
        elif len(others) < len(baselines):
            notes.append(f"{new.label} is what is checked, so it is left out of the history.")
            baselines = others
    request = dataclasses.replace(request, exclude=(*(request.exclude or ()), *rules.ignore))
    saved = {
        at: sources.read(each, request) for at, each in enumerate(baselines) if each.is_described
    }
    table = None
    if new is not None and new.is_described:
        table = sources.read(new, request)
    alike = sources.like_saved(request, [*([table] if table else []), *saved.values()])
    past = []
    for at, source in enumerate(baselines):
        baseline = saved.get(at) or _read(source, alike, request, progress)
        if baseline is not None and baseline.description.rows:
            past.append(baseline)
        else:
            notes.append(f"{source.label} has no rows, so it is left out of the history.")
    if baselines and not past:
        raise OgiveValueError(f"{baselines[0].label}: the baseline has no rows to check against")
    if new is not None and table is None:
        table = _read(new, alike, request, progress)
    tables = past if table is None else [*past, table]
    names = _judged_names(tables, request, rules) if tables else []
    if tables and (unjudged := [name for name in rules.columns if name not in names]):
        notes.append(f"The rules for {listed(unjudged)} were not applied: each is left out.")
    return Case(table, past, names, rules, alike.keys, notes)


def _read(source: Source, alike: Request, asked: Request, progress: Progress) -> Table | None:
    """None if it is empty. A column that it lacks is a failure to report, and no error."""
    try:
        return sources.read(source, alike, progress)
    except EmptyFileError:
        return None
    except OgiveValueError:
        plain = dataclasses.replace(asked, columns=None)
        if plain == alike or not all(map(files.can_reopen, source.inputs)):
            raise
    return _read(source, plain, plain, progress)


def _judged_names(tables: Sequence[Table], request: Request, rules: Rules) -> list[str]:
    sides = [each.side for each in tables]
    held = dict.fromkeys(name for side in sides for name in (*side.names, *side.leaves))
    rules.check_names(held)
    try:
        ColumnChoice((), rules.ignore).check(list(held))
    except OgiveValueError as error:
        raise OgiveValueError(f"{rules.label}: ignore: {error}") from None
    return compared_names(request.choice, sides, " in any of the tables")


def verdict(case: Case, audience: Audience) -> CheckResult:
    table = case.new
    if table is None or not table.description.rows:
        empty = Failure.of(None, "empty", "the table has no rows")
        return CheckResult([empty], case.notes, 0, case.names, len(case.past))
    new = Period(table.description, case.names)
    past = [Period(each.description, case.names) for each in case.past]
    failures = table_failures(new, past, case.rules)
    notes = [*case.notes, *table.notes(audience), *_limits(new, past)]
    for baseline in case.past:
        notes += [note.worded(audience) for note in baseline.found]
    in_groups = groups.judge_groups(new, past, case.keys, case.rules, failures)
    return CheckResult(
        failures + in_groups.failures,
        notes + in_groups.notes,
        new.rows,
        case.names,
        len(past),
        in_groups.groups,
    )


def table_failures(new: Period, past: Sequence[Period], rules: Rules) -> list[Failure]:
    """Of all the rows together."""
    strictness = Strictness.for_columns(len(new.columns))
    broken = list(_broken_rules(new, rules))
    broken += _lacking_columns(new, past, rules)
    explained = {each.column for each in broken if each.check != "missing"}
    inferred = [
        each
        for each in judge(new, past, rules, strictness)
        if each.column not in explained or each.check == "missing"
    ]
    return [*_row_failures(new, past, rules, strictness), *broken, *inferred]


def _row_failures(
    new: Period, past: Sequence[Period], rules: Rules, strictness: Strictness
) -> Iterator[Failure]:
    what = stated.row_count(new.rows, rules)
    counts = [each.rows for each in past]
    if what is None and counts and "rows" not in rules.skip:
        own_bound = rules.min_rows if new.rows < max(counts) else rules.max_rows
        if own_bound is None:
            what = rows.row_count(new.rows, counts, strictness)
    if what is not None:
        yield Failure.of(None, "rows", what)


def _broken_rules(new: Period, rules: Rules) -> Iterator[Failure]:
    for name, own in rules.columns.items():
        if name in new.columns:
            for check_name, what in stated.broken(new.columns[name], own):
                yield Failure.of(name, check_name, what)


def _lacking_columns(new: Period, past: Sequence[Period], rules: Rules) -> Iterator[Failure]:
    """A column that has a rule must be there, though the history may show it to come and go."""
    for name, own in rules.columns.items():
        is_judged = any(name in each.columns for each in past)
        is_required = stated.replaced_checks(own) and "columns" not in rules.skip | own.skip
        if name not in new.columns and is_judged and is_required:
            yield Failure.of(name, "columns", "the column is gone, but there are rules for it")


def _effective_rows(periods: Sequence[Period]) -> int:
    described = [each.description for each in periods]
    return math.ceil(
        sum(each.rows * (1 if each.weights is None else row_worth(each)) for each in described)
    )


def _limits(new: Period, past: Sequence[Period]) -> Iterator[str]:
    """What could not be checked."""
    if not past:
        return
    if (fewest := min(new.rows, sum(each.rows for each in past))) < _FEW_ROWS:
        yield f"With only {counted(fewest, 'row')} on one side, few changes are beyond chance."
    elif (effective := min(_effective_rows([new]), _effective_rows(past))) < _FEW_ROWS:
        yield (
            f"The weights make one side worth a sample of only {counted(effective, 'row')}, so "
            "few changes are beyond chance."
        )
    if any(each.description.weights != new.description.weights for each in past):
        yield "The tables are not weighted alike."
    profiles = [each for period in (new, *past) for each in period.columns.values()]
    uncounted = [each for each in profiles if each.has_values and each.distinct is None]
    if names := dict.fromkeys(each.column.name for each in uncounted):
        yield (
            "A saved result has no count of distinct values, so uniqueness could not be fully "
            f"checked in {listed(names)}."
        )
    if names := dict.fromkeys(each.column.name for each in uncounted if each.kind == TEXT):
        yield f"Nor could values that are new or gone be checked in {listed(names)}."
    texts = [each for each in profiles if each.has_values and each.kind == TEXT]
    if names := dict.fromkeys(each.column.name for each in texts if not each.column.lengths):
        yield (
            "A saved result has no lengths of text, so those could not be fully checked in "
            f"{listed(names)}."
        )
