"""`MassDistribution`: a sum of uniform pieces and point masses."""

from __future__ import annotations

import copy
import math
from array import array
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive._support.wording import counted
from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.intake import rounded_if_exotic, take_in, take_in_small
from ogive.arrays.quantiles.fractions import check_fractions
from ogive.distributions.locks import lock_for
from ogive.metrics.traces.pieces import PieceCurve

# Differences and sums of numbers up to this size do not overflow.
LARGEST = 1e300
_BUCKETS = 1024
_EDGES = np.linspace(0, 1, _BUCKETS + 1)


class MassDistribution:
    """A distribution of float64 values, built from uniform pieces and single points.

    Each piece has a weight, called its mass. The object keeps every piece, in 24 bytes, so `cdf`
    and `quantile` are exact apart from the rounding of sums of positive terms, however narrow or
    wide the pieces are. The first query after an `add` takes O(n log n) time, and later queries
    take O(log n).

    Examples:
        >>> from ogive.metrics import MassDistribution
        >>> distribution = MassDistribution().add(0, 10, mass=3).add(20, 20, mass=1)
        >>> distribution.cdf([5, 10, 20]).tolist()
        [0.375, 0.75, 1.0]
    """

    __module__ = "ogive.metrics"

    def __init__(self) -> None:
        self._first = np.empty((3, 0))  # the lefts, rights and masses that it was made from
        self._pieces = array("d")  # the same, for one added piece after another
        self._min = math.inf
        self._max = -math.inf
        self._total = 0.0
        self._curve: PieceCurve | None = None
        self._tracked = 0.0
        # The mass below each bucket's edge, with 1 itself in the last; None until `track`.
        self._summary: Array | None = None

    @property
    def min(self) -> float:
        """The lowest end of any piece that has mass, or NaN if there is none."""
        return self._min if self._total else math.nan

    @property
    def max(self) -> float:
        """The highest end of any piece that has mass, or NaN if there is none."""
        return self._max if self._total else math.nan

    @property
    def total_mass(self) -> float:
        """The sum of the masses."""
        return self._total

    def add(self, left: Any, right: Any, mass: Any) -> Self:
        """Spread `mass` evenly between two ends, given in either order, and return this object.

        Equal ends put the mass on a single point, and a mass of zero does nothing. Each argument is
        a number or an array, and arrays are broadcast. If the call raises, nothing has changed.
        """
        is_plain = {type(left), type(right), type(mass)} <= {int, float}
        if is_plain and abs(left) <= LARGEST and abs(right) <= LARGEST and 0 < mass <= LARGEST:
            low, high = sorted((float(left), float(right)))
            self._append(array("d", (low, high, mass)), low, high, float(mass))
            return self
        pieces = _checked_pieces(left, right, mass)
        if pieces.size:
            low = pieces[:, 0].min()
            high = pieces[:, 1].max()
            total = pieces[:, 2].sum()
            self._append(pieces, float(low), float(high), float(total))
        return self

    def cdf(self, x: Any) -> Any:
        """Return the fraction of the mass at or below `x`, which is a number or an array.

        The result is NaN if the distribution is empty.
        """
        points = as_floats(x, "x")
        curve = self._current_curve()
        if curve is None:
            return np.full(points.shape, np.nan)[()]
        fractions = curve.mass_to(points, inclusive=True) / curve.total
        return np.where(np.isnan(points), np.nan, fractions)[()]

    def quantile(self, q: Any) -> Any:
        """Return the smallest value at which `cdf` reaches `q`, which is a number or an array.

        The result is exactly `min` at 0 and `max` at 1, and is NaN if the distribution is empty.
        """
        fractions = check_fractions(q).astype(FLOAT64)
        curve = self._current_curve()
        if curve is None:
            return np.full(fractions.shape, np.nan)[()]
        # The last piece may be too light to change the total.
        return curve.inverse(np.where(fractions < 1, fractions * curve.total, np.inf))[()]

    def track(self, mass: float) -> Self:
        """Set the mass (not a fraction) that `tracked_bounds` follows, and return this object."""
        wanted = as_floats(mass, "mass")
        if wanted.ndim or not wanted >= 0:
            raise OgiveValueError(f"mass must be one number that is not negative, not {mass}")
        with lock_for(self):
            if self._summary is None:
                curve = self._current_curve()
                self._summary = np.zeros(_EDGES.size) if curve is None else _summary_of(curve)
            self._tracked = float(wanted)
        return self

    def tracked_bounds(self) -> tuple[float, float] | None:
        """Return bounds on the smallest value that has the tracked mass at or below it.

        This takes constant time. The bounds are the edges of one of 1,024 equal buckets between 0
        and 1. For a value outside that range, they are `(min, 0)` or `(1, max)`. The result is None
        if the distribution is empty, or has less mass than is tracked.
        """
        with lock_for(self):
            if self._summary is None:
                raise OgiveValueError("no mass is tracked yet; call track first")
            if not self._total or self._tracked > self._total:
                return None
            bucket = _bucket_of(self._max)
            if self._tracked < self._total:
                reached = int(self._summary.searchsorted(self._tracked)) - 1
                bucket = min(max(reached, _bucket_of(self._min)), bucket)
            low = self._min if bucket < 0 else bucket / _BUCKETS
            return low, self._max if bucket == _BUCKETS else (bucket + 1) / _BUCKETS

    def __copy__(self) -> Self:
        with lock_for(self):
            return copy.deepcopy(self)

    def __repr__(self) -> str:
        count = (self._first.size + len(self._pieces)) // 3
        held = counted(count, "piece")
        if count:
            held += f", mass {self._total:g} from {self._min:g} to {self._max:g}"
        return f"<MassDistribution: {held}>"

    def _append(self, pieces: array[float] | Array, low: float, high: float, mass: float) -> None:
        with lock_for(self):
            _check_total(self._total + mass)
            summary = self._summary
            if summary is not None and isinstance(pieces, array):
                summary = summary + mass * _fractions_below_edges(low, high)
            elif summary is not None:
                summary = summary + _summary_of(PieceCurve(*np.transpose(pieces)))
            self._pieces.frombytes(memoryview(pieces).cast("B"))  # type: ignore[arg-type]
            self._min = min(self._min, low + 0.0)
            self._max = max(self._max, high + 0.0)
            self._total += mass
            self._summary = summary
            self._curve = None

    def _current_curve(self) -> PieceCurve | None:
        with lock_for(self):
            if self._curve is None and self._total:
                rows = self._first
                if self._pieces:
                    # This copies the buffer, which must stay free to grow.
                    rows = np.hstack([rows, np.frombuffer(self._pieces).reshape(-1, 3).T])
                    rows += 0.0  # which turns -0.0 into 0.0
                self._curve = PieceCurve(*rows)
            return self._curve


