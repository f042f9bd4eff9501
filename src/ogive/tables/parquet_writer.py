"""Writing tables, which may come from several files, as one Parquet file with nothing changed."""

from __future__ import annotations

import contextlib
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ogive._support.errors import OgiveValueError

_ROW_GROUP_BYTES = 32 << 20
# It goes in the footer and not in the schema, which a user's copy of the table would inherit.
_MARKER = {b"ogive": b"bins apply"}


def has_marker(path: str) -> bool:
    """Whether `ParquetWriter` wrote this file."""
    try:
        with open(path, "rb") as file:
            entries = pq.read_metadata(file).metadata or {}
    except (OSError, ValueError, pa.ArrowException):
        return False
    return _MARKER.items() <= entries.items()


class _Sink:
    """Passes bytes on to the file until it is cut off."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.is_cut_off = False

    def write(self, data: bytes) -> None:
        if not self.is_cut_off:
            self._file.write(data)


class ParquetWriter:
    """Gathers tables into row groups. All must have the first one's types."""

    def __init__(self, file: IO[bytes]) -> None:
        self._sink = _Sink(file)
        self._waiting: list[Any] = []
        self.rows = 0
        self._writer: Any = None

    def add(self, table: Any) -> None:
        for position, field in enumerate(table.schema):
            if pa.types.is_dictionary(field.type):
                column = _widened(table.column(position))
                table = table.set_column(position, field.with_type(column.type), column)
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._sink, table.schema)
            self._writer.add_key_value_metadata(_MARKER)
        schema = self._writer.schema
        columns = [
            _as_type(column, field) for column, field in zip(table.columns, schema, strict=True)
        ]
        self._waiting.append(pa.Table.from_arrays(columns, schema=schema))
        self.rows += table.num_rows
        if sum(each.nbytes for each in self._waiting) >= _ROW_GROUP_BYTES:
            self._write_row_group()

    def _write_row_group(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting))
            self._waiting.clear()

    def finish(self) -> None:
        """Write the last rows and the footer."""
        if self._writer is not None:
            self._write_row_group()
            self._writer.close()

    def close(self) -> None:
        """Without `finish` there is no footer, so a pipe's reader takes no part for the whole."""
        self._sink.is_cut_off = True
        if self._writer is not None:
            self._writer.close()


def _widened(column: Any) -> Any:
    """Narrow indices would not number the values of all the dictionaries together."""
    kind = column.type
    values = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
    indices = kind.index_type if kind.index_type.bit_width >= 32 else pa.int32()
    chunks = [
        pa.DictionaryArray.from_arrays(
            chunk.indices.cast(indices), chunk.dictionary.cast(values), ordered=kind.ordered
        )
        for chunk in column.chunks
    ]
    return pa.chunked_array(chunks, pa.dictionary(indices, values, kind.ordered))


def _meaning(kind: Any) -> Any:
    """Arrow casts between more types than mean the same."""
    if pa.types.is_dictionary(kind):
        return _meaning(kind.value_type)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return "number"
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return "text"
    return ("timestamp", kind.tz is None) if pa.types.is_timestamp(kind) else kind


def _as_type(column: Any, field: Any) -> Any:
    """The column in the first file's type, if it converts there and back unchanged."""
    if column.null_count and not field.nullable:
        raise OgiveValueError(
            f"column {field.name!r} has nulls, which the first file does not allow"
        )
    if column.type == field.type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    if (meaning := _meaning(column.type)) == _meaning(field.type):
        with contextlib.suppress(pa.ArrowException):
            known = column.filter(pc.equal(column, column)) if meaning == "number" else column
            if meaning == "text" or known.cast(field.type).cast(column.type).equals(known):
                return column.cast(field.type)
    raise OgiveValueError(
        f"column {field.name!r} is {column.type}, and {field.type} in the first file"
    )
