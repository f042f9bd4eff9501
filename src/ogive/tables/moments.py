"""The mean and spread of finite values, mergeable, and free of overflow and cancellation."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64
from ogive.distributions.batches import Batch


class Moments(NamedTuple):
    """The mean is `origin + offset`, so that values far from zero keep their precision."""

    weight: float = 0.0
    origin: int | float = 0
    offset: float = 0.0
    spread: float = 0.0  # the standard deviation of these values as a whole population

    @staticmethod
    def of(batch: Batch) -> Moments:
        values, weights, totals = batch
        if not values.size:
            return Moments()
        origin = min(max(totals.low, 0), totals.high)
        reach = max(totals.high - origin, origin - totals.low)
        # The values have one sign if the origin is not zero, so this cannot overflow.
        centred = (values - origin if origin and values.dtype.kind != "f" else values).astype(
            FLOAT64
        )
        with np.errstate(under="ignore"):
            if origin and values.dtype.kind == "f":
                centred -= origin
            # A power of two keeps the squares in range, and loses nothing.
            scale = 1.0 if 1e-100 < reach < 1e100 else math.ldexp(0.5, math.frexp(reach)[1])
            if scale != 1:
                centred /= scale
            if weights is None:
                weight = float(values.size)
                mean = float(centred.sum()) / weight
                centred -= mean
                variance = float(np.square(centred, out=centred).sum()) / weight
            else:
                weight = float(weights.sum(dtype=FLOAT64))
                unit = math.ldexp(0.5, math.frexp(weight)[1])
                shares = weights.astype(FLOAT64) / unit
                mean = float((centred * shares).sum()) / (weight / unit)
                variance = float((np.square(centred - mean) * shares).sum()) / (weight / unit)
        return Moments(weight, origin, mean * scale, math.sqrt(variance) * scale)

    @property
    def mean(self) -> Fraction:
        return Fraction(self.origin) + Fraction(self.offset)

    def scaled(self, factor: Fraction) -> Moments:
        """The moments of the same values in a unit that is `factor` times smaller."""
        return _around(self.weight, self.mean * factor, self.spread * float(factor))

    def merged(self, other: Moments) -> Moments:
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        if not light.weight:
            return heavy
        weight = heavy.weight + light.weight
        most, least = heavy.weight / weight, light.weight / weight
        # Half the distance between the means, since the whole may overflow.
        half = _half_distance(heavy.origin, light.origin) + (light.offset / 2 - heavy.offset / 2)
        spread = math.hypot(
            heavy.spread * math.sqrt(most),
            light.spread * math.sqrt(least),
            half * (2 * math.sqrt(most * least)),
        )
        move = half * (2 * least)
        if math.isfinite(heavy.offset + move):
            return Moments(weight, heavy.origin, heavy.offset + move, spread)
        return _around(weight, heavy.mean + Fraction(move), spread)


def _half_distance(start: int | float, stop: int | float) -> float:
    if type(start) is type(stop) and abs(stop - start) < math.inf:
        return (stop - start) / 2
    return float((Fraction(stop) - Fraction(start)) / 2)


def _around(weight: float, mean: Fraction, spread: float) -> Moments:
    origin = float(mean)
    return Moments(weight, origin, float(mean - Fraction(origin)), spread)
