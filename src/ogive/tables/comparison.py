"""How far each column has moved between two descriptions."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive._support import upward
from ogive._support.errors import OgiveKeyError
from ogive._support.wording import listed, no_column
from ogive.arrays.dtypes import Array
from ogive.distributions.sketch import QuantileSketch
from ogive.readers.parts import TEXT
from ogive.tables import sampling
from ogive.tables.column import Column
from ogive.tables.description import Description
from ogive.tables.keys import Label
from ogive.tables.label_distance import total_variation

_PSI_BINS = 10
# An empty bin would make the index infinite, so a fraction counts as at least this.
_LEAST_FRACTION = 1e-4


class Shift(NamedTuple):
    """`distance` is Kolmogorov-Smirnov's, or for text the total variation, within `bounds`.

    `sampling` is the distance that two random samples of these sizes stay below 19 times in 20.
    """

    name: str
    first: Column | None
    second: Column | None
    distance: float | None = None
    bounds: tuple[float, float] | None = None
    psi: float | None = None
    problem: str | None = None
    sampling: float | None = None

    @property
    def missing(self) -> list[float | None]:
        """The fraction of each side's cells that are missing or stray."""
        return [_missing_fraction(self.first), _missing_fraction(self.second)]

    @property
    def missing_change(self) -> float | None:
        before, after = self.missing
        return None if before is None or after is None else after - before

    @property
    def worst(self) -> float:
        """The larger of the distance and the change in missing values."""
        if self.problem:
            return 1.0
        return max(self.distance or 0, abs(self.missing_change or 0))

    @property
    def excess(self) -> float:
        """The same, less what sampling would give. `--fail-above` is compared with it."""
        if self.problem or self.first is None or self.second is None:
            return 1.0
        excess = 0.0
        if self.distance is not None and self.bounds is not None and self.sampling is not None:
            # The sketches' error is no change either.
            excess = (self.distance if self.is_text else self.bounds[0]) - self.sampling
        before, after = self.missing
        if before is not None and after is not None:
            chance = sampling.chance_of_fraction(
                before, sampling.cell_count(self.first), after, sampling.cell_count(self.second)
            )
            excess = max(excess, abs(after - before) - chance)
        return max(excess, 0.0)

    @property
    def is_text(self) -> bool:
        return any(side is not None and side.type == TEXT for side in (self.first, self.second))


def _missing_fraction(column: Column | None) -> float | None:
    if column is None or not sampling.cell_count(column):
        return None
    return (column.missing + column.strays) / sampling.cell_count(column)


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """`columns` has a `Shift` for each, the worst first. Index it by a column's name.

    Attributes:
        by: The keys of the `groups`, each of which is a comparison of its own.
    """

    labels: tuple[str, str]
    rows: tuple[int, int]
    columns: list[Shift]
    notes: list[str]
    by: tuple[str, ...] = ()
    groups: dict[Label, Comparison] = dataclasses.field(default_factory=dict)

    def __getitem__(self, name: str) -> Shift:
        for shift in self.columns:
            if shift.name == name:
                return shift
        raise OgiveKeyError(no_column(name, [shift.name for shift in self.columns]))

    def to_dict(self) -> dict[str, Any]:
        """What `ogive compare --json` prints."""
        return upward.comparison_dict(self)

    def __repr__(self) -> str:
        return upward.comparison_text(self)


def compare(
    first: Description, second: Description, labels: tuple[str, str], names: Sequence[str]
) -> Comparison:
    """Without groups. The notes do not repeat those of the two descriptions."""
    shifts = [shift_of(name, first, second, labels) for name in names]
    shifts.sort(key=lambda shift: (-shift.excess, -shift.worst))
    texts = [each for each in shifts if each.is_text and not each.problem]
    notes = []
    if unknown := [each.name for each in texts if each.distance is None]:
        notes.append(f"The values of {listed(unknown)} were not kept, so a change may not show.")
    if rough := [each.name for each in texts if each.distance is not None and each.psi is None]:
        notes.append(
            f"The values of {listed(rough)} are too many to list, so the distance is an estimate."
        )
    if first.weights != second.weights:
        notes.append("The two are not weighted alike.")
    return Comparison(labels, (first.rows, second.rows), shifts, notes)


def shift_of(name: str, first: Description, second: Description, labels: tuple[str, str]) -> Shift:
    worths = (sampling.row_worth(first), sampling.row_worth(second))
    return _shift(name, _column(first, name), _column(second, name), labels, worths)


def _column(description: Description, name: str) -> Column | None:
    if name not in description:
        return None
    return description[name]


