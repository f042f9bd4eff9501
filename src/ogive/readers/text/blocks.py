"""Cuts a stream of delimited text into blocks of whole rows, which can be parsed apart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.readers.options import MAX_ROW_BYTES
from ogive.readers.streams import Readable

Bytes: TypeAlias = bytes | bytearray

_QUOTE = ord('"')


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
    """How many line ends there are, of any kind."""
    text = np.frombuffer(data, np.uint8)
    feeds = sum(int(np.count_nonzero(part == ord("\n"))) for _, part in _parts(data))
    if b"\r" not in data:
        return feeds
    returns = np.flatnonzero(text == ord("\r"))
    return feeds + int(np.count_nonzero(text.take(returns + 1, mode="clip") != ord("\n")))


def has_hex_ones(data: Bytes) -> bool:
    """Whether there may be eight Fs in a row, as in any hexadecimal that wraps to above -2**32."""
    words = np.frombuffer(data, np.uint32, len(data) // 4)
    parts = (words[start : start + (1 << 16)] for start in range(0, words.size, 1 << 16))
    return any(((part | 0x20202020) == 0x66666666).any() for part in parts)


def _parts(data: Bytes) -> Iterator[tuple[int, np.ndarray]]:
    """The bytes in runs short enough for their temporaries to stay in cache."""
    text, step = np.frombuffer(data, np.uint8), 1 << 20
    return ((start, text[start : start + step]) for start in range(0, text.size, step))


def row_lines(data: Bytes, delimiter: bytes, keeps_empty: bool) -> np.ndarray:
    """For each row that Arrow finds, how many lines come before it."""
    text = np.frombuffer(data, np.uint8)
    is_feed, is_return = text == ord("\n"), text == ord("\r")
    is_return[:-1] &= ~is_feed[1:]
    starts = np.append(0, np.flatnonzero(is_feed[:-1] | is_return[:-1]) + 1)
    is_row = np.searchsorted(quoted_spans(data, delimiter), starts) % 2 == 0
    return np.flatnonzero(is_row & (keeps_empty | ~np.isin(text[starts], list(b"\r\n"))))


def has_blank_row(data: Bytes, delimiter: bytes) -> bool:
    """Whether a line may be nothing but separators."""
    blank = rb'[ "]*+%s[ "%s]*+(?![^\r\n])' % ((re.escape(delimiter),) * 2)
    ends = [end for end in (b"\n", b"\r") if end in data]
    return bool(re.match(blank, data) or any(re.search(end + blank, data) for end in ends))


def check_row_size(size: int) -> None:
    if size > MAX_ROW_BYTES:
        raise OgiveValueError(
            f"a row is longer than {MAX_ROW_BYTES >> 20} MiB, or a quote is never closed"
        )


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


def row_blocks(start: bytes, stream: Readable, delimiter: bytes, size: int) -> Iterator[Bytes]:
    """Blocks of whole rows from `start` and the rest of the stream, fixed by the bytes alone."""
    rest: Bytes = start
    while True:
        # One buffer, cut in place: copies of this size cost a page fault for every page.
        block = bytearray(len(rest) + max(size, len(rest)))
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
        check_row_size(len(rest))
    spans = quoted_spans(rest, delimiter)
    if spans.size % 2:
        opened = rest[spans[-1] :][:40].decode(errors="replace")
        raise OgiveValueError(f"the file ends inside the quoted field that starts {opened!r}")
    if rest:
        yield rest
