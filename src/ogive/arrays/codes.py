"""Passes over integer codes from 0, each of which names a bin or a group."""

from __future__ import annotations

import functools

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import run_in_order
from ogive.arrays import kernels
from ogive.arrays.counting import block_size
from ogive.arrays.dtypes import Array, Number
from ogive.arrays.edges import MAX_BINS
from ogive.arrays.sources import BLOCK, Source
from ogive.arrays.tally import tally_whole
from ogive.arrays.weights import read_weights, sum_dtype, sum_exactly

# A block's first codes suggest how long its table must be.
_SAMPLED = 1024
_LONGEST_BLOCK = 64 * BLOCK


def check_code_dtype(codes: Source, name: str) -> None:
    if codes.dtype.kind not in "biu":
        raise OgiveTypeError(f"{name} must hold integers from 0, not dtype {codes.dtype}")


def check_minlength(minlength: object) -> int:
    if not hasattr(minlength, "__index__"):
        raise OgiveTypeError(
            f"minlength: {type(minlength).__name__!r} object cannot be interpreted as an integer"
        )
    length: int = minlength.__index__()
    if length < 0:
        raise OgiveValueError(f"minlength must not be negative, but it is {length}")
    if length > MAX_BINS:
        raise OgiveValueError(f"minlength is {length:,}, and the limit is {MAX_BINS:,}")
    return length


def number_of_codes(low: Number, high: Number, has_missing: bool, name: str) -> int:
    """One more than the greatest code, from extremes that must all be codes."""
    if has_missing:
        raise OgiveValueError(f"{name} has missing values; leave them out, or give them a code")
    if low > high:
        return 0
    if low < 0:
        raise OgiveValueError(f"{name} must have no negative elements, but has {low}")
    if high >= MAX_BINS:
        raise OgiveValueError(
            f"{name} has the value {high:,}, and the limit is {MAX_BINS - 1:,}; "
            "np.unique(..., return_inverse=True) gives codes from 0"
        )
    return int(high) + 1


def sum_by_code(codes: Source, weights: Source | None, name: str, threads: int | None) -> Array:
    """The weight of each code up to the greatest, in a source that is not empty.

    Integer sums are exact, and may be Python's.
    """
    if weights is None and (tally := tally_whole(codes, threads)) is not None:
        found, counts = tally
        return kernels.count_radix(found, 0, _cells_for(found, name), 0, counts)
    total = np.zeros(0, sum_dtype(weights))

    def work(span: tuple[int, int]) -> Array:
        block, present = codes.lanes(*span)
        number_of_codes(0, 0, present is not None and not present.all(), name)
        if weights is None:
            return _count(block, name)
        count = functools.partial(kernels.count_radix, block, 0, _cells_for(block, name), 0)
        return sum_exactly(count, read_weights(weights, *span), codes.size)

    def take(sums: Array) -> None:
        nonlocal total
        if sums.dtype == object or total.dtype == object:
            sums, total = sums.astype(object, copy=False), total.astype(object, copy=False)
        if sums.size >= total.size:
            sums, total = total, sums
        with np.errstate(invalid="ignore", over="ignore"):
            total[: sums.size] += sums.astype(total.dtype, copy=False)

    # Each block has a table to clear and add, which should cost less than its values do.
    sample, present = codes.lanes(0, min(_SAMPLED, codes.size))
    cells = _cells_for(sample if present is None else sample[present], name)
    run_in_order(codes.spans(min(block_size(cells), _LONGEST_BLOCK)), work, take, threads)
    return total


def _cells_for(block: Array, name: str) -> int:
    low, high, _ = kernels.extremes(block)
    return number_of_codes(low, high, False, name)


def _count(block: Array, name: str) -> Array:
    """One pass is enough, unless a code lies beyond twice those of a sample."""
    cells = 2 * _cells_for(block[:_SAMPLED], name)
    if block.size > max(_SAMPLED, 16 * cells):
        counts = kernels.count_radix(block, 0, cells)
        if counts.sum() == block.size:
            return counts[: np.flatnonzero(counts)[-1] + 1]
    return kernels.count_radix(block, 0, _cells_for(block, name))
