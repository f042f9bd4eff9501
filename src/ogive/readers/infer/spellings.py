"""What some cells of text mean. The work is done once for each distinct spelling."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.arrays.sources import ArraySource
from ogive.readers import parts, strings
from ogive.readers.batches import Cells, ColumnBatch, Text
from ogive.readers.infer import dates, numbers
from ogive.readers.infer.numbers import Reading
from ogive.readers.infer.votes import NO_VOTES, Example, Remark, Votes
from ogive.readers.missing import MissingValues
from ogive.readers.options import DATE_ORDERS, ReadOptions

if TYPE_CHECKING:
    import pyarrow as pa

_MISSING_WORDS = ["", "NA", "N/A", "#N/A", "null", "NaN", "-NaN", "<NA>"]
# In every mix of cases.
MISSING = frozenset(
    "".join(letters)
    for word in _MISSING_WORDS
    for letters in itertools.product(*({letter.lower(), letter.upper()} for letter in word))
)
_BOOLEAN = "(?i:true|false)"
_TYPED = f"^(?:{numbers.MAYBE}|{dates.MAYBE}|{_BOOLEAN})$"
_PADDING = "^[\\s\\x00\u00a0]+|[\\s\\x00\u00a0]+$"
_ACCENT = "[\u0300-\u036f]"
_IS_ALPHANUMERIC = np.array([chr(code).isalnum() and code < 128 for code in range(256)])
_LONGEST_TYPED = 80


def is_missing(text: str) -> bool:
    return text.strip() in MISSING


def kind_of(text: str) -> str | None:
    """Roughly whether one text is a "number", a "date" or some "other" value, and not a name."""
    text = text.strip()
    if len(text) > _LONGEST_TYPED:
        return None
    if re.fullmatch(dates.MAYBE, text):
        return "date"
    if re.fullmatch(f"{_BOOLEAN}|[0-9]+(:[0-9]{{2}})+", text):
        return "other"
    return "number" if re.fullmatch(numbers.MAYBE, text) else None


def no_values(size: int) -> ColumnBatch:
    """Cells that are all missing. A column of nothing else has the type float."""
    return ColumnBatch({"float": ArraySource(np.broadcast_to(np.nan, size))}, NO_VOTES)


def interpret(text: Text, options: ReadOptions, line_of: Callable[[int], int]) -> ColumnBatch:
    """The text, with the cells that each reading takes. `line_of` gives a row's line."""
    readings: dict[str, Reading] = {}
    units: frozenset[str] = frozenset()
    codes: dict[str, Array] = {}
    if options.missing or options.date_format or not _are_plain_words(text.texts):
        text, absent = _tidied(text, options.missing)
        readings, units = _readings(text.texts, ~absent, options)
        codes = _missing_codes(readings, options.missing)
        for name, is_code in codes.items():
            # The others are read again, so that -999.0 makes no floats of integers.
            again = _readings(text.texts, ~(absent | is_code), options)[0].get(name, readings[name])
            readings[name] = again._replace(valid=readings[name].valid)
        if codes:
            text = text.without(_missing_in_every_reading(readings, codes))
    if not text.present_count:
        return no_values(text.size)
    votes = _votes(text, readings, line_of)._replace(units=units)
    return ColumnBatch(_parts(text, readings, codes), votes)


def _are_plain_words(texts: pa.Array) -> bool:
    """A quick way to clear columns of codes, since the patterns take time even to compile."""
    offsets, letters = strings.bytes_of(texts)
    starts = offsets[:-1]
    if offsets[0] == offsets[-1] or not _IS_ALPHANUMERIC[letters[offsets[0] : offsets[-1]]].all():
        return False
    first = letters.take(starts, mode="clip")
    second = letters.take(starts + 1, mode="clip")
    some = strings.take(texts, np.flatnonzero((first <= ord("9")) | (second > ord("9"))))
    return not strings.matches(some, "^([0-9]|[A-Z]{3}[0-9]|kr|(?i:true|false|inf))").any()


def _tidied(text: Text, missing: MissingValues) -> tuple[Text, Array]:
    """The cells trimmed and with accents composed, and which of their texts mean no value."""
    if not missing and not strings.matches(text.texts, f"{_PADDING}|{_ACCENT}").any():
        return text, np.zeros(len(text.texts), bool)
    texts = strings.composed(strings.replaced(text.texts, _PADDING, ""))
    absent = strings.is_among(texts, [*_MISSING_WORDS, *missing.words])
    return text._replace(texts=texts, is_distinct=False).without(absent), absent


