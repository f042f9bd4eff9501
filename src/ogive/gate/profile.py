"""A table's figures in the form that the checks need. Each is worked out once, when first asked."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64, UINT64, Array, is_time
from ogive.arrays.exact import ATTOSECONDS
from ogive.arrays.texts import Texts
from ogive.distributions.frequent import KEPT
from ogive.readers.parts import TEXT
from ogive.tables.column import Column
from ogive.tables.description import Description
from ogive.tables.sampling import cell_count, row_worth, sample_size

NUMBER = "number"
# An estimate of the distinct values is within this of the truth.
DISTINCT_ERROR = 0.02
# Squares of positions stay finite.
FARTHEST = 1e150


def positions_of(values: Array) -> Array:
    """Any numbers on one float scale. Times and durations are in seconds."""
    if is_time(values.dtype):
        unit, multiple = np.datetime_data(values.dtype)
        ticks: Array = values.view(np.int64) * float(multiple)
        length: int = ATTOSECONDS[unit]
        second: int = ATTOSECONDS["s"]
        # A division is rounded correctly, so one time has one position in every unit.
        return ticks * (length // second) if length >= second else ticks / (second // length)
    clipped: Array = np.clip(values.astype(FLOAT64), -FARTHEST, FARTHEST)
    return clipped


def keys_of(texts: Sequence[str]) -> Array:
    return Texts.of(texts).fingerprints()


class Tally(NamedTuple):
    """Some of the values in order, as positions or fingerprints, and the fraction that each fills.

    A fraction may be up to `error` too low, and that of a value that is not listed up to `error`.
    """

    keys: Array
    fractions: Array
    error: float

    @staticmethod
    def of(keys: Array, fractions: Array, error: float) -> Tally:
        """From keys that may repeat."""
        distinct, places = np.unique(keys, return_inverse=True)
        return Tally(distinct, np.bincount(places, fractions, distinct.size), error)

    def at(self, keys: Array) -> Array:
        if not self.keys.size:
            return np.zeros(keys.size)
        places = np.minimum(np.searchsorted(self.keys, keys), self.keys.size - 1)
        return np.where(self.keys[places] == keys, self.fractions[places], 0.0)


class Curve(NamedTuple):
    """Positions in order, and the fraction at or below each, which is within `error`."""

    positions: Array
    cumulative: Array
    error: float

    @staticmethod
    def of(tally: Tally) -> Curve:
        cumulative = np.cumsum(tally.fractions)
        return Curve(tally.keys, cumulative / cumulative[-1], tally.error)

    def at_most(self, positions: Array) -> Array:
        places = np.searchsorted(self.positions, positions, "right")
        return np.where(places > 0, self.cumulative[places - 1], 0.0)

    def quantiles(self, levels: Array) -> Array:
        places = np.searchsorted(self.cumulative, levels)
        found: Array = self.positions[np.minimum(places, self.positions.size - 1)]
        return found

    def quantile(self, level: float) -> float:
        return float(self.quantiles(np.array([level]))[0])

    @property
    def low(self) -> float:
        return float(self.positions[0])

    @property
    def high(self) -> float:
        return float(self.positions[-1])


class Profile:
    """One column of one period. `size` is what its values are worth as a random sample."""

    def __init__(self, column: Column, worth: float) -> None:
        self.column = column
        self._worth = worth
        self.kind = NUMBER if column.type in ("integer", "float") else column.type
        self.cells = cell_count(column)
        self.has_values = column.count > column.infinities

    @functools.cached_property
    def size(self) -> float:
        return sample_size(self.column, self._worth)

    @property
    def missing(self) -> float:
        return self.column.missing / max(self.cells, 1)

    @functools.cached_property
    def distinct(self) -> int | None:
        """Older results hold no count, but may list every value."""
        if self.column.distinct is None and self.tally.error == 0:
            return self.tally.keys.size
        return self.column.distinct

    @property
    def distinct_error(self) -> float:
        is_exact = self.column.distinct_exact or self.column.distinct is None
        return 0.0 if is_exact else DISTINCT_ERROR * (self.distinct or 0)

    @functools.cached_property
    def tally(self) -> Tally:
        if self.kind != TEXT:
            return self._numbers[0]
        column = self.column
        weights = column.weights_by_fingerprint()
        keys = np.array([int(key[1:], 16) for key in weights], UINT64)
        fractions = np.array(list(weights.values()), FLOAT64) / column.total_weight
        error = column.frequent_error / column.total_weight
        return Tally.of(keys, fractions, 1.0 if math.isnan(error) else error)

    @functools.cached_property
    def steps(self) -> Tally:
        """Finite numbers, with fractions that add up to the curve. Its error is that in rank."""
        return self._numbers[1]

    @functools.cached_property
    def curve(self) -> Curve:
        return Curve.of(self.steps)

    @functools.cached_property
    def _numbers(self) -> tuple[Tally, Tally]:
        sketch = self.column.sketch
        assert sketch is not None
        values, weights, error = sketch.known_weights()
        total = float(sketch.total_weight)
        steps = np.diff(sketch.cdf(values), prepend=0) if error else weights / total
        finite = np.isfinite(values)
        positions = positions_of(values[finite])
        tally = Tally.of(positions, weights[finite] / total, error / total)
        if not error:
            return tally, tally
        return tally, Tally.of(positions, steps[finite], sketch.rank_error)

    @functools.cached_property
    def spellings(self) -> dict[int, str]:
        """The texts that are not concealed, by their fingerprints."""
        texts = [text for text, _ in self.column.frequent(KEPT)]
        keys = keys_of(texts)
        # The stand-in for a concealed text is not itself among the values.
        is_spelled = self.tally.at(keys) > 0
        pairs = zip(keys.tolist(), texts, strict=True)
        return dict(itertools.compress(pairs, is_spelled))


class Period:
    """A table, or one of its groups, with only the columns that are judged."""

    def __init__(self, description: Description, names: Sequence[str]) -> None:
        self.description = description
        self.rows = description.rows
        worth = row_worth(description)
        self.columns = {
            name: Profile(description[name], worth) for name in names if name in description
        }
