"""Finds the header among a table's first rows, and which fields are columns."""

from __future__ import annotations

import enum
import itertools
import re
from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note, Option
from ogive._support.wording import counted
from ogive.readers.infer.spellings import is_missing, kind_of
from ogive.readers.options import check_width
from ogive.readers.protocols import unique_names
from ogive.readers.text.delimiters import typed_fraction, usual_width
from ogive.readers.text.rows import Row

_COLUMNS_TO_JUDGE = 100
_ROWS_BELOW = 20
_TOTAL = re.compile(r"\W*(grand |sub)?(totals?|sum)\W*", re.IGNORECASE)


class LongerRows(enum.Enum):
    """What becomes of a row with blank fields too many, which a bare comma may have shifted."""

    TAKEN = enum.auto()  # a shift would put a stray in the last column, which is reported
    NOTED = enum.auto()  # the last column is always filled, so a shift is unlikely
    REFUSED = enum.auto()


class Layout(NamedTuple):
    """The columns are the fields from `first` on. Any others, up to `width`, must be empty."""

    names: list[str]
    first: int
    width: int
    body: int  # the place of the first row of data, among those that were judged
    notes: list[Note]
    named_width: int = 0  # the fields of the header, named or not
    # With values in one column alone, a row of bare separators is that column's empty cell.
    has_lone_column: bool = False
    longer_rows: LongerRows = LongerRows.REFUSED

    @property
    def stop(self) -> int:
        return self.first + len(self.names)

    def refusal(self, line: int, fields: int) -> OgiveValueError:
        fault = f"has {counted(fields, 'field')}, but the first has {self.stop}"
        if self.stop <= fields <= self.named_width:
            fault = "has a value in a field that has no name, and was empty at first"
        options = "--delimiter, --quote, --escape and --skip-bad-rows"
        return OgiveValueError(f"line {line} {fault}; see {options}")


def total_notes(line: int, label: str) -> tuple[Note, ...]:
    """A note if the last row, whose first text is `label`, may hold the sums of the others."""
    if not _TOTAL.fullmatch(label):
        return ()
    return (
        Note("total", f"Line {line} starts with {label[:20]!r}, but was read as a row of data"),
    )


def _filled(row: Row) -> list[int]:
    return [place for place, field in enumerate(row.fields) if field.strip()]


def _has_values(row: Row) -> bool:
    return any(map(kind_of, row.fields[:_COLUMNS_TO_JUDGE]))


def _is_title(row: Row) -> bool:
    return row.is_comment or (_filled(row) == [0] and not _has_values(row))


def _is_data(row: Row, width: int) -> bool:
    return len(row.fields) == width > 1 and not row.is_comment


def _table_start(rows: list[Row], width: int) -> int:
    """The place of the first row below any titles, comments and details of the export."""
    if width == 1:
        words = list(itertools.takewhile(lambda row: kind_of(row.fields[0]) is None, rows))
        is_numeric = typed_fraction([row.fields[0] for row in rows[len(words) :]]) > 0.8
        for place, (row, after) in enumerate(itertools.pairwise(rows)):
            is_apart = after.line > row.line + 1 or " " in row.fields[0].strip()
            is_above = is_numeric and is_apart and place + 1 < len(words)
            if not (row.fields[0].startswith("# ") or is_above) or is_missing(after.fields[0]):
                return place
        return len(rows) - 1
    used = len(_filled_places([row for row in rows if len(row.fields) == width]))

    def is_minor(row: Row) -> bool:
        if row.is_comment and (row.fields[0].lstrip()[1:2] == " " or len(row.fields) != width):
            return True
        filled = _filled(row)
        is_sparse = len(filled) <= used // 2 and (used > 2 or filled == [0])
        return is_sparse or len(row.fields) < used or filled[-1] >= width

    full = next((place for place, row in enumerate(rows) if not is_minor(row)), 0)
    if not full or not _has_values(rows[full]):
        return full
    return next(place for place, row in enumerate(rows) if place == full or not _is_title(row))


