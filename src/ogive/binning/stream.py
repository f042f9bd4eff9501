"""The sketch behind TensorFlow's ops, which is exact wherever TensorFlow's stream would be."""

from __future__ import annotations

import math
import numbers
from typing import Any

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.distributions.base import State
from ogive.distributions.sketch import QuantileSketch, Sketched
from ogive.distributions.totals import Totals

# TensorFlow takes any epsilon up to this for none at all.
_EXACT = 2.0**-52
# Entries for each 1 / epsilon, well beyond what the sketch's own schedule keeps.
_CROWDED = 64


def check_epsilon(epsilon: Any) -> float:
    if isinstance(epsilon, bool) or not isinstance(epsilon, numbers.Real):
        raise OgiveTypeError(f"epsilon must be a number, not {type(epsilon).__name__}")
    if not 0 <= float(epsilon) < 1:
        raise OgiveValueError(f"epsilon must be at least 0 and below 1, not {epsilon}")
    return float(epsilon)


def block_size(epsilon: float, max_elements: int) -> int:
    """The most entries that TensorFlow leaves uncompressed in a summary."""
    if epsilon <= _EXACT:
        return max(max_elements, 2)
    levels, size = 1, 2
    while size << levels < max_elements:
        levels, size = levels + 1, math.ceil(levels / epsilon) + 1
    return size


class Stream(QuantileSketch):
    """It never leaves this package: `plain` hands its state on in an ordinary sketch."""

    def __init__(self, epsilon: float, max_elements: int) -> None:
        super().__init__(max(epsilon, _EXACT))
        # Some ops round epsilon to float32, and a level holds one entry more than a block.
        sizes = (
            block_size(epsilon * (1 + error), max_elements) for error in (-(2.0**-24), 0, 2.0**-24)
        )
        self._whole_entries = max(self._whole_entries, max(sizes) + 1)

    def plain(self, state: State[Sketched]) -> QuantileSketch:
        sketch = QuantileSketch(self._epsilon)
        sketch._state = state
        return sketch

    def _combine(self, parts: list[tuple[Totals, Sketched]], totals: Totals) -> Sketched:
        body = super()._combine(parts, totals)
        if body.summaries is None:
            return body
        uniform = body.summaries.uniform
        if uniform.values.size <= self._whole_entries + _CROWDED / self._epsilon:
            return body
        # Summaries from elsewhere may have spent more than the schedule has released so far.
        gap = uniform.widest_gap() / uniform.weight + self._epsilon / 16
        uniform = uniform.thinned(min(gap, 1.99 * self._epsilon) * uniform.weight)
        relative_gap = self._budget(totals.taken).relative_gap
        return body._replace(summaries=body.summaries.thinned_to(uniform, relative_gap))
