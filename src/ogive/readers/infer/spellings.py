"""What some cells of text mean. The work is done once for each distinct spelling."""

from __future__ import annotations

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
from ogive.readers.infer import dates, durations, evidence, null_words, numbers, traits
from ogive.readers.infer.evidence import Evidence, Example, Trait
from ogive.readers.infer.readings import Hint, PlainValues, Reading, read_booleans, read_plain
from ogive.readers.infer.votes import Remark, Votes
from ogive.readers.options import ReadOptions


class Spellings(NamedTuple):
    """Distinct texts that are trimmed and not certainly missing, in the order in which they come.

    Attributes:
        codes: For each row, 0 or one more than its text's place; None if only the counts are kept.
    """

    texts: Texts
    counts: Array
    first_lines: Array
    codes: Array | None

    def cells(self, chosen: Array) -> int:
        return int(self.counts.sum(where=chosen))

    def first(self, chosen: Array) -> Example:
        place = int(chosen.argmax())
        return Example.at(int(self.first_lines[place]), self.texts.string(place).lstrip("\0"))

    def traits(self, kinds: Mapping[str, Array]) -> dict[str, Trait]:
        found = {kind: chosen for kind, chosen in kinds.items() if chosen.any()}
        return {kind: Trait(self.cells(each), self.first(each)) for kind, each in found.items()}


class Setting(NamedTuple):
    """What bears on the meaning of a column's text.

    Attributes:
        type: The one that the user gave it.
        are_strings: Whether the format has numbers of its own, so that text was a choice.
    """

    options: ReadOptions
    type: str | None = None
    are_strings: bool = False

    @staticmethod
    def of(name: str, options: ReadOptions, are_strings: bool = False) -> Setting:
        return Setting(options, options.types.get(name), are_strings)


class _Meanings(NamedTuple):
    """The readings that take any spelling, the units that they drop, and how it is all written."""

    readings: dict[str, Reading]
    units: frozenset[str] = frozenset()
    traits: Mapping[str, Array] = {}
    evidence: Evidence = evidence.NO_EVIDENCE


def interpret(
    spellings: Spellings, size: int, setting: Setting, other_values: int = 0
) -> ColumnBatch:
    """`size` cells, with the text in its own part and in that of each reading that takes it.

    `other_values` counts the cells among them that are known to be numbers or times.
    """
    options = setting.options
    plain = read_plain(spellings.texts)
    is_null = plain.hinted(Hint.NULL_WORD)
    found = _Parts(spellings)
    votes = Votes()
    if not is_null.all():
        votes = _add_values(found, spellings, plain, ~is_null, setting)
    if is_null.any():
        is_na = is_null.copy()
        is_na[is_null] = [
            word == null_words.BARE_NA for word in spellings.texts.take(is_null).strings()
        ]
        found.add_words(parts.NULL_WORDS, is_null & ~is_na)
        values = other_values + max(votes.taken.values(), default=0)
        # Among values it is missing, and that spares most columns that have it a part.
        if 2 * values <= votes.cells + other_values:
            found.add_words(parts.NA, is_na)
        of_na = Evidence(spellings.traits({evidence.BARE_NA: is_na}))
        votes = votes._replace(evidence=votes.evidence.merged(of_na))
    if options.date_pattern is not None and "dmy" in votes.taken:
        votes = votes._replace(habits=frozenset({"dmy"}))  # 20240131 is a number too
    return ColumnBatch(size, found.cells, votes, found.tallies)


