"""The summary of one column."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import (
    EXACT_IN_FLOAT64,
    FLOAT64,
    INT64,
    NOT_A_TIME,
    DType,
    as_array,
    is_time,
)
from ogive.arrays.edges import check_count
from ogive.distributions.base import State
from ogive.distributions.batches import Batch
from ogive.distributions.dynamic import DynamicHistogram
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, array_field, field, require
from ogive.tables.moments import Moments

if TYPE_CHECKING:
    from ogive.tables.frequent import Frequent

HISTOGRAM_BINS = 128
TYPE_OF_KIND = {
    "b": "boolean",
    "i": "integer",
    "u": "integer",
    "f": "float",
    "M": "datetime",
    "m": "duration",
}
TEXT = "text"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Numbers:
    """What is known of a column's numbers. Never changed once made."""

    sketch: QuantileSketch
    histogram: DynamicHistogram
    moments: Moments
    exact_histogram: bool = True

    @staticmethod
    def of(batch: Batch, epsilon: float) -> Numbers:
        sketch, histogram = QuantileSketch(epsilon), DynamicHistogram(HISTOGRAM_BINS)
        sketch._state, histogram._state = sketch._state_of(batch), histogram._state_of(batch)
        return Numbers(sketch, histogram, Moments.of(batch))

    @property
    def totals(self) -> Totals:
        return self.sketch._state.totals

    def merged(self, other: Numbers) -> Numbers:
        sides = (self, other)
        try:
            sketch = self.sketch + other.sketch
        except TypeError:
            if any(side.totals.dtype is not None and is_time(side.totals.dtype) for side in sides):
                raise
            # Integers too large to mix exactly: the column is one of floats, as a parser reads it.
            sketch = self.sketch.rounded_to_float() + other.sketch.rounded_to_float()
        dtype = sketch._state.totals.dtype
        moments = self._moments_in(dtype).merged(other._moments_in(dtype))
        try:
            histogram = self.histogram + other.histogram
        except TypeError:
            return Numbers(sketch, _histogram_from(sketch), moments, not sketch.rank_error)
        return Numbers(sketch, histogram, moments, self.exact_histogram and other.exact_histogram)

    def as_floats(self) -> Numbers:
        """Integers as float64. The histogram stays exact unless they are rounded."""
        sketch = self.sketch.rounded_to_float()
        totals, body = self.histogram._state
        if max(-totals.low, totals.high) > EXACT_IN_FLOAT64:
            return Numbers(sketch, _histogram_from(sketch), self.moments, not sketch.rank_error)
        histogram = DynamicHistogram(HISTOGRAM_BINS)
        floats = totals.converted(FLOAT64)
        cells = None if body is None else histogram._combine([(totals, body)], floats)
        histogram._state = State(floats, cells)
        return Numbers(sketch, histogram, self.moments, self.exact_histogram)

    def _moments_in(self, dtype: DType | None) -> Moments:
        own = self.totals.dtype
        if own is None or dtype is None or own == dtype or not is_time(own):
            return self.moments
        tick = np.array(1, _durations(own)).astype(_durations(dtype))
        return self.moments.scaled(Fraction(int(tick.astype(INT64))))


def _durations(times: DType) -> DType:
    return np.dtype(times.str.replace("M8", "m8"))


