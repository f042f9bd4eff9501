"""JSON Lines and arrays of records. A key may first appear anywhere, so the schema is open."""

from __future__ import annotations

import codecs
import enum
import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from ogive import _core
from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.readers import json_layouts
from ogive.readers.batches import ColumnBatch, RowBatch
from ogive.readers.json_spans import STRING, TOO_DEEP, JsonSpan, comments_size, syntax_error
from ogive.readers.options import MAX_COLUMNS, MAX_NESTING
from ogive.readers.protocols import Schema, Selection, Task
from ogive.readers.scanned import Rules, ScannedColumn, Treatment, column_batches, treatment_of
from ogive.readers.streams import OpenFile

_START = (
    rb"\s*(\{\s*(%b\s*:|\})|\[\s*([\[{]|\]\s*\Z|"
    rb"(%b|[-\d.eE+]+|true|false|null|NaN|-?Infinity)\s*(,|\]\s*(\Z|\n\s*\[))))"
) % (STRING, STRING)
# The kernel is told this many, to size its tallies, if the columns are not named.
_USUAL_COLUMNS = 64
_LONGEST_COMMENTS = 1 << 16


class _Fault(enum.IntEnum):
    NONE = 0
    INVALID = 1
    CUT_SHORT = 2
    TOO_DEEP = 3
    TOO_WIDE = 4


def recognises(file: OpenFile) -> bool:
    if file.options.delimiter is not None:
        return False
    start = file.text_head.removeprefix(codecs.BOM_UTF8)
    if start.lstrip().startswith((b"#", b"//", b"/*", b"```", b"--")):
        start = file.text.peek(_LONGEST_COMMENTS).removeprefix(codecs.BOM_UTF8)
        start = start[comments_size(start) :]
    return start.lstrip().startswith((b"{", b"[")) and re.match(_START, start) is not None


def open_table(file: OpenFile) -> JsonReader:
    return JsonReader(file)


class JsonReader:
    schema = Schema((), infers_types=True, is_open=True)
    notes: Sequence[Note] = ()

    def __init__(self, file: OpenFile) -> None:
        self._file = file
        self._options = file.options

    def tasks(self, selection: Selection) -> Iterator[Task]:
        return self._tasks(selection, carries_others=False)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        return self._tasks(Selection(names), carries_others=True)

    def _tasks(self, selection: Selection, carries_others: bool) -> Iterator[Task]:
        notes: list[Note] = []
        done = 0
        for span in json_layouts.record_spans(self._file, notes):
            now = self._file.position()
            yield Task(functools.partial(self._read, span, selection, carries_others), now - done)
            done = now
        if notes:
            yield Task.ready(RowBatch(0, {}, notes=tuple(notes)))

    def _read(self, span: JsonSpan, selection: Selection, carries_others: bool) -> list[RowBatch]:
        options = self._options
        needed = selection.needed
        rules = Rules.of(options, selection, _USUAL_COLUMNS if selection.takes_all else len(needed))
        # How numbers are spelled in strings decides whether they are numbers.
        rules = rules._replace(parses_numbers=False)
        others = Treatment.VERBATIM if carries_others else None
        wanted = needed
        if selection.takes_all:
            others = treatment_of(None, selection, options)
            wanted = [*needed, *options.types]
        treatments = {name: treatment_of(name, selection, options) for name in wanted}
        rows, found, scanned = _scan(span, rules, treatments, others)
        names = selection.among(scanned)

        def tally(again: list[str]) -> dict[str, ScannedColumn]:
            return _scan(span, rules, dict.fromkeys(again, Treatment.TALLIED), None)[2]

        read = {name: scanned.pop(name) for name in scanned.keys() & {*names, *needed}}
        columns = {name: ColumnBatch.of_nothing(rows) for name in needed}
        columns |= column_batches(read, rows, options, tally, are_strings=True)
        batch = selection._replace(names=names).batch(rows, columns)._replace(found_names=found)
        if not carries_others:
            return [batch]
        from ogive.readers.carried import CarriedValues

        untyped = {name: CarriedValues.of(column) for name, column in scanned.items()}
        return [batch._replace(untyped=untyped)]


def _scan(
    span: JsonSpan, rules: Rules, treatments: Mapping[str, Treatment], others: Treatment | None
) -> tuple[int, dict[str, bool], dict[str, ScannedColumn]]:
    """The number of records, whether each name has had a value, and the wanted columns."""
    rows, columns, fault, line, fault_at = _core.scan_json(
        span.data,
        span.line,
        span.are_items,
        span.ends_array,
        rules,
        {name.encode(errors="replace"): int(each) for name, each in treatments.items()},
        -1 if others is None else int(others),
        MAX_NESTING,
        MAX_COLUMNS,
    )
    if fault == _Fault.TOO_WIDE:
        raise OgiveValueError(
            f"by line {line} there are more than {MAX_COLUMNS:,} columns, which is the limit"
        )
    if fault == _Fault.TOO_DEEP:
        raise OgiveValueError(TOO_DEEP.format(line))
    if fault:
        raise syntax_error(
            line, span.data[fault_at : fault_at + 64].tobytes(), fault == _Fault.CUT_SHORT
        )
    found = {}
    scanned = {}
    for key, is_filled, column in columns:
        name = key.decode(errors="replace")
        found[name] = is_filled
        if column is not None:
            scanned[name] = ScannedColumn._make(column)
    return rows, found, scanned
