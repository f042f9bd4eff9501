"""A column's quantiles and histogram. Where bins cannot be converted, the sketch stands in."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ogive._support.errors import OgiveTypeError
from ogive.arrays.dtypes import EXACT_IN_FLOAT64, DType
from ogive.distributions.batches import Batch
from ogive.distributions.dynamic import DynamicHistogram
from ogive.distributions.frequent import frequent_figures, integer_if_exact
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.statistic import Query, Statistic
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, field, require

_NO_BINS = DynamicHistogram(128)
# The histogram, and Python's own objects.
_FIXED_BYTES = 3000
_TAILS_BYTES = 12_000
# A thinned summary has about five entries of 32 bytes for each 1 / epsilon.
_BYTES_TIMES_EPSILON = 160


@dataclasses.dataclass(frozen=True, eq=False)
class Quantiles(Statistic):
    NAME = "quantiles"

    sketch: QuantileSketch
    histogram: DynamicHistogram
    exact_histogram: bool = True

    @classmethod
    def of_numbers(cls, batch: Batch, epsilon: float) -> Quantiles:
        return cls(_empty_sketch(epsilon).of_batch(batch), _NO_BINS.of_batch(batch))

    def __copy__(self) -> Quantiles:
        """A sketch keeps what it works out for a query, which is larger than itself."""
        return Quantiles(copy.copy(self.sketch), self.histogram, self.exact_histogram)

    def merged(self, other: Quantiles) -> Quantiles:
        if other.sketch.epsilon > self.sketch.epsilon:
            return other.merged(self)
        return Quantiles(
            self.sketch + other.sketch,
            self.histogram + other.histogram,
            self.exact_histogram and other.exact_histogram,
        )

    def converted(self, totals: Totals, dtype: DType) -> Quantiles:
        assert totals.dtype is not None
        is_large = totals.dtype.kind != "f" and max(-totals.low, totals.high) > EXACT_IN_FLOAT64
        if is_large and dtype.kind == "f":
            sketch = self.sketch.rounded_to_float()
        else:
            sketch = self.sketch.converted(dtype)
            with contextlib.suppress(OgiveTypeError):  # wide bins do not split into another unit's
                return Quantiles(sketch, self.histogram.converted(dtype), self.exact_histogram)
        histogram = copy.copy(_NO_BINS).update(*sketch.entries())
        return Quantiles(sketch, histogram, not sketch.rank_error)

    @property
    def nbytes(self) -> int:
        return _FIXED_BYTES + self.sketch.nbytes

    def shrunk(self, room: int) -> Quantiles:
        room -= _FIXED_BYTES
        keeps_tails = room >= 2 * _TAILS_BYTES
        if keeps_tails:
            room -= _TAILS_BYTES
        epsilon = self.sketch.epsilon
        while epsilon * room < _BYTES_TIMES_EPSILON and epsilon < 0.1:
            epsilon *= 2
        sketch = self.sketch.coarsened(epsilon, keeps_tails=keeps_tails)
        return Quantiles(sketch, self.histogram, self.exact_histogram)

    def commonest(self, most: int) -> tuple[list[tuple[np.generic, int | float]], float]:
        """The heaviest values first, and how much too low their weights may be.

        A value is listed only if it is heavier than that.
        """
        values, weights, error = self.sketch.known_weights()
        floor = np.partition(weights, -most)[-most] if weights.size > most else 0
        places = np.flatnonzero((weights >= floor) & (weights > error))
        places = places[np.argsort(-weights[places], kind="stable")[:most]]
        return [(values[at], integer_if_exact(float(weights[at]))) for at in places], error

    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        keys = _keys(tuple(query.quantiles))
        found = self.sketch.quantile(query.quantiles)
        figures: dict[str, object] = {
            "rank_error": self.sketch.rank_error,
            "quantiles": dict(zip(keys, found, strict=True)),
        }
        if query.is_brief:
            return figures
        counts, edges = self.histogram.to_numpy()
        if not totals.has_finite:
            counts = counts[:0]
            edges = edges[:0]
        lower, upper = self.sketch.quantile_bounds(query.quantiles)
        return (
            figures
            | frequent_figures(*self.commonest(query.most))
            | {
                "quantile_bounds": {
                    key: [low, high] for key, low, high in zip(keys, lower, upper, strict=True)
                },
                "histogram": {"edges": edges, "counts": counts, "exact": self.exact_histogram},
            }
        )

    def to_fields(self) -> Fields:
        """Not in the order of the rows, by which the columns' values could be matched up."""
        return {
            "sketch": self.sketch.unordered().to_fields(),
            "histogram": self.histogram.to_fields(),
            "exact_histogram": self.exact_histogram,
        }

    @classmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Quantiles:
        sketch = QuantileSketch.from_fields(field(fields, "sketch", dict))
        histogram = DynamicHistogram.from_fields(field(fields, "histogram", dict))
        ends = {(each.dtype, each.low, each.high) for each in (sketch.totals, histogram.totals)}
        require(
            sketch.count == totals.taken and ends == {(totals.dtype, totals.low, totals.high)},
            "a column disagrees with its sketch",
        )
        return cls(sketch, histogram, field(fields, "exact_histogram", bool))


@functools.lru_cache(maxsize=8)
def _empty_sketch(epsilon: float) -> QuantileSketch:
    return QuantileSketch(epsilon)


@functools.lru_cache(maxsize=8)
def _keys(quantiles: Sequence[float]) -> list[str]:
    return [np.format_float_positional(q, trim="-") for q in quantiles]
