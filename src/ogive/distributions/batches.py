"""Checks a block of input and separates what distributions summarise from what they only count."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.counting import read_block
from ogive.arrays.dtypes import (
    FLOAT64,
    INT64,
    PLAIN_DTYPES,
    Array,
    DType,
    Number,
    to_lanes,
    value_dtype,
)
from ogive.arrays.intake import pair_up, take_in, take_in_numbers
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.tally import FEWEST_VALUES, tally_range
from ogive.arrays.tensors import TensorSource
from ogive.arrays.weights import check_not_negative, check_weight_dtype, read_weights, total_of
from ogive.distributions.totals import NO_INFINITE, Infinite, Totals, convert_lanes


class Batch(NamedTuple):
    """Finite values as lanes, with positive weights. It may share the caller's memory.

    If there are weights but `totals.weighted` is false, they count repeats of the values.
    """

    values: Array
    weights: Array | None
    totals: Totals

    def squares(self) -> Array | None:
        """The weights whose sums are the sums of squared weights."""
        if self.weights is None or not self.totals.weighted:
            return self.weights
        with np.errstate(over="ignore", under="ignore"):
            squares: Array = np.square(self.weights, dtype=FLOAT64)
        return squares

    def sum_by_slot(self, thresholds: Array, *, squares: bool = False) -> Array:
        """The weight in each slot, or the sum of its squares, and an empty slot for NaN."""
        weights = self.squares() if squares else self.weights
        return kernels.count_slots(self.values, thresholds, weights)

    def converted(self, dtype: DType) -> Batch:
        if self.totals.dtype is None:
            return self
        values = convert_lanes(self.values, self.totals.dtype, dtype)
        return Batch(values, self.weights, self.totals.converted(dtype))

    def copy(self) -> Batch:
        weights = None if self.weights is None else self.weights.copy()
        return Batch(self.values.copy(), weights, self.totals)

    def merged(self, later: Batch) -> Batch:
        """The values of both, which have one dtype."""
        values = np.concatenate([self.values, later.values])
        weights = None
        if self.weights is not None or later.weights is not None:
            weights = np.concatenate([self._weights_or_ones(), later._weights_or_ones()])
        return Batch(values, weights, self.totals.merged(later.totals))

    def _weights_or_ones(self) -> Array:
        return np.ones(self.values.size, INT64) if self.weights is None else self.weights


class RemoteBatch(Protocol):
    """The finite values of a batch on a device, of which the host sees only totals and sums."""

    @property
    def totals(self) -> Totals: ...

    def sum_by_slot(self, thresholds: Array, *, squares: bool = False) -> Array: ...

    def weighted_sum(self) -> float: ...

    def converted(self, dtype: DType) -> RemoteBatch: ...


def take_in_update(values: Any, weights: Any) -> tuple[Source, Source | None]:
    """The arguments of `update`. One scalar weight stands for every value's."""
    source = take_in_numbers(values, "values")
    if weights is None:
        return pair_up(source, None)
    given = take_in(weights, "weights")
    check_weight_dtype(given)
    if not given.shape and isinstance(given, TensorSource):
        given = given.viewed(given.tensor.expand(source.shape))
    elif source.shape and not given.shape:
        given = ArraySource(np.broadcast_to(read_weights(given, 0, 1)[0], source.shape))
    return pair_up(source, given)


def plain_batch(values: Any) -> Batch | None:
    """`read_batch` by a short path, for a flat array of finite numbers, too few to tally."""
    if type(values) is not np.ndarray or values.ndim != 1 or not 0 < values.size < FEWEST_VALUES:
        return None
    if values.dtype not in PLAIN_DTYPES:
        return None
    lanes = to_lanes(values)
    low, high, nans = kernels.extremes(lanes)
    if nans or low == -math.inf or high == math.inf:
        return None
    size = lanes.size
    return Batch(lanes, None, Totals(value_dtype(values.dtype), size, 0, size, False, low, high))


