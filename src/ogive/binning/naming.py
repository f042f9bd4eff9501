"""Errors that say which feature they are about."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def naming(name: object, what: str = "feature") -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        kind = next(k for k in (ValueError, TypeError, OverflowError) if isinstance(error, k))
        raise kind(f"{what} {name!r}: {error}") from error
