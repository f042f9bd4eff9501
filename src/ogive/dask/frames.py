"""Keeps the columns of a Dask frame in order, and its rows beside their weights.

Dask optimises each series separately: it may read a file, or shuffle a frame, once for each. The
two copies then need not have the same partitions, nor the same order of rows.
"""

from __future__ import annotations

import functools
import sys
import warnings
from typing import Any

from dask.base import tokenize

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.dask.layouts import shuffles


def is_framed(data: Any) -> bool:
    """Whether this is a Dask series, index or data frame."""
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame | frames.Series)


def meta_of(frame: Any) -> Any:
    return sys.modules["dask.dataframe"].utils.make_meta(frame)


def check_categories(data: Any, name: str) -> None:
    """Dask declares categories that it does not know as text, whatever they are."""
    if not is_framed(data):
        return
    unknown = sys.modules["dask.dataframe"].utils.UNKNOWN_CATEGORIES
    for column, dtype in data.dtypes.items() if data.ndim == 2 else [(None, data.dtype)]:
        if unknown in getattr(dtype, "categories", ()):
            where = name if column is None else f"column {column!r}"
            raise OgiveTypeError(
                f"{where} has categories that Dask does not know; if they are numbers or times, "
                "find them with cat.as_known()"
            )


def as_declared(frame: Any) -> Any:
    """Dask matches columns by name, and leaves those of each CSV file in that file's order."""
    if frame.ndim == 1:
        return frame
    work = functools.partial(_in_order, frame.columns)
    return frame.map_partitions(work, meta=meta_of(frame), enforce_metadata=False)


def _in_order(columns: Any, part: Any) -> Any:
    if part.columns.equals(columns):
        return part
    if not columns.is_unique or len(columns) != part.shape[1] or set(columns) != set(part.columns):
        raise OgiveValueError(
            f"a partition has the columns {list(part.columns)}, "
            f"but the frame tells Dask that they are {list(columns)}"
        )
    return part[columns]


def paired(data: Any, weights: Any) -> Any:
    """Each partition with its weights, as one expression."""
    options = {"meta": meta_of(data), "enforce_metadata": False}
    return as_declared(data).map_partitions(_pair, as_declared(weights), **options)


def _pair(first: Any, second: Any) -> tuple[Any, Any]:
    return first, second


def can_pair(data: Any, weights: Any) -> bool:
    """Whether both come from one source, and still seem cut alike once `paired` is optimised."""
    if not (is_framed(data) and is_framed(weights) and _roots(data) & _roots(weights)):
        return False
    if data.known_divisions and weights.known_divisions and data.divisions != weights.divisions:
        return False
    if data.npartitions != weights.npartitions:
        return False
    sides = paired(data, weights).optimize(fuse=False).expr.dependencies()
    if len(sides) != 2:
        return False  # Dask has arranged the pair in a way that is not known
    return len({(each.npartitions, shuffles(each)) for each in sides}) == 1


def may_optimise_separately(data: Any, weights: Any) -> bool:
    """False if only their graphs as written share a shuffle. It warns if not even those do."""
    sides = [each for each in (data, weights) if is_framed(each)]
    if weights is None or not any(shuffles(each.optimize(fuse=False).expr) for each in sides):
        return True
    if len(sides) == 2 and len({shuffles(each.expr.lower_completely()) for each in sides}) == 1:
        return False
    warnings.warn(
        "values and weights are matched by position, but do not come from the same shuffle, after "
        "which Dask may order rows differently each time; take both from one frame, or persist it",
        RuntimeWarning,
        stacklevel=2,
    )
    return True


def _roots(frame: Any) -> set[str]:
    return {tokenize(each) for each in frame.expr.walk() if not each.dependencies()}
