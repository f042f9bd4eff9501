"""Reading weights, and adding integer ones without silent overflow."""

from __future__ import annotations

import numpy as np

from ogive.arrays.dtypes import INT64, Array
from ogive.arrays.sources import Source


def check_weight_dtype(weights: Source) -> None:
    if weights.dtype.kind not in "biuf" or weights.dtype.itemsize > 8:
        raise TypeError(
            f"weights must be real numbers of at most 64 bits, not dtype {weights.dtype}"
        )


def read_weights(weights: Source, start: int, stop: int, values: Source | None = None) -> Array:
    """A block of weights as float32, float64, int64 or uint64.

    None may be missing, except where `values` is given and the value is missing too.
    """
    block, present = weights.lanes(start, stop)
    if present is not None and values is not None:
        lanes, known = values.lanes(start, stop)
        present = present | (lanes != lanes) | (False if known is None else ~known)
    if present is not None and not present.all():
        raise ValueError("weights has a missing value")
    return block.astype(INT64) if block.dtype == np.int32 else block


def halves(integers: Array) -> tuple[Array, Array]:
    """The high and low 32 bits as int64, so that a block of either sums without overflow."""
    return (integers >> 32).astype(INT64), (integers & 0xFFFFFFFF).astype(INT64)
