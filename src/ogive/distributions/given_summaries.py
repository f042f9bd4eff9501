"""A `QuantileSketch` from float32 summaries that another library made."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import FLOAT32
from ogive.distributions.base import State
from ogive.distributions.sketch import QuantileSketch, Sketched
from ogive.distributions.summary import AT, BELOW, UP_TO, Summary
from ogive.distributions.tails import Summaries
from ogive.distributions.totals import NO_INFINITE, Infinite, Totals

_FLOAT32_ROUNDING = 2.0**-20


def sketch_of_summaries(summaries: Iterable[Summary], epsilon: float) -> QuantileSketch:
    """The summaries merged, with `epsilon` raised to their own error if that is larger."""
    sketch = QuantileSketch(epsilon)
    for summary in summaries:
        sketch._absorb(_state_of(summary))
    if sketch.rank_error <= sketch.epsilon:
        return sketch
    return QuantileSketch(sketch.rank_error)._with_state(sketch._state)


def _state_of(summary: Summary) -> State[Sketched]:
    """A sketch keeps its infinities separately from its summary."""
    values, ranks = summary
    is_by_infinity = np.isinf(values[1:]) | np.isinf(values[:-1])
    if (summary.gaps()[is_by_infinity] > summary.weight * _FLOAT32_ROUNDING).any():
        raise OgiveValueError(
            "the summary has dropped the finite value next to an infinity, which a sketch needs"
        )
    minus = plus = NO_INFINITE
    if values[-1] == math.inf:
        plus = Infinite(1, float(ranks[-1, AT]))
        values = values[:-1]
        ranks = ranks[:-1]
    if values.size and values[0] == -math.inf:
        minus = Infinite(1, float(ranks[0, AT]))
        values = values[1:]
        ranks = ranks[1:].copy()
        ranks[:, [UP_TO, BELOW]] = np.maximum(ranks[:, [UP_TO, BELOW]] - minus.weight, 0)
        ranks[:1, BELOW] = 0
    finite_weight = 0.0
    if values.size:
        # The last entry's own weight may have been too small to show in its ranks.
        ranks[-1, UP_TO] = max(ranks[-1, UP_TO], ranks[-1, BELOW] + ranks[-1, AT])
        finite_weight = float(ranks[-1, UP_TO])
    weight = minus.weight + plus.weight + finite_weight
    totals = Totals(FLOAT32, summary.values.size, 0, weight, True, minus=minus, plus=plus)
    if not values.size:
        return State(totals, None)
    totals = totals._replace(low=float(values[0]), high=float(values[-1]))
    return State(totals, Sketched(Summaries(Summary(values, ranks))))
