"""Compressed streams, which are known by their first bytes."""

from __future__ import annotations

from typing import cast

from ogive.readers.peeking import Peekable, Readable

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


def compression_of(head: bytes) -> str | None:
    return next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)


def unpacked(stream: Peekable, compression: str) -> Readable:
    """Neither library holds the GIL, so one thread unpacks while the others scan."""
    if compression == "gzip":
        from isal import igzip

        return cast(Readable, igzip.IGzipFile(fileobj=stream))  # type: ignore[no-untyped-call]
    import pyarrow as pa

    return cast(Readable, pa.CompressedInputStream(stream, compression))
