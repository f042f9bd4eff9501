"""Judges each group against the same group in the history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ogive._support.wording import counted, listed
from ogive.gate.checks import rows
from ogive.gate.history import recalled
from ogive.gate.judging import judge
from ogive.gate.profile import Period
from ogive.gate.result import Failure
from ogive.gate.rules import Rules
from ogive.gate.sources import keys_of
from ogive.gate.variation import Strictness
from ogive.tables.keys import Label


class Judged(NamedTuple):
    failures: list[Failure]
    notes: list[str]
    groups: int = 0


def judge_groups(
    new: Period,
    past: Sequence[Period],
    keys: tuple[str, ...],
    rules: Rules,
    of_whole: Sequence[Failure],
) -> Judged:
    """What has failed `of_whole` is not said again for each group."""
    if not keys or not past:
        return Judged([], [])
    by = listed(keys)
    if keys_of(new.description) != keys:
        return Judged([], [f"The groups could not be checked: the table has none by {by}."])
    grouped = [each for each in past if keys_of(each.description) == keys]
    if not grouped:
        return Judged([], [f"The groups could not be checked: no baseline was saved by {by}."])
    notes = []
    if len(grouped) < len(past):
        notes.append(f"Only {counted(len(grouped), 'baseline')} had groups by {by}.")
    sizes = new.description.group_rows()
    past_sizes = [each.description.group_rows() for each in grouped]
    labels = dict.fromkeys(label for each in (sizes, *past_sizes) for label in each)
    failed = {each.column for each in of_whole}
    names = [name for name in new.columns if name not in failed]
    strictness = Strictness.for_columns(len(new.columns) * len(sizes))
    # A group that is new or gone is also a value of its key, which may have failed already.
    judges_sizes = None not in failed and failed.isdisjoint(keys)
    failures = []
    unknown = 0
    for label in labels:
        found = []
        if judges_sizes:
            found += _size_failures(label, sizes, past_sizes, rules, strictness)
        earlier = [
            period.description.groups[label]
            for period, held in zip(grouped, past_sizes, strict=True)
            if label in held
        ]
        if label in sizes and earlier:
            own = Period(new.description.groups[label], names)
            history = [Period(each, names) for each in earlier]
            found += [
                each
                for each in judge(own, history, rules, strictness)
                if each.column not in failed and each.check != "columns"
            ]
        elif label in sizes:
            unknown += 1
        failures += [each.in_group(keys, label) for each in found]
    if unknown:
        notes.append(f"{counted(unknown, 'group')} by {by} had no baseline to be checked against.")
    return Judged(failures, notes, len(sizes) - unknown)


def _size_failures(
    label: Label,
    sizes: dict[Label, int],
    past_sizes: Sequence[dict[Label, int]],
    rules: Rules,
    strictness: Strictness,
) -> list[Failure]:
    counts = [each.get(label, 0) for each in past_sizes]
    # Groups that come and go, such as days, have no size to keep to.
    if not all(counts):
        return []
    if label in sizes:
        what = None if "rows" in rules.skip else rows.row_count(sizes[label], counts, strictness)
        return [] if what is None else [Failure.of(None, "rows", what)]
    if "groups" in rules.skip or sizes.keys().isdisjoint(past_sizes[-1]):
        return []
    totals = [sum(each.values()) for each in past_sizes]
    least = min(count / total for count, total in zip(counts, totals, strict=True))
    if not strictness.is_beyond_chance(0, sum(sizes.values()), least, sum(totals)):
        return []
    before = recalled(counts, "{:,.0f}".format)
    return [Failure.of(None, "groups", f"the group is gone; its number of rows was {before}")]
