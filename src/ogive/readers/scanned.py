"""Turns what a scanner has kept of a column into its parts and votes."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import INT64, Array
from ogive.arrays.sources import ArraySource
from ogive.arrays.texts import Texts
from ogive.readers import parts
from ogive.readers.batches import Cells, ColumnBatch, Tally, Text
from ogive.readers.infer import dates, evidence, null_words
from ogive.readers.infer.evidence import Example
from ogive.readers.infer.spellings import Setting, Spellings, interpret
from ogive.readers.infer.votes import Remark, Votes, interleaved, votes_of_readings
from ogive.readers.options import DATE_ORDERS, ReadOptions
from ogive.readers.protocols import Selection

# The tallies of all the columns are about this large when they give way to parsing.
_SPELLINGS_IN_ALL = 1 << 18
_FEWEST_SPELLINGS = 256


class Treatment(enum.IntEnum):
    PARSED = 0  # tallied, and then parsed if the spellings are too many
    TALLIED = 1
    SPELLED = 2  # tallied, with JSON's numbers and booleans too
    VERBATIM = 3  # tallied with its padding, and with only the empty cell missing


class Form(enum.IntEnum):
    """How a cell was parsed; see src/kernels/columns.hpp."""

    INTEGER = 0
    FLOAT = 1
    POINT_ONLY = 2
    COMMA_ONLY = 3
    POINT_OR_COMMA = 4
    DAY = 5
    LOCAL_TIME = 6
    ZONED_TIME = 7
    JSON_FLOAT = 8
    JSON_BOOLEAN = 9


class List(enum.IntEnum):
    INTEGERS = 0
    FLOATS = 1
    WITH_POINT = 2
    WITH_COMMA = 3
    SECONDS = 4
    NANOSECONDS = 5
    JSON_FLOATS = 6
    JSON_BOOLEANS = 7


_TIME_KINDS = {
    Form.DAY: dates.Kind.DAY,
    Form.LOCAL_TIME: dates.Kind.LOCAL_TIME,
    Form.ZONED_TIME: dates.Kind.ZONED_TIME,
}
_READINGS: dict[int, tuple[str, ...]] = {
    Form.FLOAT: parts.NUMBERS,
    Form.POINT_ONLY: ("point",),
    Form.COMMA_ONLY: ("comma",),
    Form.POINT_OR_COMMA: parts.NUMBERS,
    **dict.fromkeys(_TIME_KINDS, DATE_ORDERS),
}
_WITH_FRACTIONS = frozenset({Form.FLOAT, Form.JSON_FLOAT})
# The forms whose values give back their spellings, with their lists and parts.
_TYPED: dict[int, tuple[List, str]] = {
    Form.INTEGER: (List.INTEGERS, "integer"),
    Form.JSON_FLOAT: (List.JSON_FLOATS, "float"),
    Form.JSON_BOOLEAN: (List.JSON_BOOLEANS, "boolean"),
}
# The lists of the other forms, with the way in which they were read and the forms that fill them.
_PARSED: dict[int, tuple[str, tuple[Form, ...]]] = {
    List.FLOATS: ("number", (Form.FLOAT,)),
    List.WITH_POINT: ("point", (Form.POINT_ONLY, Form.POINT_OR_COMMA)),
    List.WITH_COMMA: ("comma", (Form.COMMA_ONLY, Form.POINT_OR_COMMA)),
    List.SECONDS: ("date", tuple(_TIME_KINDS)),
}


class Rules(NamedTuple):
    """What a scanner does with every column."""

    missing: list[bytes]
    null_words: list[bytes]
    doubtful_word: bytes
    parses_numbers: bool
    takes_point: bool
    takes_comma: bool
    keeps_rows: bool
    most_spellings: int

    @staticmethod
    def of(options: ReadOptions, selection: Selection, columns: int) -> Rules:
        words = options.missing.words
        # The kernel ignores the case of ASCII alone.
        cases = (str, str.lower, str.upper, str.capitalize)
        missing = {case(word).encode(errors="replace").lower() for word in words for case in cases}
        room = _SPELLINGS_IN_ALL // max(columns, 1)
        return Rules(
            sorted(missing - {b""}),
            [word.encode() for word in null_words.USUAL],
            null_words.NA.encode(),
            True,
            "point" in options.decimal_readings,
            "comma" in options.decimal_readings,
            not selection.takes_tallies,
            min(options.sizes.most_spellings, room) if room >= _FEWEST_SPELLINGS else 0,
        )


def treatment_of(name: str | None, selection: Selection, options: ReadOptions) -> Treatment:
    """A group's label depends on its spelling, and a pattern for dates may fit any."""
    if name is not None and options.types.get(name) in ("text", "datetime"):
        return Treatment.SPELLED
    if options.date_pattern is not None or selection.labels_groups(name):
        return Treatment.TALLIED
    return Treatment.PARSED


