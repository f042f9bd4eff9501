"""One series of a histogram metric, which many threads observe into."""

from __future__ import annotations

import copy
import math
import struct
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive.arrays import exact
from ogive.arrays.dtypes import FLOAT64, INT64, Array
from ogive.arrays.edges import check_edges
from ogive.arrays.intake import rounded_if_exotic, take_in
from ogive.arrays.sources import Source
from ogive.arrays.weights import read_weights
from ogive.distributions.batches import take_in_update
from ogive.distributions.fixed import Histogram
from ogive.distributions.locks import lock_for
from ogive.distributions.logarithmic import LogHistogram
from ogive.metrics.export.timer import Timer

# Single observations wait until there are this many, so that counting them costs each very little.
_MOST_WAITING = 8192
_PLAIN_NUMBERS = frozenset({int, float, np.float32, np.float64, np.int32, np.int64})
# Half of int64 is left for single observations, which cannot be refused once they wait.
_MOST_INTEGER_WEIGHT = 2**62
# From a microsecond to a terabyte. Bounds that came and went with the data would ruin every rate.
_DEFAULT_BOUNDS = np.append(0, np.ldexp(1.0, np.arange(-20, 41)))


class Counts(NamedTuple):
    """Replaced whole and never changed, so that readers see the two histograms agree."""

    log: LogHistogram
    classic: Histogram

    @staticmethod
    def empty(log: LogHistogram, bounds: Array) -> Counts:
        # A value is at or below a bound just when it is below the next float.
        edges = np.concatenate([[-math.inf], exact.successors(bounds), [math.inf]])
        return Counts(log, Histogram(edges))

    def updated(self, floats: Array, weights: Array | None = None) -> Counts:
        return Counts(
            copy.copy(self.log).update(floats, weights, threads=1),
            copy.copy(self.classic).update(floats, weights, threads=1),
        )

    def merged(self, other: Counts) -> Counts:
        return Counts(self.log + other.log, self.classic + other.classic)


class HistogramSeries:
    """The observations that have one set of labels.

    Any method may be called from many threads, and from a signal handler or a finalizer.
    """

    __slots__ = ("_counts", "_created", "_empty", "_empty_snapshot", "_waiting")

    def __init__(self, empty: Counts, empty_snapshot: LogHistogram) -> None:
        self._empty_snapshot = empty_snapshot
        self._counts = self._empty = empty
        self._created = time.time_ns()
        self._waiting: list[float] = []  # appending is atomic, so it needs no lock

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        _, slots = state
        self._empty_snapshot = slots["_empty"].log  # which a pickle from 0.1.0 lacks
        for name, value in slots.items():
            setattr(self, name, value)

    def observe(self, value: Any) -> None:
        """Record a number as a float64, or a duration in seconds. NaN is counted separately."""
        if type(value) is not float:
            value = float(value) if type(value) in _PLAIN_NUMBERS else as_float(value)
        waiting = self._waiting
        waiting.append(value)
        if not len(waiting) % _MOST_WAITING:
            self._try_to_settle()

    def observe_many(self, values: Any, weights: Any = None) -> None:
        """Record an array of any shape, with optional weights as in `LogHistogram.update`.

        If the call raises, nothing is recorded.
        """
        added = self._empty
        for block in _blocks(*_taken_in(values, weights)):
            added = added.updated(*block)
        self._count(added)

    def time(self) -> Timer:
        """Return a context manager or decorator that records the elapsed time in seconds."""
        return Timer(self.observe)

    def snapshot(self) -> LogHistogram:
        """Return a new `LogHistogram` of all the observations so far."""
        return self._empty_snapshot + self._read().log

    def _count(self, added: Counts) -> None:
        while not self._try_to_settle(added):
            pass

    def _read(self) -> Counts:
        # Whoever wins against a second try began after the first, and took all that waited then.
        if not self._try_to_settle():
            self._try_to_settle()
        return self._counts

    def _try_to_settle(self, added: Counts | None = None) -> bool:
        """Count what waits, and `added`, unless another caller changes the counts first."""
        before = after = self._counts
        if taken := self._waiting[:]:
            after = after.updated(np.frombuffer(struct.pack(f"{len(taken)}d", *taken)))
        if added is not None:
            after = after.merged(added)
            if isinstance(weight := after.log.total_weight, int) and weight > _MOST_INTEGER_WEIGHT:
                raise OgiveOverflowError("the weights would add up to more than 2**62")
        counted = slice(len(taken))
        with lock_for(self):
            # Nothing here calls or allocates, so no signal, finalizer or fork comes in between.
            if self._counts is not before:
                return False
            self._counts = after
            del self._waiting[counted]
        return True


def checked_bounds(buckets: Any) -> Array:
    """The finite bounds of the classic buckets. The one at infinity is always there."""
    if buckets is None:
        return _DEFAULT_BOUNDS
    given = check_edges(buckets, "buckets")
    exact.check_comparable(FLOAT64, given.dtype, "buckets")
    bounds = given.astype(FLOAT64)
    if not (bounds[:-1] < bounds[1:]).all() or (bounds == -math.inf).any():
        raise OgiveValueError("buckets must rise strictly, and be above minus infinity")
    finite: Array = bounds[bounds < math.inf] + 0.0
    return finite


def _taken_in(values: Any, weights: Any) -> tuple[Source, Source | None]:
    source, weight_source = take_in_update(rounded_if_exotic(take_in(values, "values")), weights)
    if source.dtype.kind == "M":
        raise OgiveTypeError("values must be numbers or durations, not dates")
    return source, weight_source


def as_float(value: Any) -> float:
    if type(value) in _PLAIN_NUMBERS:
        return float(value)
    source, _ = _taken_in(value, None)
    if source.shape:
        raise OgiveTypeError("values must be observed one at a time; observe_many takes an array")
    return float(next(_blocks(source, None))[0][0])


def _blocks(source: Source, weights: Source | None) -> Iterator[tuple[Array, Array | None]]:
    """Floats, with NaN for what is missing, and their weights."""
    for span in source.spans():
        values, present = source.read(*span)
        if source.dtype.kind == "m":
            values = _in_seconds(values)
        elif values.dtype.kind != "f":
            values = values.astype(FLOAT64)
        floats = values if present is None else np.where(present, values, np.nan)
        yield floats, None if weights is None else read_weights(weights, *span)


def _in_seconds(durations: Array) -> Array:
    """NumPy's own division goes through a common unit, which can overflow."""
    unit, count = np.datetime_data(durations.dtype)
    missing = np.isnat(durations)
    if unit not in exact.ATTOSECONDS and not missing.all():
        raise OgiveTypeError(f"{durations.dtype} has no length in seconds")
    tick = count * exact.ATTOSECONDS.get(unit, 1)
    second = exact.ATTOSECONDS["s"]
    common = math.gcd(tick, second)
    seconds = durations.astype(INT64) * float(tick // common) / float(second // common)
    return np.where(missing, np.nan, seconds)
