"""`ogive.grouped_quantile`: the values are put in order of group, and each run is searched."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError, warn_caller
from ogive._support.parallel import map_in_order
from ogive.arrays import kernels
from ogive.arrays.codes import check_code_dtype, check_minlength, number_of_codes
from ogive.arrays.counting import block_size, find_extremes
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import FLOAT64, INT64, INT64_MAX, Array, lane_dtype
from ogive.arrays.intake import (
    check_nan_policy,
    of_same_shape,
    rounded_if_exotic,
    take_in,
    take_in_numbers,
)
from ogive.arrays.quantiles import slices
from ogive.arrays.quantiles.fractions import check_fractions
from ogive.arrays.quantiles.methods import Rule
from ogive.arrays.quantiles.quantile import check_method, result_dtype
from ogive.arrays.quantiles.query import Query, Selector
from ogive.arrays.sources import BLOCK, ArraySource, Source
from ogive.arrays.weights import (
    check_not_negative,
    check_total_weight,
    check_weight_dtype,
    read_weights,
    total_of,
)


def grouped_quantile(
    values: Any,
    groups: Any,
    q: Any,
    *,
    method: str = "linear",
    weights: Any = None,
    nan_policy: Literal["omit"] | None = None,
    minlength: int = 0,
    threads: int | None = None,
) -> Any:
    """The exact quantiles of each group: row `i` is `quantile(values[groups == i], q)`.

    A group with no values gives NaN. The values are copied once, in order of group.

    Args:
        values: Numbers or times, of any shape. A tensor gives a tensor, which has no gradient.
        groups: An integer code from 0 for each value.
        q: One or more fractions from 0 to 1. Its axes follow that of the groups.
        method: Any of NumPy's thirteen.
        weights: One for each value, as for `quantile`.
        nan_policy: "omit" leaves out NaN and missing values. Without it, they make their group's
            quantiles NaN.
        minlength: The least number of rows, which otherwise end at the greatest code.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    >>> grouped_quantile([1, 10, 3, 30, 20], [0, 2, 0, 2, 2], [0.5, 1])
    array([[ 2.,  3.],
           [nan, nan],
           [20., 30.]])
    """
    omit = check_nan_policy(nan_policy)
    check_method(method, weights is not None)
    count = check_minlength(minlength)
    backend = backend_for(values, "values", None, threads, elementwise=True)
    q = backend.on_host(q, "q")
    fractions = check_fractions(q)
    source = take_in_numbers(backend.on_host(values, "values"), "values")
    codes = take_in(backend.on_host(groups, "groups"), "groups")
    if codes.shape != source.shape:
        raise OgiveValueError(
            f"groups should have the same shape as the values, {source.shape}, not {codes.shape}"
        )
    if codes.size:
        check_code_dtype(codes, "groups")
    weight_source = None
    if weights is not None:
        weight_source = rounded_if_exotic(take_in(backend.on_host(weights, "weights"), "weights"))
        check_weight_dtype(of_same_shape(source, weight_source))
    count = max(count, number_of_codes(*find_extremes(codes, False, threads), "groups"))
    dtype = result_dtype(source.dtype, q, fractions.dtype, method)
    rule = Rule(method, fractions.astype(FLOAT64, copy=False).ravel(), dtype)
    quantiles = quantiles_by_code(source, codes, weight_source, count, Query(rule, omit), threads)
    return backend.deliver(quantiles.reshape(count, *fractions.shape))


def quantiles_by_code(
    values: Source,
    codes: Source,
    weights: Source | None,
    count: int,
    query: Query,
    threads: int | None,
) -> Array:
    """A row of quantiles for each of `count` groups, whose codes have been checked."""
    runs, missing = _in_order_of_code(values, codes, weights, count, threads)
    if not query.omit:
        runs = runs._replace(sizes=np.where(missing, 0, runs.sizes))
    dtype = query.rule.dtype
    if dtype.kind in "biu" and not runs.sizes.all():
        blank = int(runs.sizes.argmin())
        cause = "missing values" if missing[blank] else "no values"
        raise OgiveValueError(
            f"group {blank} has {cause}, and {dtype} has no NaN to return; "
            "pass the values as floats"
        )
    # Groups that have no quantiles are empty runs by now, which is how `omit` sees them too.
    of_runs = Query(query.rule, omit=True)
    quantiles = np.empty((count, query.rule.q.size), dtype)

    def work(some: slice) -> None:
        quantiles[some] = of_runs.answer(runs.selector(some))[0]

    map_in_order(runs.pieces(query.rule.q.size), work, threads)
    if query.omit and missing[runs.sizes == 0].any():
        warn_caller("All-NaN slice encountered")
    return quantiles


class _Runs(NamedTuple):
    """Known values as lanes, and any weights as int64 or float64. Each group's lie together."""

    values: Array
    weights: Array | None
    starts: Array
    sizes: Array

    def pieces(self, quantiles: int) -> list[slice]:
        """Neighbouring groups that make about a block of work. A long one stands alone."""
        is_long = self.sizes > slices.DEFAULT_SIZES.most_in_memory
        blocks = (self.starts + np.arange(self.sizes.size) * 4 * quantiles) // BLOCK
        is_first = np.ones(self.sizes.size + 1, bool)
        is_first[1:-1] = (blocks[1:] != blocks[:-1]) | is_long[1:] | is_long[:-1]
        return [slice(*ends) for ends in itertools.pairwise(np.flatnonzero(is_first).tolist())]

    def selector(self, some: slice) -> Selector:
        starts = self.starts[some]
        sizes = self.sizes[some]
        part = slice(starts[0], starts[-1] + sizes[-1])
        weights = None if self.weights is None else self.weights[part]
        if sizes[0] <= slices.DEFAULT_SIZES.most_in_memory:
            return _RunSelector(_Runs(self.values[part], weights, starts - starts[0], sizes))
        weight_source = None if weights is None else ArraySource(weights)
        return slices.selector_of(
            ArraySource(self.values[part]), weight_source, 1, slices.DEFAULT_SIZES
        )

    def total_weights(self) -> Array:
        assert self.weights is not None
        weights = self.weights
        ends = np.column_stack([self.starts, self.starts + self.sizes])
        if weights.dtype.kind != "f" and total_of(weights) > INT64_MAX:
            check_total_weight(max(total_of(weights[start:stop]) for start, stop in ends.tolist()))
        with np.errstate(over="ignore"):
            sums = np.add.reduceat(np.append(weights, weights.dtype.type(0)), ends.ravel())[::2]
        totals: Array = np.where(self.sizes > 0, sums, 0)
        check_total_weight(totals.max().item())
        return totals


