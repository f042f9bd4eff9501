"""A table in memory as pieces of columns, for fitting and applying bins on every core."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import prefixed
from ogive._support.parallel import run_in_order
from ogive.arrays import kernels
from ogive.arrays.dtypes import Array
from ogive.arrays.intake import frame_columns, is_frame, take_in_numbers
from ogive.arrays.sources import BLOCK, ArraySource, Source
from ogive.binning.bins import Bins
from ogive.distributions.batches import read_batch
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.uniform_sketch import uniform_sketch_of

# Sketches gain from long runs of one column. Codes gain more if turned rows stay in the cache.
_FIT_ROWS = BLOCK
_TURNED_CODE_ROWS = BLOCK // 8
# A piece of a row-major matrix takes neighbouring columns, which come in the same cache lines.
# Under 32 MB, the allocator hands the same memory back for the next piece.
_FIT_WIDTH_BYTES = 28
_CODE_WIDTH_BYTES = 128
# A matrix with no more bytes than this for each row of a piece is turned once, for every pass.
_WHOLE_WIDTH_BYTES = 48


class _Piece(NamedTuple):
    columns: range
    rows: slice


class DenseColumns:
    """The columns of a data frame or a matrix, which `names` gives their names in errors."""

    def __init__(self, table: Any, names: Sequence[str]) -> None:
        self._names = names
        self._columns = []
        self._row_major: ArraySource | None = None
        if is_frame(table):
            for name, (_, column) in zip(names, frame_columns(table, "X"), strict=True):
                with prefixed(f"feature {name!r}"):
                    self._columns.append(take_in_numbers(column, "values"))
        else:
            matrix = take_in_numbers(table, "X")
            assert isinstance(matrix, ArraySource)
            rows, across = matrix.array.strides
            if abs(rows) > abs(across) and len(names) > 1 and matrix.mask is None:
                if matrix.array.nbytes <= _FIT_ROWS * _WHOLE_WIDTH_BYTES:
                    matrix = matrix.viewed(kernels.transposed(matrix.array).T, None)
                else:
                    self._row_major = matrix
            self._columns += matrix.split_columns()
        self.rows = self._columns[0].size

    def update_sketches(
        self, sketches: list[QuantileSketch], weights: Source | None, threads: int | None
    ) -> None:
        """Update a sketch for each column. The result is the same for any layout and threads."""
        epsilon = sketches[0].epsilon

        def work(piece: _Piece) -> dict[int, QuantileSketch]:
            piece_weights = None if weights is None else weights.part((piece.rows,))
            parts = {}
            for index, values in self._read(piece):
                with prefixed(f"feature {self._names[index]!r}"):
                    batch = read_batch(values, piece_weights, 0, values.size, sums_suffice=True)
                    parts[index] = uniform_sketch_of(batch, epsilon)
            return parts

        def take(parts: dict[int, QuantileSketch]) -> None:
            for index, part in parts.items():
                with prefixed(f"feature {self._names[index]!r}"):
                    sketches[index].merge(part)

        run_in_order(self._pieces(_FIT_ROWS, _FIT_WIDTH_BYTES), work, take, threads)

    def encode(self, bins: Bins, threads: int | None) -> Array:
        """The codes, column-major."""
        codes = np.empty((self.rows, len(self._columns)), bins.dtype, order="F")

        def work(piece: _Piece) -> None:
            for index, values in self._read(piece):
                with prefixed(f"feature {self._names[index]!r}"):
                    bins.encode(index, values, codes[piece.rows, index])

        rows = max(BLOCK if self._row_major is None else _TURNED_CODE_ROWS, 4 * bins.max_bins)
        run_in_order(self._pieces(rows, _CODE_WIDTH_BYTES), work, lambda _: None, threads)
        return codes

    def _pieces(self, rows: int, width_bytes: int) -> list[_Piece]:
        count = len(self._columns)
        width = 1 if self._row_major is None else width_bytes // self._row_major.array.itemsize
        groups = -(-count // width)
        return [
            _Piece(
                range(count * group // groups, count * (group + 1) // groups),
                slice(start, start + rows),
            )
            for start in range(0, self.rows, rows)
            for group in range(groups)
        ]

    def _read(self, piece: _Piece) -> Iterator[tuple[int, Source]]:
        if self._row_major is None:
            return ((index, self._columns[index].part((piece.rows,))) for index in piece.columns)
        part = self._row_major.array[piece.rows, piece.columns.start : piece.columns.stop]
        turned = kernels.transposed(part)
        return zip(
            piece.columns, (self._row_major.viewed(row, None) for row in turned), strict=True
        )
