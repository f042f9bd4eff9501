"""Adds values into a row of cells for each slice. Both kernels add to what `sums` holds.

Only keys from `least` to `most` are counted. The first `skipped` slots have no cell, and neither
has any slot beyond the last cell, so no value can reach outside the table.
"""

from __future__ import annotations

import triton.language as tl

from ogive.gpu.kernels import shared_table
from ogive.gpu.kernels.launching import inlined, kernel
from ogive.gpu.kernels.locating import find_digits, find_slots
from ogive.gpu.kernels.reading import (
    doubles_of,
    integers_of,
    keys_of,
    load_tile,
    load_weights,
    tile_offsets,
)

# What a hit adds to a held cell's credit, of which a miss takes 1. A cell with over a quarter of
# the values then stays held.
_CREDIT = tl.constexpr(3)


@inlined
def _find_cells(
    bits: tl.tensor,
    live: tl.tensor,
    rows: tl.tensor,
    window: tl.tuple,
    ruler: tl.tuple,
    skipped: tl.tensor,
    cells: tl.tensor,
    RADIX: tl.constexpr,
) -> tl.tuple:
    """Each value's cell in its row, and whether it has one."""
    kind = window[0]
    keys = keys_of(bits, kind)
    live = live & (keys >= window[1].to(keys.dtype)) & (keys <= window[2].to(keys.dtype))
    if RADIX:
        found = find_digits(bits, keys, live, rows, kind, ruler)
    else:
        found = find_slots(bits, keys, live, kind, ruler) - skipped
    return found, live & (found.to(tl.uint32, bitcast=True) < cells.to(tl.uint32, bitcast=True))


@kernel
def count_in_shared(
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
    marks: tl.tensor,
    count: tl.int32,
    step: tl.int32,
    shift: tl.int32,
    digit_bits: tl.int32,
    rounds: tl.int32,
    skipped: tl.int32,
    cells: tl.int32,
    sums: tl.tensor,
    spare: tl.tensor,
    parts: tl.int32,
    RADIX: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Counts without weights. Each plane lies in one row, and has `parts` programs."""
    plane, part = tl.program_id(0) // parts, tl.program_id(0) % parts
    values += value_start + plane.to(tl.int64) * value_plane
    row, lanes = row_start + plane * row_plane, tl.arange(0, TILE)
    sizes, strides = (middle, inner), (value_plane, value_run, value_step)
    window, ruler = (kind, least, most), (marks, count, step, shift, digit_bits, rounds)

    table = shared_table.declare(spare)
    start = 0
    while start < cells:
        shared_table.clear(table, start + lanes, start + lanes < cells)
        start += TILE
    tl.debug_barrier()

    first, length = part * TILE, middle * inner
    while first < length:
        bits = load_tile(values, first, length, sizes, strides, TILE)
        live = first + lanes < length
        found, live = _find_cells(bits, live, row, window, ruler, skipped, cells, RADIX)
        shared_table.add_one(table, tl.where(live, found, cells))
        first += parts * TILE
    tl.debug_barrier()

    sums += row.to(tl.int64) * cells
    start = 0
    while start < cells:
        counts = shared_table.read(table, start + lanes, start + lanes < cells)
        tl.atomic_add(sums + start + lanes, counts.to(tl.int64), counts != 0, sem="relaxed")
        start += TILE


@kernel
def count_in_global(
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
    marks: tl.tensor,
    count: tl.int32,
    step: tl.int32,
    shift: tl.int32,
    digit_bits: tl.int32,
    rounds: tl.int32,
    skipped: tl.int32,
    cells: tl.int32,
    sums: tl.tensor,
    copies: tl.int32,
    copy_cells: tl.int32,
    weights: tl.tensor,
    weight_start: tl.int64,
    weight_plane: tl.int64,
    weight_run: tl.int64,
    weight_step: tl.int64,
    weight_width: tl.int32,
    weight_kind: tl.int32,
    limb_shift: tl.int32,
    limb_mask: tl.int64,
    squares: tl.int32,
    RADIX: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Sums into one of several copies of a table of int64 or float64, in any layout.

    Each lane holds back the sum of one cell, and keeps that cell while it is hit often enough. So a
    cell that most values fall in gets few atomics. Of an integer weight, one limb is added.
    """
    SUM: tl.constexpr = sums.dtype.element_ty
    values += value_start
    sums += (tl.program_id(0) % copies).to(tl.int64) * copy_cells
    sizes, strides = (middle, inner), (value_plane, value_run, value_step)
    window, ruler = (kind, least, most), (marks, count, step, shift, digit_bits, rounds)
    held, credit = tl.zeros((TILE,), tl.int32), tl.zeros((TILE,), tl.int32)
    held_sum = tl.zeros((TILE,), SUM)

    first = tl.program_id(0) * TILE
    while first < size:
        bits = load_tile(values, first, size, sizes, strides, TILE)
        rows = tile_offsets(first, sizes, (row_plane, row_run, row_step), TILE).to(tl.int32)
        rows += row_start
        live = first + tl.arange(0, TILE) < size
        found, live = _find_cells(bits, live, rows, window, ruler, skipped, cells, RADIX)
        found += rows * cells
        if weights is None:
            mass = tl.full((TILE,), 1, SUM)
        else:
            offsets = tile_offsets(first, sizes, (weight_plane, weight_run, weight_step), TILE)
            stored = load_weights(weights, weight_start + offsets, live, weight_width)
            if SUM.is_floating():
                mass = doubles_of(stored, weight_width, weight_kind)
                mass = tl.where(squares != 0, mass * mass, mass)
            else:
                mass = (integers_of(stored, weight_width, weight_kind) >> limb_shift) & limb_mask

        is_hit = live & (found == held)
        is_miss = live & (found != held)
        takes_over = is_miss & (credit == 0)
        released = tl.where(takes_over, held_sum, mass)
        target = sums + tl.where(takes_over, held, found)
        tl.atomic_add(target, released, is_miss & (released != 0), sem="relaxed")
        held = tl.where(takes_over, found, held)
        held_sum = tl.where(takes_over, mass, tl.where(is_hit, held_sum + mass, held_sum))
        credit = tl.where(is_hit, credit + _CREDIT, tl.maximum(credit - is_miss.to(tl.int32), 0))
        first += tl.num_programs(0) * TILE
    tl.atomic_add(sums + held, held_sum, held_sum != 0, sem="relaxed")
