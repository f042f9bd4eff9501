"""xlsx workbooks."""

from __future__ import annotations

import functools
import re
import zipfile
from collections.abc import Iterator

from ogive.readers.sheets import calamine
from ogive.readers.sheets.grid import MAX_CELLS, Compaction, Grid, damaged
from ogive.readers.sheets.package import Package, parsed

_PREFIX = rb"<(?:[^\s<>/:]++:)?"
# A cell that is not empty, and its reference if that is written in the usual way.
_FILLED_CELL = re.compile(
    _PREFIX + rb'c(?=[\s>])(?: r="([A-Z]{1,3})(\d{1,7})")?+(?![^<>]*+(?<=/)>\s*<)'
)
# The start of a row or a cell, or what only looks like markup.
_TAG = re.compile(
    rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|"
    + _PREFIX
    + rb"""(row|c)(?=[\s/>])((?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+)>""",
    re.DOTALL,
)
_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([^"']*)["']""")
_ADDRESS = re.compile(rb"([A-Za-z]{0,7})(\d{1,10})")
_AT_A_TIME = 1 << 22
# A sheet that spans more than this, and this many times its filled cells, is made compact.
_FEW_CELLS = 1 << 16
_LEAST_DENSITY = 8


class XlsxBook:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._package = Package(archive, "workbook.xml")
        self.tabs = calamine.tabs_of(calamine.load(self._package.with_sheet()))

    def grid(self, name: str) -> Grid:
        part = self._part(name)
        xml = self._package.read(part)
        compaction = None
        if not _is_dense(xml):
            compaction = Compaction((row, column) for _, row, column in _filled_cells(xml))
            xml = _compacted(xml, compaction)
        book = calamine.load(self._package.with_sheet(part, xml))
        del xml
        return calamine.grid_of(book, name, compaction)

    def _part(self, name: str) -> str:
        sheets = parsed(self._package.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for sheet in sheets:
            for attribute, link in sheet.items():
                if sheet.get("name") == name and attribute.endswith("}id"):
                    return self._package.target(link)
        raise damaged(f"it lacks the sheet {name!r}")


def _is_dense(xml: bytes) -> bool:
    """A quick look, which says no unless every filled cell has a reference."""
    cells = 0
    rows = 0
    letters: set[bytes] = set()
    start = 0
    while start < len(xml):
        stop = xml.find(b"<", start + _AT_A_TIME)
        if stop < 0:
            stop = len(xml)
        found = _FILLED_CELL.findall(xml, start, stop)
        letters.update(column for column, _ in found)
        if b"" in letters:
            return False
        rows = max([rows, *map(int, {row for _, row in found})])
        cells += len(found)
        start = stop
    span = rows * max(map(_column_number, letters), default=0)
    return span <= min(max(_FEW_CELLS, _LEAST_DENSITY * cells), MAX_CELLS)


def _filled_cells(xml: bytes) -> Iterator[tuple[re.Match[bytes], int, int]]:
    """Each one's tag, row and column. A row or a cell without a reference follows the last."""
    row = -1
    column = -1
    for tag in _TAG.finditer(xml):
        kind, attributes = tag.groups()
        if kind is None:
            continue
        reference = _REFERENCE.search(attributes)
        if kind == b"row":
            row = row + 1 if reference is None else _place(reference[1])[0]
            column = -1
            continue
        own_row, column = (row, column + 1) if reference is None else _place(reference[1])
        if not attributes.endswith(b"/"):
            yield tag, max(own_row, 0), column


def _place(reference: bytes) -> tuple[int, int]:
    address = _ADDRESS.fullmatch(reference)
    if address is None or not int(address[2]):
        raise damaged(f"no cell is at {reference[:20].decode(errors='replace')!r}")
    return int(address[2]) - 1, _column_number(address[1]) - 1


def _compacted(xml: bytes, compaction: Compaction) -> bytes:
    pieces = bytearray()
    done = 0
    for tag, row, column in _filled_cells(xml):
        letters = _column_letters(compaction.new_column[column] + 1)
        pieces += xml[done : tag.start(2)]
        pieces += b' r="%b%d"' % (letters, compaction.new_row[row] + 1)
        pieces += _REFERENCE.sub(b"", tag[2])
        done = tag.end(2)
    pieces += xml[done:]
    return bytes(pieces)


@functools.lru_cache(maxsize=1 << 14)
def _column_number(letters: bytes) -> int:
    """A is 1."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _column_letters(number: int) -> bytes:
    letters = b""
    while number:
        number, digit = divmod(number - 1, 26)
        letters = b"%c%b" % (ord("A") + digit, letters)
    return letters
