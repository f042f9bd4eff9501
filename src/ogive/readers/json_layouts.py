"""Finds the records of a JSON file: on lines, in an array, or inside one object.

One object may be around an array of records, or hold a table by columns, as pandas writes it.
Columns wait in a temporary file, and their rows are then written again as records.
"""

from __future__ import annotations

import itertools
import json
import marshal
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.readers.json_spans import (
    STRING,
    JsonCursor,
    JsonSpan,
    comments_size,
    decoded,
    first_value_size,
)
from ogive.readers.options import MAX_ROW_BYTES, Sizes, check_width
from ogive.readers.protocols import unique_names
from ogive.readers.streams import OpenFile
from ogive.readers.text.layout import comments_note

_LINES_OF_ARRAYS = re.compile(rb"\[[^\[\n]*\]\s*\n\s*\[")
_KEY = re.compile(rb"(%b)\s*+:" % STRING, re.DOTALL)
_SCALAR = re.compile(rb'%b|[^\s,}"]++' % STRING, re.DOTALL)
_ARRAY_OF_RECORDS = re.compile(rb"\[\s*\{")
# pandas numbers the rows, whichever way round it writes them.
_NUMBERED_RECORDS = re.compile(rb'\{\s*"\d+"\s*:\s*\{\s*"(?!\d+")')
_LOOKAHEAD = 1 << 20
_PIECE_BYTES = 1 << 14
_KEYS_AS_COLUMNS = Note(
    "json_layout", "The JSON's outer keys were read as columns, and its inner ones as rows"
)


def record_spans(file: OpenFile, notes: list[Note]) -> Iterator[JsonSpan]:
    """At least one span. Any `notes` are added by the time of the last."""
    cursor = JsonCursor(file.text)
    sizes = file.options.sizes
    if size := comments_size(cursor.peek(_LOOKAHEAD)):
        notes.append(comments_note(cursor.line))
        cursor.skip(size)
    start = cursor.peek(_LOOKAHEAD)
    if start.startswith(b"[") and not _LINES_OF_ARRAYS.match(start):
        cursor.skip(1)
        yield from cursor.items(sizes.block_bytes)
        if not cursor.is_at_end():
            raise OgiveValueError(f"more follows the JSON array, on line {cursor.line}")
        return
    if start.startswith(b"[") or not _is_lone(cursor, sizes):
        yield from cursor.records(sizes.block_bytes)
        return
    line = cursor.line
    whole = cursor.stream.peek(MAX_ROW_BYTES + 1)
    if len(whole) <= sizes.json_object_bytes:
        yield from _as_spans(_records_of(decoded(whole, line), notes), line, sizes)
        return
    if len(whole) > MAX_ROW_BYTES:
        whole = b""  # too large to be one record, so it need not be held
    try:
        yield from _LargeObject(cursor, sizes, notes).spans()
    except _NoTable:
        if not whole:
            raise
        yield from _as_spans(_records_of(decoded(whole, line), notes), line, sizes)
    if not cursor.is_at_end():
        raise OgiveValueError(
            f"the first JSON record is longer than {MAX_ROW_BYTES >> 20} MiB, and more follows it "
            f"on line {cursor.line}"
        )


def _is_lone(cursor: JsonCursor, sizes: Sizes) -> bool:
    """Whether nothing follows the first object, or it is too large to be a record."""
    size = sizes.sniff_bytes
    while True:
        data = cursor.stream.peek(size)
        end = first_value_size(data)
        if end and data[end:].strip(b" \t\r\n\0`"):
            return False
        if len(data) < size or size > MAX_ROW_BYTES:
            return True
        size = min(4 * size, MAX_ROW_BYTES + _LOOKAHEAD)


