"""Cuts the body of delimited text into spans of whole rows, and finds where its data end."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator

from ogive import _core
from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive._support.wording import counted
from ogive.arrays.dtypes import Array
from ogive.readers.peeking import Window, widened
from ogive.readers.protocols import Selection, Task
from ogive.readers.streams import OpenFile
from ogive.readers.text import endings
from ogive.readers.text.rows import QuoteSightings, Row
from ogive.readers.text.scanner import Scanner, Span

_BLANK = b",;|\t \r\n"


class SpanCutter:
    """For a file whose text has been read up to `first_line`, where its `first_rows` start.

    `read_again` gives the tasks for the rows above a line, or None if the file is read only once.
    """

    def __init__(
        self,
        file: OpenFile,
        scanner: Scanner,
        first_line: int,
        first_rows: list[Row],
        read_again: Callable[[int, Selection], Iterable[Task] | None],
    ) -> None:
        self._file = file
        self._scanner = scanner
        self._dialect = scanner.dialect
        self._layout = scanner.layout
        self._first_line = first_line
        self._first_rows = first_rows
        self._read_again = read_again
        self._stray_quotes = 0

    def spans(self, stop_line: int | None = None) -> Iterator[tuple[Span, int]]:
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
        content = _content_size(buffer[:size], options.sizes.ending_bytes)
        above = max(content - options.sizes.ending_bytes, 0)
        start, start_line, earlier = self._whole_rows(buffer, above, line)
        _, next_line, quotes = self._whole_rows(buffer[start:], size - start, start_line, True)
        self._check_quotes_closed(quotes, next_line, is_unfinished)
        span = Span(buffer, size, line, self._quote_notes(earlier) + self._quote_notes(quotes))
        found, _ = _core.split_rows(
            buffer[start:size], self._dialect, start_line, content - start + 1
        )
        every = [Row(own, fields, start + end, after) for own, fields, end, after in found]
        # Where each row starts.
        starts = dict(
            zip((row.line for row in every), [start, *(row.end for row in every)], strict=False)
        )
        if stop_line is not None:
            return span._replace(size=starts[stop_line])
        rows = [row for row in every if not row.is_blank]

        def rows_above(line: int, names: list[str]) -> Iterable[Task] | None:
            return self._tasks_above(span._replace(size=starts[line]), line, names)

        if not options.keep_extra_rows:
            ending = endings.find_ending(
                rows, self._first_rows, self._layout, rows_above, is_unfinished
            )
            span = span._replace(notes=span.notes + ending.notes)
            if ending.line is not None:
                return span._replace(size=starts[ending.line])
        if is_unfinished and rows and rows[-1] is every[-1]:
            self._check_not_cut_off(rows)
        return span

    def _tasks_above(self, last: Span, line: int, names: list[str]) -> Iterable[Task] | None:
        selection = Selection(names, takes_tallies=True)
        if last.line == self._first_line:
            return [Task(functools.partial(self._scanner.inferring().read, last, selection))]
        return self._read_again(line, selection)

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


def _content_size(data: Array, usual_tail: int) -> int:
    """Up to the rows of bare separators, of which a spreadsheet may leave thousands."""
    if data[-usual_tail:].tobytes().strip(_BLANK):
        return data.size
    return len(data.tobytes().rstrip(_BLANK))
