"""Turns a stream of text into UTF-8."""

from __future__ import annotations

import codecs
import io
import re
from typing import Any

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option

NOT_UTF8 = Note(
    "encoding",
    "Some of the text is not UTF-8, and was read as Windows-1252",
    option=Option("encoding"),
    advice="; {} names another",
)
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_AT_A_TIME = 1 << 20


def _as_windows(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("ogive-cp1252", _as_windows)


def decoded(data: bytes | bytearray, encoding: str | None) -> tuple[str, list[Note]]:
    """The text, and a note if it was not all UTF-8. That is an error if UTF-8 was asked for."""
    try:
        return data.decode(), []
    except UnicodeDecodeError as error:
        if encoding is not None:
            raise _misfit(error, encoding) from None
        return data.decode(errors="ogive-cp1252"), [NOT_UTF8]


def _misfit(error: UnicodeError, encoding: str) -> ValueError:
    found = (
        repr(error.object[error.start :][:8]) if isinstance(error, UnicodeDecodeError) else error
    )
    return OgiveValueError(
        f"the text is cut short, or is not {encoding}: it has {found}; see --encoding"
    )


def find_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, from a byte-order mark or from where the zeros are."""
    if marked := next((name for mark, name in _MARKS.items() if start.startswith(mark)), None):
        return marked
    even = start[0::2].count(0)
    odd = start[1::2].count(0)
    if max(even, odd) > max(len(start) / 4, 1) and min(even, odd) <= len(start) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def check_is_text(start: bytes) -> None:
    if not start.strip():
        raise OgiveValueError("the file is empty")
    if b"\0" in start.partition(b"\n")[0] or len(_CONTROL.findall(start)) > 1 + len(start) / 25:
        cause = "NUL bytes" if b"\0" in start else "control characters"
        raise OgiveValueError(
            f"this is not a CSV file, nor any other table that ogive reads: it has {cause}"
        )


class Transcoded(io.RawIOBase):
    def __init__(self, stream: Any, encoding: str) -> None:
        self._stream = stream
        self._encoding = encoding
        self._ready = io.BytesIO()
        self._decoder = codecs.getincrementaldecoder(encoding)()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        size = self._ready.readinto(view)
        while size < len(view):
            data = self._stream.read(_AT_A_TIME)
            try:
                self._ready = io.BytesIO(self._decoder.decode(data, not data).encode())
            except UnicodeError as error:
                raise _misfit(error, self._encoding) from None
            size += self._ready.readinto(view[size:])
            if not data:
                break
        return size
