"""CSV files. Arrow parses each block and infers its types, so no sample decides for the rest."""

from __future__ import annotations

import codecs
import contextlib
import csv
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from ogive.arrays import kernels
from ogive.tables.arrow_tables import arrow_cells, arrow_chunk
from ogive.tables.csv_blocks import Bytes, count_lines, first_row_end, row_blocks
from ogive.tables.pieces import Cells, Chunk, Piece, Table, Text, unique_names, with_weights

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "-nan", "<NA>"]
_NUMBER = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)\s*", re.I | re.A)
_SNIFF_BYTES = 1 << 16
_CELLS_TO_JUDGE = 32


def open_csv(stream: Any, position: Callable[[], int]) -> Table:
    """Delimited UTF-8 text. `position` says how far into its file the reader is."""
    start = stream.read(_SNIFF_BYTES).removeprefix(codecs.BOM_UTF8)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("the text is UTF-16; save it as UTF-8")
    if b"\0" in start:
        raise ValueError("this is not a CSV, Parquet, Arrow, .npy or .npz file")
    blank_lines = count_lines(start[: len(start) - len(start.lstrip(b"\r\n"))])
    start = start.lstrip(b"\r\n")
    if not start.strip():
        raise ValueError("the file is empty")
    delimiter = _find_delimiter(start)
    blocks = row_blocks(start, stream, delimiter)
    first = next(blocks)
    header_end = first_row_end(first, delimiter)
    header = _cells(first[:header_end], delimiter)
    notes: tuple[str, ...] = ()
    if _is_data(header):
        header, header_end = [""] * len(header), 0
        notes = ("The first row is all numbers, so it was read as data and not as a header.",)
    held = unique_names(header)
    bodies = itertools.chain([first[header_end:]], blocks)

    def pieces(names: list[str], weights: str | None) -> Iterator[Piece]:
        done, line = 0, 1 + blank_lines + count_lines(first[:header_end])
        for block in bodies:
            now = position()
            yield Piece(
                functools.partial(_parse, block, line, delimiter, held, names, weights), now - done
            )
            done, line = now, line + count_lines(block)

    return Table(held, pieces, notes)


def _find_delimiter(start: bytes) -> bytes:
    """A tab if the header has one outside quotes, or else the first of `,;|` that it has."""
    bare = re.split(rb"[\r\n]", re.sub(rb'"[^"]*"', b"", start), maxsplit=1)[0]
    return next((mark for mark in (b"\t", b",", b";", b"|") if mark in bare), b",")


def _cells(row: Bytes, delimiter: bytes) -> list[str]:
    try:
        return next(csv.reader(io.StringIO(row.decode(), newline=""), delimiter=delimiter.decode()))
    except UnicodeDecodeError as error:
        raise ValueError("the header is not UTF-8 text; save the file as UTF-8") from error
    except csv.Error as error:
        raise ValueError(f"the header cannot be read: {error}") from error


def _is_data(header: list[str]) -> bool:
    """Whether a first row holds only numbers, other than the 0, 1, 2... that pandas names with."""
    cells = [cell for cell in header if cell not in _MISSING]
    if len(header) > 1 and cells == [str(number) for number in range(len(cells))]:
        return False
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def _parse(
    block: Bytes,
    line: int,
    delimiter: bytes,
    held: list[str],
    names: list[str],
    weights: str | None,
) -> Iterator[Chunk]:
    wanted = with_weights(names, weights)
    if not block:
        yield arrow_chunk(pa.table([pa.nulls(0)] * len(wanted), wanted), wanted, names, weights)
        return

    def parse(columns: list[str], types: dict[str, Any]) -> Any:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(block)),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=held),
            # In a file of one column, an empty line is that column's empty cell.
            arrow_csv.ParseOptions(
                delimiter=delimiter.decode(),
                newlines_in_values=True,
                ignore_empty_lines=len(held) > 1,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                null_values=_MISSING,
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                strings_can_be_null=True,
                include_columns=columns,
            ),
        )

    try:
        table = parse(wanted, {})
    except pa.ArrowInvalid:
        _check_row_lengths(block, line, delimiter, len(held))
        raise
    columns = dict(zip(wanted, table.columns, strict=True))
    for name, column in columns.items():
        if pa.types.is_time(column.type):
            # 12:30 may be a time of day or minutes and seconds.
            columns[name] = parse([name], {name: pa.binary()}).column(0)
        elif pa.types.is_floating(column.type) and _may_be_whole(column):
            with contextlib.suppress(pa.ArrowInvalid):
                columns[name] = parse([name], {name: pa.uint64()}).column(0)
    chunk = arrow_chunk(pa.table(list(columns.values()), wanted), wanted, names, weights)
    for name, cells in chunk.columns.items():
        chunk.columns[name] = _with_stray(cells, columns[name])
    yield chunk


def _check_row_lengths(block: Bytes, line: int, delimiter: bytes, expected: int) -> None:
    """Name the line that Arrow stumbled on; it counts only rows, and only within its block."""
    rows = csv.reader(
        io.StringIO(block.decode("latin-1"), newline=""), delimiter=delimiter.decode()
    )
    before = 0
    with contextlib.suppress(csv.Error):
        for row in rows:
            if row and len(row) != expected:
                fields = f"{len(row)} field{'s' * (len(row) != 1)}"
                raise ValueError(f"line {line + before} has {fields}, but the first has {expected}")
            before = rows.line_num


def _may_be_whole(column: Any) -> bool:
    """Whether Arrow may have made floats of integers because they are too large for int64."""
    cells = arrow_cells(column)
    assert not isinstance(cells, Text)
    return kernels.extremes(cells.lanes(0, cells.size)[0])[1] >= 2.0**63


def _with_stray(cells: Cells, column: Any) -> Cells:
    """Mark text that starts out as mostly numbers with a cell that is not one, to tell the user."""
    if not isinstance(cells, Text):
        return cells
    first = [cell for cell in _decoded(column.slice(0, _CELLS_TO_JUDGE)) if cell is not None]
    if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in first) <= len(first):
        return cells
    for cell in _decoded(column):
        if cell is not None and not _NUMBER.fullmatch(cell):
            return cells._replace(stray=f"the value {cell[:40]!r} among its numbers")
    return cells


def _decoded(column: Any) -> Iterator[str | None]:
    for start in range(0, len(column), 1024):
        for chunk in column.slice(start, 1024).chunks:
            for cell in chunk.view(pa.binary()).to_pylist():
                yield None if cell is None else cell.decode(errors="replace")
