"""The errors that ogive raises on purpose, for input that it refuses.

Each is also the built-in exception that NumPy would raise. Any other exception, apart from the
system's `OSError` and `MemoryError`, is a bug, so the command line shows its traceback.
"""

import contextlib
import sys
import warnings
from collections.abc import Iterator

from numpy.exceptions import AxisError


class OgiveError(Exception):
    """The base class of every error that ogive raises for input that it refuses.

    Each such error is also a built-in exception, such as `ValueError` or `TypeError`, so you can
    catch either class.

    Examples:
        >>> import ogive
        >>> try:
        ...     ogive.quantile([1, 2, 3], 1.5)
        ... except ogive.OgiveError as error:
        ...     print(isinstance(error, ValueError))
        True
    """


class OgiveValueError(OgiveError, ValueError):
    """A value, an option or a file's contents cannot be used."""


class OgiveTypeError(OgiveError, TypeError):
    """An argument or a dtype is of a kind that cannot be used."""


class OgiveOverflowError(OgiveError, OverflowError):
    """A result would not fit the type that must hold it."""


class OgiveKeyError(OgiveError, KeyError):
    """Nothing has the name that was asked for."""


class OgiveIndexError(OgiveError, IndexError):
    """There is no value at the place that was asked for."""


class OgiveAxisError(OgiveError, AxisError):
    """An array has no such axis."""


class OgiveRuntimeError(OgiveError, RuntimeError):
    """The input changed during a call, or the program is in a mode that rules the call out."""


class MissingExtraError(OgiveError, ModuleNotFoundError):
    """An optional dependency is not installed."""


@contextlib.contextmanager
def prefixed(subject: str) -> Iterator[None]:
    """Say in any of these errors which file, column or tensor it is about."""
    try:
        yield
    except MissingExtraError:
        raise
    except OgiveError as error:
        message = error.args[0] if isinstance(error, KeyError) else str(error)
        raise type(error)(f"{subject}: {message}") from error


def warn_caller(message: str) -> None:
    """Give a RuntimeWarning at the line outside ogive that led here, however deep this is."""
    level = 1
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("ogive."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
