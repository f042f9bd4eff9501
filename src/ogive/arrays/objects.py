"""Python objects as arrays. NumPy's own conversion rounds large integers and wraps times."""

from __future__ import annotations

import datetime
import sys
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays import exact
from ogive.arrays.dtypes import INT64, INT64_MAX, UINT64, Array, from_lanes, is_time
from ogive.arrays.sources import ArraySource

_MICROSECOND = datetime.timedelta(microseconds=1)


def from_objects(items: list[Any], shape: tuple[int, ...], name: str) -> ArraySource:
    """Scalars in a dtype that holds each exactly, or else as objects. None and NaN are missing."""
    pandas = sys.modules.get("pandas")
    blanks = {id(None), id(getattr(pandas, "NA", None)), id(getattr(pandas, "NaT", None))}
    plain = [None if id(item) in blanks else _plain(item, name) for item in items]
    mask = np.array([item is None for item in plain], bool)
    found = _typed([item for item in plain if item is not None], name)
    values = np.zeros(mask.size, found.dtype)
    values[~mask] = found
    return ArraySource(values.reshape(shape), mask.reshape(shape) if mask.any() else None)


def _plain(item: Any, name: str) -> Any:
    """A Python number, a NumPy time, None if it is missing, or else the item as it is."""
    if isinstance(item, datetime.date | datetime.timedelta):
        item = _numpy_time(item, name)
    elif isinstance(item, np.generic) and not is_time(item.dtype):
        item = item.item()
    is_nan = isinstance(item, float | np.datetime64 | np.timedelta64) and item != item
    return None if is_nan else item


def _numpy_time(item: Any, name: str) -> Any:
    if hasattr(item, "to_numpy"):  # pandas' scalars, which may have nanoseconds
        return item.to_numpy()
    if isinstance(item, datetime.timedelta):
        if abs(item // _MICROSECOND) > INT64_MAX:
            raise OgiveTypeError(
                f"{name} has the duration {item}, which timedelta64[us] cannot hold"
            )
        return np.timedelta64(item // _MICROSECOND, "us")
    if isinstance(item, datetime.datetime) and item.tzinfo is not None:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(item)


def _typed(items: list[Any], name: str) -> Array:
    types = set(map(type, items))
    if types in ({np.datetime64}, {np.timedelta64}):
        return _times(items, name)
    if types <= {bool}:
        return np.array(items)
    if types <= {bool, int}:
        low, high = min(items), max(items)
        if low >= -INT64_MAX - 1 and high <= INT64_MAX:
            return np.array(items, INT64)
        if low >= 0 and high < 2**64:
            return np.array(items, UINT64)
    elif types <= {bool, int, float} and all(map(_fits_float, items)):
        return np.array(items, float)
    return np.fromiter(items, object, len(items))


def _fits_float(item: float) -> bool:
    return isinstance(item, float) or (abs(item) < 2**1023 and float(item) == item)


def _times(items: list[Any], name: str) -> Array:
    dtypes = {item.dtype for item in items}
    common = np.result_type(*dtypes)
    ticks = np.empty(len(items), INT64)
    for dtype in dtypes:
        positions = [i for i, item in enumerate(items) if item.dtype == dtype]
        converted, lowered, raised = exact.convert(np.array([items[i] for i in positions]), common)
        if lowered.any() or raised.any():
            raise OgiveTypeError(f"{name} has values of {dtype} that {common} cannot hold exactly")
        ticks[positions] = converted
    return from_lanes(ticks, common)