def _missing_codes(readings: Mapping[str, Reading], missing: MissingValues) -> dict[str, Array]:
    """The texts that a reading takes for one of the user's missing values, if it so takes any."""
    codes = {}
    for name, reading in readings.items():
        if missing and (is_code := reading.valid & missing.among(reading.values)).any():
            codes[name] = is_code
    return codes


def _missing_in_every_reading(readings: Mapping[str, Reading], codes: Mapping[str, Array]) -> Array:
    is_value = [_values_of(name, reading, codes) for name, reading in readings.items()]
    found: Array = np.any(list(codes.values()), axis=0) & ~np.any(is_value, axis=0)
    return found


def _values_of(name: str, reading: Reading, codes: Mapping[str, Array]) -> Array:
    return reading.valid & ~codes[name] if name in codes else reading.valid


def _rows_of(text: Text, chosen_texts: Array) -> Array:
    rows: Array = chosen_texts[text.codes]
    return rows if text.present is None else rows & text.present


def _parts(
    text: Text, readings: Mapping[str, Reading], codes: Mapping[str, Array]
) -> dict[str, Cells]:
    found: dict[str, Cells] = {parts.TEXT: text}
    for name, reading in readings.items():
        if name in codes and (hidden := _rows_of(text, codes[name])).any():
            found[parts.missing_as(name)] = Text(text.size, hidden)
        if (taken := _rows_of(text, _values_of(name, reading, codes))).any():
            found[parts.read_as(name)] = ArraySource(reading.values[text.codes], ~taken)
    return found


def _votes(text: Text, readings: Mapping[str, Reading], line_of: Callable[[int], int]) -> Votes:
    def first(rows: Array | None) -> Example:
        assert text.codes is not None
        row = 0 if rows is None else int(rows.argmax())
        return Example.at(line_of(row), text.texts[int(text.codes[row])].as_py())

    cells = text.present_count
    strays = dict.fromkeys(parts.READINGS, first(text.present))
    taken = {}
    remarks = set()
    for name, reading in readings.items():
        if count := int(np.count_nonzero(_rows_of(text, reading.valid))):
            taken[name] = count
            remarks |= {Remark(name, note) for note in reading.remarks}
            del strays[name]
            if count < cells:
                strays[name] = first(_rows_of(text, ~reading.valid))
    doubts = {}
    has_plain_integers = False
    for pair, names in parts.PAIRS.items():
        if taken.keys() >= set(names):
            one, other = (readings[name] for name in names)
            both = one.valid & other.valid
            agree = one.values == other.values
            has_plain_integers |= bool((both & agree).any())
            if (differ := _rows_of(text, both & ~agree)).any():
                doubts[pair] = first(differ)
    return Votes(
        cells, taken, strays, doubts, frozenset(remarks), has_plain_integers=has_plain_integers
    )


def _readings(
    texts: pa.Array, is_given: Array, options: ReadOptions
) -> tuple[dict[str, Reading], frozenset[str]]:
    """What each reading that the options allow makes of the texts, and the units that it drops."""
    pattern = options.date_pattern
    if not numbers.are_bare(texts):
        is_given = is_given & strings.matches(texts, f"[0-9]|{_TYPED}" if pattern else _TYPED)
    places = np.flatnonzero(is_given)
    if not places.size:
        return {}, frozenset()
    some = strings.take(texts, places)
    found, units = numbers.read_numbers(some, _number_readings(options))
    if pattern or not any(reading.valid.all() for reading in found.values()):
        found |= dates.read_dates(some, _date_readings(options))
        is_true = strings.matches(some, "(?i)^true$")
        found["boolean"] = Reading(is_true, strings.matches(some, f"^{_BOOLEAN}$"))
    if pattern:
        # A date that misses the pattern, as by having a time, still has the pattern's order.
        order = "mdy" if re.match(r"[^%]*%[mbB]", pattern) else "dmy"
        found["dmy"] = dates.read_formatted(some, pattern, dates.read_dates(some, [order])[order])
        if found["dmy"].valid.all():
            found = {"dmy": found["dmy"]}  # 20240131 is a number too, but this was asked for

    def spread(values: Array) -> Array:
        whole = np.zeros(len(texts), values.dtype)
        whole[places] = values
        return whole

    readings = {
        name: Reading(spread(each.values), spread(each.valid), each.remarks)
        for name, each in found.items()
    }
    return readings, units


def _number_readings(options: ReadOptions) -> tuple[str, ...]:
    if options.decimal is None:
        return parts.NUMBERS
    return ("point",) if options.decimal == "." else ("comma",)


def _date_readings(options: ReadOptions) -> tuple[str, ...]:
    if options.date_format is None:
        return DATE_ORDERS
    return ("mdy",) if options.date_format == "mdy" else ("dmy",)
