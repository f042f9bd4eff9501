"""`IntervalHistogram`: exact counts in a table of labelled intervals."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive._support.wording import counted
from ogive.arrays import exact
from ogive.arrays.counting import sum_by_slot
from ogive.arrays.dtypes import INT64, INT64_MAX, Array, DType, Number, is_time
from ogive.distributions.batches import take_in_update
from ogive.distributions.locks import lock_for
from ogive.formats.container import Fields, array_field, field, require
from ogive.formats.saved import Saved

Closed = Literal["both", "left", "right"]
_INFINITIES = {math.inf: "Infinity", -math.inf: "-Infinity"}


class Interval(NamedTuple):
    label: str
    low: Number
    high: Number


class IntervalHistogram(Saved):
    """Exact counts in labelled intervals, which may leave gaps or overlap.

    Integers and floats are compared exactly. A value that is in no interval is counted in
    `outside`, and NaN is counted in `nan_count`. `count` includes each value once, however many
    intervals contain it.

    Args:
        table: Rows of `(label, low, high)`, or a mapping from each label to `(low, high)`.
        closed: Which ends an interval includes: "both", "left" or "right".

    Examples:
        >>> from ogive.metrics import IntervalHistogram
        >>> statuses = IntervalHistogram({"ok": (200, 299), "error": (400, 599)})
        >>> statuses.update([200, 204, 301, 404]).to_dict()
        {'ok': 2, 'error': 1}
        >>> statuses.outside
        1
    """

    __module__ = "ogive.metrics"
    _KIND = "IntervalHistogram"
    # Each is called after every change. They belong to this object, and not to its copies.
    _listeners: tuple[Callable[[], None], ...] = ()

    # The ends cut the line into cells, and each interval is a run of them. `_counts` has the cells,
    # then any that a subclass adds to `_owners`, then NaN. It is replaced, and never changed.

    def __init__(
        self, table: Iterable[Sequence[Any]] | Mapping[str, Any], *, closed: Closed = "both"
    ) -> None:
        if closed not in ("both", "left", "right"):
            raise OgiveValueError(f'closed must be "both", "left" or "right", not {closed!r}')
        self._table = _checked_table(table, closed)
        self._closed = closed
        # A cut is a value, and whether the cell that it starts lies strictly above that value.
        ends = [
            ((low, closed == "right"), (high, closed != "left")) for _, low, high in self._table
        ]
        self._cuts = sorted({cut for pair in ends for cut in pair})
        cell_from = {cut: cell for cell, cut in enumerate(self._cuts, 1)}
        self._runs = [(cell_from[low], cell_from[high]) for low, high in ends]
        # The first row that holds each cell; one past the last row stands for none.
        self._owners = np.full(len(self._cuts) + 1, len(self._table))
        for row, (start, stop) in reversed(list(enumerate(self._runs))):
            self._owners[start:stop] = row
        self._counts: Array = np.zeros(self._owners.size + 1, INT64)
        self._thresholds: dict[DType, Array] = {}

    @property
    def count(self) -> int:
        """The number of values added, including those in no interval but not counting NaNs."""
        return int(self._counts[:-1].sum())

    @property
    def outside(self) -> int:
        """The number of values that were in no interval."""
        return int(self._by_owner()[-1])

    @property
    def nan_count(self) -> int:
        """The number of values that were NaN, null or masked."""
        return int(self._counts[-1])

    def update(self, values: Any, *, threads: int | None = None) -> Self:
        """Add a number or an array of any shape, and return this object.

        If the call raises, nothing has changed.
        """
        check_threads(threads)
        source, _ = take_in_update(values, None)
        if is_time(source.dtype):
            raise OgiveTypeError(f"values must be numbers, as the ends are, not {source.dtype}")
        if source.size:
            cells = sum_by_slot(source, None, self._thresholds_for(source.dtype), threads)[:-1]
            added = np.zeros_like(self._counts)
            added[: cells.size] = cells
            added[-1] = source.size - cells.sum()
            self._count(added)
        return self

    def merge(self, other: Self) -> Self:
        """Add the counts of `other`, which must have the same table, and return this object."""
        if not isinstance(other, IntervalHistogram) or other._KIND != self._KIND:
            raise OgiveTypeError(f"other must be of type {self._KIND}, not {type(other).__name__}")
        if (other._table, other._closed) != (self._table, self._closed):
            raise OgiveValueError(
                "other has a different table, and histograms merge only row by row"
            )
        self._count(other._counts)
        return self

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, IntervalHistogram):
            return NotImplemented
        return self.__copy__().merge(other)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _listeners=())
        return twin

    def to_dict(self) -> dict[str, int]:
        """Return the number of values in each interval, by label and in the order of the table.

        A value in several intervals is counted in each. To count it once, use `to_slots()`.
        """
        counts = self._counts
        cells = len(self._cuts) + 1
        before = [0, *itertools.accumulate(counts[:cells].tolist())]
        totals = [before[stop] - before[start] for start, stop in self._runs]
        for row, count in zip(self._owners[cells:], counts[cells:-1].tolist(), strict=True):
            totals[row] += count
        return {row.label: total for row, total in zip(self._table, totals, strict=True)}

    def to_slots(self) -> list[int]:
        """Return a count for each interval, counting a value only in the first that contains it."""
        slots: list[int] = self._by_owner()[:-1].tolist()
        return slots

    def __repr__(self) -> str:
        held = self.__copy__()
        others = (held.outside, "outside"), (held.nan_count, "NaN")
        parts = [counted(held.count, "value")]
        parts += [f"{number:,} {kind}" for number, kind in others if number]
        rows = counted(len(self._table), "interval")
        return f"<{type(self).__name__}({rows}): {', '.join(parts)}>"

    def _by_owner(self) -> Array:
        sums = np.zeros(len(self._table) + 1, INT64)
        np.add.at(sums, self._owners, self._counts[:-1])
        return sums

    def _overlaps(self) -> list[bool]:
        """For each row, whether an earlier one holds some of its values."""
        runs = enumerate(self._runs)
        return [bool((self._owners[start:stop] != row).any()) for row, (start, stop) in runs]

    def _thresholds_for(self, dtype: DType) -> Array:
        if dtype not in self._thresholds:
            parts = []
            for strict in (False, True):
                ends = np.array([end for end, above in self._cuts if above == strict], object)
                parts.append(exact.thresholds(ends, dtype, strict=strict))
            self._thresholds[dtype] = np.sort(np.concatenate(parts))
        return self._thresholds[dtype]

    def _count(self, added: Array) -> None:
        with lock_for(self):
            if sum(self._counts.tolist()) + sum(added.tolist()) > INT64_MAX:
                raise OgiveOverflowError("the counts would add up to more than int64 holds")
            self._counts = self._counts + added
        for listener in self._listeners:
            listener()

    def _settings(self) -> Fields:
        rows = [
            {"label": label, "low": _INFINITIES.get(low, low), "high": _INFINITIES.get(high, high)}
            for label, low, high in self._table
        ]
        return {"table": rows, "closed": self._closed}

    def _restore_settings(self, fields: Fields) -> None:
        def end(row: Fields, name: str) -> Any:
            saved = field(row, name, int, float, str)
            require(not isinstance(saved, str) or saved in _INFINITIES.values(), "an end is wrong")
            return float(saved) if isinstance(saved, str) else saved

        rows = field(fields, "table", list)
        table = [(field(row, "label", str), end(row, "low"), end(row, "high")) for row in rows]
        IntervalHistogram.__init__(self, table, closed=field(fields, "closed", str))

    def to_fields(self) -> Fields:
        return self._settings() | {"counts": self._counts}

    def _restore(self, fields: Fields) -> None:
        self._restore_settings(fields)
        counts = array_field(fields, "counts", (INT64,), self._counts.size)
        require(counts.min() >= 0 and sum(counts.tolist()) <= INT64_MAX, "a count is wrong")
        self._counts = counts


def _checked_table(table: Any, closed: Closed) -> tuple[Interval, ...]:
    if not isinstance(table, Iterable):
        raise OgiveTypeError(f"table must hold rows of (label, low, high), not be {table!r}")
    is_mapping = isinstance(table, Mapping)
    rows: dict[str, Interval] = {}
    for row in table.items() if isinstance(table, Mapping) else table:
        try:
            label, low, high = (row[0], *row[1]) if is_mapping else row
        except (TypeError, ValueError):
            raise OgiveValueError(
                f"each row must have a label and two ends, unlike {row!r}"
            ) from None
        if not isinstance(label, str):
            raise OgiveTypeError(f"a label must be text, not {label!r}")
        if not label or label in rows:
            raise OgiveValueError(f"the label {label!r} is {'repeated' if label else 'empty'}")
        low = _checked_end(low, label)
        high = _checked_end(high, label)
        if not (low <= high if closed == "both" else low < high):
            raise OgiveValueError(
                f"the interval {label!r}, from {low} to {high}, can hold no value"
            )
        rows[label] = Interval(str(label), low, high)
    if not rows:
        raise OgiveValueError("table must have at least one interval")
    return tuple(rows.values())


def _checked_end(end: Any, label: str) -> Number:
    number = end.item() if isinstance(end, np.generic) and end.dtype.kind in "iuf" else end
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise OgiveTypeError(f"the ends of {label!r} must be integers or floats, not {end!r}")
    return int(number) if isinstance(number, int) else float(number)
