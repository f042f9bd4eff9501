"""xlsb workbooks, whose parts are runs of the records that [MS-XLSB] describes."""

from __future__ import annotations

import struct
import zipfile
from collections.abc import Iterator

from ogive.readers.sheets import calamine
from ogive.readers.sheets.grid import Compaction, Grid, Merge, damaged
from ogive.readers.sheets.package import Package

_ROW = 0
_BLANK = 1
_STRING = 6
_CELLS = range(1, 12)
# These lack their column, which follows the last one, and are otherwise like the first `_CELLS`.
_SHORT_CELLS = range(12, 19)
_RICH_STRING = 62
_BEGIN_SHEET = 129
_END_SHEET = 130
_BEGIN_DATA = 145
_END_DATA = 146
_DIMENSIONS = 148
_TAB = 156
_MERGE = 176


class XlsbBook:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._package = Package(archive, "workbook.bin")
        self.tabs = calamine.tabs_of(calamine.load(self._package.with_sheet()))

    def grid(self, name: str) -> Grid:
        try:
            part = self._part(name)
            sheet, compaction, merges = _compacted(self._package.read(part))
        except (IndexError, struct.error) as error:
            raise damaged("a record is cut short") from error
        book = calamine.load(self._package.with_sheet(part, sheet))
        return calamine.grid_of(book, name, compaction, merges)

    def _part(self, name: str) -> str:
        for kind, body in _records(self._package.read("xl/workbook.bin")):
            if kind == _TAB:
                link, end = _string_at(body, 8)
                if _string_at(body, end)[0] == name:
                    return self._package.target(link)
        raise damaged(f"it lacks the sheet {name!r}")


def _string_at(body: bytes, start: int) -> tuple[str, int]:
    """The string, and where it ends."""
    end = start + 4 + 2 * int.from_bytes(body[start : start + 4], "little")
    return body[start + 4 : end].decode("utf-16-le", "replace"), end


def _varint_at(data: bytes, start: int) -> tuple[int, int]:
    """The integer, and where it ends."""
    if data[start] < 0x80:
        return data[start], start + 1
    number = 0
    for place in range(4):
        number |= (data[start + place] & 0x7F) << 7 * place
        if data[start + place] < 0x80:
            break
    return number, start + place + 1


def _varint(number: int) -> bytes:
    if number < 0x80:
        return b"%c" % number
    return b"%c%b" % (number & 0x7F | 0x80, _varint(number >> 7))


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    place = 0
    while place < len(data):
        kind, place = _varint_at(data, place)
        size, place = _varint_at(data, place)
        yield kind, data[place : place + size]
        place += size


def _record(kind: int, body: bytes = b"") -> bytes:
    return _varint(kind) + _varint(len(body)) + body


def _filled_cells(data: bytes, merges: list[Merge]) -> Iterator[tuple[int, int, int, bytes]]:
    """Each one's row, column and kind, and the rest of its record. Adds to `merges`.

    calamine passes over short cells and rich strings, so they come as the kinds that it reads.
    """
    row = 0
    column = -1
    for kind, body in _records(data):
        if kind in _CELLS or kind == _RICH_STRING:
            (column,) = struct.unpack_from("<I", body)
            if kind == _RICH_STRING:
                yield row, column, _STRING, body[4:8] + body[9:]
            elif kind != _BLANK:
                yield row, column, kind, body[4:]
        elif kind in _SHORT_CELLS:
            column += 1
            if kind != _SHORT_CELLS.start:
                yield row, column, _CELLS[kind - _SHORT_CELLS.start], body
        elif kind == _ROW:
            (row,) = struct.unpack_from("<I", body)
            column = -1
        elif kind == _MERGE:
            top, bottom, left, right = struct.unpack_from("<4I", body)
            merges.append(Merge(top, left, bottom, right))
        elif kind == _END_SHEET:
            return
    raise damaged("the sheet is cut short")


def _compacted(data: bytes) -> tuple[bytes, Compaction, list[Merge]]:
    merges: list[Merge] = []
    compaction = Compaction((row, column) for row, column, _, _ in _filled_cells(data, merges))
    sheet = bytearray(
        _record(_BEGIN_SHEET) + _record(_DIMENSIONS, bytes(16)) + _record(_BEGIN_DATA)
    )
    last_row = None
    for row, column, kind, rest in _filled_cells(data, []):
        if row != last_row:
            sheet += _record(_ROW, struct.pack("<I13x", compaction.new_row[row]))
            last_row = row
        sheet += _record(kind, struct.pack("<I", compaction.new_column[column]) + rest)
    sheet += _record(_END_DATA) + _record(_END_SHEET)
    return bytes(sheet), compaction, merges
