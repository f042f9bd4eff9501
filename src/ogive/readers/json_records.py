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
from ogive.readers.json_spans import STRING, TOO_DEEP, JsonSpan, syntax_error
from ogive.readers.options import MAX_COLUMNS, MAX_NESTING
from ogive.readers.protocols import Schema, Selection, Task, unique_names
from ogive.readers.scanned import Rules, ScannedColumn, Treatment, column_batch, treatment_of
from ogive.readers.streams import OpenFile

_START = (
    rb"\s*(\{\s*(%b\s*:|\})|\[\s*([\[{]|\]\s*\Z|"
    rb"(%b|[-\d.eE+]+|true|false|null|NaN|-?Infinity)\s*(,|\]\s*(\Z|\n\s*\[))))"
) % (STRING, STRING)
_COMMENT_THEN_RECORD = (
    rb'(?:\s*+(?:(?:```|//|#)[^\n]*+\n|/\*(?>.*?\*/)))++\s*+(?:\[\s*+)?\{\s*+"[^"]*+"\s*+:'
)
# The kernel is told this many, to size its tallies, if the columns are not named.
_USUAL_COLUMNS = 64


class _Fault(enum.IntEnum):
    NONE = 0
    INVALID = 1
    CUT_SHORT = 2
    TOO_DEEP = 3
    TOO_WIDE = 4


def recognises(file: OpenFile) -> bool:
    """JSON after a comment is refused, since as delimited text it would give nonsense."""
    if file.options.delimiter is not None:
        return False
    start = file.text_head.removeprefix(codecs.BOM_UTF8)
    if b"{" not in start and b"[" not in start:
        return False
    if re.match(_COMMENT_THEN_RECORD, start, re.DOTALL):
        raise OgiveValueError("line 1 is a comment or a code fence, which JSON does not allow")
    return bool(re.match(_START, start))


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
        others = Treatment.VERBATIM if carries_others else None
        if selection.takes_all:
            others = treatment_of(None, selection, options)
        treatments = {name: treatment_of(name, selection, options) for name in needed}
        rows, found, scanned = _scan(span, rules, treatments, others)
        names = list(scanned) if selection.takes_all else list(selection.names)
        columns = {name: ColumnBatch.of_nothing(rows) for name in needed}
        again = []
        for name in scanned.keys() & {*names, *needed}:
            if column := column_batch(scanned.pop(name), rows, options):
                columns[name] = column
            else:
                again.append(name)
        if again:
            tallied = _scan(span, rules, dict.fromkeys(again, Treatment.TALLIED), None)[2]
            for name in again:
                columns[name] = column_batch(tallied[name], rows, options) or columns[name]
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
    rows, columns, fault, line = _core.scan_json(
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
        raise syntax_error(line, is_cut=fault == _Fault.CUT_SHORT)
    keys = [key.decode(errors="replace") for key, _, _ in columns]
    # A blank key's position differs from span to span, so its name cannot follow that.
    names = unique_names(key if key.strip() else "column_1" for key in keys)
    found = {name: is_filled for name, (_, is_filled, _) in zip(names, columns, strict=True)}
    pairs = zip(names, columns, strict=True)
    scanned = {name: ScannedColumn._make(column) for name, (_, _, column) in pairs if column}
    if others is None and any(name in found and name not in scanned for name in treatments):
        # The kernel knows a renamed column only by its key.
        every = _scan(span, rules, treatments, Treatment.TALLIED)[2]
        scanned = {name: every[name] for name in found if name in treatments}
    return rows, found, scanned
