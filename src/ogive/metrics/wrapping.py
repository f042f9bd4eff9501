"""Running every call of a function, of any of Python's four kinds, inside a context manager."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from ogive._support.errors import OgiveTypeError


def wrap(function: Any, new_context: Callable[[], AbstractContextManager[Any]]) -> Any:
    """A function of the same kind, whose context lasts from its body's first step to its last."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrap(function.__func__, new_context))
    if not callable(function) or isinstance(function, type):
        raise OgiveTypeError(f"only a function can be decorated, not {function!r}")

    def plain(*args: Any, **kwargs: Any) -> Any:
        with new_context():
            return function(*args, **kwargs)

    def deferring(*args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            stack.enter_context(new_context())
            result = function(*args, **kwargs)
            return _awaited(result, stack.pop_all()) if inspect.iscoroutine(result) else result

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with new_context():
            return await function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        with new_context():
            return (yield from function(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        with new_context():
            inner = function(*args, **kwargs)
            step = _first_step(inner)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    sent = yield item
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step = inner.athrow(error)
                else:
                    step = inner.asend(sent)

    kinds: dict[Callable[[Any], bool], Any] = {
        inspect.iscoroutinefunction: coroutine,
        inspect.isgeneratorfunction: generator,
        inspect.isasyncgenfunction: async_generator,
    }
    bodies = function, type(function).__call__
    # Another decorator's plain wrapper may hand back the coroutine before its body has run.
    other = deferring if inspect.iscoroutinefunction(inspect.unwrap(function)) else plain
    chosen = next((kind for is_one, kind in kinds.items() if any(map(is_one, bodies))), other)
    return functools.wraps(function)(chosen)


async def _awaited(coroutine: Any, entered: ExitStack) -> Any:
    with entered:
        return await coroutine


def _first_step(generator: Any) -> Any:
    """Start it unknown to the event loop, which would close it while its wrapper is doing so."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
