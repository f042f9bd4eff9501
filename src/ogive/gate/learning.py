"""Writes down what a history shows, as rules that a person can edit."""

from __future__ import annotations

import decimal
import json
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ogive.gate.checks import advancing, categories, rows
from ogive.gate.checks.numbers import Side
from ogive.gate.checks.variety import repeats
from ogive.gate.history import History, named
from ogive.gate.profile import FARTHEST, NUMBER, Period, Profile
from ogive.gate.variation import SMALL_EFFECT, Strictness, angles
from ogive.readers.parts import TEXT

# One row breaks a stated bound, so it lies farther out than the one that `check` infers.
_FAR = 3
_MOST_ALLOWED = 30
# Fewer values are often all different, or all of one sign, by chance.
_FEWEST_VALUES = 100


def learnt_rules(past: Sequence[Period], ignored: Sequence[str]) -> str:
    """The descriptions must be concealed, unless the text may spell rare values."""
    names = list(past[-1].columns)
    strictness = Strictness.for_columns(len(names))
    lines = [
        f"# Learnt by ogive from {named(len(past))}. One row can break a rule.",
        "# A rule takes the place of an inferred check. Delete it to have that again.",
        f"ignore = [{', '.join(map(_string, ignored))}]",
    ]
    if len(past) > 1:
        fewest, most = rows.row_limits([each.rows for each in past], strictness)
        lines += ["", "[rows]", f"min = {max(int(fewest), 1)}", f"max = {int(min(most, 1e18)) + 1}"]
    for name in names:
        profiles = [each.columns[name] for each in past if name in each.columns]
        # A rule would require a column that comes and goes.
        if not all(name in each.columns for each in past[-len(profiles) :]):
            continue
        key = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)
        lines += ["", f"[columns.{key}]", *_column_lines(profiles, strictness)]
    return "\n".join(lines) + "\n"


def _string(text: str) -> str:
    """TOML has JSON's escapes, but no pairs of surrogates."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in quoted)


def _column_lines(profiles: Sequence[Profile], strictness: Strictness) -> Iterator[str]:
    filled = [each for each in profiles if each.has_values]
    if not filled:
        return
    kind = filled[-1].kind
    past = History([each for each in filled if each.kind == kind])
    if not any(each.column.strays for each in filled):
        yield f'type = "{kind}"'
    # Where some are missing, the inferred check allows for each period's size, and a limit cannot.
    if not any(each.column.missing for each in profiles):
        yield "max_missing = 0"
    elif len(profiles) > 1 and (most := _most_missing(profiles, strictness)) < 1:
        yield f"max_missing = {_rounded(most, 1)}"
    if past.size < _FEWEST_VALUES:
        return
    if kind == TEXT:
        yield from _allowed(past)
    elif kind == NUMBER:
        yield from _bounds(past, strictness)
    is_key = filled[-1].column.type in ("integer", TEXT) and filled[-1].distinct is not None
    if is_key and past.sizes.min() >= _FEWEST_VALUES and not any(map(repeats, past.periods)):
        yield "unique = true"


def _most_missing(profiles: Sequence[Profile], strictness: Strictness) -> float:
    band = strictness.band(angles([each.missing for each in profiles]), SMALL_EFFECT)
    return float(np.sin(min(band.high, np.pi) / 2) ** 2)


def _allowed(past: History) -> Iterator[str]:
    """Only for a short list that shows no sign of growing."""
    keys = past.tally.keys
    if past.tally.error or keys.size > _MOST_ALLOWED or categories.is_growing(past):
        return
    spellings = {key: text for each in past.periods for key, text in each.spellings.items()}
    if len(spellings) == keys.size:
        yield f"allowed = [{', '.join(map(_string, sorted(spellings.values())))}]"


def _bounds(past: History, strictness: Strictness) -> Iterator[str]:
    latest = past.periods[-1]
    if advancing.has_advanced(past) or advancing.is_time(latest, past) or advancing.is_key(latest):
        return
    if any(each.column.infinities for each in past.periods):
        return
    if max(-past.curve.low, past.curve.high) >= FARTHEST:
        return
    for sign, key in ((-1, "min"), (1, "max")):
        side = Side.of(sign, past, strictness)
        if side.reach:
            limit = sign * side.limit(_FAR)
            # What was never negative stays so, however its least value varied.
            if sign < 0 <= past.curve.low:
                limit = max(limit, 0)
            yield f"{key} = {_rounded(limit, sign, side.reach)}"


def _rounded(value: float, sign: int, scale: float | None = None) -> str:
    """Outwards, to two digits of the scale."""
    step = decimal.Decimal(1).scaleb(decimal.Decimal(scale or value).adjusted() - 1)
    rounding = decimal.ROUND_CEILING if sign > 0 else decimal.ROUND_FLOOR
    number = float((decimal.Decimal(value) / step).to_integral_value(rounding) * step)
    return str(int(number)) if number.is_integer() and abs(number) < 1e15 else repr(number)
