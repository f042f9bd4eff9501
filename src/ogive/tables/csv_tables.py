"""CSV files. Arrow parses each block and infers its types, so no sample decides for the rest."""

from __future__ import annotations

import codecs
import contextlib
import csv
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv as arrow_csv

from ogive.tables import csv_cells, csv_header
from ogive.tables.arrow_tables import arrow_chunk
from ogive.tables.csv_blocks import Bytes, count_lines, first_row_end, has_long_hex, row_blocks
from ogive.tables.pieces import Chunk, Piece, Rows, Table, Text, unique_names, with_weights

_SNIFF_BYTES = 1 << 16


def open_csv(stream: Any, position: Callable[[], int]) -> Table:
    """Delimited UTF-8 text. `position` says how far into its file the reader is."""
    sniffed = stream.read(_SNIFF_BYTES).removeprefix(codecs.BOM_UTF8)
    csv_header.check_encoding(sniffed)
    start = sniffed.lstrip(b"\r\n")
    delimiter = csv_header.find_delimiter(start)
    blocks = row_blocks(start, stream, delimiter)
    first = next(blocks)
    header_end = first_row_end(first, delimiter)
    given, is_header, notes = csv_header.read_header(first[:header_end], delimiter)
    held, body_start = unique_names(given), header_end if is_header else 0
    first_line = 1 + count_lines(sniffed[: len(sniffed) - len(start)] + first[:body_start])
    first = first[body_start:]
    notes += csv_header.doubts_about_points(first, delimiter, held)

    def each_block() -> Iterator[tuple[_Block, int]]:
        done, line = 0, first_line
        for data in itertools.chain([first], blocks):
            now = position()
            yield _Block(data, line, delimiter, held), now - done
            done, line = now, line + count_lines(data)

    def pieces(names: list[str], weights: str | None) -> Iterator[Piece]:
        return (Piece(functools.partial(b.read, names, weights), size) for b, size in each_block())

    def rows(names: list[str]) -> Iterator[Rows]:
        return (Rows(functools.partial(b.read_rows, names), size) for b, size in each_block())

    return Table(held, pieces, tuple(notes), rows, is_text=True)


class _Block(NamedTuple):
    """Whole rows, and the line that they start on."""

    data: Bytes
    line: int
    delimiter: bytes
    held: list[str]

    def read(self, names: list[str], weights: str | None) -> Iterator[Chunk]:
        wanted = with_weights(names, weights)
        columns = self._corrected(dict(zip(wanted, self._parse(wanted, {}), strict=True)))
        chunk = arrow_chunk(pa.table(list(columns.values()), wanted), wanted, names, weights)
        for name, cells in chunk.columns.items():
            if isinstance(cells, Text):
                chunk.columns[name] = cells._replace(stray=csv_cells.find_stray(columns[name]))
        yield chunk

    def read_rows(self, names: list[str]) -> Any:
        types = {name: pa.string() for name in self.held if name not in names}
        columns = dict(zip(self.held, self._parse(self.held, types, null_text=False), strict=True))
        for name in types:
            try:
                columns[name].validate(full=True)
            except pa.ArrowInvalid:
                raise ValueError(f"column {name!r} has text that is not UTF-8") from None
        for name in names:
            if pa.types.is_string(columns[name].type):
                columns[name] = self._parse([name], {})[0]  # with its missing cells as nulls
        return pa.table(columns | self._corrected({name: columns[name] for name in names}))

    def _corrected(self, columns: dict[str, Any]) -> dict[str, Any]:
        has_hex = has_long_hex(self.data)
        return {
            name: csv_cells.corrected(column, functools.partial(self._reparse, name), has_hex)
            for name, column in columns.items()
        }

    def _reparse(self, name: str, kind: Any) -> Any:
        return self._parse([name], {name: kind})[0]

    def _parse(self, names: list[str], types: dict[str, Any], null_text: bool = True) -> list[Any]:
        if not self.data:
            return [pa.chunked_array([], types.get(name, pa.null())) for name in names]
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=len(self.data) + 1, column_names=self.held
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.delimiter.decode(),
            newlines_in_values=True,
            # In a file of one column, an empty line is that column's empty cell.
            ignore_empty_lines=len(self.held) > 1,
        )
        converting = arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            null_values=csv_cells.MISSING,
            true_values=["true", "True", "TRUE"],
            false_values=["false", "False", "FALSE"],
            strings_can_be_null=null_text,
            include_columns=names,
        )

        def parse() -> list[Any]:
            source = pa.BufferReader(pa.py_buffer(self.data))
            return list(arrow_csv.read_csv(source, reading, parsing, converting).columns)

        try:
            return parse()
        except pa.ArrowInvalid as error:
            if "parse error" not in str(error):
                raise
        self._check_row_lengths()
        parsing.invalid_row_handler = lambda row: "error" if row.text.strip() else "skip"
        return parse()

    def _check_row_lengths(self) -> None:
        """Name the line that Arrow stumbled on; it counts only rows, and only within its block."""
        rows: Any = csv_header.split_rows(self.data.decode("latin-1"), self.delimiter)
        line, expected = self.line, len(self.held)
        with contextlib.suppress(csv.Error):
            for row in rows:
                if len(row) != expected and (len(row) > 1 or "".join(row).strip()):
                    fields = f"{len(row)} field{'s' * (len(row) != 1)}"
                    raise ValueError(f"line {line} has {fields}, but the first has {expected}")
                line = self.line + rows.line_num
