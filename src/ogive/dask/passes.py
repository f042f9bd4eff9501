"""A Dask array as a source that makes whole passes itself, for the rules that choose edges."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays import kernels
from ogive.arrays.counting import read_block, sum_by_slot
from ogive.arrays.dtypes import FLOAT64, INT64, UINT64, Array, Number
from ogive.arrays.sources import Box, Source
from ogive.dask import blocks
from ogive.dask.graphs import reduce_all
from ogive.dask.selection import Selector


class LazySource(Source):
    """It is its own `resident`, and no block of it can be read here."""

    def __init__(self, array: Any, threads: int) -> None:
        self._array, self._threads, self.resident = array, threads, self
        self.dtype = blocks.flat(blocks.sample_of(array)).dtype
        # An unknown size is larger than any count of its values, so none is taken to be all.
        self.size = 2**63 if math.isnan(array.size) else array.size
        self.shape = (self.size,)

    def read(self, start: int, stop: int) -> tuple[Array, Array | None]:
        raise OgiveTypeError("a Dask array is read only by its workers")

    def part(self, box: Box) -> Source:
        raise OgiveTypeError("a Dask array is read only by its workers")

    def overlaps(self, array: Array) -> bool:
        return False

    def survey_slot(self, bounds: Array) -> tuple[int, Number, Number]:
        """The number and the extremes of the values in slot 1."""
        found: tuple[int, Number, Number] = self._pass(_survey, _merge_surveys, bounds)
        return found

    def sum_by_slot(self, thresholds: Array) -> Array:
        sums: Array = self._pass(_sum_by_slot, sum, thresholds, self._threads)
        return sums

    def sum_terms(
        self, term: Callable[[Array], Array], low: Number, high: Number, scale: float
    ) -> list[float]:
        """The sum of `term(x / scale)` from `low` to `high`. Integers count from `low`."""
        return [self._pass(_sum_terms, math.fsum, term, low, high, scale)]

    def ordered(self, weights: None) -> Selector:
        return Selector(self._array, weights, tuple(range(self._array.ndim)), True, self._threads)

    def _pass(self, work: Callable[..., Any], merge: Any, *arguments: Any) -> Any:
        return reduce_all([self._array], functools.partial(work, *arguments), merge)


def _survey(bounds: Array, block: Any) -> tuple[int, Number, Number]:
    values, surveys = blocks.flat(block), []
    for span in values.spans():
        lanes, repeats, _ = read_block(values, None, *span)
        lanes, repeats = kernels.keep_odd_slots(lanes, bounds, repeats)
        size = lanes.size if repeats is None else int(repeats.sum())
        surveys.append((size, *kernels.extremes(lanes)[:2]))
    return _merge_surveys(surveys)


def _merge_surveys(surveys: list[tuple[int, Number, Number]]) -> tuple[int, Number, Number]:
    sizes, lows, highs = zip(*[each for each in surveys if each[0]] or [(0, 0, 0)], strict=True)
    return sum(sizes), min(lows), max(highs)


def _sum_by_slot(thresholds: Array, threads: int, block: Any) -> Array:
    if not block.size:
        return np.zeros(thresholds.size + 2, INT64)
    return sum_by_slot(blocks.flat(block), None, thresholds, threads)


def _sum_terms(
    term: Callable[[Array], Array], low: Number, high: Number, scale: float, block: Any
) -> float:
    values, sums = blocks.flat(block), []
    for span in values.spans(1 << 16):
        lanes, present = values.lanes(*span)
        lanes = lanes[(lanes >= low) & (lanes <= high) & (True if present is None else present)]
        if lanes.dtype.kind != "f":
            lanes = lanes.astype(UINT64) - np.uint64(low % 2**64)
        with np.errstate(under="ignore"):
            sums.append(float(term(np.divide(lanes, scale, dtype=FLOAT64)).sum()))
    return math.fsum(sums)
