"""Which steps of a Dask frame's plan may change the order of its rows.

Dask has no public way to ask, and its classes of steps are private. So this names those that are
known to give the same rows in the same order each time, and takes any other for a shuffle. A class
that Dask adds or renames then costs an optimisation or a warning, and never mixes up rows.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from dask.base import tokenize

# The base class of the steps that make each partition from one partition of each input.
_PARTITIONWISE = "Blockwise"
# These count only by their own names, since a subclass may build another graph.
_KEEP_ORDER = frozenset(
    {
        # Sources
        "DelayedsExpr",
        "_DelayedExpr",
        "FromGraph",
        "FromScalars",
        "Literal",
        # Partitions that are selected, cut or joined
        "Partitions",
        "RepartitionDivisions",
        "RepartitionSize",
        "RepartitionToFewer",
        "RepartitionToMore",
        "ResolveOverlappingDivisions",
        "ReverseDataFrame",
        "StackPartition",
        "StackPartitionInterleaved",
        # Windows and running totals
        "CreateOverlappingPartitions",
        "CumulativeFinalize",
        "GroupByCumulativeFinalizer",
        "MergeAsofIndexed",
        # Reductions, which combine partitions in their order
        "Lengths",
        "RepartitionQuantiles",
        "SeriesQuantileDask",
        "SeriesQuantileTdigest",
        "TreeReduce",
    }
)


class Plan(Protocol):
    """A Dask expression, lowered to the steps that make tasks."""

    def walk(self) -> Iterable[object]: ...


def shuffles(plan: Plan) -> frozenset[str]:
    """A token for each step that is not known to keep the order of rows."""
    return frozenset(tokenize(step) for step in plan.walk() if not _keeps_order(type(step)))


def _keeps_order(kind: type) -> bool:
    if kind.__name__ in _KEEP_ORDER:
        return True
    return any(base.__name__ == _PARTITIONWISE for base in kind.__mro__)
