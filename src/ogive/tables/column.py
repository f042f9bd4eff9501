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
    """A read-only view of one column. Figures that it has no numbers for are NaN."""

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
        return self._name

    @property
    def type(self) -> str:
        """One of "integer", "float", "boolean", "datetime", "duration" or "text"."""
        return self._settled.part.type

    @property
    def count(self) -> int:
        """How many values are present, infinities included, with weight above zero."""
        return self._settled.part.weighty

    @property
    def missing(self) -> int:
        """How many are null, NaN or NaT."""
        return self._settled.missing

    @property
    def strays(self) -> int:
        """How many cells were left out: those of another type, and infinite dates."""
        return self._settled.strays

    @property
    def infinities(self) -> int:
        """How many of the values are infinite."""
        return self._settled.part.totals.infinities

    @property
    def total_weight(self) -> float:
        """The weight of the values that are counted; without weights, their number."""
        if frequent := statistics.find(self._statistics, Frequent):
            return frequent.total
        return self.count if self.type == TEXT else self._settled.part.totals.weight

    @property
    def min(self) -> Any:
        """The exact least value."""
        return self._settled.part.totals.extreme(highest=False)

    @property
    def max(self) -> Any:
        """The exact greatest value."""
        return self._settled.part.totals.extreme(highest=True)

    @property
    def mean(self) -> Any:
        """The weighted mean of the finite values. For times, it is rounded to their unit."""
        moments = statistics.find(self._statistics, Moments)
        return math.nan if moments is None else moments.mean(self._settled.part.totals)

    @property
    def std(self) -> Any:
        """The sample standard deviation of the finite values; for times, a duration.

        Weights count as repeats. If they average less than 1 they cannot be that, and the size of
        the sample is the number of values.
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
        """The certified bound on the quantiles' error in rank; 0 means exact."""
        return math.nan if self._quantiles is None else self._sketch.rank_error

    @property
    def sketch(self) -> QuantileSketch | None:
        """A copy of the column's sketch; None for text."""
        if self._quantiles is None:
            return None
        return self._quantiles.sketch.with_nan_count(self.missing + self.strays)

    @property
    def histogram(self) -> DynamicHistogram | None:
        """A copy of the column's histogram; None for text."""
        if self._quantiles is None:
            return None
        return self._quantiles.histogram.with_nan_count(self.missing + self.strays)

    def quantile(self, q: Any) -> Any:
        """Values that occurred, within `rank_error` and `min(q, 1 - q) / 10` of the ranks `q`."""
        return self._sketch.quantile(q)

    def quantile_bounds(self, q: Any) -> tuple[Any, Any]:
        """Two values that certainly enclose each true quantile; see `QuantileSketch`."""
        return self._sketch.quantile_bounds(q)

    def frequent(self, most: int = 10) -> list[tuple[Any, int | float]]:
        """The commonest values, with counts that are at most `frequent_error` too low.

        With weights, a count is the weight of those rows. A text that was concealed when the
        result was saved has a stand-in such as "(concealed 1f0c...)" if it repeats.
        """
        most = check_count(most, name="most")
        if self._quantiles is not None:
            return list(self._quantiles.commonest(most)[0])
        frequent = statistics.find(self._statistics, Frequent)
        return [] if frequent is None else list(frequent.top(most))

    @property
    def frequent_error(self) -> float:
        """0 if the counts of `frequent` are exact: for 4,096 distinct texts, or 1,000 numbers."""
        if self._quantiles is not None:
            return self._sketch.known_weights()[2]
        frequent = statistics.find(self._statistics, Frequent)
        return math.nan if frequent is None else frequent.error

    def weights_by_fingerprint(self) -> dict[str, float]:
        """For comparing columns of text, whose values may be concealed. The heaviest come first."""
        frequent = statistics.find(self._statistics, Frequent)
        return {} if frequent is None else frequent.by_fingerprint()

    @property
    def distinct(self) -> int | None:
        """How many different values there are; None if that is not known, as in older results.

        Unless it is `distinct_exact`, it is within 2%, and never above `count`.
        """
        distinct = statistics.find(self._statistics, Distinct)
        if distinct is None:
            return None
        return min(distinct.count(self._settled.part.totals), self.count)

    @property
    def distinct_exact(self) -> bool:
        """True for up to 65,536 values, in a table of up to 100 columns."""
        distinct = statistics.find(self._statistics, Distinct)
        return distinct is not None and distinct.exact is not None

    @property
    def zeros(self) -> int | float | None:
        """The weight of the numbers that are zero; None for other types, or if it is not known."""
        zeros = statistics.find(self._statistics, Zeros)
        return None if zeros is None or self.type not in _NUMBERS else zeros.weight

    @property
    def lengths(self) -> dict[str, float] | None:
        """The "min", "mean" and "max" of a text's characters; None if they are not known."""
        lengths = statistics.find(self._statistics, Lengths)
        return None if lengths is None else lengths.summary()

    @property
    def distinct_values(self) -> Distinct | None:
        """For finding how many values two columns share; None where `distinct` is."""
        return statistics.find(self._statistics, Distinct)

    @property
    def fraction_true(self) -> float:
        """The weighted fraction of booleans that are true."""
        return float(self.mean) if self.type == "boolean" else math.nan

    def figures(self, query: Query) -> dict[str, Any]:
        """Every figure under its key in the JSON, with values in their own dtypes."""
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
