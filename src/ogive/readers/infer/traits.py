"""Finds the spellings of each of the kinds that `evidence` counts."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.texts import Texts
from ogive.readers.infer import evidence
from ogive.readers.infer.evidence import Evidence
from ogive.readers.infer.numbers import Kind, NumberReading
from ogive.readers.infer.readings import Hint, PlainValues

_HINTED = {
    Hint.TWO_LETTER_CODE: evidence.TWO_LETTER_CODE,
    Hint.CODE: evidence.CODE,
    Hint.CODE_AMONG_INTEGERS: evidence.CODE_AMONG_INTEGERS,
    Hint.LONG_LIST: evidence.LONG_LIST,
    Hint.PADDED_PAIR: evidence.PADDED_PAIR,
}
# With a sign and a separator, this holds the 17 digits that tell any two floats apart.
_LONGEST_FLOAT = 19
# Python's own spelling of a small float has zeros or an exponent besides.
_LONGEST_SHORTEST = 24
_DIGITS_OF_INT64 = 19
_DIGITS_OF_FLOAT = 15


def hinted(plain: PlainValues) -> dict[str, Array]:
    hints = plain.all_hints()
    return {kind: plain.hinted(hint) for hint, kind in _HINTED.items() if hints & hint}


def of_numbers(plain: PlainValues, reading: NumberReading, chosen: Array) -> Evidence:
    """From the `chosen` spellings, under the reading that takes the most of them."""
    bare = chosen & reading.valid
    if reading.is_percent is not None:
        bare &= ~reading.is_percent
    sizes = np.abs(reading.values(bare), dtype=FLOAT64)
    has_fractions = bool(plain.places[bare].any() or (sizes != np.floor(sizes)).any())
    found = evidence.of_numbers(has_fractions, float(sizes.max(initial=0)))
    if plain.all_hints() & Hint.NO_LIST:
        return found.with_customs(frozenset({evidence.HAS_NO_LISTS}))
    return found


def of_strings(texts: Texts, plain: PlainValues, is_number: Array) -> Mapping[str, Array]:
    """For a format in which a number need not have been a string."""
    found = {evidence.STRING: np.ones(len(texts), bool)}
    if not is_number.any():
        return found
    lengths = texts.lengths()
    # The scanner spells out the integers that are too large for it.
    is_large = (plain.point_kinds > Kind.INTEGER.value) & (lengths >= _DIGITS_OF_INT64)
    is_number = is_number & ~(is_large & (plain.places == 0))
    found[evidence.NUMBER_IN_STRING] = is_number
    found[evidence.STYLE + "two digits"] = is_number & (lengths == 2) & (plain.places == 0)
    has_bare_exponent = (plain.point_kinds == Kind.FLOAT.value) & (plain.places == 0)
    has_no_plus = is_number & (texts.letters[texts.starts] != ord("+"))
    is_bare = has_no_plus & ~plain.hinted(Hint.PADDED_PAIR) & ~has_bare_exponent
    # Beside a fraction, an integer is a float, and those round from here on.
    is_short = is_bare & (lengths <= np.where(plain.places, _LONGEST_SHORTEST, _DIGITS_OF_FLOAT))
    is_trimmed = ~plain.hinted(Hint.ENDS_IN_ZERO)
    found[evidence.STYLE + "shortest"] = is_short & is_trimmed
    has_point = (plain.places == 1) | ((plain.places > 1) & is_trimmed)
    found[evidence.STYLE + "shortest with a point"] = is_short & has_point
    is_exact = is_bare & (lengths <= _LONGEST_FLOAT)
    for places in np.flatnonzero(np.bincount(plain.places[is_exact])).tolist():
        found[f"{evidence.STYLE}{places} places"] = is_exact & (plain.places == places)
    return found
