"""What each format of workbook gives. Rows and columns count from 0, and gaps take no room."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from ogive._support.errors import OgiveValueError
from ogive._support.wording import printable
from ogive.readers.values import Value

MAX_CELLS = 100_000_000
# Past this many cells, a table must have a value in one of every `_LEAST_DENSITY`.
_FEW_CELLS = 4_000_000
_LEAST_DENSITY = 1000
_MOST_EMPTY_COLUMNS = 32


class Merge(NamedTuple):
    """A merged range, with its last row and its last column."""

    top: int
    left: int
    bottom: int
    right: int


class Grid(NamedTuple):
    """`rows` gives each row's number, and its cell in each of the `columns`: "" if it is empty."""

    rows: Callable[[], Iterable[tuple[int, Sequence[Value]]]]
    columns: Sequence[int]
    merges: Sequence[Merge]


class Tab(NamedTuple):
    name: str
    is_visible: bool


class Book(Protocol):
    @property
    def tabs(self) -> Sequence[Tab]:
        """The sheets that hold cells, and not a chart."""

    def grid(self, name: str) -> Grid: ...


def damaged(cause: object) -> OgiveValueError:
    return OgiveValueError(f"the workbook cannot be read: {printable(str(cause))}")


def protected() -> OgiveValueError:
    return OgiveValueError("the workbook has a password; save a copy without one")


def kept_columns(filled: Collection[int]) -> Sequence[int]:
    """Empty columns among the filled ones are kept, unless they are many."""
    span = range(min(filled, default=0), max(filled, default=-1) + 1)
    return span if len(span) - len(filled) <= _MOST_EMPTY_COLUMNS else sorted(filled)


def check_size(rows: int, columns: int, filled_cells: int) -> None:
    size = f"the sheet's table has {rows:,} rows by {columns:,} columns"
    if rows * columns > MAX_CELLS:
        raise OgiveValueError(f"{size}, and the limit is {MAX_CELLS:,} cells")
    if rows * columns > max(_FEW_CELLS, _LEAST_DENSITY * filled_cells):
        raise OgiveValueError(
            f"{size}, and only {filled_cells:,} cells are filled, which is too few"
        )


class Compaction:
    """New places for the cells at `places`, with the empty rows and columns closed up."""

    def __init__(self, places: Iterable[tuple[int, int]]) -> None:
        rows = set()
        columns = set()
        cells = 0
        for row, column in places:
            rows.add(row)
            columns.add(column)
            cells += 1
        self.rows = sorted(rows)
        self.columns = kept_columns(columns)
        check_size(len(self.rows), len(self.columns), cells)
        self.new_row = {row: new for new, row in enumerate(self.rows)}
        self.new_column = {column: new for new, column in enumerate(self.columns)}
