"""Input that has been taken in, and is read a block at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT32, NOT_A_TIME, Array, DType, to_lanes, value_dtype

# Values in a block: half a millisecond of work, against some microseconds of Python. Float sums
# are grouped by block, so changing this changes their last bits.
BLOCK = 1 << 20
# A slice for each axis.
Box: TypeAlias = tuple[slice, ...]
# How hard NumPy may search for a byte that two strided arrays share.
_OVERLAP_EFFORT = 1 << 20


class Source(ABC):
    """An array of any origin, flattened. Nothing is converted until a block is asked for."""

    __slots__ = ("dtype", "shape", "size")
    dtype: DType
    shape: tuple[int, ...]
    size: int

    @property
    def strides(self) -> tuple[int, ...] | None:
        """The bytes between neighbours along each axis, if it can be transposed."""
        return None

    @abstractmethod
    def read(self, start: int, stop: int) -> tuple[Array, Array | None]:
        """A block's values, in any layout, and which of them are present (None: all)."""

    @abstractmethod
    def part(self, box: Box) -> Source:
        """A view of a box."""

    @abstractmethod
    def overlaps(self, array: Array) -> bool:
        """Whether writing to `array` could change these values."""

    def transposed(self, axes: list[int]) -> Source:
        """A view with its axes in the order that `memory_order` gave."""
        return self

    def lanes(self, start: int, stop: int) -> tuple[Array, Array | None]:
        """`read`, as the kernels take it. NaT is marked absent; NaN is left in place."""
        values, present = self.read(start, stop)
        values = to_lanes(values)
        if self.dtype.kind in "mM" and kernels.extremes(values)[0] == NOT_A_TIME:
            known = values != NOT_A_TIME
            present = known if present is None else present & known
        return values, present

    def spans(self, block: int = BLOCK) -> list[tuple[int, int]]:
        """The start and stop of each block."""
        size = self.size
        if size <= block:
            return [(0, size)] if size else []
        return [(start, min(start + block, size)) for start in range(0, size, block)]


class ArraySource(Source):
    """Strided memory. bfloat16 is held as its bits, since NumPy has no such dtype."""

    __slots__ = ("array", "bfloat16", "mask")

    def __init__(self, array: Array, mask: Array | None = None, *, bfloat16: bool = False) -> None:
        self.array, self.mask, self.bfloat16 = array, mask, bfloat16
        self.dtype = FLOAT32 if bfloat16 else value_dtype(array.dtype)
        self.shape, self.size = array.shape, array.size

    @property
    def strides(self) -> tuple[int, ...]:
        return self.array.strides

    def read(self, start: int, stop: int) -> tuple[Array, Array | None]:
        values = _flat_slice(self.array, start, stop)
        present = None if self.mask is None else ~_flat_slice(self.mask, start, stop)
        return widen_bfloat16(values) if self.bfloat16 else values, present

    def part(self, box: Box) -> ArraySource:
        return self.viewed(self.array[box], None if self.mask is None else self.mask[box])

    def overlaps(self, array: Array) -> bool:
        return shares_memory(self.array, array)

    def split_columns(self) -> list[Source]:
        """The columns of a matrix."""
        masks = [None] * self.shape[1] if self.mask is None else self.mask.T
        return [self.viewed(*pair) for pair in zip(self.array.T, masks, strict=True)]

    def viewed(self, array: Array, mask: Array | None) -> ArraySource:
        """The same kind of source over other views."""
        return ArraySource(array, mask, bfloat16=self.bfloat16)

    def transposed(self, axes: list[int]) -> ArraySource:
        mask = None if self.mask is None else self.mask.transpose(axes)
        return self.viewed(self.array.transpose(axes), mask)


class ByteFloatSource(ArraySource):
    """Floats of one byte, held as uint8, with the float32 value of each pattern."""

    __slots__ = ("values",)

    def __init__(self, array: Array, values: Array) -> None:
        super().__init__(array)
        self.dtype, self.values = FLOAT32, values

    def read(self, start: int, stop: int) -> tuple[Array, Array | None]:
        return self.values[_flat_slice(self.array, start, stop)], None

    def viewed(self, array: Array, mask: Array | None) -> ArraySource:
        return ByteFloatSource(array, self.values)


def memory_order(values: Source, weights: Source | None = None) -> list[int]:
    """The axes from the values' longest stride to their shortest, if both can be transposed."""
    axes = list(range(len(values.shape)))
    strides = values.strides
    if strides is not None and (weights is None or weights.strides is not None):
        axes.sort(key=lambda axis: -abs(strides[axis]))
    return axes


def shares_memory(first: Array, second: Array) -> bool:
    """Whether two arrays have a byte in common, or it is too hard to rule out."""
    try:
        return np.shares_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def widen_bfloat16(bits: Array) -> Array:
    """The float32 values of bfloat16 bit patterns."""
    widened: Array = np.left_shift(bits, 16, dtype=np.uint32)
    return widened.view(FLOAT32)


def _flat_slice(array: Array, start: int, stop: int) -> Array:
    """`array.ravel()[start:stop]`, copying no more than that."""
    if array.ndim == 1:
        return array[start:stop]
    if array.flags.c_contiguous:
        return array.reshape(-1)[start:stop]
    row = array.size // len(array)
    (first, head), (last, tail) = divmod(start, row), divmod(stop, row)
    if first == last:
        return _flat_slice(array[first], head, tail)
    parts = [_flat_slice(array[first], head, row)] if head else []
    parts.append(array[first + bool(head) : last].reshape(-1))
    if tail:
        parts.append(_flat_slice(array[last], 0, tail))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
