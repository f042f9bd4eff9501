"""What some cells of text mean. The work is done once for each distinct spelling."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.arrays.sources import ArraySource
from ogive.arrays.texts import Texts
from ogive.distributions.statistic import TextBatch
from ogive.readers import parts
from ogive.readers.batches import Cells, ColumnBatch, CountedValues, Tally, Text
from ogive.readers.infer import dates, numbers
from ogive.readers.infer.readings import (
    LONGEST_VALUE,
    BooleanReading,
    Hint,
    PlainValues,
    Reading,
    read_plain,
)
from ogive.readers.infer.votes import Example, Remark, Votes
from ogive.readers.options import ReadOptions

MISSING_WORDS = ("", "NA", "N/A", "#N/A", "null", "NaN", "-NaN", "<NA>")
# In every mix of cases.
MISSING = frozenset(
    "".join(letters)
    for word in MISSING_WORDS
    for letters in itertools.product(*({letter.lower(), letter.upper()} for letter in word))
)
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")
_TIME_OF_DAY = re.compile("[0-9]+(:[0-9]{2})+")
_BOOLEANS = ("true", "false")


def is_missing(text: str) -> bool:
    return text.strip() in MISSING


@functools.lru_cache(maxsize=4096)
def kind_of(text: str) -> str | None:
    """Roughly whether one text is a "number", a "date" or some "other" value, and not a name."""
    text = text.strip()
    if len(text) > LONGEST_VALUE:
        return None
    if _PLAIN_NUMBER.fullmatch(text) and text.count(".") < 2:
        return "number"
    if text.lower() in _BOOLEANS or _TIME_OF_DAY.fullmatch(text):
        return "other"
    plain = read_plain(Texts.of([text]))
    if plain.time_kinds[0]:
        return "date"
    # The long patterns take time even to compile.
    if not (plain.hints[0] & Hint.MAY_BE_VALUE or plain.point_kinds[0] or plain.comma_kinds[0]):
        return None
    if dates.may_be_date(text):
        return "date"
    return "number" if re.fullmatch(numbers.MAYBE, text) else None


class Spellings(NamedTuple):
    """Distinct texts that are trimmed and not missing, in the order in which they first come.

    Attributes:
        codes: For each row, 0 or one more than its text's place; None if only the counts are kept.
    """

    texts: Texts
    counts: Array
    first_lines: Array
    codes: Array | None


def interpret(spellings: Spellings, size: int, options: ReadOptions) -> ColumnBatch:
    """`size` cells, with the text in its own part and in that of each reading that takes it."""
    plain = read_plain(spellings.texts)
    readings, units = _readings(spellings.texts, plain, options)
    taken = {name: reading.valid for name, reading in readings.items()}
    codes = _missing_codes(readings, options)
    is_present = np.ones(len(spellings.texts), bool)
    if codes:
        # Those that are missing under every reading that takes them are missing outright.
        is_value = [valid & ~codes.get(name, ~is_present) for name, valid in taken.items()]
        is_present = ~np.any(list(codes.values()), axis=0) | np.any(is_value, axis=0)
        taken = {name: valid & is_present for name, valid in taken.items()}
    found = _Parts(spellings)
    found.add_text(is_present, accented=np.flatnonzero(plain.hints & Hint.HAS_ACCENT.value))
    for name, is_code in codes.items():
        found.add_count(parts.missing_as(name), is_code & is_present)
    values = {
        name: valid & ~codes[name] if name in codes else valid for name, valid in taken.items()
    }
    for way, reading, chosen in _ways(readings, values):
        found.add_values(parts.read_as(way), reading, chosen)
    votes = _votes(spellings, is_present, readings, taken)._replace(units=units)
    if options.date_pattern is not None and "dmy" in votes.taken:
        votes = votes._replace(habits=frozenset({"dmy"}))  # 20240131 is a number too
    return ColumnBatch(size, found.cells, votes, found.tallies)


def _readings(
    texts: Texts, plain: PlainValues, options: ReadOptions
) -> tuple[dict[str, Reading], frozenset[str]]:
    """Those that the options allow and that take any text, and the units that they drop."""
    places = np.flatnonzero(plain.hints & Hint.MAY_BE_VALUE.value)
    others = dict(zip(places.tolist(), texts.take(places).strings(), strict=True))
    found: dict[str, Reading] = {}
    by_number, units = numbers.read_numbers(plain, others)
    found |= {name: by_number[name] for name in options.decimal_readings}
    if pattern := options.date_pattern:
        # A date that misses the pattern, as by having a time, still has the pattern's order.
        order = "mdy" if re.match(r"[^%]*%[mbB]", pattern) else "dmy"
        otherwise = dates.read_dates(plain, others, [order])[order]
        found["dmy"] = dates.read_formatted(texts, pattern, otherwise)
    else:
        found |= dates.read_dates(plain, others, options.date_orders)
    if others:
        found["boolean"] = _read_booleans(len(texts), others)
    return {name: reading for name, reading in found.items() if reading.valid.any()}, units


def _read_booleans(size: int, others: dict[int, str]) -> BooleanReading:
    reading = BooleanReading(np.zeros(size, bool), np.zeros(size, bool))
    for place, text in others.items():
        if text.lower() in _BOOLEANS:
            reading.valid[place] = True
            reading.is_true[place] = text.lower() == "true"
    return reading


def _missing_codes(readings: Mapping[str, Reading], options: ReadOptions) -> dict[str, Array]:
    """The texts that a reading takes for one of the user's missing values, if it so takes any."""
    codes = {}
    for name, reading in readings.items() if options.missing else ():
        is_code = reading.valid.copy()
        is_code[reading.valid] = options.missing.among(reading.values(reading.valid))
        if is_code.any():
            codes[name] = is_code
    return codes


