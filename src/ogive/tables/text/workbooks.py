"""One sheet of an xlsx workbook."""

from __future__ import annotations

import datetime
import itertools
import os
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from ogive._support.errors import OgiveValueError
from ogive._support.wording import listed
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Table
from ogive.tables.text.delimiters import ROWS_TO_JUDGE
from ogive.tables.text.layout import find_layout
from ogive.tables.text.rows import Row
from ogive.tables.text.tables import number_text, open_rows

MAX_UNPACKED_BYTES = 2_000_000_000
# The reader holds every cell of the rectangle that a sheet's values span, empty or not.
MAX_CELLS = 100_000_000
_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>]*?(?<!/)>"""
)
_AT_A_TIME = 1 << 22


def is_workbook(path: str) -> bool:
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _check_size(path: str) -> None:
    with zipfile.ZipFile(path) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise OgiveValueError(
                f"the workbook unpacks to {size / 1e9:,.1f} GB, and the limit is "
                f"{MAX_UNPACKED_BYTES / 1e9:g} GB"
            )
        for member in archive.infolist():
            rows, letters, rest = 0, {b"A"}, b""
            with archive.open(member) as stream:
                # To its end, which also checks that the member is no larger than it claims.
                while data := stream.read(_AT_A_TIME):
                    if found := _FILLED_CELL.findall(rest + data):
                        letters.update(column for column, _ in found)
                        rows = max(rows, *map(int, {row for _, row in found}))
                    rest = data[-256:]
            last = max(letters, key=lambda column: (len(column), column))
            columns = sum(
                (letter - ord("@")) * 26**power for power, letter in enumerate(last[::-1])
            )
            if rows * columns > MAX_CELLS:
                raise OgiveValueError(
                    f"a sheet spans {rows * columns:,} cells, and the limit is {MAX_CELLS:,}"
                )


def _text(value: Any, options: ReadOptions) -> str:
    if isinstance(value, float):
        # A workbook has no integers, only floats that are whole.
        return (
            str(int(value))
            if value.is_integer() and abs(value) < 2**53
            else number_text(value, options)
        )
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _choose_sheet(book: Any, wanted: str | int | None) -> tuple[str, list[str]]:
    names = [sheet.name for sheet in book.sheets_metadata if "WorkSheet" in str(sheet.typ)]
    if wanted is None:
        shown = [s.name for s in book.sheets_metadata if str(s.visible).endswith(".Visible")]
        shown = [name for name in shown if name in names] or names
        if not shown:
            raise OgiveValueError("the workbook has no sheet of cells")
        note = f"The sheet {shown[0]!r} was read; --sheet can name {listed(shown[1:])}."
        return shown[0], [note] if len(shown) > 1 else []
    if wanted in names:
        return str(wanted), []
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1], []
    raise OgiveValueError(f"there is no sheet {wanted!r}; there are {listed(names)}")


def open_workbook(path: str, options: ReadOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    _check_size(path)
    try:
        with open(path, "rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        name, notes = _choose_sheet(book, options.sheet)
        sheet = book.get_sheet_by_name(name)
    except CalamineError as error:
        raise OgiveValueError(f"the workbook cannot be read: {error}") from error
    if sheet.start is None:
        raise OgiveValueError(f"the sheet {name!r} is empty; there are {listed(book.sheet_names)}")
    first = 1 if isinstance(options.header, bool) else options.header or 1

    def each_row() -> Iterator[Row]:
        for line, values in enumerate(sheet.iter_rows(), 1):
            row = Row(line, [_text(value, options) for value in values])
            # In a sheet of one column, an empty row is that column's empty cell.
            if line >= first and (sheet.width == 1 or not row.is_blank):
                yield row

    rows = each_row()
    judged = list(itertools.islice(rows, ROWS_TO_JUDGE))
    filled = [row for row in judged if not row.is_blank]
    layout = find_layout(filled, options.header)
    above = filled[layout.body - 1].line if layout.body else filled[0].line - 1
    layout.notes[:0] = notes
    return open_rows(
        layout,
        itertools.chain((row for row in judged if row.line > above), rows),
        options,
        os.path.getsize(path),
    )
