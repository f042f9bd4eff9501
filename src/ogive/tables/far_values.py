"""Finds values that a wide gap separates from the rest. A long tail has no such gap."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array, is_time
from ogive.tables.column import Column

# The gaps, as multiples of the range of the rest.
_GAP_OF_A_CODE = 0.5
_GAP_OF_ANY_SENTINEL = 5
_GAP_OF_OUTLIERS = 5
_MOST_OUTLIERS = 0.05
_FEWEST_VALUES = 20
# A range of fewer values says little of how far the next may lie.
_FEWEST_DIFFERENT = 8
# What people and programs write for no value. A lone 9 may well be a count.
_CODE = (
    r"-9+|9{2,}8?|-?9{2,}\.9+|(0001|1753|1899|1900|1970|9999)-.*"
    r"|-?(3276[78]|65535|214748364[78]|4294967295|922337203685477580[78])"
)
_HUGE = 1e20


class Far(NamedTuple):
    """Some values at the ends, and the others. `rest_mean` is None if it cannot be worked out."""

    farthest: Any
    weight: float
    fraction: float
    rest_low: Any
    rest_high: Any
    rest_mean: float | None = None


def spelled(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto")).replace("T", " ")
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 's'):,.6g} s"
    if isinstance(value, np.bool_):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def _positions(values: Array) -> Array:
    """Halved, so that no difference overflows."""
    positions: Array = (values.view(np.int64) if is_time(values.dtype) else values).astype(
        FLOAT64
    ) / 2
    return positions


def find_sentinel(values: Array, weights: Array, column: Column) -> Far | None:
    """An extreme that repeats, far from the rest. `values` are finite and in order."""
    positions = _positions(values)
    if values.size < 3:
        return None
    low = int(np.searchsorted(values, values[0], "right"))
    high = int(np.searchsorted(values, values[-1]))
    is_lone_negative = low < values.size and positions[0] < 0 <= positions[low]
    if not is_lone_negative and not _has_wide_gap(positions):
        return None
    # The other end may be a second sentinel, which must not hide the first.
    for end, rest in [
        (slice(0, low), slice(low, None)),
        (slice(high, None), slice(0, high)),
        (slice(0, low), slice(low, high)),
    ]:
        value = values[end][0]
        weight = float(weights[end].sum())
        repeats = weight >= 1.5 * column.total_weight / column.count
        fraction = weight / column.total_weight
        if repeats and _stands_apart(value, fraction, float(positions[end][0]), positions[rest]):
            kept = np.delete(values, end)
            mean = _mean_without(value, weight, column, kept)
            return Far(value, weight, fraction, kept[0], kept[-1], mean)
    return None


def _stands_apart(value: Any, fraction: float, position: float, others: Array) -> bool:
    if not others.size or others[0] == others[-1]:
        return False
    gap = min(abs(others[0] - position), abs(others[-1] - position))
    spread = others[-1] - others[0]
    is_huge = isinstance(value, np.floating) and abs(float(value)) >= _HUGE
    if is_huge or re.fullmatch(_CODE, spelled(value)):
        is_lone_negative = position < 0 <= others[0] and not is_time(value.dtype)
        return bool(gap > _GAP_OF_A_CODE * spread or is_lone_negative)
    if np.unique(others).size < _FEWEST_DIFFERENT:
        return False
    # Beside zero, -1 may just be the next value.
    if spelled(value) == "-1" and others[0] > 0:
        return True
    # Many zeros, or a second mode, are a shape and no fault.
    return bool(position and fraction <= 0.5 and gap > _GAP_OF_ANY_SENTINEL * spread)


def _has_wide_gap(positions: Array) -> bool:
    """Most columns are done with here."""
    return positions.size > 2 and 5 * float(np.diff(positions).max()) > positions[-1] - positions[0]


def _mean_without(value: Any, weight: float, column: Column, rest: Array) -> float | None:
    if is_time(rest.dtype) or column.infinities:
        return None
    # A huge value has rounded the others' part of the mean away.
    if abs(float(value)) > 1e8 * max(abs(float(rest[0])), abs(float(rest[-1]))):
        return None
    total = column.total_weight
    return float(column.mean * total - float(value) * weight) / (total - weight)


def find_outliers(values: Array, weights: Array, column: Column) -> Far | None:
    """A few values, beyond a gap that is several times the range of all the others."""
    positions = _positions(values)
    if column.count < _FEWEST_VALUES or not _has_wide_gap(positions):
        return None
    sketch = column.sketch
    assert sketch is not None
    bulk = np.searchsorted(values, sketch.quantile([_MOST_OUTLIERS, 1 - _MOST_OUTLIERS]))
    start, stop = np.minimum(bulk, values.size - 1).tolist()
    gaps = np.diff(positions)
    above = np.flatnonzero(gaps[stop:] > _GAP_OF_OUTLIERS * (positions[stop:-1] - positions[start]))
    below = np.flatnonzero(
        gaps[:start] > _GAP_OF_OUTLIERS * (positions[stop] - positions[1 : start + 1])
    )
    # The innermost gaps that are wide beside all that they leave.
    for first in (*(below[::-1] + 1).tolist()[:3], 0):
        for last in (*(above + stop).tolist()[:3], values.size - 1):
            outer = [gaps[at] for at in (first - 1, last) if 0 <= at < gaps.size]
            spread = positions[last] - positions[first]
            if not outer or min(outer) <= _GAP_OF_OUTLIERS * spread:
                continue
            if np.unique(positions[first : last + 1]).size < _FEWEST_DIFFERENT:
                continue
            is_low = positions[first] - positions[0] > positions[-1] - positions[last]
            fraction = 1 - float(sketch.cdf(values[last]))
            if first:
                fraction += float(sketch.cdf(values[first - 1]))
            weight = round(fraction * column.total_weight, 6)
            return Far(values[0 if is_low else -1], weight, fraction, values[first], values[last])
    return None
