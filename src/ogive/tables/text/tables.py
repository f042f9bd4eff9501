"""Opens text as a table: delimited text itself, or rows that another reader has split."""

from __future__ import annotations

import codecs
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ogive._support.errors import OgiveValueError
from ogive.tables.options import NO_DELIMITER, SPACES, WIDE_SPACES, ReadOptions
from ogive.tables.pieces import Keys, Piece, Rows, Table
from ogive.tables.text import blocks
from ogive.tables.text.block import Block, Dialect
from ogive.tables.text.delimiters import find_delimiter, first_rows, without_hint
from ogive.tables.text.encoding import decoded
from ogive.tables.text.layout import Layout, find_layout
from ogive.tables.text.rows import Row, split_rows

_SNIFF_BYTES, _SNIFF_LINES, _WIDE_SNIFF_BYTES = 1 << 16, 20, 1 << 21
_CELLS_IN_A_BLOCK = 1 << 19
_TOTAL = re.compile(r"\W*(grand |sub)?(totals?|sum)\W*", re.IGNORECASE)


def _as_table(layout: Layout, each_block: Iterator[tuple[Block, int]]) -> Table:
    def pieces(names: list[str], keys: Keys) -> Iterator[Piece]:
        return (Piece(functools.partial(b.read, names, keys), size) for b, size in each_block)

    def rows(names: list[str]) -> Iterator[Rows]:
        return (Rows(functools.partial(b.read_rows, names), size) for b, size in each_block)

    return Table(layout.names, pieces, tuple(layout.notes), rows, is_text=True)


def _read_start(stream: Any, lines: int) -> tuple[bytes, bool]:
    """Enough lines to judge by, and whether that is the whole stream."""
    start = b""
    while more := stream.read(max(_SNIFF_BYTES, len(start))):
        start += more
        found = blocks.count_lines(start) - lines - start.count(b"\n#")
        if found >= _SNIFF_LINES or (found >= 3 and len(start) >= _WIDE_SNIFF_BYTES):
            return start, False
        if len(start) > blocks.MAX_ROW_BYTES:
            blocks.check_row_size(0 if blocks.count_lines(start) else len(start))
            return start, False
    return start, True


def _from_line(data: bytes, skipped: int) -> bytes:
    ends = itertools.islice(re.finditer(rb"\r\n?|\n", data), skipped - 1, None) if skipped else None
    return data if ends is None else data[next((end.end() for end in ends), len(data)) :]


def _total_note(row: Row) -> list[str]:
    word = next((field for field in row.fields if field.strip()), "")
    if len(row.fields) > 1 and _TOTAL.fullmatch(word):
        return [
            f"Line {row.line} starts with {word.strip()[:20]!r}, but was read as a row of data."
        ]
    return []


def open_csv(stream: Any, position: Callable[[], int], options: ReadOptions) -> Table:
    """Delimited UTF-8 text. `position` says how far into its file the reader is."""
    above = 0 if isinstance(options.header, bool) else max((options.header or 0) - 1, 0)
    start, is_whole = _read_start(stream, above)
    start = start.removeprefix(codecs.BOM_UTF8)
    hint = without_hint(start[:64].decode("latin-1"))[1]
    start = _from_line(start, above)
    sample = start if is_whole else start[: max(start.rfind(b"\n"), start.rfind(b"\r")) + 1]
    text, notes = decoded(sample, options.encoding)
    text = without_hint(text)[0]
    if is_whole and not above and not text.strip(",;| \t\r\n"):
        raise OgiveValueError("the file is empty")
    delimiter = options.delimiter or (hint if hint and hint.isascii() else None)
    if delimiter is None:
        delimiter, is_unsure = find_delimiter(text, is_whole, options.decimal)
        how = "as one column" if delimiter == NO_DELIMITER else f"as split by {delimiter!r}"
        if is_unsure:
            notes.append(f"The file was read {how}; --delimiter can name another, or none.")
    rows = [Row(row.line + above, row.fields) for row in first_rows(text, delimiter, is_whole)]
    layout = find_layout(rows, options.header, delimiter in (SPACES, WIDE_SPACES))
    layout.notes[:0] = notes
    line = rows[0].line
    if layout.body:
        # The line after the row above, or the empty cells of a lone column would be lost.
        last = rows[layout.body - 1]
        line = last.line + 1 + sum(len(re.findall(r"\r\n?|\n", field)) for field in last.fields)
    is_padded = bool(re.search(f'(?:^|[{re.escape(delimiter)}\r\n]) +"', text))
    dialect = Dialect(delimiter, layout, options, is_padded)
    opens_quotes = delimiter.encode()
    if is_padded:
        opens_quotes += b" "
    if delimiter.startswith(" "):
        opens_quotes += b"\t"

    def each_block(line: int) -> Iterator[tuple[Block, int]]:
        every, done = (
            blocks.row_blocks(_from_line(start, line - 1 - above), stream, opens_quotes),
            0,
        )
        for data in itertools.chain([next(every, b"")], every):
            block, now = Block(dialect, data, line), position()
            lines = block.line_count
            tail = bytes(data[-4096:])
            final = tail.rstrip(b"\r\n" + opens_quotes).splitlines()[-1:]
            after = blocks.count_lines(tail[len(tail.rstrip(b"\r\n" + opens_quotes)) :])
            for row in split_rows(
                b"".join(final).decode("latin-1"), delimiter, line + lines - after
            ):
                block.notes += _total_note(row)
            yield block, now - done
            done, line = now, line + lines

    return _as_table(layout, each_block(line))


def open_rows(layout: Layout, rows: Iterable[Row], options: ReadOptions, size: int) -> Table:
    """Rows whose fields are the layout's, from a file of `size` bytes."""

    def each_block() -> Iterator[tuple[Block, int]]:
        left, step, progress = iter(rows), _CELLS_IN_A_BLOCK // layout.width + 1, size
        while True:
            some = list(itertools.islice(left, step))
            block = Block(Dialect(",", layout, options), b"", 1, some)
            block.notes += _total_note(some[-1]) if some else []
            yield block, progress if len(some) < step else 0
            if len(some) < step:
                return

    return _as_table(layout, each_block())


def number_text(value: float, options: ReadOptions) -> str:
    """A number that a file held as such, written so that it cannot be read as thousands."""
    text = repr(value)
    is_exposed = options.decimal == "," or text[-4:-3] == "."
    return f"{text}e0" if is_exposed and "." in text and "e" not in text else text
