"""Finds values that a wide gap separates from the rest. A long tail has no such gap."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array, is_time
from ogive.tables.column import Column

# The gaps, as multiples of the range of the rest.
_GAP_OF_A_CODE = 0.5
_WIDE_GAP = 5
_GAP_BESIDE_FEW = 100
_MOST_OUTLIERS = 0.05
_FEWEST_VALUES = 20
# A range of fewer values says little of how far the next may lie.
_FEWEST_DIFFERENT = 8
# How many different values at each end may be sentinels, or lie beyond one.
_MOST_AT_AN_END = 3
# What people and programs write for no value. A lone 9 may well be a count.
_CODE = re.compile(
    r"-9+|9+[89]|-?9{2,}\.9+|((0001|1753|1900|1970)-01-01|1899-12-3[01]|9999-)(.*)"
    r"|-?(3276[78]|65535|214748364[78]|4294967295|922337203685477580[78])"
)
_HUGE = 1e20


class Ranked(NamedTuple):
    """A column's finite values, or some of them with the extremes, each once and in order."""

    values: Array
    weights: Array
    positions: Array  # the values as floats, halved so that no difference overflows

    @staticmethod
    def of(values: Array, weights: Array) -> Ranked | None:
        """From values in order, which may repeat. None if no gap is worth a look, as is usual."""
        if values.dtype.kind == "f":
            weights = weights[np.isfinite(values)]
            values = values[np.isfinite(values)]
        if values.size < 2:
            return None
        positions = (values.view(np.int64) if is_time(values.dtype) else values).astype(FLOAT64) / 2
        gaps = np.diff(positions)
        has_lone_negative = positions[0] < 0 and (positions[positions < 0] == positions[0]).all()
        if not has_lone_negative and 5 * float(gaps.max()) <= positions[-1] - positions[0]:
            return None
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        return Ranked(values[starts], np.add.reduceat(weights, starts), positions[starts])


class Rest(NamedTuple):
    """What is left of a column. `mean` is None if it cannot be worked out."""

    low: Any
    high: Any
    mean: float | None = None


class Sentinels(NamedTuple):
    """Each value with its fraction of the weight. Others may lie beyond them, and be left out."""

    fractions: list[tuple[Any, float]]
    has_others_beyond: bool
    rest: Rest


class Outliers(NamedTuple):
    farthest: Any
    fraction: float
    is_one_row: bool
    rest: Rest


