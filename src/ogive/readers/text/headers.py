"""Tells a table's header from the titles above it and the data below it."""

from __future__ import annotations

import itertools
import math
import re

from ogive.readers.infer.kinds import kind_of, typed_fraction
from ogive.readers.infer.null_words import is_missing
from ogive.readers.text.rows import Row

COLUMNS_TO_JUDGE = 100
_ROWS_BELOW = 20
_MOST_FURTHER_LINES = 4
# How the USGS gives each column's width and type.
_FIELD_FORMAT = r"\d+[sdn]"
_SHORT_UNITS = frozenset(
    ["%", "mm", "cm", "m", "km", "g", "mg", "kg", "t", "s", "ms", "h", "min", "ml", "l", "°C", "°F"]
)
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
    return any(map(kind_of, row.fields[:COLUMNS_TO_JUDGE]))


def _is_title(row: Row) -> bool:
    return row.is_comment or row.is_rule or (row.filled == [0] and not _has_values(row))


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
        cells = [row.fields[place].strip() for place in filled]
        if row.is_rule or (
            len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":")
        ):
            return True
        is_sparse = len(filled) <= used // 2 and (used > 2 or filled == [0])
        return is_sparse or len(row.fields) < used or filled[-1] >= width

    full = next((place for place, row in enumerate(rows) if not is_minor(row)), 0)
    full = _below_details(rows, full, used)
    if not full or _has_values_as_names(rows[full], rows[full + 1 :]):
        return full
    if _is_sparse_header(rows[full - 1], rows[full:], width):
        return full - 1
    if not _has_values(rows[full]):
        return full
    return next(place for place, row in enumerate(rows) if place == full or not _is_title(row))


def _below_details(rows: list[Row], start: int, used: int) -> int:
    """In two columns, a detail such as Station,Oslo is as full as a row, but stands apart."""
    for place in range(start + 1, min(len(rows) - 1, start + _ROWS_BELOW) if used == 2 else 0):
        row = rows[place]
        if row.is_apart_from(rows[place - 1]):
            has_keys = not any(kind_of(each.fields[0]) for each in rows[start:place])
            is_other = place == start + 1 or typed_fraction(cells_under(0, rows[place + 1 :])) > 0.8
            is_header = (
                len(row.filled) == used
                and not _has_values(row)
                and tops_values(row, rows[place + 1 :])
            )
            return (
                place
                if has_keys and is_other and is_header and not rows[place + 1].is_apart_from(row)
                else start
            )
    return start


def _has_values_as_names(row: Row, below: list[Row]) -> bool:
    """Whether its values are years, dates or positions, and unlike the cells below them."""
    names = [field.strip() for field in row.fields[:COLUMNS_TO_JUDGE]]
    typed = [place for place, name in enumerate(names) if kind_of(name)]
    under = {place: cells_under(place, below) for place in typed}
    return bool(typed) and (_stand_out(names, typed, under) or _are_positions(names, typed, under))


def _stand_out(names: list[str], typed: list[int], under: dict[int, list[str]]) -> bool:
    return all(_style(names[p]) and _style(names[p]) not in map(_style, under[p]) for p in typed)


def _is_sparse_header(row: Row, below: list[Row], width: int) -> bool:
    """Whether a row of a few names, or of more than most rows fill, lies right above the data."""
    names = [row.fields[place].strip() for place in row.filled]
    if len(row.fields) < width or row.is_comment or row.is_rule or _has_values(row):
        return False
    if len(names) == 1 and (" " in names[0] or not _has_values(below[0])):
        return False
    is_detail = names[0].endswith(":") or below[0].is_apart_from(row)
    return not is_detail and not tops_values(below[0], below[1:])


def guess_header(row: Row, below: list[Row]) -> tuple[bool, str | None]:
    """Whether the row is a header, and why that is in doubt, if it is."""
    names = [field.strip() for field in row.fields]
    kinds = {
        p: kind_of(name) for p, name in enumerate(names[:COLUMNS_TO_JUDGE]) if not is_missing(name)
    }
    under = {p: cells_under(p, below) for p in range(min(len(names), COLUMNS_TO_JUDGE))}
    typed = [place for place, kind in kinds.items() if kind]
    if not typed:
        # NA above numbers is more likely a missing number than a name.
        holes = any(names[p] and p not in kinds and typed_fraction(under[p]) > 0.5 for p in under)
        return (
            (False, "has missing values") if holes and not tops_values(row, below) else (True, None)
        )
    if _are_positions(names, typed, under) and not tops_values(row, below):
        return True, "has numbers in order"
    if len(typed) == len(kinds):
        # pandas leaves its index unnamed, and numbers the columns of a plain matrix.
        is_header = len(names) > 1 and (not names[0] or names == [*map(str, range(len(names)))])
        return is_header, "is all numbers" if set(kinds.values()) == {"number"} else "has no words"
    if not below or tops_values(row, below):
        return True, None
    labels = [names[place] for place in typed]
    start = int(labels[0]) if labels[0] in ("0", "1") or _style(labels[0]) == "year" else -1
    is_count = len(labels) > 1 and labels == [str(start + step) for step in range(len(labels))]
    return is_count or _stand_out(names, typed, under), "has numbers or dates"


def _are_positions(names: list[str], typed: list[int], under: dict[int, list[str]]) -> bool:
    """Whether numbers such as wavelengths name the columns: in order, and unlike their cells."""
    positions = [_number(names[place]) for place in typed]
    steps = [b - a for a, b in itertools.pairwise(positions)]
    fewest = 3 if typed[0] == 0 else 2
    if len(typed) < fewest or not (all(s > 0 for s in steps) or all(s < 0 for s in steps)):
        return False
    columns = [[v for v in map(_number, under[place]) if not math.isnan(v)] for place in typed]
    if min(map(len, columns)) < 2:
        return False
    cells = [value for column in columns for value in column]
    has_fractions = sum(not value.is_integer() for value in cells) >= 0.8 * len(cells)
    if has_fractions and all(names[place].isdecimal() for place in typed):
        pairs = zip(positions, columns, strict=True)
        are_near = [min(each) - 1 <= position <= max(each) + 1 for position, each in pairs]
        return 2 * sum(are_near) <= len(typed)
    return min(positions) - max(cells) > 2 * (max(cells) - min(cells)) > 0


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def further_lines(below: list[Row]) -> int:
    """How many rows under the header belong to it, as a line of units does."""
    candidates = list(
        itertools.takewhile(lambda row: not _has_values(row), below[:_MOST_FURTHER_LINES])
    )
    data = below[len(candidates) :]
    width = min(max((len(row.fields) for row in data), default=0), COLUMNS_TO_JUDGE)
    typed = [
        place
        for place in range(width if candidates else 0)
        if _are_values(cells_under(place, data))
    ]

    def belongs(row: Row) -> bool:
        are_formats = len(row.fields) > 2 and all(
            re.fullmatch(_FIELD_FORMAT, cell) for cell in row.fields
        )
        return row.is_rule or (bool(typed) and are_formats) or _labels_values(row, typed, data)

    return len(list(itertools.takewhile(belongs, candidates)))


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
    if not words or recurs:
        return False
    if row.is_comment or all(word[0] in "([" or word in _SHORT_UNITS for word in words):
        return True
    # Such words as Suppressed and DNF stand for values.
    if len(set(words)) > 1 and not all(
        re.fullmatch("[A-Z][a-z]{3,}|[A-Z]+", word) for word in words
    ):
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
        for place, name in enumerate(row.fields[:COLUMNS_TO_JUDGE])
    )
