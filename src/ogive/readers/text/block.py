"""One block of rows. Arrow parses it and infers its types, so no sample decides for the rest."""

from __future__ import annotations

import contextlib
import csv
import functools
import io
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ogive._support.notes import Note
from ogive.arrays import arrow, kernels
from ogive.arrays.counting import read_block
from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.sources import ArraySource
from ogive.readers import parts, strings
from ogive.readers.arrow_columns import arrow_cells, arrow_text
from ogive.readers.batches import ColumnBatch, RowBatch, Text
from ogive.readers.encoding import decoded
from ogive.readers.infer import dates, spellings
from ogive.readers.infer.votes import Example, Remark, votes_of_part
from ogive.readers.options import DATE_ORDERS, SPACES, WIDE_SPACES, ReadOptions
from ogive.readers.protocols import Selection
from ogive.readers.text import blocks
from ogive.readers.text.blocks import Bytes
from ogive.readers.text.layout import Layout
from ogive.readers.text.rows import Row, split_rows

_AS_TEXT = pa.dictionary(pa.int32(), pa.string())
_IN_UTC = frozenset(Remark(order, dates.IN_UTC) for order in DATE_ORDERS)
_BARE_SEPARATORS = Note(
    "bare_separators", "Rows of nothing but separators were skipped, and not counted as missing"
)


class Dialect(NamedTuple):
    delimiter: str
    layout: Layout
    options: ReadOptions
    has_padded_quotes: bool = False

    @property
    def before_quotes(self) -> bytes:
        """The bytes after which a quote opens a field."""
        found = self.delimiter.encode()
        if self.has_padded_quotes:
            found += b" "
        if self.delimiter.startswith(" "):
            found += b"\t"
        return found


