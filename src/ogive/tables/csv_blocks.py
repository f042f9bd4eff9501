"""Cuts a stream of delimited text into blocks of whole rows, which can be parsed apart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

Bytes: TypeAlias = bytes | bytearray

BLOCK_BYTES = 1 << 22
MAX_ROW_BYTES = 1 << 26
_LONG_HEX = re.compile(rb"0[xX][0-9a-fA-F]{16}")
_QUOTE = ord('"')
_LINE_END = re.compile(rb"\r\n?|\n")


def quoted_spans(data: Bytes, delimiter: bytes) -> np.ndarray:
    """The positions at which quoted stretches start and stop, in turn. `data` starts a row.

    A quote opens only at the start of a field, as in Arrow's parser: in `5'10"` it is a letter.
    """
    if b'"' not in data:
        return np.empty(0, np.intp)
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == _QUOTE)
    # If every other quote starts a field or doubles the one before, they simply alternate.
    may_precede = np.zeros(256, bool)
    may_precede[list(delimiter + b'\r\n"')] = True
    opening = quotes[::2]
    if may_precede[text[opening[opening > 0] - 1]].all():
        return quotes
    field = re.compile(rb'(?<![^%s\r\n])"[^"]*(?:""[^"]*)*("?)' % re.escape(delimiter))
    spans: list[int] = []
    for match in field.finditer(data):
        spans += [match.start(), match.start(1)] if match[1] else [match.start()]
    return np.array(spans, np.intp)


def count_lines(data: Bytes) -> int:
    """How many line ends there are, of a file that uses one kind."""
    end = ord("\n" if b"\n" in data else "\r")
    return sum(int(np.count_nonzero(part == end)) for _, part in _parts(data))


def has_long_hex(data: Bytes) -> bool:
    """Whether there is a 64-bit hexadecimal number. A plain search takes as long as parsing."""
    text = np.frombuffer(data, np.uint8)
    for mark in filter(data.__contains__, b"xX"):
        for start, part in _parts(data):
            before = np.flatnonzero(part == mark) + (start - 1)
            if any(_LONG_HEX.match(data, at) for at in before[text[before] == ord("0")].tolist()):
                return True
    return False


def _parts(data: Bytes) -> Iterator[tuple[int, np.ndarray]]:
    """The bytes in runs short enough for their temporaries to stay in cache."""
    text, step = np.frombuffer(data, np.uint8), 1 << 20
    return ((start, text[start : start + step]) for start in range(0, text.size, step))


def first_row_end(data: Bytes, delimiter: bytes) -> int:
    """Where the second row of a block starts."""
    spans = quoted_spans(data, delimiter)
    for line_end in _LINE_END.finditer(data):
        if np.searchsorted(spans, line_end.start()) % 2 == 0:
            return line_end.end()
    return len(data)


def _last_row_end(data: Bytes, spans: np.ndarray) -> int:
    """Where the last whole row ends; 0 if there is none."""
    # A final carriage return may be half of a line end.
    stop = len(data) - data.endswith(b"\r")
    while True:
        feed = data.rfind(b"\n", 0, stop)
        end = max(feed, data.rfind(b"\r", feed + 1, stop))
        before = int(np.searchsorted(spans, end))
        if end < 0 or before % 2 == 0:
            return end + 1
        stop = int(spans[before - 1])


def row_blocks(start: bytes, stream: Any, delimiter: bytes) -> Iterator[Bytes]:
    """Blocks of whole rows from `start` and the rest of the stream, fixed by the bytes alone."""
    rest: Bytes = start
    while True:
        # One buffer, cut in place: copies of this size cost a page fault for every page.
        block = bytearray(len(rest) + max(BLOCK_BYTES, len(rest)))
        block[: len(rest)] = rest
        more = stream.readinto(memoryview(block)[len(rest) :])
        if not more:
            break
        del block[len(rest) + more :]
        end = _last_row_end(block, quoted_spans(block, delimiter))
        rest = block[end:]
        del block[end:]
        if block:
            yield block
        if len(rest) > MAX_ROW_BYTES:
            raise ValueError(
                f"a row is longer than {MAX_ROW_BYTES >> 20} MiB, or a quote is never closed"
            )
    spans = quoted_spans(rest, delimiter)
    if spans.size % 2:
        opened = rest[spans[-1] :][:40].decode(errors="replace")
        raise ValueError(f"the file ends inside the quoted field that starts {opened!r}")
    if rest:
        yield rest
