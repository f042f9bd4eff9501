"""Finding files, and opening each as the format that its first bytes show."""

from __future__ import annotations

import contextlib
import errno
import glob
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any
from zipfile import BadZipFile

from ogive.formats import container
from ogive.tables.pieces import Table

STANDARD_INPUT = "-"
_MAGIC = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow file",
    b"\xff\xff\xff\xff": "arrow stream",
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "npz",
    b"PK\x05\x06": "npz",
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    container.MAGIC: "ogive",
}
_HEAD_BYTES = 8
# zipfile raises RuntimeError for encryption and for features that it lacks.
_FILE_FAULTS = (ValueError, OverflowError, OSError, EOFError, RuntimeError, BadZipFile, zlib.error)


def expand(patterns: Sequence[str | os.PathLike[str]]) -> list[str]:
    """The paths, with each glob replaced by its matches in sorted order. All must exist."""
    paths: list[str] = []
    for pattern in [os.fspath(pattern) for pattern in patterns]:
        if pattern == STANDARD_INPUT or os.path.exists(pattern):
            paths.append(pattern)
            continue
        matches = [path for path in glob.glob(pattern, recursive=True) if not os.path.isdir(path)]
        if not matches:
            is_glob = any(mark in pattern for mark in "*?[")
            cause = "No file matches this pattern" if is_glob else os.strerror(errno.ENOENT)
            raise FileNotFoundError(errno.ENOENT, cause, pattern)
        paths += sorted(matches)
    if paths.count(STANDARD_INPUT) > 1:
        raise ValueError("standard input can be read only once")
    return paths


def label(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


@contextlib.contextmanager
def naming(label: str | None, system_errors: bool = True) -> Iterator[None]:
    """Make an error in reading a file name that file. Whatever is in it, that is a ValueError.

    Without `system_errors`, those are some other file's, and are left alone.
    """
    try:
        yield
    except Exception as error:
        arrow_error = getattr(sys.modules.get("pyarrow"), "ArrowException", ValueError)
        if label is None or not isinstance(error, (*_FILE_FAULTS, arrow_error)):
            raise
        if isinstance(error, OSError) and not system_errors:
            raise
        if isinstance(error, OSError) and error.errno is not None:
            raise OSError(error.errno, error.strerror, error.filename or label) from error
        raise ValueError(f"{label}: {str(error) or 'the file is truncated'}") from error


def total_bytes(paths: list[str]) -> int | None:
    """The size of all the files; None if any is a pipe."""
    if all(path != STANDARD_INPUT and os.path.isfile(path) for path in paths):
        return sum(map(os.path.getsize, paths))
    return None


class _Rewound(io.RawIOBase):
    """A stream whose first bytes have been read, with those put back."""

    def __init__(self, head: bytes, stream: Any) -> None:
        self._head, self._stream, self._position = head, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        head, self._head = self._head[: len(view)], self._head[len(view) :]
        view[: len(head)] = head
        size: int = len(head) + self._stream.readinto(view[len(head) :])
        self._position += size
        return size

    def tell(self) -> int:
        return self._position


@contextlib.contextmanager
def open_file(path: str, lasting: contextlib.ExitStack) -> Iterator[Table]:
    """The table in a file or pipe. What its pieces need once it is closed goes on `lasting`."""
    import pyarrow as pa

    from ogive.tables import array_tables, arrow_tables, csv_tables

    with contextlib.ExitStack() as stack:
        file = stack.enter_context(_opened(path))
        head = file.read(_HEAD_BYTES)
        kind = next((kind for magic, kind in _MAGIC.items() if head.startswith(magic)), "csv")
        stream: Any = _Rewound(head, file)
        if kind == "parquet" and head.decode("latin-1")[4:5].isprintable() and len(head) > 4:
            kind = "csv"  # a header that starts with the letters PAR1
        if kind == "ogive":
            raise ValueError("this is a saved result; read it with `ogive show` or `ogive.load`")
        if kind in ("gzip", "zstd"):
            yield csv_tables.open_csv(pa.CompressedInputStream(stream, kind), stream.tell)
        elif kind == "csv":
            yield csv_tables.open_csv(stream, stream.tell)
        elif kind == "arrow stream":
            yield arrow_tables.open_ipc(pa.PythonFile(stream, "r"), is_stream=True)
        else:
            if path == STANDARD_INPUT or not os.path.isfile(path):
                path = _spool(stream, lasting)
            if kind == "parquet":
                from ogive.tables.parquet_tables import open_parquet

                yield open_parquet(path, os.path.getsize(path))
            elif kind == "npy":
                yield array_tables.open_npy(path, stack)
            elif kind == "npz":
                yield array_tables.open_npz(path, os.path.getsize(path), stack)
            else:
                yield arrow_tables.open_ipc(stack.enter_context(pa.OSFile(path)), is_stream=False)


def rereadable(path: str, lasting: contextlib.ExitStack) -> str:
    """The path of a file, or of a temporary copy of a pipe."""
    if path != STANDARD_INPUT and os.path.isfile(path):
        return path
    with naming(label(path)), _opened(path) as file:
        return _spool(file, lasting)


def _opened(path: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    if path != STANDARD_INPUT:
        return open(path, "rb")
    if sys.stdin is None:
        raise ValueError("it is closed")
    return contextlib.nullcontext(sys.stdin.buffer)


def _spool(stream: IO[bytes], lasting: contextlib.ExitStack) -> str:
    """Copy a pipe to a temporary file, for the formats that are not read from start to end."""
    path = os.path.join(lasting.enter_context(tempfile.TemporaryDirectory()), "input")
    with open(path, "wb") as file:
        shutil.copyfileobj(stream, file)
    return path
