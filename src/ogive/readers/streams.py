"""A file or pipe that is open, with what a format needs to recognise it and read it."""

from __future__ import annotations

import codecs
import contextlib
import functools
import io
import os
import stat
import sys
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, cast

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.formats import urls
from ogive.readers import encoding
from ogive.readers.compression import compression_of, unpacked
from ogive.readers.options import ReadOptions
from ogive.readers.paths import STANDARD_INPUT, Input
from ogive.readers.peeking import EmptyFileError, Peekable, Readable
from ogive.readers.snapshots import Snapshot, Stamp

if TYPE_CHECKING:
    from ogive.formats.remote.origins import Opened, Ranges

_HEAD_BYTES = 4096


class OpenFile:
    """The bytes of an input, without any compression.

    A format takes them in one way: `stream`, `text`, `path` or `ranges`.

    Attributes:
        head: The first bytes.
        stack: For what must be closed once the reader has handed out its tasks.
        notes: On its encoding, which may turn out only far into the text.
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
        self.notes: list[Note] = []
        self._lasting = lasting
        self._opened: Opened | None = None
        if given.origin is None:
            file = stack.enter_context(opened(given.path, given.stamp))
        else:
            self._opened = stack.enter_context(given.origin.open())
            self.notes += self._opened.notes
            file = cast(Readable, self._opened.stream)
        self._snapshot = file if isinstance(file, Snapshot) else None
        self._is_guarded = False
        self._raw = self._stream = Peekable(file)
        self.head = self._stream.peek(_HEAD_BYTES)
        if compression := compression_of(self.head):
            self._stream = Peekable(unpacked(self.stream(), compression))
            self.head = self._stream.peek(_HEAD_BYTES)
        if compression_of(self.head):
            raise OgiveValueError("the file is compressed twice")

    def position(self) -> int:
        """How many of the file's own bytes have been read."""
        return self._raw.tell()

    @property
    def size(self) -> int | None:
        """The number of bytes, unless they come from a pipe or are compressed."""
        if self._stream is not self._raw:
            return None
        if self._opened is not None:
            return self._opened.size
        return None if self._snapshot is None else self._snapshot.stamp.size

    @property
    def ranges(self) -> Ranges | None:
        """For a remote object, if parts of it can be fetched without the rest."""
        if self._opened is None or self._stream is not self._raw:
            return None
        return self._opened.ranges

    @property
    def has_grown(self) -> bool:
        return self._snapshot is not None and self._snapshot.has_grown

    @property
    def can_reopen(self) -> bool:
        if self.input.origin is not None:
            return self.input.origin.can_reopen
        return self._snapshot is not None and self.input.path != STANDARD_INPUT

    @contextlib.contextmanager
    def reopened(self) -> Iterator[OpenFile]:
        """The same bytes from their start, if it `can_reopen`. This reading is not disturbed."""
        given = self.input
        if self._snapshot is not None:
            given = given._replace(stamp=given.stamp or self._snapshot.stamp)
        with contextlib.ExitStack() as stack:
            yield OpenFile(given, self.options, stack, self._lasting)

    def stream(self) -> Peekable:
        """For a format that is read from start to end, and whose start alone is no table."""
        if self._snapshot is not None:
            self._snapshot.refuse_growth()
        return self._stream

    @functools.cached_property
    def text(self) -> Peekable:
        """The bytes as UTF-8. Raises if they are not text."""
        name = self.options.encoding or encoding.wide_encoding(self.head, self.options.delimiter)
        if self._opened is not None and self._opened.is_decoded:
            name = "utf-8"
        if name and codecs.lookup(name).name not in ("utf-8", "utf-8-sig"):
            text = Peekable(encoding.Transcoded(self.stream(), name))
            head = text.peek(_HEAD_BYTES)
        else:
            text = Peekable(encoding.Utf8(self._stream, name is not None, self.notes))
            head = self.head
            if self._snapshot is not None:
                self._snapshot.keep_lines_whole()
        if len(head) < _HEAD_BYTES and not head.strip():
            raise EmptyFileError
        encoding.check_is_text(head, self.options.delimiter)
        return text

    @property
    def text_head(self) -> bytes:
        return self.text.peek(_HEAD_BYTES)

    @functools.cached_property
    def path(self) -> str:
        """For a format that is read out of order: the file itself, or a temporary copy."""
        stream = self.stream()
        if self.size is None or self._opened is not None or self.input.path == STANDARD_INPUT:
            return spool(stream, self._lasting)
        self._is_guarded = True
        self.stack.enter_context(self.guard())
        return self.input.path

    def guard(self) -> contextlib.AbstractContextManager[None]:
        """Raises if the file at `path` has changed."""
        if not self._is_guarded or self._snapshot is None:
            return contextlib.nullcontext()
        return self._snapshot.stamp.guarding(self.input.path)


@contextlib.contextmanager
def opened(path: str, stamp: Stamp | None = None) -> Iterator[Readable]:
    """A file as it is at this moment, or as it was at `stamp`; or a pipe, or a remote object."""
    with contextlib.ExitStack() as stack:
        if path != STANDARD_INPUT:
            file = cast(io.BufferedReader, stack.enter_context(urls.reading(path)))
        elif sys.stdin is None:
            raise OgiveValueError("it is closed")
        else:
            file = cast(io.BufferedReader, sys.stdin.buffer)
        was_filled = stamp is not None and stamp.size > 0
        yield cast(Readable, Snapshot(file, stamp) if was_filled or _has_size(file) else file)


def _has_size(file: IO[bytes]) -> bool:
    """Pipes have none, and the files under /proc claim to be empty."""
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def spool(stream: Readable, lasting: contextlib.ExitStack) -> str:
    """Copy a stream to a temporary file, and return its path."""
    import shutil
    import tempfile

    path = os.path.join(lasting.enter_context(tempfile.TemporaryDirectory()), "input")
    with open(path, "wb") as file:
        shutil.copyfileobj(stream, file)
    return path
