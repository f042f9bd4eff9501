"""`ogive.dask.summarize`: any distribution, filled a partition at a time."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive._support.wording import no_column
from ogive.arrays.intake import frame_columns, is_frame, pair_up, take_in, take_in_numbers
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.weights import check_weight_dtype
from ogive.dask import blocks, frames
from ogive.dask.graphs import reduction
from ogive.distributions.base import BaseDistribution, State
from ogive.distributions.totals import Totals

Filled = TypeVar("Filled", bound=BaseDistribution[Any])


def summarize(collection: Any, distribution: Any, weights: Any = None) -> Any:
    """Add a Dask collection's values to a copy of a distribution, lazily.

    Each worker summarises its own partitions. The summaries are merged in a tree whose shape
    depends only on the number of partitions, so the result is the same, byte for byte, whichever
    workers run the tasks and in whatever order. It has the usual guarantee of its class.

    Args:
        collection: A Dask array of any shape, a series or a data frame.
        distribution: Any of ogive's distributions. It is not changed, and the values that it
            already holds count once in the result.
        weights: One number, or a weight for each value, as a Dask collection or in memory. For a
            data frame, give a weight for each row, or the name of a column. Weights are matched
            with values by position. If the sizes of the partitions are unknown, this call measures
            them, unless the values and weights have the same source and the same partitions.

    Returns:
        A lazy Dask value. Computing it gives the distribution or, for a data frame, a dictionary
            with a distribution for each column.

    Examples:
        >>> import dask.array as da
        >>> import ogive.dask
        >>> values = da.arange(101, chunks=25)
        >>> sketch = ogive.dask.summarize(values, ogive.QuantileSketch()).compute()
        >>> sketch.count, int(sketch.quantile(0.5))
        (101, 50)
    """
    if not isinstance(distribution, BaseDistribution):
        raise OgiveTypeError(
            "distribution must be one of ogive's, such as ogive.QuantileSketch(), "
            f"not {distribution!r:.60}"
        )
    data, weights = blocks.unwrapped(collection, "collection"), blocks.unwrapped(weights, "weights")
    if not blocks.is_lazy(data):
        raise OgiveTypeError(
            "collection must be a Dask array, series or data frame, not "
            f"{type(data).__name__}; for data in memory, call the distribution's update"
        )
    start, blank = copy.copy(distribution), _emptied(distribution)
    sample = blocks.sample_of(data)
    if is_frame(sample) and isinstance(weights, str):
        if weights not in sample.columns:
            raise OgiveValueError(
                no_column(weights, map(str, sample.columns), " to weigh the rows by")
            )
        weights = data[weights]
    constant: tuple[Any, ...] = ()
    if weights is not None:
        given = blocks.sample_of(weights) if blocks.is_lazy(weights) else weights
        source = take_in(given, "weights")
        check_weight_dtype(source)
        if not source.shape:
            copy.copy(blank).update([np.nan], weights)
            constant, weights = (copy.copy(weights),), None
    if is_frame(sample):
        names = list(sample.columns)
        if len(set(names)) < len(names):
            raise OgiveValueError("collection has two columns of one name")
        frames.check_categories(data, "collection")
        columns_in(sample, names, "column")
        work = functools.partial(_with, functools.partial(fill_columns, blank, names, "column"))
        finish = functools.partial(_by_name, start, names)
        grids = blocks.as_table(data, weights)
        return reduction("summarize", grids, functools.partial(work, constant), add_columns, finish)
    grids = blocks.as_numbers(data, weights, "collection")
    if weights is not None:
        grids = blocks.lined_up(*grids, pair_up, trusting=blocks.go_together(data, weights))
    work = functools.partial(_with, functools.partial(_filled, blank), constant)
    return reduction("summarize", grids, work, _added, functools.partial(operator.add, start))


def filled_like(distribution: Filled, values: Any, weights: Any) -> Filled:
    """What `update` adds: these values alone, with a frame's all together, computed now."""
    values, blank = blocks.unwrapped(values, "values"), _emptied(distribution)
    if not blocks.is_lazy(values):
        return blank.update(values, blocks.gathered(weights))
    if frames.is_framed(values) and values.ndim == 2:
        if frames.is_framed(weights):
            values, weights = blocks.as_numbers(values, weights, "values")
        else:
            values = blocks.as_numbers(values, None, "values")[0]
    filled: Filled = summarize(values, blank, weights).compute()
    return filled


def _emptied(distribution: Filled) -> Filled:
    blank = copy.copy(distribution)
    blank._state = State(Totals(), None)
    return blank


def _with(work: Any, constant: tuple[Any, ...], *parts: Any) -> Any:
    return work(*parts, *constant)


def _filled(blank: Any, values: Any, weights: Any = None) -> Any:
    # The worker's own threads fill its cores.
    return copy.copy(blank).update(values, weights, threads=1)


def _added(parts: Sequence[Any]) -> Any:
    return functools.reduce(operator.add, parts)


def columns_in(rows: Any, names: Sequence[Hashable], what: str) -> list[Source]:
    """The columns of a frame or a matrix, which must be numbers or times."""
    if not is_frame(rows):
        matrix = take_in_numbers(rows, "X")
        assert isinstance(matrix, ArraySource)
        return matrix.split_columns()
    columns = []
    for name, (_, column) in zip(names, frame_columns(rows, "collection"), strict=True):
        with prefixed(f"{what} {name!r}"):
            columns.append(take_in_numbers(column, "values"))
    return columns


def fill_columns(
    blank: Any, names: Sequence[Hashable], what: str, rows: Any, weights: Any = None
) -> list[Any]:
    """A distribution for each column of some rows."""
    filled = []
    for name, column in zip(names, columns_in(rows, names, what), strict=True):
        with prefixed(f"{what} {name!r}"):
            filled.append(_filled(blank, column, weights))
    return filled


def add_columns(parts: list[list[Any]]) -> list[Any]:
    return [_added(column) for column in zip(*parts, strict=True)]


def _by_name(start: Any, names: list[Hashable], filled: list[Any]) -> dict[Hashable, Any]:
    found = {}
    for name, each in zip(names, filled, strict=True):
        with prefixed(f"column {name!r}"):
            found[name] = start + each
    return found
