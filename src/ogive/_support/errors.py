"""The errors that ogive raises on purpose, for input that it refuses.

Each is also the built-in exception that NumPy would raise. Any other exception, apart from the
system's `OSError` and `MemoryError`, is a bug, so the command line shows its traceback.
"""

import contextlib
from collections.abc import Iterator


class OgiveError(Exception):
    """The base of every error that ogive raises for input that it refuses."""


class OgiveValueError(OgiveError, ValueError):
    """A value, an option or a file's contents cannot be used."""


class OgiveTypeError(OgiveError, TypeError):
    """An argument or a dtype is of a kind that cannot be used."""


class OgiveOverflowError(OgiveError, OverflowError):
    """A result would not fit the type that must hold it."""


class OgiveKeyError(OgiveError, KeyError):
    """Nothing has the name that was asked for."""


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
        raise type(error)(f"{subject}: {error.args[0]}") from error
