"""Where a Parquet file's bytes are: in memory, on a disk, or behind a URL."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping
from typing import IO, Protocol, cast

import pyarrow as pa

from ogive.formats.remote.origins import FIRST_BYTES, Ranges
from ogive.formats.remote.ranges import RangedFile, fetch_parts
from ogive.readers.streams import OpenFile

# The columns of a larger row group are fetched as they are decoded, a buffer at a time.
_MOST_HELD_BYTES = 128 << 20


class ParquetBytes(Protocol):
    """Any thread can open them.

    Attributes:
        buffer_size: How much of a column to read at a time.
        span_bytes: About how much to ask of `holding` at a time; None if it holds nothing.
    """

    is_in_memory: bool
    buffer_size: int
    span_bytes: int | None

    def open(self) -> IO[bytes]: ...

    def for_arrow(self) -> pa.NativeFile: ...

    def holding(self, parts: Iterable[range]) -> ParquetBytes:
        """The same bytes, for the tasks that are about to read these parts."""


def bytes_of(file: OpenFile) -> ParquetBytes:
    if file.size is not None and file.size <= file.options.sizes.small_file_bytes:
        return _Local(file.stream().read(file.size))
    if (ranges := file.ranges) is not None:
        footer = range(max(ranges.size - FIRST_BYTES, 0), ranges.size)
        return _Remote(ranges, {0: file.head} | fetch_parts(ranges, [footer]))
    return _Local(file.path)


class _Local:
    """The bytes themselves, or their path."""

    buffer_size = 1 << 18
    span_bytes: int | None = None

    def __init__(self, source: bytes | str) -> None:
        self._source = source
        self.is_in_memory = isinstance(source, bytes)

    def open(self) -> IO[bytes]:
        source = self._source
        return io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb")

    def for_arrow(self) -> pa.NativeFile:
        return pa.BufferReader(self._source) if self.is_in_memory else pa.OSFile(self._source)

    def holding(self, parts: Iterable[range]) -> ParquetBytes:
        return self


class _Remote:
    is_in_memory = False
    buffer_size = 2 << 20
    span_bytes: int | None = 32 << 20

    def __init__(self, ranges: Ranges, held: Mapping[int, bytes]) -> None:
        self._ranges = ranges
        self._held = held

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], RangedFile(self._ranges, self._held))

    def for_arrow(self) -> pa.NativeFile:
        return pa.PythonFile(self.open(), "r")

    def holding(self, parts: Iterable[range]) -> ParquetBytes:
        # A damaged footer may point anywhere.
        inside = [range(max(part.start, 0), min(part.stop, self._ranges.size)) for part in parts]
        if sum(map(len, inside)) > _MOST_HELD_BYTES:
            return self
        return _Remote(self._ranges, fetch_parts(self._ranges, inside))
