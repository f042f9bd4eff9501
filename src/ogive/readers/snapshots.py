"""Reads a file as it was when it was opened, or says that it has changed."""

from __future__ import annotations

import contextlib
import io
import os
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ogive._support.errors import OgiveValueError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SAMPLE_BYTES = 4096


class Stamp(NamedTuple):
    """Enough of a file's state to tell that it was cut short, written again or appended to."""

    size: int
    modified: int
    machine: str  # the copies of a file on other machines have times of their own
    checksum: int  # of its first and last bytes

    @staticmethod
    def of(file: io.BufferedIOBase) -> Stamp:
        status = os.fstat(file.fileno())
        checksum = _checksum(file, status.st_size)
        return Stamp(status.st_size, status.st_mtime_ns, os.uname().nodename, checksum)

    @staticmethod
    def at(path: str) -> Stamp:
        with open(path, "rb") as file:
            return Stamp.of(file)

    def has_grown(self, file: io.BufferedIOBase) -> bool:
        """Whether bytes were appended to the file. Raises ValueError for any other change."""
        status = os.fstat(file.fileno())
        if status.st_size < self.size:
            raise self.resized(status.st_size)
        is_touched = status.st_mtime_ns != self.modified and os.uname().nodename == self.machine
        has_grown = status.st_size > self.size
        if (is_touched and not has_grown) or _checksum(file, self.size) != self.checksum:
            raise OgiveValueError("the file was written again while it was read")
        return has_grown

    def resized(self, size: int) -> OgiveValueError:
        change = "shrank" if size < self.size else "grew"
        return OgiveValueError(
            f"the file {change} from {self.size:,} to {size:,} bytes while it was read"
        )

    @contextlib.contextmanager
    def guarding(self, path: str) -> Iterator[None]:
        """For reads that open `path` themselves. A change outranks any error that it caused."""
        try:
            yield
        except Exception:
            self._check_unchanged(path)
            raise
        self._check_unchanged(path)

    def _check_unchanged(self, path: str) -> None:
        status = os.stat(path)
        if status.st_size != self.size:
            raise self.resized(status.st_size)
        if status.st_mtime_ns != self.modified:
            raise OgiveValueError("the file was written again while it was read")


def _checksum(file: io.BufferedIOBase, size: int) -> int:
    length = min(size, _SAMPLE_BYTES)
    first = os.pread(file.fileno(), length, 0)
    last = os.pread(file.fileno(), length, size - length)
    return zlib.crc32(last, zlib.crc32(first))


class Snapshot(io.RawIOBase):
    """A file's bytes up to the size that it had at `earlier`, or else when it was opened.

    Each read is checked before it is handed over, so no parser sees the end of a truncated file.
    """

    def __init__(self, file: io.BufferedReader, earlier: Stamp | None) -> None:
        self._file = file
        self.stamp = Stamp.of(file)
        # A file that was appended to before this pass has grown as well.
        self.has_grown = earlier is not None and earlier.has_grown(file)
        self._size = self.stamp.size if earlier is None else earlier.size
        self._first_stamp = earlier or self.stamp
        self._checked = (self.stamp.size, self.stamp.modified)
        self._is_inside_line = False
        self._may_grow = True
        self._has_lines = False

    def readable(self) -> bool:
        return True

    def refuse_growth(self) -> None:
        """For formats whose first bytes, taken alone, are not a table of the first rows."""
        self._may_grow = False
        self._check()

    def keep_lines_whole(self) -> None:
        """Read past the old size to the end of its line, if the file grows."""
        self._has_lines = True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer).cast("B")
        wanted = min(len(view), max(self._size - self._file.tell(), 0))
        size = self._file.readinto(view[:wanted])
        self._check()
        if size < wanted:
            raise self._first_stamp.resized(self._file.tell())
        if not size and len(view) and self._has_lines and self._is_inside_line and self.has_grown:
            size = self._read_rest_of_line(view)
        if size:
            self._is_inside_line = view[size - 1] not in b"\r\n"
        return size

    def _read_rest_of_line(self, view: memoryview) -> int:
        rest = self._file.readline(len(view))
        if not rest:
            raise OgiveValueError(
                "the file is still being written, and its last line is unfinished"
            )
        view[: len(rest)] = rest
        return len(rest)

    def _check(self) -> None:
        status = os.fstat(self._file.fileno())
        if (status.st_size, status.st_mtime_ns) != self._checked:
            self.has_grown |= self.stamp.has_grown(self._file)
            self._checked = (status.st_size, status.st_mtime_ns)
        if self.has_grown and not self._may_grow:
            raise self._first_stamp.resized(status.st_size)
