"""The radix counts behind calibration: see `ogive.calibration.table`."""

from __future__ import annotations

import itertools

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.sources import Source
from ogive.calibration.table import (
    INFINITIES,
    MINUS_INFINITIES,
    NANS,
    ZEROS,
    Entries,
    FloatTable,
    Layout,
)
from ogive.gpu.bin_lookup import radix_lookup
from ogive.gpu.counting import sum_cells
from ogive.gpu.encoding import encoding_of
from ogive.gpu.intake import tensor_of
from ogive.gpu.kernels import tuning
from ogive.gpu.surveys import survey
from ogive.gpu.transfers import download

_MANTISSA = 23
_BINADE_BITS = 9
_BINADES = 1 << _BINADE_BITS


def count_floats(source: Source, axis: int | None, table: FloatTable) -> Array:
    """Add values that are not empty to a table, and return each channel's finite extremes."""
    values = tensor_of(source)
    encoding, kept = encoding_of(values.dtype), () if axis is None else (axis,)
    found, layout = survey(values, encoding.finite, kept), table.layout
    zeros = found.inside.copy()
    step = max(tuning.MOST_SCRATCH_CELLS // (2 * len(layout.fine) << max(layout.fine)), 1)
    for first in range(0, zeros.size, step):
        part = (
            values
            if axis is None
            else values[(slice(None),) * axis + (slice(first, first + step),)]
        )
        rows, starts, stops, counts = _occupied_cells(part, kept, layout)
        tops = Entries(starts, stops, counts).tops()
        ends = np.flatnonzero(np.diff(rows, prepend=-1, append=-1)).tolist()
        for start, stop in itertools.pairwise(ends):
            channel = first + int(rows[start])
            table.add_entries(channel, tops[start:stop], counts[start:stop])
            zeros[channel] -= counts[start:stop].sum()
    specials = {ZEROS: zeros, NANS: found.nans}
    specials |= {MINUS_INFINITIES: found.below, INFINITIES: found.above}
    for cell, numbers in specials.items():
        table.counts[:, cell] += numbers
    extremes = encoding.lanes(np.column_stack([found.low, found.high])).astype(FLOAT64)
    return np.where(found.inside[:, None] > 0, extremes, [np.inf, -np.inf])


def _occupied_cells(values: Tensor, kept: tuple[int, ...], layout: Layout) -> tuple[Array, ...]:
    """The row, first key, last key + 1 and count of cells that nest in the table's, row by row.

    A binade that does not rank in one batch does not rank in the table either.
    """
    fine, rows = max(layout.fine), values.shape[kept[0]] if kept else 1
    origin = values.new_full((rows, 1), -(2**31), dtype=torch.int64)

    def count(starts: Tensor, shift: int, bits: int) -> tuple[Tensor, ...]:
        lookup = radix_lookup(values, starts, shift, bits, rounds=True)
        sums = sum_cells(values, lookup, kept, window=encoding_of(values.dtype).finite)
        keys = starts[..., None] + (torch.arange(1 << bits, device=values.device) << shift)
        return sums, keys.view(rows, -1), keys.view(rows, -1) + (1 << shift)

    if layout.coarse:
        sums, starts, stops = count(origin, _MANTISSA - fine, _BINADE_BITS + fine)
    else:
        coarse, firsts, lasts = count(origin, _MANTISSA, _BINADE_BITS)
        ranked = _outermost(coarse > 0, len(layout.fine))
        pages = count(firsts.gather(1, ranked), _MANTISSA - fine, fine)
        binades = torch.arange(_BINADES, device=values.device)
        others = coarse.masked_fill((binades[:, None] == ranked[:, None]).any(-1), 0), firsts, lasts
        sums, starts, stops = (torch.cat(pair, 1) for pair in zip(others, pages, strict=True))
    row, cell = sums.nonzero(as_tuple=True)
    found = download(torch.stack([row, starts[row, cell], stops[row, cell], sums[row, cell]]))
    return found[0], found[1].astype(np.int32), found[2].astype(np.int32), found[3]


def _outermost(is_occupied: Tensor, ranks: int) -> Tensor:
    """Each row's outermost occupied binades on both sides of zero, in order, padded with the last.

    No finite value is in the last binade.
    """
    binades, half = torch.arange(_BINADES, device=is_occupied.device), _BINADES // 2
    below = is_occupied[:, :half].cumsum(1)
    above = is_occupied[:, half:].flip(1).cumsum(1).flip(1)
    is_ranked = is_occupied & (torch.cat([below, above], 1) <= ranks)
    return torch.where(is_ranked, binades, _BINADES - 1).sort().values[:, : 2 * ranks]
