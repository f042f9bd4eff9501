"""How far each column has moved between two descriptions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.distributions.sketch import QuantileSketch
from ogive.tables.column import TEXT, Column
from ogive.tables.description import Description

_PSI_BINS = 10
# An empty bin would make the index infinite, so a share counts as at least this.
_LEAST_SHARE = 1e-4


class Shift(NamedTuple):
    """`distance` is Kolmogorov-Smirnov's, or for text the total variation, within `bounds`."""

    name: str
    first: Column | None
    second: Column | None
    distance: float | None = None
    bounds: tuple[float, float] | None = None
    psi: float | None = None
    problem: str | None = None

    @property
    def missing(self) -> list[float | None]:
        """The share of each side's cells that are missing or stray."""
        sides = self.first, self.second
        return [
            (c.missing + c.strays) / n if c and (n := c.count + c.missing + c.strays) else None
            for c in sides
        ]

    @property
    def missing_change(self) -> float | None:
        before, after = self.missing
        return None if before is None or after is None else after - before

    @property
    def worst(self) -> float:
        """What `--fail-above` is compared with."""
        return 1.0 if self.problem else max(self.distance or 0, abs(self.missing_change or 0))

    @property
    def is_text(self) -> bool:
        return any(side is not None and side.type == TEXT for side in (self.first, self.second))

    def to_dict(self) -> dict[str, Any]:
        key, known = "total_variation" if self.is_text else "ks", self.first or self.second
        return {
            "name": self.name,
            "type": known and known.type,
            "ks": None,
            "ks_bounds": None,
            key: self.distance,
            f"{key}_bounds": self.bounds and list(self.bounds),
            "psi": self.psi,
            "missing": self.missing,
            "missing_change": self.missing_change,
            "problem": self.problem,
        }


class Comparison(NamedTuple):
    labels: tuple[str, str]
    rows: tuple[int, int]
    shifts: list[Shift]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        columns = [shift.to_dict() for shift in self.shifts]
        return {
            "files": list(self.labels),
            "rows": list(self.rows),
            "columns": columns,
            "notes": self.notes,
        }


def compare(
    sides: list[Description], labels: tuple[str, str], names: list[str] | None
) -> Comparison:
    """The columns, worst first."""
    first, second = (side._contents.columns for side in sides)
    for name in names or ():
        if name not in first and name not in second:
            raise OgiveValueError(f"there is no column {name!r} in either")
    shifts = [
        _shift(name, first.get(name), second.get(name), labels) for name in names or first | second
    ]
    shifts.sort(key=lambda shift: -shift.worst)
    notes = [
        f"{label}: {note}" for label, side in zip(labels, sides, strict=True) for note in side.notes
    ]
    for shift in shifts:
        if shift.is_text and not shift.problem and shift.psi is None:
            how = "are of a kind that was not kept" if shift.distance is None else "are too many"
            notes.append(f"The values of column {shift.name!r} {how}, so a change may not show.")
    if sides[0]._contents.weights != sides[1]._contents.weights:
        notes.append("The two are not weighted alike.")
    return Comparison(labels, (sides[0].rows, sides[1].rows), shifts, notes)


def _shift(
    name: str, first: Column | None, second: Column | None, labels: tuple[str, str]
) -> Shift:
    shift = Shift(name, first, second)
    if first is None or second is None:
        return shift._replace(problem=f"only in {labels[first is None]}")
    if not first.count or not second.count:
        return shift._replace(
            problem=f"no values in {labels[bool(first.count)]}"
            if first.count + second.count
            else None
        )
    if first.type != second.type and {first.type, second.type} != {"integer", "float"}:
        return shift._replace(problem=f"{first.type} became {second.type}")
    if first.sketch is None or second.sketch is None:
        return _of_text(shift, first, second)
    try:
        return _of_numbers(shift, first.sketch, second.sketch, first, second)
    except (TypeError, OverflowError) as error:
        return shift._replace(problem=str(error))


def _psi(before: Array, after: Array) -> float:
    before, after = np.maximum(before, _LEAST_SHARE), np.maximum(after, _LEAST_SHARE)
    return float(np.sum((after - before) * np.log(after / before)))


def _of_numbers(
    shift: Shift, one: QuantileSketch, other: QuantileSketch, *columns: Column
) -> Shift:
    """Each curve is within its rank error everywhere, and steps only at its sketch's values."""
    entries = [column._numbers.entries() for column in columns if column._numbers]
    distance = max(
        float(np.abs(one.cdf(places) - other.cdf(places)).max()) for places, _ in entries
    )
    slack = one.rank_error + other.rank_error
    # Bins end at the first side's deciles. A value that fills one, or ends them, has its own bin.
    ends, repeats = np.unique(one.quantile(np.arange(1, _PSI_BINS) / _PSI_BINS), return_counts=True)
    heavy, shares = ends[(repeats > 1) | (ends == one.max)], []
    for (values, weights), sketch in zip(entries, (one, other), strict=True):
        below = np.append(0, np.cumsum(weights))[np.searchsorted(values, heavy)] / weights.sum()
        shares.append(np.diff(np.sort([0, *below, *sketch.cdf(ends), 1])))
    bounds = max(distance - slack, 0), min(distance + slack, 1)
    return shift._replace(distance=distance, bounds=bounds, psi=_psi(*shares))


def _of_text(shift: Shift, *columns: Column) -> Shift:
    """What a summary did not keep may be the same on both sides, or wholly different."""
    if any(column._frequent is None for column in columns):
        return shift
    kept = [dict(column.frequent(2**20)) for column in columns]
    values = [*(kept[0] | kept[1])]
    totals = [column._frequent.total for column in columns if column._frequent]
    before, after = (
        np.array([found.get(value, 0) for value in values], float) / total
        for found, total in zip(kept, totals, strict=True)
    )
    unknown = [
        max(1 - side.sum(), 0) * (column.frequent_error > 0)
        for side, column in zip((before, after), columns, strict=True)
    ]
    most = float(min(max(1 - np.minimum(before, after).sum(), 0), 1))
    least = float(
        min(
            max(
                np.maximum(before - after, 0).sum() - unknown[1],
                np.maximum(after - before, 0).sum() - unknown[0],
                0,
            ),
            most,
        )
    )
    common = [
        np.append(side[: _PSI_BINS - 1], max(1 - side[: _PSI_BINS - 1].sum(), 0))
        for side in (before, after)
    ]
    return shift._replace(
        distance=least,
        bounds=(least, most if any(unknown) else least),
        psi=_psi(*common) if max(unknown) < 0.5 else None,
    )
