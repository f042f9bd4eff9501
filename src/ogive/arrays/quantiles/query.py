"""From the values at ranks, which a `Selector` finds, to each slice's quantiles."""

from __future__ import annotations

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from ogive._support.errors import OgiveIndexError, OgiveValueError
from ogive.arrays.dtypes import Array, Number, is_time
from ogive.arrays.quantiles.methods import Rule

# The quantiles, and whether `omit` left any slice empty.
Answers: TypeAlias = tuple[Array, bool]


class Selector(Protocol):
    """Slices of one length, as rows whose ranks can be looked up.

    `known` and `total` are each a column, or one number for all the rows.
    """

    @property
    def rows(self) -> int: ...

    @property
    def length(self) -> int: ...

    @property
    def known(self) -> int | Array:
        """How many values are neither NaN nor missing."""

    @property
    def total(self) -> Number | Array:
        """The weight of the known values. Without weights, it is the same object as `known`."""

    def at(self, ranks: Array) -> Array:
        """The lanes at each row's ranks, or at the same ranks in every row."""


class Query(NamedTuple):
    """The quantiles that are wanted of every slice, and whether NaN is left out."""

    rule: Rule
    omit: bool

    def answer(self, selector: Selector) -> Answers:
        """A row of quantiles for each of the selector's rows."""
        rule, omit = self
        if not selector.length:
            return self.answer_empty(selector.rows, 0)
        known = selector.known
        is_blank = known < (1 if omit else selector.length)
        if is_blank is True:
            return self.answer_empty(selector.rows, selector.length)
        total = selector.total
        has_no_weight = total is not known and np.count_nonzero(total == 0)
        if has_no_weight and np.any((total == 0) & np.logical_not(is_blank)):
            raise OgiveValueError(
                "the weights of a slice's values are all zero, so it has no quantiles"
            )
        ranks, blend = rule.ranks(total)
        quantiles = rule.answers(selector.at(ranks), blend)
        if is_blank is False or not np.any(is_blank):
            return quantiles, False
        return self._blanked(quantiles, is_blank), omit

    def answer_empty(self, rows: int, length: int) -> Answers:
        """`answer`, for rows of this length of which none has quantiles."""
        if not length and not self.omit:
            raise OgiveIndexError("a has no values along the axes of the quantile")
        quantiles = np.empty((rows, self.rule.q.size), self.rule.dtype)
        return self._blanked(quantiles, True), self.omit and rows > 0

    def _blanked(self, quantiles: Array, where: bool | Array) -> Array:
        dtype = quantiles.dtype
        if dtype.kind not in "biu":
            nothing = np.array("NaT" if is_time(dtype) else np.nan, dtype)
            return np.where(where, nothing, quantiles)
        if not quantiles.size:
            return quantiles
        cause = "a slice with only missing values" if self.omit else "missing values"
        advice = "" if self.omit else '; pass nan_policy="omit" to leave them out'
        raise OgiveValueError(f"a has {cause}, and {dtype} has no NaN to return{advice}")
