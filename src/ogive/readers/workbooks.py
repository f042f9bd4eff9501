"""One sheet of a workbook, as a table."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence

from ogive.readers import thousands
from ogive.readers.options import ReadOptions
from ogive.readers.sheets.sheet import Sheet, is_blank, open_sheet
from ogive.readers.streams import OpenFile
from ogive.readers.text.delimiters import ROWS_TO_JUDGE
from ogive.readers.text.layout import Layout, find_layout
from ogive.readers.text.rows import Row
from ogive.readers.values import Record, RecordReader, Value, value_text


def open_table(file: OpenFile) -> RecordReader:
    options = file.options
    sheet, notes = open_sheet(file)
    judged = itertools.islice(sheet.rows(options.header_line), ROWS_TO_JUDGE)
    filled = [row for row in itertools.starmap(_as_text, judged) if not row.is_blank]
    layout = find_layout(filled, options.header)
    notes += layout.notes
    first_line = filled[layout.body - 1].line + 1 if layout.body else filled[0].line
    records = _records(sheet, first_line, layout, options)
    if options.decimal is None and thousands.has_grouped_text(sheet.texts()):
        misread = thousands.find_misread(records, layout.names)
        records = thousands.restored(_records(sheet, first_line, layout, options), misread)
        notes += misread.values()
    return RecordReader(layout.names, records, notes, options, os.path.getsize(file.path))


def _as_text(line: int, values: Sequence[Value]) -> Row:
    return Row(line, [value_text(value) for value in values])


def _records(
    sheet: Sheet, first_line: int, layout: Layout, options: ReadOptions
) -> Iterator[Record]:
    for line, values in sheet.rows(first_line):
        if all(map(is_blank, values[: layout.first] + values[layout.stop :])):
            yield Record(line, values[layout.first : layout.stop])
        elif _as_text(line, values).fields[0].lstrip().startswith("# "):
            continue
        elif options.skip_bad_rows:
            yield Record(line, None)
        else:
            raise layout.refusal(line, len(values))