def _guess_header(row: Row, below: list[Row]) -> tuple[bool, str | None]:
    """Whether the row is a header, and why that is in doubt, if it is."""
    names = [field.strip() for field in row.fields]
    kinds = {
        p: kind_of(name) for p, name in enumerate(names[:_COLUMNS_TO_JUDGE]) if not is_missing(name)
    }
    under = {p: _cells_under(p, below) for p in range(min(len(names), _COLUMNS_TO_JUDGE))}
    typed = [place for place, kind in kinds.items() if kind]
    if not typed:
        # NA above numbers is more likely a missing number than a name.
        holes = any(names[p] and p not in kinds and typed_fraction(under[p]) > 0.5 for p in under)
        return (
            (False, "has missing values")
            if holes and not _tops_values(row, below)
            else (True, None)
        )
    if len(typed) == len(kinds):
        # pandas leaves its index unnamed, and numbers the columns of a plain matrix.
        is_header = len(names) > 1 and (not names[0] or names == [*map(str, range(len(names)))])
        return is_header, "is all numbers" if set(kinds.values()) == {"number"} else "has no words"
    if not below or _tops_values(row, below):
        return True, None
    labels = [names[place] for place in typed]
    start = int(labels[0]) if labels[0] in ("0", "1") or _style(labels[0]) == "year" else -1
    is_count = len(labels) > 1 and labels == [str(start + step) for step in range(len(labels))]
    stands_out = all(
        _style(names[p]) and _style(names[p]) not in map(_style, under[p]) for p in typed
    )
    return is_count or stands_out, "has numbers or dates"


def _cells_under(place: int, below: list[Row]) -> list[str]:
    return [row.fields[place] for row in below[:_ROWS_BELOW] if place < len(row.fields)]


def _style(text: str) -> str | None:
    """The kinds of value that also name columns."""
    text = text.strip()
    if len(text) == 4 and text.isdecimal() and "1800" <= text < "2200":
        return "year"
    return "percent" if text.endswith("%") else "date" if kind_of(text) == "date" else None


def _tops_values(row: Row, below: list[Row]) -> bool:
    """Whether the row has a word above a column of numbers or dates."""
    return any(
        not (is_missing(name) or kind_of(name)) and typed_fraction(_cells_under(place, below)) > 0.5
        for place, name in enumerate(row.fields[:_COLUMNS_TO_JUDGE])
    )


def find_layout(rows: list[Row], header: int | bool | None, is_spaced: bool = False) -> Layout:
    """`rows` are the first that are not blank, or those from the header's line on."""
    if not rows:
        raise OgiveValueError(
            "the file is empty" if not header else f"there is no header on line {header:d}"
        )
    width = usual_width([row for row in rows if not row.is_comment] or rows)
    notes = []
    start = 0 if header and header is not True else _table_start(rows, width)
    while header is not None and not header and start and _is_data(rows[start - 1], width):
        start -= 1
    if skipped := [row for row in rows[:start] if not row.is_comment]:
        lines = f"Line {skipped[0].line} was" if len(skipped) == 1 else f"{len(skipped)} lines were"
        details = f"{lines} skipped, as a title above the table"
        notes.append(Note("title", details, None, Option("header"), "; {} can name a line"))
    is_header, doubt = _guess_header(rows[start], rows[start + 1 :])
    if header is not None:
        is_header, doubt = bool(header), None
    given = [field.strip() for field in rows[start].fields] if is_header else []
    names = _commented(rows[start - 1], is_spaced) if start and header in (None, True) else []
    is_named = len(names) == len(rows[start].fields) and not any(map(kind_of, names))
    if (
        is_named
        and not _tops_values(rows[start], rows[start + 1 :])
        and (names[1:] or not is_header)
    ):
        if is_header and header is None:
            details = f"The comment on line {rows[start - 1].line} was read as the header"
            notes.append(Note("header", details, None, Option("header")))
        given, doubt, is_header = names, None, False
    if doubt:
        details = f"The first row {doubt}, and was read as {'a header' if is_header else 'data'}"
        option = Option("header", False if is_header else rows[start].line)
        notes.append(Note("header", details, None, option, "; {} says otherwise"))
    body = rows[start + is_header :]
    own = len(given or rows[start].fields)
    width = max(usual_width(body), 1) if body else own
    if len(given) > 1 and _has_row_names(body, own):
        given, own = ["", *given], own + 1
        details = "Every row has one more field than the header, so the first has no name"
        notes.append(Note("row_names", details))
    # Spreadsheets leave fields at either end that have no name and no values.
    used = {place for place, name in enumerate(given) if name}
    filled = _filled_places(body)
    used |= {place for place in filled if place < own}
    first, stop = (min(used), max(used) + 1) if used else (0, own)
    check_width(stop - first)
    names = unique_names((given or [""] * own)[first:stop])
    longer_rows = _longer_rows(body, stop)
    is_lone = len(filled) == 1
    return Layout(
        names, first, max(width, stop), start + is_header, notes, own, is_lone, longer_rows
    )


def _filled_places(rows: list[Row]) -> set[int]:
    widest = max((len(row.fields) for row in rows), default=0)
    places: set[int] = set()
    for row in rows:
        places.update(_filled(row))
        if len(places) == widest:
            break
    return places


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
