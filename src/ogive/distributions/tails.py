"""A second summary of the same values, whose gaps narrow towards both ends.

A sketch keeps it beside its uniform summary, from which alone bins and boundaries are cut.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import FLOAT64
from ogive.distributions.summary import BELOW, UP_TO, Summary
from ogive.formats.container import Fields, array_field, field, require

# No gap is above this fraction of the weight on its lighter side, so no estimate errs by a tenth.
RELATIVE_GAP = 0.2


class Tails(NamedTuple):
    """`inherited` is how much wider a gap may be, for values that came with no summary of tails."""

    summary: Summary
    inherited: float = 0.0

    def merged(self, other: Tails) -> Tails:
        return Tails(self.summary.merged(other.summary), self.inherited + other.inherited)

    def thinned(self, relative_gap: float) -> Tails:
        return Tails(self.summary.thinned(self.inherited, relative_gap), self.inherited)

    def to_fields(self) -> Fields:
        values, ranks = self.summary
        return {
            "values": values,
            "up_to": ranks[:, UP_TO],
            "below": ranks[:, BELOW],
            "inherited": self.inherited,
        }

    @staticmethod
    def from_fields(fields: Fields, uniform: Summary) -> Tails:
        values = array_field(fields, "values", (uniform.values.dtype,))
        up_to = array_field(fields, "up_to", (FLOAT64,), values.size)
        below = array_field(fields, "below", (FLOAT64,), values.size)
        summary = Summary.of_bounds(values, up_to, below)
        require(values.size and summary.is_sound(), "the tails are out of order")
        inherited = field(fields, "inherited", float)
        require(
            np.array_equal(values[[0, -1]], uniform.values[[0, -1]])
            and summary.weight == uniform.weight
            and 0 <= inherited <= 2 * uniform.weight,
            "the tails disagree with the summary",
        )
        return Tails(summary, inherited)


class Summaries(NamedTuple):
    """Two summaries of the same values, whose total weights are equal to the last bit.

    There are no `tails` while `uniform` is exact, or if it came from elsewhere without them.
    """

    uniform: Summary
    tails: Tails | None = None

    def merged(self, other: Summaries) -> Summaries:
        uniform = self.uniform.merged(other.uniform)
        if self.tails is None and other.tails is None:
            return Summaries(uniform)
        return Summaries(uniform, self._tails().merged(other._tails()))

    def thinned_to(self, uniform: Summary, relative_gap: float | None) -> Summaries:
        """With some of the entries of the uniform summary, and as few as the tails need."""
        if relative_gap is None:
            return Summaries(uniform)
        if self.tails is None and (uniform is self.uniform or self.uniform.widest_gap()):
            return Summaries(uniform)
        return Summaries(uniform, self._tails().thinned(relative_gap))

    def mapped(self, change: Callable[[Summary], Summary]) -> Summaries:
        if self.tails is None:
            return Summaries(change(self.uniform))
        tails = Tails(change(self.tails.summary), self.tails.inherited)
        return Summaries(change(self.uniform), tails)

    def finest(self) -> Summary:
        """All that is known of the ranks."""
        return self.uniform if self.tails is None else self.uniform.intersected(self.tails.summary)

    def inherited_gap(self) -> float:
        """How much wider than its relative bound a gap near an end may be."""
        return self._tails().inherited

    def _tails(self) -> Tails:
        if self.tails is None:
            return Tails(self.uniform, self.uniform.widest_gap())
        return self.tails
