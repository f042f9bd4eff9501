"""calamine, which decodes the cells of Excel's formats.

It holds the whole rectangle that a sheet spans, and aborts the process if that does not fit. So
each format's module looks at the cells' places first, and hands over a compact sheet.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ogive.readers.sheets.grid import Compaction, Grid, Merge, Tab, damaged
from ogive.readers.values import Value


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except CalamineError as error:
        raise damaged(error) from error
    except BaseException as error:
        # No module exports the class of a panic in Rust.
        if type(error).__name__ == "PanicException":
            raise damaged(error) from error
        raise


def load(file: IO[bytes]) -> CalamineWorkbook:
    with _translating():
        return CalamineWorkbook.from_filelike(file)


def tabs_of(book: CalamineWorkbook) -> list[Tab]:
    return [
        Tab(sheet.name, sheet.visible == SheetVisibleEnum.Visible)
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    ]


def grid_of(
    book: CalamineWorkbook, name: str, compaction: Compaction | None, merges: Sequence[Merge] = ()
) -> Grid:
    """`compaction` is what was done to the sheet, and `merges` those that calamine does not see."""
    with _translating():
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    if sheet.start is None:
        return Grid(list, (), ())
    columns: Sequence[int] = range(sheet.start[1], sheet.start[1] + sheet.width)
    if compaction is not None:
        columns = [compaction.columns[column] for column in columns]

    def rows() -> Iterator[tuple[int, Sequence[Value]]]:
        # They start at the sheet's first row, but at its first filled column.
        with _translating():
            if compaction is None:
                yield from enumerate(sheet.iter_rows())
            else:
                yield from zip(compaction.rows, sheet.iter_rows(), strict=False)

    seen = [Merge(*first, *last) for first, last in sheet.merged_cell_ranges]
    return Grid(rows, columns, [*seen, *merges])
