"""A counting sort by group, which keeps the order of each group's values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ogive._support.parallel import map_in_order
from ogive.arrays import kernels
from ogive.arrays.codes import exact_count, likely_count
from ogive.arrays.counting import block_size
from ogive.arrays.dtypes import INT64, Array, lane_dtype
from ogive.arrays.sources import Source
from ogive.arrays.weights import read_weights, sum_dtype


class Runs(NamedTuple):
    """Each group's values as lanes, one run after another, and any weights in their `sum_dtype`."""

    values: Array
    weights: Array | None
    starts: Array
    sizes: Array
    has_missing: Array  # whether any of the group's values was left out

    def part(self, groups: slice) -> Runs:
        starts = self.starts[groups]
        sizes = self.sizes[groups]
        held = slice(starts[0], starts[-1] + sizes[-1])
        weights = None if self.weights is None else self.weights[held]
        return Runs(self.values[held], weights, starts - starts[0], sizes, self.has_missing[groups])

    def without_nan(self) -> Runs:
        if self.values.dtype.kind != "f" or not kernels.extremes(self.values)[2]:
            return self
        is_known = self.values == self.values
        sizes = self.sums(is_known.astype(INT64))
        return Runs(
            kernels.compress(self.values, is_known),
            None if self.weights is None else kernels.compress(self.weights, is_known),
            sizes.cumsum() - sizes,
            sizes,
            self.has_missing | (sizes < self.sizes),
        )

    def sums(self, terms: Array) -> Array:
        """Each run's sum, given a term for each value."""
        ends = np.column_stack([self.starts, self.starts + self.sizes]).ravel()
        # `reduceat` needs an element at every end, and gives that element for an empty run.
        with np.errstate(over="ignore"):
            sums = np.add.reduceat(np.append(terms, np.zeros(1, terms.dtype)), ends)[::2]
        return np.where(self.sizes > 0, sums, 0)


class _Tally(NamedTuple):
    """How many of each group's values are present in each span, and how many are absent in all."""

    spans: list[tuple[int, int]]
    present: list[Array]
    absent: Array

    @property
    def sizes(self) -> Array:
        return sum(self.present, np.zeros(self.absent.size, INT64))


def in_order_of_code(
    values: Source, codes: Source, weights: Source | None, minlength: int, threads: int | None
) -> Runs:
    """The values that are present, NaN included. It raises unless all the codes are groups."""
    tally, count = _tally_every_code(values, codes, minlength, threads)
    sizes = tally.sizes
    starts = sizes.cumsum() - sizes
    # Each span's count of a group becomes the place of its first value there.
    reached = starts.copy()
    for counts in tally.present:
        reached += counts
        np.subtract(reached, counts, out=counts)
    ordered = np.empty(sizes.sum(), lane_dtype(values.dtype))
    ordered_weights = None if weights is None else np.empty(ordered.size, sum_dtype(weights))

    def move(piece: tuple[tuple[int, int], Array]) -> None:
        span, places = piece
        block, present = values.lanes(*span)
        numbers = _kept(codes.lanes(*span)[0], present)
        if weights is not None and ordered_weights is not None:
            given = read_weights(weights, *span, values).astype(ordered_weights.dtype, copy=False)
            kernels.scatter(_kept(given, present), numbers, places.copy(), ordered_weights)
        kernels.scatter(_kept(block, present), numbers, places, ordered)

    map_in_order(list(zip(tally.spans, tally.present, strict=True)), move, threads)
    return Runs(ordered, ordered_weights, starts[:count], sizes[:count], tally.absent[:count] > 0)


def _tally_every_code(
    values: Source, codes: Source, minlength: int, threads: int | None
) -> tuple[_Tally, int]:
    """A tally that has room for every code and perhaps more, and the number of groups."""
    if (guess := likely_count(codes)) is not None:
        tally = _tally(values, codes, max(guess, minlength), threads)
        seen = tally.sizes + tally.absent
        if seen.sum() == codes.size:
            return tally, max(int(np.flatnonzero(seen)[-1]) + 1, minlength)
    count = max(exact_count(codes, "groups", threads), minlength)
    return _tally(values, codes, count, threads), count


def _tally(values: Source, codes: Source, count: int, threads: int | None) -> _Tally:
    """Codes that are missing, negative or too great are not counted."""

    def work(span: tuple[int, int]) -> tuple[Array, Array | None]:
        numbers, has_code = codes.lanes(*span)
        _, present = values.lanes(*span)
        if has_code is not None:
            numbers = np.where(has_code, numbers, numbers.dtype.type(count))
        counts = kernels.count_radix(_kept(numbers, present), 0, count)
        if present is None:
            return counts, None
        return counts, kernels.count_radix(_kept(numbers, ~present), 0, count)

    spans = values.spans(block_size(count))
    found = map_in_order(spans, work, threads)
    absent = sum((each for _, each in found if each is not None), np.zeros(count, INT64))
    return _Tally(spans, [counts for counts, _ in found], absent)


def _kept(block: Array, present: Array | None) -> Array:
    return block if present is None else kernels.compress(block, present)
