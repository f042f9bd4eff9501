"""Counts floats by logarithmic bucket: on the kernel if a table suits them, or else by a sort."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ogive.arrays import exact, kernels
from ogive.arrays.dtypes import EXACT_IN_FLOAT64, FLOAT64, INT64, Array, DType
from ogive.arrays.tally import VALUES_PER_CELL
from ogive.distributions import log_scale

# One array or more of weights for the same values; None counts each once.
Weights: TypeAlias = Sequence[Array | None]
# The keys that occur, and each one's sum of each of those.
Sums: TypeAlias = tuple[Array, list[Array]]

# Beyond these, a table with a cell for every bucket in range costs more than sorting the keys.
_FREE_CELLS = 1 << 13
_CELLS_PER_VALUE = 16
_MOST_CELLS = 1 << 22
# A sample's magnitudes, widened so, nearly always cover its block. Data near zero needs most room.
_SAMPLE = 512
_ROOM_BELOW = 2.0**-22
_ROOM_ABOVE = 2.0**8
# Such a wide table pays once there are this many values for each cell.
_VALUES_PER_GUESSED_CELL = 8


class Window(NamedTuple):
    """A cell for zero, and for each bucket from the key `first` on; a second row if signed."""

    scale: int
    first: int
    shape: tuple[int, int]

    @staticmethod
    def over(least: float, greatest: float, signed: bool, scale: int) -> Window:
        first = log_scale.key_of(least, scale)
        last = log_scale.key_of(greatest, scale)
        return Window(scale, first, (1 + signed, last - first + 2))

    @property
    def cells(self) -> int:
        return self.shape[0] * self.shape[1]

    def sums_of(self, floats: Array, weights: Weights, measures: Array | None = None) -> Sums:
        scale, first, shape = self
        table = _carries(scale, floats.dtype)
        exponent_bias = np.finfo(floats.dtype).maxexp - 1
        below = first - 1 - log_scale.bias(scale) + (exponent_bias << scale)
        sums = [
            _in_order(kernels.count_logs(floats, table, below, shape, each, measures))
            for each in weights
        ]
        occupied = (sums[0] > 0).nonzero()[0]
        places = occupied - (shape[0] - 1) * (shape[1] - 1)
        return places + np.sign(places) * (first - 1), [each[occupied] for each in sums]


def as_floats(lanes: Array, greatest: float) -> Array:
    """Floats that are in the buckets of these lanes, whose magnitudes are at most `greatest`.

    Edges are floats and buckets close on the outer side, so large integers round away from zero.
    """
    if lanes.dtype.kind == "f":
        return lanes
    if greatest <= EXACT_IN_FLOAT64:
        return lanes.astype(FLOAT64)
    floats, lowered, raised = exact.convert(lanes, FLOAT64)
    floats.view(INT64)[np.where(floats > 0, lowered, raised)] += 1
    return floats


def count(floats: Array, weights: Weights, scale: int) -> tuple[Sums, float]:
    """The sums by bucket of finite floats, at a scale that is not negative; and the values' sum."""
    total, least, low, high, _ = kernels.measure(floats, weights[0])
    if not math.isfinite(total):
        total = _sum_without_overflow(floats, weights[0])
    tiny = float(np.finfo(floats.dtype).smallest_normal)
    greatest = max(-low, high)
    if greatest < tiny:
        return _count_by_sorting(floats, weights, scale), total
    window = Window.over(max(least, tiny), greatest, low < 0, scale)
    if window.cells > min(_FREE_CELLS + _CELLS_PER_VALUE * floats.size, _MOST_CELLS):
        return _count_by_sorting(floats, weights, scale), total
    if least >= tiny:
        return window.sums_of(floats, weights), total
    # The bits of a subnormal float are no logarithm, so the kernel cannot place it.
    magnitudes = np.abs(floats)
    subnormal = (magnitudes < tiny) & (magnitudes > 0)
    rest = window.sums_of(*_kept(floats, weights, ~subnormal))
    return merged(rest, _count_by_sorting(*_kept(floats, weights, subnormal), scale)), total


