"""Chooses the edges of `ogive hist`: times, runs of integers, or decimals in an object array."""

from __future__ import annotations

import contextlib
import datetime
import math
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array, DType, is_time
from ogive.arrays.edges import check_count, collapsed
from ogive.arrays.histogram import histogram_bin_edges
from ogive.distributions.totals import Totals
from ogive.readers.parts import TEXT
from ogive.tables import decimal_bins
from ogive.tables.column import Column
from ogive.tables.decimal_bins import as_decimal, plain_edge

DEFAULT_BINS = 24
MOST_BINS = 10_000
# Edges are short for a first look, and closer to equal for bins that the user has specified.
_DEFAULT_DIGITS = 4
_SPECIFIED_DIGITS = 7


class Binning(NamedTuple):
    bins: int | None
    range: str | None  # as the user wrote it
    log: bool

    @property
    def is_specified(self) -> bool:
        return self.bins is not None or bool(self.range)


def totals_of(column: Column) -> Totals:
    sketch = column.sketch
    return Totals() if sketch is None else sketch.totals


def choose_edges(column: Column, binning: Binning, stored: DType | None = None) -> Array:
    """Empty if there is nothing to put in bins. `stored` is the file's dtype, if it is narrower."""
    if binning.bins is not None and check_count(binning.bins, name="--bins") > MOST_BINS:
        raise OgiveValueError(f"--bins is {binning.bins:,}, and the limit is {MOST_BINS:,}")
    if (binning.log and column.type not in ("integer", "float")) or (
        binning.range and column.type == TEXT
    ):
        raise OgiveValueError(
            f"column {column.name!r} is {column.type}, and so has no such scale or range"
        )
    totals = totals_of(column)
    if not totals.has_finite:
        return np.empty(0)
    assert totals.dtype is not None
    if is_time(totals.dtype):
        return _time_edges(column, binning, totals.dtype)
    if totals.dtype.kind != "f" and not binning.is_specified and not binning.log:
        # Bins that each hold equally many integers.
        width = -(-(int(totals.high) - int(totals.low) + 1) // DEFAULT_BINS)
        steps = range(int(totals.low), int(totals.high) + width + 1, width)
        with contextlib.suppress(OverflowError):
            return np.array(steps, np.int64)
    return np.array(_decimal_edges(column, binning, stored or totals.dtype), object)


def _time_edges(column: Column, binning: Binning, dtype: DType) -> Array:
    totals = totals_of(column)
    bins = binning.bins or DEFAULT_BINS
    if not binning.is_specified:
        bins = min(bins, int(totals.high - totals.low) + 1)
    extremes = np.array([totals.low, totals.high]).astype(dtype)
    ends = _parse_range(column, binning.range) if binning.range else None
    return np.asarray(histogram_bin_edges(extremes, bins, ends))


def _decimal_edges(column: Column, binning: Binning, dtype: DType) -> list[Decimal]:
    low, high = _outer_edges(column, binning, dtype)
    bins = binning.bins or DEFAULT_BINS
    rounded = decimal_bins.rounded_edges(
        low,
        high,
        bins,
        digits=_SPECIFIED_DIGITS if binning.is_specified else _DEFAULT_DIGITS,
        log=binning.log,
        keep_ends=bool(binning.range),
    )
    # JSON has no more digits than Python's numbers, and must give the same edges as the text.
    edges = [as_decimal(plain_edge(edge, integers=dtype.kind != "f")) for edge in rounded]
    if decimal_bins.is_increasing(edges):
        return edges
    if binning.is_specified:
        raise collapsed(f"{low:g}", f"{high:g}", bins, dtype)
    # Too narrow a range to cut. A single value gets the next one towards zero.
    return sorted([low, high if high > low else as_decimal(math.nextafter(high, 0))])


def _outer_edges(column: Column, binning: Binning, dtype: DType) -> tuple[Decimal, Decimal]:
    if binning.range:
        low, high = _parse_range(column, binning.range)
    else:
        low = dtype.type(totals_of(column).low)
        high = dtype.type(totals_of(column).high)
    if binning.log and (high <= 0 or (binning.range and low <= 0)):
        raise OgiveValueError("--log needs values above zero, and a range that is")
    if binning.log and low <= 0:
        assert column.sketch is not None
        known, _ = column.sketch.entries()
        low = dtype.type(known[known > 0][0])
    return as_decimal(low), as_decimal(high)


def _parse_range(column: Column, text: str) -> tuple[Any, Any]:
    def end(word: str) -> Any:
        if column.type == "datetime":
            found = datetime.datetime.fromisoformat(word)
            return np.datetime64(
                found.replace(tzinfo=None) - (found.utcoffset() or datetime.timedelta())
            )
        if column.type == "duration":
            return np.timedelta64(round(float(word) * 1e9), "ns")
        return int(word) if word.lstrip("+-").isdecimal() else float(word)

    with contextlib.suppress(ValueError, OverflowError):
        low, high = (
            end(word.strip()) for word in (text.split(",") if "," in text else text.split(":"))
        )
        if low < high and (column.type in ("datetime", "duration") or math.isfinite(high - low)):
            return low, high
    example = "2024-01-01,2024-07-01" if column.type == "datetime" else "0,100"
    raise OgiveValueError(f"--range takes a low and a higher end, such as {example}, not {text!r}")
