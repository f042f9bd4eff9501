"""Opens delimited text as a table, and cuts it into spans of whole rows."""

from __future__ import annotations

import codecs
import contextlib
import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ogive import _core
from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive._support.wording import counted
from ogive.arrays.dtypes import Array
from ogive.readers.infer.verdicts import customs_of
from ogive.readers.options import MAX_ROW_BYTES, NO_DELIMITER, SPACES, WIDE_SPACES, ReadOptions
from ogive.readers.peeking import PADDING, EmptyFileError, Peekable, Window, widened
from ogive.readers.protocols import Selection, Task
from ogive.readers.streams import OpenFile
from ogive.readers.text import endings
from ogive.readers.text.delimiters import find_delimiter, first_rows
from ogive.readers.text.layout import find_layout
from ogive.readers.text.quoting import find_quoting, given_quoting
from ogive.readers.text.rows import Dialect, QuoteSightings, Row, Sample
from ogive.readers.text.scanner import Scanner, Span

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
        self._stray_quotes = 0
        self._layout = layout
        self._first_rows = rows[layout.body :]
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
        customs = self._customs_beside(selection.needed)
        for span, size in self._spans():
            yield Task(functools.partial(self._scanner.read, span, selection, customs), size)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        customs = self._customs_beside(names)
        for span, size in self._spans():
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
        lenient = Scanner(
            self._dialect, self._layout, dataclasses.replace(options, skip_bad_rows=True)
        )
        (batch,) = lenient.read(
            Span(buffer, size, self._first_line), Selection(others, takes_tallies=True)
        )
        return customs_of({name: each.votes for name, each in batch.columns.items() if each.votes})

    def _spans(self, stop_line: int | None = None) -> Iterator[tuple[Span, int]]:
        """Each span, with the bytes of the file that it stands for.

        The data end before `stop_line`, if that is known.
        """
        stream = self._file.text
        sizes = self._file.options.sizes
        usual_size = sizes.text_at_a_time(self._dialect.width)
        line = self._first_line
        done = 0
        size = usual_size
        while True:
            window = stream.window(size + sizes.ending_bytes)
            if window.is_last:
                yield self._last_span(window, line, stop_line), self._file.position() - done
                return
            end, next_line, quotes = self._whole_rows(window.buffer, size, line)
            stream.keep(window, end)
            if end:
                now = self._file.position()
                yield Span(window.buffer, end, line, self._quote_notes(quotes)), now - done
                done = now
            size = usual_size if end else widened(size, line)
            line = next_line

    def _whole_rows(
        self, buffer: Array, size: int, line: int, is_whole: bool = False
    ) -> tuple[int, int, QuoteSightings]:
        """Where they end, the line that starts there, and their quotes."""
        end, next_line, found = _core.find_whole_rows(buffer, size, self._dialect, line, is_whole)
        quotes = QuoteSightings.of(found)
        self._stray_quotes += quotes.stray.times
        return end, next_line, quotes

    def _last_span(self, window: Window, line: int, stop_line: int | None) -> Span:
        options = self._file.options
        buffer, size, _ = window if options.delimiter == "\0" else window.unpadded()
        is_unfinished = size > 0 and buffer[size - 1] not in b"\r\n"
        if is_unfinished:
            buffer[size] = ord("\n")
            size += 1
        above = max(size - options.sizes.ending_bytes, 0)
        start, start_line, earlier = self._whole_rows(buffer, above, line)
        _, next_line, quotes = self._whole_rows(buffer[start:], size - start, start_line, True)
        self._check_quotes_closed(quotes, next_line, is_unfinished)
        span = Span(buffer, size, line, self._quote_notes(earlier) + self._quote_notes(quotes))
        found, _ = _core.split_rows(buffer[start:size], self._dialect, start_line, size)
        every = [Row(own, fields, start + end, after) for own, fields, end, after in found]
        # Where each row starts.
        starts = dict(
            zip((row.line for row in every), [start, *(row.end for row in every)], strict=False)
        )
        if stop_line is not None:
            return span._replace(size=starts[stop_line])
        rows = [row for row in every if not row.is_blank]
        if rows and not options.keep_extra_rows:
            footers = endings.find_footers(rows, self._first_rows, self._layout)
            if footers.rows:
                is_unfinished = False
                span = span._replace(
                    size=starts[rows[-footers.rows].line], notes=span.notes + footers.notes
                )
                del rows[-footers.rows :]
        if is_unfinished and rows and rows[-1] is every[-1]:
            self._check_not_cut_off(rows)
        if not rows or options.keep_extra_rows:
            return span
        others = span._replace(size=starts[rows[-1].line])
        rows_above = functools.partial(self._tasks_above, others, rows[-1].line)
        total = endings.find_total(rows[-1], self._first_rows, self._layout, rows_above)
        return (others if total.rows else span)._replace(notes=span.notes + total.notes)

    def _tasks_above(self, last: Span, stop_line: int, names: list[str]) -> Iterable[Task] | None:
        selection = Selection(names, takes_tallies=True)
        if last.line == self._first_line:
            return [Task(functools.partial(self._scanner.read, last, selection))]
        if not os.path.isfile(self._file.input.path) or self._file.input.path == "-":
            return None
        return self._tasks_again(stop_line, selection)

    def _tasks_again(self, stop_line: int, selection: Selection) -> Iterator[Task]:
        with contextlib.ExitStack() as stack:
            again = TextReader(OpenFile(self._file.input, self._file.options, stack, stack))
            for span, _ in again._spans(stop_line):
                yield Task(functools.partial(again._scanner.read, span, selection))

    def _check_not_cut_off(self, rows: list[Row]) -> None:
        """The last of these has no line end. If it is short, so must earlier rows have been."""
        last = rows[-1]
        fields = len(last.fields)
        if (
            fields >= self._layout.least_fields
            or last.is_comment
            or self._file.options.skip_bad_rows
        ):
            return
        earlier = (row for row in [*self._first_rows, *rows] if row.line < last.line)
        if not any(len(row.fields) == fields for row in earlier):
            raise OgiveValueError(
                f"the file is cut off: line {last.line} has {counted(fields, 'field')} and no line "
                f"end, but the first has {self._layout.least_fields}; see --skip-bad-rows"
            )

    def _check_quotes_closed(
        self, quotes: QuoteSightings, next_line: int, is_unfinished: bool
    ) -> None:
        if not quotes.unclosed.times:
            return
        is_last_line = quotes.unclosed.first_line + 1 == next_line
        # Lines of prose often look like rows of one or two fields.
        may_be_one_field = is_last_line or self._dialect.width <= 2
        is_cut_off = is_unfinished and self._stray_quotes == 1 and may_be_one_field
        if is_cut_off or not quotes.unclosed_look_like_rows:
            raise OgiveValueError(
                "the file ends inside the quoted field that starts on line "
                f"{quotes.unclosed.first_line}; see --quote"
            )

    def _quote_notes(self, quotes: QuoteSightings) -> tuple[Note, ...]:
        notes = []
        if quotes.stray.times:
            line = quotes.stray.first_line
            details = f"Quotes that enclose no field were read as data, from line {line} on"
            notes.append(Note("stray_quote", details, None, Option("quote")))
        if quotes.doubtful.times:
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
