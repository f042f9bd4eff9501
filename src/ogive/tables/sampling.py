"""How far two random samples of one population differ by chance."""

from __future__ import annotations

import math

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.tables.column import Column
from ogive.tables.description import Description

# What sampling alone stays below 19 times in 20: Kolmogorov's quantile, and the normal's.
_KOLMOGOROV = 1.358
_NORMAL_ONE_SIDED = 1.645
_NORMAL_TWO_SIDED = 1.96
_HALF = 0.5


def row_worth(description: Description) -> float:
    """What a weighted row is worth as a sample: Kish's effective size, as a fraction of the rows.

    It is at most a half, which is what exponential weights leave, and that if they were not kept.
    """
    name = description.weights
    if not name or name not in description:
        return _HALF
    weights = description[name]
    if weights.type not in ("integer", "float") or not weights.total_weight:
        return _HALF
    # Weighted by themselves, their mean is the sum of their squares over their sum.
    return min(_HALF, float(weights.total_weight / weights.mean) / weights.count)


def cell_count(column: Column) -> int:
    """The size of the sample in which missing values and strays are counted."""
    return column.count + column.missing + column.strays


def sample_size(column: Column, worth: float) -> float:
    """`worth` is the `row_worth` of the column's table."""
    if column.total_weight == column.count:
        return column.count
    return max(column.count * worth, _HALF)


def surprise(fraction: float, size: float, other: float, other_size: float) -> float:
    """Half the G statistic of two fractions. Chance exceeds `s` about once in `exp(s)` at most.

    Unlike a normal approximation, it holds for rare events and for a fraction of zero.
    """
    pooled = (fraction * size + other * other_size) / (size + other_size)
    return size * _divergence(fraction, pooled) + other_size * _divergence(other, pooled)


def _divergence(fraction: float, expected: float) -> float:
    total = 0.0
    if fraction > 0 and expected > 0:
        total += fraction * math.log(fraction / expected)
    if fraction < 1 and expected < 1:
        total += (1 - fraction) * (math.log1p(-fraction) - math.log1p(-expected))
    return total


def chance_of_fraction(fraction: float, size: float, other: float, other_size: float) -> float:
    """The difference between two fractions that sampling seldom exceeds."""
    pooled = (fraction * size + other * other_size) / (size + other_size)
    return _NORMAL_TWO_SIDED * math.sqrt(pooled * (1 - pooled) * (1 / size + 1 / other_size))


def chance_of_ks(size: float, other_size: float) -> float:
    """The Kolmogorov-Smirnov distance that sampling seldom exceeds."""
    return min(_KOLMOGOROV * math.sqrt(1 / size + 1 / other_size), 1.0)


def chance_of_variation(counts: Array, labels: Array, size: float, other_size: float) -> float:
    """The total variation that is seldom exceeded when both sides' rows are dealt out again.

    `labels[i]` different values each fill `counts[i]` rows of the two sides together.
    """
    distinct_counts, places = np.unique(np.maximum(np.rint(counts), 1), return_inverse=True)
    fraction = size / (size + other_size)
    deviations = np.array([_binomial_deviation(count, fraction) for count in distinct_counts])
    # Rounding a count must not add rows.
    rows = labels * counts / distinct_counts[places]
    variance = 1 / size + 1 / other_size
    mean = float(deviations[places] @ rows) * variance / 2
    # One row moves the distance by at most its own fraction, which bounds the spread.
    return min(mean + _NORMAL_ONE_SIDED * math.sqrt(variance) / 2, 1.0)


def _binomial_deviation(trials: float, chance: float) -> float:
    """De Moivre's formula for the mean absolute deviation."""
    above = min(math.floor(trials * chance) + 1, trials)
    ways = math.lgamma(trials + 1) - math.lgamma(above + 1) - math.lgamma(trials - above + 1)
    odds = above * math.log(chance) + (trials - above + 1) * math.log1p(-chance)
    return 2 * above * math.exp(ways + odds)
