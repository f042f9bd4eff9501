"""The statistics of `binned_statistic`, of values that are in this process."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ogive._support.parallel import add_in_order
from ogive.arrays import kernels
from ogive.arrays.counting import TERM_BLOCK, block_size
from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.edges import bin_thresholds, bins_from_slots
from ogive.arrays.quantiles.grouped import quantiles_by_code
from ogive.arrays.quantiles.methods import OwnMethod, Rule
from ogive.arrays.quantiles.query import Query
from ogive.arrays.sources import ArraySource, Source


def number_and_sum(
    x: Source, terms: Source, edges: Array, numbers: Array, threads: int | None
) -> tuple[Array, Array]:
    """Write the number of each of `x`, and return each bin's count and the sum of its terms."""
    thresholds = bin_thresholds(edges, x.dtype)
    bins = edges.size - 1

    def work(span: tuple[int, int]) -> Array:
        block, present = x.lanes(*span)
        block_terms, _ = terms.lanes(*span)
        if block_terms.dtype.kind != "f":
            block_terms = block_terms.astype(FLOAT64)
        target = numbers[slice(*span)]
        if present is None:
            return kernels.find_and_sum(block, thresholds, bins + 1, target, block_terms)
        known = kernels.compress(block, present)
        slots = np.empty(known.size, numbers.dtype)
        pairs = kernels.find_and_sum(
            known, thresholds, bins + 1, slots, kernels.compress(block_terms, present)
        )
        target[:] = bins + 1
        target[present] = slots
        return pairs

    if not x.size:
        return np.zeros(bins), np.zeros(bins)
    sizes, sums = add_in_order(x.spans(block_size(bins)), work, threads).T
    return bins_from_slots(sizes, bins)[1:-1], bins_from_slots(sums, bins)[1:-1]


def statistic_of(
    statistic: str | Callable[[Any], Any],
    values: Array,
    codes: Array,
    bins: int,
    threads: int | None,
) -> Array:
    """The statistic of each bin. Codes from 1 to `bins` are bins, and the two beside are not."""
    if callable(statistic):
        return _by_function(statistic, values, codes, bins)
    if values.dtype.kind == "c":
        return _by_function(getattr(np, statistic), values, codes, bins)
    if statistic == "median":
        found = _medians(values, codes, bins + 2, threads)
    elif statistic == "std":
        found = _deviations(values, codes, bins + 2, threads)
    else:
        found = _extremes(statistic, values, codes, bins + 2)
    return found[1:-1]


def _medians(values: Array, codes: Array, count: int, threads: int | None) -> Array:
    source = ArraySource(values)
    dtype = source.dtype if source.dtype.kind == "f" else FLOAT64
    query = Query(Rule(OwnMethod.MEDIAN, np.array([0.5]), dtype), omit=False)
    medians = quantiles_by_code(source, ArraySource(codes), None, count, query, threads)
    return medians[:, 0].astype(FLOAT64)


def _deviations(values: Array, codes: Array, count: int, threads: int | None) -> Array:
    """The squares are of distances from each bin's mean, so that a large mean cancels nothing."""
    spans = ArraySource(codes).spans(max(TERM_BLOCK, 4 * count)) or [(0, 0)]

    def sums(term: Callable[[Array, Array], Array | None]) -> Array:
        def work(span: tuple[int, int]) -> Array:
            part = slice(*span)
            with np.errstate(all="ignore"):
                terms = term(values[part], codes[part])
            return kernels.count_radix(codes[part], 0, count, 0, terms)

        return add_in_order(spans, work, threads)

    with np.errstate(all="ignore"):
        sizes = sums(lambda *_: None)
        means = sums(lambda block, _: block.astype(FLOAT64)) / sizes
        squares = sums(lambda block, numbers: np.square(block - means.take(numbers)))
        deviations: Array = np.sqrt(squares / sizes)
    return deviations


def _extremes(statistic: str, values: Array, codes: Array, count: int) -> Array:
    """NaN counts as the greatest value, as it does in SciPy."""
    found = np.full(count, np.nan if statistic == "min" else -np.inf)
    sizes = np.zeros(count, np.int64)
    extreme = np.fmin if statistic == "min" else np.maximum
    for start, stop in ArraySource(codes).spans(max(TERM_BLOCK, 4 * count)):
        with np.errstate(invalid="ignore"):
            extreme.at(found, codes[start:stop], values[start:stop].astype(FLOAT64, copy=False))
        sizes += kernels.count_radix(codes[start:stop], 0, count)
    return np.where(sizes > 0, found, np.nan)


def _by_function(function: Callable[[Any], Any], values: Array, codes: Array, bins: int) -> Array:
    """Each bin's values are passed in their first order."""
    order = np.argsort(codes.astype(np.min_scalar_type(bins + 1)), kind="stable")
    parts = np.split(values[order], codes.searchsorted(np.arange(1, bins + 2), sorter=order))[1:-1]
    of_nothing = np.nan
    if not all(part.size for part in parts):
        of_nothing = _of_nothing(function)
    found = np.array([function(part) if part.size else of_nothing for part in parts])
    return found.astype(np.result_type(found, FLOAT64))


def _of_nothing(function: Callable[[Any], Any]) -> Any:
    """By SciPy's rule, an empty bin has `function([])`, or NaN if that raises anything."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        try:
            return function([])
        except Exception:
            return np.nan
