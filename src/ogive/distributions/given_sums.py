"""A `Histogram`'s state from sums by bin alone, whose values were never seen."""

from __future__ import annotations

import math

import numpy as np

from ogive.arrays.dtypes import (
    EXACT_IN_FLOAT64,
    FLOAT64,
    Array,
    Number,
    integer_limits,
    is_time,
    to_lanes,
)
from ogive.arrays.edges import bin_thresholds
from ogive.arrays.exact import check_comparable
from ogive.arrays.weights import total_of
from ogive.distributions.base import State
from ogive.distributions.cell_sums import CellSums
from ogive.distributions.totals import NO_INFINITE, Infinite, Totals


def state_of_sums(
    cells: CellSums, edges: Array, weighted: bool, extremes: Array | None = None
) -> State[CellSums]:
    """Without `extremes` that suit the sums, values are taken to reach their bins' outer edges.

    So those in an unbounded bin, the underflow and overflow included, are infinite, or at the limit
    of a type that has no infinity. The state takes over `cells`.
    """
    weights = cells.weights
    occupied = np.flatnonzero(weights)
    if not occupied.size:
        return State(Totals(), None)
    weight = total_of(weights)
    if extremes is not None and _suit(extremes, edges, occupied):
        low, high = to_lanes(extremes).tolist()
        taken = number_for(weight, occupied.size)
        return State(Totals(extremes.dtype, taken, 0, weight, weighted, low, high).checked(), cells)
    lanes = to_lanes(edges).tolist()
    reached = lanes[max(occupied[0] - 1, 0)], lanes[min(occupied[-1], edges.size - 1)]
    fits = edges.dtype.kind == "f" or all(abs(end) <= EXACT_IN_FLOAT64 for end in reached)
    dtype = FLOAT64 if fits and not is_time(edges.dtype) else edges.dtype
    if dtype != FLOAT64:
        least, most = integer_limits(dtype)
        bounds = [least, *lanes, most]
        minus = NO_INFINITE
        plus = NO_INFINITE
    else:
        bounds = [-math.inf, *map(float, lanes), math.inf]
        minus = _take_out(cells, slice(bounds.count(-math.inf)))
        plus = _take_out(cells, slice(-bounds.count(math.inf), None))
        occupied = np.flatnonzero(weights)
    taken = minus.number + plus.number + number_for(total_of(weights), occupied.size)
    totals = Totals(dtype, taken, 0, weight, weighted, minus=minus, plus=plus).checked()
    if not occupied.size:
        return State(totals, None)
    return State(totals._replace(low=bounds[occupied[0]], high=bounds[occupied[-1] + 1]), cells)


def _suit(extremes: Array, edges: Array, occupied: Array) -> bool:
    """Whether these are in the outermost cells, and each cell can hold a value of their dtype."""
    if not (np.isfinite(extremes).all() and extremes[0] <= extremes[1]):
        return False
    check_comparable(extremes.dtype, edges.dtype, "edges")
    thresholds = bin_thresholds(edges, extremes.dtype)
    if (thresholds.searchsorted(to_lanes(extremes), "right") != occupied[[0, -1]]).any():
        return False
    return bool((thresholds[occupied[1:-1] - 1] < thresholds[occupied[1:-1]]).all())


def number_for(weight: Number, cells: int) -> int:
    """How many values a weight stands for: the nearest integer, and one for each cell."""
    return max(round(min(weight, 2**62) if isinstance(weight, float) else weight), cells)


def _take_out(cells: CellSums, where: slice) -> Infinite:
    weight = total_of(cells.weights[where])
    squares = 0.0
    cells.weights[where] = 0
    if cells.squares is not None:
        squares = float(cells.squares[where].sum())
        cells.squares[where] = 0
    return Infinite(number_for(weight, 1), weight, squares) if weight else NO_INFINITE
