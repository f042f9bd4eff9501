"""`utilization`: the mean of a step function, over every position of a sliding window."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import FLOAT64, INT64, UINT64, Array, DType, is_missing, is_time, to_lanes
from ogive.arrays.exact import ATTOSECONDS
from ogive.arrays.intake import take_in_numbers, take_in_small
from ogive.metrics.traces.mass import MassDistribution, bounded_floats, mass_along
from ogive.metrics.traces.runs import SlidingSums

# Window positions to work on at a time, so that their arrays stay in the cache.
_BLOCK = 1 << 14


def utilization(times: Any, levels: Any, window: Any) -> MassDistribution:
    """Return the distribution of a step function's mean over every position of a sliding window.

    If the level is 1 while a program runs and 0 while it is paused, the result's `min` is the
    fraction of the worst window in which the program ran, known as the minimum mutator utilization.
    The mass at each mean is the time, in the unit of `times`, that the start of the window spends
    there. The function takes at most O(n log n) time.

    Window positions are exact, and no running total is subtracted, so a long trace or a tiny window
    loses no accuracy. With integer times and windows, and levels of 0 and 1, each mean is correctly
    rounded if the window is below `2**53`.

    Args:
        times: Integers, floats, datetimes or durations, in ascending order. They may repeat.
        levels: The function has the value `levels[i]` from `times[i]` to `times[i + 1]`. A level
            for the last time is allowed, and is ignored.
        window: A number in the unit of `times`, or a duration if `times` holds datetimes or
            durations. A window of 0 gives the distribution of the levels themselves. A window at
            least as long as the trace gives the overall mean, with a mass of 1.

    Examples:
        This program pauses from time 4 to 5, and from 6 to 8:

        >>> from ogive.metrics import utilization
        >>> used = utilization([0, 4, 5, 6, 8, 12], [1, 0, 1, 0, 1], window=4)
        >>> used.min, float(used.quantile(0.5))
        (0.25, 0.625)
    """
    given = take_in_small(take_in_numbers(times, "times"), "times")
    offsets, heights = _checked_steps(given, bounded_floats(levels, "levels"))
    length = window_length(window, given.dtype)
    durations = np.diff(offsets).astype(FLOAT64)
    if length == 0:
        return MassDistribution().add(heights, heights, durations)
    span = Fraction(offsets[-1].item()) - Fraction(offsets[0].item())
    if offsets.dtype.kind == "f" and length < span:
        length = Fraction(float(length))
    if length >= span:
        scale = -math.frexp(span)[1]
        mean = (heights * np.ldexp(durations, scale)).sum() / math.ldexp(span, scale)
        mean = mean.clip(heights.min(), heights.max())
        return MassDistribution().add(mean, mean, 1)
    # A piece ends wherever either end of the window meets an edge.
    return mass_along(_slide(offsets, heights, durations, Fraction(length)), 2 * offsets.size)


def window_length(window: Any, dtype: DType) -> Fraction | float:
    """The window, exactly, in the unit of times of this dtype. Only infinity is a float."""
    given = take_in_small(take_in_numbers(window, "window"), "window")
    if given.ndim or given.dtype.kind not in ("m" if is_time(dtype) else "iuf"):
        wanted = "duration, such as np.timedelta64(10, 'ms')" if is_time(dtype) else "number"
        raise OgiveTypeError(
            f"with times of dtype {dtype}, window must be one {wanted}, not {window!r}"
        )
    ticks = to_lanes(given.reshape(1)).item()
    if not ticks >= 0:
        raise OgiveValueError(f"window must be zero or more, not {window}")
    if ticks == math.inf:
        return math.inf
    if not is_time(dtype):
        return Fraction(ticks)
    unit, count = np.datetime_data(given.dtype)
    to_unit, to_count = np.datetime_data(dtype)
    if unit != to_unit and not {unit, to_unit} <= ATTOSECONDS.keys():
        raise OgiveTypeError(f"a window of dtype {given.dtype} has no exact length in {dtype}")
    return Fraction(
        ticks * count * ATTOSECONDS.get(unit, 1), to_count * ATTOSECONDS.get(to_unit, 1)
    )


def covered_steps(
    period: tuple[int, int], busy: tuple[Array, Array] | None, paused: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Times and levels: 1 inside some busy interval and no paused one, and otherwise 0.

    Intervals are starts and ends, which may overlap. Without `busy`, the whole period is.
    """
    busy = (np.array(period[:1]), np.array(period[1:])) if busy is None else busy
    times = np.sort(np.concatenate([period, *busy, *paused], dtype=INT64).clip(*period))

    def inside(starts: Array, ends: Array) -> Array:
        begun, ended = (
            np.sort(marks).searchsorted(times[:-1], "right") for marks in (starts, ends)
        )
        return begun > ended

    return times, inside(*busy) & ~inside(*paused)


