"""Refuses files that were joined with `cat`, in the formats that are read from their end.

The last file's index is all that a reader sees. Its offsets count from that file's own start, so it
leaves a gap before the index, as long as the files that came before.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from typing import IO

from ogive._support.errors import OgiveValueError
from ogive.readers.zips import open_archive

_SEARCH_BYTES = 1 << 20
_ZIP_END = b"PK\x05\x06"
_ZIP_END_BYTES = 22


def _refusal(kind: str) -> OgiveValueError:
    return OgiveValueError(f"this is several {kind} files joined into one; name them separately")


def _places(file: IO[bytes], marker: bytes, last: int) -> Iterator[int]:
    """Where `marker` starts, up to the position `last`."""
    for start in range(0, last + 1, _SEARCH_BYTES):
        file.seek(start)
        data = file.read(min(_SEARCH_BYTES, last + 1 - start) + len(marker) - 1)
        found = data.find(marker)
        while found >= 0:
            yield start + found
            found = data.find(marker, found + 1)


def _integer_at(file: IO[bytes], position: int) -> int:
    file.seek(position)
    return int.from_bytes(file.read(4), "little")


def check_one_parquet_file(file: IO[bytes], data_end: int) -> None:
    """`data_end` is where the footer says that the last column ends."""
    size = file.seek(0, os.SEEK_END)
    gap = size - 8 - _integer_at(file, size - 8) - data_end
    # Indexes and Bloom filters leave a gap too.
    for place in _places(file, b"PAR1PAR1", gap):
        if _ends_parquet_footer(file, place):
            raise _refusal("Parquet")


def _ends_parquet_footer(file: IO[bytes], place: int) -> bool:
    """Whether the magic bytes at `place` close a footer, and are not part of some value."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if place < 4 or (length := _integer_at(file, place - 4)) > place - 4:
        return False
    file.seek(place - 4 - length)
    try:
        pq.read_metadata(pa.BufferReader(b"PAR1" + file.read(length + 8)))
    except (OSError, pa.ArrowException):
        return False
    return True


def check_one_arrow_file(path: str) -> None:
    """For a file whose footer Arrow has verified."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        length = _integer_at(file, size - 10)
        footer_start = file.seek(size - 10 - length)
        gap = footer_start - _end_of_batches(file.read(length))
        if any(_places(file, b"ARROW1ARROW1\0\0", gap)):
            raise _refusal("Arrow")


def _end_of_batches(footer: bytes) -> int:
    """pyarrow does not show the blocks that the footer lists, so they are read from its bytes.

    The footer is a FlatBuffers table, whose third and fourth fields are vectors of blocks: those of
    the dictionaries and of the record batches. A block is an offset and two lengths.
    """
    (table,) = struct.unpack_from("<I", footer)
    vtable = table - struct.unpack_from("<i", footer, table)[0]
    (vtable_bytes,) = struct.unpack_from("<H", footer, vtable)
    fields = struct.unpack_from(f"<{max(vtable_bytes // 2 - 2, 0)}H", footer, vtable + 4)
    end = 0
    for field in filter(None, fields[2:4]):
        vector = table + field + struct.unpack_from("<I", footer, table + field)[0]
        (count,) = struct.unpack_from("<I", footer, vector)
        blocks = struct.iter_unpack("<qi4xq", footer[vector + 4 : vector + 4 + 24 * count])
        end = max(end, max(map(sum, blocks), default=0))
    return end


def check_one_zip_file(path: str) -> None:
    with open(path, "rb") as file, open_archive(file) as archive:
        if min((member.header_offset for member in archive.infolist()), default=0) > 0:
            raise _refusal("zip")
        file.seek(-_ZIP_END_BYTES - len(archive.comment), os.SEEK_END)
        if file.read(len(_ZIP_END)) != _ZIP_END:
            raise OgiveValueError("more bytes follow the end of this zip file")
