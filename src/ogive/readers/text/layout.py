"""Finds from a table's first rows where its data start, and which fields are columns."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive._support.wording import counted
from ogive.readers.infer.kinds import kind_of
from ogive.readers.options import ReadOptions, check_width
from ogive.readers.peeking import EmptyFileError
from ogive.readers.protocols import Schema, unique_names
from ogive.readers.text import headers
from ogive.readers.text.delimiters import usual_width
from ogive.readers.text.rows import Row

_ROWS_BELOW = 20
# Each costs memory in every row, and a spreadsheet may leave thousands after a header.
_MOST_SPARE_BEYOND_ROWS = 64
EXTRA_ROWS = Option("keep_extra_rows", True)


class LongerRows(enum.Enum):
    """What becomes of a row with blank fields too many, which a bare comma may have shifted."""

    TAKEN = enum.auto()  # a shift would put a stray in the last column, which is reported
    NOTED = enum.auto()  # the last column is always filled, so a shift is unlikely
    REFUSED = enum.auto()


class Layout(NamedTuple):
    """Each row's first fields have the `names`. Any others must be empty.

    Attributes:
        spare: The names of the fields at either end that had no name, and no value at first.
        least_fields: A row with fewer is short.
        width: The usual number of fields.
        body: The place of the first row of data, among those that were judged.
        has_lone_column: With values in one column alone, bare separators are its empty cell.
    """

    names: list[str]
    spare: tuple[str, ...]
    least_fields: int
    width: int
    body: int
    notes: list[Note]
    has_lone_column: bool
    longer_rows: LongerRows

    @property
    def schema(self) -> Schema:
        return Schema(tuple(self.names), infers_types=True, spare=self.spare)

    def refusal(self, line: int, fields: int) -> OgiveValueError:
        fault = f"has {counted(fields, 'field')}, but the first has {self.least_fields}"
        options = "--delimiter, --quote, --escape and --skip-bad-rows"
        return OgiveValueError(f"line {line} {fault}; see {options}")


def comments_note(line: int) -> Note:
    return Note("comments", f"Lines that start as comments do were skipped, from line {line} on")


def find_layout(rows: list[Row], options: ReadOptions, is_spaced: bool = False) -> Layout:
    """`rows` are the first that are not blank, or those from the header's line on."""
    header = options.header
    if not rows:
        if not header:
            raise EmptyFileError
        raise OgiveValueError(f"there is no header on line {header:d}")
    width = usual_width([row for row in rows if not row.is_comment] or rows)
    start = 0 if header and header is not True else headers.table_start(rows, width)
    while header is not None and not header and start and headers.is_data(rows[start - 1], width):
        start -= 1
    given, body_start, notes = _find_names(rows, start, header, is_spaced)
    if given and not options.keep_extra_rows and (more := headers.further_lines(rows[body_start:])):
        details = (
            f"{lines_were(rows[body_start : body_start + more])} skipped, as more of the header"
        )
        notes.append(Note("further_header", details, None, EXTRA_ROWS, "; {} reads data there"))
        body_start += more
    body = rows[body_start:]
    own = len(given or rows[start].fields)
    width = usual_width(body) if body else own
    if not given:
        own = max(own, width)
    elif len(given) > 1 and _has_row_names(body, own):
        given = ["", *given]
        own += 1
        details = "Every row has one more field than the header, so the first has no name"
        notes.append(Note("row_names", details))
    # Spreadsheets leave fields at either end that have no name and no values.
    filled = headers.filled_places([row for row in body if not row.is_rule])
    used = {place for place, name in enumerate(given) if name}
    used |= {place for place in filled if place < own}
    first, stop = (min(used), max(used) + 1) if used else (0, own)
    width = max(width, stop)
    names = unique_names((given or [""] * own)[first:stop])
    own = min(own, width + _MOST_SPARE_BEYOND_ROWS)
    check_width(own)
    places = [*range(first), *range(stop, own)]
    spare = unique_names([*names, *(f"column_{place + 1}" for place in places)])[len(names) :]
    longer_rows = _longer_rows(body, stop)
    if own > stop and longer_rows is LongerRows.TAKEN:
        longer_rows = LongerRows.NOTED  # a shift would only fill a spare column
    every = [*spare[:first], *names, *spare[first:]]
    return Layout(
        every, tuple(spare), stop, width, body_start, notes, len(filled) == 1, longer_rows
    )


