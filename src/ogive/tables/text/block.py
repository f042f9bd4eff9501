"""One block of rows. Arrow parses it and infers its types, so no sample decides for the rest."""

from __future__ import annotations

import contextlib
import csv
import functools
import io
import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ogive._support.errors import OgiveValueError
from ogive.arrays import arrow, kernels
from ogive.arrays.counting import read_block
from ogive.arrays.dtypes import FLOAT64, Array
from ogive.tables import strings
from ogive.tables.options import DATE_ORDERS, SPACES, WIDE_SPACES, ReadOptions
from ogive.tables.pieces import Cells, Chunk, Keys, Readings
from ogive.tables.text import blocks, cells
from ogive.tables.text.blocks import Bytes
from ogive.tables.text.encoding import decoded
from ogive.tables.text.evidence import Evidence, settle
from ogive.tables.text.layout import Layout
from ogive.tables.text.rows import Row, split_rows

_BARE_SEPARATORS = "Rows of nothing but separators were skipped, and not counted as missing."


class Dialect(NamedTuple):
    delimiter: str
    layout: Layout
    options: ReadOptions
    has_padded_quotes: bool = False


class Block:
    """Whole rows, as bytes that start on some line, or already split."""

    def __init__(
        self, dialect: Dialect, data: Bytes, line: int, rows: list[Row] | None = None
    ) -> None:
        self._dialect, self._data, self._line, self._rows = dialect, data, line, rows
        self._delimiter = dialect.delimiter
        self._lines: list[int] | Array | None = None
        self._is_tidied, self._size = False, 0
        self.line_count = blocks.count_lines(data)
        self.notes: list[str] = []
        self.bad_rows: list[int] = []

    def read(self, names: list[str], keys: Keys) -> Iterator[Chunk]:
        columns = self._parsed(keys.added_to(names), {})
        wanted = self._corrected(
            {name: columns[name] for name in Keys(keys.weights).added_to(names)}
        )
        found = {name: self._interpreted(column) for name, column in wanted.items()}
        weights = (
            None if keys.weights is None else self._weights(keys.weights, *found[keys.weights])
        )
        groups = None
        if keys.by is not None:
            column = columns[keys.by]
            as_text = (
                column if strings.is_text(column.type) else self._reparse(keys.by, cells.AS_TEXT)
            )
            groups = cells.tidy_text(as_text, self._dialect.options)
        read = {name: found[name][0] for name in names}
        evidence = {name: found[name][1] for name in names}
        yield Chunk(
            self._size, read, weights, tuple(self.notes), groups, evidence, tuple(self.bad_rows)
        )

    def read_rows(self, names: list[str]) -> tuple[Any, Chunk]:
        """The other columns as they were written, and the named ones as `read` gives them."""
        held, wanted = self._dialect.layout.names, set(names)
        others = [name for name in held if name not in wanted]
        (chunk,) = self.read(names, Keys())
        columns = (
            self._parsed(others, dict.fromkeys(others, pa.string()), null_text=False)
            if others
            else {}
        )
        table = pa.table([columns.get(name, pa.nulls(self._size)) for name in held], held)
        return table, chunk._replace(notes=tuple(self.notes))

    def _weights(self, name: str, read: Cells | Readings, evidence: Evidence) -> Cells:
        """Weights are needed at once, so this block's own cells must settle what they mean."""
        verdict = settle({name: evidence}, self._dialect.options)[name]
        if evidence.cells and (stray := evidence.strays.get(verdict.reading or "point")):
            raise OgiveValueError(f"column {name!r}: weights must be numbers, not {stray}")
        is_tied = evidence.taken.get("point") == evidence.taken.get("comma")
        doubt = evidence.doubts.get("point") if is_tied else None
        if doubt and ("," in doubt.text or verdict.reading == "comma"):
            raise OgiveValueError(
                f"column {name!r}: the weight {doubt} is ambiguous; pass --decimal"
            )
        return cells.under(read, verdict.reading)

    def _interpreted(self, column: Any) -> tuple[Cells | Readings, Evidence]:
        read, evidence = cells.interpret(column, self._dialect.options, self._line_of)
        evidence.has_semicolons = self._dialect.delimiter == ";"
        return read, evidence

    def _corrected(self, columns: dict[str, Any]) -> dict[str, Any]:
        """The columns in better types, where Arrow's own guesses would mislead."""
        misread = [name for name, column in columns.items() if self._needs_text(column)]
        if misread:
            columns = columns | self._parse(misread, dict.fromkeys(misread, cells.AS_TEXT))
        for name, column in columns.items():
            with contextlib.suppress(pa.ArrowInvalid):
                # Arrow takes any fraction of a second for nanoseconds, which end in the year 2262.
                if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
                    columns[name] = strings.cast(column, pa.timestamp("us", column.type.tz))
        return columns

    def _needs_text(self, column: Any) -> bool:
        kind, options = column.type, self._dialect.options
        pattern = "" if options.date_format in DATE_ORDERS else options.date_format or ""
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

    def _reparse(self, name: str, kind: Any) -> Any:
        return self._parse([name], {name: kind})[name]

    def _parsed(
        self, names: list[str], types: dict[str, Any], null_text: bool = True
    ) -> dict[str, Any]:
        """By Arrow alone if the block is tidy, and otherwise after Python has rewritten it."""
        is_plain = self._rows is None and self._delimiter not in (SPACES, WIDE_SPACES)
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
            null_values=[*cells.MISSING, *self._dialect.options.missing],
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
        rows: Iterable[Row] | None = self._rows
        if rows is None:
            text, notes = decoded(self._data, self._dialect.options.encoding)
            self.notes += notes
            rows = split_rows(text, self._delimiter, self._line)
        kept, written = [row for row in map(self._fitted, rows) if row], io.StringIO()
        csv.writer(written).writerows(row.fields for row in kept)
        self._data, self._delimiter = written.getvalue().encode(errors="replace"), ","
        self._lines, self._is_tidied, self._size = [row.line for row in kept], True, 0

    def _fitted(self, row: Row) -> Row | None:
        layout, fields = self._dialect.layout, row.fields
        stop = layout.first + len(layout.names)
        if layout.width > 1 and self._rows is None and row.is_blank:
            if len(fields) < stop:
                return None
            if not layout.has_lone_column:
                if _BARE_SEPARATORS not in self.notes:
                    self.notes.append(_BARE_SEPARATORS)
                return None
        if len(fields) >= stop and Row(0, fields[: layout.first] + fields[stop:]).is_blank:
            return Row(row.line, fields[layout.first : stop])
        if not (row.is_comment and (len(fields) == 1 or fields[0].lstrip()[1:2] == " ")):
            if not self._dialect.options.skip_bad_rows:
                found = "1 field" if len(fields) == 1 else f"{len(fields)} fields"
                fault = f"has {found}, but the first has {stop}"
                if stop <= len(fields) <= layout.named_width:
                    fault = "has a value in a field that has no name, and was empty at first"
                raise OgiveValueError(
                    f"line {row.line} {fault}; see --delimiter and --skip-bad-rows"
                )
            self.bad_rows.append(row.line)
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
