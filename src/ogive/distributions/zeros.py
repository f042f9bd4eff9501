"""How many of a column's numbers are zero."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from ogive.distributions.batches import Batch
from ogive.distributions.statistic import Query, Statistic
from ogive.distributions.totals import Totals
from ogive.formats.container import Fields, field, require


@dataclasses.dataclass(frozen=True, eq=False)
class Zeros(Statistic):
    NAME = "zeros"

    weight: int | float

    @classmethod
    def of_numbers(cls, batch: Batch, epsilon: float) -> Zeros | None:
        values, weights, totals = batch
        if totals.dtype is not None and totals.dtype.kind not in "iuf":
            return None
        if not totals.low <= 0 <= totals.high:
            return cls(0)
        if weights is None:
            return cls(int(np.count_nonzero(values == 0)))
        weight = float(weights[values == 0].sum(dtype=np.float64))
        return cls(int(weight) if weight.is_integer() and weight < 2**53 else weight)

    def merged(self, other: Zeros) -> Zeros:
        return Zeros(self.weight + other.weight)

    def figures(self, totals: Totals, query: Query) -> dict[str, object]:
        return {"zeros": self.weight}

    def to_fields(self) -> Fields:
        return {"weight": self.weight}

    @classmethod
    def from_fields(cls, fields: Fields, totals: Totals) -> Zeros:
        weight = field(fields, "weight", int, float)
        require(0 <= weight < math.inf, "the count of zeros is wrong")
        return cls(weight)
