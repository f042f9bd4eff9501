"""What rounding does to a layer's weights, which have a symmetric scale for each output channel."""

from __future__ import annotations

import math

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.calibration.diagnosis import decibels
from ogive.calibration.grid import LEAST_SCALE


def largest_code(reduce_range: bool) -> int:
    return 64 if reduce_range else 127


def _in_codes(rows: Array, largest: int) -> tuple[Array, Array]:
    """Each row in steps of its own scale, and those scales."""
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.where(sizes > 0, sizes, 1) * largest, sizes.astype(np.float64) / largest


def rounded_rows(rows: Array, largest: int) -> tuple[Array, Array]:
    """The nearest int8 codes, and a float32 scale for each row."""
    codes, scales = _in_codes(rows, largest)
    return np.rint(codes).astype(np.int8), np.maximum(scales[:, 0], LEAST_SCALE).astype(np.float32)


def weight_snr(rows: Array, largest: int) -> float:
    """In decibels, for a row of weights to each channel. NaN if one is not finite."""
    if not np.isfinite(rows).all():
        return math.nan
    codes, scales = _in_codes(rows, largest)
    signal, noise = (
        float((np.square(each).sum(axis=1, keepdims=True) * scales**2).sum())
        for each in (codes, codes - np.rint(codes))
    )
    return decibels(signal, noise)


def balanced(weights: Array, largest: int) -> Array:
    """A Conv's weights on their grid, rounded so that each kernel's errors nearly cancel.

    Neighbouring pixels are alike, so a kernel's output moves with the sum of its errors. The few
    weights nearest to a tie go the other way, until that sum is within half a step, as in SQuant
    (Guo and others, 2022). A 1x1 kernel is balanced over its input channels.
    """
    rows = weights.reshape(len(weights), -1)
    codes, scales = _in_codes(rows, largest)
    size = math.prod(weights.shape[2:])
    kernels = codes.reshape(-1, size if size > 1 else rows.shape[1])
    rounded = np.rint(kernels)
    errors = kernels - rounded
    owed = np.rint(errors.sum(axis=1, keepdims=True))
    # Each error is at most a half, so no weight that is on the grid moves, and no scale changes.
    order = np.argsort(-errors * np.sign(owed), axis=1, kind="stable")
    moves = np.empty_like(rounded)
    is_moved = np.arange(order.shape[1]) < np.abs(owed)
    np.put_along_axis(moves, order, np.where(is_moved, np.sign(owed), 0), 1)
    on_grid: Array = (rounded + moves).reshape(rows.shape) * scales
    return on_grid.astype(weights.dtype).reshape(weights.shape)
