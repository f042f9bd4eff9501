"""TensorFlow's two ways of reading boundaries off a summary."""

from __future__ import annotations

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays.dtypes import Array, from_lanes
from ogive.arrays.edges import check_count
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.summary import BELOW, UP_TO


def generate_boundaries(sketch: QuantileSketch, k: int) -> Array:
    """Choose about `k + 1` distinct bucket boundaries, as TensorFlow's `GenerateBoundaries` does.

    The boundaries are values from the data, and include the minimum and the maximum. At most
    `1 / k + 2 * sketch.rank_error` of the weight lies strictly between two neighbours. `k` is only
    a hint, and 1 is treated as 2. Enough data gives `k + 1` or `k + 2` boundaries, and an empty
    sketch gives none. For more even bins, use `QuantileSketch.cuts`.

    Examples:
        >>> from ogive import QuantileSketch
        >>> from ogive.binning import generate_boundaries
        >>> generate_boundaries(QuantileSketch().update([20, 31, 31, 45, 70]), 4)
        array([20, 31, 45, 70])
    """
    k = check_count(k, name="k")
    dtype, steps = _checked(sketch).dtype_and_steps()
    if steps is None:
        return np.empty(0, dtype)
    summary = steps.summary
    size = steps.values.size
    hint = max(k, 2)
    if size <= hint:
        return from_lanes(summary.values.copy(), dtype)
    fraction = float(np.float32(summary.widest_gap() / summary.weight + 1 / k))
    widest = summary.weight * max(1 / hint, fraction)
    up_to = summary.ranks[:, UP_TO]
    below = np.ascontiguousarray(summary.ranks[:, BELOW])
    # Each entry that is passed earns `hint` and each that is kept costs `size`, so enough are kept.
    kept = [0]
    credit = 0
    while (entry := kept[-1]) < size - 1:
        in_reach = int(below.searchsorted(up_to[entry] + widest, "right")) - entry - 1
        passed = max(min(in_reach, -((credit - size) // hint)), 0)
        kept.append(entry + max(passed, 1))
        credit += passed * hint - size
    return from_lanes(summary.values[kept], dtype)


def generate_quantiles(sketch: QuantileSketch, k: int) -> Array:
    """Return `k + 1` evenly spaced quantiles, as TensorFlow's `GenerateQuantiles` does.

    Quantile `i` is a value from the data whose rank is within `sketch.rank_error` of `i / k`.
    Values may repeat. A `k` of 1 is treated as 2, and an empty sketch gives an empty array.

    Examples:
        >>> from ogive import QuantileSketch
        >>> from ogive.binning import generate_quantiles
        >>> generate_quantiles(QuantileSketch().update(range(101)), 4)
        array([  0,  25,  50,  75, 100])
    """
    k = max(check_count(k, name="k"), 2)
    dtype, steps = _checked(sketch).dtype_and_steps()
    if steps is None:
        return np.empty(0, dtype)
    # Scaled by a power of two, so that the product cannot overflow.
    fraction, exponent = np.frexp(steps.weight)
    ranks = np.ldexp(np.arange(k + 1) * fraction / k, exponent)
    entries = steps.ranks[1:-1].searchsorted(ranks, "right")
    entries[0] = 0
    entries[-1] = -1
    return from_lanes(steps.values[entries], dtype)


def _checked(sketch: object) -> QuantileSketch:
    if not isinstance(sketch, QuantileSketch):
        raise OgiveTypeError(f"sketch must be a QuantileSketch, not {type(sketch).__name__}")
    return sketch
