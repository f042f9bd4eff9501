"""NumPy's named rules for the number of equal bins, from passes over data that is never copied.

Lengths keep the dtypes that NumPy gives them, since a width's last bit can decide the count.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError, warn_caller
from ogive.arrays.backend import Backend
from ogive.arrays.counting import TERM_BLOCK, Term, Window, shifted
from ogive.arrays.dtypes import FLOAT64, Array, is_time, lane_dtype
from ogive.arrays.edges import MAX_BINS, bin_thresholds
from ogive.arrays.quantiles.methods import Rule
from ogive.arrays.sources import BLOCK

_QUARTILES = Rule("linear", np.array([0.25, 0.75]), FLOAT64)


class Sample:
    """The values that lie within the outer edges. Its lengths are in multiples of `unit`."""

    def __init__(self, backend: Backend[Any], edges_for: Callable[[int], Array]) -> None:
        self.backend = backend
        self.edges_for = edges_for
        self.dtype = backend.values.dtype
        self.lane = lane_dtype(self.dtype)
        self.bounds = bin_thresholds(edges_for(1), self.dtype)
        self.size, self.low, self.high = backend.survey_slot(self.bounds)
        self._window = Window(self.low, self.high, holds_all=self.size == backend.size)
        # Near the end of a float type's range, differences would overflow.
        huge = self.lane.kind == "f" and max(-self.low, self.high) > np.finfo(self.lane).max / 8
        self.unit = 8 if huge else 1

    @property
    def spread(self) -> Any:
        """From the least value to the greatest."""
        return self.distance(self.lane.type(self.low), self.lane.type(self.high))

    def distance(self, low: Any, high: Any) -> Any:
        if all(isinstance(end, int | np.integer) for end in (low, high)):
            return np.float64(int(high) - int(low)) / self.unit
        dtype = np.result_type(low, high)
        return dtype.type(high) / self.unit - dtype.type(low) / self.unit

    def interquartile_range(self) -> Any:
        ranks, blend = _QUARTILES.ranks(self.size)
        ranks = np.minimum(ranks, self.size - 1)
        if not self._window.holds_all:
            ranks += self.backend.count_slots(self.bounds)[0]
        found = self.backend.selector().at(ranks)
        return self.distance(*_QUARTILES.answers(shifted(found, self.low), blend)[0])

    def _mean_of(self, term: Term) -> float:
        """The mean of a function of the values, which it gets divided by `_scale`."""
        return self.backend.sum_terms(term, self._window, self._scale) / self.size

    @functools.cached_property
    def _scale(self) -> float:
        """A power of two that keeps cubes in range, and changes no digit."""
        return math.ldexp(0.5, math.frexp(self.spread)[1])

    @functools.cached_property
    def _mean_and_deviation(self) -> tuple[float, float]:
        mean = self._mean_of(lambda x: x)
        return mean, math.sqrt(self._mean_of(lambda x: (x - mean) ** 2))

    def deviation(self) -> Any:
        """The standard deviation."""
        precision = self.lane if self.lane.kind == "f" else FLOAT64
        return precision.type(self._mean_and_deviation[1] / self.unit * self._scale)

    def skewness(self) -> float:
        mean, deviation = self._mean_and_deviation
        # The term may travel to a cluster, so it must not refer to the sample.
        is_short = self.size <= TERM_BLOCK

        def cubed(x: Array) -> Array:
            z = (x - mean) / deviation
            # `**` is slow, but for symmetric data its rounding decides NumPy's answer.
            return z**3 if is_short else z * z * z

        return self._mean_of(cubed)


def _sqrt(sample: Sample) -> Any:
    return sample.spread / np.sqrt(sample.size)


def _sturges(sample: Sample) -> Any:
    return sample.spread / (np.log2(sample.size) + 1)


def _rice(sample: Sample) -> Any:
    return sample.spread / (2 * sample.size ** (1 / 3))


def _scott(sample: Sample) -> Any:
    return (24 * math.sqrt(math.pi) / sample.size) ** (1 / 3) * sample.deviation()


def _freedman_diaconis(sample: Sample) -> Any:
    return 2 * sample.interquartile_range() * sample.size ** (-1 / 3)


def _auto(sample: Sample) -> Any:
    return min(max(_freedman_diaconis(sample), _sqrt(sample) / 2), _sturges(sample))


def _doane(sample: Sample) -> Any:
    n = sample.size
    if n < 3:
        return 0
    standard_error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return sample.spread / (1 + np.log2(n) + np.log2(1 + abs(sample.skewness()) / standard_error))


def _stone(sample: Sample) -> Any:
    """The width of least cross-validated risk. One pass counts for many candidates at once."""
    n, spread = sample.size, sample.spread
    most = max(100, math.isqrt(n))
    # Only the order of the risks matters, so a power of two may keep them in range.
    length = np.frexp(spread)[0]
    risks, waiting = [], []
    for count in range(1, most + 1):
        waiting.append(bin_thresholds(sample.edges_for(count), sample.dtype))
        if count < most and len(waiting) * count < BLOCK:
            continue
        thresholds = np.unique(np.concatenate(waiting))
        under = np.cumsum(sample.backend.count_slots(thresholds))
        for bins, own in enumerate(waiting, count + 1 - len(waiting)):
            ends = np.full(bins + 1, under[-2])
            ends[: own.size] = under[thresholds.searchsorted(own)]
            fractions = np.diff(ends) / n
            risks.append((2 - (n + 1) * fractions.dot(fractions)) / (length / bins))
        waiting.clear()
    best = int(np.argmin(risks)) + 1
    if best == most:
        warn_caller("The number of bins estimated may be suboptimal: it is the most that is tried.")
    return spread / best


_WIDTHS: dict[str, Callable[[Sample], Any]] = {
    "auto": _auto,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": _rice,
    "scott": _scott,
    "sqrt": _sqrt,
    "stone": _stone,
    "sturges": _sturges,
}


def check_name(name: str, weighted: bool) -> None:
    if name not in _WIDTHS:
        raise OgiveValueError(
            f"{name!r} is not a valid estimator for bins; use {', '.join(_WIDTHS)}"
        )
    if weighted:
        raise OgiveTypeError(f"bins={name!r} cannot be estimated for weighted data; give a number")


def count_bins(
    name: str,
    backend: Backend[Any],
    ends: tuple[Any, Any] | None,
    edges_for: Callable[[int], Array],
) -> int:
    """How many bins the rule wants between `ends`, or else between the extremes."""
    sample = Sample(backend, edges_for)
    if not sample.size or sample.low == sample.high:
        return 1
    with np.errstate(over="ignore", under="ignore"):
        width = _WIDTHS[name](sample)
        if not width:
            return 1
        if sample.lane.kind != "f":
            width = max(width, 1)
        if ends is None:
            wanted = sample.spread / width
        elif is_time(sample.dtype):
            first, last = sample.bounds[[0, -1]].tolist()
            wanted = sample.distance(first, last - 1) / width
        elif ends[0] == ends[1]:
            wanted = sample.distance(ends[0] - 0.5, ends[1] + 0.5) / width
        else:
            wanted = sample.distance(*ends) / width
    if wanted > MAX_BINS:
        raise OgiveValueError(
            f"bins={name!r} asks for {float(np.ceil(wanted)):,.0f} bins, and the limit is "
            f"{MAX_BINS:,}; give a narrower range, or a number of bins"
        )
    return max(math.ceil(wanted), 1)
