"""From a tile's values to their cells. Arithmetic may guess, and a comparison of keys decides.

A ruler is `(marks, count, step, shift, digit_bits, rounds)`. `marks` has `count` ascending keys,
and `step` is the greatest power of two up to `count`, at which a binary search starts.

For thresholds, a value's slot is the number of marks at or below it. Three floats come before the
marks: an origin, a scale and a margin. If `step` is `EVEN`, then `(x - origin) * scale` is within
the margin, which is under a half, of `i` at mark `i`.

For radix counts, each row has its own marks, and each mark starts `2**digit_bits` cells of
`2**shift` keys. With `rounds`, those are the keys of the nearest float32, and zero is in no cell.
"""

from __future__ import annotations

import triton.language as tl

from ogive.gpu.kernels.launching import inlined
from ogive.gpu.kernels.reading import FLOAT, doubles_of, floats_of, keys_of

EVEN = tl.constexpr(-1)
HEADER = tl.constexpr(3)
# From here on float32 has only whole numbers, so adding this rounds sooner than a conversion.
_WHOLE, _WHOLE_BITS = tl.constexpr(2.0**23), tl.constexpr(0x4B000000)
_GREATEST_FLOAT32_KEY = tl.constexpr(0x7F7FFFFF)


@inlined
def _search(keys: tl.tensor, live: tl.tensor, marks: tl.tensor, ruler: tl.tuple) -> tl.tuple:
    """How many marks are at or below each key, and the last of those."""
    found, last, step = tl.zeros(keys.shape, tl.int32), keys, ruler[2]
    while step > 0:
        exists = live & (found + step <= ruler[1])
        mark = tl.load(marks + (found + step - 1), exists, 0)
        is_passed = exists & (mark <= keys)
        found, last = tl.where(is_passed, found + step, found), tl.where(is_passed, mark, last)
        step = step >> 1
    return found, last


@inlined
def _guess(bits: tl.tensor, keys: tl.tensor, kind: tl.tensor, ruler: tl.tuple) -> tl.tensor:
    """Slots among even marks. Only a value within the margin of a mark is compared with it."""
    REAL: tl.constexpr = tl.float64 if keys.dtype.primitive_bitwidth == 64 else tl.float32
    origin = tl.load(ruler[0]).to(REAL, bitcast=True)
    scale = tl.load(ruler[0] + 1).to(REAL, bitcast=True)
    margin = tl.load(ruler[0] + 2).to(REAL, bitcast=True).to(tl.float32)
    numbers = floats_of(bits, kind) if kind >= FLOAT else keys.to(REAL)
    position = ((numbers - origin) * scale).to(tl.float32)
    rounded = tl.minimum(tl.maximum(position, 0.0), (ruler[1] - 1).to(tl.float32)) + _WHOLE
    nearest = rounded.to(tl.int32, bitcast=True) - _WHOLE_BITS
    beyond = position - (rounded - _WHOLE)
    # NaN is not close, so it reads no mark.
    is_close = tl.abs(beyond) <= margin
    mark = tl.load(ruler[0] + HEADER + nearest, is_close, 0)
    return nearest + tl.where(is_close, keys >= mark, beyond > 0).to(tl.int32)


@inlined
def find_slots(
    bits: tl.tensor, keys: tl.tensor, live: tl.tensor, kind: tl.tensor, ruler: tl.tuple
) -> tl.tensor:
    if ruler[2] == EVEN:
        slots = _guess(bits, keys, kind, ruler)
    else:
        slots = _search(keys, live, ruler[0] + HEADER, ruler)[0]
    return slots


@inlined
def _float32_keys(bits: tl.tensor, kind: tl.tensor) -> tl.tensor:
    """The keys of the nearest finite float32. Integers round to float64 first, as on the CPU."""
    WIDTH: tl.constexpr = bits.dtype.primitive_bitwidth
    if kind >= FLOAT:
        numbers = floats_of(bits, kind).to(tl.float32)
    else:
        numbers = doubles_of(bits.to(tl.int64), tl.full((), WIDTH // 8, tl.int32), kind).to(
            tl.float32
        )
    keys = keys_of(numbers.to(tl.int32, bitcast=True), tl.full((), FLOAT, tl.int32))
    return tl.maximum(tl.minimum(keys, _GREATEST_FLOAT32_KEY), -_GREATEST_FLOAT32_KEY)


@inlined
def find_digits(
    bits: tl.tensor,
    keys: tl.tensor,
    live: tl.tensor,
    rows: tl.tensor,
    kind: tl.tensor,
    ruler: tl.tuple,
) -> tl.tensor:
    """Radix cells, or -1 for none."""
    SPAN: tl.constexpr = tl.uint64 if keys.dtype.primitive_bitwidth == 64 else tl.uint32
    if ruler[5] != 0:
        keys = _float32_keys(bits, kind).to(keys.dtype)
        live = live & (keys != 0)
    found, start = _search(keys, live, ruler[0] + rows * ruler[1], ruler)
    digits = (keys - start).to(SPAN, bitcast=True) >> ruler[3].to(SPAN)
    is_inside = (found > 0) & (digits >> ruler[4].to(SPAN) == 0)
    return tl.where(is_inside, ((found - 1) << ruler[4]) + digits.to(tl.int32), -1)
