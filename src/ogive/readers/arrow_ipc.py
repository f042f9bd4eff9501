"""Arrow IPC files and streams, read a record batch at a time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import pyarrow as pa

from ogive._support.errors import OgiveValueError
from ogive.arrays.extensions import extension_of
from ogive.readers.arrow_tables import BatchReader, layout_of
from ogive.readers.joined import check_one_arrow_file
from ogive.readers.peeking import Peekable
from ogive.readers.streams import OpenFile

_FILE_MAGIC = b"ARROW1"
_STREAM_MAGIC = b"\xff\xff\xff\xff"
_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


def open_table(file: OpenFile) -> BatchReader:
    if file.head.startswith(_FILE_MAGIC):
        source = file.stack.enter_context(pa.OSFile(file.path))
        reader = pa.ipc.open_file(source, options=_OPTIONS)
        check_one_arrow_file(file.path)
        batches: Iterator[pa.RecordBatch] = map(reader.get_batch, range(reader.num_record_batches))
        position = source.tell
    else:
        stream = file.stream()
        source = pa.PythonFile(stream, "r")
        reader = pa.ipc.open_stream(source, options=_OPTIONS)
        batches = _joined_streams(reader, source, stream)
        position = file.position
    validated = map(_validated, batches)
    return BatchReader(layout_of(reader.schema), validated, file.options.sizes, position)


def _joined_streams(
    first: pa.RecordBatchReader, source: pa.NativeFile, stream: Peekable
) -> Iterator[pa.RecordBatch]:
    """The batches of a stream, and of any that follow it and have the same columns."""
    yield from first
    while following := stream.peek(len(_STREAM_MAGIC)):
        if following != _STREAM_MAGIC:
            raise OgiveValueError("the bytes that follow the Arrow stream are not another stream")
        later = pa.ipc.open_stream(source, options=_OPTIONS)
        _check_same_fields(first.schema, later.schema)
        yield from later


def _check_same_fields(first: pa.Schema, later: pa.Schema) -> None:
    for ours, theirs in itertools.zip_longest(first, later):
        if ours is None or theirs is None or not _is_same_field(ours, theirs):
            raise OgiveValueError(
                "the file holds several Arrow streams, whose columns differ: "
                f"the first has {_field_text(ours)} where a later one has {_field_text(theirs)}"
            )


def _is_same_field(first: pa.Field, second: pa.Field) -> bool:
    return first.equals(second) and extension_of(first) == extension_of(second)


def _field_text(field: pa.Field | None) -> str:
    if field is None:
        return "no column"
    kind = extension_of(field) or field.type
    return f"{field.name!r} ({kind})" if field.nullable else f"{field.name!r} ({kind}, not null)"


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    # The IPC reader trusts the file's lengths and offsets.
    batch.validate(full=True)
    return batch
