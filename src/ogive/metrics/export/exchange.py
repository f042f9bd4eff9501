"""A `LogHistogram` as the wire formats have it: indices and weights for each sign, and zero."""

from __future__ import annotations

import math
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import FLOAT64, INT64, Array, Number, is_time
from ogive.arrays.weights import total_of
from ogive.distributions import log_counting, log_scale
from ogive.distributions.given_sums import number_for
from ogive.distributions.log_buckets import Buckets
from ogive.distributions.logarithmic import LogHistogram
from ogive.distributions.totals import NO_INFINITE, Infinite, Totals

NAN_SUFFIX = "_nan"
# The scales that Prometheus stores. Its OTLP receiver lowers a finer one, and refuses a coarser.
COARSEST_SCHEMA = -4
FINEST_SCHEMA = 8
# At the coarsest of them, zero and 132 buckets of each sign hold every float64.
BUCKETS_FOR_ANY_RANGE = 265
# The zero threshold of Prometheus's Go client, which stands for no threshold at all.
_NEGLIGIBLE = 2.0**-128
# OpenTelemetry's indices are 32 bits, so no finer scale reaches beyond the octave of 1.
_FINEST_READ = 31


class Side(NamedTuple):
    """The buckets of one sign, by Prometheus's index, ascending."""

    indices: Array
    weights: Array


class Exchanged(NamedTuple):
    scale: int
    negative: Side
    zero: Number
    positive: Side

    @staticmethod
    def of(histogram: LogHistogram, finest: int, infinities: bool) -> Exchanged:
        scale = min(histogram.scale, finest)
        if scale < COARSEST_SCHEMA:
            raise OgiveValueError(
                f"the scale has fallen to {scale}, and Prometheus takes none below "
                f"{COARSEST_SCHEMA}; raise max_buckets to {BUCKETS_FOR_ANY_RANGE}"
            )
        return Exchanged.of_keys(scale, *keys_and_weights(histogram, scale, infinities))

    @staticmethod
    def of_keys(scale: int, keys: Array, weights: Array) -> Exchanged:
        """The keys ascend. Those of no weight are left out."""
        bias = log_scale.bias(scale)
        held = weights > 0
        below = held & (keys < 0)
        above = held & (keys > 0)
        return Exchanged(
            scale,
            Side(-keys[below][::-1] - bias, weights[below][::-1].copy()),
            weights[keys == 0].sum().item(),
            Side(keys[above] - bias, weights[above]),
        )

    @property
    def weight(self) -> Number:
        return total_of(self.negative.weights) + self.zero + total_of(self.positive.weights)

    def to_histogram(
        self,
        total: float,
        zero_threshold: float,
        nan_count: int = 0,
        extremes: tuple[float, float] = (-math.inf, math.inf),
    ) -> LogHistogram:
        """Without better `extremes`, the values reach the outer edges of their buckets."""
        if not log_scale.COARSEST <= self.scale <= _FINEST_READ:
            raise OgiveValueError(f"{self.scale} is not the scale of any base-2 buckets")
        if self.zero and not zero_threshold <= _NEGLIGIBLE:
            warnings.warn(
                f"values within {zero_threshold:g} of zero were counted together, "
                "and are read as zeros",
                RuntimeWarning,
                stacklevel=4,
            )
        keys, weights = self._keys_and_weights()
        # A scale without buckets means nothing, and must not coarsen what is merged in.
        scale = min(self.scale, log_scale.FINEST) if keys.any() else log_scale.FINEST
        totals = Totals(nan_count=nan_count).checked()
        if not keys.size:
            return LogHistogram.from_buckets(scale, totals, None)
        weight = total_of(weights)
        top = _greatest_key(self.scale)
        totals._replace(weight=weight).checked()
        minus = _infinite(weights[keys < -top])
        plus = _infinite(weights[keys > top])
        finite = np.abs(keys) <= top
        totals = Totals(
            FLOAT64,
            minus.number + plus.number,
            nan_count,
            weight,
            isinstance(weight, float),
            minus=minus,
            plus=plus,
        )
        body = None
        if finite.any():
            keys = log_scale.coarsened(keys[finite], max(self.scale - scale, 0))
            body = Buckets.of_sums(
                scale, log_counting.sum_by_key(keys, [weights[finite]]), total, False
            )
            low, high = _extremes(body, *extremes)
            taken = totals.taken + number_for(total_of(body.cells.weights), body.keys.size)
            totals = totals._replace(taken=taken, low=low, high=high)
        return LogHistogram.from_buckets(scale, totals.checked(), body)

    def _keys_and_weights(self) -> tuple[Array, Array]:
        """The occupied buckets, in the order of their values."""
        below, lower = self.negative
        above, upper = self.positive
        zero = np.array([self.zero], lower.dtype)
        weights = np.concatenate([lower[::-1], zero, upper])
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise OgiveValueError(
                "a bucket's count is negative, not finite, or too large for int64"
            )
        magnitudes = np.concatenate([below[::-1], [0], above]) + log_scale.bias(self.scale)
        held = weights > 0
        if ((magnitudes[held] < 1) | (magnitudes[held] > _greatest_key(self.scale) + 1)).any():
            raise OgiveValueError("a bucket lies where there is no float64")
        signs = np.repeat([-1, 0, 1], [below.size, 1, above.size])
        return (magnitudes * signs)[held], weights[held]


