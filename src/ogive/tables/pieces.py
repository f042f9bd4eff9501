"""What readers hand over: a table as independent pieces of work, in a fixed order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ogive.arrays.dtypes import Array
from ogive.arrays.sources import Source
from ogive.tables.text.evidence import Evidence

# Rows that are summarised at a time: enough to hide Python's share, few enough to stay in cache.
ROWS = 1 << 17
# Wide tables get fewer rows, to bound the memory.
_CELLS = 1 << 22


class Text(NamedTuple):
    """Cells that are not numbers. If they are words, `codes` gives each one's place in `texts`."""

    size: int
    present: Array | None  # None: all of them
    stray: str | None = None  # if they look like numbers, what keeps them from being so
    codes: Array | None = None
    texts: Any = None  # an Arrow array


Cells: TypeAlias = Source | Text


class Readings(NamedTuple):
    """Text that may be numbers or times: the cells that each way of reading it takes."""

    text: Text
    sources: dict[str, Source]


class Keys(NamedTuple):
    """The columns that weigh the rows and that group them."""

    weights: str | None = None
    by: str | None = None

    def added_to(self, names: list[str]) -> list[str]:
        """The columns to read, to describe `names` with these keys."""
        return list(dict.fromkeys([*names, *(key for key in self if key is not None)]))


class Chunk(NamedTuple):
    """Some rows of some columns, with the rows' weights and groups."""

    rows: int  # 0 if another chunk counts these rows
    columns: Mapping[str, Cells | Readings]
    weights: Cells | None = None
    notes: tuple[str, ...] = ()
    groups: Cells | None = None
    evidence: dict[str, Evidence] | None = None  # from text files
    bad_rows: tuple[int, ...] = ()  # the lines that were skipped


class Piece(NamedTuple):
    """Work that any thread can do."""

    read: Callable[[], Iterable[Chunk]]
    progress: int = 0  # bytes of the file that it stands for


class Rows(NamedTuple):
    """Work that gives some rows, as an Arrow table of every column; from text, with a `Chunk`."""

    read: Callable[[], Any]
    progress: int = 0


class Table(NamedTuple):
    """An open table, which may be read once, in either of two ways.

    `pieces(names, keys)` reads those columns. A file also has `rows(names)`, which yields at
    least once. If the file `is_text`, those columns come in a chunk, and the rest as strings.
    """

    names: list[str]
    pieces: Callable[[list[str], Keys], Iterator[Piece]]
    notes: tuple[str, ...] = ()
    rows: Callable[[list[str]], Iterator[Rows]] | None = None
    is_text: bool = False
    labels: tuple[str, ...] = ()  # columns that name the rows or periods, and measure nothing
    leaves: tuple[str, ...] = ()  # columns inside nested ones, which only `pieces` reads


def ready(chunk: Chunk, progress: int = 0) -> Piece:
    """A piece for cells that have been read already."""
    return Piece(lambda: [chunk], progress)


def rows_at_a_time(columns: int) -> int:
    return max(min(ROWS, _CELLS // max(columns, 1)), 1024)


def unique_names(names: Sequence[Any]) -> list[str]:
    """Names as text. A blank one is named for its position, and a repeat is numbered."""
    given = [str(name) for name in names]
    taken, used, unique = set(given), dict[str, int](), []
    for position, name in enumerate(given, 1):
        if not name.strip() or name in used:
            stem = name if name.strip() else "column"
            number = used[name] + 1 if name.strip() else position
            while f"{stem}_{number}" in taken:
                number += 1
            used[name], name = number, f"{stem}_{number}"
            taken.add(name)
        else:
            used[name] = 1
        unique.append(name)
    return unique
