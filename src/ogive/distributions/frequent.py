"""A text column's most frequent values, in bounded memory: the summary of Misra and Gries."""

from __future__ import annotations

import dataclasses
import zlib

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.texts import Texts
from ogive.distributions.statistic import Query, Statistic, TextBatch
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, array_field, field, require

KEPT = 4096
_LONGEST = 200
_SHOWN = 120
# Of Python's own objects.
_FIXED_BYTES = 700


@dataclasses.dataclass(frozen=True, eq=False)
class Frequent(Statistic):
    """Each value's true weight is from its `weights` up to `error` more; any other's, to `error`.

    `error` is 0 while there are at most `KEPT` distinct values, and at most 1 / `KEPT` of the total
    weight, plus that of any cells that were not read as text.
    """

    NAME = "frequent"

    values: Texts
    weights: Array
    error: float
    total: float

    @classmethod
    def of_text(cls, batch: TextBatch) -> Frequent:
        weights = batch.weights.astype(FLOAT64)
        found = cls(batch.texts, weights, 0.0, float(weights.sum()))._reduced(KEPT)
        long = np.flatnonzero(found.values.lengths() > _LONGEST)
        if not long.size:
            return found
        shortened = map(_shortened, found.values.take(long).strings())
        return dataclasses.replace(found, values=found.values.replaced(long, shortened).packed())

    @classmethod
    def unknown(cls, weight: float) -> Frequent:
        return cls(Texts.of([]), np.empty(0), weight, weight)

    def merged(self, other: Frequent) -> Frequent:
        both = TextBatch.of(
            Texts.joined([self.values, other.values]), np.append(self.weights, other.weights)
        )
        return Frequent(*both, self.error + other.error, self.total + other.total)._reduced(KEPT)

    def _reduced(self, most: int) -> Frequent:
        """The same weight comes off every value, so that at most `most` stay above zero."""
        if self.weights.size <= most:
            return Frequent(self.values.packed(), self.weights, self.error, self.total)
        floor = self.weights.min()
        # Where most values come once, selecting among the ties would be slow and find only that.
        heavier = self.weights[self.weights > floor]
        if heavier.size > most:
            floor = np.partition(heavier, -most - 1)[-most - 1]
        kept = np.flatnonzero(self.weights > floor)
        values = self.values.take(kept).packed()
        return Frequent(values, self.weights[kept] - floor, self.error + float(floor), self.total)

    @property
    def nbytes(self) -> int:
        return _FIXED_BYTES + self.values.nbytes + self.weights.nbytes

    def shrunk(self, room: int) -> Frequent:
        return self._reduced(self.weights.size * room // self.nbytes)

    def top(self, most: int) -> list[tuple[str, int | float]]:
        """The heaviest first, and equals in order of their text."""
        floor = np.sort(self.weights)[-most] if self.weights.size > most else 0
        chosen = self.weights >= floor
        pairs = zip(self.values.take(chosen).strings(), self.weights[chosen].tolist(), strict=True)
        ordered = sorted(pairs, key=lambda pair: (-pair[1], pair[0]))[:most]
        return [(text, _integer_if_exact(weight)) for text, weight in ordered]

    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        values = [{"value": text, "count": count} for text, count in self.top(query.most)]
        error = _integer_if_exact(self.error)
        return {"frequent": {"values": values, "exact": not error, "error": error}}

    def to_fields(self) -> Fields:
        weights = np.append(self.weights, [self.error, self.total])
        return {"values": self.values.strings(), "weights": weights}

    @classmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Frequent:
        values = field(fields, "values", list)
        saved = array_field(fields, "weights", (FLOAT64,), len(values) + 2)
        weights = saved[:-2]
        error, total = saved[-2:].tolist()
        require(all(type(value) is str for value in values), "a value is not text")
        require(
            ((saved >= 0) & (saved < 1e300)).all()
            and ((weights > 0) & (weights <= total * 1.01)).all(),
            "a value's weight is wrong",
        )
        return cls(Texts.of(values), weights, error, total)


def _integer_if_exact(weight: float) -> int | float:
    return int(weight) if weight.is_integer() else weight


def _shortened(text: str) -> str:
    """The checksum tells long texts with one start apart."""
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_SHOWN]}... ({len(text):,} characters, {zlib.crc32(text.encode()):08x})"