class ScannedColumn(NamedTuple):
    """`_core.scan_delimited` describes the fields."""

    tally: tuple[Array, Array, Array, Array] | None
    forms: Sequence[tuple[int, int, int, bytes]]
    lists: dict[int, Array]
    point_has_fractions: bool
    comma_has_fractions: bool
    largest: float
    quotes_codes: bool
    codes: Array | None

    @property
    def is_mixed(self) -> bool:
        """Whether many spellings were tallied, and then other cells parsed."""
        return (
            bool(self.forms) and self.tally is not None and self.tally[1].size >= _FEWEST_SPELLINGS
        )

    def spellings(self) -> Spellings | None:
        if self.tally is None:
            return None
        letters, stops, counts, first_lines = self.tally
        codes = None if self.codes is None else np.maximum(self.codes, 0)
        return Spellings(Texts.ending_at(letters, stops), counts, first_lines, codes)

    def rows_of(self, *forms: int) -> Array:
        assert self.codes is not None
        rows: Array = np.any([self.codes == ~form for form in forms], axis=0)
        return rows

    def typed_values(self) -> list[tuple[int, Array]]:
        """The values of each of the forms that give back their spellings."""
        found = []
        for form, *_ in self.forms:
            if form in _TYPED:
                values = self.lists[_TYPED[form][0]]
                found.append((form, values.astype(bool) if form == Form.JSON_BOOLEAN else values))
        return found


def column_batches(
    scanned: Mapping[str, ScannedColumn],
    size: int,
    options: ReadOptions,
    tally: Callable[[list[str]], Mapping[str, ScannedColumn]],
    are_strings: bool = False,
) -> dict[str, ColumnBatch]:
    """`tally` scans again, as `TALLIED`, the columns whose spellings turn out to matter."""
    found = {}
    for name, column in scanned.items():
        found[name] = _column_batch(column, size, Setting.of(name, options, are_strings))
    if again := [name for name, batch in found.items() if batch is None]:
        for name, column in tally(again).items():
            found[name] = _column_batch(column, size, Setting.of(name, options, are_strings), True)
    return {name: batch for name, batch in found.items() if batch is not None}


def _column_batch(
    column: ScannedColumn, size: int, setting: Setting, is_final: bool = False
) -> ColumnBatch | None:
    builder = _Builder(column, setting.options)
    if (spellings := column.spellings()) is not None:
        parsed = sum(count for _, count, *_ in column.forms)
        builder.add_tallied(interpret(spellings, size, setting, parsed))
    builder.add_typed()
    has_parsed = builder.add_parsed()
    if has_parsed is None:
        return None
    if not builder.ballots:
        return ColumnBatch.of_nothing(size)
    votes = interleaved(builder.ballots)
    if column.quotes_codes:
        customs = frozenset({evidence.QUOTES_CODES})
        votes = votes._replace(evidence=votes.evidence.with_customs(customs))
    if not column.forms:
        return ColumnBatch(size, builder.cells, votes, builder.tallies)
    has_fractions = column.point_has_fractions or column.comma_has_fractions
    has_fractions |= any(form in _WITH_FRACTIONS for form, *_ in column.forms)
    seen = votes.evidence.merged(evidence.of_numbers(has_fractions, column.largest))
    # It may well prove to be text, whose commonest values must then be known.
    is_in_doubt = has_parsed and 4 * max(votes.taken.values()) < 3 * votes.cells
    has_codes = evidence.CODE in seen.traits
    if not seen.has_fractions:
        has_codes |= evidence.CODE_AMONG_INTEGERS in seen.traits
        has_codes |= 100 * seen.cells(evidence.LETTERED) >= votes.cells > 0
    if (is_in_doubt or has_codes) and not is_final:
        return None
    return ColumnBatch(size, builder.cells, votes._replace(evidence=seen), builder.tallies)


