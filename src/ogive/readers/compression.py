"""Compressed streams, which are known by their first bytes."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, cast

from ogive._support.errors import OgiveValueError
from ogive.readers.peeking import Peekable, Readable

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    # A frame of data, or a skippable one, which pzstd writes first.
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    # A header of text may start with BZh, so the mark of a block or of the end must follow.
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
}
_LONGEST_SIGNATURE = 10
_PACKED_BYTES = 1 << 16
_UNPACKED_BYTES = 1 << 18


def compression_of(head: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)


def unpacked(stream: Peekable, compression: str) -> Readable:
    """No library holds the GIL, so one thread unpacks while the others scan."""
    if compression == "gzip":
        from isal import igzip_lib

        def start() -> _Decompressor:
            return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)

        return _Streams(stream, compression, start, cast(type[Exception], igzip_lib.IsalError))
    if compression == "bz2":
        import bz2

        return _Streams(stream, compression, bz2.BZ2Decompressor, OSError)
    if compression == "xz":
        import lzma

        return _Streams(stream, compression, lzma.LZMADecompressor, lzma.LZMAError)
    import pyarrow as pa

    return cast(Readable, pa.CompressedInputStream(stream, compression))


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def needs_input(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Streams(io.RawIOBase):
    """Compressed streams that follow each other, perhaps with zeros as padding.

    The files of `bz2` and `lzma` would end quietly at a later stream whose start is damaged.
    """

    def __init__(
        self,
        packed: Peekable,
        name: str,
        start: Callable[[], _Decompressor],
        fault: type[Exception],
    ) -> None:
        self._packed = packed
        self._name = name
        self._start = start
        self._fault = fault
        self._decompressor: _Decompressor | None = start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer).cast("B")
        data = b""
        while view and not data and self._decompressor is not None:
            data = self._unpack(self._decompressor, min(len(view), _UNPACKED_BYTES))
        view[: len(data)] = data
        return len(data)

    def _unpack(self, decompressor: _Decompressor, most: int) -> bytes:
        is_hungry = decompressor.needs_input
        packed = self._packed.read(_PACKED_BYTES) if is_hungry else b""
        try:
            data = decompressor.decompress(packed, most)
        except self._fault as error:
            raise OgiveValueError(f"the {self._name} stream is damaged: {error}") from error
        if decompressor.eof:
            self._decompressor = self._start() if self._has_next(decompressor.unused_data) else None
        elif is_hungry and not packed and not data:
            raise OgiveValueError(f"the {self._name} stream is cut short")
        return data

    def _has_next(self, unused: bytes) -> bool:
        while not (unused := unused.lstrip(b"\0")):
            if not (unused := self._packed.read(_PACKED_BYTES)):
                return False
        self._packed.unread(unused)
        if compression_of(self._packed.peek(_LONGEST_SIGNATURE)) != self._name:
            raise OgiveValueError(
                f"the bytes that follow the {self._name} stream are not another such stream"
            )
        return True
