"""Opens delimited text as a table."""

from __future__ import annotations

import codecs
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive.readers.encoding import decoded
from ogive.readers.options import MAX_ROW_BYTES, NO_DELIMITER, SPACES, WIDE_SPACES, Sizes
from ogive.readers.protocols import Schema, Selection, Task
from ogive.readers.streams import OpenFile, Readable
from ogive.readers.text import blocks
from ogive.readers.text.block import Block, Dialect
from ogive.readers.text.delimiters import find_delimiter, first_rows, without_hint
from ogive.readers.text.layout import Layout, find_layout, total_notes
from ogive.readers.text.rows import LINE_END, Row, split_rows

_SNIFF_LINES = 20
_WIDE_SNIFF_BYTES = 1 << 21
_LAST_ROW_BYTES = 4096


def recognises(file: OpenFile) -> bool:
    return True


def open_table(file: OpenFile) -> TextReader:
    return TextReader(file)


class TextReader:
    def __init__(self, file: OpenFile) -> None:
        self._file = file
        options = file.options
        lines_above = options.header_line - 1
        start, is_whole = _read_start(file.text, lines_above, options.sizes)
        start = start.removeprefix(codecs.BOM_UTF8)
        hint = without_hint(start[:64].decode("latin-1"))[1]
        start = _after_lines(start, lines_above)
        sample = start if is_whole else start[: max(start.rfind(b"\n"), start.rfind(b"\r")) + 1]
        text, notes = decoded(sample, options.encoding)
        text = without_hint(text)[0]
        if is_whole and not lines_above and not text.strip(",;| \t\r\n"):
            raise OgiveValueError("the file is empty")
        delimiter = options.delimiter or (hint if hint and hint.isascii() else None)
        if delimiter is None:
            delimiter, is_unsure = find_delimiter(text, is_whole, options.decimal)
            if is_unsure:
                notes.append(_delimiter_note(delimiter))
        rows = first_rows(text, delimiter, is_whole)
        rows = [Row(row.line + lines_above, row.fields) for row in rows]
        layout = find_layout(rows, options.header, delimiter in (SPACES, WIDE_SPACES))
        is_padded = bool(re.search(f'(?:^|[{re.escape(delimiter)}\r\n]) +"', text))
        self._dialect = Dialect(delimiter, layout, options, is_padded)
        self._first_line = _first_line(rows, layout)
        self._start = _after_lines(start, self._first_line - 1 - lines_above)
        self.schema = Schema(tuple(layout.names), infers_types=True)
        self.notes = [*notes, *layout.notes]

    def tasks(self, selection: Selection) -> Iterator[Task]:
        for block, size in self._blocks():
            yield Task(functools.partial(block.read, selection), size)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        for block, size in self._blocks():
            yield Task(functools.partial(block.read_whole_rows, names), size)

    def _blocks(self) -> Iterator[tuple[Block, int]]:
        """Each block, with the bytes of the file that it stands for."""
        dialect = self._dialect
        size = dialect.options.sizes.text_at_a_time(dialect.layout.width)
        every = blocks.row_blocks(self._start, self._file.text, dialect.before_quotes, size)
        line = self._first_line
        done = 0
        for data in itertools.chain([next(every, b"")], every):
            block = Block(dialect, data, line)
            line += block.line_count
            block.notes += self._last_row_notes(bytes(data[-_LAST_ROW_BYTES:]), line)
            now = self._file.position()
            yield block, now - done
            done = now

    def _last_row_notes(self, tail: bytes, next_line: int) -> list[Note]:
        filled = tail.rstrip(b"\r\n" + self._dialect.before_quotes)
        last_line = b"".join(filled.splitlines()[-1:]).decode("latin-1")
        line = next_line - blocks.count_lines(tail[len(filled) :])
        rows = split_rows(last_line, self._dialect.delimiter, line)
        return [note for row in rows for note in total_notes(row)]


def _read_start(stream: Readable, lines_above: int, sizes: Sizes) -> tuple[bytes, bool]:
    """Enough lines to judge by, and whether that is the whole stream."""
    start = b""
    while more := stream.read(max(sizes.sniff_bytes, len(start))):
        start += more
        found = blocks.count_lines(start) - lines_above - start.count(b"\n#")
        if found >= _SNIFF_LINES or (found >= 3 and len(start) >= _WIDE_SNIFF_BYTES):
            return start, False
        if len(start) > MAX_ROW_BYTES:
            blocks.check_row_size(0 if blocks.count_lines(start) else len(start))
            return start, False
    return start, True


def _after_lines(data: bytes, count: int) -> bytes:
    if not count:
        return data
    last = next(itertools.islice(re.finditer(rb"\r\n?|\n", data), count - 1, None), None)
    return b"" if last is None else data[last.end() :]


def _first_line(rows: list[Row], layout: Layout) -> int:
    """The line after the row above the data, or the empty cells of a lone column would be lost."""
    if not layout.body:
        return rows[0].line
    above = rows[layout.body - 1]
    return above.line + 1 + len(LINE_END.findall(" ".join(above.fields)))


def _delimiter_note(delimiter: str) -> Note:
    how = "as one column" if delimiter == NO_DELIMITER else f"as split by {delimiter!r}"
    advice = "; {} can name another, or none"
    return Note("delimiter", f"The file was read {how}", None, Option("delimiter"), advice)
