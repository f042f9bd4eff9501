"""Axes, and cutting an N-dimensional source into boxes that follow its memory."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ogive._support.errors import OgiveAxisError, OgiveTypeError, OgiveValueError
from ogive.arrays.intake import take_in_small
from ogive.arrays.sources import ArraySource, Box, Source
from ogive.arrays.tensors import TensorSource


def check_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """The named axes, counted from the front, in the order given."""
    try:
        named = [operator.index(each) for each in (axis if np.iterable(axis) else [axis])]
    except TypeError as error:
        raise OgiveTypeError(f"axis must be an integer or a tuple of them, not {axis!r}") from error
    for each in named:
        if not -ndim <= each < ndim:
            raise OgiveAxisError(each, ndim)
    axes = tuple(each % ndim for each in named)
    if len(set(axes)) < len(axes):
        raise OgiveValueError(f"repeated axis in axis={axis!r}")
    return axes


def spread_over(weights: Source, shape: tuple[int, ...], axes: tuple[int, ...]) -> Source:
    """Weights of this shape, from those that have it or the shape of the reduced `axes`."""
    if weights.shape == shape:
        return weights
    along = tuple(shape[axis] for axis in axes)
    if weights.shape != along:
        raise OgiveValueError(
            f"weights should have the same shape as the values, {shape}, or as the reduced axes, "
            f"{along}, not {weights.shape}"
        )
    if isinstance(weights, TensorSource):
        in_order = weights.tensor.permute(np.argsort(axes).tolist())
        places = tuple(slice(None) if axis in axes else None for axis in range(len(shape)))
        return weights.viewed(in_order[places].expand(shape))
    if not isinstance(weights, ArraySource):
        weights = ArraySource(take_in_small(weights, "weights"))
    others = tuple(axis for axis in range(len(shape)) if axis not in axes)

    def spread(array: Any) -> Any:
        return np.broadcast_to(np.expand_dims(array.transpose(np.argsort(axes)), others), shape)

    return weights.viewed(
        spread(weights.array), None if weights.mask is None else spread(weights.mask)
    )


def cut_into_boxes(
    shape: tuple[int, ...],
    most_values: int,
    kept: Collection[int] = (),
    most_slices: int = 1,
    first: Iterable[int] = (),
) -> list[Box]:
    """Boxes that cover a shape, each of few enough values and few enough slices of `kept` axes.

    A box takes all that it can of the axes `first`, and then of the others from the last back.
    """
    cuts: dict[int, list[slice]] = {}
    for axis in dict.fromkeys([*first, *reversed(range(len(shape)))]):
        room = min(most_values, most_slices) if axis in kept else most_values
        pieces = -(-shape[axis] // max(room, 1))
        extent = -(-shape[axis] // pieces) if pieces else 1
        cuts[axis] = [slice(start, start + extent) for start in range(0, shape[axis], extent)]
        most_values //= extent
        if axis in kept:
            most_slices //= extent
    return list(itertools.product(*(cuts[axis] for axis in range(len(shape)))))
