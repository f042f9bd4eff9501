"""Numbers as people write them. Patterns suit both RE2 and Python."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ogive._support.notes import Note
from ogive.arrays.dtypes import Array
from ogive.readers import strings

_SPACE = "[ \u00a0\u2009\u202f]"
_MINUS = "[\u2212\u2013]"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|kr\\.?|zł|Kč"
_UNIT = f"(?:[A-Z]{{0,2}}[$¢£¥\u20a0-\u20c0]|%|{_CODES})"
_SIGN = f"(?:[-+]|{_MINUS})"
_GROUPER = f"(?:{_SPACE}|['\u2019])"
_EXPONENT = f"[eE]{_SIGN}?[0-9]+"
_HEXADECIMAL = "0[xX][0-9a-fA-F]{1,16}"
# Anything that either reading could take, and a little more.
MAYBE = (
    f"\\(?{_SIGN}?(?:{_UNIT}{_SPACE}*)?\\(?{_SIGN}?"
    f"(?:[.,]?[0-9](?:[0-9.,]|{_GROUPER}[0-9]{{3}})*(?:{_EXPONENT})?|(?i:inf|infinity)"
    f"|{_HEXADECIMAL})\\)?(?:{_SPACE}*{_UNIT})?[-)]?"
)


def _pattern(mark: str, other: str) -> str:
    whole = (
        f"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{3}})+|(?:{_GROUPER}[0-9]{{3}})+)"
        f"|[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}}"
    )
    body = f"(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return f"^[-+]?(?:{body}|[0-9]+\\.[0-9]+[eE][-+]?[0-9]+|(?i:inf|infinity))$"


_ADDRESS = r"^[0-9]{1,3}(\.([01][0-9]{2}|2[0-4][0-9]|25[0-5])){3}$"
_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}


class Reading(NamedTuple):
    """What some texts mean, where they are `valid`, with remarks on what may surprise."""

    values: Array
    valid: Array
    remarks: tuple[Note, ...] = ()


def are_bare(texts: pa.Array) -> bool:
    """Whether these are just digits, marks and a minus, which need none of the long patterns."""
    return bool(strings.matches(texts, "^-?[0-9.,]*[0-9]$").all())


def read_numbers(
    texts: pa.Array, readings: Sequence[str]
) -> tuple[dict[str, Reading], frozenset[str]]:
    """The texts with each decimal mark, and the currencies and percent signs that were dropped."""
    texts, units = (texts, frozenset[str]()) if are_bare(texts) else _bared(texts)
    return {name: _read(texts, name) for name in readings}, units


def _bared(texts: pa.Array) -> tuple[pa.Array, frozenset[str]]:
    has_unit, units = strings.matches(texts, _UNIT), frozenset[str]()
    if has_unit.any():
        found = strings.extracted(strings.take(texts, np.flatnonzero(has_unit)), f"(?P<u>{_UNIT})")
        units = frozenset(strings.call("unique", found["u"]).to_pylist())
        texts = strings.replaced(texts, f"{_SPACE}*{_UNIT}{_SPACE}*", "")
    texts = strings.replaced(texts, _MINUS, "-")
    # Accountants write a negative number in brackets, and some ledgers put the sign last.
    texts = strings.replaced(strings.replaced(texts, r"^\((.*)\)$", r"-\1"), "^(.*)-$", r"-\1")
    if strings.matches(texts, f"^{_HEXADECIMAL}$").any():
        cells = texts.to_pylist()
        texts = strings.from_strings(
            [str(int(c, 16)) if re.fullmatch(_HEXADECIMAL, c) else c for c in cells]
        )
    return texts, units


def _read(texts: pa.Array, name: str) -> Reading:
    valid = strings.matches(texts, _PATTERNS[name])
    if name == "comma":
        valid = valid & ~strings.matches(texts, _ADDRESS)
    plain = strings.replaced(strings.take(texts, np.flatnonzero(valid)), f"^\\+|{_GROUPER}", "")
    if name == "point":
        plain = strings.swapped(plain, ",", "")
    else:
        plain = strings.replaced(plain, r"^(-?[0-9]+)\.([0-9]+[eE])", r"\1,\2")
        plain = strings.swapped(strings.swapped(plain, ".", ""), ",", ".")
    found = _as_numbers(plain)
    values = np.zeros(valid.size, found.dtype)
    values[valid] = found
    return Reading(values, valid)


def _as_numbers(plain: pa.Array) -> Array:
    if not strings.matches(plain, "[^-0-9]").any():
        for kind in (pa.int64(), pa.uint64()):
            with contextlib.suppress(pa.ArrowInvalid):
                return strings.numbers_of(strings.cast(plain, kind))
    return strings.numbers_of(strings.cast(plain, pa.float64()))
