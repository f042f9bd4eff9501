"""A description as CSV, in which no text can be taken for a formula."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ogive.report.records import FieldType, exact_text, fields, is_absent, records
from ogive.report.view import DescriptionView

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Some spreadsheets split at semicolons or tabs, and a formula could start after one.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^$|^ ')


def description_lines(view: DescriptionView) -> Iterator[str]:
    types = fields(view)
    yield ",".join(map(_text, types))
    for record in records(view):
        yield ",".join([_cell(record.get(name), kind) for name, kind in types.items()])


def _cell(figure: Any, kind: FieldType) -> str:
    if is_absent(figure):
        return ""
    if kind == "boolean":
        return "true" if figure else "false"
    if kind == "text":
        return _text(figure)
    text = exact_text(figure)
    return text.removesuffix(".0") if kind == "float" else text


def _text(text: str) -> str:
    is_negative_number = re.fullmatch(r"-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", text)
    if text.startswith(_FORMULA_STARTS) and not is_negative_number:
        text = "'" + text
    if _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text