class Block:
    """Whole rows, as bytes that start on some line."""

    def __init__(self, dialect: Dialect, data: Bytes, line: int) -> None:
        self._dialect = dialect
        self._data = data
        self._line = line
        self._delimiter = dialect.delimiter
        self._lines: list[int] | Array | None = None
        self._is_tidied = False
        self._size = 0
        self._skipped_lines: list[int] = []
        self.line_count = blocks.count_lines(data)
        self.notes: list[Note] = []

    def read(self, selection: Selection) -> list[RowBatch]:
        parsed = self._parsed(selection.needed, {})
        columns = {name: self._interpreted(each) for name, each in self._corrected(parsed).items()}
        batch = selection.batch(self._size, columns)
        if selection.by is not None and not strings.is_text(parsed[selection.by].type):
            # A group's label depends on its spelling.
            keys = self._parse([selection.by], {selection.by: _AS_TEXT})[selection.by]
            batch = batch._replace(keys=self._interpreted(keys))
        return [batch._replace(notes=tuple(self.notes), skipped_lines=tuple(self._skipped_lines))]

    def read_whole_rows(self, names: Sequence[str]) -> list[RowBatch]:
        from ogive.readers.carried import CarriedText

        (batch,) = self.read(Selection(names))
        others = [name for name in self._dialect.layout.names if name not in batch.columns]
        if not others:
            return [batch]
        written = self._parsed(others, dict.fromkeys(others, pa.string()), null_text=False)
        untyped = {name: CarriedText(written[name]) for name in others}
        return [batch._replace(untyped=untyped, notes=tuple(self.notes))]

    def _interpreted(self, column: pa.ChunkedArray) -> ColumnBatch:
        if column.null_count == self._size:
            return spellings.no_values(self._size)
        if pa.types.is_dictionary(column.type) or pa.types.is_string(column.type):
            text = arrow_text(column)._replace(is_distinct=True)
            found = spellings.interpret(text, self._dialect.options, self._line_of)
        else:
            found = self._as_parsed(column)
        if found.votes is None or self._dialect.delimiter != ";":
            return found
        return found._replace(votes=found.votes._replace(has_semicolons=True))

    def _as_parsed(self, column: pa.ChunkedArray) -> ColumnBatch:
        cells = arrow_cells(column)
        assert not isinstance(cells, Text)
        values, present = cells.read(0, self._size)
        part = parts.PARSED[parts.TYPE_OF_KIND[values.dtype.kind]]
        row = 0 if present is None else int(present.argmax())
        first = Example(self._line_of(row), str(values[row]))
        votes = votes_of_part(part, self._size - column.null_count, first)
        if values.dtype.kind == "M" and getattr(column.type, "tz", None):
            votes = votes._replace(remarks=_IN_UTC)
        absent = None if present is None else ~present
        return ColumnBatch({part: ArraySource(values, absent)}, votes)

    def _corrected(self, columns: dict[str, Any]) -> dict[str, Any]:
        """The columns in better types, where Arrow's own guesses would mislead."""
        misread = [name for name, column in columns.items() if self._needs_text(column)]
        if misread:
            columns = columns | self._parse(misread, dict.fromkeys(misread, _AS_TEXT))
        for name, column in columns.items():
            with contextlib.suppress(pa.ArrowInvalid):
                # Arrow takes any fraction of a second for nanoseconds, which end in the year 2262.
                if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
                    columns[name] = strings.cast(column, pa.timestamp("us", column.type.tz))
        return columns

    def _needs_text(self, column: Any) -> bool:
        kind = column.type
        options = self._dialect.options
        pattern = options.date_pattern or ""
        if options.missing and not isinstance(cells := arrow_cells(column), Text):
            values, present = cells.read(0, cells.size)
            if options.missing.among(values if present is None else values[present]).any():
                return True
        if pa.types.is_integer(kind):
            return bool(re.fullmatch("(%[a-zA-Z]){2,}", pattern)) or self._may_have_wrapped(column)
        if not pa.types.is_floating(kind):
            # 12:30 may be a time of day, or minutes and seconds.
            return bool(pa.types.is_time(kind) or (pattern and pa.types.is_temporal(kind)))
        values = _values(column)
        # From 2**63 up, Arrow makes floats of integers.
        if options.decimal == "," or 2.0**63 <= kernels.extremes(values)[1] <= 2.0**64:
            return True
        is_unsure = options.decimal is None and self._dialect.delimiter != ","
        return is_unsure and _may_be_thousands(values) and self._has_three_decimals

    def _may_have_wrapped(self, column: Any) -> bool:
        """Arrow reads a hexadecimal number from 2**63 up as a negative one."""
        least = _least_stored(column)
        is_suspect = least < -(2**32) or (least < 0 and self._has_hex_ones)
        return is_suspect and self._has_long_hex

    @functools.cached_property
    def _has_hex_ones(self) -> bool:
        return blocks.has_hex_ones(self._data)

    @functools.cached_property
    def _has_long_hex(self) -> bool:
        marks = filter(self._data.__contains__, (b"x", b"X"))
        return any(re.search(mark + rb"[0-9a-fA-F]{16}", self._data) for mark in marks)

    @functools.cached_property
    def _has_three_decimals(self) -> bool:
        return bool(re.search(rb"\.\d{3}(?!\d)", self._data)) or b"inf" in self._data.lower()

    def _line_of(self, row: int) -> int:
        if self._lines is None:
            is_first = row == 0 and self._data[:1] not in b"\r\n"
            if is_first or (self._size == self.line_count and self._data[-1:] in b"\r\n"):
                return self._line + row
            keeps_empty = self._dialect.layout.width == 1
            self._lines = self._line + blocks.row_lines(
                self._data, self._delimiter.encode(), keeps_empty
            )
        return int(self._lines[min(row, len(self._lines) - 1)])

    def _parsed(
        self, names: list[str], types: dict[str, Any], null_text: bool = True
    ) -> dict[str, Any]:
        """By Arrow alone if the block is tidy, and otherwise after Python has rewritten it."""
        is_plain = self._delimiter not in (SPACES, WIDE_SPACES)
        if not self._is_tidied and is_plain and not self._dialect.has_padded_quotes:
            with contextlib.suppress(pa.ArrowInvalid):
                spare = self._spare_names()
                columns = self._parse(names + spare, types, null_text)
                if self._is_tidy(columns, spare, null_text):
                    return columns
        if not self._is_tidied:
            self._tidy()
        return self._parse(names, types, null_text)

    def _is_tidy(self, columns: dict[str, Any], spare: list[str], null_text: bool) -> bool:
        for column in columns.values():
            if strings.is_text(column.type):
                for part in column.chunks:
                    getattr(part, "dictionary", part).validate(full=True)  # raises unless UTF-8
        if null_text and any(columns[name].null_count < self._size for name in spare):
            return False
        # A row of bare separators leaves a null in every column.
        may_have_blanks = self._dialect.layout.width > 1 and all(
            c.null_count for c in columns.values()
        )
        return not (may_have_blanks and blocks.has_blank_row(self._data, self._delimiter.encode()))

    def _spare_names(self) -> list[str]:
        layout = self._dialect.layout
        return [f" {place}" for place in range(layout.width - len(layout.names))]

    def _parse(
        self, names: list[str], types: dict[str, Any], null_text: bool = True
    ) -> dict[str, Any]:
        if not self._data:
            return {name: pa.chunked_array([], types.get(name, pa.null())) for name in names}
        layout, spare = self._dialect.layout, [] if self._is_tidied else self._spare_names()
        fields = spare[: layout.first] + layout.names + spare[layout.first :]
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=len(self._data) + 1, column_names=fields
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self._delimiter,
            newlines_in_values=True,
            # In a file of one column, an empty line is that column's empty cell.
            ignore_empty_lines=len(fields) > 1,
        )
        converting = arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            null_values=[*spellings.MISSING, *self._dialect.options.missing.words],
            true_values=["true", "True", "TRUE"],
            false_values=["false", "False", "FALSE"],
            strings_can_be_null=null_text,
            include_columns=names,
            auto_dict_encode=True,
            auto_dict_max_cardinality=2**30,
        )
        source = pa.BufferReader(pa.py_buffer(self._data))
        with _with_pythons_signal_handlers():
            table = arrow_csv.read_csv(source, reading, parsing, converting)
        self._size = table.num_rows
        return dict(zip(names, table.columns, strict=True))

    def _tidy(self) -> None:
        """Write the rows again as plain CSV, with just the columns, and keep their lines."""
        text, notes = decoded(self._data, self._dialect.options.encoding)
        self.notes += notes
        rows = split_rows(text, self._delimiter, self._line)
        kept = [row for row in map(self._fitted, rows) if row]
        written = io.StringIO()
        csv.writer(written).writerows(row.fields for row in kept)
        self._data = written.getvalue().encode(errors="replace")
        self._delimiter = ","
        self._lines = [row.line for row in kept]
        self._is_tidied = True
        self._size = 0

    def _fitted(self, row: Row) -> Row | None:
        layout = self._dialect.layout
        fields = row.fields
        if layout.width > 1 and row.is_blank:
            if len(fields) < layout.stop:
                return None
            if not layout.has_lone_column:
                if _BARE_SEPARATORS not in self.notes:
                    self.notes.append(_BARE_SEPARATORS)
                return None
        outside = Row(row.line, fields[: layout.first] + fields[layout.stop :])
        if len(fields) >= layout.stop and outside.is_blank:
            return Row(row.line, fields[layout.first : layout.stop])
        if layout.is_bad(row, self._dialect.options.skip_bad_rows):
            self._skipped_lines.append(row.line)
        return None


def _values(column: Any) -> Array:
    return read_block(arrow.ArrowSource(column, FLOAT64), None, 0, len(column))[0]


def _least_stored(column: Any) -> float:
    """Whatever stands in the place of nulls is included, which costs at most a second parse."""
    return min(
        (kernels.extremes(strings.numbers_of(part))[0] for part in column.chunks if len(part)),
        default=0,
    )


def _may_be_thousands(values: Array) -> bool:
    """Whether these could all have been written as 1.200 is."""
    sizes = np.abs(values[np.isfinite(values)])
    if not ((sizes < 1000) & ((sizes >= 1) | (sizes == 0))).all():
        return False
    return bool((np.abs(sizes * 1000 - np.rint(sizes * 1000)) < 1e-6).all())


@contextlib.contextmanager
def _with_pythons_signal_handlers() -> Iterator[None]:
    """On the main thread Arrow puts in its own, which lose a Ctrl-C that comes as it finishes."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pa.enable_signal_handlers(False)
    try:
        yield
    finally:
        pa.enable_signal_handlers(True)
