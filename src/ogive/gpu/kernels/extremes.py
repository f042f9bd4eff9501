"""Each row's extremes among the keys from `least` to `most`, and counts of the other values.

A row of `found` is six int64: the least key, the greatest, and how many values were below the
window, above it, NaN, or of no weight. Keys outside `lowest` and `highest` are NaN's.
"""

from __future__ import annotations

import triton.language as tl

from ogive.gpu.kernels.launching import inlined, kernel
from ogive.gpu.kernels.reading import doubles_of, keys_of, load_tile, load_weights, tile_offsets

FIELDS = tl.constexpr(6)


@inlined
def _is_nan(keys: tl.tensor, lowest: tl.tensor, highest: tl.tensor) -> tl.tensor:
    return (keys < lowest.to(keys.dtype)) | (keys > highest.to(keys.dtype))


@kernel
def survey_planes(
    values: tl.tensor,
    size: tl.int32,
    middle: tl.int32,
    inner: tl.int32,
    value_start: tl.int64,
    value_plane: tl.int64,
    value_run: tl.int64,
    value_step: tl.int64,
    row_start: tl.int32,
    row_plane: tl.int32,
    row_run: tl.int32,
    row_step: tl.int32,
    kind: tl.int32,
    least: tl.int64,
    most: tl.int64,
    lowest: tl.int64,
    highest: tl.int64,
    found: tl.tensor,
    parts: tl.int32,
    weights: tl.tensor,
    weight_start: tl.int64,
    weight_plane: tl.int64,
    weight_run: tl.int64,
    weight_step: tl.int64,
    weight_width: tl.int32,
    weight_kind: tl.int32,
    TILE: tl.constexpr,
) -> None:
    """Each plane lies in one row, and has `parts` programs, which keep their figures to the end."""
    KEY: tl.constexpr = tl.int64 if values.dtype.element_ty.primitive_bitwidth == 64 else tl.int32
    plane, part = tl.program_id(0) // parts, tl.program_id(0) % parts
    values += value_start + plane.to(tl.int64) * value_plane
    sizes, strides = (middle, inner), (value_plane, value_run, value_step)
    bottom, top = least.to(KEY), most.to(KEY)
    lows, highs = tl.zeros((TILE,), KEY) + top, tl.zeros((TILE,), KEY) + bottom
    below, above = tl.zeros((TILE,), tl.int32), tl.zeros((TILE,), tl.int32)
    nans, weightless = tl.zeros((TILE,), tl.int32), tl.zeros((TILE,), tl.int32)

    first, length = part * TILE, middle * inner
    while first < length:
        keys = keys_of(load_tile(values, first, length, sizes, strides, TILE), kind)
        live, is_nan = first + tl.arange(0, TILE) < length, _is_nan(keys, lowest, highest)
        nans += (live & is_nan).to(tl.int32)
        live = live & ~is_nan
        if weights is not None:
            offsets = tile_offsets(first, sizes, (weight_plane, weight_run, weight_step), TILE)
            offsets += weight_start + plane.to(tl.int64) * weight_plane
            stored = load_weights(weights, offsets, live, weight_width)
            is_light = doubles_of(stored, weight_width, weight_kind) == 0
            weightless += (live & is_light).to(tl.int32)
            live = live & ~is_light
        below += (live & (keys < bottom)).to(tl.int32)
        above += (live & (keys > top)).to(tl.int32)
        live = live & (keys >= bottom) & (keys <= top)
        lows = tl.where(live, tl.minimum(lows, keys), lows)
        highs = tl.where(live, tl.maximum(highs, keys), highs)
        first += parts * TILE

    found += (row_start + plane * row_plane).to(tl.int64) * FIELDS
    tl.atomic_min(found, tl.min(lows).to(tl.int64), sem="relaxed")
    tl.atomic_max(found + 1, tl.max(highs).to(tl.int64), sem="relaxed")
    tl.atomic_add(found + 2, tl.sum(below).to(tl.int64), sem="relaxed")
    tl.atomic_add(found + 3, tl.sum(above).to(tl.int64), sem="relaxed")
    tl.atomic_add(found + 4, tl.sum(nans).to(tl.int64), sem="relaxed")
    tl.atomic_add(found + 5, tl.sum(weightless).to(tl.int64), sem="relaxed")


@kernel
def survey_scattered(
    values: tl.tensor,
    size: tl.int32,
    middle: tl.int32,
    inner: tl.int32,
    value_start: tl.int64,
    value_plane: tl.int64,
    value_run: tl.int64,
    value_step: tl.int64,
    row_start: tl.int32,
    row_plane: tl.int32,
    row_run: tl.int32,
    row_step: tl.int32,
    kind: tl.int32,
    least: tl.int64,
    most: tl.int64,
    lowest: tl.int64,
    highest: tl.int64,
    found: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    """For rows that are short or interleaved. It takes no weights."""
    values += value_start
    sizes, strides = (middle, inner), (value_plane, value_run, value_step)
    # Each lane remembers extremes that its last row has reached, since it often stays in that row.
    last_rows = tl.full((TILE,), -1, tl.int64)
    lows, highs = tl.zeros((TILE,), tl.int64), tl.zeros((TILE,), tl.int64)
    first = tl.program_id(0) * TILE
    while first < size:
        keys = keys_of(load_tile(values, first, size, sizes, strides, TILE), kind).to(tl.int64)
        rows = row_start + tile_offsets(first, sizes, (row_plane, row_run, row_step), TILE)
        own, live = found + rows * FIELDS, first + tl.arange(0, TILE) < size
        is_inside = (keys >= least) & (keys <= most)
        field = tl.where(_is_nan(keys, lowest, highest), 4, tl.where(keys < least, 2, 3))
        tl.atomic_add(own + field, 1, live & ~is_inside, sem="relaxed")
        # Extremes only move outwards, so a stale read costs no more than a needless atomic.
        is_new = live & is_inside & ((rows != last_rows) | (keys < lows) | (keys > highs))
        low = tl.load(own, is_new, 0, cache_modifier=".cg")
        high = tl.load(own + 1, is_new, 0, cache_modifier=".cg")
        tl.atomic_min(own, keys, is_new & (keys < low), sem="relaxed")
        tl.atomic_max(own + 1, keys, is_new & (keys > high), sem="relaxed")
        last_rows = tl.where(is_new, rows, last_rows)
        lows = tl.where(is_new, tl.minimum(low, keys), lows)
        highs = tl.where(is_new, tl.maximum(high, keys), highs)
        first += tl.num_programs(0) * TILE
