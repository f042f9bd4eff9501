"""Compound files, which hold Office's older formats in named streams. See [MS-CFB]."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError

_MAGIC = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_HEADER = struct.Struct("<8s16x5H6x9I")
_ENTRY = struct.Struct("<64sHBB3I36xI2I")
_HEADER_SLOTS = 109  # for the sectors of the allocation table
_IS_TABLE = 0xFFFFFFFD
_END = 0xFFFFFFFE
_NONE = 0xFFFFFFFF
_STREAM = 2
_ROOT = 5
_MINI_SECTOR_BYTES = 64
_LEAST_FULL_STREAM = 4096


class _Entry(NamedTuple):
    name: str
    siblings: tuple[int, int]
    child: int
    start: int
    size: int


def _damaged() -> OgiveValueError:
    return OgiveValueError("the Office file is cut short or damaged")


def _integers(data: bytes) -> list[int]:
    integers: list[int] = np.frombuffer(data, "<u4", len(data) // 4).tolist()
    return integers


class _Sectors:
    def __init__(self, data: bytes, size: int, start: int = 0) -> None:
        self._data = data
        self._size = size
        self._start = start
        self.count = math.ceil((len(data) - start) / size)

    def read(self, numbers: Iterable[int]) -> bytes:
        starts = [self._start + self._size * number for number in numbers]
        # Only the last may be short.
        if any(start + self._size > len(self._data) for start in starts[:-1]):
            raise _damaged()
        return b"".join(self._data[start : start + self._size] for start in starts)

    def chain(self, table: Sequence[int], first: int) -> bytes:
        numbers: list[int] = []
        while first not in (_END, _NONE):
            if max(first, len(numbers)) >= min(len(table), self.count):
                raise _damaged()
            numbers.append(first)
            first = table[first]
        return self.read(numbers)


class CompoundFile:
    """`names` are those of the streams and folders at its top, in lower case."""

    def __init__(self, data: bytes) -> None:
        if len(data) < 512 or not data.startswith(_MAGIC):
            raise _damaged()
        header = _HEADER.unpack_from(data)
        if header[4] not in (9, 12):
            raise _damaged()
        size = 1 << header[4]
        self._sectors = _Sectors(data, size, start=size)
        self._table = self._allocation_table(data, count=header[7], more=header[13])
        self._mini_table_start = header[11]
        directory = self._sectors.chain(self._table, header[8])
        self._root = _entry(directory, 0)
        self._entries = _children(directory, self._root)
        self.names = set(self._entries)

    def _allocation_table(self, data: bytes, count: int, more: int) -> list[int]:
        if count > self._sectors.count:
            raise _damaged()
        numbers = _integers(data[_HEADER.size : 512])
        while len(numbers) < count:
            listed = _integers(self._sectors.read([more]))
            if len(listed) < 2:
                raise _damaged()
            more = listed.pop()
            numbers += listed
        return _integers(self._sectors.read(numbers[:count]))

    def read(self, name: str) -> bytes:
        entry = self._entries[name]
        if entry.size >= _LEAST_FULL_STREAM:
            data = self._sectors.chain(self._table, entry.start)
        else:
            table = _integers(self._sectors.chain(self._table, self._mini_table_start))
            small_streams = self._sectors.chain(self._table, self._root.start)
            data = _Sectors(small_streams, _MINI_SECTOR_BYTES).chain(table, entry.start)
        if len(data) < entry.size:
            raise _damaged()
        return data[: entry.size]


def _entry(directory: bytes, number: int) -> _Entry:
    if (number + 1) * _ENTRY.size > len(directory):
        raise _damaged()
    fields = _ENTRY.unpack_from(directory, number * _ENTRY.size)
    name = fields[0].decode("utf-16-le", "replace").partition("\0")[0]
    return _Entry(name.lower(), fields[4:6], *fields[6:9])


def _children(directory: bytes, folder: _Entry) -> dict[str, _Entry]:
    entries = {}
    seen = {_NONE}
    waiting = [folder.child]
    while waiting:
        if (number := waiting.pop()) not in seen:
            seen.add(number)
            entry = _entry(directory, number)
            entries[entry.name] = entry
            waiting += entry.siblings
    return entries


def holding(name: str, stream: bytes) -> bytes:
    """A compound file of one stream, padded with zeros.

    After its sectors come the directory, one for small streams, which calamine requires, and the
    allocation table.
    """
    size = 4096
    count = math.ceil(len(stream) / size)
    table_count = math.ceil((count + 2) / (size // 4 - 1))
    if table_count > _HEADER_SLOTS:
        raise OgiveValueError("the sheet and its strings take more than 450 MB, which is the limit")
    # Version 4, little-endian, with sectors of 2^12 and 2^6 bytes.
    version = 0x3E, 4, 0xFFFE, 12, 6
    places = 1, table_count, count, 0, _LEAST_FULL_STREAM, _END, 0, _END, 0
    slots = range(count + 2, count + 2 + table_count)
    header = _HEADER.pack(_MAGIC, *version, *places) + _packed(slots, _HEADER_SLOTS * 4)
    directory = _packed_entry("Root Entry", _ROOT, 1, count + 1, _MINI_SECTOR_BYTES)
    directory += _packed_entry(name, _STREAM, _NONE, 0, count * size)
    table = [*range(1, count), _END, _END, _END, *[_IS_TABLE] * table_count]
    return b"".join(
        [
            header.ljust(size, b"\0"),
            stream.ljust(count * size, b"\0"),
            directory.ljust(2 * size, b"\0"),
            _packed(table, table_count * size),
        ]
    )


def _packed(numbers: Sequence[int], size: int) -> bytes:
    return np.array(numbers, "<u4").tobytes().ljust(size, b"\xff")


def _packed_entry(name: str, kind: int, child: int, start: int, size: int) -> bytes:
    letters = f"{name}\0".encode("utf-16-le")
    return _ENTRY.pack(letters, len(letters), kind, 1, _NONE, _NONE, child, start, size, 0)
