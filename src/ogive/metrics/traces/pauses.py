"""`GCRecorder`: how much of any window Python's garbage collector leaves to the program."""

from __future__ import annotations

import gc
import operator
import sys
import warnings
from array import array
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice, repeat
from time import perf_counter_ns
from typing import Any, Self

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.wording import counted
from ogive.arrays.dtypes import FLOAT64, INT64, INT64_MAX, Array
from ogive.arrays.edges import check_count
from ogive.arrays.intake import take_in_numbers
from ogive.metrics.traces.mass import MassDistribution
from ogive.metrics.traces.windows import covered_steps, utilization, window_length

_NANOSECONDS = np.dtype("m8[ns]")


class GCRecorder:
    """Records the pauses of Python's garbage collector.

    It records in a `with` block, or from `start()` to `stop()`. Any thread can read it while it
    runs. Its callback takes no lock, and does not interfere with Ctrl-C or other signals.

    Args:
        max_pauses: The number of pauses to keep, at 16 bytes each. Recording ends when one more
            pause begins. Later pauses are only counted, in `missed`, and `utilization` then warns.

    Examples:
        >>> import gc
        >>> from ogive.metrics import GCRecorder
        >>> with GCRecorder() as recorder:
        ...     _ = gc.collect()
        >>> longest = recorder.pauses.max()
        >>> recorder.utilization(window=longest / 2).min  # this window fits inside a pause
        0.0
    """

    __module__ = "ogive.metrics"

    def __init__(self, max_pauses: int = 1_000_000) -> None:
        self._max_pauses = check_count(max_pauses, name="max_pauses")
        self._record: _Record | None = None

    def start(self) -> Self:
        """Discard any earlier recording, start a new one, and return this object."""
        self.stop()
        self._record = _Record(self._max_pauses)
        return self

    def stop(self) -> None:
        """Stop recording. This does nothing if the recorder is not running."""
        if self._record is not None:
            self._record.finish()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pauses(self) -> Array:
        """The length of each recorded pause, in seconds."""
        if self._record is None:
            return np.empty(0)
        _, (starts, ends) = self._record.so_far()
        seconds: Array = (ends - starts) / 1e9
        return seconds

    @property
    def missed(self) -> int:
        """The number of pauses that were not recorded because `max_pauses` had been reached."""
        return 0 if self._record is None else self._record.missed

    def utilization(self, window: Any) -> MassDistribution:
        """Return the distribution of the fraction of a sliding window that is not spent in pauses.

        `window` is a number of seconds or a duration. The result's `min` is the fraction in the
        worst window, known as the minimum mutator utilization. Its masses are in nanoseconds.
        """
        if self._record is None:
            raise OgiveValueError("nothing has been recorded; call start first")
        length = _nanoseconds(window)
        period, paused = self._record.so_far()
        if missed := self.missed:
            warnings.warn(
                f"the record ends after {(period[1] - period[0]) / 1e9:.3g} s, at max_pauses="
                f"{self._max_pauses}; later pauses, {missed:,} so far, are left out",
                RuntimeWarning,
                stacklevel=2,
            )
        return utilization(*covered_steps(period, None, paused), length)

    def __repr__(self) -> str:
        pauses = self.pauses
        parts = [counted(pauses.size, "pause")]
        if pauses.size:
            parts.append(f"the longest {pauses.max() * 1e3:.3g} ms")
        if self.missed:
            parts.append(f"{self.missed:,} missed")
        return f"<GCRecorder: {', '.join(parts)}>"


def _nanoseconds(window: Any) -> float:
    try:
        kind = take_in_numbers(window, "window").dtype.kind
        length = window_length(window, _NANOSECONDS if kind == "m" else FLOAT64)
    except OgiveTypeError:
        raise OgiveTypeError(
            f"window must be one number of seconds, or one duration, not {window!r}"
        ) from None
    return float(min(length * (1 if kind == "m" else 10**9), INT64_MAX))


class _Record:
    """The times at which collections start, and as `~time` those at which they stop.

    The callback runs no bytecode. If it did, Python would run signal handlers in it and discard
    their exceptions, Ctrl-C's too, and would let other threads run before the pause's end was read.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._marks = array("q")
        self._unstarted: Iterable[object] = repeat(None, sys.maxsize)  # counts starts, downwards
        clock = iter(perf_counter_ns, None)
        # One more start is kept, since the record ends there.
        starts = map(self._marks.append, islice(clock, most + 1))
        stops = map(self._marks.append, map(operator.invert, islice(clock, most)))
        numbered = zip(self._unstarted, chain(starts, repeat(None)), strict=False)
        getters = {"start": partial(next, numbered), "stop": partial(next, stops)}
        # A call with (phase, info) reads the property of that name, which takes one step.
        phases = type("Phases", (), {name: property(get) for name, get in getters.items()})
        self._callback: Any = partial(getattr, phases())
        self.end: int | None = None
        self.start = perf_counter_ns()
        gc.callbacks.append(self._callback)

    def finish(self) -> None:
        """Stop recording, and keep only what can be pickled."""
        self.end = self.end or perf_counter_ns()
        if self._callback in gc.callbacks:
            gc.callbacks.remove(self._callback)
        self._callback = None
        self._unstarted = range(operator.length_hint(self._unstarted))

    @property
    def missed(self) -> int:
        begun = sys.maxsize - operator.length_hint(self._unstarted)
        if self._began_in_a_pause():
            begun += 1
        return max(begun - self._most, 0)

    def so_far(self) -> tuple[tuple[int, int], tuple[Array, Array]]:
        """The period, and the starts and ends of its pauses, including one that is under way."""
        end = self.end or perf_counter_ns()
        # A slice is a copy. A view would make the callback's next append fail.
        marks = np.frombuffer(self._marks[:], INT64)
        if self._began_in_a_pause():
            marks = np.append(self.start, marks)
        if (beyond := np.flatnonzero(marks >= 0)[self._most :]).size:
            end = min(end, int(marks[beyond[0]]))
            marks = marks[: beyond[0]]
        marks = np.append(marks, ~end)
        paired = np.flatnonzero((marks[:-1] >= 0) & (marks[1:] < 0) & (marks[:-1] < end))
        return (self.start, end), (marks[paired], (~marks[paired + 1]).clip(max=end))

    def _began_in_a_pause(self) -> bool:
        return bool(self._marks) and self._marks[0] < 0
