"""Writes each value's slot."""

from __future__ import annotations

import triton.language as tl

from ogive.gpu.kernels.launching import kernel
from ogive.gpu.kernels.locating import find_slots
from ogive.gpu.kernels.reading import keys_of, load_tile, tile_offsets


@kernel
def write_slots(
    values: tl.tensor,
    size: tl.int32,
    middle: tl.int32,
    inner: tl.int32,
    value_start: tl.int64,
    value_plane: tl.int64,
    value_run: tl.int64,
    value_step: tl.int64,
    kind: tl.int32,
    least: tl.int64,
    most: tl.int64,
    marks: tl.tensor,
    count: tl.int32,
    step: tl.int32,
    nan_slot: tl.int32,
    out: tl.tensor,
    out_start: tl.int64,
    out_plane: tl.int64,
    out_run: tl.int64,
    out_step: tl.int64,
    out_width: tl.int32,
    TILE: tl.constexpr,
) -> None:
    """Keys outside `least` and `most` are NaN's. `out` has integers of `out_width` bytes."""
    values += value_start
    sizes, strides = (middle, inner), (value_plane, value_run, value_step)
    first = tl.program_id(0) * TILE
    while first < size:
        bits = load_tile(values, first, size, sizes, strides, TILE)
        keys, live = keys_of(bits, kind), first + tl.arange(0, TILE) < size
        is_number = (keys >= least.to(keys.dtype)) & (keys <= most.to(keys.dtype))
        slots = find_slots(bits, keys, live, kind, (marks, count, step))
        slots = tl.where(is_number, slots, nan_slot)
        offsets = out_start + tile_offsets(first, sizes, (out_plane, out_run, out_step), TILE)
        if out_width == 4:
            tl.store(out.to(tl.pointer_type(tl.int32)) + offsets, slots, live)
        elif out_width == 8:
            tl.store(out.to(tl.pointer_type(tl.int64)) + offsets, slots.to(tl.int64), live)
        elif out_width == 2:
            tl.store(out.to(tl.pointer_type(tl.int16)) + offsets, slots.to(tl.int16), live)
        else:
            tl.store(out + offsets, slots.to(tl.int8), live)
        first += tl.num_programs(0) * TILE
