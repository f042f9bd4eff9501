"""Caffe2's `kl`: the window whose quantized histogram is nearest to the clipped one.

A window is cut into `levels` cells, and a piece is the part of one bin in one cell. P gives a piece
its fraction of the bin, and the end bins also hold the weight beyond them. Q spreads each cell's
own weight evenly over those of its pieces where P is above zero. The divergence sums
`P * log(P / Q)`.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ogive import _core
from ogive.arrays.dtypes import Array
from ogive.calibration.windows import Window, centred_windows

# Divergences that differ by less, for a total weight of 1, are ties.
_TIE = 1e-12
_WINDOWS_AT_ONCE = 1 << 15
_SAMPLED_EDGES = 32


def least_divergence(
    counts: Array, edges: Array, levels: int, symmetric: bool, most_clipped: float | None
) -> Window:
    """The best window that clips at most that fraction of the weight outside the tallest bin.

    Ties go to the narrower, and then to the lower.
    """
    fractions = counts / counts.sum()
    mode = int(counts.argmax())
    # A bin too light to move the running sum is empty to the kernel, in all three of its sums.
    below = np.append(0, np.cumsum(fractions))
    fractions = np.diff(below)
    entropy = fractions * np.log(fractions, out=np.zeros(fractions.size), where=fractions > 0)
    running = np.column_stack(
        [below, np.append(0, np.cumsum(fractions > 0)), np.append(0, np.cumsum(entropy))]
    )

    def divergences(windows: Array, ceiling: float) -> Array:
        found = np.empty(len(windows))
        _core.find_divergences(running, mode, levels, np.ascontiguousarray(windows), ceiling, found)
        if most_clipped is None:
            return found
        starts, widths = windows.T
        kept = below.take(starts + widths, mode="clip") - below.take(starts, mode="clip")
        return np.where(
            below[-1] - kept <= most_clipped * (1 - fractions[mode]) + _TIE, found, np.inf
        )

    # A sample sets a ceiling first, at which the kernel gives up on a window.
    if symmetric:
        centred = centred_windows(edges)
        batches = iter([centred])
        sample = centred[:: -max(len(centred) // _SAMPLED_EDGES, 1)]
    else:
        places = np.unique(np.linspace(0, counts.size, _SAMPLED_EDGES).astype(np.int64))
        starts, stops = places[np.array(np.triu_indices(places.size, 1))]
        batches = _every_window(counts.size)
        sample = np.column_stack([starts, stops - starts])
    ceiling = divergences(sample, np.inf).min() + 2 * _TIE
    best = [0, counts.size]
    for windows in batches:
        found = divergences(windows, ceiling + _TIE)
        if (least := found.min()) < ceiling:
            ceiling = least - _TIE
            best = windows[np.argmax(found <= least + _TIE)].tolist()
    return best[0], best[1]


def _every_window(size: int) -> Iterator[Array]:
    """Batches of windows, in order of width and then of start."""
    rows = max(_WINDOWS_AT_ONCE // size, 1)
    for narrowest in range(1, size + 1, rows):
        widths = np.arange(narrowest, min(narrowest + rows, size + 1))
        row, starts = np.nonzero(np.arange(size) + widths[:, None] <= size)
        yield np.column_stack([starts, widths[row]])
