"""Runs fixed pieces of work on threads, and takes their results in order.

Threads live for one call, so a fork finds no pool to repair. Python runs between pieces, which is
where Ctrl-C lands.
"""

from __future__ import annotations

import contextlib
import operator
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ogive._support.cores import usable_cores
from ogive._support.errors import OgiveTypeError, OgiveValueError

Array = NDArray[Any]
Piece = TypeVar("Piece")
Result = TypeVar("Result")

# How long an interrupted call waits for a helper, which may be stuck reading a pipe.
_PATIENCE_SECONDS = 2.0
_MOST_THREADS = 1024


def check_threads(threads: int | None) -> None:
    """Refuse anything but None or a positive integer."""
    if threads is None or (type(threads) is int and threads > 0):
        return
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise OgiveTypeError(f"threads must be an integer or None, not {type(threads).__name__}")
    if threads < 1:
        raise OgiveValueError(f"threads must be at least 1, not {threads}")


def thread_count(threads: int | None) -> int:
    """`threads`, or else OGIVE_NUM_THREADS, or else the cores that this process may use."""
    if threads is not None:
        return operator.index(threads)
    if setting := os.environ.get("OGIVE_NUM_THREADS", "").strip():
        if not setting.isdecimal() or int(setting) < 1:
            raise OgiveValueError(f"OGIVE_NUM_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    return usable_cores()


def run_in_order(
    pieces: Iterable[Piece],
    work: Callable[[Piece], Result],
    take: Callable[[Result], None],
    threads: int | None,
) -> None:
    """Do `take(work(piece))` for each piece, with `work` in parallel and `take` in order.

    Only a few results wait at a time. The error raised is the one that one thread would meet.
    """
    most = len(pieces) if isinstance(pieces, list) else None
    count = 1 if most is not None and most < 2 else thread_count(threads)
    if count == 1:
        for piece in pieces:
            take(work(piece))
    else:
        _Team(pieces, work, take, min(count, most or count, _MOST_THREADS)).run()


@contextlib.contextmanager
def closing_pieces(pieces: Generator[Piece, None, None]) -> Iterator[Iterator[Piece]]:
    """`contextlib.closing`, for a generator that helpers draw from."""
    try:
        yield pieces
    finally:
        # After an interrupt, a helper that is stuck on a pipe may still be inside it.
        with contextlib.suppress(ValueError):
            pieces.close()


def map_in_order(
    pieces: Iterable[Piece], work: Callable[[Piece], Result], threads: int | None
) -> list[Result]:
    """Each piece's result."""
    results: list[Result] = []
    run_in_order(pieces, work, results.append, threads)
    return results


def add_in_order(pieces: list[Piece], work: Callable[[Piece], Array], threads: int | None) -> Array:
    """The sum of the new arrays that `work` returns, for at least one piece."""
    if len(pieces) == 1:
        return work(pieces[0])
    total: Array | None = None

    def take(sums: Array) -> None:
        nonlocal total
        if total is None:
            total = sums
        else:
            with np.errstate(invalid="ignore"):
                total = np.add(total, sums, out=total if total.dtype == sums.dtype else None)

    run_in_order(pieces, work, take, threads)
    assert total is not None
    return total


class _Team(Generic[Piece, Result]):
    """The caller and its helpers, all running one loop, so that none idles to coordinate."""

    def __init__(
        self,
        pieces: Iterable[Piece],
        work: Callable[[Piece], Result],
        take: Callable[[Result], None],
        size: int,
    ) -> None:
        self._pieces, self._work, self._take, self._size = iter(pieces), work, take, size
        self._reading = threading.Lock()
        self._progress = threading.Condition()
        self._waiting: dict[int, Result | Exception] = {}
        self._started = self._taken = 0
        self._stopping = False
        self._error: Exception | None = None

    def run(self) -> None:
        helpers: list[threading.Thread] = []
        try:
            # If the system has no more threads to give, the ones that started do the work.
            with contextlib.suppress(RuntimeError):
                while len(helpers) < self._size - 1 and not self._stopping:
                    helper = threading.Thread(target=self._loop, name="ogive", daemon=True)
                    helper.start()
                    helpers.append(helper)
            self._loop()
            for helper in helpers:
                helper.join()
        except BaseException:
            with self._progress:
                self._stopping = True
                self._progress.notify_all()
            for helper in helpers:
                helper.join(_PATIENCE_SECONDS)
            raise
        if self._error is not None:
            raise self._error

    def _has_room(self) -> bool:
        return self._stopping or self._started - self._taken < 4 * self._size

    def _loop(self) -> None:
        while True:
            outcome: Result | Exception
            try:
                with self._reading:
                    with self._progress:
                        self._progress.wait_for(self._has_room)
                    if self._stopping:
                        return
                    position = self._started
                    self._started += 1
                    try:
                        piece = next(self._pieces)
                    except StopIteration:
                        self._stopping = True
                        return
                outcome = self._work(piece)
                del piece
            except Exception as error:
                outcome = error
            self._deliver(position, outcome)

    def _deliver(self, position: int, outcome: Result | Exception) -> None:
        with self._progress:
            self._waiting[position] = outcome
            while self._error is None and self._taken in self._waiting:
                ready = self._waiting.pop(self._taken)
                try:
                    if isinstance(ready, Exception):
                        raise ready
                    self._take(ready)
                except Exception as error:
                    self._error, self._stopping = error, True
                self._taken += 1
            self._progress.notify_all()
