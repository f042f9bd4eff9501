"""Fills merged ranges with the value of their first cell."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ogive.readers.sheets.grid import Merge
from ogive.readers.values import Value


class _Cover(NamedTuple):
    """What a merged range puts in one column, down to the row `bottom`."""

    bottom: int
    value: Value
    is_leftmost: bool


def filled(
    rows: Iterable[tuple[int, list[Value]]], merges: Iterable[Merge], places: dict[int, int]
) -> Iterator[tuple[int, list[Value]]]:
    """Only the given rows are filled, and the columns that have `places` in them.

    So a range adds no cells, however large it is. Titles and headings are not spread sideways.
    """
    columns = sorted(places)
    starting: dict[int, list[Merge]] = {}
    for merge in merges:
        if merge.left in places:
            starting.setdefault(merge.top, []).append(merge)
    covers: dict[int, _Cover] = {}
    is_above_table = True
    for row, values in rows:
        covers = {place: cover for place, cover in covers.items() if cover.bottom >= row}
        for merge in starting.get(row, ()):
            value = values[places[merge.left]]
            for index in range(bisect.bisect_left(columns, merge.left), len(columns)):
                column = columns[index]
                # Ranges that overlap, which no spreadsheet writes, must not multiply the work.
                if column > merge.right or places[column] in covers:
                    break
                covers[places[column]] = _Cover(merge.bottom, value, column == merge.left)
        if covers or is_above_table:
            _fill(values, covers, leftmost=True)
            present = [value for value in values if value is not None]
            is_above_table &= 2 * len(present) <= len(columns)
            is_heading = len(present) == 1 and isinstance(present[0], str)
            if not is_above_table and not is_heading:
                _fill(values, covers, leftmost=False)
        yield row, values


def _fill(values: list[Value], covers: dict[int, _Cover], leftmost: bool) -> None:
    for place, cover in covers.items():
        if cover.is_leftmost == leftmost and values[place] is None:
            values[place] = cover.value
