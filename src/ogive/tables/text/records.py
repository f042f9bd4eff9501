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
from ogive.tables.array_tables import LONE_NAME
from ogive.tables.options import MAX_NESTING, ReadOptions, check_width
from ogive.tables.pieces import Table, unique_names
from ogive.tables.text.blocks import check_row_size
from ogive.tables.text.layout import Layout
from ogive.tables.text.rows import Row
from ogive.tables.text.tables import number_text, open_rows

_START = re.compile(
    rb'\s*(\{\s*("[^"]*"\s*:|\})|\[\s*([\[{]|\]\s*\Z|("[^"]*"|[-\d.eE+]+|true|false|null|NaN|-?Infinity)\s*(,|\]\s*(\Z|\n\s*\[))))'
)
_BLANK = re.compile(r"[ \t\r\n\ufeff]*")
_AT_A_TIME, _ROWS_AT_A_TIME = 1 << 20, 4096
_FIRST_LINE = 1 << 20
_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep, which is the limit"


def is_json(start: bytes) -> bool:
    return bool(_START.match(start.removeprefix(codecs.BOM_UTF8)))


class _Values:
    """Reads one JSON value at a time, and knows its line."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._decoder = stream, codecs.getincrementaldecoder("utf-8")()
        self._text, self._at, self.line, self._has_ended = "", 0, 1, False
        self._decode = json.JSONDecoder(strict=False).raw_decode

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        check_row_size(len(rest))
        data = b"" if self._has_ended else self._stream.read(max(_AT_A_TIME, len(rest)))
        try:
            self._text, self._at = rest + self._decoder.decode(data, not data), 0
        except UnicodeDecodeError:
            raise OgiveValueError("the JSON is not UTF-8; name its --encoding") from None
        self._has_ended = not data
        return bool(data)

    def _move(self, to: int) -> None:
        self.line, self._at = self.line + self._text.count("\n", self._at, to), to

    def peek(self) -> str:
        """The next character that is not a space; nothing at the end."""
        while True:
            blank = _BLANK.match(self._text, self._at)
            self._move(blank.end() if blank else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def skip(self, mark: str) -> bool:
        is_there = self.peek() == mark
        self._at += is_there
        return is_there

    def starts_lines_of_arrays(self) -> bool:
        while len(self._text) - self._at < _FIRST_LINE and self._read_more():
            pass
        return bool(re.compile(r"\[[^\[\n]*\]\s*\n\s*\[").match(self._text, self._at))

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                found, end = self._decode(self._text, self._at)
            except RecursionError:
                raise OgiveValueError(_TOO_DEEP) from None
            except json.JSONDecodeError as error:
                is_near_end = error.pos > len(self._text) - 16 or "Unterminated" in error.msg
                line = self.line + self._text.count("\n", self._at, error.pos)
                is_cut = "Unterminated" in error.msg or not self._text[error.pos :].strip()
                if not (is_near_end and self._read_more()):
                    cause = "is cut short" if is_cut else "is not valid"
                    raise OgiveValueError(f"the JSON {cause} on line {line}: {error.msg}") from None
                continue
            # A number at the end of what was read may go on.
            if end < len(self._text) - 2 or self._has_ended:
                line = self.line
                self._move(end)
                return line, found
            self._read_more()


def _records(values: _Values, notes: list[str]) -> Iterator[tuple[int, Any]]:
    if values.peek() == "[" and not values.starts_lines_of_arrays() and values.skip("["):
        is_open = not values.skip("]")
        while is_open:
            yield values.value()
            if not (is_open := values.skip(",")) and not values.skip("]"):
                raise OgiveValueError(
                    f"the JSON array is cut short, or lacks a comma, on line {values.line}"
                )
        if values.peek():
            raise OgiveValueError(f"more follows the JSON array, on line {values.line}")
        return
    line, first = values.value()
    yield from (
        (line, record) for record in ([first] if values.peek() else _unwrapped(first, notes))
    )
    while values.peek():
        yield values.value()


def _unwrapped(lone: Any, notes: list[str]) -> list[Any]:
    """The rows of a file that is one object: of columns, as pandas writes, or around an array."""
    parts = list(lone.values()) if isinstance(lone, dict) else []
    tables = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    if len(tables) == 1:
        (key,) = (name for name, part in lone.items() if part is tables[0])
        notes += [f"Only the JSON array under {key[:60]!r} was read."] * (len(parts) > 1)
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
    for line, record in _records(_Values(stream), notes):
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
