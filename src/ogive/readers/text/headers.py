"""Tells a table's header from the titles above it and the data below it."""

from __future__ import annotations

import itertools
import math
import re

from ogive.readers.infer.kinds import kind_of, typed_fraction
from ogive.readers.infer.null_words import is_missing
from ogive.readers.text.rows import Row

_COLUMNS_TO_JUDGE = 100
_ROWS_BELOW = 20
_MOST_FURTHER_LINES = 4
# Unlike such strays as <5 and 10+.
_UNIT = r"[^\W\d]|[%°$€£‰(\[{]"


def filled_places(rows: list[Row]) -> set[int]:
    widest = max((len(row.fields) for row in rows), default=0)
    places: set[int] = set()
    for row in rows:
        places.update(row.filled)
        if len(places) == widest:
            break
    return places


def _has_values(row: Row) -> bool:
    return any(map(kind_of, row.fields[:_COLUMNS_TO_JUDGE]))


def _is_title(row: Row) -> bool:
    return row.is_comment or (row.filled == [0] and not _has_values(row))


def is_data(row: Row, width: int) -> bool:
    return len(row.fields) == width > 1 and not row.is_comment


def table_start(rows: list[Row], width: int) -> int:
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
    used = len(filled_places([row for row in rows if len(row.fields) == width]))

    def is_minor(row: Row) -> bool:
        if row.is_comment and (row.fields[0].lstrip()[1:2] == " " or len(row.fields) != width):
            return True
        filled = row.filled
        is_sparse = len(filled) <= used // 2 and (used > 2 or filled == [0])
        return is_sparse or len(row.fields) < used or filled[-1] >= width

    full = next((place for place, row in enumerate(rows) if not is_minor(row)), 0)
    if full and _is_sparse_header(rows[full - 1], rows[full:], width):
        return full - 1
    if not full or not _has_values(rows[full]):
        return full
    return next(place for place, row in enumerate(rows) if place == full or not _is_title(row))


def _is_sparse_header(row: Row, below: list[Row], width: int) -> bool:
    """Whether a row of a few names, or of more than most rows fill, lies right above the data."""
    names = [row.fields[place].strip() for place in row.filled]
    if len(names) < 2 or len(row.fields) < width or row.is_comment or _has_values(row):
        return False
    is_detail = names[0].endswith(":") or below[0].line > max(row.next_line, row.line + 1)
    return not is_detail and not tops_values(below[0], below[1:])


def guess_header(row: Row, below: list[Row]) -> tuple[bool, str | None]:
    """Whether the row is a header, and why that is in doubt, if it is."""
    names = [field.strip() for field in row.fields]
    kinds = {
        p: kind_of(name) for p, name in enumerate(names[:_COLUMNS_TO_JUDGE]) if not is_missing(name)
    }
    under = {p: cells_under(p, below) for p in range(min(len(names), _COLUMNS_TO_JUDGE))}
    typed = [place for place, kind in kinds.items() if kind]
    if not typed:
        # NA above numbers is more likely a missing number than a name.
        holes = any(names[p] and p not in kinds and typed_fraction(under[p]) > 0.5 for p in under)
        return (
            (False, "has missing values") if holes and not tops_values(row, below) else (True, None)
        )
    if _are_positions(names, typed, under) and not tops_values(row, below):
        return True, "has numbers in rising order"
    if len(typed) == len(kinds):
        # pandas leaves its index unnamed, and numbers the columns of a plain matrix.
        is_header = len(names) > 1 and (not names[0] or names == [*map(str, range(len(names)))])
        return is_header, "is all numbers" if set(kinds.values()) == {"number"} else "has no words"
    if not below or tops_values(row, below):
        return True, None
    labels = [names[place] for place in typed]
    start = int(labels[0]) if labels[0] in ("0", "1") or _style(labels[0]) == "year" else -1
    is_count = len(labels) > 1 and labels == [str(start + step) for step in range(len(labels))]
    stands_out = all(
        _style(names[p]) and _style(names[p]) not in map(_style, under[p]) for p in typed
    )
    return is_count or stands_out, "has numbers or dates"


def _are_positions(names: list[str], typed: list[int], under: dict[int, list[str]]) -> bool:
    """Whether numbers such as wavelengths name the columns: they rise, and are unlike the cells."""
    positions = [_number(names[place]) for place in typed]
    if len(typed) < 3 or not all(a < b for a, b in itertools.pairwise(positions)):
        return False
    cells = [cell for place in typed for cell in under[place] if not math.isnan(_number(cell))]
    if len(cells) < 2 * len(typed):
        return False
    are_integers = all(names[place].isdecimal() for place in typed)
    if are_integers and sum(not _number(cell).is_integer() for cell in cells) >= 0.8 * len(cells):
        return True
    low = min(map(_number, cells))
    high = max(map(_number, cells))
    return positions[0] - high > 2 * (high - low) > 0


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def further_lines(below: list[Row]) -> int:
    """How many rows under the header belong to it, as a line of units does."""
    candidates = itertools.takewhile(lambda row: not _has_values(row), below[:_MOST_FURTHER_LINES])
    count = len(list(candidates))
    if not count or count == len(below):
        return 0
    data = below[count:]
    width = min(max(len(row.fields) for row in data), _COLUMNS_TO_JUDGE)
    typed = [place for place in range(width) if _are_values(cells_under(place, data))]
    return len(
        list(itertools.takewhile(lambda row: _labels_values(row, typed, data), below[:count]))
    )


def _are_values(cells: list[str]) -> bool:
    return typed_fraction(cells) > 0.8 and sum(kind_of(cell) is not None for cell in cells) > 1


def _labels_values(row: Row, typed: list[int], data: list[Row]) -> bool:
    """Whether it has words above the `typed` columns that are not just their strays."""
    cells = {
        place: row.fields[place].strip()
        for place in row.filled
        if not is_missing(row.fields[place])
    }
    words = [cells[place] for place in typed if place in cells and re.match(_UNIT, cells[place])]
    recurs = any(
        place in cells and place < len(below.fields) and below.fields[place].strip() == cells[place]
        for below in data
        for place in typed
    )
    if not words or recurs or row.is_comment:
        return False
    if len(set(words)) > 1 or all(word[0] in "([" for word in words):
        return True
    # A row of data would have filled the other columns.
    return cells.keys() <= set(typed) and len(row.fields) > 1


def cells_under(place: int, below: list[Row]) -> list[str]:
    return [row.fields[place] for row in below[:_ROWS_BELOW] if place < len(row.fields)]


def _style(text: str) -> str | None:
    """The kinds of value that also name columns."""
    text = text.strip()
    if len(text) == 4 and text.isdecimal() and "1800" <= text < "2200":
        return "year"
    return "percent" if text.endswith("%") else "date" if kind_of(text) == "date" else None


def tops_values(row: Row, below: list[Row]) -> bool:
    """Whether the row has a word above a column of numbers or dates."""
    return any(
        not (is_missing(name) or kind_of(name)) and typed_fraction(cells_under(place, below)) > 0.5
        for place, name in enumerate(row.fields[:_COLUMNS_TO_JUDGE])
    )
