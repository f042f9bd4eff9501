"""An Arrow column as the cells that its type means."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from ogive._support.notes import Note
from ogive.arrays import arrow
from ogive.arrays.dtypes import Array
from ogive.arrays.extensions import (
    PERIOD,
    UUID,
    Extension,
    interpreted,
    is_opaque,
    registered_extension,
)
from ogive.arrays.times import without_infinite_times
from ogive.readers import byte_strings, parts, strings
from ogive.readers.batches import Cells, ColumnBatch, Text
from ogive.readers.decimals import arrow_decimals


def typed_column(column: pa.ChunkedArray, extension: Extension | None) -> ColumnBatch:
    """A column whose type its writer chose."""
    extension = extension or registered_extension(column.type)
    column = interpreted(column, extension)
    if strings.is_binary(column.type):
        return ColumnBatch.typed(_binary_text(column, extension == Extension(UUID)))
    if arrow.is_decimal(column.type):
        return arrow_decimals(column)
    cells = _arrow_cells(column)
    return ColumnBatch.typed(cells if isinstance(cells, Text) else without_infinite_times(cells))


def group_keys(column: pa.ChunkedArray, typed: ColumnBatch) -> ColumnBatch:
    """A `typed_column` as keys. Integers that float64 might put in one group are text."""
    decimals = typed.parts.get(parts.UNSCALED)
    if decimals is None or isinstance(decimals, Text) or decimals.dtype.kind != "f":
        return typed
    if arrow.value_type(column.type).scale:
        return typed
    digits = [strings.cast(block, pa.string()) for block in arrow.plain_blocks(column)]
    return ColumnBatch.typed(_arrow_text(pa.chunked_array(digits, pa.string())))


def _arrow_cells(column: pa.ChunkedArray) -> Cells:
    """An array or chunked array, as numbers or times if it holds any."""
    stored = arrow.numpy_dtype(column.type)
    return _arrow_text(column) if stored is None else arrow.ArrowSource(column, stored)


def _arrow_text(column: pa.ChunkedArray) -> Text:
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    flags = [_presence(chunk) for chunk in chunks]
    present = None
    if any(each is not None for each in flags):
        pairs = zip(chunks, flags, strict=True)
        present = np.concatenate([np.ones(len(c), bool) if f is None else f for c, f in pairs])
    if not strings.is_text(column.type) and not strings.is_binary(column.type):
        return Text(len(column), present)
    codes, texts = strings.coded(chunks)
    return Text(len(column), present, codes, texts, is_distinct=True)


def _binary_text(column: pa.ChunkedArray, are_uuids: bool) -> Text:
    cells = _arrow_text(column)
    spell = byte_strings.uuid_texts if are_uuids else byte_strings.readable_texts
    return cells._replace(texts=spell(cells.texts))


def _presence(array: pa.Array) -> Array | None:
    kind = array.type
    hides_nulls = pa.types.is_dictionary(kind) and array.dictionary.null_count
    if hides_nulls or pa.types.is_run_end_encoded(kind) or pa.types.is_union(kind):
        return np.array(array.is_valid().to_pylist(), bool)
    return arrow.presence(array)


def type_notes(name: str, kind: pa.DataType, extension: Extension | None) -> tuple[Note, ...]:
    if extension is not None and extension.name == PERIOD:
        details = f"Column {name!r} is {extension}, and each period is read as its start"
        return (Note("periods", details, name),)
    if extension is not None and is_opaque(extension, kind):
        details = f"Column {name!r} is counted as text, since its type {extension} is not known"
        return (Note("unknown_type", details, name),)
    if getattr(kind, "tz", None):
        return (Note("time_zone", f"Column {name!r} has a time zone, and is shown in UTC", name),)
    return ()
