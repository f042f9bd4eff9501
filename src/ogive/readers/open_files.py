"""Files that the caller has opened. They are read from where they stand, and left open."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import IO, Any

from ogive._support.errors import OgiveValueError
from ogive.formats import urls
from ogive.formats.remote.origins import Opened, PieceStream
from ogive.readers.paths import Input

_PIECE_SIZE = 1 << 20


def input_of(file: IO[Any]) -> Input:
    name = getattr(file, "name", None)
    label = urls.shown(name) if isinstance(name, str) and name else "the open file"
    try:
        is_text = isinstance(file.read(0), str)
    except (OSError, ValueError):
        raise OgiveValueError(f"{label}: it is closed, or not open for reading") from None
    return Input("", label, origin=_CallersFile(file, is_text))


class _CallersFile:
    size = None

    def __init__(self, file: IO[Any], is_text: bool) -> None:
        self._file = file
        self._is_text = is_text
        self._start: int | None = None
        # A text file that has been iterated over refuses to tell its position.
        with contextlib.suppress(OSError, AttributeError):
            self._start = file.tell() if file.seekable() else None
        self.can_reopen = self._start is not None

    @contextlib.contextmanager
    def open(self) -> Iterator[Opened]:
        with contextlib.ExitStack() as stack:
            if self._start is not None and (position := self._file.tell()) != self._start:
                # An earlier reading may still be under way.
                stack.callback(self._file.seek, position)
                self._file.seek(self._start)
            stream = PieceStream(iter(self._read, b""))
            yield Opened(stream, is_versioned=self.can_reopen, is_decoded=self._is_text)

    def _read(self) -> bytes:
        piece: str | bytes | None = self._file.read(_PIECE_SIZE)
        if piece is None:
            raise OgiveValueError("it does not wait for its data; open it in blocking mode")
        return piece.encode() if isinstance(piece, str) else piece
