"""Values at ranks, by radix selection: a few passes over data that is never copied whole.

One pass counts the values by their leading bits. The cells that hold the ranks are then gathered,
and searched in memory; while they hold too much for that, another pass cuts them by further bits.
All the slices share each pass, whether they are in this process or on a cluster.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT64, INT64, Array, DType, lane_dtype
from ogive.arrays.keys import to_keys
from ogive.arrays.quantiles.passes import CellCounts, Cut, Gather, Gathered, Survey, check_unchanged
from ogive.arrays.quantiles.query import Selector
from ogive.arrays.weights import check_total_weight


class Passes(Protocol):
    """Slices, numbered as rows. Each method is one pass, for the rows that have a request."""

    def survey(self) -> list[Survey]: ...

    def cut(self, requests: Mapping[int, Cut]) -> Mapping[int, CellCounts | None]: ...

    def gather(self, requests: Mapping[int, Gather]) -> Mapping[int, Gathered]: ...


class SearchLimits(NamedTuple):
    """How much one pass may bring back, over all the rows."""

    # The first cut makes about `2**first_bits` cells, and each later one `2**later_bits`.
    first_bits: int
    later_bits: int
    fewest_bits: int  # for each cell that is cut, however many of those there are
    most_gathered: int
    gathered_per_rank: int


class Cells(NamedTuple):
    """Ascending ranges of values that have weight. Both ends are inside."""

    low: Array
    high: Array
    size: Array
    weight: Array
    below: Array  # the weight of all lesser values

    def only(self, chosen: Array) -> Cells:
        return Cells(*(field[chosen] for field in self))


class RadixSelector:
    """Unless `omit`, a row with a NaN or missing value has no answer, and is not searched."""

    def __init__(
        self,
        passes: Passes,
        dtype: DType,
        weight_dtype: DType | None,
        limits: SearchLimits,
        omit: bool,
    ) -> None:
        self._passes = passes
        self._lane = lane_dtype(dtype)
        self._limits = limits
        surveys = passes.survey()
        for survey in surveys:
            check_total_weight(survey.weight)
        self.rows = len(surveys)
        self.length = surveys[0].length
        self.known: Array = np.array([[survey.known] for survey in surveys])
        fewest_known = 1 if omit else max(self.length, 1)
        self._cells = {
            row: _one_cell(survey, self._lane)
            for row, survey in enumerate(surveys)
            if survey.known >= fewest_known
        }
        self._is_cut = False
        self.total = self.known
        if weight_dtype is not None and weight_dtype.kind == "f":
            self.total = self._float_totals()
        elif weight_dtype is not None:
            self.total = np.array([[survey.weight] for survey in surveys], INT64)

    def at(self, ranks: Array) -> Array:
        ranks = np.broadcast_to(ranks, (self.rows, ranks.shape[-1]))
        found = np.zeros(ranks.shape, self._lane)
        limits = self._limits
        most_gathered = limits.most_gathered + limits.gathered_per_rank * ranks.size
        searches = {
            row: _Search(cells, ranks[row], found[row]) for row, cells in self._cells.items()
        }
        is_first = not self._is_cut
        while searches := {row: search for row, search in searches.items() if search.narrow()}:
            cells = {row: search.cells for row, search in searches.items()}
            if sum(int(each.size.sum()) for each in cells.values()) <= most_gathered:
                for row, gathered in self._gather(cells).items():
                    searches[row].finish(gathered)
                break
            for row, counts in self._cut(cells, is_first).items():
                searches[row].descend(counts)
            is_first = False
        return found

    def _float_totals(self) -> Array:
        """Float sums depend on their order, so these come from the cells that ranks are put in."""
        totals = np.zeros((self.rows, 1), FLOAT64)
        if not self._cells:
            return totals
        for row, counts in self._cut(self._cells, is_first=True).items():
            weighty = np.flatnonzero(counts.weight)
            with np.errstate(over="ignore"):
                cumulative = _cumulative(counts.weight[weighty])
            check_total_weight(cumulative[-1].item())
            totals[row] = cumulative[-1]
            self._cells[row] = Cells(
                counts.low[weighty],
                counts.high[weighty],
                counts.size[weighty],
                counts.weight[weighty],
                cumulative[:-1],
            )
        self._is_cut = True
        return totals

    def _cut(self, cells: Mapping[int, Cells], is_first: bool) -> dict[int, CellCounts]:
        limits = self._limits
        count = sum(each.low.size for each in cells.values())
        budget = limits.first_bits if is_first else limits.later_bits
        bits = max(budget - (count - 1).bit_length(), limits.fewest_bits)
        requests = {row: Cut(each.low, each.high, bits, is_first) for row, each in cells.items()}
        replies = self._passes.cut(requests)
        checked = {}
        for row, parents in cells.items():
            counts = replies[row]
            check_unchanged(counts is not None and counts.size.sum() == parents.size.sum())
            assert counts is not None
            checked[row] = counts
        return checked

    def _gather(self, cells: Mapping[int, Cells]) -> Mapping[int, Gathered]:
        requests = {
            row: Gather(each.low, each.high, int(each.size.sum())) for row, each in cells.items()
        }
        replies = self._passes.gather(requests)
        for row, request in requests.items():
            check_unchanged(replies[row].values.size == request.size)
        return replies


class _Search:
    """One row's ranks that are not settled yet, and the cell that holds each."""

    def __init__(self, cells: Cells, ranks: Array, found: Array) -> None:
        self.cells = cells
        self._ranks = ranks
        self._found = found
        self._pending = np.arange(ranks.size)
        self._owners = cells.below[1:].searchsorted(ranks, "right")

    def narrow(self) -> bool:
        """Settle each rank whose cell is one value, keep the others' cells, and say if any."""
        low = self.cells.low[self._owners]
        # As floats, the ends of a cell near zero are equal while the process flushes denormals.
        is_open = to_keys(low) < to_keys(self.cells.high[self._owners])
        self._found[self._pending] = low
        self._pending = self._pending[is_open]
        chosen, self._owners = np.unique(self._owners[is_open], return_inverse=True)
        self.cells = self.cells.only(chosen)
        return bool(chosen.size)

    def descend(self, counts: CellCounts) -> None:
        """Move each rank into one of the parts that its cell was cut into."""
        parents = self.cells
        weighty = np.flatnonzero(counts.weight)
        low = counts.low[weighty]
        weight = counts.weight[weighty]
        starts = np.append(low.searchsorted(parents.low), low.size)
        children = np.diff(starts)
        check_unchanged((children > 0).all())
        before = _cumulative(weight)[:-1]
        below = before + np.repeat(parents.below - before[starts[:-1]], children)
        self.cells = Cells(low, counts.high[weighty], counts.size[weighty], weight, below)
        # Float sums round differently at each level, so a rank is held to its parent.
        owners = below[1:].searchsorted(self._ranks[self._pending], "right")
        self._owners = owners.clip(starts[self._owners], starts[self._owners + 1] - 1)

    def finish(self, gathered: Gathered) -> None:
        """Settle every rank, from a copy of the cells that hold them."""
        # Arrays from another process may arrive at any address.
        values = np.require(gathered.values, requirements="A")
        weights = gathered.weights
        if weights is not None:
            weights = np.require(weights, requirements="A")
        cells = self.cells
        owners = self._owners
        within = np.maximum(self._ranks[self._pending] - cells.below[owners], 0)
        ranks = within + _cumulative(cells.weight)[owners]
        found = kernels.select_ranks(values[None], weights, ranks)[0]
        low = cells.low[owners]
        high = cells.high[owners]
        for stray in np.flatnonzero((found < low) | (found > high)):
            # As in `descend`, only float sums can stray.
            check_unchanged(weights is not None)
            assert weights is not None
            own = values[(values >= low[stray]) & (values <= high[stray]) & (weights > 0)]
            found[stray] = np.clip(found[stray], own.min(), own.max())
        self._found[self._pending] = found


def _one_cell(survey: Survey, lane: DType) -> Cells:
    # Adding zero turns -0.0 into 0.0.
    low = np.array([survey.low], lane) + 0
    high = np.array([survey.high], lane) + 0
    return Cells(low, high, np.array([survey.known]), np.array([survey.weight]), np.zeros(1, INT64))


def _cumulative(weights: Array) -> Array:
    """The weight before each entry, and then the total."""
    cumulative = np.zeros(weights.size + 1, np.promote_types(weights.dtype, INT64))
    np.cumsum(weights, dtype=cumulative.dtype, out=cumulative[1:])
    return cumulative


if TYPE_CHECKING:
    _CONFORMS: type[Selector] = RadixSelector
