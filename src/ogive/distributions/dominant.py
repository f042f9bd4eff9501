"""Summaries of data in which a few values have most of the weight.

The bins that those values free need entries to be cut at. So gaps are measured against the weight
that is left, where `bins` is the most that a sketch may be asked for.
"""

from __future__ import annotations

import numpy as np

from ogive.arrays import exact, kernels
from ogive.arrays.dtypes import Array, Number
from ogive.distributions import blocks
from ogive.distributions.summary import Summary
from ogive.distributions.tails import Summaries

# Below this fraction, the other values of a block are worth a summary of their own.
_LIGHT_ENOUGH = 0.4
_DEEPEST = 2
# In a long block, a probe often saves summarising it twice. The bound does not rest on it.
_PROBE = 1 << 10
_FEWEST_PROBED = 1 << 17
_PROBED_BINS = 16
_MOST_ENTRIES_FOR_A_BIN = 48


def of_block(
    values: Array,
    weights: Array | None,
    budget: blocks.Budget,
    bins: int,
    ends: tuple[Number, Number] | None = None,
    depth: int = 0,
) -> Summaries:
    """`blocks.summarise`, with dominant values counted separately."""
    light = 1.0
    if weights is None and values.size >= _FEWEST_PROBED and not depth:
        apart, light = _dominant(
            Summary.exact(values[:: values.size // _PROBE | 1], None), _PROBED_BINS
        )
    if light > _LIGHT_ENOUGH:
        summaries = blocks.summarise(values, weights, budget, ends)
        apart, light = _dominant(summaries.uniform, bins)
        if light > _LIGHT_ENOUGH or depth == _DEEPEST or not summaries.uniform.widest_gap():
            return summaries
    thresholds = exact.brackets(apart, apart)
    sums = kernels.count_slots(values, thresholds, weights)[1 : 2 * apart.size : 2]
    lowest = -np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).min
    rest, rest_weights = kernels.keep_odd_slots(values, np.insert(thresholds, 0, lowest), weights)
    counted = Summaries(Summary.of_distinct(apart, sums))
    if not rest.size:
        return counted
    return counted.merged(of_block(rest, rest_weights, budget, bins, None, depth + 1))


def thinned(summary: Summary, gap: float, bins: int) -> Summary:
    """Thinned to the fraction `gap` of the weight, or more finely if that keeps it small."""
    if (light := _dominant(summary, bins)[1]) < 1:
        finer = summary.thinned(gap * light * summary.weight)
        if finer.values.size <= _MOST_ENTRIES_FOR_A_BIN * bins:
            return finer
    return summary.thinned(gap * summary.weight)


def _dominant(summary: Summary, bins: int) -> tuple[Array, float]:
    """The values that would get bins of their own, in order, and the fraction that they leave."""
    heavy = summary.heaviest(bins)
    light = summary.weight_without(heavy) / summary.weight if heavy.size else 1.0
    return summary.values[np.sort(heavy)], light