def _shift(
    name: str,
    first: Column | None,
    second: Column | None,
    labels: tuple[str, str],
    worths: tuple[float, float],
) -> Shift:
    shift = Shift(name, first, second)
    first_label, second_label = labels
    if first is None:
        return shift._replace(problem=f"only in {second_label}")
    if second is None:
        return shift._replace(problem=f"only in {first_label}")
    if not first.count and not second.count:
        return shift
    if not first.count:
        return shift._replace(problem=f"no values in {first_label}")
    if not second.count:
        return shift._replace(problem=f"no values in {second_label}")
    if first.type != second.type and {first.type, second.type} != {"integer", "float"}:
        return shift._replace(problem=f"{first.type} became {second.type}")
    sizes = (sampling.sample_size(first, worths[0]), sampling.sample_size(second, worths[1]))
    first_sketch = first.sketch
    second_sketch = second.sketch
    if first_sketch is None or second_sketch is None:
        return _of_text(shift, first, second, sizes)
    chance = sampling.chance_of_ks(*sizes)
    try:
        return _of_numbers(shift._replace(sampling=chance), first_sketch, second_sketch)
    except (TypeError, OverflowError) as error:
        return shift._replace(problem=str(error))


def _psi(before: Array, after: Array) -> float:
    before = np.maximum(before, _LEAST_FRACTION)
    after = np.maximum(after, _LEAST_FRACTION)
    return float(np.sum((after - before) * np.log(after / before)))


def _of_numbers(shift: Shift, first: QuantileSketch, second: QuantileSketch) -> Shift:
    """Each curve is within its rank error everywhere, and steps only at its sketch's values."""
    distance = 0.0
    for sketch in (first, second):
        values, _ = sketch.entries()
        distance = max(distance, float(np.abs(first.cdf(values) - second.cdf(values)).max()))
    slack = first.rank_error + second.rank_error
    bounds = (max(distance - slack, 0), min(distance + slack, 1))
    # Bins end at the first side's deciles. A value that fills one, or ends them, has its own bin.
    deciles = first.quantile(np.arange(1, _PSI_BINS) / _PSI_BINS)
    ends, repeats = np.unique(deciles, return_counts=True)
    heavy = ends[(repeats > 1) | (ends == first.max)]
    psi = _psi(_binned(first, ends, heavy), _binned(second, ends, heavy))
    return shift._replace(distance=distance, bounds=bounds, psi=psi)


def _binned(sketch: QuantileSketch, ends: Array, heavy: Array) -> Array:
    """The fractions in the bins that close at `ends`, with a bin for each `heavy` value alone."""
    values, weights = sketch.entries()
    weight_below = np.append(0, np.cumsum(weights))
    below_heavy = weight_below[np.searchsorted(values, heavy)] / weights.sum()
    return np.diff(np.sort([0, *below_heavy, *sketch.cdf(ends), 1]))


def _of_text(shift: Shift, first: Column, second: Column, sizes: tuple[float, float]) -> Shift:
    """What a summary did not keep may be the same on both sides, or wholly different."""
    if math.isnan(first.frequent_error) or math.isnan(second.frequent_error):
        return shift  # no values were kept
    first_counts = first.weights_by_fingerprint()
    second_counts = second.weights_by_fingerprint()
    values = list(first_counts | second_counts)
    before = np.array([first_counts.get(value, 0) for value in values], float) / first.total_weight
    after = np.array([second_counts.get(value, 0) for value in values], float) / second.total_weight
    unknown_before = _rest(before) if first.frequent_error > 0 else 0.0
    unknown_after = _rest(after) if second.frequent_error > 0 else 0.0

    most = _rest(np.minimum(before, after))
    certainly_lost = float(np.maximum(before - after, 0).sum()) - unknown_after
    certainly_gained = float(np.maximum(after - before, 0).sum()) - unknown_before
    least = min(max(certainly_lost, certainly_gained, 0.0), most)
    if not unknown_before and not unknown_after:
        most = least  # they differ only by rounding

    psi = None
    if max(unknown_before, unknown_after) < 0.5:
        psi = _psi(_commonest_and_rest(before), _commonest_and_rest(after))
    estimate, chance = total_variation(first, second, before, after, sizes)
    distance = least if estimate is None else min(max(estimate, least), most)
    return shift._replace(distance=distance, bounds=(least, most), psi=psi, sampling=chance)


def _rest(fractions: Array) -> float:
    return max(1 - float(fractions.sum()), 0.0)


def _commonest_and_rest(fractions: Array) -> Array:
    commonest = fractions[: _PSI_BINS - 1]
    return np.append(commonest, _rest(commonest))
