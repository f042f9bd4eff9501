"""Timing a block or a function."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Any, Self, TypeVar

from ogive.metrics.wrapping import wrap

Function = TypeVar("Function", bound=Callable[..., Any])


class Timer:
    """Observes the seconds that a `with` block takes, or each call of a function that it decorates.

    What raises is timed too. A coroutine or a generator is timed from its first step to its last.
    """

    __slots__ = ("_observe", "_start")

    def __init__(self, observe: Callable[[float], None]) -> None:
        self._observe = observe
        self._start: float | None = None

    def __enter__(self) -> Self:
        if self._start is not None:
            raise RuntimeError("this timer is already running; call time() for each block")
        self._start = perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        end = perf_counter()
        start = self._start
        self._start = None
        if start is not None:
            self._observe(end - start)

    def __call__(self, function: Function) -> Function:
        wrapped: Function = wrap(function, lambda: Timer(self._observe))
        return wrapped
