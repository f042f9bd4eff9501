"""The backend for values that this process can read a block at a time."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.arrays import counting, exotic
from ogive.arrays.backend import Backend, Buckets, WeightFitter
from ogive.arrays.buckets import fill_buckets, laid_out_like
from ogive.arrays.counting import Extremes, SlotSurvey, Term, Window
from ogive.arrays.density import as_density
from ogive.arrays.dtypes import Array, DType, is_supported
from ogive.arrays.intake import pair_up, take_in
from ogive.arrays.joint import sum_by_slice
from ogive.arrays.outputs import Output
from ogive.arrays.quantiles import slices
from ogive.arrays.quantiles.query import Answers, Query, Selector
from ogive.arrays.sources import ArraySource, Source


class CpuBackend:
    """Runs the compiled kernels on threads. Results are NumPy's arrays, unless `gives_tensors`."""

    __slots__ = ("_flat", "_gives_tensors", "_sizes", "size", "threads", "values", "weights")

    def __init__(
        self,
        values: Source,
        weights: Source | None,
        threads: int | None,
        gives_tensors: bool = False,
        sizes: slices.Sizes = slices.DEFAULT_SIZES,
    ) -> None:
        self.values = values
        self.weights = weights
        self.size = values.size
        self.threads = threads
        self._gives_tensors = gives_tensors
        self._sizes = sizes
        # The values in the order of their memory, for the passes that need no weights.
        self._flat = values if len(values.shape) < 2 else pair_up(values, None)[0]

    def on_host(self, argument: object, name: str) -> Any:
        return argument

    def output(self, given: object, name: str, arguments: Mapping[str, object]) -> Output:
        output = Output.of(given, name)
        output.check_separate({other: take_in(each, other) for other, each in arguments.items()})
        return output

    def line_up(self, axes: tuple[int, ...] | None, fit: WeightFitter) -> None:
        if self.weights is not None:
            self.weights = fit(self.values, self.weights)

    def extremes(self, finite: bool) -> Extremes:
        return counting.find_extremes(self._flat, finite, self.threads)

    def survey_slot(self, bounds: Array) -> SlotSurvey:
        return counting.survey_slot(self._flat, bounds, self.threads)

    def count_slots(self, thresholds: Array) -> Array:
        if not self.size:
            return np.zeros(thresholds.size + 2, np.int64)
        return counting.sum_by_slot(self._flat, None, thresholds, self.threads)

    def sum_terms(self, term: Term, window: Window, scale: float) -> float:
        return counting.sum_terms(self._flat, term, window, scale, self.threads)

    def sum_by_bin(self, edges: Array, axes: tuple[int, ...] | None) -> Array:
        values = self.values
        weights = self.weights
        if weights is not None and not is_supported(weights.dtype):
            return exotic.sum_by_slice(values, weights, edges, axes)
        if axes is not None:
            return sum_by_slice(values, weights, edges, axes, self.threads)
        if weights is None:
            return counting.sum_by_bin(self._flat, None, edges, self.threads)
        # Different shapes, which torch allows, pair in the logical order that sources are read in.
        if weights.shape == values.shape:
            values, weights = pair_up(values, weights)
        return counting.sum_by_bin(values, weights, edges, self.threads)

    def density(self, sums: Array, edges: Array) -> Array:
        return as_density(sums, [edges])

    def find_buckets(self, buckets: Buckets, dtype: DType, output: Output | None) -> Any:
        limits, side, missing, descending = buckets
        # Other sources convert as they are read, which can fail part of the way through.
        direct = output if isinstance(self.values, ArraySource) else None
        result = laid_out_like(self.values, dtype) if direct is None else direct.array
        fill_buckets(result, self.values, limits, side, missing, self.threads)
        if descending:
            np.subtract(limits.size, result, out=result)
        return self.deliver(result, output) if direct is None else direct.written()

    def selector(self) -> Selector:
        values, weights = pair_up(self.values, self.weights)
        return slices.selector_of(values, weights, self.threads, self._sizes)

    def answer_slices(self, axes: tuple[int, ...], query: Query) -> Answers:
        return slices.answer(self.values, self.weights, axes, query, self.threads, self._sizes)

    def deliver(
        self, result: Array, output: Output | None = None, dtype: DType | None = None
    ) -> Any:
        if output is not None:
            return output.write(output.fitted(result))
        if dtype is not None and dtype != result.dtype:
            with np.errstate(over="warn", under="ignore"):
                result = result.astype(dtype)
        if self._gives_tensors:
            return sys.modules["torch"].from_numpy(result)
        return result if result.ndim else result[()]


if TYPE_CHECKING:
    _CONFORMS: type[Backend[Array]] = CpuBackend
