"""`ogive.QuantileSketch`: when to summarise, and how much of the error budget to spend."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple, Self

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import (
    EXACT_IN_FLOAT64,
    FLOAT64,
    INT64,
    Array,
    DType,
    Number,
    from_lanes,
    lane_dtype,
)
from ogive.arrays.edges import check_count
from ogive.distributions import dominant
from ogive.distributions.base import BaseDistribution, State
from ogive.distributions.batches import Batch, RemoteBatch
from ogive.distributions.blocks import Budget
from ogive.distributions.cuts import cut
from ogive.distributions.summary import AT, Steps, Summary
from ogive.distributions.tails import RELATIVE_GAP, Summaries, Tails
from ogive.distributions.totals import Totals, convert_lanes
from ogive.formats.container import Fields, array_field, field, require

# A summary is left whole up to this many entries for each 1 / epsilon.
_WHOLE_ENTRIES = 4
# Small updates wait until there are enough values to be worth a merge.
_FEWEST_WAITING = 1 << 14
_MOST_WAITING = 1 << 20
_MOST_PIECES = 64
# The most by which a rank that is a sum of floats is taken to be off, as a fraction of itself.
_RANK_ROUNDING = 2.0**-32


class Waiting(NamedTuple):
    """Values that have not been summarised yet, in the order in which they came."""

    values: Array
    weights: Array | None

    @staticmethod
    def merged(pieces: tuple[Waiting, ...]) -> Waiting:
        values = np.concatenate([piece.values for piece in pieces])
        values += 0  # turns -0.0 into 0.0
        if all(piece.weights is None for piece in pieces):
            return Waiting(values, None)
        weights = [np.ones(v.size) if w is None else w for v, w in pieces]
        return Waiting(values, np.concatenate(weights))


class Sketched(NamedTuple):
    summaries: Summaries | None
    waiting: tuple[Waiting, ...] = ()
    waiting_size: int = 0

    def converted(self, dtype: DType, target: DType) -> Sketched:
        def convert(summary: Summary) -> Summary:
            return Summary(convert_lanes(summary.values, dtype, target), summary.ranks)

        summaries = None if self.summaries is None else self.summaries.mapped(convert)
        waiting = tuple(Waiting(convert_lanes(v, dtype, target), w) for v, w in self.waiting)
        return Sketched(summaries, waiting, self.waiting_size)

    def nbytes(self) -> int:
        arrays = [array for piece in self.waiting for array in piece if array is not None]
        if self.summaries is not None:
            arrays += self.summaries.uniform
            if self.summaries.tails is not None:
                arrays += self.summaries.tails.summary
        return sum(array.nbytes for array in arrays)

    def whole(self) -> Summaries:
        """The summaries with the waiting values in them."""
        if self.waiting:
            return _merged(self.summaries, Summaries(Summary.exact(*Waiting.merged(self.waiting))))
        assert self.summaries is not None
        return self.summaries


class SketchCurve:
    """Bins are cut from the `uniform` steps. Queries are answered with the tails as well."""

    def __init__(self, summaries: Summaries, has_exact_sums: bool) -> None:
        self._summaries = summaries
        self._rounding = 0.0 if has_exact_sums else _RANK_ROUNDING

    @functools.cached_property
    def uniform(self) -> Steps:
        return Steps(self._summaries.uniform)

    @functools.cached_property
    def finest(self) -> Steps:
        return self.uniform if self._summaries.tails is None else Steps(self._summaries.finest())

    @property
    def lane(self) -> DType:
        return self._summaries.uniform.values.dtype

    def quantile(self, q: Array) -> Array:
        return self.finest.quantile(q)

    def lower_bound(self, q: Array) -> Array:
        return self.finest.lower_bound(q * (1 - self._rounding))

    def upper_bound(self, q: Array) -> Array:
        return self.finest.upper_bound(q * (1 + self._rounding))

    def cdf(self, lanes: Array) -> Array:
        return self.finest.cdf(lanes)

    def unsure_tail(self) -> float:
        return self._summaries.inherited_gap() / self._summaries.uniform.weight / RELATIVE_GAP


class QuantileSketch(BaseDistribution[Sketched]):
    """Weighted quantiles with a deterministic bound on the error in rank.

    `quantile(q)` is a value `v` that occurred, such that, with `W` the total weight,
    `weight(x < v) / W - rank_error <= q <= weight(x <= v) / W + rank_error`. `cdf(x)` is within
    `rank_error` of the truth. `rank_error` is at most `epsilon` after any updates and merges, and
    is 0 while at most `1 / epsilon` distinct values have been seen.

    Tails are finer: the error in rank at `q` is also at most `min(q, 1 - q) / 10`. So the few
    least and greatest of equally weighted values are exact.

    Args:
        epsilon: The largest error in rank to allow, as a fraction of the total weight.
    """

    __module__ = "ogive"
    _KIND = "QuantileSketch"
    _SUMS_SUFFICE = True

    def __init__(self, epsilon: float = 0.001) -> None:
        if isinstance(epsilon, bool) or not hasattr(epsilon, "__float__"):
            raise OgiveTypeError(f"epsilon must be a number, not {type(epsilon).__name__}")
        if not 0 < epsilon < 1:
            raise OgiveValueError(f"epsilon must be above 0 and below 1, not {epsilon}")
        self._epsilon = float(epsilon)
        self._whole_entries = math.ceil(min(_WHOLE_ENTRIES / self._epsilon, 2.0**62))
        self._most_bins = math.ceil(min(0.5 / self._epsilon, 2.0**31))
        self._waiting_limit = min(max(self._whole_entries, _FEWEST_WAITING), _MOST_WAITING)

    @property
    def epsilon(self) -> float:
        """The bound that `rank_error` never exceeds."""
        return self._epsilon

    @property
    def rank_error(self) -> float:
        """The bound on the error in rank that the sketch can certify now; 0 means exact."""
        state = self._state
        return self._steps(state).rank_error if state.totals.taken else 0.0

    def quantile_bounds(self, q: Any) -> tuple[Any, Any]:
        """Two values that occurred, and that certainly enclose the true quantile; NaN while empty.

        The true quantile is the least value with the fraction `q` of the weight at or below it.
        Each bound has the shape and dtype of `quantile(q)`, which lies between them.

        >>> sketch = QuantileSketch().update([10, 20, 30, 40])
        >>> [bound.tolist() for bound in sketch.quantile_bounds([0.5, 0.9])]
        [[20, 40], [20, 40]]
        """
        state = self._state
        lower = self._values_at(q, state, lambda flat: self._curve(state).lower_bound(flat))
        upper = self._values_at(q, state, lambda flat: self._curve(state).upper_bound(flat))
        return lower, upper

    def unsure_tail(self) -> float:
        """The fraction at each end in which the error in rank may be far above its relative bound.

        It is 0 unless some values came without a summary of their tails, as from format 2.
        """
        state = self._state
        return self._curve(state).unsure_tail() if state.totals.taken else 0.0

    def cuts(self, max_bins: int) -> Array:
        """At most `max_bins - 1` increasing values, such that `bucketize(x, cuts)` is a bin code.

        Equal values share a bin, and no bin is empty. While the sketch is exact, at most `max_bins`
        distinct values get a bin each. Otherwise a value that outweighs a bin's share gets one to
        itself, and the rest of the weight is shared evenly among the others. All are used if
        `epsilon` is at most `1 / (4 * max_bins)`.
        """
        max_bins = check_count(max_bins, name="max_bins")
        dtype, steps = self.dtype_and_steps()
        return np.empty(0, dtype) if steps is None else from_lanes(cut(steps, max_bins).cuts, dtype)

    def __repr__(self) -> str:
        settings = f"epsilon={self._epsilon}"
        if not self.count:
            return self._repr(settings)
        error = self.rank_error
        return self._repr(settings, f"rank error {error:.2g}" if error else "exact")

    def _budget(self, count: int) -> Budget:
        """What summaries of `count` values may lose. An estimate errs by at most half a gap."""
        gap = 2 * self._epsilon * _released(count, first=6, slow=270)
        # The tails start to spend sooner, since their size grows with the count.
        relative_gap = RELATIVE_GAP * _released(count, first=0, slow=360)
        return Budget(gap, relative_gap, self._whole_entries)

    def _summarise(self, batch: Batch | RemoteBatch) -> Sketched:
        assert isinstance(batch, Batch)  # a sketch has no kernel on a device
        values, weights, totals = batch
        if values.size < self._waiting_limit // 4:
            if weights is not None:
                weights = weights.astype(FLOAT64)
            return Sketched(None, (Waiting(values.copy(), weights),), values.size)
        return Sketched(self._of_block(values, weights, totals.taken, (totals.low, totals.high)))

    def _of_block(
        self,
        values: Array,
        weights: Array | None,
        count: int,
        ends: tuple[Number, Number] | None = None,
    ) -> Summaries:
        return dominant.of_block(values, weights, self._budget(count), self._most_bins, ends)

    def _combine(self, parts: list[tuple[Totals, Sketched]], totals: Totals) -> Sketched:
        summaries: Summaries | None = None
        waiting: tuple[Waiting, ...] = ()
        size = 0
        for own, part in parts:
            if own.dtype != totals.dtype:
                assert own.dtype is not None and totals.dtype is not None
                part = part.converted(own.dtype, totals.dtype)
            if part.summaries is not None:
                summaries = _merged(summaries, part.summaries)
            waiting += part.waiting
            size += part.waiting_size
        if self._is_full(waiting, size):
            latest = self._of_block(*Waiting.merged(waiting), size)
            return Sketched(self._thinned(_merged(summaries, latest), totals.taken))
        if len(waiting) > _MOST_PIECES:
            waiting = (Waiting.merged(waiting),)
        # The last part is the new one; if it only adds waiting values, nothing is thinned.
        if summaries is not None and parts[-1][1].summaries is not None:
            summaries = self._thinned(summaries, totals.taken)
        return Sketched(summaries, waiting, size)

    def _thinned(self, summaries: Summaries, count: int) -> Summaries:
        budget = self._budget(count)
        uniform = summaries.uniform
        if uniform.values.size > budget.exact_entries:
            uniform = dominant.thinned(uniform, budget.gap, self._most_bins)
        return summaries.thinned_to(uniform, budget.relative_gap)

    def _is_full(self, waiting: tuple[Waiting, ...], size: int) -> bool:
        """Without weights, twice as many values fit in the same bytes."""
        limit = self._waiting_limit
        return size >= 2 * limit or (size >= limit and any(w is not None for _, w in waiting))

    def _new_curve(self, state: State[Sketched]) -> SketchCurve:
        totals, body = state
        assert totals.dtype is not None
        summaries = None if body is None else body.whole()
        for value, infinite in ((-math.inf, totals.minus), (math.inf, totals.plus)):
            if infinite.number:
                point = np.array([value], totals.dtype), np.array([infinite.weight])
                summaries = _merged(summaries, Summaries(Summary.of_distinct(*point)))
        assert summaries is not None
        has_exact_sums = isinstance(totals.weight, int) and totals.weight <= EXACT_IN_FLOAT64
        return SketchCurve(summaries, has_exact_sums)

    def _curve(self, state: State[Sketched]) -> SketchCurve:
        curve = super()._curve(state)
        assert isinstance(curve, SketchCurve)
        return curve

    def _steps(self, state: State[Sketched]) -> Steps:
        return self._curve(state).uniform

    def dtype_and_steps(self) -> tuple[DType, Steps | None]:
        """Both from one state. An empty sketch has float64, and no steps."""
        state = self._state
        dtype = state.totals.dtype
        return (FLOAT64, None) if dtype is None else (dtype, self._steps(state))

    def entries(self) -> tuple[Array, Array]:
        """The values that are kept, in order, and the weight that each stands for."""
        state = self._state
        if state.totals.dtype is None:
            return np.empty(0), np.empty(0, INT64)
        steps = self._steps(state)
        ranks = steps.ranks
        if state.totals.sum_dtype != FLOAT64:
            ranks = np.rint(ranks).astype(INT64)
        return from_lanes(steps.values, state.totals.dtype), np.diff(ranks)

    def known_weights(self) -> tuple[Array, Array, float]:
        """The values that are kept, the least weight that each has, and the most that any may lack.

        Both extremes are among them, and so are their nearest neighbours.
        """
        state = self._state
        if state.totals.dtype is None:
            return np.empty(0), np.empty(0), 0.0
        summary = self._curve(state).finest.summary
        values = from_lanes(summary.values, state.totals.dtype)
        return values, summary.ranks[:, AT], summary.weight_error()

    def with_batch(self, batch: Batch) -> Self:
        """A copy that also holds this batch. Unlike `update`, it takes no lock."""
        return self._with_state(self._joined(self._state, self._state_of(batch)))

    @property
    def nbytes(self) -> int:
        """The size of the arrays that it holds."""
        body = self._state.body
        return 0 if body is None else body.nbytes()

    def coarsened(self, epsilon: float, *, keeps_tails: bool) -> QuantileSketch:
        """As small a sketch of these values as an `epsilon` no less than its own allows."""
        coarse = QuantileSketch(epsilon)
        totals, body = self._state
        if body is not None:
            summaries = coarse._thinned(body.whole(), totals.taken)
            body = Sketched(summaries if keeps_tails else Summaries(summaries.uniform))
        return coarse._with_state(State(totals, body))

    def unordered(self) -> Self:
        """A copy that does not show in which order its values came."""
        totals, body = self._state
        if body is not None and body.waiting:
            values, weights = Waiting.merged(body.waiting)
            order = np.lexsort((values,) if weights is None else (weights, values))
            ordered = Waiting(values[order], None if weights is None else weights[order])
            body = body._replace(waiting=(ordered,))
        return self._with_state(State(totals, body))

    def rounded_to_float(self) -> Self:
        """A copy that holds these integers as float64, as if rounded on the way in."""
        state = self._state
        if state.body is not None:
            rounded = Sketched(state.body.whole().mapped(Summary.rounded))
            state = State(state.totals.converted(FLOAT64), rounded)
        return self._with_state(state)

    def _check_mergeable(self, other: Self) -> None:
        if other._epsilon > self._epsilon:
            raise OgiveValueError(
                f"other has epsilon={other._epsilon}, too coarse to merge into a sketch with "
                f"epsilon={self._epsilon}; merge the other way round"
            )

    def _settings(self) -> Fields:
        return {"epsilon": self._epsilon}

    def _restore_settings(self, fields: Fields) -> None:
        epsilon = field(fields, "epsilon", float)
        require(0 < epsilon < 1, "epsilon is out of range")
        QuantileSketch.__init__(self, epsilon)

    def _body_fields(self, body: Sketched) -> Fields:
        fields: Fields = {"summary": None, "waiting": None, "tails": None}
        if body.summaries is not None:
            uniform, tails = body.summaries
            fields["summary"] = {"values": uniform.values, "ranks": uniform.ranks.ravel()}
            fields["tails"] = None if tails is None else tails.to_fields()
        if body.waiting:
            fields["waiting"] = Waiting.merged(body.waiting)._asdict()
        return fields

    def _restore_body(self, fields: Fields, totals: Totals) -> Sketched:
        assert totals.dtype is not None
        lane = (lane_dtype(totals.dtype),)
        body = Sketched(None)
        if (saved := field(fields, "summary", dict, type(None))) is not None:
            values = array_field(saved, "values", lane)
            ranks = array_field(saved, "ranks", (FLOAT64,), 3 * values.size).reshape(-1, 3)
            uniform = Summary(values, ranks)
            require(values.size and uniform.is_sound(), "the summary is out of order")
            tails = None
            if fields.get("tails") is not None:  # absent before format 3
                tails = Tails.from_fields(fields["tails"], uniform)
            body = Sketched(Summaries(uniform, tails))
        if (saved := field(fields, "waiting", dict, type(None))) is not None:
            values = array_field(saved, "values", lane)
            weights = None
            require(values.size and np.isfinite(values).all(), "a value is wrong")
            if field(saved, "weights", np.ndarray, type(None)) is not None:
                weights = array_field(saved, "weights", (FLOAT64,), values.size)
                require(((weights > 0) & (weights <= totals.weight * 2)).all(), "a weight is wrong")
            body = Sketched(body.summaries, (Waiting(values, weights),), values.size)
        require(body.summaries is not None or body.waiting, "the values are missing")
        whole = body.whole().uniform
        held = whole.weight + totals.minus.weight + totals.plus.weight
        require(
            whole.values[[0, -1]].tolist() == [totals.low, totals.high]
            and math.isclose(held, totals.weight, rel_tol=1e-6),
            "the summary disagrees with the totals",
        )
        require(whole.widest_gap() <= 2 * self._epsilon * whole.weight, "the error is too large")
        return body


def _released(count: int, first: int, slow: int) -> float:
    """The fraction of an error budget that a summary of `count` values may have spent.

    Each of the 39 doublings of the count after 2**first releases a 42nd, so every level of any
    merge tree has some left to thin with. Later ones release `1 / slow`, which must outlast an
    int64 count. Saved sketches rely on this never getting smaller.
    """
    mantissa, exponent = math.frexp(count)
    doublings = exponent - 2 + 2 * mantissa  # log2, in lines that round alike on every machine
    return min(max(doublings - first, 0) / 42, 39 / 42 + max(doublings - (first + 39), 0) / slow)


def _merged(first: Summaries | None, second: Summaries) -> Summaries:
    return second if first is None else first.merged(second)
