"""Cuts a stream of JSON into spans of whole values. Only its brackets are looked at."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ogive import _core
from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.readers.options import MAX_NESTING
from ogive.readers.peeking import Peekable, Window, widened

STRING = rb'"(?:[^"\\]|\\.)*+"'
TOO_DEEP = f"on line {{}} the JSON is nested more than {MAX_NESTING} deep, which is the limit"
_SPACES = re.compile(rb"(?:[ \t\r\n]|\xef\xbb\xbf)*")
# With no comma between them, these braces can only be between two records.
_BETWEEN_LINES = re.compile(rb".*\}\r?\n(?=\{)", re.DOTALL)
_SEARCHED_BYTES = 1 << 16
_LOOKAHEAD = 4096


class JsonSpan(NamedTuple):
    """Whole values that start on some line. If they `are_items`, a comma follows each.

    The exception is the last item of a span that `ends_array`.
    """

    data: Array
    line: int
    are_items: bool = False
    ends_array: bool = False


class JsonCursor:
    """A place in a stream of JSON, and its line."""

    def __init__(self, stream: Peekable) -> None:
        self.stream = stream
        self.line = 1

    def skip(self, size: int) -> bytes:
        data = self.stream.read(size)
        self.line += data.count(b"\n")
        return data

    def peek(self, size: int = 1) -> bytes:
        """What follows any white space, which is skipped."""
        while (spaces := _SPACES.match(self.stream.peek(_LOOKAHEAD))) and spaces.end():
            self.skip(spaces.end())
        return self.stream.peek(size)

    def take(self, mark: bytes) -> bool:
        return self.peek() == mark and bool(self.skip(1))

    def refusal(self) -> OgiveValueError:
        is_cut = not self.peek()
        return syntax_error(self.line, is_cut)

    def records(self, size: int) -> Iterator[JsonSpan]:
        """All that is left, as values that follow each other."""
        wanted = size
        while True:
            window = self.stream.window(wanted)
            end = window.size if window.is_last else _last_record_end(window)
            span = self._span(window, end)
            if end or window.is_last:
                yield span
            if window.is_last:
                return
            wanted = size if end else widened(wanted, self.line)

    def items(self, size: int, closer: bytes = b"]") -> Iterator[JsonSpan]:
        """From after an opening bracket or brace, to after the one that closes it."""
        wanted = size
        has_items = False
        while True:
            window = self.stream.window(wanted)
            end, is_closed = _core.find_whole_values(window.data, True, False)
            if window.is_last and not is_closed:
                yield self._span(window, window.size)._replace(are_items=True)
                raise self.refusal()
            span = self._span(window, end)._replace(are_items=True, ends_array=is_closed)
            if is_closed and has_items and _SPACES.fullmatch(span.data.data):
                raise self.refusal()  # a comma after the last
            if end or is_closed:
                yield span
                has_items = True
            if is_closed:
                if not self.take(closer):
                    raise self.refusal()
                return
            wanted = size if end else widened(wanted, self.line)

    def _span(self, window: Window, end: int) -> JsonSpan:
        self.stream.keep(window, end)
        span = JsonSpan(window.buffer[:end], self.line)
        self.line += _core.count_byte(span.data, ord("\n"))
        return span


def _last_record_end(window: Window) -> int:
    start = max(window.size - _SEARCHED_BYTES, 0)
    if found := _BETWEEN_LINES.match(window.data[start:].tobytes()):
        return start + found.end()
    end, is_closed = _core.find_whole_values(window.data, False, False)
    # The scanner will refuse a bracket that closes nothing.
    return end + 1 if is_closed else end


def syntax_error(line: int, is_cut: bool) -> OgiveValueError:
    cause = "is cut short" if is_cut else "is not valid"
    return OgiveValueError(f"the JSON {cause} on line {line}")


def first_value_size(data: bytes) -> int:
    """Of the object or array at the start; 0 if it is not whole."""
    return _core.find_whole_values(np.frombuffer(data, np.uint8), False, True)[0]


def decoded(data: bytes, line: int) -> Any:
    try:
        return json.loads(data.decode(), strict=False)
    except json.JSONDecodeError as error:
        is_cut = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
        raise syntax_error(line + error.lineno - 1, is_cut) from None
    except RecursionError:
        raise OgiveValueError(TOO_DEEP.format(line)) from None
    except ValueError:  # Python's limit on the digits of an integer
        raise OgiveValueError(f"the JSON has too long an integer, from line {line} on") from None