def checked(histogram: Any) -> LogHistogram:
    """An unchanging copy of a histogram that can be exported."""
    if not isinstance(histogram, LogHistogram):
        raise OgiveTypeError(f"histogram must be a LogHistogram, not {type(histogram).__name__}")
    dtype = histogram.totals.dtype
    if dtype is not None and is_time(dtype):
        raise OgiveTypeError(
            f"values of dtype {dtype} would lose their unit; count them as seconds"
        )
    return histogram.__copy__()


def keys_and_weights(histogram: LogHistogram, scale: int, infinities: bool) -> tuple[Array, Array]:
    """With `infinities`, they are in the bucket after the greatest float's."""
    totals = histogram.totals
    body = histogram.buckets
    keys = np.empty(0, INT64)
    weights = np.empty(0, totals.sum_dtype)
    if body is not None:
        body = body.at(scale)
        keys = body.keys
        weights = body.cells.weights
    if infinities:
        beyond = infinite_key(scale)
        keys = np.concatenate([[-beyond], keys, [beyond]])
        weights = np.concatenate([[totals.minus.weight], weights, [totals.plus.weight]])
    return keys, weights


def scale_within(keys: Array, scale: int, max_buckets: int | None) -> int:
    """The finest scale, down to Prometheus's coarsest, at which `max_buckets` span these keys."""
    if max_buckets is None:
        return scale
    for lowered in range(scale, COARSEST_SCHEMA, -1):
        if log_scale.bin_count(keys, scale - lowered) <= max_buckets:
            return lowered
    return COARSEST_SCHEMA


def export_scale(histogram: LogHistogram, max_buckets: int | None) -> int:
    body = histogram.buckets
    if body is None:
        return histogram.scale
    return scale_within(body.keys, body.scale, max_buckets)


def infinite_key(scale: int) -> int:
    return _greatest_key(scale) + 1


def finite_sum(histogram: LogHistogram) -> float:
    """The sum to export. An infinite one would ruin every later rate."""
    body = histogram.buckets
    return 0.0 if body is None else body.sum


def nan_description(name: str) -> str:
    return f"NaNs left out of {name}."


def warn_of_left_out(nans: int, infinities: int) -> None:
    found = [f"{n:,} {kind}" for n, kind in ((nans, "NaN"), (infinities, "infinite")) if n]
    if found:
        message = f"the message has no place for {' and '.join(found)} values, and leaves them out"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def _greatest_key(scale: int) -> int:
    return log_scale.bias(scale) + math.ceil(sys.float_info.max_exp * 2.0**scale)


def _infinite(weights: Array) -> Infinite:
    weight = total_of(weights)
    return Infinite(number_for(weight, 1), weight) if weight else NO_INFINITE


def _extremes(body: Buckets, low: float, high: float) -> tuple[float, float]:
    """The given extremes, moved into the outermost buckets."""
    lows, highs = log_scale.ends_of(body.keys, body.scale)
    if (lows > highs).any():
        raise OgiveValueError("a bucket lies where there is no float64")
    if not low <= high:
        low = -math.inf
        high = math.inf
    return float(np.clip(low, lows[0], highs[0])), float(np.clip(high, lows[-1], highs[-1]))
