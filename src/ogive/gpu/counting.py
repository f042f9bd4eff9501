"""Sums by cell, for each row of a tensor, on its device."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection

import torch
from torch import Tensor

from ogive._support.errors import OgiveRuntimeError
from ogive.arrays.dtypes import INT64_MAX, Array
from ogive.gpu.bin_lookup import BinLookup
from ogive.gpu.encoding import bits_of, encoding_of
from ogive.gpu.kernels import counting, tuning
from ogive.gpu.kernels.launching import IS_INTERPRETED, launch
from ogive.gpu.launch_plan import LaunchPlan
from ogive.gpu.surveys import outer_values, weight_arguments
from ogive.gpu.transfers import download

_ALL_BITS = 0, -1
# Shifts and masks that cut a 64-bit weight in three, so that 2**41 of each part fit int64.
_LOWER_LIMBS = (0, 2**21 - 1), (21, 2**21 - 1)
_SIGNED_TOP, _UNSIGNED_TOP = (42, -1), (42, 2**22 - 1)


def sum_cells(
    values: Tensor,
    lookup: BinLookup,
    kept: Collection[int] = (),
    weights: Tensor | None = None,
    *,
    window: tuple[int, int] | None = None,
    squares: bool = False,
    limb: tuple[int, int] = _ALL_BITS,
) -> Tensor:
    """A row of sums for each slice along `kept`, of the keys in `window`, or of all but NaN.

    They are float64 for float weights and for `squares` of weights. Otherwise they are int64, and
    wrap. Nothing waits for the device.
    """
    encoding, rows = encoding_of(values.dtype), math.prod(values.shape[axis] for axis in kept)
    is_float = weights is not None and (squares or weights.is_floating_point())
    if is_float:
        _alert_not_deterministic()
    dtype, size = torch.float64 if is_float else torch.int64, rows * lookup.cells
    if not values.numel() or not size:
        return values.new_zeros((rows, lookup.cells), dtype=dtype)
    plan, bits = LaunchPlan(values, weights, kept), bits_of(values)
    locating = encoding.kind, *(window or encoding.numbers), *lookup
    if weights is None and lookup.cells <= tuning.SHARED_CELLS and plan.has_planes(lookup.cells):
        sums = values.new_zeros((rows, lookup.cells), dtype=dtype)
        spare = values.new_empty(lookup.cells + 1 if IS_INTERPRETED else 1, dtype=torch.int32)
        for planned in plan.by_planes():
            parts = planned.parts(values, tuning.SHARED)
            arguments = (
                bits,
                *planned.sizes,
                *planned.values,
                *planned.rows,
                *locating,
                sums,
                spare,
                parts,
            )
            programs = planned.planes * parts
            launch(
                counting.count_in_shared, tuning.SHARED, programs, *arguments, RADIX=lookup.is_radix
            )
        return sums
    room = min(tuning.MOST_COPIED_CELLS, values.numel() // 4)
    copies = max(min(tuning.MOST_COPIES, room // size), 1)
    sums = values.new_zeros((copies, rows, lookup.cells), dtype=dtype)
    for planned in plan.by_memory():
        arguments = (
            bits,
            *planned.sizes,
            *planned.values,
            *planned.rows,
            *locating,
            sums,
            copies,
            size,
        )
        weighing = *weight_arguments(weights, planned), *limb, int(squares)
        programs = planned.programs(values)
        launch(
            counting.count_in_global,
            tuning.GLOBAL,
            programs,
            *arguments,
            *weighing,
            RADIX=lookup.is_radix,
        )
    return sums[0] if copies == 1 else sums.sum(0)


def could_overflow(weights: Tensor | None) -> bool:
    """Whether a sum of these might not fit int64. It waits only if their type leaves that open."""
    if weights is None or weights.is_floating_point():
        return False
    if weights.numel() << 8 * weights.element_size() <= INT64_MAX:
        return False
    low, high = outer_values(weights).tolist()
    return bool(max(-low, high) * weights.numel() > INT64_MAX)


def sum_cells_exactly(
    values: Tensor,
    lookup: BinLookup,
    kept: Collection[int],
    weights: Tensor | None,
    window: tuple[int, int] | None = None,
) -> Array:
    """`sum_cells` on the host, as Python's integers if they could overflow."""
    if weights is None or not could_overflow(weights):
        return download(sum_cells(values, lookup, kept, weights, window=window))
    top = _SIGNED_TOP if weights.dtype.is_signed else _UNSIGNED_TOP
    low, middle, high = (
        download(sum_cells(values, lookup, kept, weights, window=window, limb=limb)).astype(object)
        << limb[0]
        for limb in (*_LOWER_LIMBS, top)
    )
    sums: Array = low + middle + high
    return sums


def _alert_not_deterministic() -> None:
    if not torch.are_deterministic_algorithms_enabled():
        return
    message = (
        "ogive's sum of float or squared weights on a GPU does not have a deterministic "
        "implementation, but you set 'torch.use_deterministic_algorithms(True)'. "
        "Use integer weights without variances, or CPU tensors."
    )
    if not torch.is_deterministic_algorithms_warn_only_enabled():
        raise OgiveRuntimeError(message)
    warnings.warn(message, stacklevel=2)
