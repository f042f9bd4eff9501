"""A window on a long JSON text that may be damaged, from which values are decoded one at a time."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from ogive._support.errors import OgiveValueError

CHUNK_SIZE = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"
_SPACES = re.compile(r"[ \t\r\n\ufeff]*")
_SPACES_AND_COMMAS = re.compile(r"[\s,]*")
_BETWEEN_OBJECTS = re.compile(r"\}\s*,\s*\{")
_BARE_QUOTE = re.compile(r'(?<!\\)"')
# A token that the window cuts short, such as -Infinity or a pair of \u escapes, fails this near it.
_LONGEST_TOKEN = 16
_LONGEST_FORM = 1 << 14


class CutOff(OgiveValueError):
    """The text ends inside a value, or too soon after a fault to tell."""


class Damaged(OgiveValueError):
    """What comes next is not JSON."""


class SalvagedChunks:
    """As much text as can be had from a stream, gzipped or not, in UTF-8, UTF-16 or UTF-32.

    `advance` is told of the bytes read. `gzip_fault` says why a gzip stream ended early, if it did.
    """

    def __init__(
        self, stream: IO[bytes], advance: Callable[[int], None], chunk_size: int = CHUNK_SIZE
    ) -> None:
        self.gzip_fault: str | None = None
        self._file = io.BufferedReader(_Counted(stream, advance), chunk_size)
        self._chunk_size = chunk_size

    def __iter__(self) -> Iterator[str]:
        is_gzip = self._file.peek(2).startswith(_GZIP_MAGIC)
        source = gzip.GzipFile(fileobj=self._file) if is_gzip else self._file
        try:
            data = source.read(4)
            decoder = codecs.getincrementaldecoder(json.detect_encoding(data))("replace")
            while data:
                yield decoder.decode(data)
                # `read` would lose what it had gathered to an error.
                data = source.read1(self._chunk_size)
        except EOFError:
            self.gzip_fault = "is cut off"
        except (gzip.BadGzipFile, zlib.error) as error:
            self.gzip_fault = f"is damaged ({error})"


class _Counted(io.RawIOBase):
    def __init__(self, stream: Any, advance: Callable[[int], None]) -> None:
        self._stream = stream
        self._advance = advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self._advance(size)
        return size


class JsonStream:
    """Holds about `chunk_size` characters of the text, or one value if that is longer.

    Commas between values count as white space. Numbers with a fraction stay text, since a float64
    would round a trace's times.
    """

    def __init__(self, chunks: Iterable[str], chunk_size: int) -> None:
        self._chunks = iter(chunks)
        self._chunk_size = chunk_size
        self._decode = json.JSONDecoder(parse_float=str, strict=False).raw_decode
        self._text = ""
        self._at = 0
        self._passed = 0
        # Lines are counted only when asked for, or when the window moves on.
        self._line = 1
        self._line_counted_to = 0
        self._one_by_one_until = 0

    @property
    def position(self) -> int:
        """How many characters lie behind."""
        return self._passed + self._at

    def line(self) -> int:
        """The number of the current line, from 1."""
        self._line += self._text.count("\n", self._line_counted_to, self._at)
        self._line_counted_to = self._at
        return self._line

    def peek(self) -> str:
        """Move to the next character that is not white space, and return it; at the end, ""."""
        while True:
            if gap := _SPACES_AND_COMMAS.match(self._text, self._at):
                self._at = gap.end()
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        """Move past `character`, if that comes next."""
        if self.peek() != character:
            return False
        self._at += 1
        return True

    def match(self, pattern: re.Pattern[str], within: int) -> re.Match[str] | None:
        """Match `pattern` here, against at least `within` characters, without moving."""
        if len(self._text) - self._at < within:
            self._extend(within)
        return pattern.match(self._text, self._at)

    def objects(self) -> list[Any]:
        """Inside an array, decode all the items in the window at once, if that works; else none.

        The place to cut is a guess. A wrong one leaves a string or a bracket open, and so fails.
        """
        if self.position < self._one_by_one_until:
            return []
        if len(self._text) - self._at < self._chunk_size // 2:
            self._extend()
        self._one_by_one_until = self._passed + len(self._text)
        cut = len(self._text)
        while (cut := self._text.rfind("}", self._at, cut)) >= 0:
            if _BETWEEN_OBJECTS.match(self._text, cut):
                try:
                    items, end = self._decode(f"[{self._text[self._at : cut + 1]}]")
                except (ValueError, RecursionError):
                    break
                # Two brackets were added; if the array ended sooner, stop before its own.
                self._at += end - 2
                self._one_by_one_until = 0
                return list(items)
        return []

    def escape_quotes(self, form: re.Pattern[str]) -> bool:
        """If `form` comes next, escape the bare quotes in its group, and say if there were any."""
        found = self.match(form, _LONGEST_FORM)
        if not found:
            return False
        escaped, added = _BARE_QUOTE.subn(r'\\"', found[1])
        self._text = "".join([self._text[: found.start(1)], escaped, self._text[found.end(1) :]])
        self._passed -= added
        return added > 0

    def skip_to(self, character: str) -> bool:
        """Move to the next `character` after this one, or to the end, and say which."""
        self._at = min(self._at + 1, len(self._text))
        while (found := self._text.find(character, self._at)) < 0:
            self._at = len(self._text)
            if not self._extend():
                return False
        self._at = found
        return True

    def value(self) -> Any:
        """Decode the next value and move past it, or raise and stay before it."""
        self.peek()
        while True:
            near_end = len(self._text) - _LONGEST_TOKEN
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if error.pos < near_end and not error.msg.startswith("Unterminated"):
                    raise Damaged(self._explain(error)) from None
                if not self._extend():
                    raise CutOff(self._explain(error)) from None
            except RecursionError:
                raise Damaged(f"the JSON is nested too deeply on line {self.line()}") from None
            except ValueError:  # Python's limit on the digits of an integer
                raise Damaged(f"the JSON has too long an integer on line {self.line()}") from None
            else:
                if end < near_end or not self._extend():  # a number may go on in the next chunk
                    self._at = end
                    return value

    def _explain(self, error: json.JSONDecodeError) -> str:
        line = self.line() + self._text.count("\n", self._at, error.pos)
        spaces = _SPACES.match(self._text, error.pos)
        is_at_end = spaces is not None and spaces.end() == len(self._text)
        is_cut = is_at_end or error.msg.startswith("Unterminated")
        cause = "is cut short" if is_cut else "is not valid"
        return f"the JSON {cause} on line {line}: {error.msg}"

    def _extend(self, least: int = 0) -> bool:
        """At least double what lies ahead, so that a long value is decoded only a few times."""
        ahead = self._text[self._at :]
        wanted = max(self._chunk_size, len(ahead), least)
        parts = [ahead]
        size = 0
        for chunk in self._chunks:
            parts.append(chunk)
            size += len(chunk)
            if size >= wanted:
                break
        if not size:
            return False
        self.line()
        self._passed = self.position
        self._text = "".join(parts)
        self._at = 0
        self._line_counted_to = 0
        return True
