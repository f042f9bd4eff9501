"""One column of a description."""

from __future__ import annotations

import copy
import functools
import math
from typing import Any

from ogive.arrays.edges import check_count
from ogive.distributions.distinct import Distinct
from ogive.distributions.dynamic import DynamicHistogram
from ogive.distributions.frequent import Frequent
from ogive.distributions.lengths import Lengths
from ogive.distributions.moments import Moments
from ogive.distributions.quantiles import Quantiles
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.statistic import Query
from ogive.distributions.zeros import Zeros
from ogive.formats import container
from ogive.readers.parts import TEXT
from ogive.tables import pickled, saved, statistics
from ogive.tables.pickled import Numbers as Numbers  # where 0.1.0's pickles look for it
from ogive.tables.request import Request
from ogive.tables.settling import SettledColumn, SettledTable
from ogive.tables.state import TableState

_NUMBERS = ("integer", "float")


class Column:
    """The statistics of one column, which you get by indexing a `Description`.

    A column is read-only. A numeric figure that does not apply, such as the mean of text, is NaN.

    Examples:
        >>> import ogive
        >>> delay = ogive.describe({"delay": [4, None, 9, 4]})["delay"]
        >>> delay.count, delay.missing, delay.distinct
        (3, 1, 2)
        >>> int(delay.quantile(0.5))
        4
    """

    def __init__(self, name: str, settled: SettledColumn, epsilon: float, /) -> None:
        self._name = name
        self._settled = settled
        self._epsilon = epsilon

    @functools.cached_property
    def _statistics(self) -> statistics.Statistics:
        """Copies, so that what a query works out goes when this view does."""
        part = self._settled.part
        found = part.statistics(self._epsilon)
        if part.waiting is not None:
            return found
        return {name: copy.copy(each) for name, each in found.items()}

    @property
    def name(self) -> str:
        """The column's name."""
        return self._name

    @property
    def type(self) -> str:
        """One of "integer", "float", "boolean", "datetime", "duration" or "text"."""
        return self._settled.part.type

    @property
    def count(self) -> int:
        """The number of values, including infinities but not rows whose weight is zero."""
        return self._settled.part.weighty

    @property
    def missing(self) -> int:
        """The number of missing values: nulls, NaN and NaT."""
        return self._settled.missing

    @property
    def strays(self) -> int:
        """The number of cells left out because they are of another type, or infinite dates."""
        return self._settled.strays

    @property
    def infinities(self) -> int:
        """The number of infinite values."""
        return self._settled.part.totals.infinities

    @property
    def total_weight(self) -> float:
        """The total weight of the values. Without weights, it equals `count`."""
        if frequent := statistics.find(self._statistics, Frequent):
            return frequent.total
        return self.count if self.type == TEXT else self._settled.part.totals.weight

    @property
    def min(self) -> Any:
        """The exact minimum."""
        return self._settled.part.totals.extreme(highest=False)

    @property
    def max(self) -> Any:
        """The exact maximum."""
        return self._settled.part.totals.extreme(highest=True)

    @property
    def mean(self) -> Any:
        """The weighted mean of the finite values. For times, it is rounded to their unit."""
        moments = statistics.find(self._statistics, Moments)
        return math.nan if moments is None else moments.mean(self._settled.part.totals)

    @property
    def std(self) -> Any:
        """The sample standard deviation of the finite values. For times, it is a duration.

        A weight counts as a number of repeats of its row. If the weights average less than 1, the
        sample size is the number of values instead.
        """
        moments = statistics.find(self._statistics, Moments)
        return math.nan if moments is None else moments.std(self._settled.part.totals)

    @property
    def _quantiles(self) -> Quantiles | None:
        return statistics.find(self._statistics, Quantiles)

    @property
    def _sketch(self) -> QuantileSketch:
        return QuantileSketch() if self._quantiles is None else self._quantiles.sketch

    @property
    def rank_error(self) -> float:
        """A guaranteed bound on the rank error of the quantiles. 0 means that they are exact."""
        return math.nan if self._quantiles is None else self._sketch.rank_error

    @property
    def sketch(self) -> QuantileSketch | None:
        """A copy of the column's quantile sketch, or None for a text column."""
        if self._quantiles is None:
            return None
        return self._quantiles.sketch.with_nan_count(self.missing + self.strays)

    @property
    def histogram(self) -> DynamicHistogram | None:
        """A copy of the column's histogram, or None for a text column."""
        if self._quantiles is None:
            return None
        return self._quantiles.histogram.with_nan_count(self.missing + self.strays)

    def quantile(self, q: Any) -> Any:
        """Return the quantile for each fraction in `q`, from 0 to 1.

        Each quantile is a value that occurs in the column. Its rank error is at most `rank_error`,
        and at most `min(q, 1 - q) / 10`.
        """
        return self._sketch.quantile(q)

    def quantile_bounds(self, q: Any) -> tuple[Any, Any]:
        """Return a lower and an upper bound that are certain to enclose each true quantile."""
        return self._sketch.quantile_bounds(q)

    def frequent(self, most: int = 10) -> list[tuple[Any, int | float]]:
        """Return up to `most` of the most common values, as (value, count) pairs.

        A count may be too low by up to `frequent_error`. With weights, a count is the total weight
        of the value's rows. A repeated text value that was concealed when the result was saved
        appears as a placeholder, such as "(concealed 1f0c...)".
        """
        most = check_count(most, name="most")
        if self._quantiles is not None:
            return list(self._quantiles.commonest(most)[0])
        frequent = statistics.find(self._statistics, Frequent)
        return [] if frequent is None else list(frequent.top(most))

    @property
    def frequent_error(self) -> float:
        """The most by which a count from `frequent` may be too low.

        It is 0 for up to 4,096 distinct text values, or 1,000 distinct numbers.
        """
        if self._quantiles is not None:
            return self._sketch.known_weights()[2]
        frequent = statistics.find(self._statistics, Frequent)
        return math.nan if frequent is None else frequent.error

    def weights_by_fingerprint(self) -> dict[str, float]:
        """Return the weights of the most common text values by their hashes, the heaviest first.

        Use this to compare text columns whose values may be concealed.
        """
        frequent = statistics.find(self._statistics, Frequent)
        return {} if frequent is None else frequent.by_fingerprint()

    @property
    def distinct(self) -> int | None:
        """The number of distinct values, or None if an earlier release saved the result.

        If `distinct_exact` is false, this is an estimate that is within 2% and never above `count`.
        """
        distinct = statistics.find(self._statistics, Distinct)
        if distinct is None:
            return None
        return min(distinct.count(self._settled.part.totals), self.count)

    @property
    def distinct_exact(self) -> bool:
        """Whether `distinct` is exact.

        It is exact for up to 65,536 distinct values, in a table of up to 100 columns.
        """
        distinct = statistics.find(self._statistics, Distinct)
        return distinct is not None and distinct.exact is not None

    @property
    def zeros(self) -> int | float | None:
        """The number of zeros, or their total weight if the rows are weighted.

        It is None if the column is not numeric, or if an earlier release saved the result.
        """
        zeros = statistics.find(self._statistics, Zeros)
        return None if zeros is None or self.type not in _NUMBERS else zeros.weight

    @property
    def lengths(self) -> dict[str, float] | None:
        """The "min", "mean" and "max" length of the text values, in characters.

        It is None if the column is not text, or if an earlier release saved the result.
        """
        lengths = statistics.find(self._statistics, Lengths)
        return None if lengths is None else lengths.summary()

    @property
    def distinct_values(self) -> Distinct | None:
        """For finding how many values two columns share; None where `distinct` is."""
        return statistics.find(self._statistics, Distinct)

    @property
    def fraction_true(self) -> float:
        """The weighted fraction of the values that are true, or NaN if they are not booleans."""
        return float(self.mean) if self.type == "boolean" else math.nan

    def figures(self, query: Query) -> dict[str, Any]:
        """Return every figure under its key in the JSON output, with values in their own dtypes."""
        totals = self._settled.part.totals
        figures = {
            "name": self.name,
            "type": self.type,
            "count": self.count,
            "missing": self.missing,
        }
        if self.strays:
            figures["strays"] = self.strays
        if self.type != TEXT:
            figures["infinities"] = totals.infinities
            figures["total_weight"] = totals.weight
            figures["min"] = self.min
            figures["max"] = self.max
        for statistic in self._statistics.values():
            figures |= statistic.figures(totals, query)
        # These are null where they are not known.
        figures["distinct"] = self.distinct
        figures["distinct_exact"] = self.distinct_exact
        figures.pop("zeros", None)
        if self.type in _NUMBERS:
            figures["zeros"] = self.zeros
        elif self.type == TEXT:
            figures["lengths"] = self.lengths
        elif self.type == "boolean":
            figures["fraction_true"] = self.fraction_true
        return figures

    def __repr__(self) -> str:
        span = f" from {self.min!s} to {self.max!s}" if self._settled.part.totals.taken else ""
        return (
            f"<Column {self.name!r}: {self.type}, {self.count:,} values{span}, "
            f"{self.missing:,} missing>"
        )

    def __getstate__(self) -> bytes:
        """A table of this column alone, so that the pickle names no other private class."""
        state = TableState(Request(epsilon=self._epsilon), [self.name])
        state.columns[self.name] = self._settled.as_state()
        return container.pack("Column", saved.table_fields(SettledTable(state)))

    def __setstate__(self, stored: bytes | dict[str, Any]) -> None:
        if isinstance(stored, bytes):
            fields = container.unpack(stored)[1]
        else:
            fields = pickled.table_fields(stored)
        table = SettledTable(saved.table_from_fields(fields))
        ((self._name, self._settled),) = table.columns.items()
        self._epsilon = table.state.request.epsilon
