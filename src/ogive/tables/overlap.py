"""How many values two columns share, where they have too many to list."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ogive.distributions.distinct import Distinct
from ogive.distributions.totals import Totals

_STANDARD_ERRORS = 5


class Overlap(NamedTuple):
    """`shared` is within `error` of the truth."""

    shared: float
    error: float


def overlap(first: Distinct, second: Distinct) -> Overlap:
    """Of columns of text."""
    if first.fingerprints is not None and second.fingerprints is not None:
        both = np.intersect1d(first.fingerprints, second.fingerprints, assume_unique=True)
        return Overlap(both.size, 0.0)
    union = first.merged(second)
    assert union.registers is not None
    # Estimated from registers of one size, the three counts err together, and most of it cancels.
    blank = Distinct(None, np.zeros_like(union.registers), None)
    fewer, more = sorted(each.merged(blank).count(Totals()) for each in (first, second))
    shared = min(max(fewer + more - union.count(Totals()), 0), fewer)
    return Overlap(shared, _STANDARD_ERRORS * math.sqrt(fewer * more / union.registers.size))
