"""The total variation between two columns of text, and what sampling alone would make it."""

from __future__ import annotations

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.tables.column import Column
from ogive.tables.overlap import overlap
from ogive.tables.sampling import chance_of_variation

# A value's weight is known well enough if it is this many times its error.
_WELL_KNOWN = 2


def total_variation(
    first: Column, second: Column, before: Array, after: Array, sizes: tuple[float, float]
) -> tuple[float | None, float]:
    """The estimate is None if there is no need of one, or no count of distinct values for it.

    `before` and `after` are the least fractions of the values that either side lists.
    """
    errors = [side.frequent_error / side.total_weight for side in (first, second)]
    if not any(errors) or first.distinct_values is None or second.distinct_values is None:
        counts = before * sizes[0] + after * sizes[1]
        # A value that is not listed is taken to occur once.
        unlisted = max(sum(sizes) - counts.sum(), 0)
        labels = np.append(np.ones(counts.size), unlisted)
        return None, chance_of_variation(np.append(counts, 1), labels, *sizes)
    is_heavy = np.maximum(before, after) > _WELL_KNOWN * max(errors)
    heavy = [
        np.where(side[is_heavy] > 0, side[is_heavy] + error, 0)
        for side, error in zip((before, after), errors, strict=True)
    ]
    # The other values are taken to be equally common, and the shared ones are counted.
    others = [
        max((side.distinct or 0) - int(np.count_nonzero(own)), 1)
        for side, own in zip((first, second), heavy, strict=True)
    ]
    each = [max(1 - own.sum(), 0) / count for own, count in zip(heavy, others, strict=True)]
    shared = overlap(first.distinct_values, second.distinct_values).shared
    shared = min(max(shared - int(np.count_nonzero(heavy[0] * heavy[1])), 0), *others)
    labels = np.append(np.ones(heavy[0].size), [shared, others[0] - shared, others[1] - shared])
    before = np.append(heavy[0], [each[0], each[0], 0])
    after = np.append(heavy[1], [each[1], 0, each[1]])
    estimate = 1 - float(np.minimum(before, after) @ labels)
    return estimate, chance_of_variation(before * sizes[0] + after * sizes[1], labels, *sizes)
