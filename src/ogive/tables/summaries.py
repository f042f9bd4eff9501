"""Summarises a column's cells in parts, one for each way of reading them, and joins the parts."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.times import FiniteTimes
from ogive.distributions.batches import Batch, read_batch
from ogive.distributions.totals import Totals
from ogive.tables import decimals
from ogive.tables.column import TEXT, TYPE_OF_KIND, Column, Numbers, merge_columns
from ogive.tables.pieces import Cells, Readings, Text
from ogive.tables.text.evidence import AGREEING, Verdict

# The part for files that have types of their own.
_TYPED = "typed"
# Infinite dates are missing from that part and, unlike nulls, from this one too.
_FINITE = "all but infinite dates"


def split_parts(cells: Cells | Readings, is_text: bool) -> dict[str, Cells]:
    """A text file's cells are in the part of their type. Text is in each reading's part too."""
    if isinstance(cells, Readings):
        return {TEXT: cells.text} | {f"as {name}": source for name, source in cells.sources.items()}
    if isinstance(cells, decimals.Decimals):
        return {cells.part_name: cells}
    if isinstance(cells, FiniteTimes) and (infinite := cells.infinite()) is not None:
        return {_TYPED: cells, _FINITE: Text(cells.size, ~infinite)}
    if not is_text:
        return {_TYPED: cells}
    return {TEXT if isinstance(cells, Text) else TYPE_OF_KIND[cells.dtype.kind]: cells}


def add_part(parts: dict[str, Column], key: str, column: Column) -> None:
    parts[key] = merge_columns(parts[key], column) if key in parts else column


def add_parts(found: dict[str, dict[str, Column]], later: dict[str, dict[str, Column]]) -> None:
    """Add each part of each column."""
    for name, parts in later.items():
        for key, column in parts.items():
            add_part(found.setdefault(name, {}), key, column)


def summarise(name: str, cells: Cells, weights: Array | None, epsilon: float) -> Column:
    if isinstance(cells, Text):
        return _summarise_text(name, cells, weights)
    batch = Batch(np.empty(0, FLOAT64), None, Totals())
    if cells.size:
        masses = None if weights is None else ArraySource(weights)
        batch = read_batch(in_fixed_units(cells), masses, 0, cells.size)
    kind, totals = TYPE_OF_KIND[cells.dtype.kind], batch.totals
    return Column(name, kind, totals.taken, totals.nan_count, Numbers.of(batch, epsilon))


def _summarise_text(name: str, cells: Text, weights: Array | None) -> Column:
    present, codes, frequent = cells.present, cells.codes, None
    missing = 0 if present is None else cells.size - int(np.count_nonzero(present))
    if present is not None:
        codes, weights = (None if each is None else each[present] for each in (codes, weights))
    if codes is not None:
        from ogive.tables.frequent import Frequent

        frequent = Frequent.of(
            codes, cells.texts, None if weights is None else weights.astype(FLOAT64)
        )
    count = cells.size - missing if weights is None else int(np.count_nonzero(weights))
    return Column(name, TEXT, count, missing, None, cells.stray, frequent)


def in_fixed_units(cells: Source) -> Source:
    """Months and years as days, since a mean needs units of one length."""
    kind = cells.dtype.kind
    if kind not in "mM" or np.datetime_data(cells.dtype)[0] not in ("Y", "M"):
        return cells
    if kind == "m":
        raise OgiveValueError(f"durations of dtype {cells.dtype} have no fixed length")
    values, present = cells.read(0, cells.size)
    return ArraySource(values.astype("M8[D]"), None if present is None else ~present)


def join_parts(parts: dict[str, Column], verdict: Verdict | None, blank: Column) -> Column:
    """The column under its verdict. `blank` stands for no cells."""
    own = [column for key, column in parts.items() if key in (TEXT, *AGREEING)]
    joined = [_with_infinite_strays(parts)] if _TYPED in parts else []
    if (numbers := decimals.joined(parts)) is not None:
        joined.append(numbers)
    if verdict is not None and verdict.reading is not None:
        keys = [kind for kind, readings in AGREEING.items() if verdict.reading in readings]
        taken = [parts[key] for key in (*keys, f"as {verdict.reading}") if key in parts]
        column = functools.reduce(merge_columns, taken or [blank])
        strays = sum(each.count for each in own) - column.count
        joined.append(
            dataclasses.replace(column, missing=sum(each.missing for each in own), strays=strays)
        )
    elif own:
        column = functools.reduce(merge_columns, own)
        if column.count and verdict is not None:
            column = dataclasses.replace(column._as_text(), _stray=verdict.reason)
        joined.append(column)
    return functools.reduce(merge_columns, joined or [blank])


def _with_infinite_strays(parts: dict[str, Column]) -> Column:
    column = parts[_TYPED]
    if _FINITE not in parts:
        return column
    infinite = parts[_FINITE].missing
    return dataclasses.replace(column, missing=column.missing - infinite, strays=infinite)


def in_type_of(whole: Column, group: Column, parts: dict[str, Column]) -> Column:
    """A group's decimals are floats if the table's are, whichever blocks its rows lay in."""
    if whole.type == "float" and parts.keys() & decimals.PARTS:
        return decimals.as_floats(group)
    return group


def value_notes(parts: dict[str, Column], column: Column) -> list[str]:
    """What was left out of the finished `column`, or rounded, in files that have types."""
    notes = []
    if _FINITE in parts:
        infinite = parts[_FINITE].missing
        dates = "one date that is" if infinite == 1 else f"{infinite:,} dates that are"
        notes.append(f"Column {column.name!r} has {dates} infinity or -infinity, and left out.")
    if decimals.is_rounded(parts, column):
        notes.append(
            f"Column {column.name!r} has numbers of more than {decimals.FLOAT64_DIGITS} digits, "
            "which are rounded to float64."
        )
    return notes
