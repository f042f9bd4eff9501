"""`Regions`: the times of named regions of Python code."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
import warnings
from collections.abc import Callable
from time import perf_counter_ns
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays.dtypes import INT64, Array
from ogive.arrays.edges import check_count
from ogive.arrays.sources import ArraySource
from ogive.distributions.batches import read_batch
from ogive.distributions.locks import lock_for
from ogive.distributions.sketch import QuantileSketch
from ogive.metrics.traces.region_table import QUANTILES, RegionRow, RegionTable, count_buckets
from ogive.metrics.wrapping import wrap

Function = TypeVar("Function", bound=Callable[..., Any])
# A region's name, file and line.
Key = tuple[str, str, int]

_OVERFLOW: Key = ("(other regions)", "", 0)
_SEEN = -1  # the mark for one more region, complete or not; any other mark is a duration
_MOST_MARKS = 4096
# Frames in these files enter a region on behalf of the line that it belongs to.
_GO_BETWEENS = (
    contextlib.ExitStack.enter_context.__code__.co_filename,
    sys._getframe().f_code.co_filename,
)


class Regions:
    """Times named blocks and functions in bounded memory, in any thread or asyncio task.

    Regions are grouped by name and by the source line where they start. A recording period runs
    from `start()` to `stop()`, or through a `with` block on this object. A region that begins or
    ends outside the period is incomplete: it is counted, but is not timed.

    Args:
        start: Start recording at once.
        max_groups: The maximum number of groups. Any further ones share one row, with a warning.

    Examples:
        >>> from ogive.metrics import Regions
        >>> regions = Regions()
        >>> @regions.region("parse")
        ... def parse(line):
        ...     return line.split(",")
        >>> with regions.region("load"):
        ...     rows = [parse("a,b") for _ in range(100)]
        >>> [(row.name, row.count) for row in regions.table()]
        [('load', 1), ('parse', 100)]
    """

    __module__ = "ogive.metrics"

    def __init__(self, *, start: bool = True, max_groups: int = 1000) -> None:
        self._latest = _Period(check_count(max_groups, name="max_groups"))
        self._running = self._latest if start else None

    def region(self, name: str) -> _Region:
        """Return a context manager that times its block, or a decorator that times each call.

        It measures wall-clock time, which includes waiting and the time that a generator spends
        suspended between items.
        """
        if not isinstance(name, str):
            raise OgiveTypeError(f'name must be text, as in region("load"), not {name!r}')
        return _Region(self, name, None)

    def start(self) -> Self:
        """Start a new recording period with an empty table, and return this object."""
        self._running = self._latest = _Period(self._latest.max_groups)
        return self

    def stop(self) -> None:
        """End the recording period. Regions that are still open are counted as incomplete."""
        self._running = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def table(self) -> RegionTable:
        """Return the timings of the latest period. Regions that are open now count as incomplete.

        `p50` and `p99` have an error in rank of at most 0.001. The other figures are exact.
        """
        period = self._latest
        rows = [group.row(key) for key, group in period.groups.copy().items()]
        notes = [period.overflow_note()] if _OVERFLOW in period.groups else []
        return RegionTable(rows, notes)

    def __repr__(self) -> str:
        return repr(self.table())


class _Region:
    __slots__ = ("_began", "_group", "_is_open", "_key", "_name", "_period", "_regions")

    def __init__(self, regions: Regions, name: str, key: Key | None) -> None:
        self._regions = regions
        self._name = name
        self._key = key
        self._is_open = False

    def __enter__(self) -> None:
        if self._is_open:
            raise RuntimeError(
                f"this region is already open; call region({self._name!r}) each time"
            )
        self._is_open = True
        self._period = period = self._regions._running
        if period is None:
            return
        key = self._key
        if key is None:
            frame = sys._getframe(1)
            while frame.f_code.co_filename in _GO_BETWEENS and frame.f_back is not None:
                frame = frame.f_back
            key = self._name, frame.f_code.co_filename, frame.f_lineno
        self._group = group = period.groups.get(key) or period.new_group(key)
        group.marks.append(_SEEN)
        if len(group.marks) >= _MOST_MARKS:
            group.fold()
        self._began = perf_counter_ns()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        period = self._regions._running
        if period is None:
            pass
        elif period is self._period:
            self._group.marks.append(perf_counter_ns() - self._began)
        else:
            key = self._key or (self._name, "", 0)
            (period.groups.get(key) or period.new_group(key)).marks.append(_SEEN)
        self._is_open = False

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        regions = self._regions
        name = self._name
        code = getattr(inspect.unwrap(function), "__code__", None)
        key = (name, code.co_filename, code.co_firstlineno) if code else (name, "", 0)
        wrapped: Function = wrap(function, lambda: _Region(regions, name, key))
        return wrapped


class _Period:
    def __init__(self, max_groups: int) -> None:
        self.max_groups = max_groups
        self.groups: dict[Key, _Group] = {}

    def new_group(self, key: Key) -> _Group:
        if len(self.groups) < self.max_groups:
            return self.groups.setdefault(key, _Group())
        if _OVERFLOW not in self.groups:
            self.groups.setdefault(_OVERFLOW, _Group())
            warnings.warn(self.overflow_note(), RuntimeWarning, stacklevel=3)
        return self.groups[_OVERFLOW]

    def overflow_note(self) -> str:
        return (
            f"Regions have more than {self.max_groups:,} names and places, so the later ones are "
            f"counted together as {_OVERFLOW[0]}; max_groups sets the limit."
        )


class _Sums(NamedTuple):
    seen: int
    total: int
    buckets: Array
    sketch: QuantileSketch

    def updated(self, marks: list[int]) -> _Sums:
        found = np.array(marks, INT64)
        durations = found[found != _SEEN]
        begun = found.size - durations.size
        batch = read_batch(ArraySource(durations), None, 0, durations.size)
        return _Sums(
            self.seen + begun,
            self.total + sum(marks) - _SEEN * begun,
            self.buckets + count_buckets(durations),
            self.sketch.with_batch(batch),  # the caller may hold a lock, and must not take two
        )


class _Group:
    """Appending to a list is atomic, so regions take no lock; the marks are folded in batches."""

    def __init__(self) -> None:
        self.marks: list[int] = []
        self._sums = _Sums(0, 0, count_buckets(np.empty(0, INT64)), QuantileSketch())
        self._folding_in = 0  # a process id, so that a child forked during a fold can still fold

    def fold(self) -> None:
        # A region may run in a finalizer or a signal handler, so this neither waits for the lock
        # nor starts again inside itself.
        lock = lock_for(self)
        if self._folding_in == os.getpid() or not lock.acquire(blocking=False):
            return
        try:
            self._folding_in = os.getpid()
            marks = self.marks[:]
            folded = slice(len(marks))
            # With no call between these two, no signal or fork can find a mark in both places.
            self._sums = self._sums.updated(marks)
            del self.marks[folded]
        finally:
            self._folding_in = 0
            lock.release()

    def row(self, key: Key) -> RegionRow:
        with lock_for(self):
            # With no call between these two, no signal can fold the marks in between.
            sums = self._sums
            marks = self.marks[:]
        seen, total, buckets, sketch = sums.updated(marks)
        name, file, line = key
        group = name, f"{file}:{line}" if file else "", ""
        return RegionRow.of(
            group, seen, total, buckets, sketch.quantile(QUANTILES), sketch.rank_error
        )