def lines_were(rows: Sequence[Row]) -> str:
    if len(rows) == 1:
        return f"Line {rows[0].line} was"
    return f"{len(rows)} lines, from line {rows[0].line} on, were"


def _find_names(
    rows: list[Row], start: int, header: int | bool | None, is_spaced: bool
) -> tuple[list[str], int, list[Note]]:
    """The names, if there are any, and the place of the row after them."""
    notes = []
    if skipped := [row for row in rows[:start] if not row.is_comment]:
        details = f"{lines_were(skipped)} skipped, as a title above the table"
        notes.append(Note("title", details, None, Option("header"), "; {} can name a line"))
    comments = [row for row in rows[:start] if row.is_comment]
    is_header, doubt = headers.guess_header(rows[start], rows[start + 1 :])
    if header is not None:
        is_header, doubt = bool(header), None
    given = [field.strip() for field in rows[start].fields] if is_header else []
    names = _commented(rows[start - 1], is_spaced) if start and header in (None, True) else []
    is_named = len(names) == len(rows[start].fields) and not any(map(kind_of, names))
    if (
        is_named
        and not headers.tops_values(rows[start], rows[start + 1 :])
        and (names[1:] or not is_header)
    ):
        if is_header and header is None:
            details = f"The comment on line {rows[start - 1].line} was read as the header"
            notes.append(Note("header", details, None, Option("header")))
        given, doubt, is_header = names, None, False
        comments.pop()
    if is_header and header is None and not doubt and _may_be_title(rows[start], rows[start + 1 :]):
        details = f"Line {rows[start].line} names few of the columns, and was read as the header"
        notes.append(Note("header", details, None, Option("header"), "; {} can name another line"))
    if doubt:
        details = f"The first row {doubt}, and was read as {'a header' if is_header else 'data'}"
        option = Option("header", False if is_header else rows[start].line)
        notes.append(Note("header", details, None, option, "; {} says otherwise"))
    if comments:
        notes.append(comments_note(comments[0].line))
    return given, start + is_header, notes


def _may_be_title(row: Row, below: list[Row]) -> bool:
    return bool(below) and 2 * len(row.filled) <= len(below[0].filled)


def _longer_rows(body: list[Row], stop: int) -> LongerRows:
    rows = [row.fields for row in body if len(row.fields) >= stop]
    if not all(fields[stop - 1].strip() for fields in rows):
        return LongerRows.REFUSED
    last = {kind_of(fields[stop - 1]) for fields in rows[:_ROWS_BELOW]}
    before = {kind_of(fields[stop - 2]) for fields in rows[:_ROWS_BELOW]}
    if stop == 1 or (len(last) == 1 and None not in last and not last & before):
        return LongerRows.TAKEN
    return LongerRows.NOTED


def _has_row_names(body: list[Row], named: int) -> bool:
    """R and pandas write each row's name first, and nothing above it."""
    is_longer = all(len(row.fields) == named + 1 and row.fields[-1].strip() for row in body)
    return is_longer and len({row.fields[0] for row in body}) == len(body) > 1


def _commented(row: Row, is_spaced: bool) -> list[str]:
    """The names in a comment, as `np.savetxt` writes its header."""
    if not row.is_comment:
        return []
    first, *others = (field.strip() for field in row.fields)
    if is_spaced and first == "#":
        return others
    return [first.removeprefix("# ") if first.count(" ") == 1 else first, *others]
