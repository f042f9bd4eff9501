"""Caffe2's norm and percentile methods, which choose a window of equal bins.

A window is its first bin and its width in bins, and can overhang the histogram. It is cut into
`levels` equal cells, and weight, spread evenly over each bin, moves to the centre of the nearest.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.calibration.tails import Tail, first_least

Window: TypeAlias = tuple[int, int]

_CELLS_AT_ONCE = 1 << 15
# Padding to reach zero stops at this many bins in all, or at twice the histogram's.
_MOST_PADDED = 4096
_APPROXIMATE_STEP = 1e-5


def bin_width(edges: Array) -> float:
    return float((edges[-1] / 2 - edges[0] / 2) / (edges.size - 1) * 2)


def window_ends(edges: Array, window: Window) -> tuple[float, float]:
    start, width = window
    first, last = (
        edges[edge] if 0 <= edge < edges.size else float(edges[0]) + edge * bin_width(edges)
        for edge in (start, start + width)
    )
    return float(first), float(last)


def centred_windows(edges: Array) -> Array:
    """Each window centred on zero, from the least to touch the histogram to one that covers it."""
    size = edges.size - 1
    zero = round(-float(edges[0]) / bin_width(edges))
    least = max(2 * max(-zero, zero - size), 1)
    most = 2 * max(zero, size - zero)
    widths = np.arange(least, most + 1)
    return np.column_stack([zero - widths // 2, widths])


def _padded(counts: Array, edges: Array) -> tuple[Array, int]:
    """The counts with empty bins that reach towards zero, and how many of those come first."""
    most = max(counts.size, _MOST_PADDED - counts.size)
    width = bin_width(edges)
    before, after = (math.ceil(min(max(x / width, 0), most)) for x in (edges[0], -edges[-1]))
    return np.pad(counts, (before, after)), before


class _Norm:
    """The error of windows, as the integral of the displacement to the given power, 1 or 2."""

    def __init__(self, counts: Array, levels: int, power: int) -> None:
        self._counts = counts
        self._levels = levels
        self._power = power
        self._lower = Tail(counts)
        self._upper = Tail(counts[::-1])

    def _of_bins(self, offsets: Array, widths: Array) -> Array:
        """The error of a unit of weight between each two offsets from the start of a window."""
        step = widths / self._levels
        cell = np.clip(np.floor(offsets / step), 0, self._levels - 1)
        rest = offsets - (cell + 0.5) * step
        if self._power == 2:
            return np.diff(cell) * (step**3 / 12) + np.diff(rest * rest * rest) / 3  # type: ignore[no-any-return]
        return np.diff(cell) * (step**2 / 4) + np.diff(rest * np.abs(rest)) / 2  # type: ignore[no-any-return]

    def clipping(self, starts: Array, widths: Array) -> Array:
        """The error of the weight outside, and so a bound on the whole."""
        size = self._counts.size
        total = np.zeros(np.broadcast(starts, widths).shape)
        for tail, beyond in ((self._lower, starts), (self._upper, size - starts - widths)):
            bins = np.clip(beyond, 0, size)
            further = 0.5 + widths / (2 * self._levels) + (beyond - bins)
            if self._power == 2:
                total += tail.squared(bins, further, 1 / 12)
            else:
                total += tail.absolute(bins, further)
        return total

    def errors(self, windows: Array) -> Array:
        offsets = np.arange(self._counts.size + 1.0) - windows[:, :1]
        errors: Array = (self._of_bins(offsets, windows[:, 1:]) * self._counts).sum(axis=1)
        return errors

    def best_of(self, windows: Array) -> Window:
        """Windows are in order of width. Those whose clipping alone loses are not evaluated."""
        sample = windows[:: -max(len(windows) // 16, 1)]
        ceiling = self.errors(sample).min() * (1 + 1e-9)
        windows = windows[self.clipping(*windows.T) <= ceiling]
        pieces = min(-(-len(windows) * self._counts.size // _CELLS_AT_ONCE), len(windows))
        errors = np.concatenate([self.errors(part) for part in np.array_split(windows, pieces)])
        start, width = windows[first_least(errors)].tolist()
        return start, width

    def best_of_all(self) -> Window:
        """For one width, the error inside each window is a correlation, found by FFT."""
        size = self._counts.size
        length = 1 << (size - 1).bit_length()
        spectrum = np.fft.rfft(self._counts, length)
        rows = max(_CELLS_AT_ONCE // size, 1)
        least = np.full(size + 1, np.inf)
        starts = np.zeros(size + 1, int)
        for widest in range(size, 0, -rows):
            widths = np.arange(max(widest - rows, 0) + 1, widest + 1)[:, None]
            firsts = np.arange(size - widths[0, 0] + 1)
            errors = np.where(firsts + widths <= size, self.clipping(firsts, widths), np.inf)
            if errors.min() > least.min() * (1 + 1e-9):
                continue
            of_bins = self._of_bins(np.arange(widest + 1.0), widths)
            weights = np.where(np.arange(widest) < widths, of_bins, 0.0)
            inside = np.fft.irfft(spectrum * np.fft.rfft(weights, length).conj(), length)
            errors += np.maximum(inside[:, : firsts.size], 0)
            least[widths[:, 0]] = errors.min(axis=1)
            starts[widths[:, 0]] = np.argmax(errors <= least[widths] * (1 + 1e-11), axis=1)
        width = first_least(least)
        return int(starts[width]), width


def least_norm(counts: Array, edges: Array, levels: int, power: int, symmetric: bool) -> Window:
    """The best window. Ties go to the narrower, and then to the lower."""
    if symmetric:
        return _Norm(counts, levels, power).best_of(centred_windows(edges))
    padded, before = _padded(counts, edges)
    start, width = _Norm(padded, levels, power).best_of_all()
    return start - before, width


def approximate_l2(counts: Array, edges: Array, levels: int) -> Window:
    """Trim a hundred-thousandth of the weight at a time, until the error first rises."""
    padded, before = _padded(counts, edges)
    norm = _Norm(padded, levels, 2)
    running = np.cumsum(padded)
    # Added up one step at a time, to round as the original does.
    steps = np.full(round(1 / _APPROXIMATE_STEP) + 2, _APPROXIMATE_STEP)
    rising = np.cumsum(np.append(0, steps))
    falling = np.cumsum(np.append(1, -steps))
    lefts = np.searchsorted(running, rising * running[-1])
    # Negated, so that it is in increasing order.
    rights = 1 - np.searchsorted(running, falling * running[-1], "right")
    first = 0
    last = padded.size - 1
    least = math.inf
    lower = 0
    upper = 0
    while first < last and rising[lower] < falling[upper]:
        left = min(max(lefts[lower + 1], first), last)
        right = -rights[upper + 1]
        right = max(min(right, last), first)
        if left - first > last - right:
            lower += 1
            right = last
        elif right < last:
            upper += 1
            left = first
        else:
            upper = int(np.searchsorted(rights, -last, "right")) - 1  # the steps that move nothing
            continue
        error = norm.errors(np.array([[left, right - left + 1]]))[0]
        if error > least:
            break
        first = int(left)
        last = int(right)
        least = error
    return first - before, last - first + 1


def central(counts: Array, threshold: float) -> Window:
    """The bins that leave out less than half of `1 - threshold` on each side."""
    running = np.cumsum(counts)
    tail = (1 - threshold) / 2
    fractions = running / running[-1]
    first = int(np.searchsorted(fractions, tail))
    last = min(int(np.searchsorted(fractions, 1 - tail, "right")), counts.size - 1)
    return first, last - first + 1
