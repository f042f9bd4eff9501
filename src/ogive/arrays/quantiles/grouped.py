"""`ogive.grouped_quantile`: the values are put in order of group, and each run is searched."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError, warn_caller
from ogive._support.parallel import map_in_order
from ogive.arrays import kernels
from ogive.arrays.codes import check_code_dtype, check_minlength
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import FLOAT64, INT64, INT64_MAX, Array
from ogive.arrays.edges import check_total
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
from ogive.arrays.runs import Runs, in_order_of_code
from ogive.arrays.sources import BLOCK, ArraySource, Source
from ogive.arrays.weights import (
    check_not_negative,
    check_total_weight,
    check_weight_dtype,
    total_of,
)

# Neighbouring groups are searched together, in pieces that stay in the cache.
_PIECE = BLOCK // 2
# A longer group is searched in passes, which need no room for a copy of it.
_LONGEST_RUN = 4 * BLOCK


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

    Examples:
        >>> import ogive
        >>> ogive.grouped_quantile([1, 10, 3, 30, 20], [0, 2, 0, 2, 2], [0.5, 1])
        array([[ 2.,  3.],
               [nan, nan],
               [20., 30.]])
    """
    omit = check_nan_policy(nan_policy)
    check_method(method, weights is not None)
    minlength = check_minlength(minlength)
    backend = backend_for(values, "values", None, threads, elementwise=True)
    q = backend.on_host(q, "q")
    fractions = check_fractions(q)
    source = take_in_numbers(backend.on_host(values, "values"), "values")
    codes = _take_in_groups(backend.on_host(groups, "groups"))
    if codes.shape != source.shape:
        raise OgiveValueError(
            f"groups should have the same shape as the values, {source.shape}, not {codes.shape}"
        )
    weight_source = None
    if weights is not None:
        weight_source = rounded_if_exotic(take_in(backend.on_host(weights, "weights"), "weights"))
        check_weight_dtype(of_same_shape(source, weight_source))
    # `quantile` keeps integers for a `q` of 0 or 1, but here an empty group needs a NaN.
    q_dtype = fractions.dtype if fractions.dtype.kind == "f" else FLOAT64
    dtype = result_dtype(source.dtype, q, q_dtype, method)
    rule = Rule(method, fractions.astype(FLOAT64, copy=False).ravel(), dtype)
    quantiles = quantiles_by_code(
        source, codes, weight_source, minlength, Query(rule, omit), threads
    )
    return backend.deliver(quantiles.reshape(len(quantiles), *fractions.shape))


def _take_in_groups(groups: object) -> Source:
    try:
        codes = take_in(groups, "groups")
        if codes.size:
            check_code_dtype(codes, "groups")
    except OgiveTypeError as error:
        advice = "np.unique(groups, return_inverse=True) gives a code for each label"
        raise OgiveTypeError(f"{error}; {advice}") from error
    return codes


def quantiles_by_code(
    values: Source,
    codes: Source,
    weights: Source | None,
    minlength: int,
    query: Query,
    threads: int | None,
) -> Array:
    """A row of quantiles for each group."""
    runs = in_order_of_code(values, codes, weights, minlength, threads)
    rule, omit = query
    check_total([runs.sizes.size, rule.q.size])
    if rule.dtype.kind in "biu":
        _check_none_is_blank(runs, query)
    quantiles = np.empty((runs.sizes.size, rule.q.size), rule.dtype)

    def work(some: slice) -> bool:
        """Returns whether leaving out what is missing emptied a group."""
        part = runs.part(some)
        if part.values.size > _LONGEST_RUN and (omit or not part.has_missing[0]):
            part_weights = None if part.weights is None else ArraySource(part.weights)
            selector = slices.selector_of(
                ArraySource(part.values), part_weights, 1, slices.DEFAULT_SIZES, omit
            )
            quantiles[some], emptied = query.answer(selector)
            return emptied
        part = part.without_nan()
        # A group that has no quantiles is then one with no known values, which `omit` blanks.
        if not omit:
            part = part._replace(sizes=np.where(part.has_missing, 0, part.sizes))
        quantiles[some], _ = Query(rule, omit=True).answer(_RunSelector(part))
        return omit and bool(part.has_missing[part.sizes == 0].any())

    if any(map_in_order(_pieces(runs, rule.q.size), work, threads)):
        warn_caller("All-NaN slice encountered")
    return quantiles


def _check_none_is_blank(runs: Runs, query: Query) -> None:
    is_blank = runs.sizes == 0
    if not query.omit:
        is_blank |= runs.has_missing
    if is_blank.any():
        group = int(is_blank.argmax())
        cause = "missing values" if runs.has_missing[group] else "no values"
        raise OgiveValueError(
            f"group {group} has {cause}, and {query.rule.dtype} has no NaN to return; "
            "pass the values as floats"
        )


def _pieces(runs: Runs, quantiles: int) -> list[slice]:
    """Neighbouring groups that make a piece of work. A group that is as long stands alone."""
    count = runs.sizes.size
    if not count:
        return []
    is_long = runs.sizes > _PIECE
    numbers = (runs.starts + np.arange(count) * quantiles) // _PIECE
    is_first = np.ones(count + 1, bool)
    is_first[1:-1] = (numbers[1:] != numbers[:-1]) | is_long[1:] | is_long[:-1]
    return [slice(*ends) for ends in itertools.pairwise(np.flatnonzero(is_first).tolist())]


class _RunSelector:
    """Runs of different lengths, with no NaN, as the rows of a `Selector`."""

    def __init__(self, runs: Runs) -> None:
        self.rows = runs.sizes.size
        self.length = int(runs.sizes.max())
        self.known = runs.sizes[:, None]
        self.total = self.known
        self._runs = runs
        self._weights = runs.weights
        if runs.weights is not None and runs.weights.size:
            check_not_negative(runs.weights)
            if runs.weights.dtype.kind != "f" and total_of(runs.weights) > INT64_MAX:
                check_total_weight(max(runs.sums(runs.weights.astype(object))))
            self._weights = (
                runs.weights if runs.weights.dtype.kind == "f" else runs.weights.view(INT64)
            )
            self.total = runs.sums(self._weights)[:, None]
            check_total_weight(self.total.max().item())

    def at(self, ranks: Array) -> Array:
        runs = self._runs
        return kernels.select_ranks(runs.values, self._weights, ranks, runs.starts, runs.sizes)


if TYPE_CHECKING:
    _CONFORMS: type[Selector] = _RunSelector
