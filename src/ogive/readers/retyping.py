"""Prepares a column's cells for the type that the user gave it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ogive.arrays.dtypes import INT64, Array
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.texts import Texts
from ogive.readers import parts
from ogive.readers.batches import ColumnBatch, CountedValues, RowBatch, Text, read_cells
from ogive.readers.infer.spellings import Setting, Spellings, interpret
from ogive.readers.options import ReadOptions

_OWN_PARTS = {
    "text": (parts.TEXT,),
    "datetime": ("datetime",),
    "integer": ("integer", "float", *parts.DECIMALS),
    "float": ("integer", "float", *parts.DECIMALS),
}


def retyped(batch: RowBatch, options: ReadOptions) -> RowBatch:
    def each_of(given: Mapping[str, ColumnBatch]) -> dict[str, ColumnBatch]:
        columns = dict(given)
        for name in options.types.keys() & columns.keys():
            columns[name] = _retyped(columns[name], Setting.of(name, options))
        return columns

    return batch._replace(columns=each_of(batch.columns), keys=each_of(batch.keys))


def _retyped(column: ColumnBatch, setting: Setting) -> ColumnBatch:
    assert setting.type is not None
    if column.votes is None and next(iter(column.parts)) not in _OWN_PARTS[setting.type]:
        column = _interpreted(column, setting)
    if setting.type != "integer":
        return column
    by_row = {
        name: _as_integers(cells) if isinstance(cells, Source) else cells
        for name, cells in column.parts.items()
    }
    tallies = dict(column.tallies)
    for name, tally in tallies.items():
        if isinstance(tally, CountedValues) and _are_integers(tally.values):
            tallies[name] = tally._replace(values=tally.values.astype(INT64))
        elif isinstance(tally, Source):
            tallies[name] = _as_integers(tally)
    return column._replace(parts=by_row, tallies=tallies)


def _are_integers(values: Array) -> bool:
    """Whether these are floats that int64 holds."""
    return values.dtype.kind == "f" and bool(
        ((values == np.rint(values)) & (abs(values) < np.float64(2**63))).all()
    )


def _as_integers(cells: Source) -> Source:
    if cells.dtype.kind != "f":
        return cells
    values, present = read_cells(cells)
    if present is not None:
        values = np.where(present, values, 0)
    if not _are_integers(values):
        return cells
    return ArraySource(values.astype(INT64), None if present is None else ~present)


def _interpreted(column: ColumnBatch, setting: Setting) -> ColumnBatch:
    """A column that has another type of its own, read as a text file of it would be."""
    cells = column.first_part
    if isinstance(cells, Text):
        if cells.codes is None:
            return column
        values = cells.codes
        present = cells.present
    else:
        values, present = read_cells(cells)
    rows = slice(None) if present is None else present
    distinct, places = np.unique(values[rows], return_inverse=True)
    if isinstance(cells, Text):
        words = [word.strip("\0").strip() for word in cells.texts.take(distinct).strings()]
    else:
        words = list(map(_spelled, distinct))
    # The empty text comes first, so that its code is 0.
    numbers, texts = Texts.of(["", *words]).numbered()
    codes = np.zeros(column.size, np.int32)
    codes[rows] = numbers[1:][places]
    counts = np.bincount(codes, minlength=len(texts))[1:]
    spellings = Spellings(
        texts.take(np.arange(1, len(texts))), counts, np.zeros_like(counts), codes
    )
    return interpret(spellings, column.size, setting)


def _spelled(value: np.generic) -> str:
    if isinstance(value, np.bool_):
        return "true" if value else "false"
    return str(value).removesuffix(".0")
