"""Writes the same sheets in each format of workbook. Rows and columns count from 0."""

import datetime
import struct
import zipfile
from typing import NamedTuple

import openpyxl
import xlwt
from odf import opendocument, style, table, text

from tests.helpers.untidy import saved


class Sheet(NamedTuple):
    cells: dict
    merges: tuple = ()  # top, left, bottom, right
    is_hidden: bool = False


def cells_of(rows):
    places = ((r, c, value) for r, row in enumerate(rows) for c, value in enumerate(row))
    return {(r, c): value for r, c, value in places if value is not None}


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", compression) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return saved(write)


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, (cells, merges, is_hidden) in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if is_hidden else "visible"
        for (row, column), value in cells.items():
            sheet.cell(row + 1, column + 1, value)
        for top, left, bottom, right in merges:
            # `merge_cells` would make an object for every cell of the range.
            span = openpyxl.worksheet.cell_range.CellRange(
                None, left + 1, top + 1, right + 1, bottom + 1
            )
            sheet.merged_cells.add(span)
    return saved(book.save)


def xls(**sheets):
    book = xlwt.Workbook()
    dated = xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    plain = xlwt.easyxf()
    for name, (cells, merges, is_hidden) in sheets.items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(is_hidden)
        for (row, column), value in cells.items():
            sheet.write(row, column, value, dated if isinstance(value, datetime.date) else plain)
        sheet.merged_ranges.extend(
            (top, bottom, left, right) for top, left, bottom, right in merges
        )
    return saved(book.save)


def _ods_cell(value, **spans):
    if isinstance(value, bool):
        return table.TableCell(valuetype="boolean", booleanvalue=value, **spans)
    if isinstance(value, datetime.date):
        return table.TableCell(valuetype="date", datevalue=value.isoformat(), **spans)
    if not isinstance(value, str):
        return table.TableCell(valuetype="float", value=value, **spans)
    cell = table.TableCell(valuetype="string", **spans)
    cell.addElement(text.P(text=value))
    return cell


def _by_row(cells):
    rows = {}
    for (row, column), value in sorted(cells.items()):
        rows.setdefault(row, []).append((column, value))
    return rows.items()


def ods(**sheets):
    book = opendocument.OpenDocumentSpreadsheet()
    hidden = style.Style(name="hidden", family="table")
    hidden.addElement(style.TableProperties(display="false"))
    book.automaticstyles.addElement(hidden)
    for name, (cells, merges, is_hidden) in sheets.items():
        sheet = table.Table(name=name, **({"stylename": hidden} if is_hidden else {}))
        spans = {
            (top, left): {
                "numberrowsspanned": bottom - top + 1,
                "numbercolumnsspanned": right - left + 1,
            }
            for top, left, bottom, right in merges
        }
        next_row = 0
        for row, filled in _by_row(cells):
            if row > next_row:
                gap = table.TableRow(numberrowsrepeated=row - next_row)
                gap.addElement(table.TableCell())
                sheet.addElement(gap)
            element = table.TableRow()
            next_column = 0
            for column, value in filled:
                if column > next_column:
                    element.addElement(table.TableCell(numbercolumnsrepeated=column - next_column))
                element.addElement(_ods_cell(value, **spans.get((row, column), {})))
                next_column = column + 1
            sheet.addElement(element)
            next_row = row + 1
        book.spreadsheet.addElement(sheet)
    return saved(book.write)


def record(kind, body=b""):
    """Of xlsb."""
    start = bytearray()
    for number in (kind, len(body)):
        while number >= 128:
            start.append(128 + number % 128)
            number //= 128
        start.append(number)
    return bytes(start) + body


def wide(string):
    return struct.pack("<I", len(string)) + string.encode("utf-16-le")


def _xlsb_cell(column, value):
    if isinstance(value, bool):
        return record(4, struct.pack("<II?", column, 0, value))
    if isinstance(value, str):
        return record(6, struct.pack("<II", column, 0) + wide(value))
    if isinstance(value, datetime.date):
        return record(5, struct.pack("<IId", column, 1, openpyxl.utils.datetime.to_excel(value)))
    return record(5, struct.pack("<IId", column, 0, value))


def xlsb(**sheets):
    """No library writes it. A cell given as bytes is the record itself."""
    parts = {}
    tabs = b""
    links = ""
    for number, (name, (cells, merges, is_hidden)) in enumerate(sheets.items(), 1):
        part = record(129) + record(148, bytes(16)) + record(145)
        for row, filled in _by_row(cells):
            part += record(0, struct.pack("<I13x", row))
            part += b"".join(v if isinstance(v, bytes) else _xlsb_cell(c, v) for c, v in filled)
        part += record(146)
        for top, left, bottom, right in merges:
            part += record(176, struct.pack("<4I", top, bottom, left, right))
        parts[f"xl/worksheets/sheet{number}.bin"] = part + record(130)
        tabs += record(156, struct.pack("<II", is_hidden, number) + wide(f"r{number}") + wide(name))
        links += f'<Relationship Id="r{number}" Type="{_LINKS}/worksheet" '
        links += f'Target="worksheets/sheet{number}.bin"/>'
    styles = b"".join(record(47, struct.pack("<HH12x", 0, code)) for code in (0, 22))
    return zipped(
        parts
        | {
            "xl/workbook.bin": record(131) + record(143) + tabs + record(144) + record(132),
            "xl/styles.bin": record(617, struct.pack("<I", 2)) + styles + record(618),
            "xl/_rels/workbook.bin.rels": f"<Relationships>{links}</Relationships>",
            "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{_LINKS}/officeDocument" '
            'Target="xl/workbook.bin"/></Relationships>',
        }
    )


_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
WRITERS = [xlsx, xls, xlsb, ods]
