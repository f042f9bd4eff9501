"""The interfaces between a reader and bytes that are no file on this machine."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ogive._support.notes import Note

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# The first request asks for this much, which is little to waste if the rest is read out of order.
FIRST_BYTES = 1 << 16
CHANGED = "the object changed while it was read"


class Ranges(Protocol):
    """An object whose bytes any thread can fetch, in any order."""

    @property
    def size(self) -> int: ...

    def fetch(self, start: int, stop: int) -> bytes:
        """Exactly these bytes, which count only once `check_unchanged` has passed."""

    def check_unchanged(self) -> None: ...


class Opened(NamedTuple):
    """One version of an object. Its stream gives all of that version, or raises.

    Attributes:
        is_versioned: Whether a change would be noticed at once, if it were opened again.
        is_decoded: Whether the bytes are text that has been put into UTF-8.
    """

    stream: io.RawIOBase
    size: int | None = None
    ranges: Ranges | None = None
    is_versioned: bool = False
    is_decoded: bool = False
    notes: tuple[Note, ...] = ()


class Origin(Protocol):
    """Where an input's bytes come from. Each time that it is opened, it gives the same ones."""

    @property
    def size(self) -> int | None:
        """None unless it is known without opening the object."""

    @property
    def can_reopen(self) -> bool: ...

    def open(self) -> contextlib.AbstractContextManager[Opened]: ...


class PieceStream(io.RawIOBase):
    """Pieces of bytes, one after another. Each is asked for only when it is needed."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")
        self._failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        if not self._rest:
            self._rest = memoryview(self._next_piece())
        view = memoryview(buffer).cast("B")
        size = min(len(view), len(self._rest))
        view[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size

    def _next_piece(self) -> bytes:
        # A generator that has raised is empty from then on, which would pass for the end.
        if self._failure is not None:
            raise self._failure
        try:
            return next(filter(None, self._pieces), b"")
        except Exception as error:
            self._failure = error
            raise
