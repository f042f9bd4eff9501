"""OpenTelemetry's base-2 buckets: their edges, and the keys that number them.

At a scale `s` the base is `2 ** 2 ** -s`, and Prometheus's bucket `i` holds the magnitudes in
`(base ** (i - 1), base ** i]`. Its key is `i + bias(s)`, with the sign of its values, and zero's
key is 0. So keys sort as values do. Each edge is the exact power rounded down to a float64, which
leaves every float on the side where the exact power has it.
"""

from __future__ import annotations

import functools
import itertools
import math
import sys

import numpy as np

from ogive.arrays.dtypes import FLOAT64, INT64, Array

FINEST = 17
COARSEST = -10
MANTISSA_BITS = 52
# The roots are worked out to this many bits, of which the products lose at most FINEST + 3.
_WORKING_BITS = 160


@functools.cache
def roots(scale: int) -> Array:
    """`floor(2 ** (52 + j / 2 ** scale))` for each bucket `j` of an octave, exactly."""
    base = 2 << _WORKING_BITS
    for _ in range(scale):
        base = math.isqrt(base << _WORKING_BITS)
    powers = itertools.accumulate(
        itertools.repeat(base, (1 << scale) - 1),
        lambda power, factor: power * factor >> _WORKING_BITS,
        initial=1 << _WORKING_BITS,
    )
    return np.array([power >> (_WORKING_BITS - MANTISSA_BITS) for power in powers], INT64)


@functools.cache
def width(scale: int) -> float:
    """How much greater a bucket's outer edge is than its inner one, as a fraction of that."""
    if scale <= 0:
        return math.inf if scale == COARSEST else 2.0 ** (1 << -scale) - 1
    return math.ldexp(int(roots(scale)[1]) + 1, -MANTISSA_BITS) - 1


def bias(scale: int) -> int:
    """What makes every bucket's index positive. It halves exactly with each coarsening."""
    return 1 << (11 + scale)


def coarsened(keys: Array, steps: int) -> Array:
    """The keys at a scale that is `steps` lower."""
    if not steps:
        return keys
    magnitudes = (np.abs(keys) + ((1 << steps) - 1)) >> steps
    signed: Array = np.where(keys < 0, -magnitudes, magnitudes)
    return signed


def keys_of(floats: Array, scale: int) -> Array:
    """Each finite float's key."""
    fine = max(scale, 0)
    mantissas, exponents = np.frexp(floats.astype(FLOAT64, copy=False))
    integers = (np.abs(mantissas) * 2.0 ** (MANTISSA_BITS + 1)).astype(INT64)
    indices = ((exponents.astype(INT64) - 1) << fine) + roots(fine).searchsorted(integers)
    return coarsened((indices + bias(fine)) * np.sign(mantissas).astype(INT64), fine - scale)


def key_of(magnitude: float, scale: int) -> int:
    """`keys_of` for one positive float, at a scale that is not negative."""
    mantissa, exponent = math.frexp(magnitude)
    passed = roots(scale).searchsorted(int(mantissa * 2 ** (MANTISSA_BITS + 1)))
    return ((exponent - 1) << scale) + int(passed) + bias(scale)


def outer_edges(magnitudes: Array, scale: int) -> Array:
    """The greatest float in each positive key's bucket."""
    fine = max(scale, 0)
    indices = (magnitudes - bias(scale)) << (fine - scale)
    mantissas = roots(fine)[indices & ((1 << fine) - 1)]
    exponents = (indices >> fine) + 1023
    # Built from bits, since ldexp would round subnormal numbers to the nearest.
    subnormal = mantissas >> (1 - exponents).clip(0, 63)
    normal = ((exponents.clip(1, 2046) - 1) << MANTISSA_BITS) + mantissas
    edges = np.where(exponents > 0, normal, subnormal).view(FLOAT64)
    return np.where(exponents > 2046, sys.float_info.max, edges)


def ends_of(keys: Array, scale: int) -> tuple[Array, Array]:
    """The least and the greatest float in each key's bucket."""
    magnitudes = np.abs(keys)
    outer = outer_edges(magnitudes, scale)
    inner = (outer_edges(magnitudes - 1, scale).view(INT64) + 1).view(FLOAT64)
    lows = np.where(keys > 0, inner, -outer)
    highs = np.where(keys > 0, outer, -inner)
    lows[keys == 0] = highs[keys == 0] = 0
    return lows, highs


def layout(keys: Array, steps: int = 0) -> tuple[range, bool, range]:
    """The unbroken bins that hold these ascending keys, at a scale that is `steps` lower.

    They are the negative keys, whether there is a bin for zero, and the positive keys. Between the
    two signs there always is.
    """
    first_zero, first_positive = keys.searchsorted([0, 1]).tolist()

    def run(side: Array) -> range:
        if not side.size:
            return range(0)
        first, last = coarsened(side[[0, -1]], steps).tolist()
        return range(first, last + 1)

    negative = run(keys[:first_zero])
    positive = run(keys[first_positive:])
    return negative, first_zero < first_positive or bool(negative and positive), positive


def bin_count(keys: Array, steps: int = 0) -> int:
    negative, zero, positive = layout(keys, steps)
    return len(negative) + zero + len(positive)


def unbroken_bins(keys: Array, scale: int) -> tuple[Array, Array]:
    """The keys and the edges of every bin in the `layout`."""
    negative, zero, positive = layout(keys)
    below, above = (np.arange(side.start, side.stop) for side in (negative, positive))
    nothing = np.zeros(int(zero))
    lower = -outer_edges(-np.append(below, negative.stop), scale) if negative else nothing
    upper = outer_edges(np.append(positive.start - 1, above), scale) if positive else nothing
    if not negative and not positive:
        upper = np.array([math.ulp(0)])
    return np.concatenate([below, nothing.astype(INT64), above]), np.concatenate([lower, upper])