def _histogram_from(sketch: QuantileSketch) -> DynamicHistogram:
    """A histogram within the sketch's rank error, for when two cannot be merged exactly."""
    return DynamicHistogram(HISTOGRAM_BINS).update(*sketch.entries())


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Column:
    """One column of a `Description`. Figures that it has no numbers for are NaN.

    Attributes:
        name: The column's name.
        type: "integer", "float", "boolean", "datetime", "duration" or "text".
        count: How many values are present, infinities included, with weight above zero.
        missing: How many are null, NaN or NaT.
        strays: How many cells were left out: text of another type, and infinite dates.
    """

    name: str
    type: str
    count: int
    missing: int
    _numbers: Numbers | None = None
    # For a text column that holds numbers or times too, an example of what is not one.
    _stray: str | None = None
    _frequent: Frequent | None = None
    strays: int = 0

    def frequent(self, most: int = 10) -> list[tuple[str, int | float]]:
        """A text column's commonest values, with counts that are at most `frequent_error` too low.

        With weights, a count is the weight of those rows.
        """
        return [] if self._frequent is None else self._frequent.top(check_count(most, name="most"))

    @property
    def frequent_error(self) -> float:
        """0 if the counts of `frequent` are exact, as they are for up to 4,096 distinct values."""
        return math.nan if self._frequent is None else self._frequent.error

    def _as_text(self) -> Column:
        if self._numbers is None:
            return self
        from ogive.tables.frequent import Frequent

        unknown = Frequent.unknown(self._numbers.totals.weight + self.strays)
        return Column(self.name, TEXT, self.count + self.strays, self.missing, None, None, unknown)

    @property
    def infinities(self) -> int:
        """How many of the values are infinite."""
        totals = self._totals
        return totals.minus.number + totals.plus.number

    @property
    def min(self) -> Any:
        """The exact least value."""
        return self._totals.extreme(highest=False)

    @property
    def max(self) -> Any:
        """The exact greatest value."""
        return self._totals.extreme(highest=True)

    @property
    def mean(self) -> Any:
        """The weighted mean of the finite values. For times, it is rounded to their unit."""
        totals = self._totals
        if self._numbers is None or totals.dtype is None or not totals.has_finite:
            return math.nan
        mean = min(max(self._numbers.moments.mean, totals.low), totals.high)
        return as_array([round(mean)], totals.dtype)[0] if is_time(totals.dtype) else float(mean)

    @property
    def std(self) -> Any:
        """The sample standard deviation of the finite values; for times, a duration.

        Weights count as repeats. If they average less than 1 they cannot be that, and the size of
        the sample is the number of values.
        """
        totals = self._totals
        if self._numbers is None or totals.dtype is None:
            return math.nan
        moments = self._numbers.moments
        size = max(self.count - self.infinities, moments.weight)
        if size <= 1:
            return math.nan
        std = moments.spread * math.sqrt(size / (size - 1))
        if not is_time(totals.dtype):
            return std
        return as_array([round(std) if std < 2.0**63 else NOT_A_TIME], _durations(totals.dtype))[0]

    @property
    def rank_error(self) -> float:
        """The certified bound on the quantiles' error in rank; 0 means exact."""
        return math.nan if self._numbers is None else self._numbers.sketch.rank_error

    @property
    def sketch(self) -> QuantileSketch | None:
        """A copy of the column's sketch; None for text."""
        return None if self._numbers is None else self._numbers.sketch.__copy__()

    @property
    def histogram(self) -> DynamicHistogram | None:
        """A copy of the column's histogram; None for text."""
        return None if self._numbers is None else self._numbers.histogram.__copy__()

    def quantile(self, q: Any) -> Any:
        """Values that occurred, within `rank_error` and `min(q, 1 - q) / 10` of the ranks `q`."""
        return self._sketch.quantile(q)

    def quantile_bounds(self, q: Any) -> tuple[Any, Any]:
        """Two values that certainly enclose each true quantile; see `QuantileSketch`."""
        return self._sketch.quantile_bounds(q)

    def figures(self, quantiles: Sequence[float], most: int = 10) -> dict[str, Any]:
        """Every figure under its key in the JSON, with values in their own dtypes."""
        figures: dict[str, Any] = {
            "name": self.name,
            "type": self.type,
            "count": self.count,
            "missing": self.missing,
        }
        if self.strays:
            figures["strays"] = self.strays
        if self._frequent is not None:
            from ogive.tables.frequent import whole

            figures["frequent"] = {
                "values": [{"value": text, "count": count} for text, count in self.frequent(most)],
                "exact": not self.frequent_error,
                "error": whole(self.frequent_error),
            }
        numbers = self._numbers
        if numbers is None:
            return figures
        counts, edges = numbers.histogram.to_numpy()
        if not numbers.totals.has_finite:
            counts, edges = counts[:0], edges[:0]
        keys = [np.format_float_positional(q, trim="-") for q in quantiles]
        lower, upper = self.quantile_bounds(quantiles)
        return figures | {
            "infinities": self.infinities,
            "total_weight": numbers.totals.weight,
            **{name: getattr(self, name) for name in ("min", "max", "mean", "std")},
            "rank_error": self.rank_error,
            "quantiles": dict(zip(keys, self.quantile(quantiles), strict=True)),
            "quantile_bounds": {
                key: [low, high] for key, low, high in zip(keys, lower, upper, strict=True)
            },
            "histogram": {"edges": edges, "counts": counts, "exact": numbers.exact_histogram},
        }

    @property
    def total_weight(self) -> float:
        """The weight of the values that are counted; without weights, their number."""
        if self._frequent is not None:
            return self._frequent.total
        return self.count if self._numbers is None else self._totals.weight

    def __repr__(self) -> str:
        span = f" from {self.min!s} to {self.max!s}" if self._totals.taken else ""
        return (
            f"<Column {self.name!r}: {self.type}, {self.count:,} values{span}, "
            f"{self.missing:,} missing>"
        )

    @property
    def _sketch(self) -> QuantileSketch:
        return QuantileSketch() if self._numbers is None else self._numbers.sketch

    @property
    def _totals(self) -> Totals:
        return Totals() if self._numbers is None else self._numbers.totals


