"""A whole tensor as one batch of a distribution, of which only totals and sums reach the host."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.dtypes import Array, DType
from ogive.arrays.sources import Box, Source
from ogive.arrays.tiles import cut_into_boxes
from ogive.arrays.weights import check_not_negative
from ogive.distributions.totals import NO_INFINITE, Infinite, Totals
from ogive.gpu.bin_lookup import slot_lookup
from ogive.gpu.counting import sum_cells, sum_cells_exactly
from ogive.gpu.encoding import encoding_of
from ogive.gpu.intake import tensor_of
from ogive.gpu.kernels import tuning
from ogive.gpu.surveys import outer_values, survey
from ogive.gpu.transfers import download


class DeviceBatch(NamedTuple):
    """What histograms need of a `Batch`. The tensors still hold the values that it leaves out."""

    values: Tensor
    weights: Tensor | None
    totals: Totals

    def sum_by_slot(self, thresholds: Array, *, squares: bool = False) -> Array:
        lookup, finite = slot_lookup(self.values, thresholds), encoding_of(self.values.dtype).finite
        sums = sum_cells(self.values, lookup, (), self.weights, window=finite, squares=squares)
        return np.pad(download(sums)[0], (0, 1))

    def weighted_sum(self) -> float:
        """Of the finite values, in float64."""
        total = self._scaled_sum(0)
        if math.isfinite(total):
            return total
        # Large values of both signs can overflow on the way to a sum that does not.
        exponent = 1 + max(math.frexp(self.totals.weight)[1], 0)
        with np.errstate(over="ignore"):
            return float(np.ldexp(self._scaled_sum(exponent), exponent))

    def _scaled_sum(self, exponent: int) -> float:
        def terms(box: Box) -> Tensor:
            finite = self.values[box].to(torch.float64, copy=True).nan_to_num_(0, 0, 0)
            if exponent:
                finite *= math.ldexp(1, -exponent)
            return finite if self.weights is None else finite.mul_(self.weights[box].double())

        return _sum_in_order(terms, self.values)

    def converted(self, dtype: DType) -> DeviceBatch:
        """Only times are converted, and a tensor holds none."""
        return self


def read_batch(source: Source, weight_source: Source | None) -> DeviceBatch:
    """`ogive.distributions.batches.read_batch`, of a call's values, which are not empty."""
    values = tensor_of(source)
    weights = None if weight_source is None else tensor_of(weight_source)
    if weights is not None:
        check_not_negative(outer_values(weights))
    encoding = encoding_of(values.dtype)
    found = survey(values, encoding.finite, (), weights)
    numbers = [int(each[0]) for each in (found.below, found.inside, found.above)]
    if not any(numbers):
        return DeviceBatch(values, weights, Totals(nan_count=int(found.nans[0])))
    low, high = math.inf, -math.inf
    if numbers[1]:
        low, high = encoding.lanes(np.concatenate([found.low, found.high])).tolist()
    sums, squares = numbers, [float(number) for number in numbers]
    if weights is not None:
        # The slots are minus infinity, the finite values, and infinity.
        ends = [encoding.finite[0]]
        if encoding.is_float:
            ends.append(encoding.highest)
        lookup = slot_lookup(values, encoding.lanes(np.array(ends)))
        sums = sum_cells_exactly(values, lookup, (), weights)[0].tolist()
        if numbers[0] or numbers[2]:
            squares[::2] = [_squares_at(end, values, weights) for end in (-math.inf, math.inf)]
    minus, plus = (
        Infinite(numbers[slot], sums[slot], squares[slot]) if numbers[slot] else NO_INFINITE
        for slot in (0, 2)
    )
    nans, weighted = int(found.nans[0]), weights is not None
    totals = Totals(source.dtype, sum(numbers), nans, sum(sums), weighted, low, high, minus, plus)
    return DeviceBatch(values, weights, totals.checked())


def _squares_at(value: float, values: Tensor, weights: Tensor) -> float:
    """The sum of the squared weights of one value."""
    return _sum_in_order(
        lambda box: torch.where(values[box] == value, weights[box].double().square(), 0), values
    )


def _sum_in_order(terms: Callable[[Box], Tensor], values: Tensor) -> float:
    """The sum over every block of the values. Unlike atomics, torch's sums are repeatable."""
    boxes = cut_into_boxes(tuple(values.shape), tuning.MOST_SCRATCH_CELLS)
    return float(download(torch.stack([terms(box).sum() for box in boxes]).sum())) + 0.0
