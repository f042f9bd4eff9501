"""`ogive.QuantileSketch`: when to summarise, and how much of the error budget to spend."""

from __future__ import annotations

import math
from typing import NamedTuple, Self

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array, DType, Number, from_lanes, lane_dtype
from ogive.arrays.edges import check_count
from ogive.distributions import dominant
from ogive.distributions.base import BaseDistribution, State
from ogive.distributions.batches import Batch
from ogive.distributions.cuts import cut
from ogive.distributions.summary import Steps, Summary
from ogive.distributions.totals import Totals, convert_lanes
from ogive.formats.container import Fields, array_field, field, require

# A summary is left whole up to this many entries for each 1 / epsilon.
_WHOLE_ENTRIES = 4
# Small updates wait until there are enough values to be worth a merge.
_FEWEST_WAITING, _MOST_WAITING = 1 << 14, 1 << 20
_MOST_PIECES = 64


class Waiting(NamedTuple):
    """Values that have not been summarised yet, in the order in which they came."""

    values: Array
    weights: Array | None

    @staticmethod
    def joined(pieces: tuple[Waiting, ...]) -> Waiting:
        values = np.concatenate([piece.values for piece in pieces])
        values += 0  # turns -0.0 into 0.0
        if all(piece.weights is None for piece in pieces):
            return Waiting(values, None)
        weights = [np.ones(v.size) if w is None else w for v, w in pieces]
        return Waiting(values, np.concatenate(weights))


class Sketched(NamedTuple):
    summary: Summary | None
    waiting: tuple[Waiting, ...] = ()
    waiting_size: int = 0

    def converted(self, dtype: DType, target: DType) -> Sketched:
        summary = self.summary
        if summary is not None:
            summary = Summary(convert_lanes(summary.values, dtype, target), summary.ranks)
        waiting = tuple(Waiting(convert_lanes(v, dtype, target), w) for v, w in self.waiting)
        return Sketched(summary, waiting, self.waiting_size)

    def whole(self) -> Summary:
        """The summary with the waiting values in it."""
        latest = Summary.exact(*Waiting.joined(self.waiting)) if self.waiting else None
        summary = _merged(self.summary, latest)
        assert summary is not None
        return summary


