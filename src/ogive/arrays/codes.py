"""Passes over integer codes from 0, each of which names a bin or a group."""

from __future__ import annotations

import functools

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import add_in_order
from ogive.arrays import kernels
from ogive.arrays.counting import block_size, find_extremes, read_block
from ogive.arrays.dtypes import Array, Number
from ogive.arrays.edges import MAX_BINS
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.tally import tally_whole
from ogive.arrays.weights import sum_exactly

_SAMPLED = 1 << 10
_FEWEST_GUESSED = 1 << 18
_MOST_GUESSED = 1 << 14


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


def likely_count(codes: Source) -> int | None:
    """The length of a short table that probably holds every code. It saves a pass, if it does."""
    if codes.size < _FEWEST_GUESSED:
        return None
    sample, _ = codes.lanes(0, _SAMPLED)
    low, high, _ = kernels.extremes(sample)
    return 2 * int(high) + 2 if low >= 0 and high < _MOST_GUESSED else None


def exact_count(codes: Source, name: str, threads: int | None) -> int:
    return number_of_codes(*find_extremes(codes, False, threads), name)


def sum_by_code(codes: Source, weights: Source | None, name: str, threads: int | None) -> Array:
    """The weight of each code up to the greatest, in a source that is not empty.

    Integer sums are exact, and may be Python's.
    """
    if weights is None and (tally := tally_whole(codes, threads)) is not None:
        found, counts = tally
        count = exact_count(ArraySource(found), name, threads)
        return kernels.count_radix(found, 0, count, 0, counts)
    if weights is None and (guess := likely_count(codes)) is not None:
        counts = _sums_below(guess, codes, None, threads)
        if counts.sum() == codes.size:
            return counts[: np.flatnonzero(counts)[-1] + 1]
    return _sums_below(exact_count(codes, name, threads), codes, weights, threads)


def _sums_below(count: int, codes: Source, weights: Source | None, threads: int | None) -> Array:
    """Codes that are missing, negative or too great are in no sum."""

    def work(span: tuple[int, int]) -> Array:
        block, block_weights, _ = read_block(codes, weights, *span)
        add = functools.partial(kernels.count_radix, block, 0, count, 0)
        return sum_exactly(add, block_weights, codes.size)

    # Each block has a table to clear and add, which should cost far less than its values do.
    return add_in_order(codes.spans(block_size(min(4 * count, MAX_BINS))), work, threads)
