"""A file or pipe that is open, with what a format needs to recognise it and read it."""

from __future__ import annotations

import codecs
import contextlib
import functools
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Protocol, cast

from ogive._support.errors import OgiveValueError
from ogive.readers import encoding
from ogive.readers.options import ReadOptions
from ogive.readers.paths import STANDARD_INPUT, Input
from ogive.readers.snapshots import Snapshot, Stamp

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_HEAD_BYTES = 4096
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


class Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...

    def readinto(self, buffer: WriteableBuffer, /) -> int: ...


class Peekable(io.RawIOBase):
    """A stream whose next bytes can be looked at."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        self._ahead = b""
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer).cast("B")
        ahead = self._ahead[: len(view)]
        self._ahead = self._ahead[len(view) :]
        view[: len(ahead)] = ahead
        size = len(ahead) + self._stream.readinto(view[len(ahead) :])
        self._position += size
        return size

    def tell(self) -> int:
        return self._position

    def peek(self, size: int) -> bytes:
        found = self.read(size)
        self._ahead = found + self._ahead
        self._position -= len(found)
        return found


class OpenFile:
    """The bytes of an input, without any compression.

    A format takes them in one way: `stream`, `text` or `path`.

    Attributes:
        head: The first bytes.
        stack: For what must be closed once the reader has handed out its tasks.
    """

    def __init__(
        self,
        given: Input,
        options: ReadOptions,
        stack: contextlib.ExitStack,
        lasting: contextlib.ExitStack,
    ) -> None:
        self.input = given
        self.options = options
        self.stack = stack
        self._lasting = lasting
        file = stack.enter_context(opened(given.path, given.stamp))
        self._snapshot = file if isinstance(file, Snapshot) else None
        self._is_guarded = False
        self._raw = self._stream = Peekable(file)
        self.head = self._stream.peek(_HEAD_BYTES)
        if compression := _compression(self.head):
            import pyarrow as pa

            self._stream = Peekable(pa.CompressedInputStream(self.stream(), compression))
            self.head = self._stream.peek(_HEAD_BYTES)
        if _compression(self.head):
            raise OgiveValueError("the file is compressed twice")

    def position(self) -> int:
        """How many of the file's own bytes have been read."""
        return self._raw.tell()

    @property
    def size(self) -> int | None:
        """The number of bytes, unless they come from a pipe or are compressed."""
        if self._snapshot is None or self._stream is not self._raw:
            return None
        return self._snapshot.stamp.size

    @property
    def has_grown(self) -> bool:
        return self._snapshot is not None and self._snapshot.has_grown

    def stream(self) -> Peekable:
        """For a format that is read from start to end, and whose start alone is no table."""
        if self._snapshot is not None:
            self._snapshot.refuse_growth()
        return self._stream

    @functools.cached_property
    def text(self) -> Peekable:
        """The bytes as UTF-8. Raises if they are not text."""
        name = self.options.encoding or encoding.find_encoding(self.head)
        if name and codecs.lookup(name).name not in ("utf-8", "utf-8-sig"):
            text = Peekable(encoding.Transcoded(self.stream(), name))
        else:
            text = self._stream
            if self._snapshot is not None:
                self._snapshot.keep_lines_whole()
        head = text.peek(_HEAD_BYTES)
        encoding.check_is_text(head if len(head) < _HEAD_BYTES else head + b"x")
        return text

    @property
    def text_head(self) -> bytes:
        return self.text.peek(_HEAD_BYTES)

    @functools.cached_property
    def path(self) -> str:
        """For a format that is read out of order: the file itself, or a temporary copy."""
        stream = self.stream()
        if self.size is None or self.input.path == STANDARD_INPUT:
            return spool(stream, self._lasting)
        self._is_guarded = True
        self.stack.enter_context(self.guard())
        return self.input.path

    def guard(self) -> contextlib.AbstractContextManager[None]:
        """Raises if the file at `path` has changed."""
        if not self._is_guarded or self._snapshot is None:
            return contextlib.nullcontext()
        return self._snapshot.stamp.guarding(self.input.path)


def _compression(head: bytes) -> str | None:
    return next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)


@contextlib.contextmanager
def opened(path: str, stamp: Stamp | None = None) -> Iterator[io.BufferedReader | Snapshot]:
    """A file as it is at this moment, or as it was at `stamp`; or a pipe."""
    with contextlib.ExitStack() as stack:
        if path != STANDARD_INPUT:
            file = stack.enter_context(open(path, "rb"))
        elif sys.stdin is None:
            raise OgiveValueError("it is closed")
        else:
            file = cast(io.BufferedReader, sys.stdin.buffer)
        was_filled = stamp is not None and stamp.size > 0
        yield Snapshot(file, stamp) if was_filled or _has_size(file) else file


def _has_size(file: IO[bytes]) -> bool:
    """Pipes have none, and the files under /proc claim to be empty."""
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def spool(stream: Readable, lasting: contextlib.ExitStack) -> str:
    """Copy a stream to a temporary file, and return its path."""
    path = os.path.join(lasting.enter_context(tempfile.TemporaryDirectory()), "input")
    with open(path, "wb") as file:
        shutil.copyfileobj(stream, file)
    return path