def _add_values(
    found: _Parts, spellings: Spellings, plain: PlainValues, is_present: Array, setting: Setting
) -> Votes:
    meanings = _meanings(spellings.texts, plain, setting)
    readings = meanings.readings
    taken = {name: reading.valid for name, reading in readings.items()}
    codes = _missing_codes(readings, setting.options)
    if codes:
        # Those that are missing under every reading that takes them are missing outright.
        is_value = [
            valid & ~codes[name] if name in codes else valid for name, valid in taken.items()
        ]
        is_present = is_present & (~np.any(list(codes.values()), axis=0) | np.any(is_value, axis=0))
        taken = {name: valid & is_present for name, valid in taken.items()}
    found.add_text(is_present, accented=np.flatnonzero(plain.hinted(Hint.HAS_ACCENT)))
    for name, is_code in codes.items():
        found.add_count(parts.missing_as(name), is_code & is_present)
    values = {
        name: valid & ~codes[name] if name in codes else valid for name, valid in taken.items()
    }
    for way, reading, chosen in _ways(readings, values):
        found.add_meanings(way, reading, chosen)
    votes = _votes(spellings, is_present, readings, taken)
    kinds = {kind: chosen & is_present for kind, chosen in meanings.traits.items()}
    seen = meanings.evidence._replace(traits=spellings.traits(kinds))
    best = max(parts.NUMBERS, key=lambda name: votes.taken.get(name, 0))
    if isinstance(as_numbers := readings.get(best), numbers.NumberReading):
        seen = seen.merged(traits.of_numbers(plain, as_numbers, is_present))
    return votes._replace(units=meanings.units, evidence=seen)


def _meanings(texts: Texts, plain: PlainValues, setting: Setting) -> _Meanings:
    options = setting.options
    if setting.type == parts.TEXT:
        return _Meanings({}, traits=traits.hinted(plain))
    places = np.flatnonzero(plain.hinted(Hint.MAY_BE_VALUE))
    others = dict(zip(places.tolist(), texts.take(places).strings(), strict=True))
    by_number, units = numbers.read_numbers(plain, others)
    kinds = traits.hinted(plain)
    found: dict[str, Reading] = {name: by_number[name] for name in options.decimal_readings}
    point = by_number["point"]
    if point.is_percent is not None:
        kinds[evidence.PERCENT] = point.is_percent
    if plain.all_hints() & Hint.LETTERED:
        kinds[evidence.LETTERED] = (
            plain.hinted(Hint.LETTERED) & ~point.valid & ~by_number["comma"].valid
        )
    if setting.are_strings:
        kinds |= traits.of_strings(texts, plain, point.valid | by_number["comma"].valid)
    by_date = dates.read_dates(texts, plain, others, options)
    if setting.type == "datetime" and options.date_pattern is None:
        by_date = dates.with_dates_in_digits(by_date, texts, point.is_integer)
    found |= by_date.readings
    kinds |= by_date.traits
    if others:
        found["boolean"] = read_booleans(len(texts), others)
        found["duration"] = spans = durations.read_durations(
            len(texts), others, options.date_format
        )
        kinds |= spans.traits
    readings = {name: reading for name, reading in found.items() if reading.valid.any()}
    years = Evidence(short_years=by_date.short_years, first_fields=by_date.first_fields)
    return _Meanings(readings, units, kinds, years)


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

    def add_words(self, part: str, chosen: Array) -> None:
        """A few of the spellings, which keep no others alive."""
        if not chosen.any():
            return
        texts, counts, _, codes = self._spellings
        words = Texts.of(word.lstrip("\0") for word in texts.take(chosen).strings())
        if codes is None:
            self.tallies[part] = TextBatch(words, counts[chosen])
            return
        places = self._by_row(np.maximum(np.cumsum(chosen) - 1, 0))
        self.cells[part] = Text(codes.size, self._by_row(chosen), places, words, True)

    def add_meanings(self, way: str, reading: Reading, chosen: Array) -> None:
        if chosen.any() and (second := reading.otherwise()) is not None:
            has_two, other = second
            self._add_values(parts.usually_as(way), reading, chosen & has_two)
            self._add_values(parts.otherwise_as(way), other, chosen & has_two)
            chosen = chosen & ~has_two
        self._add_values(parts.read_as(way), reading, chosen)

    def add_count(self, part: str, chosen: Array) -> None:
        if not chosen.any():
            return
        codes = self._spellings.codes
        if codes is None:
            self.tallies[part] = Text(int(self._spellings.counts[chosen].sum()), None)
        else:
            self.cells[part] = Text(codes.size, self._by_row(chosen))

    def _add_values(self, part: str, reading: Reading, chosen: Array) -> None:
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
    first = spellings.first
    cells = spellings.cells(is_present)
    if not cells:
        return Votes()
    strays = dict.fromkeys(parts.READINGS, first(is_present))
    taken = {}
    remarks = set()
    for name, reading in readings.items():
        if count := spellings.cells(valid[name]):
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
