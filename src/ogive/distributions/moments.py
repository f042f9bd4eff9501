"""The mean and spread of finite values, mergeable, and free of overflow and cancellation."""

from __future__ import annotations

import dataclasses
import math
from fractions import Fraction

import numpy as np

from ogive.arrays.dtypes import FLOAT64, INT64, NOT_A_TIME, DType, as_array, is_time
from ogive.distributions.batches import Batch
from ogive.distributions.statistic import Query, Statistic
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, array_field, field, require


@dataclasses.dataclass(frozen=True, eq=False)
class Moments(Statistic):
    """The mean is `origin + offset`, so that values far from zero keep their precision."""

    NAME = "moments"

    weight: float = 0.0
    origin: int | float = 0
    offset: float = 0.0
    spread: float = 0.0  # the standard deviation of these values as a whole population

    @classmethod
    def of_numbers(cls, batch: Batch, epsilon: float) -> Moments:
        values, weights, totals = batch
        if not values.size:
            return cls()
        origin = min(max(totals.low, 0), totals.high)
        reach = max(totals.high - origin, origin - totals.low)
        with np.errstate(under="ignore"):
            # The values have one sign if the origin is not zero, so this cannot overflow.
            if values.dtype.kind == "f":
                centred = np.subtract(values, origin, dtype=FLOAT64)
            else:
                centred = (values - origin if origin else values).astype(FLOAT64)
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
                scaled = weights.astype(FLOAT64) / unit
                mean = float((centred * scaled).sum()) / (weight / unit)
                variance = float((np.square(centred - mean) * scaled).sum()) / (weight / unit)
        return cls(weight, origin, mean * scale, math.sqrt(variance) * scale)

    def merged(self, other: Moments) -> Moments:
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        if not light.weight:
            return heavy
        weight = heavy.weight + light.weight
        most = heavy.weight / weight
        least = light.weight / weight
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
        return _around(weight, heavy._exact_mean() + Fraction(move), spread)

    def converted(self, totals: Totals, dtype: DType) -> Moments:
        if totals.dtype is None or not is_time(dtype):
            return self
        tick = np.array(1, _durations(totals.dtype)).astype(_durations(dtype))
        factor = int(tick.astype(INT64))
        return _around(self.weight, self._exact_mean() * factor, self.spread * factor)

    def _exact_mean(self) -> Fraction:
        return Fraction(self.origin) + Fraction(self.offset)

    def mean(self, totals: Totals) -> object:
        if totals.dtype is None or not totals.has_finite:
            return math.nan
        # One addition of two floats rounds as the exact sum would.
        adds_as_floats = not is_time(totals.dtype) and float(self.origin) == self.origin
        unclipped = self.origin + self.offset if adds_as_floats else self._exact_mean()
        mean = min(max(unclipped, totals.low), totals.high)
        return as_array([round(mean)], totals.dtype)[0] if is_time(totals.dtype) else float(mean)

    def std(self, totals: Totals) -> object:
        size = max(totals.taken - totals.infinities, self.weight)
        if totals.dtype is None or size <= 1:
            return math.nan
        std = self.spread * math.sqrt(size / (size - 1))
        if not is_time(totals.dtype):
            return std
        return as_array([round(std) if std < 2.0**63 else NOT_A_TIME], _durations(totals.dtype))[0]

    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        return {"mean": self.mean(totals), "std": self.std(totals)}

    def to_fields(self) -> Fields:
        return {"origin": self.origin, "moments": np.array([self.weight, self.offset, self.spread])}

    @classmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Moments:
        weight, offset, spread = array_field(fields, "moments", (FLOAT64,), 3).tolist()
        origin = field(fields, "origin", int, float)
        require(
            (abs(origin) <= 2**64 if isinstance(origin, int) else math.isfinite(origin))
            and all(map(math.isfinite, (weight, offset, spread)))
            and spread >= 0
            and (weight > 0 if totals.has_finite else weight == 0),
            "a column's moments are wrong",
        )
        return cls(weight, origin, offset, spread)


def _durations(times: DType) -> DType:
    return np.dtype(times.str.replace("M8", "m8"))


def _half_distance(start: int | float, stop: int | float) -> float:
    if type(start) is type(stop) and abs(stop - start) < math.inf:
        return (stop - start) / 2
    return float((Fraction(stop) - Fraction(start)) / 2)


def _around(weight: float, mean: Fraction, spread: float) -> Moments:
    origin = float(mean)
    return Moments(weight, origin, float(mean - Fraction(origin)), spread)
