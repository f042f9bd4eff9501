"""JSON Lines and JSON arrays. A key may first appear anywhere, so rows wait in a temporary file."""

from __future__ import annotations

import codecs
import contextlib
import json
import marshal
import re
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from ogive._support.errors import OgiveValueError
from ogive.formats.json_stream import JsonStream, TooDeep, utf8_chunks
from ogive.tables.array_tables import LONE_NAME
from ogive.tables.options import MAX_NESTING, ReadOptions, check_width
from ogive.tables.pieces import Table, unique_names
from ogive.tables.text.blocks import MAX_ROW_BYTES
from ogive.tables.text.layout import Layout
from ogive.tables.text.rows import Row
from ogive.tables.text.tables import number_text, open_rows

_START = re.compile(
    rb'\s*(\{\s*("[^"]*"\s*:|\})|\[\s*([\[{]|\]\s*\Z|("[^"]*"|[-\d.eE+]+|true|false|null|NaN|-?Infinity)\s*(,|\]\s*(\Z|\n\s*\[))))'
)
_COMMENT_THEN_RECORD = re.compile(
    rb'(?:\s*+(?:(?:```|//|#)[^\n]*+\n|/\*(?>.*?\*/)))++\s*+(?:\[\s*+)?\{\s*+"[^"]*+"\s*+:', re.S
)
_LINES_OF_ARRAYS = re.compile(r"\[[^\[\n]*\]\s*\n\s*\[")
_AT_A_TIME, _ROWS_AT_A_TIME = 1 << 20, 4096
_FIRST_LINE = 1 << 20
_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep, which is the limit"


def is_json(start: bytes) -> bool:
    """JSON after a comment is refused, since as delimited text it would give nonsense."""
    start = start.removeprefix(codecs.BOM_UTF8)
    if _COMMENT_THEN_RECORD.match(start):
        raise OgiveValueError("line 1 is a comment or a code fence, which JSON does not allow")
    return bool(_START.match(start))


def _records(values: JsonStream, notes: list[str]) -> Iterator[tuple[int, Any]]:
    """Each record, with the line on which it starts."""
    try:
        if values.peek() == "[" and not values.match(_LINES_OF_ARRAYS, _FIRST_LINE):
            yield from _array_items(values)
            return
        line, first = values.numbered_value()
        for record in [first] if values.peek() else _unwrapped(first, notes):
            yield line, record
        while values.peek():
            yield values.numbered_value()
    except TooDeep:
        raise OgiveValueError(_TOO_DEEP) from None


def _array_items(values: JsonStream) -> Iterator[tuple[int, Any]]:
    values.take("[")
    is_open = not values.take("]")
    while is_open:
        yield values.numbered_value()
        is_open = values.take(",")
        if not is_open and not values.take("]"):
            raise OgiveValueError(
                f"the JSON array is cut short, or lacks a comma, on line {values.line()}"
            )
    if values.peek():
        raise OgiveValueError(f"more follows the JSON array, on line {values.line()}")


def _unwrapped(lone: Any, notes: list[str]) -> list[Any]:
    """The rows of a file that is one object: of columns, as pandas writes, or around an array."""
    parts = list(lone.values()) if isinstance(lone, dict) else []
    tables = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    if len(tables) == 1:
        (key,) = (name for name, part in lone.items() if part is tables[0])
        if len(parts) > 1:
            notes.append(f"Only the JSON array under {key[:60]!r} was read.")
        return tables[0]
    if parts and all(isinstance(lone.get(key), list) for key in ("columns", "data")):
        names = unique_names(lone["columns"])
        if all(isinstance(row, list) and len(row) == len(names) for row in lone["data"]):
            return [dict(zip(names, row, strict=True)) for row in lone["data"]]
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        # pandas numbers the rows, whichever way round it writes them.
        if not all(map(str.isdecimal, parts[0])):
            if all(map(str.isdecimal, lone)):
                return parts
            notes.append("The JSON's outer keys were read as columns, and its inner ones as rows.")
        return [{name: part[key] for name, part in lone.items()} for key in parts[0]]
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(lone, row, strict=True)) for row in zip(*parts, strict=True)]
    return [lone]


class _Flattener:
    def __init__(self, options: ReadOptions) -> None:
        self.places: dict[tuple[str, ...], int] = {}
        self._options = options

    def cells(self, record: Any) -> dict[int, str]:
        if isinstance(record, list):
            record = {f"column_{place}": value for place, value in enumerate(record, 1)}
        found: dict[int, str] = {}
        if isinstance(record, dict) or record is not None or not self.places:
            self._add(record if isinstance(record, dict) else {LONE_NAME: record}, (), found)
        check_width(len(self.places))
        return found

    def _add(self, record: dict[str, Any], path: tuple[str, ...], found: dict[int, str]) -> None:
        if len(path) >= MAX_NESTING:
            raise OgiveValueError(_TOO_DEEP)
        for key, value in record.items():
            kind = type(value)
            if kind is dict:
                self._add(value, (*path, key), found)
                continue
            place = self.places.setdefault((*path, key), len(self.places))
            if kind is list:
                found[place] = json.dumps(value, ensure_ascii=False)
            elif value is not None:
                found[place] = number_text(value, self._options) if kind is float else str(value)


def open_json(
    stream: Any, options: ReadOptions, stack: contextlib.ExitStack, position: Callable[[], int]
) -> Table:
    flattener, waiting = _Flattener(options), stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    notes: list[str] = []
    batch, batches, filled = [], 0, set[int]()
    chunks = utf8_chunks(stream, _AT_A_TIME)
    values = JsonStream(chunks, chunk_size=_AT_A_TIME, max_value_size=MAX_ROW_BYTES)
    for line, record in _records(values, notes):
        batch.append((line, flattener.cells(record)))
        filled.update(batch[-1][1])
        if len(batch) == _ROWS_AT_A_TIME:
            marshal.dump(marshal.dumps(batch), waiting)
            batch, batches = [], batches + 1
    # A null in the place of an object is no column of its own.
    parents = {path[:depth] for path in flattener.places for depth in range(1, len(path))}
    kept = {
        path: place
        for path, place in flattener.places.items()
        if place in filled or path not in parents
    }
    if not kept:
        raise OgiveValueError("the JSON holds no values")
    waiting.seek(0)

    def rows() -> Iterator[Row]:
        for index in range(batches + 1):
            for line, cells in marshal.loads(marshal.load(waiting)) if index < batches else batch:
                yield Row(line, [cells.get(place, "") for place in kept.values()])

    names = unique_names([".".join(path).encode(errors="replace").decode() for path in kept])
    return open_rows(Layout(names, 0, len(names), 0, notes), rows(), options, position())
