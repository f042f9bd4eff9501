"""How long a column's texts are, in characters."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from ogive.arrays.dtypes import FLOAT64
from ogive.distributions.statistic import Query, Statistic, TextBatch
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, count_field, field, require


@dataclasses.dataclass(frozen=True, eq=False)
class Lengths(Statistic):
    """`total` is the weighted sum of the lengths."""

    NAME = "lengths"

    shortest: int
    longest: int
    total: float
    weight: float

    @classmethod
    def of_text(cls, batch: TextBatch) -> Lengths | None:
        lengths = batch.texts.characters()
        if not lengths.size:
            return None
        total = float(np.multiply(lengths, batch.weights, dtype=FLOAT64).sum())
        return cls(int(lengths.min()), int(lengths.max()), total, float(batch.weights.sum()))

    def merged(self, other: Lengths) -> Lengths:
        return Lengths(
            min(self.shortest, other.shortest),
            max(self.longest, other.longest),
            self.total + other.total,
            self.weight + other.weight,
        )

    def summary(self) -> dict[str, float]:
        return {"min": self.shortest, "mean": self.total / self.weight, "max": self.longest}

    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        return {"lengths": self.summary()}

    def to_fields(self) -> Fields:
        return dataclasses.asdict(self)

    @classmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Lengths:
        total = field(fields, "total", float)
        weight = field(fields, "weight", float)
        require(0 <= total < math.inf and 0 < weight < math.inf, "the lengths are wrong")
        return cls(count_field(fields, "shortest"), count_field(fields, "longest"), total, weight)
