"""Fitting and applying bins on a SciPy sparse matrix, which is never made dense."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ogive._support.errors import OgiveValueError, prefixed
from ogive._support.parallel import run_in_order
from ogive.arrays.dtypes import INT64, Array, Number, to_lanes
from ogive.arrays.intake import take_in_numbers, take_in_small
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.weights import total_of
from ogive.binning.bins import Bins
from ogive.distributions.sketch import QuantileSketch

# Writing out absent entries may add this many, or this many for each stored one.
_MOST_FILLED = 1 << 26
_MOST_FILLED_FOR_EACH = 16


class SparseColumns:
    """A sparse matrix whose absent entries are zeros, or else missing values."""

    def __init__(self, matrix: Any, names: Sequence[str], absent_is_zero: bool) -> None:
        if matrix.format in ("csr", "csc", "bsr"):
            type(matrix)(matrix).check_format()  # SciPy's conversions trust the indices
        self._format = matrix.format
        self._matrix = matrix.tocsc()
        if not self._matrix.has_canonical_format:
            self._matrix = self._matrix.copy()
            self._matrix.sum_duplicates()
        take_in_numbers(self._matrix.data, "X")
        self._names = names
        self._absent_is_zero = absent_is_zero
        self.rows: int = matrix.shape[0]

    def _stored(self, index: int) -> slice:
        return slice(*self._matrix.indptr[index : index + 2].tolist())

    def update_sketches(
        self, sketches: list[QuantileSketch], weights: Source | None, threads: int | None
    ) -> None:
        row_weights = None if weights is None else to_lanes(take_in_small(weights, "weights"))
        total = self.rows if row_weights is None else total_of(row_weights)
        rows_with_weight = self.rows if row_weights is None else np.count_nonzero(row_weights)
        zero = np.zeros(1, self._matrix.dtype)

        def absent_weight(rows: Array) -> Number | None:
            """The weight of the rows other than these; None if none of them has any."""
            if row_weights is None:
                return self.rows - rows.size or None
            own = row_weights[rows]
            if np.count_nonzero(own) == rows_with_weight:
                return None
            rest = total - total_of(own)
            if rest < total * 2.0**-20:  # the difference has lost its digits
                return total_of(np.delete(row_weights, rows))
            return rest

        def work(index: int) -> None:
            stored = self._stored(index)
            rows = self._matrix.indices[stored]
            own = None if row_weights is None else row_weights[rows]
            with prefixed(f"feature {self._names[index]!r}"):
                sketches[index].update(self._matrix.data[stored], own, threads=1)
                if self._absent_is_zero and (rest := absent_weight(rows)) is not None:
                    sketches[index].update(zero, [rest], threads=1)

        run_in_order(list(range(len(sketches))), work, lambda _: None, threads)

    def encode(self, bins: Bins, threads: int | None) -> Any:
        def encode(index: int, values: Array, codes: Array) -> None:
            bins.encode(index, ArraySource(values), codes)

        return self.mapped(encode, bins.dtype, threads)

    def mapped(
        self, convert: Callable[[int, Array, Array], None], dtype: Any, threads: int | None
    ) -> Any:
        """A matrix of what `convert(column, values, out)` makes of each value.

        An absent entry means what it did in the input. So if it is a zero, and a zero does not
        convert to zero, that column is written out in full.
        """
        matrix = self._matrix
        data = np.empty(matrix.indptr[-1], dtype)
        of_zero = np.zeros(matrix.shape[1], dtype)
        zero = np.zeros(1, matrix.dtype)

        def work(index: int) -> None:
            stored = self._stored(index)
            with prefixed(f"feature {self._names[index]!r}"):
                convert(index, matrix.data[stored], data[stored])
                if self._absent_is_zero and stored.stop - stored.start < self.rows:
                    convert(index, zero, of_zero[index : index + 1])

        run_in_order(list(range(of_zero.size)), work, lambda _: None, threads)
        parts = data, matrix.indices[: data.size].copy(), matrix.indptr.copy()
        result = type(matrix)(self._filled(data, of_zero) if of_zero.any() else parts, matrix.shape)
        return result if self._format == "csc" else result.tocsr()

    def _filled(self, data: Array, of_zero: Array) -> tuple[Array, Array, Array]:
        sizes = np.where(of_zero != 0, self.rows, np.diff(self._matrix.indptr).astype(INT64))
        if sizes.sum() - data.size > max(_MOST_FILLED, _MOST_FILLED_FOR_EACH * data.size):
            raise OgiveValueError(
                f"feature {self._names[np.flatnonzero(of_zero)[0]]!r}: zero is not kept here "
                f"or in {np.count_nonzero(of_zero) - 1:,} other columns, so the result would need "
                f'{sizes.sum():,} entries; with absent="missing" it keeps the input\'s'
            )
        starts = np.append(0, np.cumsum(sizes))
        values = np.repeat(of_zero, sizes)
        rows = np.empty(starts[-1], self._matrix.indices.dtype)
        for index, filler in enumerate(of_zero):
            stored = self._stored(index)
            own = slice(*starts[index : index + 2])
            rows[own] = np.arange(self.rows) if filler else self._matrix.indices[stored]
            values[own][self._matrix.indices[stored] if filler else ...] = data[stored]
        return values, rows, starts