class QuantileSketch(BaseDistribution[Sketched]):
    """Weighted quantiles with a deterministic bound on the error in rank.

    `quantile(q)` is a value `v` that occurred, such that, with `W` the total weight,
    `weight(x < v) / W - rank_error <= q <= weight(x <= v) / W + rank_error`. `cdf(x)` is within
    `rank_error` of the truth. `rank_error` is at most `epsilon` after any updates and merges, and
    is 0 while at most `1 / epsilon` distinct values have been seen.

    Args:
        epsilon: The largest error in rank to allow, as a share of the total weight.
    """

    __module__ = "ogive"
    _KIND = "QuantileSketch"
    _SUMS_SUFFICE = True

    def __init__(self, epsilon: float = 0.001) -> None:
        if isinstance(epsilon, bool) or not hasattr(epsilon, "__float__"):
            raise TypeError(f"epsilon must be a number, not {type(epsilon).__name__}")
        if not 0 < epsilon < 1:
            raise ValueError(f"epsilon must be above 0 and below 1, not {epsilon}")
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

    def cuts(self, max_bins: int) -> Array:
        """At most `max_bins - 1` increasing values, such that `bucketize(x, cuts)` is a bin code.

        Equal values share a bin, and no bin is empty. While the sketch is exact, at most `max_bins`
        distinct values get a bin each. Otherwise a value that outweighs a bin's share gets one to
        itself, and the rest of the weight is shared evenly among the others. All are used if
        `epsilon` is at most `1 / (4 * max_bins)`.
        """
        max_bins = check_count(max_bins, name="max_bins")
        dtype, steps = self._dtype_and_steps()
        return np.empty(0, dtype) if steps is None else from_lanes(cut(steps, max_bins).cuts, dtype)

    def __repr__(self) -> str:
        error = self.rank_error
        bound = f"rank error {error:.2g}" if error else "exact"
        return self._repr(f"epsilon={self._epsilon}", *[bound] * bool(self.count))

    def _allowed_gap(self, count: int) -> float:
        """The widest gap, as a share of the weight, for a summary of `count` values.

        The whole budget is `2 * epsilon`. Each doubling of the count from 2**6 to 2**45 releases a
        42nd of it, so every level of any merge tree has some left to thin with. The rest comes more
        slowly, and outlasts an int64 count. Saved sketches rely on this never getting narrower.
        """
        mantissa, exponent = math.frexp(count)
        doublings = exponent - 2 + 2 * mantissa  # log2, in lines that round alike on every machine
        released = min(max(doublings - 6, 0) / 42, 39 / 42 + max(doublings - 45, 0) / 270)
        return 2 * self._epsilon * released

    def _summarise(self, batch: Batch) -> Sketched:
        values, weights, totals = batch
        if values.size < self._waiting_limit // 4:
            masses = None if weights is None else weights.astype(FLOAT64)
            return Sketched(None, (Waiting(values.copy(), masses),), values.size)
        gap = self._allowed_gap(totals.taken)
        return Sketched(self._of_block(values, weights, gap, (totals.low, totals.high)))

    def _of_block(
        self,
        values: Array,
        weights: Array | None,
        gap: float,
        ends: tuple[Number, Number] | None = None,
    ) -> Summary:
        return dominant.of_block(values, weights, gap, self._whole_entries, self._most_bins, ends)

    def _combine(self, parts: list[tuple[Totals, Sketched]], totals: Totals) -> Sketched:
        summary, size, thin = None, 0, False
        waiting: tuple[Waiting, ...] = ()
        for own, part in parts:
            if own.dtype != totals.dtype:
                assert own.dtype is not None and totals.dtype is not None
                part = part.converted(own.dtype, totals.dtype)
            # The last part is the new one; if it only adds waiting values, nothing is thinned.
            if thin := part.summary is not None:
                summary = _merged(summary, part.summary)
            waiting, size = waiting + part.waiting, size + part.waiting_size
        if self._is_full(waiting, size):
            gap = self._allowed_gap(size)
            latest = self._of_block(*Waiting.joined(waiting), gap)
            summary, waiting, size, thin = _merged(summary, latest), (), 0, True
        elif len(waiting) > _MOST_PIECES:
            waiting = (Waiting.joined(waiting),)
        if thin and summary is not None and summary.values.size > self._whole_entries:
            summary = dominant.thinned(summary, self._allowed_gap(totals.taken), self._most_bins)
        return Sketched(summary, waiting, size)

    def _is_full(self, waiting: tuple[Waiting, ...], size: int) -> bool:
        """Without weights, twice as many values fit in the same bytes."""
        limit = self._waiting_limit
        return size >= 2 * limit or (size >= limit and any(w is not None for _, w in waiting))

    def _new_curve(self, state: State[Sketched]) -> Steps:
        totals, body = state
        assert totals.dtype is not None
        summary = None if body is None else body.whole()
        for value, infinite in ((-math.inf, totals.minus), (math.inf, totals.plus)):
            if infinite.number:
                point = np.array([value], totals.dtype), np.array([infinite.weight])
                summary = _merged(summary, Summary.of_distinct(*point))
        assert summary is not None
        return Steps(summary)

    def _steps(self, state: State[Sketched]) -> Steps:
        steps = self._curve(state)
        assert isinstance(steps, Steps)
        return steps

    def _dtype_and_steps(self) -> tuple[DType, Steps | None]:
        """Both from one state. An empty sketch has float64, and no steps."""
        state = self._state
        dtype = state.totals.dtype
        return (FLOAT64, None) if dtype is None else (dtype, self._steps(state))

    def _rounded_to_float(self) -> Self:
        """A copy that holds these integers as float64, as if rounded on the way in."""
        twin, (totals, body) = self.__copy__(), self._state
        if body is not None:
            twin._state = State(totals.converted(FLOAT64), Sketched(body.whole().rounded()))
        return twin

    def _check_mergeable(self, other: Self) -> None:
        if other._epsilon > self._epsilon:
            raise ValueError(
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
        fields: Fields = {"summary": None, "waiting": None}
        if body.summary is not None:
            fields["summary"] = {"values": body.summary.values, "ranks": body.summary.ranks.ravel()}
        if body.waiting:
            fields["waiting"] = Waiting.joined(body.waiting)._asdict()
        return fields

    def _restore_body(self, fields: Fields, totals: Totals) -> Sketched:
        assert totals.dtype is not None
        lane = (lane_dtype(totals.dtype),)
        body = Sketched(None)
        if (saved := field(fields, "summary", dict, type(None))) is not None:
            values = array_field(saved, "values", lane)
            ranks = array_field(saved, "ranks", (FLOAT64,), 3 * values.size).reshape(-1, 3)
            body = Sketched(summary := Summary(values, ranks))
            require(values.size and summary.is_sound(), "the summary is out of order")
        if (saved := field(fields, "waiting", dict, type(None))) is not None:
            values, weights = array_field(saved, "values", lane), None
            require(values.size and np.isfinite(values).all(), "a value is wrong")
            if field(saved, "weights", np.ndarray, type(None)) is not None:
                weights = array_field(saved, "weights", (FLOAT64,), values.size)
                require(((weights > 0) & (weights <= totals.weight * 2)).all(), "a weight is wrong")
            body = Sketched(body.summary, (Waiting(values, weights),), values.size)
        require(body.summary is not None or body.waiting, "the values are missing")
        whole = body.whole()
        held = whole.weight + totals.minus.weight + totals.plus.weight
        require(
            whole.values[[0, -1]].tolist() == [totals.low, totals.high]
            and math.isclose(held, totals.weight, rel_tol=1e-6),
            "the summary disagrees with the totals",
        )
        require(whole.widest_gap() <= 2 * self._epsilon * whole.weight, "the error is too large")
        return body


def _merged(first: Summary | None, second: Summary | None) -> Summary | None:
    if first is None or second is None:
        return second if first is None else first
    return first.merged(second)
