"""Values at ranks, by radix counts: each pass settles some more bits of every wanted key.

The counts stay on the device, and nothing waits for it between passes.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.dtypes import INT64, UINT64, Array
from ogive.arrays.quantiles.query import Selector
from ogive.arrays.tiles import cut_into_boxes
from ogive.arrays.weights import check_not_negative, check_total_weight
from ogive.gpu.bin_lookup import radix_lookup, slot_lookup
from ogive.gpu.counting import sum_cells, sum_cells_exactly
from ogive.gpu.encoding import encoding_of
from ogive.gpu.kernels import tuning
from ogive.gpu.surveys import outer_values, survey
from ogive.gpu.transfers import download, upload


class DeviceSelector:
    """Each slice along the `kept` axes as a row."""

    def __init__(self, values: Tensor, weights: Tensor | None, kept: Collection[int] = ()) -> None:
        self._values, self._weights, self._kept = values, weights, kept
        self._encoding = encoding_of(values.dtype)
        found = survey(values, self._encoding.numbers, kept)
        self.rows: int = found.low.size
        self.length = values.numel() // self.rows
        self.known = found.inside[:, None]
        self.total = self.known
        self._lows = np.where(found.inside > 0, found.low, 0)
        highs = np.where(found.inside > 0, found.high, 0)
        self._span_bits = int((highs - self._lows).view(UINT64).max()).bit_length()
        if weights is not None:
            _check_weights(values, weights, bool(found.nans.any()))
            everything = slot_lookup(values, self._encoding.lanes(np.empty(0, INT64)))
            totals = sum_cells_exactly(values, everything, kept, weights)
            check_total_weight(max(totals.ravel().tolist()))
            self.total = totals.astype(INT64) if totals.dtype == object else totals

    def at(self, ranks: Array) -> Array:
        ranks = np.broadcast_to(ranks, (self.rows, ranks.shape[-1]))
        most = max((tuning.MOST_SCRATCH_CELLS >> tuning.FEWEST_RADIX_BITS) // self.rows, 1)
        keys = np.empty(ranks.shape, INT64)
        for start in range(0, ranks.shape[1], most):
            keys[:, start : start + most] = self._keys_at(ranks[:, start : start + most])
        return self._encoding.lanes(keys)

    def _keys_at(self, wanted: Array) -> Array:
        values, left = self._values, self._span_bits
        ranks, starts = upload(wanted, values.device), upload(self._lows[:, None], values.device)
        # A table with more cells than there are values costs more than another pass.
        room = min(tuning.MOST_SCRATCH_CELLS, values.numel()) // wanted.size
        most_bits = max(
            min(room.bit_length() - 1, tuning.MOST_RADIX_BITS), tuning.FEWEST_RADIX_BITS
        )
        for passes in range(-(-left // most_bits), 0, -1):
            bits = -(-left // passes)
            left -= bits
            ordered = starts.sort().values
            lookup = radix_lookup(values, ordered, left, bits)
            sums = sum_cells(values, lookup, self._kept, self._weights).view(
                self.rows, -1, 1 << bits
            )
            # Ranks that share a start share the cells of its last copy.
            owners = torch.searchsorted(ordered, starts, right=True) - 1
            cells = sums.gather(1, owners[..., None].expand(*wanted.shape, 1 << bits))
            digits, ranks = _descend(cells, ranks)
            starts = starts + (digits << left)
        return download(starts)


def _descend(cells: Tensor, ranks: Tensor) -> tuple[Tensor, Tensor]:
    """The first cell with weight that passes each rank, or else the last; and the rank in it."""
    running, digits = cells.cumsum(-1), torch.arange(cells.shape[-1], device=cells.device)
    has_weight = cells > 0
    last = torch.where(has_weight, digits, 0).amax(-1, keepdim=True)
    chosen = torch.where(has_weight & (running > ranks[..., None]), digits, last).amin(-1)
    before = running.gather(-1, (chosen - 1).clamp(min=0)[..., None])[..., 0]
    return chosen, torch.where(chosen > 0, ranks - before, ranks)


def _check_weights(values: Tensor, weights: Tensor, has_nan: bool) -> None:
    """The weight of a NaN is ignored."""
    try:
        check_not_negative(outer_values(weights))
    except ValueError:
        if not has_nan:
            raise
        for box in cut_into_boxes(values.shape, tuning.MOST_SCRATCH_CELLS):
            check_not_negative(outer_values(weights[box].masked_fill(values[box].isnan(), 0)))


if TYPE_CHECKING:
    _CONFORMS: type[Selector] = DeviceSelector
