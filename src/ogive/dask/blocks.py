"""Takes Dask collections in, as grids of blocks with their weights beside them.

A grid is a Dask array. That of a table has one axis, and its blocks are runs of rows of any kind.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.adapters import is_dask
from ogive.arrays.dtypes import Array, DType, is_missing, is_supported
from ogive.arrays.intake import take_in, take_in_numbers
from ogive.arrays.sources import ArraySource, Source
from ogive.dask import frames
from ogive.dask.frames import is_framed
from ogive.dask.graphs import assembled, map_blocks, reduce_groups


def is_lazy(data: Any) -> bool:
    return isinstance(data, da.Array) or is_framed(data)


def unwrapped(data: Any, name: str) -> Any:
    """An array, series or frame of Dask's, or else data in memory. xarray may wrap either."""
    if not is_lazy(data) and hasattr(type(data), "__dask_graph__"):
        if not hasattr(type(data), "__array__"):
            raise OgiveTypeError(
                f"{name} must be a Dask array, series or data frame, not {type(data).__name__}"
            )
        inner = getattr(data, "data", None)
        data = inner if is_lazy(inner) else np.asarray(data)
    return data.compute() if isinstance(data, da.Array) and not data.ndim else data


def gathered(data: Any) -> Any:
    return data.compute() if is_lazy(data) else data


def computed(small: Any) -> Any:
    """An argument such as a range in memory, if it or any of its items is Dask's."""
    if type(small) in (list, tuple) and any(map(is_dask, small)):
        return type(small)(map(computed, small))
    return small.compute() if is_dask(small) else small


def needs_numpy(data: Any, weights: Any) -> bool:
    """Whether these hold objects or the like, which NumPy takes only all at once."""
    dtypes = [each.dtype for each in (data, weights) if isinstance(each, da.Array | Source)]
    return any(dtype.kind in "Ocf" and not is_supported(dtype) for dtype in dtypes)


def sample_of(collection: Any) -> Any:
    """No rows of the collection, in memory, with its dtypes and any columns."""
    if is_framed(collection):
        return frames.meta_of(collection)
    known = [0 if math.isnan(length) else length for length in collection.shape[1:]]
    return np.empty([0, *known], collection.dtype)


def stand_in(array: Any) -> Source:
    """An array's shape and dtype, for the checks that need no values. An unknown length is 1."""
    shape = [1 if math.isnan(length) else length for length in array.shape]
    return take_in(np.broadcast_to(np.zeros((), array.dtype), shape), "")


def go_together(data: Any, weights: Any) -> bool:
    """Whether both come from one source, so that blocks of unknown size are likely to match."""
    if isinstance(data, da.Array) and isinstance(weights, da.Array):
        return bool(data.dask.layers.keys() & weights.dask.layers.keys())
    return frames.can_pair(data, weights)


def as_grids(data: Any, weights: Any) -> tuple[Any, Any]:
    """Each Dask series or frame as a grid of its partitions. Anything else is left as it is."""
    if frames.can_pair(data, weights):
        pairs = _partitions(frames.paired(data, weights), True)
        first, second = (
            map_blocks(operator.itemgetter(i), "pick", [pairs], object) for i in (0, 1)
        )
        return first, second
    optimise = frames.may_optimise_separately(data, weights)
    first, second = (
        _partitions(frames.as_declared(each), optimise) if is_framed(each) else each
        for each in (data, weights)
    )
    return first, second


def _partitions(frame: Any, optimise: bool) -> Any:
    parts = frame.to_delayed(optimize_graph=optimise)
    return _regridded(parts[0], [part.key for part in parts], [(math.nan,) * len(parts)])


def _regridded(owner: Any, keys: list[Any], chunks: list[Any]) -> Any:
    """The same blocks, in order, as a grid that has only one along each axis but the first."""
    name, rest = f"ogive-rows-{tokenize(keys, len(chunks))}", (0,) * (len(chunks) - 1)
    layer = {(name, index, *rest): key for index, key in enumerate(keys)}
    graph = HighLevelGraph.from_collections(name, layer, [owner])
    return da.Array(graph, name, tuple(chunks), meta=np.empty((0, *rest), object))


def whole_rows(matrix: Any) -> Any:
    """A Dask matrix whose blocks each have every column."""
    if math.isnan(matrix.shape[1]):
        matrix = measured(matrix)
    if matrix.numblocks[1] == 1:
        return matrix
    return matrix.rechunk({1: -1} if math.isnan(matrix.shape[0]) else {0: "auto", 1: -1})


def as_table(data: Any, weights: Any) -> tuple[Any, Any]:
    """A series, frame, vector or matrix of `whole_rows` as runs of rows, with a weight for each."""
    rows, weight_grid = as_grids(data, weights)
    if rows.ndim == 2:
        keys = [row[0] for row in rows.__dask_keys__()]
        rows = _regridded(rows, keys, [rows.chunks[0]])
    if weights is None:
        return rows, None
    weight_grid = _as_numbers(weight_grid, weights, "weights")
    if weight_grid.shape[1:] == (1,):
        weight_grid = weight_grid[:, 0]

    def check(values: Source, weights: Source) -> None:
        if weights.shape != values.shape:
            raise OgiveValueError(
                f"there are {values.size:,} rows, and weights of shape {weights.shape}"
            )

    return lined_up(rows, weight_grid, check, trusting=go_together(data, weights))


