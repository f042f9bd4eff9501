"""The table that both `Regions` and `ogive trace` give, and its buckets of durations."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive._support import upward
from ogive._support.errors import OgiveKeyError
from ogive.arrays import kernels
from ogive.arrays.dtypes import INT64, Array

QUANTILES = (0.5, 0.99, 1.0)


def _least_in_bucket(bucket: int) -> int:
    """The least integer whose fifth power reaches `10**bucket`, by Newton's method in integers."""
    below = 10**bucket - 1
    root = math.ceil(10 ** (bucket / 5) * 1.001)
    while root**5 > below:
        root = (4 * root + below // root**4) // 5
    return root + 1


# Five buckets a decade, as far as int64 goes. The first takes 0 as well.
_EDGES = (0, *map(_least_in_bucket, range(1, 96)))
_THRESHOLDS = np.array(_EDGES[1:-1], INT64)


def count_buckets(durations: Array) -> Array:
    """How many of these int64 nanoseconds are in each bucket."""
    return kernels.count_slots(durations, _THRESHOLDS)[:-1]


@dataclass(frozen=True)
class RegionRow:
    """One group of regions. Times are nanoseconds, of the complete regions alone.

    Attributes:
        location: Where they started, as `file:line`; empty if that is not known.
        category: A trace's category for them, or empty.
        count: All the regions, including the `incomplete`, which only began or only ended.
        p50, p99, max: Durations that occurred; None if no region is complete.
        rank_error: How far p50 and p99 may be off, as a fraction of the regions; 0 means exact.
        histogram: `histogram[i]` regions took from `edges[i]` to just under `edges[i + 1]`.
    """

    name: str
    location: str
    category: str
    count: int
    incomplete: int
    total: int
    p50: int | None
    p99: int | None
    max: int | None
    rank_error: float
    edges: tuple[int, ...]
    histogram: tuple[int, ...]

    @staticmethod
    def of(
        group: tuple[str, str, str],
        count: int,
        total: int,
        buckets: Array,
        quantiles: Array,
        rank_error: float = 0.0,
    ) -> RegionRow:
        """`quantiles` are those at `QUANTILES`, and are not read if every bucket is empty."""
        used = np.flatnonzero(buckets)
        if not used.size:
            return RegionRow(*group, count, count, 0, None, None, None, 0.0, (), ())
        p50, p99, longest = quantiles.tolist()
        counts = tuple(buckets[used[0] : used[-1] + 1].tolist())
        edges = _EDGES[used[0] : used[-1] + 2]
        incomplete = count - sum(counts)
        return RegionRow(
            *group, count, incomplete, total, p50, p99, longest, rank_error, edges, counts
        )

    def to_dict(self) -> dict[str, Any]:
        plain = ("name", "location", "category", "count", "incomplete")
        return {
            **{name: getattr(self, name) for name in plain},
            **{f"{name}_ns": getattr(self, name) for name in ("total", "p50", "p99", "max")},
            "rank_error": self.rank_error,
            "histogram": {"edges_ns": list(self.edges), "counts": list(self.histogram)},
        }


class RegionTable:
    """An immutable table of timings, which `Regions.table()` returns.

    It has a row for each name and source location, sorted in that order. You can iterate over it,
    index it by position or by name, or print it.

    A row has the attributes `name`, `location`, `category`, `count` and `incomplete`. It also has
    `total`, `p50`, `p99`, `max`, `rank_error`, `histogram` and `edges`, which describe only the
    complete regions. Times are in nanoseconds.

    Examples:
        >>> from ogive.metrics import Regions
        >>> regions = Regions()
        >>> with regions.region("load"):
        ...     rows = list(range(1000))
        >>> row = regions.table()["load"]
        >>> row.count, row.incomplete, row.p50 == row.total
        (1, 0, True)
    """

    __module__ = "ogive.metrics"

    def __init__(self, rows: Iterable[RegionRow], notes: Iterable[str] = ()) -> None:
        self._rows = sorted(rows, key=_order)
        self._notes = tuple(notes)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[RegionRow]:
        return iter(self._rows)

    def __contains__(self, name: object) -> bool:
        return any(row.name == name for row in self._rows)

    def __getitem__(self, key: int | str) -> RegionRow:
        if not isinstance(key, str):
            return self._rows[key]
        rows = [row for row in self._rows if row.name == key]
        if len(rows) > 1:
            places = ", ".join(row.location or "an unknown place" for row in rows)
            raise OgiveKeyError(f"{key!r} has {len(rows)} rows, from {places}; iterate to get them")
        if not rows:
            raise OgiveKeyError(key)
        return rows[0]

    def to_dict(self) -> dict[str, Any]:
        """Return a dictionary with the keys `regions` and `notes`, which can be saved as JSON."""
        return {"regions": [row.to_dict() for row in self._rows], "notes": list(self._notes)}

    def __repr__(self) -> str:
        return upward.region_table_text(self)


def _order(row: RegionRow) -> tuple[str, str, int, str, str]:
    file, _, line = row.location.rpartition(":")
    return row.name, file, len(line), line, row.category  # line 9 comes before line 10