def count_in_one_pass(
    lanes: Array, weights: Array | None, scale: int
) -> tuple[Sums, kernels.Measures] | None:
    """`count` of unchecked values and float weights, in a window that is guessed from a sample.

    None if any value proves to be outside it, or any weight is not finite and above zero. Also for
    integers that float64 might round, or that are close enough together to be tallied sooner.
    """
    if lanes.size < _SAMPLE * _VALUES_PER_GUESSED_CELL:
        return None
    step = lanes.size // _SAMPLE | 1
    is_integer = lanes.dtype.kind != "f"
    dtype = FLOAT64 if is_integer else lanes.dtype
    sample_weights = None if weights is None else weights[::step].copy()
    seen = kernels.measure(lanes[::step].astype(dtype), sample_weights)
    limits = np.finfo(dtype)
    least = float(limits.smallest_normal)
    most = float(limits.max)
    if is_integer:
        least = 1.0
        most = EXACT_IN_FLOAT64 - 1.0
        if seen.high - seen.low < lanes.size // VALUES_PER_CELL:
            return None
    greatest = max(-seen.low, seen.high)
    signed = seen.low < 0
    bottom = max(seen.least * _ROOM_BELOW, least)
    top = min(greatest * _ROOM_ABOVE, most)
    if not (_is_plain(seen) and max(bottom, greatest) <= top):
        return None
    window = Window.over(bottom, top, signed, scale)
    if window.cells * _VALUES_PER_GUESSED_CELL > lanes.size:
        return None
    written = np.empty(len(seen))
    sums = window.sums_of(lanes.astype(dtype, copy=False), [weights], written)
    found = kernels.Measures(*written.tolist())
    if not (bottom <= found.least and -top * signed <= found.low and found.high <= top):
        return None
    if is_integer:
        found = found._replace(low=int(found.low), high=int(found.high))
    return (sums, found) if _is_plain(found) else None


def _is_plain(measures: kernels.Measures) -> bool:
    """Any NaN or infinity, among the values or the weights, spoils the sum."""
    return math.isfinite(measures.sum) and measures.lightest > 0


def merged(first: Sums, second: Sums) -> Sums:
    keys, columns = first
    places = keys.searchsorted(second[0])
    if keys.size and np.array_equal(keys.take(places, mode="clip"), second[0]):
        # No bucket is new, as is usual in a long stream, so nothing has to be sorted.
        sums = []
        for ours, theirs in zip(columns, second[1], strict=True):
            total = ours.astype(np.promote_types(ours.dtype, theirs.dtype))
            with np.errstate(over="ignore"):
                total[places] += theirs
            sums.append(total)
        return keys, sums
    both = [np.concatenate(pair) for pair in zip(first[1], second[1], strict=True)]
    return sum_by_key(np.concatenate([first[0], second[0]]), both)


def sum_by_key(keys: Array, weights: Weights) -> Sums:
    order = keys.argsort(kind="stable")
    keys = keys[order]
    starts = np.ones(keys.size, bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    runs = starts.cumsum() - 1

    def add(column: Array | None) -> Array:
        if column is None:
            return np.bincount(runs)
        sums = np.zeros(runs[-1] + 1, FLOAT64 if column.dtype.kind == "f" else INT64)
        np.add.at(sums, runs, column[order].astype(sums.dtype, copy=False))
        return sums

    with np.errstate(over="ignore"):
        return keys[starts], [add(each) for each in weights]


def _count_by_sorting(floats: Array, weights: Weights, scale: int) -> Sums:
    return sum_by_key(log_scale.keys_of(floats, scale), weights)


def _kept(floats: Array, weights: Weights, keep: Array) -> tuple[Array, Weights]:
    kept_weights = [None if each is None else kernels.compress(each, keep) for each in weights]
    return kernels.compress(floats, keep), kept_weights


def _sum_without_overflow(floats: Array, weights: Array | None) -> float:
    """Large values of both signs can overflow on the way to a sum that does not."""
    exponent = 32 if weights is None else 32 + max(math.frexp(weights.max())[1], 0)
    with np.errstate(over="ignore", under="ignore"):
        scaled = np.ldexp(floats, -exponent, dtype=FLOAT64)
        return float(np.ldexp(kernels.measure(scaled, weights).sum, exponent))


@functools.cache
def _carries(scale: int, dtype: DType) -> Array:
    """The kernel's table: what to add to a float's bits, so that their top is its bucket."""
    bits = np.finfo(dtype).nmant
    shift = bits - scale
    steps = (log_scale.roots(scale) >> (log_scale.MANTISSA_BITS - bits)) + 1 - (1 << bits)
    bounds = np.arange((2 << scale) + 1) << (shift - 1)
    passed = steps.searchsorted(bounds[:-1], "right")
    following = np.minimum(np.append(steps, 1 << bits)[passed], bounds[1:])
    carries: Array = ((passed + 1) << shift) - following
    return carries.astype(f"i{dtype.itemsize}")


def _in_order(rows: Array) -> Array:
    """The kernel's sums, from the most negative bucket through zero to the most positive."""
    if len(rows) == 1:
        return rows.ravel()
    with np.errstate(over="ignore"):
        rows[0, 0] += rows[1, 0]
    return np.concatenate([rows[1, :0:-1], rows[0]])
