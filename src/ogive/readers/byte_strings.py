"""Binary values as text. Two values that differ never get the same text."""

from __future__ import annotations

import re
import uuid

import pyarrow as pa

from ogive.arrays.texts import Texts
from ogive.readers import strings

# Every escaped value has this, so a value that has it already must be escaped too.
_ESCAPE = re.compile(rb"\\x[89a-f][0-9a-f]")


def readable(value: bytes) -> str:
    """The text itself if it is UTF-8, and otherwise as Python writes bytes: `caf\\xe9`."""
    try:
        return _escaped(value) if _ESCAPE.search(value) else value.decode()
    except UnicodeDecodeError:
        return _escaped(value)


def _escaped(value: bytes) -> str:
    return value.decode("latin-1").encode("unicode_escape").decode()


def readable_texts(values: Texts) -> Texts:
    if _are_utf8(values) and not _ESCAPE.search(values.letters.data):
        return values
    return Texts.of(map(readable, _each(values)))


def uuid_texts(values: Texts) -> Texts:
    """What stands in a null's place may have any length."""
    return Texts.of(
        str(uuid.UUID(bytes=value)) if len(value) == 16 else readable(value)
        for value in _each(values)
    )


def _are_utf8(values: Texts) -> bool:
    try:
        strings.from_texts(values).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _each(values: Texts) -> list[bytes]:
    letters = values.letters.tobytes()
    slices = zip(values.starts.tolist(), values.stops.tolist(), strict=True)
    return [letters[start:stop] for start, stop in slices]