def spelled(value: Any) -> str:
    """Exactly, so that the value can be looked up."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto")).replace("T", " ")
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 's'):,.15g} s"
    if isinstance(value, np.bool_):
        return str(value).lower()
    if isinstance(value, np.floating) and 1e-4 <= abs(float(value)) < 1e16:
        return np.format_float_positional(value, trim="-")
    return str(value).removesuffix(".0")


def rounded(value: Any) -> str:
    """To six digits, or to two places if that is more."""
    if not isinstance(value, float | np.floating):
        return spelled(value)
    if 1e4 <= abs(float(value)) < 1e15:
        return np.format_float_positional(value, precision=2, trim="-")
    return f"{value:.6g}"


def find_sentinels(ranked: Ranked, column: Column) -> Sentinels | None:
    """Values at the ends that repeat, far from the rest."""
    values, weights, _ = ranked
    repeats = weights >= 1.5 * column.total_weight / column.count
    for start, stop in _rests(values.size):
        # One sentinel must not hide another, so each is held against what is left of them all.
        outside = [*range(start), *range(stop, values.size)]
        innermost = [place for place in (start - 1, stop) if place in outside]
        found = [
            place
            for place in outside
            if repeats[place] and _stands_apart(ranked, place, start, stop, column.total_weight)
        ]
        others = [place for place in outside if place not in found]
        if not set(innermost) <= set(found) or repeats[others].any():
            continue
        # A sketch knows the weights of the extremes, but maybe not of their neighbours.
        is_known = not column.rank_error or set(outside) <= {0, values.size - 1}
        mean = _mean_without(ranked, outside, start, stop, column) if is_known else None
        fractions = [(values[at], float(weights[at]) / column.total_weight) for at in found]
        return Sentinels(fractions, bool(others), Rest(values[start], values[stop - 1], mean))
    return None


def _rests(size: int) -> Iterator[tuple[int, int]]:
    """Each range that leaves out some values at the ends, the narrowest first."""
    counts = range(_MOST_AT_AN_END + 1)
    for below, above in sorted(((i, j) for i in counts for j in counts), key=sum, reverse=True):
        if 0 < below + above < size:
            yield below, size - above


def _stands_apart(ranked: Ranked, place: int, start: int, stop: int, total: float) -> bool:
    value = ranked.values[place]
    position, low, high = ranked.positions[[place, start, stop - 1]].tolist()
    gap = min(abs(low - position), abs(high - position))
    spread = high - low
    has_few = stop - start < _FEWEST_DIFFERENT
    text = spelled(value)
    is_lone_negative = position < 0 <= low and not is_time(value.dtype)
    if _CODE.fullmatch(text) or (isinstance(value, np.floating) and abs(float(value)) >= _HUGE):
        if not spread:
            return is_lone_negative and value <= -99
        times = _WIDE_GAP if has_few else _GAP_OF_A_CODE
        return is_lone_negative or bool(gap > times * spread)
    # Several far values that are no codes are a cluster of data.
    is_alone = start == 1 if place < start else stop == ranked.values.size - 1
    if has_few or not is_alone:
        return False
    # Beside zero, -1 may just be the next value.
    if text == "-1" and low > 0:
        return True
    # Many zeros, or a second mode, are a shape and no fault.
    return bool(position and ranked.weights[place] <= total / 2 and gap > _WIDE_GAP * spread)


def _mean_without(
    ranked: Ranked, outside: list[int], start: int, stop: int, column: Column
) -> float | None:
    if is_time(ranked.values.dtype) or column.infinities:
        return None
    far = ranked.values[outside].astype(FLOAT64)
    # A huge value has rounded the others' part of the mean away.
    if np.abs(far).max() > 2e8 * np.abs(ranked.positions[[start, stop - 1]]).max():
        return None
    weights = ranked.weights[outside]
    total = column.total_weight
    return float((column.mean * total - far @ weights) / (total - weights.sum()))


def find_outliers(ranked: Ranked, column: Column) -> Outliers | None:
    """A few values, beyond a gap that is several times the range of all the others."""
    values, _, positions = ranked
    sketch = column.sketch
    if sketch is None or column.count < _FEWEST_VALUES:
        return None
    # The finite values have the ranks from `least` to `most`.
    least = float(sketch.cdf(-math.inf)) if column.infinities else 0.0
    most = float(sketch.cdf(values[-1]))
    margin = _MOST_OUTLIERS * (most - least)
    bulk = np.searchsorted(values, sketch.quantile([least + margin, most - margin]))
    start, stop = np.minimum(bulk, values.size - 1).tolist()
    gaps = np.diff(positions)
    above = np.flatnonzero(gaps[stop:] > _WIDE_GAP * (positions[stop:-1] - positions[start]))
    below = np.flatnonzero(gaps[:start] > _WIDE_GAP * (positions[stop] - positions[1 : start + 1]))
    # The innermost gaps that are wide beside all that they leave.
    for first in (*(below[::-1] + 1).tolist()[:3], 0):
        for last in (*(above + stop).tolist()[:3], values.size - 1):
            outer = [gaps[at] for at in (first - 1, last) if 0 <= at < gaps.size]
            spread = positions[last] - positions[first]
            times = _GAP_BESIDE_FEW if last + 1 - first < _FEWEST_DIFFERENT else _WIDE_GAP
            if not outer or not spread or min(outer) <= times * spread:
                continue
            is_low = positions[first] - positions[0] > positions[-1] - positions[last]
            fraction = most - float(sketch.cdf(values[last]))
            if first:
                fraction += float(sketch.cdf(values[first - 1])) - least
            is_one_row = not sketch.totals.weighted and round(fraction * column.count) == 1
            rest = Rest(values[first], values[last])
            return Outliers(values[0 if is_low else -1], fraction, is_one_row, rest)
    return None
