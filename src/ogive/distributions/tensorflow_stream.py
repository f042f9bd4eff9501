"""The sketch behind TensorFlow's ops, which is exact wherever TensorFlow's stream would be."""

from __future__ import annotations

import math

from ogive.distributions.sketch import QuantileSketch, Sketched
from ogive.distributions.totals import Totals

# TensorFlow takes any epsilon up to this for none at all.
_EXACT = 2.0**-52
# Entries for each 1 / epsilon, well beyond what the sketch's own schedule keeps.
_CROWDED = 64


def block_size(epsilon: float, max_elements: int) -> int:
    """The most entries that TensorFlow leaves uncompressed in a summary."""
    if epsilon <= _EXACT:
        return max(max_elements, 2)
    levels = 1
    size = 2
    while size << levels < max_elements:
        size = math.ceil(levels / epsilon) + 1
        levels += 1
    return size


class Stream(QuantileSketch):
    """Users never get one: `plain` gives an ordinary sketch in its place."""

    def __init__(self, epsilon: float, max_elements: int) -> None:
        super().__init__(max(epsilon, _EXACT))
        # Some ops round epsilon to float32, and a level holds one entry more than a block.
        sizes = (
            block_size(epsilon * (1 + error), max_elements) for error in (-(2.0**-24), 0, 2.0**-24)
        )
        self._whole_entries = max(self._whole_entries, max(sizes) + 1)

    def plain(self) -> QuantileSketch:
        """An ordinary sketch of the same values."""
        return QuantileSketch(self._epsilon)._with_state(self._state)

    def holding(self, sketch: QuantileSketch) -> Stream:
        """A stream with these settings, and the values of `sketch` in place of its own."""
        return self._with_state(sketch._state)

    def merged(self, sketch: QuantileSketch) -> Stream:
        """A stream of the values of both. It takes no lock, and leaves the error to the caller."""
        return self._with_state(self._joined(self._state, sketch._state))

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