def _as_spans(records: Iterable[Any], line: int, sizes: Sizes) -> Iterator[JsonSpan]:
    left = iter(records)
    count = 1
    while True:
        some = list(itertools.islice(left, count))
        text = json.dumps(some)[1:-1].encode()
        yield JsonSpan(np.frombuffer(text, np.uint8), line, are_items=True, ends_array=True)
        if len(some) < count:
            return
        count = max(count * min(sizes.block_bytes, 2 * _LOOKAHEAD) // len(text), 1)


def _records_of(lone: dict[str, Any], notes: list[Note]) -> Iterable[Any]:
    parts = list(lone.values())
    tables = [key for key, part in lone.items() if isinstance(part, list) and _has_records(part)]
    if len(tables) == 1:
        if len(parts) > 1:
            notes.append(_only_array_note(tables[0]))
        return list(lone[tables[0]])
    if all(isinstance(lone.get(key), list) for key in ("columns", "data")):
        names = unique_names(lone["columns"])
        if all(isinstance(row, list) and len(row) == len(names) for row in lone["data"]):
            return _zipped(names, lone["data"])
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if not all(map(str.isdecimal, parts[0])):
            if all(map(str.isdecimal, lone)):
                return parts
            notes.append(_KEYS_AS_COLUMNS)
        return _zipped(lone, ([part[key] for part in parts] for key in parts[0]))
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return _zipped(lone, zip(*parts, strict=True))
    return [lone]


def _has_records(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict)


def _zipped(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[dict[str, Any]]:
    keys = list(names)
    for row in rows:
        try:
            yield dict(zip(keys, row, strict=True))
        except (ValueError, TypeError):
            raise OgiveValueError("a row of the JSON's data does not match its columns") from None


def _only_array_note(key: str) -> Note:
    return Note("json_layout", f"Only the JSON array under {key[:60]!r} was read")


class _NoTable(OgiveValueError):
    """A large object is in none of the layouts that can be read a piece at a time."""


class _Spilled(NamedTuple):
    """The values of an array or an object, between two places in a temporary file."""

    start: int
    stop: int
    shape: tuple[int, int | None]  # how many, and for an object a checksum of its keys
    has_named_rows: bool


class _LargeObject:
    """An object that is read a member at a time."""

    def __init__(self, cursor: JsonCursor, sizes: Sizes, notes: list[Note]) -> None:
        self._cursor = cursor
        self._sizes = sizes
        self._notes = notes
        self._line = cursor.line

    def spans(self) -> Iterator[JsonSpan]:
        import tempfile

        cursor = self._cursor
        is_by_row = _NUMBERED_RECORDS.match(cursor.peek(_PIECE_BYTES))
        cursor.skip(1)
        if is_by_row:
            records = (record for piece in self._pieces(b"{}") for record in piece.values())
            yield from _as_spans(records, self._line, self._sizes)
            return
        with tempfile.SpooledTemporaryFile(self._sizes.json_object_bytes) as spill:
            members: dict[str, Any] = {}
            table = None
            for key in self._keys():
                if table is None and _ARRAY_OF_RECORDS.match(cursor.peek(_PIECE_BYTES)):
                    table = key
                    cursor.skip(1)
                    yield from cursor.items(self._sizes.block_bytes)
                else:
                    members[key] = self._member(spill)
                    check_width(len(members))
            if table is None:
                yield from _as_spans(self._records(members, spill), self._line, self._sizes)
            elif members:
                self._notes.append(_only_array_note(table))

    def _keys(self) -> Iterator[str]:
        """Each member's key. Its value must be read before the next."""
        cursor = self._cursor
        is_open = not cursor.take(b"}")
        while is_open:
            yield self._token(_KEY, 1)
            is_open = cursor.take(b",")
            if not is_open and not cursor.take(b"}"):
                raise cursor.refusal()

    def _token(self, pattern: re.Pattern[bytes], group: int) -> Any:
        for size in (_PIECE_BYTES, MAX_ROW_BYTES):
            if found := pattern.match(self._cursor.peek(size)):
                value = decoded(found[group], self._cursor.line)
                self._cursor.skip(found.end())
                return value
        raise self._cursor.refusal()

    def _pieces(self, brackets: bytes) -> Iterator[Any]:
        """From after an opening bracket or brace: its items, a few at a time, as lists or dicts."""
        for span in self._cursor.items(_PIECE_BYTES, brackets[1:]):
            items = span.data.tobytes().removesuffix(b"" if span.ends_array else b",")
            yield decoded(brackets[:1] + items + brackets[1:], span.line)

    def _member(self, spill: IO[bytes]) -> Any:
        cursor = self._cursor
        is_object = cursor.take(b"{")
        if not is_object and not cursor.take(b"["):
            return self._token(_SCALAR, 0)
        start = spill.tell()
        count = 0
        checksum = 0
        has_named_rows = False
        for piece in self._pieces(b"{}" if is_object else b"[]"):
            count += len(piece)
            if is_object:
                checksum = zlib.crc32(
                    "".join(f"{key}\0" for key in piece).encode(errors="replace"), checksum
                )
                has_named_rows |= not all(map(str.isdecimal, piece))
            marshal.dump(marshal.dumps(list(piece.values()) if is_object else piece), spill)
        return _Spilled(
            start, spill.tell(), (count, checksum if is_object else None), has_named_rows
        )

    def _records(self, members: dict[str, Any], spill: IO[bytes]) -> Iterator[dict[str, Any]]:
        spilled = {key: each for key, each in members.items() if isinstance(each, _Spilled)}
        if spilled.keys() >= {"columns", "data"} and spilled["columns"].shape[1] is None:
            names = unique_names(_read_back(spill, spilled["columns"]))
            return _zipped(names, _read_back(spill, spilled["data"]))
        if len(spilled) < len(members) or len({each.shape for each in spilled.values()}) != 1:
            raise _NoTable(
                f"the JSON is one object of more than {MAX_ROW_BYTES >> 20} MiB, "
                "which holds neither an array of records nor columns that have the same rows"
            )
        if any(each.has_named_rows for each in spilled.values()):
            self._notes.append(_KEYS_AS_COLUMNS)
        columns = [_read_back(spill, each) for each in spilled.values()]
        return _zipped(spilled, zip(*columns, strict=True))


def _read_back(spill: IO[bytes], spilled: _Spilled) -> Iterator[Any]:
    place = spilled.start
    while place < spilled.stop:
        spill.seek(place)
        piece = marshal.load(spill)
        place = spill.tell()
        yield from marshal.loads(piece)
