"""`ogive.LogHistogram`: buckets that widen with their values."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import edges as edge_rules
from ogive.arrays import exact
from ogive.arrays.dtypes import FLOAT64, INT64, Array, DType, is_time, lane_dtype
from ogive.arrays.sources import BLOCK, Source
from ogive.arrays.tally import has_few_patterns
from ogive.arrays.weights import total_of
from ogive.distributions import log_counting, log_scale
from ogive.distributions.base import State
from ogive.distributions.batches import Batch, RemoteBatch
from ogive.distributions.cell_sums import CellSums
from ogive.distributions.fixed import Histogram
from ogive.distributions.histogram_base import SelfRangingHistogram
from ogive.distributions.linear_cdf import LinearCdf, curve_lane
from ogive.distributions.log_buckets import Buckets
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, array_field, field, require


class LogHistogram(SelfRangingHistogram[Buckets]):
    """A streaming histogram whose percentiles have a bounded relative error.

    Use it for latencies, sizes and other data with a long tail. It keeps exact counts in the
    buckets of OpenTelemetry's exponential histogram, for values of any size and either sign.
    Without weights, the counts and edges do not depend on how the data was ordered, batched or
    merged. Histograms with different scales merge exactly, and the result has the lower scale.
    Infinities are counted, but are not in any bucket.

    `quantile` is off by at most `relative_error` times the true value. `cdf(x)` is off by at most
    the fraction of the weight in the bucket that contains `x`.

    Args:
        relative_error: The maximum width of a bucket as a fraction of its values, from 5.3e-6 to 1.
        max_buckets: The maximum number of buckets from the smallest value to the largest. To stay
            within it, the histogram widens all its buckets, and `relative_error` grows.
        variances: Keep the sum of the squared weights in each bucket.

    Examples:
        >>> import numpy as np, ogive
        >>> seconds = np.arange(1, 10_001) / 1000
        >>> latency = ogive.LogHistogram(relative_error=0.01).update(seconds)
        >>> latency.quantile([0.5, 0.99]).round(1)
        array([5. , 9.9])
    """

    __module__ = "ogive"
    _KIND = "LogHistogram"
    _COUNTS_ON_DEVICE = True

    def __init__(
        self,
        relative_error: float = 0.01,
        *,
        max_buckets: int | None = None,
        variances: bool = False,
    ) -> None:
        self._finest = _scale_for(relative_error)
        self._max_buckets = (
            None if max_buckets is None else edge_rules.check_count(max_buckets, 2, "max_buckets")
        )
        self._variances = bool(variances)

    @classmethod
    def from_buckets(cls, scale: int, totals: Totals, buckets: Buckets | None) -> Self:
        """Build a histogram from buckets at `scale`, which must agree with `totals`."""
        histogram = cls()
        histogram._finest = scale
        histogram._state = State(totals, buckets)
        return histogram

    @property
    def buckets(self) -> Buckets | None:
        """The occupied buckets, or None if there are no finite values. Do not modify them."""
        return self._state.body

    @property
    def max_buckets(self) -> int | None:
        """The `max_buckets` that was passed to the constructor."""
        return self._max_buckets

    @property
    def scale(self) -> int:
        """The current scale. There are `2 ** scale` buckets from one power of two to the next."""
        body = self._state.body
        return self._finest if body is None else body.scale

    @property
    def relative_error(self) -> float:
        """The current bound on the relative error of `quantile`.

        It exceeds the requested bound only if `max_buckets` or a merge has lowered the scale.
        """
        return log_scale.width(self.scale)

    @property
    def sum(self) -> float:
        """The weighted sum of the values, in float64. NaNs are left out."""
        totals, body = self._state
        if totals.minus.number and totals.plus.number:
            return math.nan
        if totals.minus.number:
            return -math.inf
        if totals.plus.number:
            return math.inf
        return 0.0 if body is None else body.sum

    @property
    def edges(self) -> Array:
        """A float64 copy of the edges. Each bin includes the edge that is farther from zero.

        Zeros have a bin of their own, which extends from zero to the nearest other bins.
        """
        return super().edges

    @staticmethod
    def _from_uhi_(source: Any) -> Histogram:
        """A `Histogram`, since the schema holds neither a scale nor a sum."""
        return Histogram.from_uhi(source)

    def __repr__(self) -> str:
        limit = "" if self._max_buckets is None else f", max_buckets={self._max_buckets}"
        return self._repr(f"relative_error={self.relative_error:.3g}{limit}")

    def _block_size(self) -> int:
        return 2 * BLOCK  # each has a wide table to clear, read and merge

    def _state_of_span(
        self, source: Source, weight_source: Source | None, span: tuple[int, int]
    ) -> State[Buckets]:
        found = self._state_in_one_pass(source, weight_source, span)
        return super()._state_of_span(source, weight_source, span) if found is None else found

    def _state_in_one_pass(
        self, source: Source, weight_source: Source | None, span: tuple[int, int]
    ) -> State[Buckets] | None:
        """For numbers that prove to need no care. Any fault is left for the usual way to name."""
        size = span[1] - span[0]
        scale = max(self.scale, 0)
        weights = None
        if source.dtype.kind not in "fiu" or (
            weight_source is None and has_few_patterns(source, size)
        ):
            return None
        if weight_source is not None:
            if weight_source.dtype.kind != "f" or self._variances:
                return None
            weights, present = weight_source.lanes(*span)
            if present is not None:
                return None
        lanes, present = source.lanes(*span)
        counted = present is None and log_counting.count_in_one_pass(lanes, weights, scale)
        if not counted:
            return None
        sums, found = counted
        weight = size if weights is None else total_of(sums[1][0])
        totals = Totals(source.dtype, size, 0, weight, weights is not None, found.low, found.high)
        body = Buckets.of_sums(scale, sums, found.sum, self._variances)
        return State(totals, body) if math.isfinite(weight) else None

    def _summarise(self, batch: Batch | RemoteBatch) -> Buckets:
        # The scale only ever falls, so reading it without the lock is safe.
        return Buckets.of(batch, self.scale, self._variances)

    def _combine(self, parts: list[tuple[Totals, Buckets]], totals: Totals) -> Buckets:
        assert totals.dtype is not None
        for own, _ in parts:
            if is_time(totals.dtype) and own.dtype != totals.dtype:
                raise OgiveTypeError(
                    f"buckets of {own.dtype} cannot be split exactly into buckets of "
                    f"{totals.dtype}; convert all the values to one unit first"
                )
        scale = min([self._finest, *(part.scale for _, part in parts if not part.is_zero)])
        both = parts[0][1].at(scale)
        if len(parts) > 1:
            both = both.merged(parts[1][1].at(scale))
        weights = both.cells.weights.astype(totals.sum_dtype, copy=False)
        return both._replace(cells=CellSums(weights, both.cells.squares)).within(self._max_buckets)

    def _bins(self, state: State[Buckets]) -> tuple[CellSums, Array]:
        totals, body = state
        if body is None:
            return CellSums.zeros(1, totals, self._variances), np.array([0.0, 1.0])
        if (count := log_scale.bin_count(body.keys)) > edge_rules.MAX_BINS:
            raise OgiveValueError(
                f"{count:,} bins would span these values, and the limit is "
                f"{edge_rules.MAX_BINS:,}; merge them into a LogHistogram with max_buckets"
            )
        keys, edges = log_scale.unbroken_bins(body.keys, body.scale)
        places = keys.searchsorted(body.keys)

        def spread(sums: Array) -> Array:
            unbroken = np.zeros(keys.size, sums.dtype)
            unbroken[places] = sums
            return unbroken

        return body.cells.map(spread), edges

    def _new_curve(self, state: State[Buckets]) -> LinearCdf:
        totals, body = state
        assert totals.dtype is not None
        if body is None:
            lane = curve_lane(totals.dtype)
            return LinearCdf(np.empty(0, lane), np.zeros(1, totals.sum_dtype), totals)
        weights = np.zeros(2 * body.keys.size - 1, totals.sum_dtype)
        weights[::2] = body.cells.weights
        return LinearCdf(_cuts(body, totals.dtype), weights, totals)

    def _check_mergeable(self, other: Self) -> None:
        self._check_same("variances", self._variances, other._variances)

    def _settings(self) -> Fields:
        return {
            "finest_scale": self._finest,
            "max_buckets": self._max_buckets,
            "variances": self._variances,
        }

    def _restore_settings(self, fields: Fields) -> None:
        finest = field(fields, "finest_scale", int)
        require(log_scale.COARSEST <= finest <= log_scale.FINEST, "the scale is wrong")
        LogHistogram.__init__(
            self,
            max_buckets=field(fields, "max_buckets", int, type(None)),
            variances=field(fields, "variances", bool),
        )
        self._finest = finest

    def _body_fields(self, body: Buckets) -> Fields:
        return {
            "scale": body.scale,
            "keys": body.keys,
            "sum": np.array([body.sum]),
            **body.cells.to_fields(),
        }

    def _restore_body(self, fields: Fields, totals: Totals) -> Buckets:
        assert totals.dtype is not None
        scale = field(fields, "scale", int)
        keys = array_field(fields, "keys", (INT64,))
        require(log_scale.COARSEST <= scale <= self._finest, "the scale is wrong")
        cells = CellSums.from_fields(fields, keys.size, totals, self._variances)
        require(cells.weights.all() and (keys[1:] > keys[:-1]).all(), "the buckets are wrong")
        ends = np.array([totals.low, totals.high], lane_dtype(totals.dtype))
        outermost = log_scale.keys_of(log_counting.as_floats(ends, math.inf), scale)
        require((outermost == keys[[0, -1]]).all(), "the buckets do not suit the extremes")
        body = Buckets(scale, keys, cells, array_field(fields, "sum", (FLOAT64,), 1).item())
        cuts = _cuts(body, totals.dtype)
        require((cuts[1:-1:2] < cuts[2::2]).all(), "a bucket can hold no value")
        return body


def _scale_for(relative_error: Any) -> int:
    """The coarsest scale that keeps to it."""
    if isinstance(relative_error, bool) or not hasattr(relative_error, "__float__"):
        raise OgiveTypeError(
            f"relative_error must be a number, not {type(relative_error).__name__}"
        )
    for scale in range(log_scale.FINEST + 1):
        if log_scale.width(scale) <= relative_error <= 1:
            return scale
    raise OgiveValueError(f"relative_error must be from 5.3e-6 to 1, not {relative_error}")


def _cuts(buckets: Buckets, dtype: DType) -> Array:
    """Where each occupied bucket ends and the next one begins, as lanes of the curve."""
    lows, highs = log_scale.ends_of(buckets.keys, buckets.scale)
    lane = curve_lane(dtype)
    cuts = np.empty(2 * lows.size - 2, lane)
    cuts[0::2] = exact.thresholds(highs[:-1], lane, strict=True)
    cuts[1::2] = exact.thresholds(lows[1:], lane)
    return cuts
