"""Names and labels that every version of Prometheus takes, in every format."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable

from ogive._support.errors import OgiveTypeError, OgiveValueError

# The value of each variable label of the series that takes the label sets past a limit.
OVERFLOW = "__overflow__"
_METRIC_NAME = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]*")
_LABEL_NAME = re.compile(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*")


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not _METRIC_NAME.fullmatch(name):
        raise OgiveValueError(
            f"name must be letters, digits, _ and :, no digit first, not {name!r}"
        )
    return name


def checked_description(description: object) -> str:
    if not isinstance(description, str):
        raise OgiveTypeError(f"description must be text, not {type(description).__name__}")
    return encodable(description)


def check_label_names(names: Iterable[object], taken: Iterable[str]) -> None:
    used = set(taken)
    for name in names:
        if not isinstance(name, str) or not _LABEL_NAME.fullmatch(name):
            raise OgiveValueError(f"{name!r} is not a label name that Prometheus takes")
        if name in used:
            raise OgiveValueError(f"the label {name!r} is already in use")
        used.add(name)


def warn_of_overflow(name: str, max_series: int, stacklevel: int) -> None:
    warnings.warn(
        f"{name} has reached max_series={max_series:,}; "
        f"further label sets are counted together, under {OVERFLOW!r}",
        RuntimeWarning,
        stacklevel=stacklevel,
    )


def encodable(text: str) -> str:
    """The text, with escapes for the surrogates that stand for bytes that are not UTF-8."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace").decode()