def _ways(
    readings: Mapping[str, Reading], values: Mapping[str, Array]
) -> Iterator[tuple[str, Reading, Array]]:
    """What both of a pair of readings take alike is kept once, for the pair."""
    left = dict(values)
    for pair, (first, second) in parts.PAIRS.items():
        if first in left and second in left:
            alike = left[first] & left[second] & readings[first].agrees(readings[second])
            left[first] = left[first] & ~alike
            left[second] = left[second] & ~alike
            yield pair, readings[first], alike
    for name, chosen in left.items():
        yield name, readings[name], chosen


class _Parts:
    """Parts that each hold some of the spellings: row by row if there are codes, or as tallies."""

    def __init__(self, spellings: Spellings) -> None:
        self._spellings = spellings
        self.cells: dict[str, Cells] = {}
        self.tallies: dict[str, Tally] = {}

    def _by_row(self, by_spelling: Array) -> Array:
        padded = np.concatenate([np.zeros(1, by_spelling.dtype), by_spelling])
        by_row: Array = padded[self._spellings.codes]
        return by_row

    def add_text(self, chosen: Array, accented: Array) -> None:
        texts, counts, _, codes = self._spellings
        if accented.size:
            decomposed = texts.take(accented).strings()
            texts = texts.replaced(accented, (unicodedata.normalize("NFC", t) for t in decomposed))
        if codes is not None:
            places = np.maximum(codes - 1, 0)
            present = self._by_row(chosen)
            self.cells[parts.TEXT] = Text(codes.size, present, places, texts, not accented.size)
            return
        if not chosen.all():
            texts = texts.take(chosen)
            counts = counts[chosen]
        tally = TextBatch.of(texts, counts) if accented.size else TextBatch(texts, counts)
        self.tallies[parts.TEXT] = tally

    def add_count(self, part: str, chosen: Array) -> None:
        if not chosen.any():
            return
        codes = self._spellings.codes
        if codes is None:
            self.tallies[part] = Text(int(self._spellings.counts[chosen].sum()), None)
        else:
            self.cells[part] = Text(codes.size, self._by_row(chosen))

    def add_values(self, part: str, reading: Reading, chosen: Array) -> None:
        if not chosen.any():
            return
        values = reading.values(chosen)
        if self._spellings.codes is None:
            self.tallies[part] = CountedValues(values, self._spellings.counts[chosen])
            return
        by_spelling = np.zeros(chosen.size, values.dtype)
        by_spelling[chosen] = values
        self.cells[part] = ArraySource(self._by_row(by_spelling), ~self._by_row(chosen))


def _votes(
    spellings: Spellings,
    is_present: Array,
    readings: Mapping[str, Reading],
    valid: Mapping[str, Array],
) -> Votes:
    def first(chosen: Array) -> Example:
        place = int(chosen.argmax())
        return Example.at(int(spellings.first_lines[place]), spellings.texts.string(place))

    cells = int(spellings.counts.sum(where=is_present))
    if not cells:
        return Votes()
    strays = dict.fromkeys(parts.READINGS, first(is_present))
    taken = {}
    remarks = set()
    for name, reading in readings.items():
        if count := int(spellings.counts.sum(where=valid[name])):
            taken[name] = count
            remarks |= {Remark(name, note) for note in reading.remarks()}
            del strays[name]
            if count < cells:
                strays[name] = first(is_present & ~valid[name])
    doubts = {}
    has_plain_integers = False
    for pair, (one, other) in parts.PAIRS.items():
        if one in taken and other in taken:
            both = valid[one] & valid[other]
            agree = readings[one].agrees(readings[other])
            if isinstance(reading := readings[one], numbers.NumberReading):
                has_plain_integers = bool((both & agree & reading.is_integer).any())
            if (differ := both & ~agree).any():
                doubts[pair] = first(differ)
    return Votes(
        cells, taken, strays, doubts, frozenset(remarks), has_plain_integers=has_plain_integers
    )
