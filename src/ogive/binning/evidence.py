"""What each bin says of a binary target: its weight of evidence, and the information value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.binning.bins import ColumnBins


class BinEvidence(NamedTuple):
    """A bin with no rows has no rate, and its `woe` is 0."""

    total: float
    events: float
    rate: float | None
    woe: float

    def to_dict(self) -> dict[str, object]:
        counts = {"count": _plain_count(self.total), "events": _plain_count(self.events)}
        return {**counts, "rate": self.rate, "woe": self.woe}


class ColumnEvidence(NamedTuple):
    column: ColumnBins
    bins: Sequence[BinEvidence]
    missing: BinEvidence
    information_value: float

    @staticmethod
    def of(
        column: ColumnBins, events: Array, non_events: Array, smoothing: float
    ) -> ColumnEvidence:
        """The counts end with those of the missing values.

        The weight of evidence is ln(fraction of the events / fraction of the non-events), so it is
        positive where events are commoner than in the whole table. `smoothing` is added to both
        counts of a bin that has only one kind of row, and to no other.
        """
        totals = events + non_events
        is_filled = totals > 0
        added = np.where(is_filled & ((events == 0) | (non_events == 0)), smoothing, 0)
        of_events = (events + added) / events.sum()
        of_others = (non_events + added) / non_events.sum()
        woes = np.zeros(totals.size)
        woes[is_filled] = np.log(of_events[is_filled]) - np.log(of_others[is_filled])
        *bins, missing = (
            BinEvidence(total, own, own / total if total else None, woe)
            for total, own, woe in zip(totals.tolist(), events.tolist(), woes.tolist(), strict=True)
        )
        return ColumnEvidence(column, bins, missing, float(np.sum((of_events - of_others) * woes)))

    def to_dict(self) -> dict[str, object]:
        return {
            "information_value": self.information_value,
            "bins": [each.to_dict() for each in self.bins],
            "missing_bin": self.missing.to_dict(),
        }


class Evidence(NamedTuple):
    """`total` and `events` count the rows that have a target, or add their weights."""

    target: str
    event: str
    non_event: str
    total: float
    events: float
    columns: Sequence[ColumnEvidence]

    def ranked(self) -> list[ColumnEvidence]:
        """The most informative first."""
        return sorted(self.columns, key=lambda each: -each.information_value)

    def target_dict(self) -> dict[str, object]:
        return {
            "name": self.target,
            "event": self.event,
            "non_event": self.non_event,
            "count": _plain_count(self.total),
            "events": _plain_count(self.events),
            "rate": self.events / self.total,
        }


def _plain_count(weight: float) -> float:
    return int(weight) if weight.is_integer() else weight
