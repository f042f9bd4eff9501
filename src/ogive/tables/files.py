"""Opens each file or pipe as the format that its first bytes show."""

from __future__ import annotations

import codecs
import contextlib
import errno
import functools
import io
import os
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any
from zipfile import BadZipFile

from ogive._support.errors import OgiveValueError
from ogive.formats import container
from ogive.tables.options import ReadOptions
from ogive.tables.paths import STANDARD_INPUT as STANDARD_INPUT
from ogive.tables.paths import Input as Input
from ogive.tables.paths import expand as expand
from ogive.tables.pieces import Chunk, Keys, Piece, Table, ready
from ogive.tables.snapshots import Snapshot, Stamp

_MAGIC = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow file",
    b"\xff\xff\xff\xff": "arrow stream",
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xd0\xcf\x11\xe0": "office",
    container.MAGIC: "ogive",
}
_REFUSALS = {
    "ogive": "this is a saved result; read it with `ogive show` or `ogive.load`",
    "office": "this is an old .xls file, or a workbook with a password; save it as .xlsx",
    "gzip": "the file is compressed twice",
    "zstd": "the file is compressed twice",
}
_HEAD_BYTES = 4096
# zipfile raises RuntimeError for encryption and for features that it lacks.
_FILE_FAULTS = (ValueError, OverflowError, OSError, EOFError, RuntimeError, BadZipFile, zlib.error)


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
        if isinstance(error, OSError) and error.errno == errno.EINVAL:
            raise OgiveValueError(
                f"{label}: the file is damaged: it points outside itself"
            ) from error
        if isinstance(error, OSError) and error.errno is not None:
            raise OSError(error.errno, error.strerror, error.filename or label) from error
        raise OgiveValueError(f"{label}: {str(error) or 'the file is truncated'}") from error


def total_bytes(inputs: list[Input]) -> int | None:
    """The size of all the files; None if any is a pipe."""
    return (
        sum(os.path.getsize(each.path) for each in inputs) if all(map(_is_file, inputs)) else None
    )


def _is_file(given: Input) -> bool:
    return given.path != STANDARD_INPUT and os.path.isfile(given.path)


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

    def peek(self, size: int) -> bytes:
        """The next bytes, which are left to be read."""
        found = self.read(size)
        self._head = found + self._head
        self._position -= len(found)
        return found


def _sniffed(stream: Any) -> tuple[bytes, str, _Rewound]:
    """The first bytes, the format that they show, and the stream from its start."""
    from ogive.tables.safetensors import is_safetensors

    head = stream.read(_HEAD_BYTES)
    kind = next((kind for magic, kind in _MAGIC.items() if head.startswith(magic)), "text")
    if kind == "parquet" and head.decode("latin-1")[4:5].isprintable() and len(head) > 4:
        kind = "text"  # a header that starts with the letters PAR1
    return (
        head,
        "safetensors" if kind == "text" and is_safetensors(head) else kind,
        _Rewound(head, stream),
    )


@contextlib.contextmanager
def open_file(given: Input, options: ReadOptions, lasting: contextlib.ExitStack) -> Iterator[Table]:
    """The table in a file or pipe. What its pieces need once it is closed goes on `lasting`."""
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(_opened(given.path, given.stamp))
        kind, table = _open_format(file, given, options, stack, lasting)
        table = table._replace(notes=(*given.notes, *table.notes))
        if options != ReadOptions() and not table.is_text:
            unused = f"The options for reading text do not apply to {given.label}."
            table = table._replace(notes=(*table.notes, unused))
        if given.partition and kind != "parquet":
            table = table._replace(
                notes=(*table.notes, "Folders are columns only for Parquet files.")
            )
        yield table


def _open_format(
    file: IO[bytes] | Snapshot,
    given: Input,
    options: ReadOptions,
    stack: contextlib.ExitStack,
    lasting: contextlib.ExitStack,
) -> tuple[str, Table]:
    import pyarrow as pa

    from ogive.tables import arrow_tables

    head, kind, stream = _sniffed(file)
    position = stream.tell
    snapshot = file if isinstance(file, Snapshot) else None
    if snapshot is not None and kind != "text":
        snapshot.refuse_growth()
    is_compressed = kind in ("gzip", "zstd")
    if is_compressed:
        head, kind, stream = _sniffed(pa.CompressedInputStream(stream, kind))
    if kind in _REFUSALS:
        raise OgiveValueError(_REFUSALS[kind])
    if kind == "text":
        table = _open_text(head, stream, position, options, stack, snapshot)
    elif kind == "arrow stream":
        table = arrow_tables.open_ipc_streams(stream, position)
    elif snapshot is None or is_compressed or given.path == STANDARD_INPUT:
        table = _open_seekable(kind, given._replace(path=_spool(stream, lasting)), options, stack)
    else:
        guard = functools.partial(snapshot.stamp.guarding, given.path)
        stack.enter_context(guard())
        return kind, _guarded(_open_seekable(kind, given, options, stack), guard)
    return kind, table if snapshot is None else _noting_growth(table, snapshot, given.label)


