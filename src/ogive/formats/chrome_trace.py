"""The events of a Chrome trace, as far as they can be read."""

from __future__ import annotations

import decimal
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from ogive._support.errors import OgiveValueError
from ogive.formats.json_stream import CHUNK_SIZE, CutOff, Damaged, JsonStream, SalvagedChunks

# Wide enough for any int64, and independent of the caller's context.
_DECIMALS = decimal.Context(prec=40)
_NANOSECOND = decimal.Decimal("0.001")
# torch.profiler leaves the quotes in a name as they are, and starts a line after the name.
_TORCH_NAME = re.compile(r'\{\s*"ph": "X",\s*"cat": "\w+",\s*"name": "(.*)",\r?\n\s*"pid": ')


def nanoseconds(microseconds: Any) -> int:
    """A time from an event, to the nearest nanosecond. Raises ValueError if it is not a number."""
    if type(microseconds) is int:
        return microseconds * 1000
    if type(microseconds) is not str:
        raise OgiveValueError(microseconds)
    integer, _, fraction = microseconds.partition(".")
    if len(fraction) <= 3 and fraction.isdecimal():
        return int(integer + fraction.ljust(3, "0"))
    try:
        rounded = decimal.Decimal(microseconds).quantize(_NANOSECOND, context=_DECIMALS)
        return int(rounded.scaleb(3, _DECIMALS))
    except ArithmeticError:
        raise OgiveValueError(microseconds) from None


class EventReader:
    """Reads an array of events, an object with `traceEvents`, or several of those in a row.

    Once `batches` is spent, the attributes say what was wrong with the text.
    """

    def __init__(self, stream: IO[bytes], advance: Callable[[int], None]) -> None:
        self._chunks = SalvagedChunks(stream, advance, CHUNK_SIZE)
        self._json = JsonStream(self._chunks, CHUNK_SIZE)
        self.stack_frames: dict[str, Any] = {}
        self.is_cut_off = self.has_overflowed = False
        self.damaged = 0
        self.first_damage = 0
        self._has_events = self._is_lost = False

    @property
    def gzip_fault(self) -> str | None:
        return self._chunks.gzip_fault

    def batches(self) -> Iterator[list[Any]]:
        """Lists of events, in the file's order. Numbers with a fraction are left as text."""
        text = self._json
        opening = text.peek()
        try:
            while opening in ("[", "{") and text.peek():
                try:
                    yield from self._resumed() if self._is_lost else self._document()
                except Damaged:
                    self._is_lost = True
        except CutOff:
            self.is_cut_off = not self._is_lost or bool(text.peek())
        if not self._has_events:
            raise OgiveValueError(self._refusal(opening))

    def _refusal(self, opening: str) -> str:
        if self.gzip_fault:
            return f"the gzip stream {self.gzip_fault} before the first event"
        if not opening:
            return "the file is empty"
        if opening not in ("[", "{"):
            return f"this is not a Chrome trace in JSON: it starts with {opening!r}"
        if self.is_cut_off:
            return "the file is cut off before the first event"
        return "this is not a Chrome trace: it has no traceEvents array"

    def _document(self) -> Iterator[list[Any]]:
        if self._json.take("["):
            yield from self._array()
        elif self._json.take("{"):
            yield from self._object()
        else:
            raise Damaged

    def _resumed(self) -> Iterator[list[Any]]:
        """After damage outside an array, take the next whole event for one of an array's."""
        if found := self._recover():
            yield found
            yield from self._array()
            yield from self._object()
            self._is_lost = False

    def _object(self) -> Iterator[list[Any]]:
        text = self._json
        members = {}
        while not text.take("}"):
            name = text.value()
            if not isinstance(name, str) or not text.take(":"):
                raise Damaged if text.peek() else CutOff
            if name == "traceEvents" and text.take("["):
                yield from self._array()
            else:
                members[name] = member = text.value()
                if name == "stackFrames" and isinstance(member, dict):
                    self.stack_frames |= member
                if name == "viztracer_metadata" and isinstance(member, dict):
                    self.has_overflowed |= member.get("overflow") is True
        if "ph" in members:  # an event on a line of its own
            self._has_events = True
            yield [members]

    def _array(self) -> Iterator[list[Any]]:
        text = self._json
        self._has_events = True
        while not text.take("]"):
            try:
                yield text.objects() or [text.value()]
            except Damaged:
                if not text.escape_quotes(_TORCH_NAME):
                    yield self._recover()

    def _recover(self) -> list[Any]:
        """Pass over damage to the next whole event, and return that, or nothing at the end."""
        text = self._json
        if not self.damaged:
            self.first_damage = text.position
        self.damaged += 1
        while text.peek() == "{" or text.skip_to("{"):
            try:
                if "ph" in (found := text.value()):
                    return [found]
            except (Damaged, CutOff):
                text.skip_to("{")
        self._is_lost = True  # the closing brackets may have been passed over
        return []
