"""Turns a stream of text into UTF-8. chardet names any other encoding, and is loaded only then."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ogive import _core
from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive.readers.peeking import Peekable, Readable

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Rarer encodings would be chosen by mistake for short files more often than rightly.
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_WESTERN = ("cp1252", "latin-1")
_OTHER_SCRIPTS = ("cp1251", "koi8-r", "cp932", "euc-jp", "gb18030", "cp949")
# Without such a word they are not offered, as chardet takes the last letter of "café" for Cyrillic.
_WORD_OF_ANOTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}")
# Hive's delimiter, Ctrl-A, is not among them.
_CONTROL = re.compile(rb"[\x00\x02-\x08\x0e-\x19]")
_AT_A_TIME = 1 << 20
_LONGEST_CHARACTER = 4
_SHOWN_BYTES = 40


def _detected(data: bytes, candidates: Sequence[str]) -> str | None:
    import chardet

    found = chardet.detect(data, include_encodings=candidates, no_match_encoding=None)["encoding"]
    return found if found is None else str(found)


def wide_encoding(head: bytes, delimiter: str | None) -> str | None:
    """UTF-16 or UTF-32, in which every line end has a zero byte."""
    has_zeros = b"\0" in head.rstrip(b"\0") and delimiter != "\0"
    if has_zeros or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _detected(head, _WIDE)
    return None


def check_is_text(head: bytes, delimiter: str | None) -> None:
    if delimiter and delimiter != "\n":
        head = head.replace(delimiter.encode(), b",")
    head = head.rstrip(b"\0") or head
    if b"\0" in head.partition(b"\n")[0] or len(_CONTROL.findall(head)) > 1 + len(head) / 25:
        cause = "NUL bytes" if b"\0" in head else "control characters"
        raise OgiveValueError(
            f"this is not a CSV file, nor any other table that ogive reads: it has {cause}"
        )


def _misfit(encoding: str, found: bytes) -> OgiveValueError:
    shown = found[:_SHOWN_BYTES]
    return OgiveValueError(
        f"the text is cut short, or is not {encoding.lower()}: it has {shown!r}; see --encoding"
    )


class Transcoded(io.RawIOBase):
    def __init__(self, stream: Readable, encoding: str) -> None:
        self._stream = stream
        self._encoding = encoding
        self._ready = io.BytesIO()
        self._decoder = codecs.getincrementaldecoder(encoding)()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        while not (size := self._ready.readinto(buffer)):
            data = self._stream.read(_AT_A_TIME)
            try:
                self._ready = io.BytesIO(self._decoder.decode(data, not data).encode())
            except UnicodeDecodeError as error:
                raise _misfit(self._encoding, error.object[error.start :]) from None
            except UnicodeError:
                raise _misfit(self._encoding, data) from None
            if not data:
                return self._ready.readinto(buffer)
        return size


class Utf8(io.RawIOBase):
    """Text that is UTF-8 unless its first line that is not ASCII shows otherwise.

    Another encoding is then an error if UTF-8 `is_certain`, and otherwise gets one of the `notes`.
    """

    def __init__(self, stream: Peekable, is_certain: bool, notes: list[Note]) -> None:
        self._stream = stream
        self._is_certain = is_certain
        self._notes = notes
        self._transcoded: Transcoded | None = None
        self._checked_ahead = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        if self._transcoded is not None:
            return self._transcoded.readinto(buffer)
        view = memoryview(buffer).cast("B")
        if self._checked_ahead:
            size = self._stream.readinto(view[: self._checked_ahead])
            self._checked_ahead -= size
            return size
        data = np.frombuffer(view, np.uint8)[: self._stream.readinto(view)]
        valid = _core.ascii_prefix(data)
        if valid == data.size:
            return data.size
        valid += _core.utf8_prefix(data[valid:])
        if valid < data.size:
            # The buffer may have ended in the middle of a character.
            rest = data[valid:].tobytes() + self._stream.peek(_LONGEST_CHARACTER)
            whole = _core.utf8_prefix(np.frombuffer(rest, np.uint8))
            if whole < data.size - valid:
                self._switch(data.tobytes(), valid)
                return self.readinto(buffer)
            self._checked_ahead = whole - (data.size - valid)
        self._is_certain = True
        return data.size

    def _switch(self, data: bytes, valid: int) -> None:
        line_start = max(data.rfind(b"\n", 0, valid), data.rfind(b"\r", 0, valid)) + 1
        if self._is_certain or not data[:line_start].isascii():
            raise _misfit("utf-8", data[max(line_start, valid - _SHOWN_BYTES // 2) :])
        self._stream.unread(data)
        lines = self._stream.peek(line_start + _AT_A_TIME)[line_start:].splitlines(keepends=True)
        sample = b"".join(line for line in lines if not line.isascii())
        others = _OTHER_SCRIPTS if _WORD_OF_ANOTHER_SCRIPT.search(sample) else ()
        name = _detected(sample, _WESTERN + others) or _WESTERN[0]
        details = f"Some of the text is not UTF-8, and was read as {name}"
        self._notes.append(
            Note("encoding", details, None, Option("encoding"), "; {} names another")
        )
        self._transcoded = Transcoded(self._stream, name)
