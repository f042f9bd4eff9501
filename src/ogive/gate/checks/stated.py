"""Rules that a person has stated. They are exact: one row that breaks one fails it."""

from __future__ import annotations

import datetime
from collections.abc import Iterator

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.wording import counted
from ogive.arrays.dtypes import Array
from ogive.gate.checks.variety import repeats
from ogive.gate.profile import NUMBER, Profile, keys_of, positions_of
from ogive.gate.rules import Bound, ColumnRules, Rules
from ogive.gate.words import percentage, values_text
from ogive.readers.parts import TEXT
from ogive.tables.far_values import spelled


def row_count(rows: int, rules: Rules) -> str | None:
    if rules.min_rows is not None and rows < rules.min_rows:
        return f"the number of rows is {rows:,}; the rules ask for at least {rules.min_rows:,}"
    if rules.max_rows is not None and rows > rules.max_rows:
        return f"the number of rows is {rows:,}; the rules allow at most {rules.max_rows:,}"
    return None


def replaced_checks(rules: ColumnRules) -> set[str]:
    """The inferred checks whose place these rules take. Some replace only a part of one."""
    stated = {
        "type": rules.type,
        "missing": rules.max_missing,
        "new values": rules.allowed,
        "unique": rules.unique,
        "minimum": rules.min,
        "maximum": rules.max,
    }
    return {check for check, rule in stated.items() if rule is not None}


def broken(new: Profile, rules: ColumnRules) -> Iterator[tuple[str, str]]:
    """The name of each check that fails, and what moved."""
    column = new.column
    if rules.max_missing is not None and new.missing > rules.max_missing:
        yield (
            "missing",
            f"{percentage(new.missing)} of rows ({column.missing:,}) are missing; the rules allow "
            f"{100 * rules.max_missing:g}%",
        )
    if not column.count:
        return
    # Floats that happen to be whole are read as integers.
    if rules.type not in (None, column.type, new.kind, "float" if new.kind == NUMBER else None):
        yield "type", f"the type is {column.type}; the rules ask for {rules.type}"
        return
    if rules.type is not None and column.strays:
        yield (
            "type",
            f"the rules ask for {rules.type}, which {counted(column.strays, 'cell')} broke",
        )
    if what := _out_of_bounds(new, rules):
        yield "range", what
    if rules.allowed is not None and (what := _not_allowed(new, rules.allowed)):
        yield "categories", what
    if rules.unique and (repeated := _least_repeats(new)):
        least = "at least " if new.distinct_error or new.distinct is None else ""
        yield "unique", f"it has {least}{counted(repeated, 'repeat')}; the rules allow none"


def _least_repeats(new: Profile) -> int:
    """Where the distinct values are only estimated, a tally may still show some."""
    listed = 0.0
    if new.has_values and new.size == new.column.count and new.kind == TEXT:
        listed = np.maximum(np.rint(new.tally.fractions * new.size) - 1, 0).sum()
    return round(max(repeats(new), listed))


def _out_of_bounds(new: Profile, rules: ColumnRules) -> str | None:
    column = new.column
    for bound, extreme, sign in ((rules.min, column.min, -1), (rules.max, column.max, 1)):
        if bound is None:
            continue
        if new.kind in (TEXT, "boolean") or (new.kind == "datetime") != isinstance(
            bound, datetime.date
        ):
            return f"the type is {column.type}, which cannot be held to the rules' bound of {bound}"
        if _is_beyond(extreme, bound, sign):
            word, limit = ("minimum", "at least") if sign < 0 else ("maximum", "at most")
            return f"the {word} is {_in_full(extreme)}; the rules ask for {limit} {bound}"
    return None


def _in_full(value: np.generic) -> str:
    return str(value) if isinstance(value, np.floating) else spelled(value)


def _is_beyond(extreme: np.generic, bound: Bound, sign: int) -> bool:
    if isinstance(bound, datetime.datetime):
        offset = np.timedelta64(bound.utcoffset() or datetime.timedelta())
        in_utc = np.datetime64(bound.replace(tzinfo=None)) - offset
        value, limit = (positions_of(np.array([each]))[0] for each in (extreme, in_utc))
    elif isinstance(bound, datetime.date):
        # A date stands for the whole of its day.
        value, limit = extreme.astype("M8[D]"), np.datetime64(bound)
    elif isinstance(extreme, np.timedelta64):
        value, limit = positions_of(np.array([extreme]))[0], bound
    else:
        # The digits that a float32 shows are the ones that a person would write.
        value = float(str(extreme)) if isinstance(extreme, np.floating) else extreme.item()
        limit = bound
    return bool(value < limit if sign < 0 else value > limit)


def _allowed_keys(new: Profile, allowed: list[str | int | float | bool]) -> Array:
    if new.kind == TEXT:
        return keys_of(
            [str(each).lower() if isinstance(each, bool) else str(each) for each in allowed]
        )
    numbers = []
    for each in allowed:
        try:
            numbers.append(float(each))
        except (ValueError, OverflowError):
            continue  # no number is this text
    keys = np.array(numbers)
    if isinstance(new.column.min, np.float32):
        with np.errstate(over="ignore"):
            keys = keys.astype(np.float32)
    return positions_of(keys)


def _not_allowed(new: Profile, allowed: list[str | int | float | bool]) -> str | None:
    if new.kind in ("datetime", "duration"):
        return f"the type is {new.kind}, but the rules list the values that are allowed"
    if new.column.infinities:
        return "it has infinite values, which the rules do not allow"
    if new.column.strays:
        return f"the rules do not allow {counted(new.column.strays, 'cell')} of another type"
    tally = new.tally
    is_other = ~np.isin(tally.keys, _allowed_keys(new, allowed))
    if is_other.any():
        fractions = tally.fractions[is_other]
        keys = tally.keys[is_other][np.argsort(-fractions, kind="stable")].tolist()
        return (
            f"the rules do not allow {values_text(keys, [new])}, in "
            f"{'at least ' if tally.error else ''}{percentage(fractions.sum())} of rows"
        )
    if not tally.error:
        return None
    if (new.distinct or 0) - new.distinct_error > len(allowed):
        return f"it has {new.distinct:,} different values; the rules allow {len(allowed):,}"
    raise OgiveValueError(
        f"column {new.column.name!r} has too many different values to be held to a list of them"
    )
