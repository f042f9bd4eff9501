"""A text column's most frequent values, in bounded memory: the summary of Misra and Gries."""

from __future__ import annotations

import dataclasses
import heapq
import zlib
from collections.abc import Mapping

import numpy as np

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.distributions.statistic import Query, Statistic, TextBatch
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, array_field, field, require

KEPT = 4096
_LONGEST = 200
_SHOWN = 120
# Of Python's objects, beside the letters.
_BYTES_PER_VALUE = 110


@dataclasses.dataclass(frozen=True, eq=False)
class Frequent(Statistic):
    """Each value's true weight is from its `weights` up to `error` more; any other's, to `error`.

    `error` is 0 while there are at most `KEPT` distinct values, and at most 1 / `KEPT` of the total
    weight, plus that of any cells that were not read as text.
    """

    NAME = "frequent"

    weights: Mapping[str, float]
    error: float
    total: float

    @classmethod
    def of_text(cls, batch: TextBatch) -> Frequent:
        weights = batch.weights.astype(FLOAT64)
        floor = _floor(weights, KEPT)
        kept = np.flatnonzero(weights > floor)
        texts = batch.texts(kept)
        if max(map(len, texts), default=0) > _LONGEST:
            texts = [_shortened(text) for text in texts]
        pairs = list(zip(texts, (weights[kept] - floor).tolist(), strict=True))
        found = dict(pairs)
        if len(found) < len(pairs):  # bytes that are not UTF-8 may read alike
            found = {}
            for text, weight in pairs:
                found[text] = found.get(text, 0.0) + weight
        return cls(found, floor, float(weights.sum()))

    def merged(self, other: Frequent) -> Frequent:
        weights = dict(self.weights)
        earlier = weights.get
        for text, weight in other.weights.items():
            weights[text] = earlier(text, 0.0) + weight
        return Frequent(weights, self.error + other.error, self.total + other.total)._reduced(KEPT)

    def _reduced(self, most: int) -> Frequent:
        if len(self.weights) <= most:
            return self
        floor = _floor(np.fromiter(self.weights.values(), FLOAT64), most)
        kept = {text: weight - floor for text, weight in self.weights.items() if weight > floor}
        return Frequent(kept, self.error + floor, self.total)

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_VALUE * len(self.weights) + sum(map(len, self.weights))

    def shrunk(self, room: int) -> Frequent:
        return self._reduced(len(self.weights) * room // max(self.nbytes, 1))

    def top(self, most: int) -> list[tuple[str, int | float]]:
        """The heaviest first, and equals in order of their text."""
        pairs = heapq.nsmallest(most, ((-weight, text) for text, weight in self.weights.items()))
        return [(text, _integer_if_exact(-negative)) for negative, text in pairs]

    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        values = [{"value": text, "count": count} for text, count in self.top(query.most)]
        error = _integer_if_exact(self.error)
        return {"frequent": {"values": values, "exact": not error, "error": error}}

    def to_fields(self) -> Fields:
        weights = np.array([*self.weights.values(), self.error, self.total], FLOAT64)
        return {"values": list(self.weights), "weights": weights}

    @classmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Frequent:
        values = field(fields, "values", list)
        saved = array_field(fields, "weights", (FLOAT64,), len(values) + 2)
        *weights, error, total = saved.tolist()
        require(all(type(value) is str for value in values), "a value is not text")
        require(
            ((saved >= 0) & (saved < 1e300)).all() and all(0 < w <= total * 1.01 for w in weights),
            "a value's weight is wrong",
        )
        return cls(dict(zip(values, weights, strict=True)), error, total)


def _floor(weights: Array, most: int) -> float:
    """What to take off every weight, so that at most `most` stay above zero."""
    if weights.size <= most:
        return 0.0
    return float(np.partition(weights, -most - 1)[-most - 1])


def _integer_if_exact(weight: float) -> int | float:
    return int(weight) if weight.is_integer() else weight


def _shortened(text: str) -> str:
    """The checksum tells long texts with one start apart."""
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_SHOWN]}... ({len(text):,} characters, {zlib.crc32(text.encode()):08x})"
