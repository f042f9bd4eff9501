"""A stream that can be read ahead, and cut into spans."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.readers.options import MAX_ROW_BYTES

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# The scanners read whole vectors, and a last line may need its end.
PADDING = 65


class EmptyFileError(OgiveValueError):
    def __init__(self, message: str = "the file is empty") -> None:
        super().__init__(message)


class Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...

    def readinto(self, buffer: WriteableBuffer, /) -> int: ...


class Window(NamedTuple):
    """The first `size` bytes of `buffer`, which has room after them."""

    buffer: Array
    size: int
    is_last: bool

    @property
    def data(self) -> Array:
        return self.buffer[: self.size]

    def unpadded(self) -> Window:
        """Without the NULs at its end, which a logger or a tape's block size may leave."""
        if not self.size or self.buffer[self.size - 1]:
            return self
        return self._replace(size=len(self.data.tobytes().rstrip(b"\0")))


class Peekable(io.RawIOBase):
    """A read is short only at the end."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        # The next bytes are in the last piece. Joining the pieces would copy them at every turn.
        self._ahead: list[memoryview] = []
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer).cast("B")
        size = 0
        while self._ahead and size < len(view):
            piece = self._ahead.pop()
            taken = min(len(piece), len(view) - size)
            view[size : size + taken] = piece[:taken]
            size += taken
            if taken < len(piece):
                self._ahead.append(piece[taken:])
        while size < len(view) and (more := self._stream.readinto(view[size:])):
            size += more
        self._position += size
        return size

    def tell(self) -> int:
        return self._position

    def unread(self, data: bytes) -> None:
        if data:
            self._ahead.append(memoryview(data))
        self._position -= len(data)

    def peek(self, size: int) -> bytes:
        if self._ahead and size <= len(self._ahead[-1]):
            return bytes(self._ahead[-1][:size])
        found = self.read(size)
        self.unread(found)
        return found

    def window(self, size: int) -> Window:
        """The next bytes. Whatever `keep` does not keep of them is read again."""
        buffer = np.empty(size + PADDING, np.uint8)
        size = self.readinto(buffer[:size].data)
        buffer[size : size + PADDING] = 0
        return Window(buffer, size, not self.peek(1))

    def keep(self, window: Window, size: int) -> None:
        self.unread(window.buffer[size : window.size].tobytes())


def widened(size: int, line: int) -> int:
    """The size of the next window, after one that held no whole row."""
    if size > MAX_ROW_BYTES:
        raise OgiveValueError(
            f"the row on line {line} is longer than {MAX_ROW_BYTES >> 20} MiB, or has a quote "
            "that is never closed"
        )
    return min(2 * size, MAX_ROW_BYTES + PADDING)