class _Builder:
    def __init__(self, column: ScannedColumn, options: ReadOptions) -> None:
        self._column = column
        self._options = options
        self._firsts = {
            form: Example.at(line, text.decode(errors="replace"))
            for form, _, line, text in column.forms
        }
        self.cells: dict[str, Cells] = {}
        self.tallies: dict[str, Tally] = {}
        self.ballots: list[Votes] = []

    def add_tallied(self, batch: ColumnBatch) -> None:
        assert batch.votes is not None
        self.cells |= batch.parts
        self.tallies |= batch.tallies
        self.ballots.append(batch.votes)

    def _add(self, part: str, values: Array, forms: Sequence[int], kept: Array | None) -> None:
        """`values` are those of the cells of these forms, of which some may not be `kept`."""
        if self._column.codes is None:
            self.tallies[part] = ArraySource(values if kept is None else values[kept])
            return
        rows = self._column.rows_of(*forms)
        by_row = values
        if values.size < rows.size:
            by_row = np.zeros(rows.size, values.dtype)
            by_row[rows] = values
        if kept is not None:
            rows[rows] = kept
        self.cells[part] = ArraySource(by_row, None if rows.all() else ~rows)

    def add_typed(self) -> None:
        missing = self._options.missing
        for form, values in self._column.typed_values():
            kept = ~missing.among(values) if missing else None
            if count := values.size if kept is None else int(np.count_nonzero(kept)):
                part = _TYPED[form][1]
                self._add(part, values, [form], kept)
                votes = votes_of_readings(parts.OWN[part], count, self._firsts[form])
                self.ballots.append(votes._replace(has_plain_integers=form == Form.INTEGER))

    def add_parsed(self) -> bool | None:
        """Whether there are such values; None if one is among the user's missing values."""
        column = self._column
        counts = {form: count for form, count, *_ in column.forms if form in _READINGS}
        if not counts:
            return False
        unread = _outvoted_reading(counts)
        for which, values in column.lists.items():
            if which in _PARSED and _PARSED[which][0] != unread:
                way, forms = _PARSED[which]
                values = self._in_own_dtype(which, values)
                if self._options.missing and self._options.missing.among(values).any():
                    return None
                self._add(parts.parsed_as(way), values, forms, None)
        if column.codes is None:
            self.tallies[parts.PARSED] = Text(sum(counts.values()), None)
        else:
            self.cells[parts.PARSED] = Text(column.codes.size, column.rows_of(*counts))
        self.ballots += [self._votes(form, count, unread) for form, count in counts.items()]
        return True

    def _in_own_dtype(self, which: int, values: Array) -> Array:
        column = self._column
        if which == List.SECONDS:
            has_times = Form.LOCAL_TIME in self._firsts or Form.ZONED_TIME in self._firsts
            return dates.as_times(values, column.lists[List.NANOSECONDS], has_times)
        if which == List.WITH_POINT and not column.point_has_fractions:
            return values.astype(INT64)
        if which == List.WITH_COMMA and not column.comma_has_fractions:
            return values.astype(INT64)
        return values

    def _votes(self, form: int, count: int, unread: str | None) -> Votes:
        first = self._firsts[form]
        if form == Form.POINT_OR_COMMA and unread is not None:
            return votes_of_readings(("point",) if unread == "comma" else ("comma",), count, first)
        votes = votes_of_readings(_READINGS[form], count, first)
        if form == Form.POINT_OR_COMMA:
            return votes._replace(doubts={"number": first})
        if form in _TIME_KINDS:
            kinds = [kind for each, kind in _TIME_KINDS.items() if each in self._firsts]
            lists = self._column.lists
            notes = dates.time_remarks(kinds, lists[List.SECONDS], lists[List.NANOSECONDS])
            remarks = frozenset(Remark(order, note) for order in DATE_ORDERS for note in notes)
            return votes._replace(remarks=remarks)
        return votes


def _outvoted_reading(counts: dict[int, int]) -> str | None:
    """Among mostly such cells as 1.2345, with none like 1,5, a 1.234 is not read as thousands."""
    either = counts.get(Form.POINT_OR_COMMA, 0)
    point = counts.get(Form.POINT_ONLY, 0)
    comma = counts.get(Form.COMMA_ONLY, 0)
    if point > either and not comma:
        return "comma"
    if comma > either and not point:
        return "point"
    return None
