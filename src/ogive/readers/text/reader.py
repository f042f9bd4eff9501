"""Opens delimited text as a table, and cuts it into spans of whole rows."""

from __future__ import annotations

import codecs
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from ogive import _core
from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive.readers.options import MAX_ROW_BYTES, NO_DELIMITER, SPACES, WIDE_SPACES, ReadOptions
from ogive.readers.peeking import EmptyFileError, Peekable, Window, widened
from ogive.readers.protocols import Schema, Selection, Task
from ogive.readers.streams import OpenFile
from ogive.readers.text.delimiters import find_delimiter, first_rows
from ogive.readers.text.layout import find_layout
from ogive.readers.text.quoting import find_quoting, given_quoting
from ogive.readers.text.rows import Dialect, QuoteSightings, Sample
from ogive.readers.text.scanner import Scanner, Span

_SNIFF_LINES = 20
_WIDE_SNIFF_BYTES = 1 << 21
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
        layout = find_layout(rows, options.header, delimiter in (SPACES, WIDE_SPACES))
        self.notes += [*notes, *layout.notes]
        self.schema = Schema(tuple(layout.names), infers_types=True)
        self._dialect = Dialect.of(delimiter, quoting)._replace(
            width=layout.width,
            most_enclosed_delimiters=_most_enclosed(sample, delimiter, layout.width, options),
        )
        self._stray_quotes = 0
        self._scanner = Scanner(self._dialect, layout, options)
        if layout.body:
            # Any empty lines after the header are the empty cells of a lone column.
            self._first_line = rows[layout.body - 1].next_line
            file.text.read(rows[layout.body - 1].end)
        else:
            self._first_line = rows[0].line
            file.text.read(_after_lines(sample.data, rows[0].line - sample.line))

    def _guess_delimiter(self, sample: Sample) -> str:
        delimiter, is_unsure = find_delimiter(sample, self._file.options.decimal)
        if is_unsure:
            how = "as one column" if delimiter == NO_DELIMITER else f"as split by {delimiter!r}"
            details = f"The file was read {how}"
            advice = "; {} can name another, or none"
            self.notes.append(Note("delimiter", details, None, Option("delimiter"), advice))
        return delimiter

    def tasks(self, selection: Selection) -> Iterator[Task]:
        for span, size in self._spans():
            yield Task(functools.partial(self._scanner.read, span, selection), size)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        for span, size in self._spans():
            yield Task(functools.partial(self._scanner.read_whole_rows, span, names), size)

    def _spans(self) -> Iterator[tuple[Span, int]]:
        """Each span, with the bytes of the file that it stands for."""
        stream = self._file.text
        usual_size = self._file.options.sizes.text_at_a_time(self._dialect.width)
        line = self._first_line
        done = 0
        size = usual_size
        while True:
            window = stream.window(size)
            end, next_line, notes = self._whole_rows(window, line)
            if not window.is_last:
                stream.keep(window, end)
            if end or window.is_last:
                now = self._file.position()
                yield Span(window.buffer, end, line, window.is_last, notes), now - done
                done = now
            if window.is_last:
                return
            size = usual_size if end else widened(size, line)
            line = next_line

    def _whole_rows(self, window: Window, line: int) -> tuple[int, int, tuple[Note, ...]]:
        """Where they end, the line that starts there, and what their quotes call for."""
        buffer, size, is_last = window
        is_unfinished = is_last and size > 0 and buffer[size - 1] not in b"\r\n"
        if is_unfinished:
            buffer[size] = ord("\n")
            size += 1
        end, next_line, found = _core.find_whole_rows(buffer, size, self._dialect, line, is_last)
        quotes = QuoteSightings.of(found)
        self._stray_quotes += quotes.stray.times
        if quotes.unclosed.times:
            is_last_line = quotes.unclosed.first_line + 1 == next_line
            # Lines of prose often look like rows of one or two fields.
            may_be_one_field = is_last_line or self._dialect.width <= 2
            is_cut_off = is_unfinished and self._stray_quotes == 1 and may_be_one_field
            if is_cut_off or not quotes.unclosed_look_like_rows:
                raise OgiveValueError(
                    "the file ends inside the quoted field that starts on line "
                    f"{quotes.unclosed.first_line}; see --quote"
                )
        return end, next_line, self._quote_notes(quotes)

    def _quote_notes(self, quotes: QuoteSightings) -> tuple[Note, ...]:
        notes = []
        if quotes.stray.times:
            line = quotes.stray.first_line
            details = f"Quotes that enclose no field were read as data, from line {line} on"
            notes.append(Note("stray_quote", details, None, Option("quote")))
        if quotes.doubtful.times and (self._dialect.width > 2 or self._dialect.delimiter == b"\t"):
            details = (
                f"The quoted field on line {quotes.doubtful.first_line} takes in lines that look "
                "like rows"
            )
            option = Option("quote", "none")
            notes.append(Note("doubtful_quote", details, None, option, ". If they are, pass {}"))
        return tuple(notes)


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
