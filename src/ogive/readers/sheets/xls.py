"""xls workbooks, which are one stream of the records that [MS-XLS] describes.

calamine decodes every sheet at once and trusts each length, and the format has no checksum. So it
gets a new stream, of one sheet, with only the records that give values.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ogive.readers.refusals import refusal
from ogive.readers.sheets import calamine, compound
from ogive.readers.sheets.grid import Compaction, Grid, Merge, damaged, protected

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_BEGIN = 0x809
_END = 0x0A
_CONTINUATION = b"\x3c\x00"
_PASSWORD = 0x2F
_TAB = 0x85
_STRINGS = 0xFC
_FORMULA = 0x06
_FORMULA_TEXT = 0x207
_NUMBERS = 0xBD
_MERGES = 0xE5
# The least size of each kind of record: the code page, the first date, formats and styles.
_SETTINGS = {_BEGIN: 4, 0x42: 2, 0x22: 2, 0x41E: 3, 0xE0: 4}
# Likewise: a float, a short number, a boolean, and three kinds of string.
_CELLS = {_FORMULA: 20, _NUMBERS: 12, 0x203: 14, 0x27E: 10, 0x205: 8, 0x204: 8, 0xD6: 8, 0xFD: 10}
_LEAST_BYTES = {_TAB: 8, _STRINGS: 8, _FORMULA_TEXT: 2, _MERGES: 2, **_SETTINGS, **_CELLS}
# In the place of each formula, since only its last result is wanted.
_ZERO_FORMULA = b"\x03\x00\x1e\x00\x00"
_HEADER = struct.Struct("<HH")
_OTHER_FILES = {
    "worddocument": "a Word document",
    "powerpoint document": "a PowerPoint presentation",
    "__properties_version1.0": "an Outlook message",
}


class _Record(NamedTuple):
    """`continuation` is the records that hold the rest of a long body, as they are stored."""

    kind: int
    body: bytes
    continuation: bytes = b""

    def packed(self) -> bytes:
        return _HEADER.pack(self.kind, len(self.body)) + self.body + self.continuation


class XlsBook:
    def __init__(self, data: bytes) -> None:
        self._stream = _workbook_stream(compound.CompoundFile(data))
        self._globals = list(_records(self._stream, 0))
        self._tab_records = [record for record in self._globals if record.kind == _TAB]
        book = self._load([], None, b"")
        self._names = book.sheet_names
        self.tabs = calamine.tabs_of(book)
        if len(set(self._names)) < len(self._tab_records):
            raise damaged("two sheets have the same name")

    def grid(self, name: str) -> Grid:
        tab = self._tab_records[self._names.index(name)]
        start = int.from_bytes(tab.body[:4], "little")
        merges: list[Merge] = []
        compaction = Compaction(_places(_records(self._stream, start), merges))
        cells = b"".join(_compacted(_records(self._stream, start), compaction))
        strings = [record for record in self._globals if record.kind == _STRINGS]
        for record in strings:
            if int.from_bytes(record.body[4:8], "little") > len(self._stream):
                raise damaged("it has fewer strings than it says")
        return calamine.grid_of(self._load(strings, tab, cells), name, compaction, merges)

    def _load(self, strings: list[_Record], tab: _Record | None, cells: bytes) -> CalamineWorkbook:
        """With these cells in one sheet, and none in the others."""
        settings = [record for record in self._globals if record.kind in _SETTINGS]
        start = b"".join(record.packed() for record in settings + strings)
        end = _Record(_END, b"").packed()
        begin = _Record(_BEGIN, settings[0].body[:2] + b"\x10\x00" + settings[0].body[4:]).packed()
        empty_sheet = len(start) + sum(len(each.packed()) for each in self._tab_records) + len(end)
        filled_sheet = empty_sheet + len(begin) + len(end)
        pieces = [start]
        for record in self._tab_records:
            place = filled_sheet if record is tab else empty_sheet
            pieces.append(record._replace(body=struct.pack("<I", place) + record.body[4:]).packed())
        pieces += [end, begin, end, begin, cells, end]
        return calamine.load(io.BytesIO(compound.holding("Workbook", b"".join(pieces))))


def _workbook_stream(file: compound.CompoundFile) -> bytes:
    """An xlsx or xlsb file with a password is wrapped in a compound file too."""
    if "encryptedpackage" in file.names:
        raise protected()
    for name in ("workbook", "book"):
        if name in file.names:
            return file.read(name)
    kinds = (kind for name, kind in _OTHER_FILES.items() if name in file.names)
    raise refusal(next(kinds, "an Office file other than a workbook"))


def _record_at(stream: bytes, start: int) -> tuple[_Record, int]:
    """The record, and where the next one starts."""
    try:
        kind, size = _HEADER.unpack_from(stream, start)
        stop = end = start + _HEADER.size + size
        while stream.startswith(_CONTINUATION, end):
            end += _HEADER.size + _HEADER.unpack_from(stream, end)[1]
    except struct.error:
        raise damaged("it is cut short") from None
    if end > len(stream) or size < _LEAST_BYTES.get(kind, 0):
        raise damaged("a record is cut short")
    return _Record(kind, stream[start + _HEADER.size : stop], stream[stop:end]), end


def _records(stream: bytes, start: int) -> Iterator[_Record]:
    """Those of the sheet that begins here, without the charts that lie in it."""
    depth = 0
    while True:
        record, start = _record_at(stream, start)
        if record.kind == _PASSWORD:
            raise protected()
        if record.kind == _BEGIN:
            depth += 1
        if not depth:
            raise damaged("a sheet does not start where it should")
        if depth == 1:
            yield record
        if record.kind == _END:
            depth -= 1
            if not depth:
                return


def _columns(record: _Record) -> range:
    first = int.from_bytes(record.body[2:4], "little")
    if record.kind != _NUMBERS:
        return range(first, first + 1)
    columns = range(first, int.from_bytes(record.body[-2:], "little") + 1)
    if len(record.body) != 6 + 6 * len(columns):
        raise damaged("a run of numbers does not fit its columns")
    return columns


def _places(records: Iterator[_Record], merges: list[Merge]) -> Iterator[tuple[int, int]]:
    """Those of the filled cells. Adds to `merges`."""
    for record in records:
        if record.kind in _CELLS:
            row = int.from_bytes(record.body[:2], "little")
            for column in _columns(record):
                yield row, column
        elif record.kind == _MERGES:
            for start in range(2, len(record.body) - 7, 8):
                top, bottom, left, right = struct.unpack_from("<4H", record.body, start)
                merges.append(Merge(top, left, bottom, right))


def _compacted(records: Iterator[_Record], compaction: Compaction) -> Iterator[bytes]:
    for record in records:
        if record.kind == _FORMULA_TEXT:
            yield record.packed()
        if record.kind not in _CELLS:
            continue
        row, column = struct.unpack_from("<HH", record.body)
        rest = record.body[4:]
        if record.kind == _FORMULA:
            rest = rest[:16] + _ZERO_FORMULA
        elif record.kind == _NUMBERS:
            rest = rest[:-2] + struct.pack("<H", compaction.new_column[_columns(record)[-1]])
        place = struct.pack("<HH", compaction.new_row[row], compaction.new_column[column])
        yield _Record(record.kind, place + rest, record.continuation).packed()
