"""Splits delimited text into rows in Python: for a file's start, and what Arrow cannot parse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ogive.readers.options import SPACES, WIDE_SPACES

LINE_END = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_GAPS = {SPACES: r"[ \t]+", WIDE_SPACES: r"[ \t]{2,}|\t"}
_BARE = {SPACES: r"[^ \t\r\n]*+", WIDE_SPACES: r"(?:[^ \t\r\n]| (?![ \t]))*+"}


class Row(NamedTuple):
    line: int
    fields: list[str]

    @property
    def is_blank(self) -> bool:
        return not "".join(self.fields).replace("\x1a", "").strip()

    @property
    def is_comment(self) -> bool:
        first = self.fields[0].lstrip()
        return first.startswith(("#", "//", "```")) and not first.upper().startswith("#N/A")


def split_rows(text: str, delimiter: str, line: int = 1) -> Iterator[Row]:
    """Quotes work as in Arrow's parser, except that spaces may come before them."""
    is_spaced = delimiter in _GAPS
    gap = re.compile(_GAPS.get(delimiter, re.escape(delimiter)))
    bare = _BARE.get(delimiter, f"[^{re.escape(delimiter)}\\r\\n]*+")
    field = re.compile(f' *+"([^"]*+(?:""[^"]*+)*+)"({bare})|({bare})')
    at = 0
    while at < len(text):
        match = _LINE.match(text, at)
        assert match is not None
        whole = match[1]
        if '"' not in whole:
            yield Row(line, gap.split(whole.strip(" \t")) if is_spaced else whole.split(delimiter))
            at, line = match.end(), line + 1
            continue
        start, fields = at, []
        at += (len(whole) - len(whole.lstrip(" \t"))) * is_spaced
        while found := field.match(text, at):
            fields.append(found[3] if found[1] is None else found[1].replace('""', '"') + found[2])
            at = found.end()
            if not (separator := gap.match(text, at)):
                break
            at = separator.end()
            if is_spaced and text[at : at + 1] in ("", "\r", "\n"):
                break
        yield Row(line, fields)
        end = LINE_END.match(text, at)
        at = end.end() if end else len(text)
        line += len(LINE_END.findall(text, start, at))
