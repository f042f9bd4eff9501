"""Opens delimited text as a table: finds its dialect and layout, and hands out its tasks."""

from __future__ import annotations

import codecs
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ogive import _core
from ogive._support.notes import Note, Option
from ogive.readers.infer.verdicts import customs_of
from ogive.readers.options import MAX_ROW_BYTES, NO_DELIMITER, SPACES, WIDE_SPACES, ReadOptions
from ogive.readers.peeking import PADDING, EmptyFileError, Peekable, widened
from ogive.readers.protocols import Selection, Task
from ogive.readers.streams import OpenFile
from ogive.readers.text.delimiters import find_delimiter, first_rows
from ogive.readers.text.layout import find_layout
from ogive.readers.text.quoting import find_quoting, given_quoting
from ogive.readers.text.rows import Dialect, Sample
from ogive.readers.text.scanner import Scanner, Span
from ogive.readers.text.spans import SpanCutter

_SNIFF_LINES = 20
_WIDE_SNIFF_BYTES = 1 << 21
_COLUMNS_FOR_CUSTOMS = 100
_LINE_END = re.compile(rb"\r\n?|\n")
# Excel's first line, which names the delimiter.
_HINT = re.compile(rb'\s*"?sep=([^\r\n"\x80-\xff])"?[,;]*(?=[\r\n])', re.IGNORECASE)
# Prose may by chance have one comma in each of several lines, but hardly two.
_ENCLOSED_DELIMITERS_IN_TWO_COLUMNS = 12
_ENCLOSED_DELIMITERS = 6


def recognises(file: OpenFile) -> bool:
    return True


def open_table(file: OpenFile) -> TextReader:
    return TextReader(file)


class TextReader:
    def __init__(self, file: OpenFile) -> None:
        self._file = file
        options = file.options
        self.notes: list[Note] = []
        sample, hint = _take_sample(file.text, options)
        delimiter = options.delimiter or hint or self._guess_delimiter(sample)
        quoting, notes = find_quoting(sample, delimiter, options)
        sample = sample._replace(quoting=quoting)
        rows = first_rows(sample, delimiter)
        layout = find_layout(rows, options, delimiter in (SPACES, WIDE_SPACES))
        self.notes += [*notes, *layout.notes]
        self.schema = layout.schema
        self._dialect = Dialect.of(delimiter, quoting)._replace(
            width=layout.width,
            most_enclosed_delimiters=_most_enclosed(sample, delimiter, layout.width, options),
        )
        self._layout = layout
        self._scanner = Scanner(self._dialect, layout, options)
        if layout.body:
            # Any empty lines after the header are the empty cells of a lone column.
            self._first_line = rows[layout.body - 1].next_line
            file.text.read(rows[layout.body - 1].end)
        else:
            self._first_line = rows[0].line
            file.text.read(_after_lines(sample.data, rows[0].line - sample.line))
        self._cutter = SpanCutter(
            file, self._scanner, self._first_line, rows[layout.body :], self._read_again
        )

    def _guess_delimiter(self, sample: Sample) -> str:
        delimiter, is_unsure = find_delimiter(sample, self._file.options.decimal)
        if is_unsure:
            how = "as one column" if delimiter == NO_DELIMITER else f"as split by {delimiter!r}"
            details = f"The file was read {how}"
            advice = "; {} can name another, or none"
            self.notes.append(Note("delimiter", details, None, Option("delimiter"), advice))
        return delimiter

    def tasks(self, selection: Selection) -> Iterator[Task]:
        customs = self._customs_beside(selection.needed)
        for span, size in self._cutter.spans():
            yield Task(functools.partial(self._scanner.read, span, selection, customs), size)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        customs = self._customs_beside(names)
        for span, size in self._cutter.spans():
            yield Task(functools.partial(self._scanner.read_whole_rows, span, names, customs), size)

    def _customs_beside(self, names: Sequence[str]) -> frozenset[str]:
        """What the first rows of the other columns show, so that choosing some changes little."""
        chosen = set(names)
        others = [name for name in self._layout.names if name not in chosen][:_COLUMNS_FOR_CUSTOMS]
        if not others:
            return frozenset()
        options = self._file.options
        data = self._file.text.peek(options.sizes.customs_bytes)
        buffer = np.frombuffer(data + bytes(PADDING), np.uint8)
        size = _core.find_whole_rows(buffer, len(data), self._dialect, self._first_line, False)[0]
        lenient = self._scanner.inferring(skips_bad_rows=True)
        (batch,) = lenient.read(
            Span(buffer, size, self._first_line), Selection(others, takes_tallies=True)
        )
        return customs_of({name: each.votes for name, each in batch.columns.items() if each.votes})

    def _read_again(self, line: int, selection: Selection) -> Iterator[Task] | None:
        return self._tasks_above(line, selection) if self._file.can_reopen else None

    def _tasks_above(self, line: int, selection: Selection) -> Iterator[Task]:
        with self._file.reopened() as file:
            again = TextReader(file)
            for span, _ in again._cutter.spans(line):
                yield Task(functools.partial(again._scanner.inferring().read, span, selection))


def _most_enclosed(sample: Sample, delimiter: str, width: int, options: ReadOptions) -> int | None:
    """Lines that all look like rows are rows if quotes around them hold this many delimiters."""
    if options.quote is not None:
        return None
    if sample.has_stray_quotes(delimiter):
        return 1
    return _ENCLOSED_DELIMITERS_IN_TWO_COLUMNS if width == 2 else _ENCLOSED_DELIMITERS


def _take_sample(stream: Peekable, options: ReadOptions) -> tuple[Sample, str | None]:
    """Moves to the first line that may be the header. Also gives any `sep=` line's delimiter."""
    if stream.peek(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
        stream.read(len(codecs.BOM_UTF8))
    data, is_whole = _peek_lines(stream, options.header_line - 1, options.sizes.sniff_bytes)
    if is_whole and options.delimiter != "\0":
        data = data.rstrip(b"\0")
    if is_whole and options.header_line == 1 and not data.strip(b",;| \t\r\n"):
        raise EmptyFileError
    hint = _HINT.match(data[:64])
    start = max(_after_lines(data, options.header_line - 1), 0 if hint is None else hint.end())
    line = 1 + _count_lines(stream.read(start))
    data = data[start:]
    if is_whole:
        data += b"" if data.endswith((b"\n", b"\r")) else b"\n"
    else:
        data = data[: max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1]
    sample = Sample(data, line, is_whole, given_quoting(options))
    return sample, None if hint is None else hint[1].decode()


def _peek_lines(stream: Peekable, lines_above: int, size: int) -> tuple[bytes, bool]:
    """Enough lines to judge by, and whether that is the whole stream."""
    while True:
        data = stream.peek(size)
        if len(data) < size:
            return data, True
        lines = _count_lines(data)
        found = lines - lines_above - data.count(b"\n#")
        if found >= _SNIFF_LINES or (found >= 3 and size >= _WIDE_SNIFF_BYTES):
            return data, False
        if lines > lines_above and size > MAX_ROW_BYTES:
            return data, False
        size = widened(size, lines + 1)


def _count_lines(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def _after_lines(data: bytes, count: int) -> int:
    if not count:
        return 0
    last = next(itertools.islice(_LINE_END.finditer(data), count - 1, None), None)
    return len(data) if last is None else last.end()
