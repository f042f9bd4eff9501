"""One sheet of a workbook, as a table."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence

from ogive.readers import thousands
from ogive.readers.protocols import Selection, Task
from ogive.readers.sheets.sheet import Sheet, open_sheet
from ogive.readers.streams import OpenFile
from ogive.readers.text import endings
from ogive.readers.text.delimiters import ROWS_TO_JUDGE
from ogive.readers.text.layout import Layout, find_layout
from ogive.readers.text.rows import Row
from ogive.readers.values import Record, RecordReader, Value, value_text

_LAST_ROWS = 100


def open_table(file: OpenFile) -> RecordReader:
    options = file.options
    sheet, notes = open_sheet(file)
    judged = itertools.islice(sheet.rows(options.header_line), ROWS_TO_JUDGE)
    filled = [row for row in itertools.starmap(_as_text, judged) if not row.is_blank]
    layout = find_layout(filled, options)
    notes += layout.notes
    body = _Body(sheet, filled, layout, file)
    records = body.records()
    if options.decimal is None and thousands.has_grouped_text(sheet.texts()):
        misread = thousands.find_misread(records, layout.names)
        records = thousands.restored(body.records(), misread)
        notes += misread.values()
    return RecordReader(layout.schema, records, notes, options, os.path.getsize(file.path))


def _as_text(line: int, values: Sequence[Value]) -> Row:
    return Row(line, [value_text(value) for value in values])


class _Body:
    """The rows below the header. The notes on its last ones go to the file, once they are read."""

    def __init__(self, sheet: Sheet, filled: list[Row], layout: Layout, file: OpenFile) -> None:
        self._sheet = sheet
        self._first_line = filled[layout.body - 1].line + 1 if layout.body else filled[0].line
        self._first_rows = filled[layout.body :]
        self._layout = layout
        self._file = file

    def records(self) -> Iterator[Record]:
        waiting: collections.deque[Record] = collections.deque()
        for record in self._all():
            waiting.append(record)
            if len(waiting) > _LAST_ROWS:
                yield waiting.popleft()
        last = [row for row in itertools.starmap(_as_text, waiting) if not row.is_blank]
        if not self._file.options.keep_extra_rows:
            ending = endings.find_ending(last, self._first_rows, self._layout, self._tasks_above)
            self._file.notes += ending.notes
            if ending.line is not None:
                waiting = collections.deque(each for each in waiting if each.line < ending.line)
        yield from waiting

    def _all(self) -> Iterator[Record]:
        return itertools.starmap(Record, self._sheet.rows(self._first_line))

    def _tasks_above(self, line: int, names: list[str]) -> Iterator[Task]:
        above = itertools.takewhile(lambda record: record.line < line, self._all())
        options = dataclasses.replace(self._file.options, types={})
        reader = RecordReader(self._layout.schema, above, (), options, 0)
        return reader.tasks(Selection(names))
