"""The exact figures that every distribution keeps, whatever else it holds."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveOverflowError, OgiveTypeError
from ogive.arrays import exact
from ogive.arrays.dtypes import (
    EXACT_IN_FLOAT64,
    FLOAT64,
    INT64,
    INT64_MAX,
    UINT64,
    Array,
    DType,
    Number,
    as_array,
    from_lanes,
    is_time,
    lane_dtype,
    to_lanes,
)
from ogive.formats.container import Fields, array_field, dtype_name, field, parse_dtype, require


class Infinite(NamedTuple):
    """The values at one of the two infinities."""

    number: int = 0
    weight: Number = 0
    squares: float = 0.0

    def merged(self, other: Infinite) -> Infinite:
        if not other.number:
            return self
        return Infinite(
            self.number + other.number, self.weight + other.weight, self.squares + other.squares
        )


NO_INFINITE = Infinite()


class Totals(NamedTuple):
    """Counts and extremes. Infinities are held here alone, so the rest sees finite values."""

    dtype: DType | None = None  # None until a value is taken in
    taken: int = 0
    nan_count: int = 0
    weight: Number = 0  # an exact integer until a float weight arrives
    weighted: bool = False
    low: Number = math.inf  # the finite extremes; low > high while there are none
    high: Number = -math.inf
    minus: Infinite = NO_INFINITE
    plus: Infinite = NO_INFINITE

    @property
    def has_finite(self) -> bool:
        return self.low <= self.high

    @property
    def infinities(self) -> int:
        return self.minus.number + self.plus.number

    @property
    def sum_dtype(self) -> DType:
        return FLOAT64 if isinstance(self.weight, float) else INT64

    def extreme(self, highest: bool) -> Any:
        """The least or greatest value, in the values' dtype; NaN if there is none."""
        if self.dtype is None:
            return np.float64(np.nan)
        if highest:
            value = math.inf if self.plus.number else self.high
        else:
            value = -math.inf if self.minus.number else self.low
        return as_array([value], self.dtype)[0]

    def merged(self, other: Totals) -> Totals:
        """The totals of both. Raises if their types cannot mix exactly, or a total overflows."""
        this = self
        dtype = self.dtype
        if dtype is None:
            dtype = other.dtype
        elif other.dtype is not None and other.dtype != dtype:
            dtype = _common_dtype(self, other)
            this = self.converted(dtype)
            other = other.converted(dtype)
        return Totals(
            dtype,
            this.taken + other.taken,
            this.nan_count + other.nan_count,
            this.weight + other.weight,
            this.weighted or other.weighted,
            other.low if other.low < this.low else this.low,
            other.high if other.high > this.high else this.high,
            this.minus.merged(other.minus),
            this.plus.merged(other.plus),
        ).checked()

    def checked(self) -> Totals:
        if self.taken > INT64_MAX or self.nan_count > INT64_MAX:
            raise OgiveOverflowError("the number of values would be more than int64 holds")
        # Half the range is left free for sums that round differently.
        if self.weight > (2.0**1023 if isinstance(self.weight, float) else INT64_MAX):
            raise OgiveOverflowError(
                f"the weights would add up to more than {self.sum_dtype} holds"
            )
        return self

    def converted(self, dtype: DType) -> Totals:
        if self.dtype is None or self.dtype == dtype:
            return self
        if not self.has_finite:
            return self._replace(dtype=dtype)
        ends = to_lanes(as_array([self.low, self.high], self.dtype))
        low, high = convert_lanes(ends, self.dtype, dtype).tolist()
        return self._replace(dtype=dtype, low=low, high=high)

    def to_fields(self) -> Fields:
        ends = [self.low, self.high] if self.has_finite else []
        return {
            "dtype": None if self.dtype is None else dtype_name(self.dtype),
            "count": self.taken,
            "nan_count": self.nan_count,
            "weighted": self.weighted,
            "extremes": np.array(ends, lane_dtype(self.dtype or FLOAT64)),
            "weights": np.array([self.weight, self.minus.weight, self.plus.weight], self.sum_dtype),
            "infinite_counts": np.array([self.minus.number, self.plus.number], INT64),
            "infinite_squares": np.array([self.minus.squares, self.plus.squares], FLOAT64),
        }

    @staticmethod
    def from_fields(fields: Fields) -> Totals:
        name = field(fields, "dtype", str, type(None))
        dtype = None if name is None else parse_dtype(name)
        taken = field(fields, "count", int)
        nan_count = field(fields, "nan_count", int)
        weights = array_field(fields, "weights", (INT64, FLOAT64), 3)
        numbers = array_field(fields, "infinite_counts", (INT64,), 2).tolist()
        squares = array_field(fields, "infinite_squares", (FLOAT64,), 2).tolist()
        ends = array_field(fields, "extremes", (lane_dtype(dtype or FLOAT64),))
        require(all(0 <= n <= INT64_MAX for n in (taken, nan_count, *numbers)), "a count is wrong")
        require(
            np.isfinite(weights).all()
            and (weights >= 0).all()
            and (weights > 0).tolist() == [n > 0 for n in (taken, *numbers)],
            "the weights disagree with the counts",
        )
        require(sum(numbers) <= taken and (dtype is None) == (not taken), "the counts disagree")
        require(ends.size == (2 if taken > sum(numbers) else 0), "the extremes are missing")
        require(not sum(numbers) or ends.dtype.kind == "f", "integers cannot be infinite")
        if dtype is not None and ends.size:
            typed = from_lanes(ends, dtype)
            fits = np.isfinite(typed).all() and (to_lanes(typed) == ends).all()
            require(fits and ends[0] <= ends[1], "the extremes are wrong")
        low, high = ends.tolist() or (math.inf, -math.inf)
        weight, *infinite = weights.tolist()
        minus, plus = map(Infinite, numbers, infinite, squares)
        weighted = field(fields, "weighted", bool)
        return Totals(dtype, taken, nan_count, weight, weighted, low, high, minus, plus)


def convert_lanes(lanes: Array, dtype: DType, target: DType) -> Array:
    """Lanes of `dtype` as lanes of `target`, which `Totals.merged` chose to hold them."""
    if dtype == target:
        return lanes
    if not is_time(target):
        return lanes.astype(lane_dtype(target))
    converted, lowered, raised = exact.convert(from_lanes(lanes, dtype), target)
    if lowered.any() or raised.any():
        raise OgiveTypeError(f"values of dtype {dtype} cannot all be converted exactly to {target}")
    return converted


def _common_dtype(first: Totals, second: Totals) -> DType:
    a = first.dtype
    b = second.dtype
    assert a is not None and b is not None
    refusal = f"values of dtype {b} cannot be mixed with values of dtype {a}"
    if (is_time(a) or is_time(b)) and a.kind != b.kind:
        raise OgiveTypeError(refusal)
    if (a.kind == "f") != (b.kind == "f"):
        integers = second if a.kind == "f" else first
        if max(-integers.low, integers.high) > EXACT_IN_FLOAT64:
            raise OgiveTypeError(f"{refusal}: float64 does not hold every integer beyond 2**53")
        return FLOAT64
    try:
        common: DType = np.promote_types(a, b)
    except (TypeError, OverflowError) as error:
        raise OgiveTypeError(f"{refusal}: they have no common unit") from error
    if common.kind != "f" or a.kind == "f":
        return common
    if max(first.high, second.high) <= INT64_MAX:
        return INT64
    if min(first.low, second.low) >= 0:
        return UINT64
    raise OgiveTypeError(f"{refusal}: no integer type holds them all")
