"""What deserves a look in a table. An ordinary column has no finding, and none has two."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ogive._support.wording import counted, percent
from ogive.distributions.frequent import KEPT, Frequent
from ogive.readers.parts import TEXT
from ogive.tables import far_values, statistics
from ogive.tables.column import Column
from ogive.tables.far_values import rounded, spelled
from ogive.tables.settling import SettledColumn, SettledTable

# Fewer values often differ by chance.
_FEWEST_UNIQUE = 10
_MANY_INTEGERS = 100
# An estimate of the distinct values is within this of the truth.
_ESTIMATE_ERROR = 0.02
_MOST_VARIANTS_SHOWN = 3
_LONGEST_SHOWN = 40


class Finding(NamedTuple):
    """`kind` stays the same when the wording of `message` changes."""

    kind: str
    column: str
    message: str


class _Subject(NamedTuple):
    column: Column
    settled: SettledColumn
    epsilon: float
    conceals: bool

    def harmless(self, value: object) -> bool:
        """Whether the message may spell this value of the column."""
        frequent = statistics.find(self.settled.part.summarised, Frequent)
        return not self.conceals or frequent is None or value in frequent.harmless_values()


def find(table: SettledTable, conceals: bool = False) -> Iterator[Finding]:
    """In the order of the columns. If it `conceals`, no text that gives a row away is spelled."""
    epsilon = table.state.request.epsilon
    for name, settled in table.columns.items():
        subject = _Subject(Column(name, settled, epsilon), settled, epsilon, conceals)
        for rule in _RULES:
            if found := rule(subject):
                kind, predicate = found
                yield Finding(kind, name, f"{name} {predicate}.")
                break


def _missing(subject: _Subject) -> tuple[str, str] | None:
    column = subject.column
    cells = subject.settled.part.cells + column.missing + column.strays
    if column.missing and column.missing == cells:
        return "empty", f"is empty: it is missing in {_all(cells, 'row')}"
    if 2 * column.missing > cells:
        present = cells - column.missing
        return (
            "mostly_missing",
            f"is mostly missing: only {present:,} of {cells:,} rows have a value",
        )
    return None


def _all(number: int, noun: str) -> str:
    return f"its one {noun}" if number == 1 else f"all {number:,} {noun}s"


def _constant(subject: _Subject) -> tuple[str, str] | None:
    column = subject.column
    if column.count < 2:
        return None
    if column.type != TEXT:
        if column.min != column.max:
            return None
        value = spelled(column.min)
    elif column.distinct == 1 and (commonest := column.frequent(1)):
        value = _quoted(commonest[0][0]) if subject.harmless(commonest[0][0]) else "the same"
    else:
        return None
    return "constant", f"is constant: {_all(column.count, 'value')} are {value}"


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")


def _variants(subject: _Subject) -> tuple[str, str] | None:
    column = subject.column
    # Free text and ids have such pairs by chance.
    if column.type != TEXT or column.distinct is None or column.distinct > KEPT:
        return None
    by_label = collections.defaultdict(list)
    for value, count in column.frequent(KEPT):
        label = "".join(value.split()).casefold()
        by_label[label].append((value, count))
    groups = [
        spellings
        for label, spellings in by_label.items()
        if len(spellings) > 1 and _are_variants(label, spellings)
    ]
    if not groups:
        return None
    shown = [
        f"{_quoted(value) if subject.harmless(value) else 'a rare spelling'} ({count:,.10g})"
        for value, count in groups[0][:_MOST_VARIANTS_SHOWN]
    ]
    if others := len(groups[0]) - len(shown):
        shown.append(counted(others, "more spelling"))
    more = f", and {counted(len(groups) - 1, 'more such label')}" if groups[1:] else ""
    return "variants", f"has labels that differ only in case or spaces: {' and '.join(shown)}{more}"


def _are_variants(label: str, spellings: list[tuple[str, float]]) -> bool:
    """A single letter's case is often its meaning, as in a and A."""
    return len(label) > 1 or len({value.strip() for value, _ in spellings}) < len(spellings)


def _unique(subject: _Subject) -> tuple[str, str] | None:
    column = subject.column
    if column.type not in ("integer", TEXT) or column.count < _FEWEST_UNIQUE:
        return None
    distinct = column.distinct
    if distinct is None or _differ_by_chance(column):
        return None
    if column.distinct_exact and distinct == column.count:
        role = "so it may be a key"
        if column.missing:
            role = f"but {column.missing:,} {'is' if column.missing == 1 else 'are'} missing"
        return "unique", f"is unique: none of its {column.count:,} values repeats, {role}"
    if not column.distinct_exact and distinct >= (1 - _ESTIMATE_ERROR) * column.count:
        return (
            "nearly_unique",
            f"is unique or nearly so: about {distinct:,} of its {column.count:,} values differ",
        )
    return None


def _differ_by_chance(column: Column) -> bool:
    """Whether these are a few integers in so wide a range that measurements would not repeat."""
    if column.type == TEXT or column.count >= _MANY_INTEGERS:
        return False
    return column.count**2 < 6 * (int(column.max) - int(column.min))


def _far(subject: _Subject) -> tuple[str, str] | None:
    column = subject.column
    if column.type in (TEXT, "boolean") or not column.count:
        return None
    ranked = far_values.Ranked.of(*subject.settled.part.ranked(subject.epsilon))
    if ranked is None:
        return None
    if sentinels := far_values.find_sentinels(ranked, column):
        return "sentinel", _sentinels_text(sentinels, column)
    if outliers := far_values.find_outliers(ranked, column):
        return "outliers", _outliers_text(outliers, column)
    return None


def _sentinels_text(found: far_values.Sentinels, column: Column) -> str:
    each = [f"{spelled(value)} in {percent(fraction)}" for value, fraction in found.fractions]
    left_out = "that" if len(each) == 1 else "those"
    if found.has_others_beyond:
        left_out += " and what lies beyond"
    text = (
        f"is {' and '.join(each)} of its values, which may stand for missing. "
        f"Without {left_out}, {_rest_text(found.rest, column)}"
    )
    if found.rest.mean is not None:
        text += f", and the mean is {rounded(found.rest.mean)} and not {rounded(column.mean)}"
    return text


def _outliers_text(found: far_values.Outliers, column: Column) -> str:
    farthest = spelled(found.farthest)
    what = f"outliers as far as {farthest}, in {percent(found.fraction)} of its values"
    if found.is_one_row:
        what = f"one outlier, {farthest}"
    return f"has {what}; {_rest_text(found.rest, column)}"


def _rest_text(rest: far_values.Rest, column: Column) -> str:
    """A sketch keeps the column's own extremes, but maybe not those of the rest."""
    subject = "nearly all the rest" if column.rank_error else "the rest"
    return f"{subject} run from {rounded(rest.low)} to {rounded(rest.high)}"


# The first that holds explains a column best.
_RULES: list[Callable[[_Subject], tuple[str, str] | None]] = [
    _missing,
    _constant,
    _variants,
    _far,
    _unique,
]
