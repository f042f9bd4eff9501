"""The backend for Dask collections. Each pass runs the CPU's on every block, and merges those."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from ogive._support.errors import OgiveRuntimeError
from ogive.arrays.adapters import is_dask
from ogive.arrays.backend import Backend, Buckets, WeightFitter
from ogive.arrays.counting import (
    Extremes,
    SlotSurvey,
    Term,
    Window,
    merge_extremes,
    merge_slot_surveys,
)
from ogive.arrays.cpu import CpuBackend
from ogive.arrays.density import as_density
from ogive.arrays.dtypes import Array, DType, Number, is_supported
from ogive.arrays.exact import check_comparable
from ogive.arrays.intake import is_exotic, take_in, unsupported
from ogive.arrays.outputs import Output
from ogive.arrays.quantiles.quantile import find_quantiles, reduced_shape
from ogive.arrays.quantiles.query import Answers, Query
from ogive.arrays.quantiles.radix import RadixSelector, SearchLimits
from ogive.arrays.sources import Source
from ogive.arrays.weights import narrowed, sum_dtype
from ogive.dask import blocks, frames
from ogive.dask.codes import map_values
from ogive.dask.graphs import Place, assembled, reduce_all, reduce_groups
from ogive.dask.selection import GridPasses

Reply = TypeVar("Reply")

# A pass brings back about 2**15 cells, or more if there are so many ranks that each would get few.
_CUT_BITS = 15
_MOST_CUT_BITS = 18
_FEWEST_CUT_BITS = 6


class Sizes(NamedTuple):
    """How many values may travel in a search for ranks."""

    # Slices up to this length are brought together on the workers, which takes only one pass.
    longest_moved: int = 1 << 20
    # The last pass brings these to the client.
    most_gathered: int = 1 << 16
    gathered_per_rank: int = 16


DEFAULT_SIZES = Sizes()


def backend_for(
    data: object, name: str, weights: object, threads: int | None, elementwise: bool
) -> Backend[Array]:
    """The backend for anything that claims to be a Dask collection."""
    data = blocks.unwrapped(data, name)
    weights = blocks.unwrapped(weights, "weights")
    if weights is not None and not blocks.is_lazy(weights):
        weights = take_in(weights, "weights")
    if blocks.is_lazy(data) and (elementwise or not blocks.needs_numpy(data, weights)):
        return DaskBackend(data, name, weights, threads)
    values = take_in(blocks.gathered(data), name)
    gathered_weights = None if weights is None else take_in(blocks.gathered(weights), "weights")
    return _GatheredBackend(values, gathered_weights, threads)


class _GatheredBackend(CpuBackend):
    """For values in this process, whose small arguments may still be lazy."""

    def on_host(self, argument: object, name: str) -> Any:
        return blocks.computed(argument)

    def output(self, given: object, name: str, arguments: Mapping[str, object]) -> Output:
        in_memory = {
            other: blocks.computed(each) for other, each in arguments.items() if not is_dask(each)
        }
        return super().output(given, name, in_memory)


class DaskBackend:
    """Until `line_up`, `values` and `weights` have no rows. After it, they have the right shape."""

    def __init__(
        self,
        data: Any,
        name: str,
        weights: Any,
        threads: int | None,
        sizes: Sizes = DEFAULT_SIZES,
    ) -> None:
        frames.check_categories(data, name)
        frames.check_categories(weights, "weights")
        self.values: Source = take_in(blocks.sample_of(data), name)
        self.weights: Source | None = None
        if weights is not None:
            sample = blocks.sample_of(weights) if blocks.is_lazy(weights) else weights
            self.weights = take_in(sample, "weights")
        self.size: int | None = None
        self._name = name
        # These are Dask arrays in one grid of blocks, once they are lined up.
        self._data = data
        self._weights = weights
        self._threads = threads or 1  # the worker's own threads fill its cores
        self._sizes = sizes
        self._client = _GatheredBackend(self.values, None, threads)
        self._found_range: tuple[Number, Number] | None = None

    def on_host(self, argument: object, name: str) -> Any:
        return self._client.on_host(argument, name)

    def output(self, given: object, name: str, arguments: Mapping[str, object]) -> Output:
        return self._client.output(given, name, arguments)

    def line_up(self, axes: tuple[int, ...] | None, fit: WeightFitter) -> None:
        grid, weights = blocks.as_numbers(self._data, self._weights, self._name)
        if axes is not None and len(axes) < grid.ndim:
            grid = blocks.measured(grid, but=axes if weights is None else ())
        if weights is not None:
            trusting = frames.can_pair(self._data, self._weights)
            grid, weights = blocks.lined_up(grid, weights, fit, axes or (), trusting)
            self.weights = blocks.stand_in(weights)
        self._data = grid
        self._weights = weights
        self.values = blocks.stand_in(grid)
        self.size = None if math.isnan(grid.size) else grid.size

    def extremes(self, finite: bool) -> Extremes:
        found = self._reduce(CpuBackend.extremes, merge_extremes, finite)
        low, high, _ = found
        self._found_range = (low, high) if low <= high else None
        return found

    def survey_slot(self, bounds: Array) -> SlotSurvey:
        return self._reduce(CpuBackend.survey_slot, merge_slot_surveys, bounds)

    def count_slots(self, thresholds: Array) -> Array:
        return self._reduce(CpuBackend.count_slots, _add_sums, thresholds)

    def sum_terms(self, term: Term, window: Window, scale: float) -> float:
        return self._reduce(CpuBackend.sum_terms, math.fsum, term, window, scale)

    def sum_by_bin(self, edges: Array, axes: tuple[int, ...] | None) -> Array:
        every_axis = range(self._data.ndim)
        if axes is not None and len(axes) == len(every_axis):
            axes = None
        work = functools.partial(_sum_by_bin, edges, axes, self._found_range, self._threads)
        has_integer_weights = self.weights is not None and self.weights.dtype.kind != "f"
        merge = _add_without_overflow if has_integer_weights else _add_sums
        reduced = every_axis if axes is None else axes
        groups = reduce_groups([self._data, self._weights], reduced, work, merge)
        return narrowed(assembled(groups), sum_dtype(self.weights))

    def density(self, sums: Array, edges: Array) -> Array:
        return as_density(sums, [edges])

    def find_buckets(self, buckets: Buckets, dtype: DType, output: Output | None) -> Any:
        """A lazy collection of the values' kind and shape; or `output`, filled now."""
        work = functools.partial(_find_buckets, buckets, dtype, self._threads)
        codes = map_values(work, self._data, dtype)
        return codes if output is None else self.deliver(np.asarray(codes.compute()), output)

    def selector(self) -> RadixSelector:
        axes = tuple(range(self._data.ndim))
        passes = GridPasses(self._data, self._weights, axes, self._threads)
        return self._radix_selector(passes, ranks=4, omit=True)

    def answer_slices(self, axes: tuple[int, ...], query: Query) -> Answers:
        grid = self._data
        weights = self._weights
        has_slices = len(axes) < grid.ndim
        if has_slices:
            grid = blocks.measured(grid)
            if not grid.size:
                return find_quantiles(CpuBackend(blocks.stand_in(grid), None, 1), axes, query)
        is_split = any(grid.numblocks[axis] > 1 for axis in axes)
        length = math.prod(grid.shape[axis] for axis in axes)
        if is_split and has_slices and length <= self._sizes.longest_moved:
            grid = grid.rechunk({axis: -1 if axis in axes else "auto" for axis in range(grid.ndim)})
            weights = None if weights is None else weights.rechunk(grid.chunks)
            is_split = False
        if is_split:
            passes = GridPasses(grid, weights, axes, self._threads)
            selector = self._radix_selector(passes, 2 * query.rule.q.size, query.omit)
            rows, emptied = query.answer(selector)
            return passes.in_place(rows), emptied
        work = functools.partial(_answer_slices, axes, query, self._threads)
        groups = reduce_groups([grid, weights], axes, work, operator.itemgetter(0))
        quantiles = assembled({place: found for place, (found, _) in groups.items()}, 1)
        return quantiles, any(emptied for _, emptied in groups.values())

    def deliver(
        self, result: Array, output: Output | None = None, dtype: DType | None = None
    ) -> Any:
        return self._client.deliver(result, output, dtype)

    def _radix_selector(self, passes: GridPasses, ranks: int, omit: bool) -> RadixSelector:
        # The first cut is the cheapest, and with many ranks a coarse one leaves most values in.
        first_bits = min(_CUT_BITS + ranks.bit_length() // 2, _MOST_CUT_BITS)
        sizes = self._sizes
        limits = SearchLimits(
            first_bits, _CUT_BITS, _FEWEST_CUT_BITS, sizes.most_gathered, sizes.gathered_per_rank
        )
        weight_dtype = None if self.weights is None else self.weights.dtype
        return RadixSelector(passes, self.values.dtype, weight_dtype, limits, omit)

    def _reduce(
        self,
        cpu_pass: Callable[..., Reply],
        merge: Callable[[Sequence[Reply]], Reply],
        *arguments: object,
    ) -> Reply:
        """One of the CPU's passes that need no weights, over every block."""
        work = functools.partial(_run_pass, cpu_pass, arguments, self._threads)
        merged: Reply = reduce_all([self._data], work, merge)
        return merged


def _on_cpu(block: Array, weights: Array | None, threads: int) -> CpuBackend:
    taken_weights = None if weights is None else take_in(weights, "weights")
    return CpuBackend(take_in(block, "a"), taken_weights, threads)


def _run_pass(
    cpu_pass: Callable[..., Reply], arguments: tuple[object, ...], threads: int, block: Array
) -> Reply:
    return cpu_pass(_on_cpu(block, None, threads), *arguments)


def _find_buckets(buckets: Buckets, dtype: DType, threads: int, block: Any) -> Array:
    """A block may not have the dtype that Dask declares, so it is checked again."""
    values = take_in(block, "x")
    if not is_supported(values.dtype) and not is_exotic(values):
        raise unsupported(values, "x")
    if buckets.limits.size and values.size:
        check_comparable(values.dtype, buckets.limits.dtype, "boundaries")
    found: Array = CpuBackend(values, None, threads).find_buckets(buckets, dtype, None)
    return found


def _sum_by_bin(
    edges: Array,
    axes: tuple[int, ...] | None,
    found_range: tuple[Number, Number] | None,
    threads: int,
    _: Place,
    block: Array,
    weights: Array | None = None,
) -> Array:
    backend = _on_cpu(block, weights, threads)
    sums = backend.sum_by_bin(edges, axes)
    # The block has been computed again since the range was found. A full count needs no look.
    if found_range is not None and (weights is not None or sums.sum() != backend.size):
        low, high, _has_missing = backend.extremes(finite=True)
        if low <= high and (low < found_range[0] or high > found_range[1]):
            raise OgiveRuntimeError(
                "the values changed after their range was found; persist them, or give a range"
            )
    return sums


def _add_sums(parts: Sequence[Array]) -> Array:
    with np.errstate(invalid="ignore"):
        return functools.reduce(np.add, parts)


def _add_without_overflow(parts: Sequence[Array]) -> Array:
    """Sums of integer weights become Python's, if int64 might not hold them."""
    largest = max(max(-int(part.min(initial=0)), int(part.max(initial=0))) for part in parts)
    if largest * len(parts) >= 2**63:
        parts = [part.astype(object) for part in parts]
    return _add_sums(parts)


def _answer_slices(
    axes: tuple[int, ...],
    query: Query,
    threads: int,
    _: Place,
    block: Array,
    weights: Array | None = None,
) -> Answers:
    quantiles, emptied = find_quantiles(_on_cpu(block, weights, threads), axes, query)
    return quantiles.reshape(query.rule.q.size, *reduced_shape(block.shape, axes, False)), emptied


if TYPE_CHECKING:
    _CONFORMS: type[Backend[Array]] = DaskBackend
