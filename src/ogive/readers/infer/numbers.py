"""Numbers as people write them. The kernel reads the digits, once any currency has been dropped."""

from __future__ import annotations

import enum
import re
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ogive._support.notes import Note
from ogive.arrays.dtypes import FLOAT64, UINT64, Array
from ogive.arrays.texts import Texts
from ogive.readers.infer.readings import Hint, PlainValues, read_plain

_SPACE = "[ \u00a0\u2009\u202f]"
_MINUS = "[\u2212\u2013]"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|kr\\.?|zł|Kč"
_UNIT = f"(?:[A-Z]{{0,2}}[$¢£¥\u20a0-\u20c0]|%|{_CODES})"
_SIGN = f"(?:[-+]|{_MINUS})"
_GROUPER = f"(?:{_SPACE}|['\u2019])"
_EXPONENT = f"[eE]{_SIGN}?[0-9]+"
_LIST = "-?[0-9]+(,[0-9]+){2,}"
_HEXADECIMAL = "0[xX][0-9a-fA-F]{1,16}"
# Anything that either reading could take, and a little more.
MAYBE = (
    f"\\(?{_SIGN}?(?:{_UNIT}{_SPACE}*)?\\(?{_SIGN}?"
    f"(?:[.,]?[0-9](?:[0-9.,]|{_GROUPER}[0-9]{{3}})*(?:{_EXPONENT})?|(?i:inf|infinity)"
    f"|{_HEXADECIMAL})\\)?(?:{_SPACE}*{_UNIT})?[-)]?"
)


class Kind(enum.IntEnum):
    NONE = 0
    INTEGER = 1
    BEYOND_INT64 = 2
    FLOAT = 3


class NumberReading(NamedTuple):
    """`bits` are those of an int64, a uint64 or a float64, as `kinds` says."""

    kinds: Array
    bits: Array
    is_percent: Array | None = None

    @property
    def valid(self) -> Array:
        found: Array = self.kinds != Kind.NONE.value
        return found

    @property
    def is_integer(self) -> Array:
        found: Array = self.valid & (self.kinds != Kind.FLOAT.value)
        return found

    def values(self, chosen: Array) -> Array:
        kinds = self.kinds[chosen]
        bits: Array = self.bits[chosen]
        widest = kinds.max(initial=0)
        if widest <= Kind.INTEGER.value:
            return bits
        is_integer = kinds == Kind.INTEGER.value
        if widest == Kind.BEYOND_INT64.value and not (bits[is_integer] < 0).any():
            return bits.view(UINT64)
        floats = np.where(is_integer, bits, bits.view(FLOAT64))
        is_beyond = kinds == Kind.BEYOND_INT64.value
        floats[is_beyond] = bits[is_beyond].view(UINT64)
        return floats

    def agrees(self, other: NumberReading) -> Array:
        same: Array = (self.kinds == other.kinds) & (self.bits == other.bits)
        return same

    def remarks(self) -> tuple[Note, ...]:
        return ()

    def otherwise(self) -> tuple[Array, NumberReading] | None:
        """Percentages as fractions."""
        if self.is_percent is None:
            return None
        chosen = self.is_percent & self.valid
        bits = np.zeros_like(self.bits)
        # In decimal, so that 12.3% is the float that 0.123 is.
        fractions = [Decimal(repr(value)).scaleb(-2) for value in self.values(chosen).tolist()]
        bits.view(FLOAT64)[chosen] = list(map(float, fractions))
        return chosen, NumberReading(chosen * np.uint8(Kind.FLOAT), bits)


def read_numbers(
    plain: PlainValues, others: dict[int, str]
) -> tuple[dict[str, NumberReading], frozenset[str]]:
    """The texts with each decimal separator, and the currency and percent signs dropped.

    `others` are the texts that may be values and are not plain, by place. Those that are numbers
    are added to `plain`.
    """
    point = NumberReading(plain.point_kinds, plain.first)
    comma = NumberReading(plain.comma_kinds, plain.second)
    units: frozenset[str] = frozenset()
    if others:
        is_decorated = re.compile(MAYBE).fullmatch
        decorated = {place: text for place, text in others.items() if is_decorated(text)}
        lines, units = _bared("\n".join(decorated.values()))
        bare = read_plain(Texts.of(lines.split("\n") if decorated else []))
        places = np.fromiter(decorated, np.intp)
        point.kinds[places] = bare.point_kinds
        point.bits[places] = bare.first
        comma.kinds[places] = bare.comma_kinds
        comma.bits[places] = bare.second
        plain.places[places] = bare.places
        plain.hints[places] |= bare.hints & Hint.ENDS_IN_ZERO.value
        is_number = (bare.point_kinds | bare.comma_kinds) > 0
        plain.hints[places[is_number]] |= Hint.NO_LIST.value
        lists = [
            place for place in places[~is_number].tolist() if re.fullmatch(_LIST, others[place])
        ]
        plain.hints[lists] |= Hint.LONG_LIST.value
        if "%" in units:
            is_percent = np.zeros(plain.hints.size, bool)
            is_percent[places] = ["%" in text for text in decorated.values()]
            point = point._replace(is_percent=is_percent)
            comma = comma._replace(is_percent=is_percent)
    return {"point": point, "comma": comma}, units


def _bared(lines: str) -> tuple[str, frozenset[str]]:
    units = frozenset(re.findall(_UNIT, lines))
    if units:
        lines = re.sub(f"{_SPACE}*+{_UNIT}{_SPACE}*", "", lines)
    lines = re.sub(_MINUS, "-", lines)
    # Accountants write a negative number in brackets, and some ledgers put the sign last.
    lines = re.sub(r"(?m)^\((.*)\)$", r"-\1", lines)
    lines = re.sub(r"(?m)^(.*)-$", r"-\1", lines)
    return re.sub(f"(?m)^{_HEXADECIMAL}$", lambda found: str(int(found[0], 16)), lines), units