def as_numbers(data: Any, weights: Any, name: str) -> tuple[Any, Any]:
    """The values as a Dask array whose blocks have its dtype, and the weights so or in memory."""
    values, weight_grid = as_grids(data, weights)
    weight_grid = None if weights is None else _as_numbers(weight_grid, weights, "weights")
    return _as_numbers(values, data, name), weight_grid


def _as_numbers(grid: Any, data: Any, name: str) -> Any:
    if not is_lazy(data):
        return _as_numpy(take_in(data, name))
    sample = sample_of(data)
    dtypes = [sample.dtype] if hasattr(type(sample), "dtype") else list(sample.dtypes)
    if is_framed(data) and any(dtype == np.dtype(object) for dtype in dtypes):
        raise OgiveTypeError(f"{name} holds objects; convert them with astype")
    frames.check_categories(data, name)
    source = take_in_numbers(sample, name)
    if grid.ndim < sample.ndim:
        grid = _regridded(grid, grid.__dask_keys__(), [grid.chunks[0], source.shape[1:]])
    dtype = source.dtype if is_framed(data) else data.dtype
    return map_blocks(functools.partial(_conformed, dtype, name), "numbers", [grid], dtype)


def _as_numpy(source: Source) -> Array:
    """The values in their shape, masked where they are missing."""
    if isinstance(source, ArraySource) and not source.bfloat16:
        values, mask = source.array, source.mask
    elif not source.size:
        return np.empty(source.shape, source.dtype)
    else:
        values, present = source.read(0, source.size)
        values = values.reshape(source.shape)
        mask = None if present is None else ~present.reshape(source.shape)
    return values if mask is None else np.ma.MaskedArray(values, mask)


def _conformed(dtype: DType, name: str, block: Any) -> Array:
    """Edges and results follow the dtype that Dask declares, which a block may not have."""
    if isinstance(block, np.ndarray) and block.dtype == dtype:
        return block
    found = _as_numpy(take_in_numbers(block, name))
    if found.dtype == dtype or not found.size:
        return found if found.size else np.empty(found.shape, dtype)
    if np.can_cast(found.dtype, dtype):
        converted = found.astype(dtype)
        with np.errstate(invalid="ignore"):
            if np.ma.all((converted.astype(found.dtype) == found) | is_missing(found)):
                return converted
    raise OgiveTypeError(
        f"{name} has a partition of dtype {found.dtype}, but tells Dask that its dtype is {dtype}; "
        "give it the right dtype or meta"
    )


def measured(grid: Any, but: Sequence[int] = ()) -> Any:
    """The grid with its blocks' sizes known, `but` perhaps along some axes. It may take a pass."""
    if not any(math.isnan(size) for axis, size in enumerate(grid.shape) if axis not in but):
        return grid
    shapes = assembled(reduce_groups([grid], (), _shape, operator.itemgetter(0)))
    chunks = tuple(
        tuple(np.moveaxis(shapes[..., axis], axis, 0).reshape(count, -1)[:, 0].tolist())
        for axis, count in enumerate(grid.numblocks)
    )
    return da.Array(grid.dask, grid.name, chunks, meta=np.empty((0,) * grid.ndim, grid.dtype))


def _shape(place: tuple[int, ...], block: Any) -> Array:
    return np.array(block.shape[: len(place)], ndmin=len(place) + 1)


def lined_up(
    values: Any,
    weights: Any,
    check: Callable[[Source, Source], object],
    axes: Sequence[int] = (),
    trusting: bool = False,
) -> tuple[Any, Any]:
    """Both in one grid, once `check` has accepted their shapes.

    The weights may have the shape of `axes`. If `trusting`, blocks of unknown size are paired as
    they are when there are as many of each, and compared when they are computed.
    """
    is_alike = isinstance(weights, da.Array) and weights.numblocks == values.numblocks
    if trusting and is_alike and math.isnan(values.size) and math.isnan(weights.size):
        work = functools.partial(_beside, values.ndim)
        return values, map_blocks(work, "weights", [values, weights], weights.dtype)
    values, weights = measured(values), measured(weights)
    check(stand_in(values), stand_in(weights))
    chunks = values.chunks
    if is_partial := weights.shape != values.shape:
        spread = tuple(slice(None) if axis in axes else None for axis in range(values.ndim))
        weights = weights.transpose(np.argsort(axes).tolist())[spread]
        chunks = tuple(each if axis in axes else (1,) for axis, each in enumerate(chunks))
    if not weights.size:
        weights = np.empty(weights.shape, weights.dtype)
    if isinstance(weights, da.Array):
        weights = weights.rechunk(chunks)
    else:
        weights = da.from_array(weights, chunks, asarray=False)
    if is_partial:
        weights = map_blocks(_stretched, "weights", [values, weights], weights.dtype)
    return values, weights


def _beside(ndim: int, block: Any, weights: Array) -> Array:
    if weights.shape != block.shape[:ndim]:
        raise OgiveValueError(
            f"weights must be partitioned as the values are, but one partition has the shape "
            f"{weights.shape} beside values of shape {block.shape}; to match them by position, "
            "give the weights as an array whose chunk sizes are known"
        )
    return weights


def _stretched(block: Array, weights: Array) -> Array:
    values = np.broadcast_to(np.asarray(weights), block.shape)
    if not np.ma.is_masked(weights):
        return values
    return np.ma.MaskedArray(values, np.broadcast_to(np.ma.getmask(weights), block.shape))