def _checked_steps(times: Array, levels: Array) -> tuple[Array, Array]:
    """Steps that last, each at a new level. Integer times become uint64 offsets from the first."""
    if times.ndim != 1 or times.size < 2:
        raise OgiveValueError(
            f"times must be a sequence of two or more, not of shape {times.shape}"
        )
    if levels.shape not in ((times.size - 1,), times.shape):
        raise OgiveValueError(
            f"levels must have one entry for each of the {times.size - 1:,} steps, "
            f"not the shape {levels.shape}"
        )
    if is_missing(times).any():
        raise OgiveValueError(f"times[{is_missing(times).argmax()}] is NaN or missing")
    if (falls := times[1:] < times[:-1]).any():
        at = falls.argmax() + 1
        raise OgiveValueError(
            f"times must ascend, but times[{at}] is {times[at]}, after {times[at - 1]}"
        )
    if times[0] == times[-1]:
        raise OgiveValueError(f"times must span some time, but all are {times[0]}")
    if times.dtype.kind == "f":
        offsets = bounded_floats(times, "times")
    else:
        offsets = to_lanes(times).astype(UINT64)
        offsets -= offsets[0]
    offsets, levels = _only(offsets, levels[: times.size - 1], offsets[1:] > offsets[:-1])
    return _only(offsets, levels, np.append(True, levels[1:] != levels[:-1]))


def _only(times: Array, levels: Array, kept: Array) -> tuple[Array, Array]:
    """Some of the steps, each of which then lasts until the next."""
    return (times, levels) if kept.all() else (times[np.append(kept, True)], levels[kept])


def _window_ends(times: Array, length: Fraction) -> tuple[Array, Array, Array]:
    """Where a window that starts at each time ends, exactly: a time, plus a float of under a tick.

    The last array counts the times at or before each end, for the windows that fit in the trace.
    """
    if times.dtype.kind == "f":
        width = float(length)
        ends = times + width
        added = ends - times
        rests = (times - (ends - added)) + (width - added)  # Knuth's two-sum
        fitting = np.count_nonzero((ends < times[-1]) | ((ends == times[-1]) & (rests <= 0)))
        floors = np.where(rests < 0, np.nextafter(ends, -np.inf), ends)
    else:
        # An end past the trace may wrap round. Only differences from it are used, which wrap back.
        floors = ends = times + np.uint64(math.floor(length))
        rests = np.full(times.size, min(float(length % 1), math.nextafter(1, 0)))
        fitting = np.count_nonzero(times <= times[-1] - np.uint64(math.ceil(length)))
    return ends, rests, times.searchsorted(floors[:fitting], "right")


def _slide(
    times: Array, levels: Array, durations: Array, length: Fraction
) -> Iterator[tuple[Array, Array]]:
    """In blocks: the mean wherever an end of the window meets an edge, and the times between."""
    ends, rests, passed = _window_ends(times, length)
    # Merge the positions where the window's start is on an edge with those where its end is.
    start_on_edge = np.zeros(passed.size + times.size - passed[0], bool)
    start_on_edge[np.arange(passed.size) + passed - passed[0]] = True
    width = float(length)
    limits = (levels.min(), levels.max())
    padded = np.append(levels, 0)
    scale = -math.frexp(width)[1]  # a power of two, so that areas neither overflow nor round

    def areas(heights: Array, widths: Array) -> Array:
        with np.errstate(under="ignore"):
            scaled: Array = heights * np.ldexp(np.minimum(widths, width), scale)
        return scaled

    whole_steps = SlidingSums(areas(levels, durations))
    started = 0
    for at in range(0, start_on_edge.size - 1, _BLOCK):
        on_edge = start_on_edge[at : at + _BLOCK + 1]  # neighbouring blocks share a position
        # The window holds the head of step `first`, whole steps, and the tail of step `last`.
        first = started - 1 + on_edge.cumsum()
        last = passed[0] - 1 + np.arange(at, at + first.size) - first
        started = first[-2] + 1
        end = np.where(on_edge, ends[first], times[last])
        rest = np.where(on_edge, rests[first], 0)
        head = (ends[first + 1] - end) + (rests[first + 1] - rest)
        tail = (end - times[last]) + rest
        area = areas(levels[first], head) + whole_steps.over(first + 1, last - 1)
        means = ((area + areas(padded[last], tail)) / math.ldexp(width, scale)).clip(*limits)
        # Inside one step the mean is its level, which multiplying and dividing might round.
        opening = np.where(head == 0, first + 1, first)
        closing = np.where(tail == 0, last - 1, last)
        means = np.where(closing <= opening, padded[opening], means)
        yield means, np.diff(end) + np.diff(rest)
