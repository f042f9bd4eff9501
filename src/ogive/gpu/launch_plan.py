"""Cuts strided tensors of any shape and size into launches of three axes, in memory order."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from torch import Tensor

from ogive.arrays.tiles import cut_into_boxes
from ogive.gpu.kernels import tuning
from ogive.gpu.kernels.launching import most_programs


class Axis(NamedTuple):
    length: int
    # In the values, in the tensor that goes with them, and in the numbers of the rows.
    strides: tuple[int, int, int]


_NO_AXIS = Axis(1, (0, 0, 0))


class Launch(NamedTuple):
    """One launch. Each of the last three fields is a start, and a stride for each axis."""

    planes: int
    sizes: tuple[int, int, int]  # of the whole launch, of its middle axis and of its inner one
    values: tuple[int, ...]
    other: tuple[int, ...]
    rows: tuple[int, ...]

    def programs(self, values: Tensor) -> int:
        """How many share all the tiles."""
        return min(
            -(-self.sizes[0] // tuning.GLOBAL.tile), most_programs(values.device, tuning.GLOBAL)
        )

    def parts(self, values: Tensor, shape: tuning.Shape) -> int:
        """How many programs share the tiles of each plane."""
        tiles = -(-self.sizes[1] * self.sizes[2] // shape.tile)
        return max(min(tiles, most_programs(values.device, shape) // self.planes), 1)


class LaunchPlan:
    """The launches that cover values, which are not empty, and any tensor of the same shape.

    Each slice along the `kept` axes is a row, and rows are numbered in C order.
    """

    def __init__(self, values: Tensor, other: Tensor | None, kept: Collection[int] = ()) -> None:
        shape, rows, row_strides = values.shape, 1, [0] * values.ndim
        for axis in sorted(kept, reverse=True):
            row_strides[axis], rows = rows, rows * shape[axis]
        beside = [0] * values.ndim if other is None else other.stride()
        strides = zip(values.stride(), beside, row_strides, strict=True)
        axes = [Axis(*each) for each in zip(shape, strides, strict=True) if each[0] > 1]
        self._axes = sorted(axes, key=lambda axis: -(axis.strides[0] or math.inf))
        self._across = _merged([axis for axis in self._axes if axis.strides[2]])
        self._along = _merged([axis for axis in self._axes if not axis.strides[2]])

    def has_planes(self, shortest: int) -> bool:
        """Whether a program can keep to one row, and still read neighbouring values for long."""
        if not self._across:
            return True
        length = math.prod(axis.length for axis in _longest(self._along, 2)[0])
        return not self._axes[-1].strides[2] and length >= max(shortest, tuning.SHORTEST_ROW)

    def by_planes(self) -> Iterator[Launch]:
        """Launches in which only the outer axis changes the row."""
        inner, rest = _longest(self._along, 2)
        outer, looped = _longest(self._across + rest, 1)
        return _launches(outer + inner, looped)

    def by_memory(self) -> Iterator[Launch]:
        return _launches(*_longest(_merged(self._axes), 3))


def _merged(axes: list[Axis]) -> list[Axis]:
    """Neighbours as one axis, wherever the outer one just continues the inner one."""
    merged: list[Axis] = []
    for axis in axes:
        if merged and merged[-1].strides == tuple(axis.length * step for step in axis.strides):
            axis = Axis(merged.pop().length * axis.length, axis.strides)
        merged.append(axis)
    return merged


def _longest(axes: list[Axis], count: int) -> tuple[list[Axis], list[Axis]]:
    """Exactly `count` axes, which are the longest in their own order, and then the rest."""
    if len(axes) <= count:
        return [_NO_AXIS] * (count - len(axes)) + axes, []
    ranked = sorted(range(len(axes)), key=lambda index: -axes[index].length)
    return [axes[index] for index in sorted(ranked[:count])], [axes[i] for i in ranked[count:]]


def _launches(launched: Sequence[Axis], looped: Sequence[Axis]) -> Iterator[Launch]:
    shape = tuple(axis.length for axis in launched)
    boxes = cut_into_boxes(shape, tuning.MOST_VALUES_A_LAUNCH)
    places = itertools.product(*(range(axis.length) for axis in looped))
    for place, box in itertools.product(places, boxes):
        planes, middle, inner = (len(range(n)[cut]) for n, cut in zip(shape, box, strict=True))
        corner = list(zip([*(cut.start for cut in box), *place], [*launched, *looped], strict=True))
        values, other, rows = (
            (
                sum(index * axis.strides[operand] for index, axis in corner),
                *(axis.strides[operand] for axis in launched),
            )
            for operand in range(3)
        )
        yield Launch(planes, (planes * middle * inner, middle, inner), values, other, rows)
