"""What a quantizer would do to a tensor, predicted from its statistics."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ogive.calibration.cells import UniformCells
from ogive.calibration.grid import Grid, Range, squared_errors
from ogive.calibration.masks import far_cluster, is_all_masks, without_masks
from ogive.calibration.methods import Method
from ogive.calibration.observed import Observed
from ogive.calibration.table import INFINITIES, MINUS_INFINITIES, NANS

# The bulk is what remains of the values other than zero without this fraction, the largest.
_TAIL = 0.001
# The extremes are outliers if they lie this many times further out than the bulk ends.
_OUTLYING = 8


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """One tensor's prospects. With channels, counts and errors are summed and ranges joined.

    `min` and `max` are the finite extremes, and `range_min` and `range_max` what the method chose.
    `clipped` is the fraction of the values that lie more than half a step beyond the outer levels.
    `snr` is the predicted signal-to-noise ratio in decibels. `bulk_snr` leaves out the largest 0.1%
    of the values, whose power can hide the ruin of the rest. These three leave out masks and what
    is not finite. With no finite value, every float here is NaN.

    Examples:
        >>> import numpy as np, ogive
        >>> scores = np.append(np.linspace(-1, 4, 3000), -1e9)
        >>> (found,) = ogive.calibration.Calibrator().observe("scores", scores).diagnose()
        >>> found.flags, found.mask_count, round(found.snr)
        (('mask',), 1, 51)
    """

    name: str
    count: int
    min: float
    max: float
    range_min: float
    range_max: float
    clipped: float
    snr: float
    bulk_snr: float
    mask_count: int
    nan_count: int
    infinity_count: int
    flags: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values: a float that is not finite is None."""
        fields = {name: strict(value) for name, value in vars(self).items()}
        return fields | {"flags": list(self.flags)}


def strict(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def decibels(signal: float, noise: float) -> float:
    if not noise:
        return math.inf
    return 10 * (math.log10(signal) - math.log10(noise)) if signal else -math.inf


def worst_first(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    """Tensors with values that no code can stand for, and then the rest by their lower ratio."""

    def badness(each: Diagnosis) -> tuple[bool, float]:
        ratio = -math.inf if math.isnan(each.snr) else min(each.snr, each.bulk_snr)
        return not {"mask", "non-finite", "empty"} & {*each.flags}, ratio

    return sorted(diagnoses, key=badness)


def _bulk(cells: UniformCells) -> tuple[slice, float]:
    """The cells left without the largest values, and the magnitude at which they end."""
    sizes = np.maximum(-cells.lows, cells.highs)
    first = 0
    # Negative values far beyond the rest may be a small mask, however many there are.
    if (split := far_cluster(cells)) and split[1].reach:
        first = split[0].counts.size
    cells = cells.part(first, sizes.size)
    sizes = sizes[first:]
    order = np.argsort(-sizes, kind="stable")
    tail = _TAIL * cells.counts[sizes > 0].sum()
    edge = float(sizes[order[np.searchsorted(np.cumsum(cells.counts[order]), tail, "right")]])
    inside = np.flatnonzero(sizes <= edge)
    return slice(first + inside[0], first + inside[-1] + 1), edge


class _Sums:
    """Adds up over channels. Powers are logarithms, since each channel has a unit of its own."""

    def __init__(self) -> None:
        self.powers = np.full(4, -np.inf)
        self.values = self.clipped = self.masks = 0.0
        self.has_outliers = False

    def add(self, seen: UniformCells, chosen: Range, grid: Grid) -> None:
        cells = without_masks(seen)
        ends = grid.ends(chosen)
        if is_all_masks(cells):
            self.masks += seen.counts.sum()
            return
        total = cells.counts.sum()
        unit = cells.unit
        self.values += total
        self.masks += seen.counts.sum() - total
        # A scale so wide that every value rounds to zero acts as any other such scale does.
        cells = cells.in_units(unit)
        scale = min(max(chosen.scale / unit, 1e-100), 1e50)
        below, kept = cells.weight_below((np.array(ends) + np.array([-0.500001, 0.500001])) * scale)
        self.clipped += below + (total - kept)
        signal = cells.squares()
        noise = squared_errors(cells, scale, ends)
        bulk, edge = _bulk(cells)
        self.has_outliers |= cells.reach > _OUTLYING * edge
        with np.errstate(divide="ignore"):
            powers = np.log([signal.sum(), noise.sum(), signal[bulk].sum(), noise[bulk].sum()])
        self.powers = np.logaddexp(self.powers, powers + 2 * math.log(unit))

    def ratios(self) -> list[float]:
        pairs = self.powers.reshape(2, 2).tolist()
        return [(s - n) * 10 / math.log(10) if n > -math.inf else math.inf for s, n in pairs]


def diagnose(
    name: str, observed: Observed, method: Method, grid: Grid
) -> tuple[Diagnosis, list[Range]]:
    """The diagnosis, and the range of each channel that has a finite value."""
    specials = observed.table.counts[:, : INFINITIES + 1].sum(axis=0).tolist()
    nans = specials[NANS]
    infinities = specials[MINUS_INFINITIES] + specials[INFINITIES]
    sums = _Sums()
    ranges = []
    for channel in np.flatnonzero(observed.batches).tolist():
        ranges.append(observed.choose(channel, method, grid))
        sums.add(observed.cells(channel), ranges[-1], grid)
    figures = [math.nan] * 7
    if ranges:
        extremes = observed.extremes[:, 0].min(), observed.extremes[:, 1].max()
        chosen = min(each.min for each in ranges), max(each.max for each in ranges)
        figures = [*extremes, *chosen, sums.clipped / max(sums.values, 1), *sums.ratios()]
    flags = {"mask": sums.masks, "outliers": sums.has_outliers, "non-finite": nans + infinities}
    flags["empty"] = not observed.size
    low, high, range_min, range_max, clipped, snr, bulk_snr = map(float, figures)
    return Diagnosis(
        name,
        observed.size,
        low,
        high,
        range_min,
        range_max,
        clipped,
        snr,
        bulk_snr,
        int(sums.masks),
        nans,
        infinities,
        tuple(flag for flag, raised in flags.items() if raised),
    ), ranges
