"""Equal cells whose width is a power of two and whose edges are multiples of it, so grids nest."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, UINT64, Array, DType, Number, is_time


def cell_of(value: Number, exponent: int) -> int:
    """`floor(value / 2**exponent)`, exactly."""
    numerator, denominator = value.as_integer_ratio()
    shift = exponent + denominator.bit_length() - 1
    return numerator >> shift if shift >= 0 else numerator << -shift


def edge_dtype(dtype: DType) -> DType:
    """The dtype of the edges for values of `dtype`."""
    if is_time(dtype) or dtype == UINT64:
        return dtype
    return FLOAT64 if dtype.kind == "f" else np.dtype(np.int64)


class Grid(NamedTuple):
    """`size` cells of width `2**exponent`, from `first` widths above zero."""

    exponent: int
    first: int
    size: int

    @staticmethod
    def fitting(low: Number, high: Number, bins: int) -> Grid:
        """The finest grid of at most `bins` cells that holds two different extremes.

        Cells are never narrower than 1 for integers, nor than the spacing of float64 at the larger
        extreme. So every edge is exact, and the width can only grow as the extremes move apart.
        """
        finest = 0
        if isinstance(low, float):
            finest = math.frexp(math.ulp(max(-low, high)))[1] - 1
        start = cell_of(low, finest)
        stop = cell_of(high, finest)
        shift = max((stop - start).bit_length() - bins.bit_length() - 1, 0)
        while (stop >> shift) - (start >> shift) >= bins:
            shift += 1
        return Grid(finest + shift, start >> shift, (stop >> shift) - (start >> shift) + 1)

    def inner_edges(self, dtype: DType) -> Array:
        """The edges between cells, in `edge_dtype`. They lie between the extremes."""
        if dtype.kind == "f":
            with np.errstate(under="ignore"):
                cells = np.arange(self.first + 1, self.first + self.size).astype(FLOAT64)
                np.ldexp(cells, self.exponent, out=cells)
            return cells
        offsets = np.arange(1, self.size, dtype=UINT64) + np.uint64(self.first % 2**64)
        edges: Array = offsets << np.uint64(self.exponent)
        return edges.view(edge_dtype(dtype))

    def outer_edges(self, floats: bool) -> tuple[Number, Number]:
        """The first and last edge. Floats stop at their limit; integers may pass theirs."""
        low = self.first
        high = self.first + self.size
        if floats:
            return _scaled(low, self.exponent), _scaled(high, self.exponent)
        return low << self.exponent, high << self.exponent

    def runs_in(self, coarser: Grid) -> tuple[int, Array]:
        """The first cell of `coarser` that this grid touches, and where each such cell starts."""
        shift = coarser.exponent - self.exponent
        start = self.first >> shift
        second = min(((start + 1) << shift) - self.first, self.size)
        starts = np.arange(second, self.size, min(1 << shift, self.size))
        return start - coarser.first, np.concatenate([[0], starts])


def _scaled(cells: int, exponent: int) -> float:
    try:
        return math.ldexp(cells, exponent)
    except OverflowError:
        return math.copysign(sys.float_info.max, cells)
