"""Updating, merging and querying, as far as every distribution does them alike.

A state is never changed. An update builds a state of its own input, combines it with the current
one, and swaps the result in. So a failure changes nothing, and readers need no lock.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from ogive._support import upward
from ogive._support.errors import OgiveTypeError
from ogive._support.parallel import check_threads, run_in_order
from ogive._support.wording import counted
from ogive.arrays import exact
from ogive.arrays.adapters import is_dask, is_on_device
from ogive.arrays.dtypes import FLOAT64, Array, DType, from_lanes, is_missing, is_supported, is_time
from ogive.arrays.intake import take_in_small
from ogive.arrays.quantiles.fractions import check_fractions
from ogive.arrays.sources import BLOCK, Source
from ogive.distributions.batches import Batch, RemoteBatch, plain_batch, read_batch, take_in_update
from ogive.distributions.locks import lock_for
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, field
from ogive.formats.saved import Saved

Body = TypeVar("Body")


class State(NamedTuple, Generic[Body]):
    totals: Totals
    body: Body | None  # None exactly while there is no finite value


class Curve(Protocol):
    """A read-only cumulative curve, infinities included."""

    @property
    def lane(self) -> DType: ...

    def quantile(self, q: Array) -> Array: ...

    def cdf(self, lanes: Array) -> Array: ...


class BaseDistribution(Saved, Generic[Body]):
    """A subclass says how to summarise a batch, combine two summaries and read the result."""

    # Whether the weights of equal values may be added up before they are summarised.
    _SUMS_SUFFICE: ClassVar[bool] = False
    # Whether `_summarise` needs only a batch's totals and sums, which is all that a GPU gives.
    _COUNTS_ON_DEVICE: ClassVar[bool] = False
    _state: State[Body] = State(Totals(), None)
    _cached_curve: tuple[State[Body], Curve] | None = None

    @abstractmethod
    def _summarise(self, batch: Batch | RemoteBatch) -> Body:
        """The body of a batch that has finite values."""

    @abstractmethod
    def _combine(self, parts: list[tuple[Totals, Body]], totals: Totals) -> Body:
        """The body of one or two parts, in the dtypes of their joint `totals`."""

    @abstractmethod
    def _new_curve(self, state: State[Body]) -> Curve: ...

    @abstractmethod
    def _check_mergeable(self, other: Self) -> None: ...

    @abstractmethod
    def _settings(self) -> Fields: ...

    @abstractmethod
    def _restore_settings(self, fields: Fields) -> None: ...

    @abstractmethod
    def _body_fields(self, body: Body) -> Fields: ...

    @abstractmethod
    def _restore_body(self, fields: Fields, totals: Totals) -> Body: ...

    def _block_size(self) -> int:
        return BLOCK

    @property
    def count(self) -> int:
        """The number of values added, not counting NaNs and values of weight zero."""
        return self._state.totals.taken

    @property
    def nan_count(self) -> int:
        """The number of values that were NaN, NaT, null or masked."""
        return self._state.totals.nan_count

    @property
    def total_weight(self) -> float:
        """The sum of the weights. It is an exact integer unless any weight was a float."""
        return self._state.totals.weight

    @property
    def min(self) -> Any:
        """The exact minimum in the dtype of the values, or NaN if there are no values."""
        return self._state.totals.extreme(highest=False)

    @property
    def max(self) -> Any:
        """The exact maximum in the dtype of the values, or NaN if there are no values."""
        return self._state.totals.extreme(highest=True)

    @property
    def totals(self) -> Totals:
        """A consistent snapshot of the dtype, the counts and the finite minimum and maximum."""
        return self._state.totals

    def update(self, values: Any, weights: Any = None, *, threads: int | None = None) -> Self:
        """Add a scalar or an array of any shape, and return this object.

        `weights` has the shape of `values`, or is one number for them all; each must be finite and
        not negative. If the call raises, nothing has changed. The result does not depend on
        `threads`, which is by default OGIVE_NUM_THREADS, or else every core.
        """
        check_threads(threads)
        if weights is None and (batch := plain_batch(values)) is not None:
            self._absorb(self._state_of(batch))
            return self
        if is_dask(values):
            return self.merge(upward.filled_from_dask(self, values, weights))
        has_kernels = False
        if is_on_device(values):
            excuse = None if self._COUNTS_ON_DEVICE else f"a {self._KIND} has no kernel there"
            call = upward.device_call(values, "values", excuse)
            values = call.values
            weights = call.weights(weights)
            has_kernels = call.excuse is None
            if not has_kernels:
                threads = call.go_through_cpu()
        source, weights = take_in_update(values, weights)
        if has_kernels and source.size:
            self._absorb(self._state_of(upward.device_batch(source, weights)))
            return self
        spans = source.spans(self._block_size())
        if len(spans) == 1:
            self._absorb(self._state_of_span(source, weights, spans[0]))
            return self
        added: State[Body] | None = None

        def take(state: State[Body]) -> None:
            nonlocal added
            added = state if added is None else self._joined(added, state)

        run_in_order(spans, lambda span: self._state_of_span(source, weights, span), take, threads)
        if added is not None:
            self._absorb(added)
        return self

    def merge(self, other: Self) -> Self:
        """Add the values of `other` to this object, and return this object.

        `other` must be of the same class, and is not changed. The class's guarantee still holds
        after any number of merges, in any order.
        """
        if not isinstance(other, BaseDistribution) or other._KIND != self._KIND:
            raise OgiveTypeError(
                f"other must be a {type(self).__name__}, not {type(other).__name__}"
            )
        self._check_mergeable(other)
        self._absorb(other._state)
        return self

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, BaseDistribution):
            return NotImplemented
        return self.__copy__().merge(other)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def of_batch(self, batch: Batch) -> Self:
        """Return a distribution with the same settings that holds only this batch."""
        return self._with_state(self._state_of(batch))

    def converted(self, dtype: DType) -> Self:
        """Return a copy with its values converted to `dtype`, as a merge would convert them."""
        totals, body = self._state
        target = totals.converted(dtype)
        if body is not None:
            body = self._combine([(totals, body)], target)
        return self._with_state(State(target, body))

    def with_nan_count(self, nan_count: int) -> Self:
        """Return a copy whose `nan_count` is the given number."""
        totals, body = state = self._state
        twin = self._with_state(State(totals._replace(nan_count=nan_count), body))
        if self._cached_curve is not None and self._cached_curve[0] is state:
            twin._cached_curve = twin._state, self._cached_curve[1]
        return twin

    def _with_state(self, state: State[Body]) -> Self:
        twin = self.__copy__()
        twin._state = state
        return twin

    def quantile(self, q: Any) -> Any:
        """Estimate the value at the fraction `q`. For example, 0.99 gives the 99th percentile.

        `q` is a number or an array, from 0 to 1. The result is the smallest value at which `cdf`
        reaches `q`, within the class's error bound. It never decreases as `q` grows, and is exactly
        `min` at 0 and `max` at 1. Integers and times keep their dtype. If there are no values, the
        result is NaN.
        """
        state = self._state
        return self._values_at(q, state, lambda flat: self._curve(state).quantile(flat))

    @staticmethod
    def _values_at(q: Any, state: State[Body], find: Callable[[Array], Array]) -> Any:
        """The lanes that `find` gives for each `q`, as values. The extremes are exact."""
        fractions = check_fractions(q)
        flat = fractions.astype(FLOAT64).ravel()
        dtype = state.totals.dtype
        if dtype is None:
            return np.full(fractions.shape, np.nan)[()]
        found = find(flat)
        found = found if dtype.kind == "f" else from_lanes(found, dtype)
        found[flat == 0] = state.totals.extreme(highest=False)
        found[flat == 1] = state.totals.extreme(highest=True)
        return found.reshape(fractions.shape)[()]

    def cdf(self, x: Any) -> Any:
        """Estimate the fraction of the total weight that is at or below `x`.

        `x` is a value or an array, and is compared exactly whatever its dtype. The result is within
        the class's error bound, and never decreases as `x` grows. It is 0 below `min`, and 1 at or
        above `max`. It is NaN where `x` is NaN, or if there are no values.
        """
        points = take_in_small(x, "x")
        mixed = points.dtype.kind == "O" and all(type(x) in (int, float) for x in points.flat)
        if not is_supported(points.dtype) and not mixed:
            raise OgiveTypeError(
                f"x must hold numbers of at most 64 bits or times, not {points.dtype}"
            )
        fractions = np.full(points.shape, np.nan)
        state = self._state
        dtype = state.totals.dtype
        if dtype is not None and points.size:
            exact.check_comparable(dtype, points.dtype, "x")
            curve, known = self._curve(state), ~is_missing(points)
            lanes, _, raised = exact.convert(points[known], dtype if is_time(dtype) else curve.lane)
            if lanes.dtype.kind == "f":
                with np.errstate(over="ignore", under="ignore"):
                    lanes[raised] = np.nextafter(lanes[raised], -np.inf)
                fractions[known] = curve.cdf(lanes)
            else:
                fractions[known] = np.where(raised, 0.0, curve.cdf(lanes))
        return fractions[()]

    def plot(self, ax: Any = None, *, cumulative: bool = False, **style: Any) -> Any:
        """Draw the histogram or the cumulative curve with matplotlib, and return the axes.

        `ax` defaults to the current axes, and `style` is passed to matplotlib. The plot of a sketch
        may leave out the far tails. The label under the axis then gives the fraction left out.
        """
        return upward.plot(self.__copy__(), ax, cumulative, style)

    def _repr_html_(self) -> str:
        return upward.distribution_html(self.__copy__())

    def _state_of_span(
        self, source: Source, weights: Source | None, span: tuple[int, int]
    ) -> State[Body]:
        return self._state_of(read_batch(source, weights, *span, self._SUMS_SUFFICE))

    def _curve(self, state: State[Body]) -> Curve:
        cached = self._cached_curve
        if cached is None or cached[0] is not state:
            cached = self._cached_curve = state, self._new_curve(state)
        return cached[1]

    def _state_of(self, batch: Batch | RemoteBatch) -> State[Body]:
        return State(batch.totals, self._summarise(batch) if batch.totals.has_finite else None)

    def _joined(self, first: State[Body], second: State[Body]) -> State[Body]:
        totals = first.totals.merged(second.totals)
        parts: list[Any] = [first, second]
        if first.body is None or second.body is None:
            parts = [part for part in parts if part.body is not None]
        return State(totals, self._combine(parts, totals) if parts else None)

    def _absorb(self, added: State[Body]) -> None:
        with lock_for(self):
            self._state = self._joined(self._state, added)

    def to_fields(self) -> Fields:
        totals, body = self._state
        return {
            **self._settings(),
            "totals": totals.to_fields(),
            "body": None if body is None else self._body_fields(body),
        }

    def _restore(self, fields: Fields) -> None:
        self._restore_settings(fields)
        totals = Totals.from_fields(field(fields, "totals", dict))
        body = field(fields, "body", dict if totals.has_finite else type(None))
        self._state = State(totals, None if body is None else self._restore_body(body, totals))

    def _repr(self, settings: str, *details: str) -> str:
        totals = self._state.totals
        parts = [counted(totals.taken, "value")]
        if totals.taken:
            parts[0] += f" from {totals.extreme(False)!s} to {totals.extreme(True)!s}"
        if totals.weighted:
            parts.append(f"weight {totals.weight:g}")
        if totals.nan_count:
            parts.append(f"{totals.nan_count:,} NaN")
        return f"<{type(self).__name__}({settings}): {', '.join([*parts, *details])}>"
