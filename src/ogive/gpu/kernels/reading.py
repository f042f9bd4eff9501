"""Finds a tile's values in memory, and turns their bits into keys or numbers.

A launch walks up to three axes as one. `sizes` are those of the inner two, and a place counts the
elements along the walk. A key numbers a type's values in order, with 0 for both float zeros, and
NaN beyond the infinities. It has 32 bits, or 64 for values of that width.
"""

from __future__ import annotations

import triton.language as tl

from ogive.gpu.kernels.launching import inlined

SIGNED = tl.constexpr(0)
UNSIGNED = tl.constexpr(1)
FLOAT = tl.constexpr(2)
BFLOAT = tl.constexpr(3)


@inlined
def offsets_of(places: tl.tensor, sizes: tl.tuple, strides: tl.tuple) -> tl.tensor:
    run = places // sizes[1]
    plane = run // sizes[0]
    return (
        plane.to(tl.int64) * strides[0]
        + (run - plane * sizes[0]).to(tl.int64) * strides[1]
        + (places - run * sizes[1]).to(tl.int64) * strides[2]
    )


@inlined
def _find_run(first: tl.tensor, sizes: tl.tuple, strides: tl.tuple) -> tl.tuple:
    """The offset of one place, and how many places are left in its run of the innermost axis."""
    if first < sizes[1]:
        offset, left = first.to(tl.int64) * strides[2], sizes[1] - first
    else:
        offset, left = offsets_of(first, sizes, strides), sizes[1] - first % sizes[1]
    return offset, left


@inlined
def tile_offsets(
    first: tl.tensor, sizes: tl.tuple, strides: tl.tuple, TILE: tl.constexpr
) -> tl.tensor:
    """A tile within one run of the innermost axis needs no division for each value."""
    lanes = tl.arange(0, TILE)
    offset, left = _find_run(first, sizes, strides)
    if left >= TILE:
        offsets = offset + lanes.to(tl.int64) * strides[2]
    else:
        offsets = offsets_of(first + lanes, sizes, strides)
    return offsets


@inlined
def load_tile(
    values: tl.tensor,
    first: tl.tensor,
    size: tl.tensor,
    sizes: tl.tuple,
    strides: tl.tuple,
    TILE: tl.constexpr,
) -> tl.tensor:
    """The bits from the place `first` on, and zeros from `size` on, which is the end of a run."""
    lanes = tl.arange(0, TILE)
    offset, left = _find_run(first, sizes, strides)
    start = values + offset
    if (left >= TILE) & (strides[2] == 1) & (start.to(tl.int64) % 16 == 0):
        bits = tl.load(tl.multiple_of(start, 16) + lanes)
    else:
        places = first + lanes
        bits = tl.load(values + offsets_of(places, sizes, strides), mask=places < size, other=0)
    return bits


@inlined
def keys_of(bits: tl.tensor, kind: tl.tensor) -> tl.tensor:
    WIDTH: tl.constexpr = bits.dtype.primitive_bitwidth
    KEY: tl.constexpr = tl.int64 if WIDTH == 64 else tl.int32
    least, wide = tl.full((), -(1 << (WIDTH - 1)), KEY), bits.to(KEY)
    flipped = wide ^ tl.where(kind == UNSIGNED, least, 0)
    return tl.where((kind >= FLOAT) & (wide < 0), least - wide, flipped)


@inlined
def floats_of(bits: tl.tensor, kind: tl.tensor) -> tl.tensor:
    """The values of a float type: as float64 if they have that width, and otherwise float32."""
    WIDTH: tl.constexpr = bits.dtype.primitive_bitwidth
    if WIDTH == 64:
        numbers = bits.to(tl.float64, bitcast=True)
    elif WIDTH == 16:
        upper_half = (bits.to(tl.int32) << 16).to(tl.float32, bitcast=True)
        numbers = tl.where(
            kind == BFLOAT, upper_half, bits.to(tl.float16, bitcast=True).to(tl.float32)
        )
    else:
        numbers = bits.to(tl.int32).to(tl.float32, bitcast=True)
    return numbers


@inlined
def integers_of(bits: tl.tensor, width: tl.tensor, kind: tl.tensor) -> tl.tensor:
    """The values of an integer type of `width` bytes, as int64. Those of uint64 wrap."""
    unused = tl.where(kind == UNSIGNED, 64 - 8 * width, 0).to(tl.uint64)
    own = tl.full((), 0xFFFFFFFFFFFFFFFF, tl.uint64) >> unused
    return bits.to(tl.int64) & own.to(tl.int64, bitcast=True)


@inlined
def doubles_of(bits: tl.tensor, width: tl.tensor, kind: tl.tensor) -> tl.tensor:
    """The nearest float64 to the values of any type, whose bits were widened to int64."""
    if kind == SIGNED:
        numbers = bits.to(tl.float64)
    elif kind == UNSIGNED:
        numbers = integers_of(bits, width, kind).to(tl.uint64, bitcast=True).to(tl.float64)
    elif width == 8:
        numbers = bits.to(tl.float64, bitcast=True)
    elif width == 4:
        numbers = floats_of(bits.to(tl.int32), kind).to(tl.float64)
    else:
        numbers = floats_of(bits.to(tl.int16), kind).to(tl.float64)
    return numbers


@inlined
def load_weights(
    weights: tl.tensor, offsets: tl.tensor, mask: tl.tensor, width: tl.tensor
) -> tl.tensor:
    """Bits of any width, widened to int64. A branch saves compiling for each pair of types."""
    if width == 4:
        bits = tl.load(weights.to(tl.pointer_type(tl.int32)) + offsets, mask, 0).to(tl.int64)
    elif width == 8:
        bits = tl.load(weights.to(tl.pointer_type(tl.int64)) + offsets, mask, 0)
    elif width == 2:
        bits = tl.load(weights.to(tl.pointer_type(tl.int16)) + offsets, mask, 0).to(tl.int64)
    else:
        bits = tl.load(weights + offsets, mask, 0).to(tl.int64)
    return bits
