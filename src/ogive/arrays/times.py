"""Dates and times from databases, which write `infinity` as the last value that the type holds."""

from __future__ import annotations

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import INT64_MAX, Array, to_lanes
from ogive.arrays.sources import Box, Source

# Arrow and Parquet count days in 32 bits.
_INFINITE_DAY = 2**31 - 1


class FiniteTimes(Source):
    """Datetimes in which `infinity` and `-infinity` are absent."""

    __slots__ = ("_times",)

    def __init__(self, times: Source) -> None:
        self._times = times
        self.dtype = times.dtype
        self.shape = times.shape
        self.size = times.size

    def part(self, box: Box) -> FiniteTimes:
        return FiniteTimes(self._times.part(box))

    def overlaps(self, array: Array) -> bool:
        return self._times.overlaps(array)

    def read(self, start: int, stop: int) -> tuple[Array, Array | None]:
        values, present = self._times.read(start, stop)
        infinite = self._infinite_among(values, present)
        if infinite is None:
            return values, present
        return values, ~infinite if present is None else present & ~infinite

    def infinite(self) -> Array | None:
        """Which of the values are infinite; None if none is."""
        return self._infinite_among(*self._times.read(0, self.size))

    def _infinite_among(self, values: Array, present: Array | None) -> Array | None:
        limit = _INFINITE_DAY if self.dtype == np.dtype("M8[D]") else INT64_MAX
        ticks = to_lanes(values)
        low, high, _ = kernels.extremes(ticks)
        if -limit < low and high < limit:
            return None
        infinite: Array = (ticks == limit) | (ticks == -limit)
        if present is not None:
            infinite &= present
        return infinite if infinite.any() else None


def without_infinite_times(column: Source) -> Source:
    if column.dtype.kind != "M" or len(column.shape) != 1 or isinstance(column, FiniteTimes):
        return column
    return FiniteTimes(column)