class _RunSelector:
    """Runs of different lengths as the rows of a `Selector`."""

    def __init__(self, runs: _Runs) -> None:
        self.rows = runs.sizes.size
        self.length = int(runs.sizes.max())
        self.known = runs.sizes[:, None]
        self.total = self.known if runs.weights is None else runs.total_weights()[:, None]
        self._runs = runs

    def at(self, ranks: Array) -> Array:
        values, weights, starts, sizes = self._runs
        return kernels.select_ranks(values, weights, ranks, starts, sizes)


class _Block(NamedTuple):
    """The known values of a span, with their codes and weights, and the codes of the others."""

    values: Array
    codes: Array
    weights: Array | None
    missing_codes: Array

    @staticmethod
    def read(
        values: Source, codes: Source, weights: Source | None, span: tuple[int, int]
    ) -> _Block:
        lanes, present = values.lanes(*span)
        numbers, _ = codes.lanes(*span)
        block_weights = None if weights is None else read_weights(weights, *span, values)
        if lanes.dtype.kind == "f" and kernels.extremes(lanes)[2]:
            present = lanes == lanes if present is None else present & (lanes == lanes)
        if present is None:
            return _Block(lanes, numbers, block_weights, numbers[:0])
        return _Block(
            kernels.compress(lanes, present),
            kernels.compress(numbers, present),
            None if block_weights is None else kernels.compress(block_weights, present),
            kernels.compress(numbers, ~present),
        )


def _in_order_of_code(
    values: Source, codes: Source, weights: Source | None, count: int, threads: int | None
) -> tuple[_Runs, Array]:
    """A counting sort that keeps each group's order, and which groups had missing values."""
    spans = values.spans(block_size(count))
    missing = np.zeros(count, bool)

    def measure(span: tuple[int, int]) -> Array:
        block = _Block.read(values, codes, weights, span)
        if block.weights is not None and block.weights.size:
            check_not_negative(block.weights)
            if block.weights.dtype.kind == "u":
                check_total_weight(kernels.extremes(block.weights)[1])
        missing[block.missing_codes] = True
        return kernels.count_radix(block.codes, 0, count)

    # Each block's count of a group becomes the place of its first value there.
    places = map_in_order(spans, measure, threads)
    sizes = sum(places, np.zeros(count, INT64))
    starts = np.cumsum(sizes) - sizes
    reached = starts
    for index, counts in enumerate(places):
        places[index] = reached.copy()
        reached = reached + counts
    ordered = np.empty(sizes.sum(), lane_dtype(values.dtype))
    ordered_weights = None
    if weights is not None:
        ordered_weights = np.empty(ordered.size, FLOAT64 if weights.dtype.kind == "f" else INT64)

    def move(index: int) -> None:
        block = _Block.read(values, codes, weights, spans[index])
        if block.weights is not None and ordered_weights is not None:
            widened = block.weights.astype(ordered_weights.dtype, copy=False)
            kernels.scatter(widened, block.codes, places[index].copy(), ordered_weights)
        kernels.scatter(block.values, block.codes, places[index], ordered)

    map_in_order(list(range(len(spans))), move, threads)
    return _Runs(ordered, ordered_weights, starts, sizes), missing


if TYPE_CHECKING:
    _CONFORMS: type[Selector] = _RunSelector