def merge_columns(first: Column, second: Column) -> Column:
    """Both parts of a column. A part without values says nothing about the type."""
    count, missing = first.count + second.count, first.missing + second.missing
    strays = first.strays + second.strays
    if not first.count or not second.count:
        kept = first if first.count or (not second.count and second.type == "float") else second
        return dataclasses.replace(kept, missing=missing, strays=strays)
    types = {first.type, second.type}
    mixable = len(types) == 1 or types == {"integer", "float"}
    if first._numbers is None or second._numbers is None or not mixable:
        stray = first._stray or second._stray
        if stray is None and len(types) > 1:
            stray = f"both {first.type} and {second.type} values"
        ours, theirs = first._as_text()._frequent, second._as_text()._frequent
        frequent = None if ours is None or theirs is None else ours.merged(theirs)
        return Column(first.name, TEXT, count + strays, missing, None, stray, frequent)
    try:
        numbers = first._numbers.merged(second._numbers)
    except (TypeError, OverflowError) as error:
        raise OgiveValueError(f"column {first.name!r}: {error}") from error
    assert numbers.totals.dtype is not None
    return Column(
        first.name, TYPE_OF_KIND[numbers.totals.dtype.kind], count, missing, numbers, strays=strays
    )


def column_fields(column: Column) -> Fields:
    fields: Fields = {
        "name": column.name,
        "type": column.type,
        "count": column.count,
        "missing": column.missing,
        "stray": column._stray,
        "strays": column.strays,
        "frequent": column._frequent and column._frequent.fields(),
    }
    if (numbers := column._numbers) is not None:
        weight, origin, offset, spread = numbers.moments
        fields["sketch"] = numbers.sketch.to_fields()
        fields["histogram"] = numbers.histogram.to_fields()
        fields["exact_histogram"] = numbers.exact_histogram
        fields["origin"] = origin
        fields["moments"] = np.array([weight, offset, spread])
    return fields


def column_from_fields(fields: Fields, epsilon: float) -> Column:
    name, kind = field(fields, "name", str), field(fields, "type", str)
    count, missing = field(fields, "count", int), field(fields, "missing", int)
    fields = {"strays": 0, "frequent": None} | fields  # as in format 1
    strays, frequent = field(fields, "strays", int), None
    require(all(0 <= number < 2**63 for number in (count, missing, strays)), "a count is wrong")
    if kind == TEXT:
        if fields["frequent"] is not None:
            from ogive.tables.frequent import Frequent

            frequent = Frequent.from_fields(fields["frequent"])
        stray = field(fields, "stray", str, type(None))
        return Column(name, kind, count, missing, None, stray, frequent, strays)
    weight, offset, spread = array_field(fields, "moments", (FLOAT64,), 3).tolist()
    origin = field(fields, "origin", int, float)
    numbers = Numbers(
        QuantileSketch.from_fields(field(fields, "sketch", dict)),
        DynamicHistogram.from_fields(field(fields, "histogram", dict)),
        Moments(weight, origin, offset, spread),
        field(fields, "exact_histogram", bool),
    )
    dtype = numbers.totals.dtype
    require(
        kind in TYPE_OF_KIND.values()
        and (dtype is None or TYPE_OF_KIND[dtype.kind] == kind)
        and numbers.histogram._state.totals.dtype == dtype
        and numbers.sketch.count == count
        and numbers.sketch.epsilon == epsilon,
        "a column disagrees with its sketch",
    )
    require(
        (abs(origin) <= 2**64 if isinstance(origin, int) else math.isfinite(origin))
        and all(map(math.isfinite, (weight, offset, spread)))
        and spread >= 0
        and (weight > 0 if numbers.totals.has_finite else weight == 0),
        "a column's moments are wrong",
    )
    return Column(name, kind, count, missing, numbers, strays=strays)
