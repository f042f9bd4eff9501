"""What the start of a CSV file says: its encoding, its delimiter and its names."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator

from ogive.tables.csv_blocks import Bytes
from ogive.tables.csv_cells import MISSING, NUMBER

_GROUPED_BY_POINTS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})*|0")
_ROWS_TO_JUDGE = 1000


def check_encoding(start: bytes) -> None:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("the text is UTF-16; save it as UTF-8")
    if b"\0" in start:
        raise ValueError("this is not a CSV, Parquet, Arrow, .npy or .npz file: it has NUL bytes")
    if not start.strip():
        raise ValueError("the file is empty")


def find_delimiter(start: bytes) -> bytes:
    """The first of tab, comma, semicolon and bar that the header and the next row both have."""
    rows = re.split(rb"[\r\n]+", re.sub(rb'"[^"]*"', b"_", start).strip(b"\r\n"), maxsplit=2)[:2]
    marks = (b"\t", b",", b";", b"|")
    return next((mark for mark in marks if all(mark in row for row in rows)), b",")


def split_rows(text: str, delimiter: bytes) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter.decode())


def read_header(row: Bytes, delimiter: bytes) -> tuple[list[str], bool, list[str]]:
    """The names in the first row, whether it is a header at all, and a note if that is a guess."""
    try:
        names = [name.strip() for name in next(split_rows(row.decode(), delimiter))]
    except UnicodeDecodeError as error:
        raise ValueError("the header is not UTF-8 text; save the file as UTF-8") from error
    except csv.Error as error:
        raise ValueError(f"the header cannot be read: {error}") from error
    given = [name for name in names if name not in MISSING]
    if not given or not all(NUMBER.fullmatch(name) for name in given):
        return names, True, []
    # pandas leaves its index unnamed, and numbers the columns of a plain matrix.
    if len(names) > 1 and (not names[0] or names == [str(n) for n in range(len(names))]):
        return names, True, ["The first row is all numbers, but was read as a header."]
    return [""] * len(names), False, ["The first row is all numbers, so it was read as data."]


def doubts_about_points(body: Bytes, delimiter: bytes, names: list[str]) -> list[str]:
    """Notes on columns such as 1.200, which may be thousands where fields end in semicolons."""
    if delimiter != b";":
        return []
    rows: list[list[str]] = []
    with contextlib.suppress(csv.Error):
        rows += itertools.islice(split_rows(body.decode("latin-1"), delimiter), _ROWS_TO_JUDGE)
    notes = []
    whole_rows = [row for row in rows if len(row) == len(names)]
    for name, cells in zip(names, zip(*whole_rows, strict=True), strict=False):
        given = [cell.strip() for cell in cells if cell.strip() not in MISSING]
        example = next((cell for cell in given if "." in cell), None)
        if example and all(_GROUPED_BY_POINTS.fullmatch(cell) for cell in given):
            notes.append(
                f"In column {name!r}, the point in {example!r} was read as a decimal point, "
                "though it may separate thousands."
            )
    return notes