def mass_along(path: Iterable[tuple[Array, Array]], most: int) -> MassDistribution:
    """The pieces between neighbouring points, from runs of points with the masses between them.

    There are `most` pieces or fewer, and each is written once: fresh memory is much of the cost.
    """
    rows = np.empty((3, most))
    size = 0
    for points, masses in path:
        kept = masses > 0
        starts = points[:-1][kept] + 0.0
        stops = points[1:][kept] + 0.0
        masses = masses[kept]
        rows[:, size : size + masses.size] = (
            np.minimum(starts, stops),
            np.maximum(starts, stops),
            masses,
        )
        size += masses.size
    made = MassDistribution()
    lefts, rights, masses = made._first = rows[:, :size]
    made._min = float(lefts.min(initial=math.inf))
    made._max = float(rights.max(initial=-math.inf))
    made._total = float(masses.sum())
    _check_total(made._total)
    return made


def _check_total(mass: float) -> None:
    if mass > LARGEST:
        raise OgiveOverflowError(f"the masses would add up to more than {LARGEST:g}")


def as_floats(data: Any, name: str) -> Array:
    """Real numbers as float64, in their own shape."""
    values = take_in_small(rounded_if_exotic(take_in(data, name)), name)
    if values.dtype.kind not in "biuf":
        raise OgiveTypeError(f"{name} must hold real numbers, not dtype {values.dtype}")
    return values.astype(FLOAT64, copy=False)


def bounded_floats(data: Any, name: str) -> Array:
    """`as_floats`, of numbers that are finite and leave room for arithmetic."""
    values = as_floats(data, name)
    if values.size and not -LARGEST <= values.min() <= values.max() <= LARGEST:
        wrong = values[~(np.abs(values) <= LARGEST)][0]
        raise OgiveValueError(
            f"{name} must be finite, and at most {LARGEST:g} in size, not {wrong}"
        )
    return values


def _checked_pieces(left: Any, right: Any, mass: Any) -> Array:
    """A row of lower end, upper end and mass for each piece that has any."""
    given = (
        bounded_floats(left, "left"),
        bounded_floats(right, "right"),
        bounded_floats(mass, "mass"),
    )
    try:
        lefts, rights, masses = (part.ravel() for part in np.broadcast_arrays(*given))
    except ValueError:
        shapes = ", ".join(str(part.shape) for part in given)
        raise OgiveValueError(
            f"left, right and mass have shapes that do not match: {shapes}"
        ) from None
    if (lightest := masses.min(initial=math.inf)) < 0:
        raise OgiveValueError(f"mass must not be negative, as {lightest} is")
    pieces = np.stack([np.minimum(lefts, rights), np.maximum(lefts, rights), masses], axis=1)
    return pieces if lightest else pieces[masses > 0]


def _bucket_of(value: float) -> int:
    if not 0 <= value <= 1:
        return -1 if value < 0 else _BUCKETS
    return min(int(value * _BUCKETS), _BUCKETS - 1)


def _fractions_below_edges(low: float, high: float) -> Array:
    if low == high:
        return np.arange(_EDGES.size) > _bucket_of(low)
    return (np.minimum(np.maximum(_EDGES, low), high) - low) / (high - low)


def _summary_of(curve: PieceCurve) -> Array:
    inner = _EDGES[:-1]
    last = _EDGES[-1:]
    return np.append(curve.mass_to(inner, inclusive=False), curve.mass_to(last, inclusive=True))
