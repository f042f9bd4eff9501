"""One sheet of an xlsx workbook."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive._support.wording import listed
from ogive.arrays.dtypes import EXACT_IN_FLOAT64
from ogive.readers import thousands, zips
from ogive.readers.options import ReadOptions
from ogive.readers.streams import OpenFile
from ogive.readers.text.delimiters import ROWS_TO_JUDGE
from ogive.readers.text.layout import Layout, find_layout
from ogive.readers.text.rows import Row
from ogive.readers.values import Record, RecordReader, Value, value_text

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

MAX_UNPACKED_BYTES = 2_000_000_000
# The reader holds every cell of the rectangle that a sheet's values span, empty or not.
MAX_CELLS = 100_000_000
_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>]*?(?<!/)>"""
)
_AT_A_TIME = 1 << 22


def open_table(file: OpenFile) -> RecordReader:
    options = file.options
    has_grouped_text = _survey(file.path)
    sheet, notes = _open_sheet(file.path, options.sheet)
    judged = itertools.islice(_rows(sheet, options.header_line), ROWS_TO_JUDGE)
    filled = [row for row in itertools.starmap(_as_text, judged) if not row.is_blank]
    layout = find_layout(filled, options.header)
    notes += layout.notes
    first_line = filled[layout.body - 1].line + 1 if layout.body else filled[0].line
    records = _records(sheet, first_line, layout, options)
    if has_grouped_text and options.decimal is None:
        misread = thousands.find_misread(records, layout.names)
        records = thousands.restored(_records(sheet, first_line, layout, options), misread)
        notes += misread.values()
    return RecordReader(layout.names, records, notes, options, os.path.getsize(file.path))


def _survey(path: str) -> bool:
    """Refuses a workbook that is too large, and says whether it has text such as 2.372,6."""
    has_grouped_text = False
    with zips.open_archive(path) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise OgiveValueError(
                f"the workbook unpacks to {size / 1e9:,.1f} GB, and the limit is "
                f"{MAX_UNPACKED_BYTES / 1e9:g} GB"
            )
        for member in archive.infolist():
            rows = 0
            letters = {b"A"}
            window = b""
            with zips.open_member(archive, member) as stream:
                # To its end, which also checks that the member is no larger than it claims.
                while data := stream.read(_AT_A_TIME):
                    window = window[-256:] + data
                    has_grouped_text |= thousands.has_grouped_text(window)
                    if found := _FILLED_CELL.findall(window):
                        letters.update(column for column, _ in found)
                        rows = max(rows, *map(int, {row for _, row in found}))
            _check_cells(rows * max(map(_column_number, letters)))
    return has_grouped_text


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise OgiveValueError(f"a sheet spans {cells:,} cells, and the limit is {MAX_CELLS:,}")


def _open_sheet(path: str, wanted: str | int | None) -> tuple[CalamineSheet, list[Note]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open(path, "rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        name, notes = _choose_sheet(book, wanted)
        sheet = book.get_sheet_by_name(name)
    except CalamineError as error:
        raise OgiveValueError(f"the workbook cannot be read: {error}") from error
    if sheet.start is None:
        raise OgiveValueError(f"the sheet {name!r} is empty; there are {listed(book.sheet_names)}")
    return sheet, notes


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None) -> tuple[str, list[Note]]:
    sheets = [sheet for sheet in book.sheets_metadata if "WorkSheet" in str(sheet.typ)]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        shown = [sheet.name for sheet in sheets if str(sheet.visible).endswith(".Visible")] or names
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


def _rows(sheet: CalamineSheet, first_line: int) -> Iterator[tuple[int, list[Value]]]:
    for line, cells in enumerate(sheet.iter_rows(), 1):
        values = [_value(cell) for cell in cells]
        # In a sheet of one column, an empty row is that column's empty cell.
        if line >= first_line and (sheet.width == 1 or not all(map(_is_blank, values))):
            yield line, values


def _value(cell: Value) -> Value:
    """A workbook has no integers, only floats that are whole, and no nulls."""
    if type(cell) is float and cell.is_integer() and abs(cell) < EXACT_IN_FLOAT64:
        return int(cell)
    return None if cell == "" else cell


def _is_blank(value: Value) -> bool:
    return value is None or (isinstance(value, str) and value.isspace())


def _as_text(line: int, values: Sequence[Value]) -> Row:
    return Row(line, [value_text(value) for value in values])


def _records(
    sheet: CalamineSheet, first_line: int, layout: Layout, options: ReadOptions
) -> Iterator[Record]:
    for line, values in _rows(sheet, first_line):
        if all(map(_is_blank, values[: layout.first] + values[layout.stop :])):
            yield Record(line, values[layout.first : layout.stop])
        elif _as_text(line, values).fields[0].lstrip().startswith("# "):
            continue
        elif options.skip_bad_rows:
            yield Record(line, None)
        else:
            raise layout.refusal(line, len(values))
