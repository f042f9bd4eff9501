"""One sheet of a workbook, in any format, as rows of values."""

from __future__ import annotations

import itertools
import pathlib
from collections.abc import Iterator, Sequence

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive._support.wording import listed
from ogive.arrays.dtypes import EXACT_IN_FLOAT64
from ogive.readers import zips
from ogive.readers.sheets import merged
from ogive.readers.sheets.grid import Book, Grid, Tab, check_size, kept_columns
from ogive.readers.sheets.ods import OdsBook
from ogive.readers.sheets.xls import XlsBook
from ogive.readers.sheets.xlsb import XlsbBook
from ogive.readers.sheets.xlsx import XlsxBook
from ogive.readers.streams import OpenFile
from ogive.readers.values import Value


def open_sheet(file: OpenFile) -> tuple[Sheet, list[Note]]:
    book = _open_book(file)
    name, notes = _choose_sheet(book.tabs, file.options.sheet)
    sheet = Sheet(book.grid(name))
    if not sheet.width:
        names = [tab.name for tab in book.tabs]
        raise OgiveValueError(f"the sheet {name!r} is empty; there are {listed(names)}")
    return sheet, notes


def _open_book(file: OpenFile) -> Book:
    if not file.head.startswith(b"PK"):
        return XlsBook(pathlib.Path(file.path).read_bytes())
    archive = file.stack.enter_context(zips.open_archive(file.path))
    if "xl/workbook.xml" in archive.namelist():
        return XlsxBook(archive)
    return XlsbBook(archive) if "xl/workbook.bin" in archive.namelist() else OdsBook(archive)


def _choose_sheet(tabs: Sequence[Tab], wanted: str | int | None) -> tuple[str, list[Note]]:
    names = [tab.name for tab in tabs]
    if wanted is None:
        shown = [tab.name for tab in tabs if tab.is_visible] or names
        if not shown:
            raise OgiveValueError("the workbook has no sheet of cells")
        if len(shown) == 1:
            return shown[0], []
        details = f"The sheet {shown[0]!r} was read"
        advice = f"; {{}} can name {listed(shown[1:])}"
        return shown[0], [Note("sheet", details, None, Option("sheet"), advice)]
    if wanted in names:
        return str(wanted), []
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1], []
    raise OgiveValueError(f"there is no sheet {wanted!r}; there are {listed(names)}")


class Sheet:
    """Its rows can be read any number of times. Each has `width` values."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._filled_columns = _filled_columns(grid)
        kept = set(kept_columns(self._filled_columns))
        self._kept = [place for place, column in enumerate(grid.columns) if column in kept]
        self.width = len(self._kept)
        if self.width == 1:
            numbers = [number for number, _ in self._from_first_value()]
            check_size(numbers[-1] - numbers[0] + 1, 1, len(numbers))

    def texts(self) -> Iterator[str]:
        return (cell for _, cells in self._grid.rows() for cell in cells if type(cell) is str)

    def rows(self, first_line: int) -> Iterator[tuple[int, list[Value]]]:
        """Each row's line, as the spreadsheet numbers it, and its values. Blank rows are left out.

        In a sheet of one column, though, a blank row is that column's empty cell.
        """
        rows = self._from_first_value()
        if self.width == 1:
            rows = _with_gaps(rows)
        else:
            rows = (row for row in rows if not all(map(is_blank, row[1])))
        if self._grid.merges:
            columns = [self._grid.columns[place] for place in self._kept]
            places = {
                column: place
                for place, column in enumerate(columns)
                if column in self._filled_columns
            }
            rows = merged.filled(rows, self._grid.merges, places)
        return ((number + 1, values) for number, values in rows if number + 1 >= first_line)

    def _from_first_value(self) -> Iterator[tuple[int, list[Value]]]:
        rows = itertools.dropwhile(lambda row: row[1].count("") == len(row[1]), self._grid.rows())
        for number, cells in rows:
            yield number, [_value(cells[place]) for place in self._kept]


def _filled_columns(grid: Grid) -> set[int]:
    empty = list(range(len(grid.columns)))
    for _, cells in grid.rows():
        if not (empty := [place for place in empty if cells[place] == ""]):
            break
    return set(grid.columns) - {grid.columns[place] for place in empty}


def _with_gaps(rows: Iterator[tuple[int, list[Value]]]) -> Iterator[tuple[int, list[Value]]]:
    following = None
    for number, values in rows:
        for gap in range(following or number, number):
            yield gap, [None]
        yield number, values
        following = number + 1


def _value(cell: Value) -> Value:
    """A workbook has no integers, only floats that are whole, and no nulls."""
    if type(cell) is float and cell.is_integer() and abs(cell) < EXACT_IN_FLOAT64:
        return int(cell)
    return None if cell == "" else cell


def is_blank(value: Value) -> bool:
    return value is None or (isinstance(value, str) and value.isspace())
