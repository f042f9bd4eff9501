"""JSON Lines and JSON arrays. A key may first appear anywhere, so rows wait in a temporary file."""

from __future__ import annotations

import codecs
import itertools
import json
import marshal
import re
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.formats.json_stream import JsonStream, TooDeep, utf8_chunks
from ogive.readers.options import MAX_NESTING, MAX_ROW_BYTES, check_width
from ogive.readers.protocols import LONE_NAME, unique_names
from ogive.readers.streams import OpenFile
from ogive.readers.values import Record, RecordReader, Value

_START = re.compile(
    rb'\s*(\{\s*("[^"]*"\s*:|\})|\[\s*([\[{]|\]\s*\Z|("[^"]*"|[-\d.eE+]+|true|false|null|NaN|-?Infinity)\s*(,|\]\s*(\Z|\n\s*\[))))'
)
_COMMENT_THEN_RECORD = re.compile(
    rb'(?:\s*+(?:(?:```|//|#)[^\n]*+\n|/\*(?>.*?\*/)))++\s*+(?:\[\s*+)?\{\s*+"[^"]*+"\s*+:', re.S
)
_LINES_OF_ARRAYS = re.compile(r"\[[^\[\n]*\]\s*\n\s*\[")
_MOST_BYTES_AT_A_TIME = 1 << 20
_MOST_ROWS_AT_A_TIME = 4096
_FIRST_LINE = 1 << 20
_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep, which is the limit"


def recognises(file: OpenFile) -> bool:
    """JSON after a comment is refused, since as delimited text it would give nonsense."""
    if file.options.delimiter is not None:
        return False
    start = file.text_head.removeprefix(codecs.BOM_UTF8)
    if _COMMENT_THEN_RECORD.match(start):
        raise OgiveValueError("line 1 is a comment or a code fence, which JSON does not allow")
    return bool(_START.match(start))


def _records(values: JsonStream, notes: list[Note]) -> Iterator[tuple[int, Any]]:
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


def _unwrapped(lone: Any, notes: list[Note]) -> list[Any]:
    """The rows of a file that is one object: of columns, as pandas writes, or around an array."""
    parts = list(lone.values()) if isinstance(lone, dict) else []
    tables = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    if len(tables) == 1:
        (key,) = (name for name, part in lone.items() if part is tables[0])
        if len(parts) > 1:
            notes.append(Note("json_layout", f"Only the JSON array under {key[:60]!r} was read"))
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
            details = "The JSON's outer keys were read as columns, and its inner ones as rows"
            notes.append(Note("json_layout", details))
        return [{name: part[key] for name, part in lone.items()} for key in parts[0]]
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(lone, row, strict=True)) for row in zip(*parts, strict=True)]
    return [lone]


class _Flattener:
    """Numbers the paths of keys that lead to values, in the order in which they appear."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, ...], int] = {}
        self._filled: set[int] = set()

    def values(self, record: object) -> dict[int, Value]:
        if isinstance(record, list):
            record = {f"column_{place}": value for place, value in enumerate(record, 1)}
        found: dict[int, Value] = {}
        if isinstance(record, dict):
            self._add(record, (), found)
        elif record is not None or not self._places:
            self._add({LONE_NAME: record}, (), found)
        check_width(len(self._places))
        self._filled.update(found)
        return found

    def _add(self, record: dict[str, Any], path: tuple[str, ...], found: dict[int, Value]) -> None:
        if len(path) >= MAX_NESTING:
            raise OgiveValueError(_TOO_DEEP)
        for key, value in record.items():
            kind = type(value)
            if kind is dict:
                self._add(value, (*path, key), found)
                continue
            place = self._places.setdefault((*path, key), len(self._places))
            if kind is list:
                found[place] = json.dumps(value, ensure_ascii=False)
            elif value is not None:
                found[place] = value

    def columns(self) -> dict[int, str]:
        """The name at each place. A null where others have an object is no column of its own."""
        parents = {path[:depth] for path in self._places for depth in range(1, len(path))}
        return {
            place: ".".join(path).encode(errors="replace").decode()
            for path, place in self._places.items()
            if place in self._filled or path not in parents
        }


def open_table(file: OpenFile) -> RecordReader:
    sizes = file.options.sizes
    chunk_size = min(sizes.block_bytes, _MOST_BYTES_AT_A_TIME)
    chunks = utf8_chunks(file.text, chunk_size)
    stream = JsonStream(chunks, chunk_size=chunk_size, max_value_size=MAX_ROW_BYTES)
    waiting = file.stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    flattener = _Flattener()
    notes: list[Note] = []
    rows = []
    for line, record in _records(stream, notes):
        rows.append((line, flattener.values(record)))
        if len(rows) >= min(sizes.batch_rows, _MOST_ROWS_AT_A_TIME):
            marshal.dump(marshal.dumps(rows), waiting)
            rows = []
    columns = flattener.columns()
    if not columns:
        raise OgiveValueError("the JSON holds no values")
    every = itertools.chain(_read_back(waiting), rows)
    records = (Record(line, list(map(values.get, columns))) for line, values in every)
    names = unique_names(columns.values())
    return RecordReader(names, records, notes, file.options, file.position())


def _read_back(waiting: IO[bytes]) -> Iterator[tuple[int, dict[int, Value]]]:
    end = waiting.tell()
    waiting.seek(0)
    while waiting.tell() < end:
        yield from marshal.loads(marshal.load(waiting))
