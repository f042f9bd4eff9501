"""OpenDocument spreadsheets.

calamine gives none of their merged ranges, and spells out every repeated cell of every sheet.
"""

from __future__ import annotations

import datetime
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from ogive._support.errors import OgiveError
from ogive.readers import zips
from ogive.readers.sheets.grid import (
    Grid,
    Merge,
    Tab,
    check_size,
    damaged,
    kept_columns,
    protected,
)
from ogive.readers.sheets.package import check_unpacked_size
from ogive.readers.values import Value

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_CELLS = (f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell")
_BREAKS = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")
_MOST_COLUMNS = 1 << 14
# Each is written as a count, so a few bytes could stand for any number of them.
_MOST_SPACES = 256


class _Rows(NamedTuple):
    """Rows that are all alike, and the columns over which each of their values is repeated."""

    numbers: range
    runs: list[tuple[int, int, Value]]


class _Table:
    def __init__(self) -> None:
        self._filled: list[_Rows] = []
        self._merges: list[Merge] = []
        self._height = 0

    def add(self, row: Element) -> None:
        top = self._height
        self._height += _count(row, f"{_TABLE}number-rows-repeated")
        runs = []
        stop = 0
        for cell in row:
            if cell.tag not in _CELLS:
                continue
            start = stop
            stop += _count(cell, f"{_TABLE}number-columns-repeated")
            if (value := _value(cell)) == "":
                continue
            runs.append((start, stop, value))
            height = _count(cell, f"{_TABLE}number-rows-spanned")
            width = _count(cell, f"{_TABLE}number-columns-spanned")
            if height > 1 or width > 1:
                self._merges.append(Merge(top, start, top + height - 1, start + width - 1))
        if runs:
            self._filled.append(_Rows(range(top, self._height), runs))

    def grid(self) -> Grid:
        spans = {(start, stop) for rows in self._filled for start, stop, _ in rows.runs}
        if any(stop > _MOST_COLUMNS for _, stop in spans):
            raise damaged(f"a cell lies beyond column {_MOST_COLUMNS:,}, which is the last")
        is_filled = bytearray(_MOST_COLUMNS)
        for start, stop in spans:
            is_filled[start:stop] = b"\1" * (stop - start)
        columns = kept_columns([column for column, flag in enumerate(is_filled) if flag])
        places = {column: place for place, column in enumerate(columns)}
        height = sum(len(rows.numbers) for rows in self._filled)
        cells = sum(
            len(rows.numbers) * (stop - start)
            for rows in self._filled
            for start, stop, _ in rows.runs
        )
        check_size(height, len(columns), cells)

        def rows() -> Iterator[tuple[int, Sequence[Value]]]:
            for numbers, runs in self._filled:
                values: list[Value] = [""] * len(columns)
                for start, stop, value in runs:
                    values[places[start] : places[start] + stop - start] = [value] * (stop - start)
                for number in numbers:
                    yield number, values

        return Grid(rows, columns, self._merges)


class OdsBook:
    """All the sheets are in one part, so all are read."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.tabs: list[Tab] = []
        self._tables: dict[str, _Table] = {}
        members = {member.filename: member for member in archive.infolist()}
        if manifest := members.get("META-INF/manifest.xml"):
            with zips.open_member(archive, manifest) as stream:
                if b"encryption-data" in stream.read(1 << 20):
                    raise protected()
        if "content.xml" not in members:
            raise damaged("it lacks its part 'content.xml'")
        check_unpacked_size([members["content.xml"]])
        with zips.open_member(archive, members["content.xml"]) as stream:
            try:
                self._parse(stream)
            except OgiveError:
                raise
            except (ParseError, ValueError, LookupError, OverflowError, RecursionError) as error:
                raise damaged(error) from error

    def _parse(self, content: IO[bytes]) -> None:
        hidden_styles = set()
        table = _Table()
        depth = 0  # a drawing in a sheet may hold a table of its own
        for event, element in iterparse(content, ("start", "end")):
            if element.tag == f"{_TABLE}table":
                depth += 1 if event == "start" else -1
                if not depth:
                    name = element.get(f"{_TABLE}name", "")
                    is_hidden = element.get(f"{_TABLE}style-name", "") in hidden_styles
                    self.tabs.append(Tab(name, not is_hidden))
                    self._tables.setdefault(name, table)
                    table = _Table()
                    element.clear()
            elif event == "start":
                continue
            elif element.tag == f"{_TABLE}table-row" and depth == 1:
                table.add(element)
                element.clear()
            elif element.tag == f"{_STYLE}style" and _hides_sheet(element):
                hidden_styles.add(element.get(f"{_STYLE}name"))

    def grid(self, name: str) -> Grid:
        return self._tables[name].grid()


def _hides_sheet(style: Element) -> bool:
    return any(properties.get(f"{_TABLE}display") == "false" for properties in style)


def _count(element: Element, attribute: str) -> int:
    count = int(element.get(attribute, 1))
    if not 0 < count < 2**31:
        raise damaged(f"something is repeated {count} times")
    return count


def _date(text: str) -> Value:
    moment = datetime.datetime.fromisoformat(text)
    if moment.tzinfo is not None:
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment if "T" in text else moment.date()


def _duration(text: str) -> Value:
    """One within a day is a time of day, as it is in Excel's formats."""
    if (found := _DURATION.fullmatch(text)) is None:
        return text
    days, hours, minutes, seconds = map(float, found.groups("0")[1:])
    duration = datetime.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    if found[1]:
        return -duration
    return duration if duration.days else (datetime.datetime.min + duration).time()


# For each type of value, the attribute that holds it and the function that reads it.
_TYPES: dict[str | None, tuple[str, Callable[[str], Value]]] = {
    **dict.fromkeys(("float", "percentage", "currency"), (f"{_OFFICE}value", float)),
    "date": (f"{_OFFICE}date-value", _date),
    "time": (f"{_OFFICE}time-value", _duration),
    "boolean": (f"{_OFFICE}boolean-value", lambda text: text.lower() in ("true", "1")),
}


def _value(cell: Element) -> Value:
    if cell.get(_CALC_TYPE) == "error":
        return ""
    attribute, read = _TYPES.get(cell.get(f"{_OFFICE}value-type"), (f"{_OFFICE}string-value", str))
    if (stored := cell.get(attribute)) is not None:
        return read(stored) if stored else ""
    return "\n".join(map(_text, cell.findall(f"{_TEXT}p")))


def _text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), _MOST_SPACES)
    inner = "".join(_text(child) + (child.tail or "") for child in element)
    return _BREAKS.get(element.tag) or (element.text or "") + inner
