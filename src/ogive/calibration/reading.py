"""Takes in a tensor, and counts it into a table a block at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT32, FLOAT64, Array, is_supported
from ogive.arrays.intake import pair_up, rounded_if_exotic, take_in_floating
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.tiles import cut_into_boxes
from ogive.calibration.table import FloatTable

BLOCK = 1 << 21
# Converted blocks are smaller, to stay in the cache between the two passes.
_CONVERTED_BLOCK = 1 << 18
_CHANNELS_AT_ONCE = 256
_LIMIT = float(np.finfo(np.float32).max)


def take_in_tensor(tensor: Any, name: str) -> Source:
    if tensor is None:
        raise OgiveTypeError(f"{name} is None")
    source = rounded_if_exotic(take_in_floating(tensor, name))
    if not (is_supported(source.dtype) and source.dtype.kind in "biuf"):
        raise OgiveTypeError(f"{name} must hold real numbers, not dtype {source.dtype}")
    return source


def no_extremes(channels: int, dtype: Any = FLOAT64) -> Array:
    extremes = np.empty((channels, 2), dtype)
    extremes[:] = math.inf, -math.inf
    return extremes


def widen(extremes: Array, by: Array) -> None:
    np.minimum(extremes[:, 0], by[:, 0], out=extremes[:, 0])
    np.maximum(extremes[:, 1], by[:, 1], out=extremes[:, 1])


def _floats(source: Source, start: int, stop: int) -> Array:
    """A block as float32, or float64 if that would round, with NaN for what is missing."""
    values, present = source.lanes(start, stop)
    if values.dtype.kind != "f":
        values = values.astype(FLOAT64)
    return values if present is None else np.where(present, values, np.nan)


def flat_spans(source: Source) -> tuple[Source, list[tuple[int, int]]]:
    """The source in the order of its memory, and its blocks."""
    source, _ = pair_up(source, None)
    return source, source.spans(BLOCK if source.dtype == FLOAT32 else _CONVERTED_BLOCK)


def flat_blocks(source: Source, spans: list[tuple[int, int]]) -> Iterator[tuple[int, Array]]:
    for span in spans:
        yield 0, _floats(source, *span)[None]


def is_plain(tensor: Any) -> bool:
    """Whether this is a small array that the kernel reads as it is."""
    return (
        type(tensor) is np.ndarray
        and tensor.dtype is FLOAT32
        and 0 < tensor.size <= BLOCK
        and tensor.flags.carray
    )


def fits_one_call(source: Source, axis: int | None) -> bool:
    """Whether `as_rows` gives float32 without copying much, and few enough for Ctrl-C to wait."""
    array = source.array if type(source) is ArraySource and source.mask is None else None
    is_view = axis is None and array is not None and array.dtype == FLOAT32 and array.flags.carray
    return source.dtype == FLOAT32 and source.size <= BLOCK * (4 if is_view else 1)


def as_rows(source: Source, axis: int | None) -> Array:
    """The whole of a small source, with a row for each channel."""
    if axis is None:
        return _floats(pair_up(source, None)[0], 0, source.size)[None]
    channels = source.shape[axis]
    inner = math.prod(source.shape[axis + 1 :])
    values = _floats(source, 0, source.size)
    if inner == 1:
        return kernels.transposed(values.reshape(-1, channels))
    rows = values.reshape(-1, channels, inner).swapaxes(0, 1)
    return np.ascontiguousarray(rows).reshape(channels, -1)


def channel_blocks(source: Source, axis: int) -> Iterator[tuple[int, Array]]:
    """Blocks with a row for each of some channels, and the first of those channels."""
    for box in cut_into_boxes(source.shape, BLOCK // 2, [axis], _CHANNELS_AT_ONCE):
        yield box[axis].start, as_rows(source.part(box), axis)


def count_blocks(table: FloatTable, blocks: Iterator[tuple[int, Array]]) -> Array:
    """Add the blocks to the table, and return each channel's exact finite extremes."""
    channels = len(table.counts)
    exact = no_extremes(channels)
    rounded = no_extremes(channels, FLOAT32)
    is_rounded = False
    for first, rows in blocks:
        if rows.dtype != FLOAT32:
            rows = _narrowed(rows, exact[first : first + len(rows)])
            is_rounded = True
        table.add(first, rows, rounded)
    return exact if is_rounded else rounded.astype(FLOAT64)


def _narrowed(rows: Array, extremes: Array) -> Array:
    """`to_float32`, which also widens `extremes` to each row's finite values."""
    found = np.column_stack([np.fmin.reduce(rows, axis=1), np.fmax.reduce(rows, axis=1)])
    fits = bool((np.abs(found) <= _LIMIT).all())
    if not fits:
        finite = np.isfinite(rows)
        found[:, 0] = rows.min(axis=1, where=finite, initial=math.inf)
        found[:, 1] = rows.max(axis=1, where=finite, initial=-math.inf)
    widen(extremes, found + 0.0)
    return to_float32(rows, fits)


def to_float32(values: Array, fits: bool = False) -> Array:
    """The nearest float32, or its limit for a finite value beyond that."""
    if not fits:
        values = np.where(np.isfinite(values), np.clip(values, -_LIMIT, _LIMIT), values)
    with np.errstate(under="ignore", invalid="ignore"):
        return values.astype(FLOAT32)
