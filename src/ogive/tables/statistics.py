"""The statistics that are kept for each column. A new one needs only an entry in `STATISTICS`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypeVar

from ogive.distributions.batches import Batch
from ogive.distributions.distinct import Distinct
from ogive.distributions.frequent import Frequent
from ogive.distributions.lengths import Lengths
from ogive.distributions.moments import Moments
from ogive.distributions.quantiles import Quantiles
from ogive.distributions.statistic import Statistic, TextBatch
from ogive.distributions.zeros import Zeros

# In the order of their figures.
STATISTICS: list[type[Statistic]] = [
    Moments,
    Quantiles,
    Frequent,
    Distinct,
    Zeros,
    Lengths,
]

# Those that a column has, by name.
Statistics: TypeAlias = Mapping[str, Statistic]
Kind = TypeVar("Kind", bound=Statistic)


def of_numbers(batch: Batch, epsilon: float) -> Statistics:
    return _by_name(kind.of_numbers(batch, epsilon) for kind in STATISTICS)


def of_text(batch: TextBatch) -> Statistics:
    return _by_name(kind.of_text(batch) for kind in STATISTICS)


def merged(first: Statistics | None, second: Statistics | None) -> Statistics | None:
    """None stands for no values. A statistic that one side lacks, as old files do, is lost."""
    if first is None:
        return second
    if second is None:
        return first
    return {name: each.merged(second[name]) for name, each in first.items() if name in second}


def find(statistics: Statistics | None, kind: type[Kind]) -> Kind | None:
    found = None if statistics is None else statistics.get(kind.NAME)
    return found if isinstance(found, kind) else None


def _by_name(statistics: Iterable[Statistic | None]) -> Statistics:
    return {each.NAME: each for each in statistics if each is not None}