def _guarded(table: Table, guard: Callable[[], contextlib.AbstractContextManager[None]]) -> Table:
    """A piece may read its file after the table has been closed, so each is checked itself."""

    def read(piece: Piece) -> Iterable[Chunk]:
        with guard():
            yield from piece.read()

    def pieces(names: list[str], keys: Keys) -> Iterator[Piece]:
        for piece in table.pieces(names, keys):
            yield piece._replace(read=functools.partial(read, piece))

    return table._replace(pieces=pieces)


def _noting_growth(table: Table, snapshot: Snapshot, label: str) -> Table:
    def pieces(names: list[str], keys: Keys) -> Iterator[Piece]:
        yield from table.pieces(names, keys)
        if snapshot.has_grown:
            note = f"{label} grew while it was read, and the rows that were added are left out."
            yield ready(Chunk(0, {}, notes=(note,)))

    return table._replace(pieces=pieces)


def _open_text(
    head: bytes,
    stream: Any,
    position: Any,
    options: ReadOptions,
    stack: contextlib.ExitStack,
    snapshot: Snapshot | None,
) -> Table:
    from ogive.tables.text import encoding, records, tables

    name = options.encoding or encoding.find_encoding(head)
    is_transcoded = name and codecs.lookup(name).name not in ("utf-8", "utf-8-sig")
    if snapshot is not None and is_transcoded:
        snapshot.refuse_growth()
    elif snapshot is not None:
        snapshot.keep_lines_whole()
    if name and is_transcoded:
        stream = encoding.Transcoded(stream, name)
        head = stream.read(_HEAD_BYTES)
        stream = _Rewound(head, stream)
    encoding.check_is_text(head if len(head) < _HEAD_BYTES else head + b"x")
    if options.delimiter is None and records.is_json(head):
        return records.open_json(stream, options, stack, position)
    return tables.open_csv(stream, position, options)


def _open_seekable(
    kind: str, given: Input, options: ReadOptions, stack: contextlib.ExitStack
) -> Table:
    from ogive.tables import array_tables, arrow_tables, joined, safetensors

    path = given.path
    if kind == "parquet":
        from ogive.tables.parquet_tables import open_parquet

        return open_parquet(path, os.path.getsize(path), dict(given.partition), given.row_groups)
    if kind == "npy":
        return array_tables.open_npy(path, stack)
    if kind == "safetensors":
        return safetensors.open_safetensors(path, stack)
    if kind == "arrow file":
        return arrow_tables.open_ipc_file(path, stack)
    from ogive.tables.text import workbooks

    joined.check_one_zip_file(path)
    if workbooks.is_workbook(path):
        return workbooks.open_workbook(path, options)
    return array_tables.open_npz(path, os.path.getsize(path), stack)


def is_saved(given: Input) -> bool:
    """Whether this is a file that `ogive.save` wrote."""
    if not _is_file(given):
        return False
    with open(given.path, "rb") as file:
        return file.read(len(container.MAGIC)) == container.MAGIC


def is_parquet(given: Input) -> bool:
    """Whether this regular file is Parquet, with no compression around it."""
    with open(given.path, "rb") as file:
        return _sniffed(file)[1] == "parquet"


def rereadable(given: Input, lasting: contextlib.ExitStack) -> Input:
    """The file itself, as it is at this moment, or a temporary copy of a pipe."""
    if _is_file(given):
        return given._replace(stamp=Stamp.at(given.path))
    with naming(given.label), _opened(given.path) as file:
        return given._replace(path=_spool(file, lasting))


@contextlib.contextmanager
def _opened(path: str, stamp: Stamp | None = None) -> Iterator[IO[bytes] | Snapshot]:
    with contextlib.ExitStack() as stack:
        file: Any
        if path != STANDARD_INPUT:
            file = stack.enter_context(open(path, "rb"))
        elif sys.stdin is None:
            raise OgiveValueError("it is closed")
        else:
            file = sys.stdin.buffer
        was_filled = stamp is not None and stamp.size > 0
        yield Snapshot(file, stamp) if was_filled or _has_size(file) else file


def _has_size(file: IO[bytes]) -> bool:
    """Pipes have none, and the files under /proc claim to be empty."""
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def _spool(stream: Any, lasting: contextlib.ExitStack) -> str:
    """Copy a pipe to a temporary file, for the formats that are not read from start to end."""
    path = os.path.join(lasting.enter_context(tempfile.TemporaryDirectory()), "input")
    with open(path, "wb") as file:
        shutil.copyfileobj(stream, file)
    return path
