"""The rows as a whole: how many there are, and whether each is there twice."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ogive.gate.history import named, recalled
from ogive.gate.profile import Period
from ogive.gate.variation import LONG_HISTORY, Strictness

# A count matters if it is an eighth beyond any in the history.
_MARGIN = math.log(1.125)
# Two or three periods may all be weekdays.
_MARGIN_OF_A_WEEK = math.log(1.5)
_WEEK = 7
# Each count is a multiple of two by a chance of a half.
_FEWEST_COUNTS = 20


def row_limits(counts: Sequence[int], strictness: Strictness) -> tuple[float, float]:
    """The fewest and the most rows that are ordinary."""
    margin = _MARGIN if len(counts) >= _WEEK else _MARGIN_OF_A_WEEK
    low, high, kept = strictness.band(np.log1p(counts), margin)
    if len(counts) >= LONG_HISTORY:
        # Quiet weekends make a wide spread, but each end of it is still sharp.
        reach = strictness.level - math.log(kept.size)
        quarter = kept.size // 4
        low = max(low, kept[0] - max(reach * (kept[quarter] - kept[:quarter].mean()), margin))
        high = min(
            high, kept[-1] + max(reach * (kept[-quarter:].mean() - kept[-quarter - 1]), margin)
        )
    # No count is surer than one of Poisson's, whose square root varies by a half.
    root = math.sqrt(math.expm1(float(np.median(kept))))
    chance = strictness.deviations * math.sqrt(1 + 1 / kept.size) / 2
    fewest = min(math.expm1(low), max(root - chance, 0) ** 2)
    return max(fewest, 0), max(math.expm1(min(high, 100)), (root + chance) ** 2)


def row_count(rows: int, counts: Sequence[int], strictness: Strictness) -> str | None:
    if len(counts) < 2:
        return None
    fewest, most = row_limits(counts, strictness)
    if fewest <= rows <= most:
        return None
    before = recalled(counts, "{:,.0f}".format, rows)
    return f"the number of rows is {rows:,}; it was {before}"


def duplicates(new: Period, past: Sequence[Period]) -> str | None:
    copies = _copies(new)
    if copies < 2 or any(_copies(each, 0) != 1 for each in past):
        return None
    return (
        f"every row seems to be there {'twice' if copies == 2 else f'{copies:,} times'}: each "
        f"value's count is a multiple of {copies:,}, which was not so in {named(len(past))}"
    )


def _copies(period: Period, fewest_counts: int = _FEWEST_COUNTS) -> int:
    """The greatest common divisor of all the counts that are known; 0 if they are too few."""
    if period.description.weights is not None:
        return 0
    divisor = period.rows
    most_counts = 0
    # Columns that follow from each other have the same counts, which are no further evidence.
    different: set[int] = set()
    for profile in period.columns.values():
        if divisor == 1:
            return 1
        column = profile.column
        divisor = math.gcd(divisor, column.count, column.missing)
        if profile.has_values and not profile.tally.error:
            counts = np.rint(profile.tally.fractions * column.count).astype(np.int64)
            divisor = math.gcd(divisor, int(np.gcd.reduce(counts)))
            most_counts = max(most_counts, counts.size)
            if len(different) < fewest_counts:
                different.update(counts[1:].tolist())  # the others and the rows give the first
    for profile in period.columns.values():
        fewest = (profile.distinct or 0) - profile.distinct_error if profile.has_values else 0
        if fewest * divisor > profile.column.count:
            return 1
    return divisor if max(most_counts, len(different)) >= fewest_counts else 0
