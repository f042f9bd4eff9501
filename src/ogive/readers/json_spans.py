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
_COMMENTS = rb"(?s)(?:\s*+(?:(?:```|//|#|--)[^\n]*+\n|/\*(?>.*?\*/)))*+"
_CLOSING_FENCE = rb"\n```\s*\Z"
_CAUSES = {
    (b"//", b"/*", b"#"): "a comment",
    (b"'",): "a single quote, where JSON has double ones",
    (b"]", b"}"): "a comma too many, or a bracket that does not match",
}
_SPACES = re.compile(rb"(?:[ \t\r\n\0]|\xef\xbb\xbf)*")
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

    def is_at_end(self) -> bool:
        return self.peek(_LOOKAHEAD).strip(b" \t\r\n\0") in (b"", b"```")

    def refusal(self) -> OgiveValueError:
        rest = self.peek(_LOOKAHEAD)
        return syntax_error(self.line, rest, is_cut=not rest)

    def records(self, size: int) -> Iterator[JsonSpan]:
        """All that is left, as values that follow each other."""
        wanted = size
        while True:
            window = self.stream.window(wanted)
            end = _end_of_data(window) if window.is_last else _last_record_end(window)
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
            if is_closed and _ends_in_comma(span.data, has_items):
                raise self.refusal()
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


def _ends_in_comma(items: Array, follows_comma: bool) -> bool:
    last = items[-_SEARCHED_BYTES:].tobytes().rstrip()
    return last.endswith(b",") or (follows_comma and _SPACES.fullmatch(items.data) is not None)


def _end_of_data(window: Window) -> int:
    """Before any padding, and any fence that closes a block of code."""
    size = window.unpadded().size
    start = max(size - _LOOKAHEAD, 0)
    fence = re.search(_CLOSING_FENCE, window.buffer[start:size].tobytes())
    return size if fence is None else start + fence.start()


def comments_size(data: bytes) -> int:
    """Of the comments, and any opening fence, at the start."""
    found = re.match(_COMMENTS, data)
    return 0 if found is None else found.end()


def syntax_error(line: int, rest: bytes, is_cut: bool) -> OgiveValueError:
    """`rest` starts at the fault."""
    if is_cut:
        return OgiveValueError(f"the JSON is cut short on line {line}")
    shown = rest.decode(errors="replace")[:20].partition("\n")[0]
    cause = next((each for starts, each in _CAUSES.items() if rest.startswith(starts)), None)
    return OgiveValueError(
        f"the JSON is not valid on line {line}: it has {cause or repr(shown)} there"
    )


def first_value_size(data: bytes) -> int:
    """Of the object or array at the start; 0 if it is not whole."""
    return _core.find_whole_values(np.frombuffer(data, np.uint8), False, True)[0]


def decoded(data: bytes, line: int) -> Any:
    try:
        return json.loads(data.rstrip(b" \t\r\n\0").removesuffix(b"\n```").decode(), strict=False)
    except json.JSONDecodeError as error:
        is_cut = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
        rest = error.doc[error.pos : error.pos + _LOOKAHEAD].encode()
        raise syntax_error(line + error.lineno - 1, rest, is_cut) from None
    except RecursionError:
        raise OgiveValueError(TOO_DEEP.format(line)) from None
    except ValueError:  # Python's limit on the digits of an integer
        raise OgiveValueError(f"the JSON has too long an integer, from line {line} on") from None
