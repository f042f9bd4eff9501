"""`ogive.describe` and `QuantileBinner` on Dask collections."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ogive._support.errors import OgiveValueError, prefixed
from ogive.arrays.dtypes import Array
from ogive.binning.bins import Bins
from ogive.binning.columns import DenseColumns
from ogive.binning.fitting import Fit, check_weighty, decode, starting_sketches
from ogive.dask import blocks, frames
from ogive.dask.codes import map_values
from ogive.dask.graphs import reduce_all
from ogive.dask.summaries import add_columns, columns_in, fill_columns
from ogive.distributions.sketch import QuantileSketch
from ogive.tables.describe import state_of_object
from ogive.tables.request import Request
from ogive.tables.state import TableState, merged_states


def state_of_collection(data: Any, weights: Any, request: Request) -> TableState:
    """`weights` are those that are not one of its columns."""
    data = blocks.unwrapped(data, "source")
    weights = blocks.unwrapped(weights, "weights")
    if not blocks.is_lazy(data):
        return state_of_object(data, blocks.gathered(weights), request)
    if data.ndim == 2 and not frames.is_framed(data) and not data.dtype.names:
        data = blocks.whole_rows(data)
    elif data.ndim > 1 and not frames.is_framed(data):
        data = blocks.measured(data).ravel()
        weights = None if weights is None else blocks.measured(_as_array(weights)).ravel()
    # This refuses what a call in memory would, before any work.
    sample = state_of_object(blocks.sample_of(data), None, request)
    if frames.is_framed(data) and data.ndim == 2 and (request.columns or request.exclude):
        request = request.only(sample.names)
        needed = request.selection(sample.headings.whole).needed
        data = _only(data, list(dict.fromkeys([*needed, *request.options.types])))
    request = dataclasses.replace(request, threads=request.threads or 1)
    work = functools.partial(_state_of_rows, request)
    merge = functools.partial(merged_states, request)
    state: TableState = reduce_all(blocks.as_table(data, weights), work, merge)
    return state


def _as_array(weights: Any) -> Any:
    return blocks.as_numbers(weights, None, "weights")[0]


def _only(frame: Any, names: list[str]) -> Any:
    """Dask then reads no other column."""
    is_plain = frame.columns.is_unique and set(names) <= set(frame.columns)
    return frame[names] if is_plain else frame


def _state_of_rows(request: Request, rows: object, weights: object = None) -> TableState:
    return state_of_object(rows, weights, request)


def lazy_columns(data: Any) -> LazyColumns | None:
    """None if this only could have held a Dask array, and is in memory."""
    return LazyColumns(table) if blocks.is_lazy(table := blocks.unwrapped(data, "X")) else None


class LazyColumns:
    """The columns of a Dask frame or matrix, for fitting and applying bins where they lie."""

    def __init__(self, table: Any) -> None:
        if table.ndim != 2:
            raise OgiveValueError(f"X must have rows and columns, not {table.ndim} dimensions")
        frames.check_categories(table, "X")
        self._table = table if frames.is_framed(table) else blocks.whole_rows(table)
        self.sample = blocks.sample_of(self._table)
        if not self.sample.shape[1]:
            raise OgiveValueError("X must have at least one column")

    def fit(
        self, names: Sequence[str], weights: Any, max_bins: int, epsilon: float, before: Fit | None
    ) -> Fit:
        """`Fit.of`, in one pass over the partitions."""
        sketches = starting_sketches(names, epsilon, before)
        columns_in(self.sample, names, "feature")
        grids = blocks.as_table(self._table, blocks.unwrapped(weights, "weights"))
        work = functools.partial(_sketch_rows, QuantileSketch(sketches[0].epsilon), names)
        rows, weighty, added = reduce_all(grids, work, _merge_sketches)
        if not rows:
            raise OgiveValueError("X must have at least one row")
        check_weighty(weighty, before)
        for name, sketch, more in zip(names, sketches, added, strict=True):
            with prefixed(f"feature {name!r}"):
                sketch.merge(more)
        return Fit.of_sketches(sketches, names, max_bins, 1)

    def encode(self, bins: Bins, threads: int | None) -> Any:
        """The codes, as a lazy collection of the same kind."""
        columns_in(self.sample, [column.name for column in bins.columns], "feature")
        return map_values(functools.partial(_encode, bins, threads or 1), self._table, bins.dtype)

    def decode(self, bins: Bins) -> Any:
        """These codes' medians, as a lazy collection of the same kind."""
        work: Callable[[Any], Array] = functools.partial(_decode, bins)
        work(self.sample)
        return map_values(work, self._table, np.float64)


def _sketch_rows(
    blank: QuantileSketch, names: Sequence[str], rows: Any, weights: Any = None
) -> tuple[int, bool, list[QuantileSketch]]:
    sketches = fill_columns(blank, names, "feature", rows, weights)
    return len(rows), weights is None or bool(np.any(weights)), sketches


def _merge_sketches(parts: list[Any]) -> tuple[int, bool, list[QuantileSketch]]:
    rows, weighty, sketches = zip(*parts, strict=True)
    return sum(rows), any(weighty), add_columns(list(sketches))


def _encode(bins: Bins, threads: int, rows: Any) -> Array:
    if not len(rows):
        return np.empty(rows.shape, bins.dtype)
    return DenseColumns(rows, [column.name for column in bins.columns]).encode(bins, threads)


def _decode(bins: Bins, codes: Any) -> Array:
    plain = np.ma.filled(codes, bins.max_bins) if np.ma.isMaskedArray(codes) else np.asarray(codes)
    values: Array = decode(plain, bins, True, 1)
    return values