def read_batch(
    source: Source, weight_source: Source | None, start: int, stop: int, sums_suffice: bool = False
) -> Batch:
    """One block of an update. Raises if any weight is bad, even that of a missing value.

    If `sums_suffice`, equal values may come back as one, with the sum of their weights.
    """
    if weight_source is None:
        values, weights, nan_count = read_block(source, None, start, stop)
        low, high, nans = kernels.extremes(values)
        if nans:
            nan_count += nans if weights is None else int(weights[values != values].sum())
    else:
        values, weights, nan_count = _read_weighted(source, weight_source, start, stop)
        low, high, nans = kernels.extremes(values)
        nan_count += nans
    weighted = weight_source is not None
    if weights is None or (weighted and sums_suffice and weights.dtype.kind == "f"):
        finite_ends = -math.inf < low <= high < math.inf
        if finite_ends and (tally := tally_range(values, low, high, weights)) is not None:
            totals = Totals(
                source.dtype, values.size - nans, nan_count, total_of(tally[1]), weighted, low, high
            )
            return Batch(*tally, totals.checked())
    minus = plus = NO_INFINITE
    if nans or low == -math.inf or high == math.inf:
        if low == -math.inf:
            minus = _infinite(values == low, weights, weighted)
        if high == math.inf:
            plus = _infinite(values == high, weights, weighted)
        finite = np.isfinite(values)
        values = kernels.compress(values, finite)
        weights = None if weights is None else kernels.compress(weights, finite)
        if minus.number or plus.number:
            low, high, _ = kernels.extremes(values)
    weight = values.size if weights is None else total_of(weights)
    taken = (values.size if weighted else int(weight)) + minus.number + plus.number
    if not taken:
        return Batch(values, weights, Totals(nan_count=nan_count))
    weight += minus.weight + plus.weight
    totals = Totals(source.dtype, taken, nan_count, weight, weighted, low, high, minus, plus)
    if weights is not None and weighted:
        totals.checked()
        weights = weights.view(INT64) if weights.dtype.kind == "u" else weights
    return Batch(values, weights, totals)


def counted_batch(values: Array, counts: Array) -> Batch:
    """Values that are not missing, each of which came that many times."""
    lanes, weights, totals = read_batch(ArraySource(values), ArraySource(counts), 0, values.size)
    minus, plus = (
        Infinite(int(side.weight), side.weight, float(side.weight))
        for side in (totals.minus, totals.plus)
    )
    totals = totals._replace(taken=int(totals.weight), weighted=False, minus=minus, plus=plus)
    return Batch(lanes, weights, totals)


def checked_weights(weight_source: Source, start: int, stop: int) -> tuple[Array, Number]:
    """A block of weights that are finite and not negative, and the least of them."""
    weights = read_weights(weight_source, start, stop)
    return weights, check_not_negative(weights)


def _read_weighted(
    source: Source, weight_source: Source, start: int, stop: int
) -> tuple[Array, Array, int]:
    """Values of positive weight, their weights, and how many of the others were NaN or missing."""
    weights, lightest = checked_weights(weight_source, start, stop)
    values, keep = source.lanes(start, stop)
    if keep is None and lightest > 0:
        return values, weights, 0
    known = values == values if keep is None else keep & (values == values)
    keep = known & (weights > 0)
    nan_count = values.size - int(np.count_nonzero(known))
    return kernels.compress(values, keep), kernels.compress(weights, keep), nan_count


def _infinite(where: Array, weights: Array | None, weighted: bool) -> Infinite:
    if weights is None or not weighted:
        number = int(np.count_nonzero(where) if weights is None else weights[where].sum())
        return Infinite(number, number, float(number))
    found = weights[where]
    with np.errstate(over="ignore", under="ignore"):
        return Infinite(found.size, total_of(found), float(np.square(found, dtype=FLOAT64).sum()))
