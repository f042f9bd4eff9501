"""The compiled loops as functions that return their results, and the choice of build."""

from __future__ import annotations

import os
import warnings

import numpy as np

from ogive import _core
from ogive.arrays.dtypes import FLOAT64, INT64, Array, Number

_FASTEST_FIRST = ("avx512", "avx2", "baseline")


def supported_isas() -> list[str]:
    """The builds that this machine can run, fastest first."""
    return [isa for isa in _FASTEST_FIRST if _core.supports(isa)]


def _choose_isa() -> str:
    supported = supported_isas()
    wanted = os.environ.get("OGIVE_ISA", "").strip().lower() or supported[0]
    if wanted in supported:
        return wanted
    warnings.warn(
        f"OGIVE_ISA is {wanted!r}, but this machine runs {', '.join(supported)}; using baseline",
        RuntimeWarning,
        stacklevel=1,
    )
    return "baseline"


ISA = _choose_isa()
_core.use(ISA)


def extremes(values: Array) -> tuple[Number, Number, int]:
    """The least and greatest value, and the NaN count. With no other value, least > greatest."""
    out = np.empty(2, values.dtype)
    nan_count = _core.extremes(values, out)
    low, high = out.tolist()
    return low, high, nan_count


def _new_sums(size: int, weights: Array | None) -> Array:
    return np.empty(size, INT64 if weights is None or weights.dtype == INT64 else FLOAT64)


def count_slots(values: Array, thresholds: Array, weights: Array | None = None) -> Array:
    """The weight below the first threshold, from each threshold to the next, and of NaN."""
    sums = _new_sums(thresholds.size + 2, weights)
    _core.count_slots(values, thresholds, weights, sums)
    return sums


def count_radix(
    values: Array, lowest: Number, cells: int, shift: int = 0, weights: Array | None = None
) -> Array:
    """The weight in each run of `2**shift` representable values, from `lowest` upwards."""
    sums = _new_sums(cells + 1, weights)
    _core.count_radix(values, np.array([lowest], values.dtype), shift, weights, sums)
    return sums[:-1]


def in_slots(values: Array, thresholds: Array, wanted: Array) -> Array:
    """Which values fall in a wanted slot."""
    flags = np.empty(values.size, bool)
    _core.flag_slots(values, thresholds, wanted, flags)
    return flags


def compress(values: Array, keep: Array) -> Array:
    """`values[keep]`, at a speed that does not depend on the pattern of `keep`."""
    out = np.empty_like(values)
    return out[: _core.compress(values, keep, out)]
