"""The compiled loops as functions that return their results, and the choice of build."""

from __future__ import annotations

import math
import os
import warnings
from typing import NamedTuple

import numpy as np

from ogive import _core
from ogive._support.errors import OgiveRuntimeError
from ogive.arrays.dtypes import FLOAT64, INT32, INT64, Array, DType, Number, from_lanes

_FASTEST_FIRST = ("avx512", "avx2", "baseline")
_SLOT_DTYPES = {1: np.uint8, 2: np.uint16, 4: np.int32, 8: np.int64}


def supported_isas() -> list[str]:
    """The builds that this machine can run, fastest first."""
    return [isa for isa in _FASTEST_FIRST if _core.supports(isa)]


def _choose_isa() -> str:
    supported = supported_isas()
    wanted = os.environ.get("OGIVE_ISA", "").strip().lower() or supported[0]
    if wanted in supported:
        return wanted
    warnings.warn(
        f"OGIVE_ISA is {wanted!r}, but this machine runs {', '.join(supported)}; using baseline",
        RuntimeWarning,
        stacklevel=1,
    )
    return "baseline"


ISA = _choose_isa()
_core.use(ISA)


def extremes(values: Array) -> tuple[Number, Number, int]:
    """The least and greatest value, and the NaN count. With no other value, least > greatest."""
    out = np.empty(2, values.dtype)
    nan_count = _core.extremes(values, out)
    low, high = out.tolist()
    return low, high, nan_count


def _new_sums(size: int, weights: Array | None) -> Array:
    return np.empty(size, INT64 if weights is None or weights.dtype == INT64 else FLOAT64)


def count_slots(values: Array, thresholds: Array, weights: Array | None = None) -> Array:
    """The weight below the first threshold, from each threshold to the next, and of NaN."""
    sums = _new_sums(thresholds.size + 2, weights)
    _core.count_slots(values, thresholds, weights, sums)
    return sums


def count_radix(
    values: Array, lowest: Number, cells: int, shift: int = 0, weights: Array | None = None
) -> Array:
    """The weight in each run of `2**shift` representable values, from `lowest` upwards."""
    sums = _new_sums(cells + 1, weights)
    _core.count_radix(values, np.array([lowest], values.dtype), shift, weights, sums)
    return sums[:-1]


class Measures(NamedTuple):
    sum: float  # weighted
    least: float  # of the magnitudes above zero, or infinity
    low: float
    high: float
    lightest: float  # of the weights, or infinity


def measure(floats: Array, weights: Array | None = None) -> Measures:
    if weights is not None and weights.dtype.kind != "f":
        weights = weights.astype(FLOAT64)
    out = np.empty(len(Measures._fields))
    _core.measure(floats, weights, out)
    return Measures(*out.tolist())


def count_logs(
    floats: Array,
    table: Array,
    below: int,
    shape: tuple[int, int],
    weights: Array | None,
    measures: Array | None = None,
) -> Array:
    """The weight of zero, then of each logarithmic bucket after `below`.

    A second row in `shape` is for negative values. `measures` gets the fields of `Measures`, and
    then any weights must be floats.
    """
    sums, scale = _new_sums(math.prod(shape), weights), table.size.bit_length() - 2
    _core.count_logs(floats, table, scale, below, shape[1] - 1, weights, sums, measures)
    return sums.reshape(shape)


def count_patterns(bits: Array) -> Array:
    """How often each uint8, or each uint16, occurs."""
    sums = np.empty(256**bits.itemsize, INT64)
    _core.count_patterns(bits, sums)
    return sums


def find_slots(values: Array, thresholds: Array, nan_slot: int, out: Array) -> None:
    """Write each value's slot into integers that are wide enough for it."""
    _core.find_slots(values, thresholds, nan_slot, out.view(_SLOT_DTYPES[out.itemsize]))


def find_and_sum(
    values: Array, thresholds: Array, nan_slot: int, out: Array, terms: Array
) -> Array:
    """`find_slots` into int64, which returns each slot's count and the sum of its float terms."""
    pairs = np.empty((thresholds.size + 2, 2))
    _core.find_and_sum(values, thresholds, nan_slot, out, terms, pairs)
    return pairs


def count_grid(
    dimensions: list[tuple[Array, Array]], outer: Array | None, rows: int, weights: Array | None
) -> Array:
    """`count_slots` in several dimensions, each of which is values and thresholds.

    The first axis of the result has `rows` places. `outer`, which repeats if it is short, gives
    each value's, or -1 for none.
    """
    shape = [rows, *(thresholds.size + 2 for _, thresholds in dimensions)]
    sums = _new_sums(math.prod(shape) + 1, weights)
    _core.count_grid(dimensions, outer, weights, sums)
    return sums[:-1].reshape(shape)


def split_cells(values: Array, lows: Array, shifts: Array, bits: int) -> tuple[Array, ...]:
    """Cut each run that starts at one of `lows` into `2**bits` cells of `2**shift` keys.

    Returns each value's cell, then each cell's count, least value and greatest value.
    """
    cells, sizes = np.empty(values.size, INT32), np.empty(lows.size << bits, INT64)
    least, greatest = np.empty((2, sizes.size), values.dtype)
    _core.split_cells(values, lows, shifts, bits, cells, sizes, least, greatest)
    return cells, sizes, least, greatest


def in_slots(values: Array, thresholds: Array, wanted: Array) -> Array:
    """Which values fall in a wanted slot."""
    flags = np.empty(values.size, bool)
    _core.flag_slots(values, thresholds, wanted, flags)
    return flags


def keep_odd_slots(
    values: Array, thresholds: Array, weights: Array | None = None
) -> tuple[Array, Array | None]:
    """The values whose slot is odd, NaN aside, and their weights, as views of larger arrays."""
    kept, masses = np.empty_like(values), None if weights is None else np.empty_like(weights)
    count = _core.keep_odd_slots(values, thresholds, weights, kept, masses)
    return kept[:count], None if masses is None else masses[:count]


def find_outside(values: Array, ends: Array) -> Array:
    """The positions of the values below `ends[0]` or above `ends[1]`, in a larger array."""
    positions = np.empty(values.size, INT64)
    return positions[: _core.find_outside(values, ends, positions)]


def select_ranks(
    rows: Array,
    weights: Array | None,
    ranks: Array,
    starts: Array | None = None,
    sizes: Array | None = None,
) -> Array:
    """In each row, the least value with more weight than each rank at or below it, or the last.

    With `starts` and `sizes`, the rows are those runs of the flattened values.
    """
    found = np.empty((len(rows if starts is None else starts), ranks.shape[-1]), rows.dtype)
    _core.select_ranks(rows, weights, ranks, found, starts, sizes)
    return found


def pack_known(rows: Array) -> tuple[Array, Array]:
    """Rows of floats with infinities at the end in place of their NaNs, and how many are known."""
    packed = np.empty_like(rows)
    known = np.empty(len(rows), INT64)
    _core.pack_known(rows, packed, known)
    return packed, known


def scatter(values: Array, codes: Array, places: Array, out: Array) -> None:
    """Write each value to `out` at the place of its code, and move that place on by one."""
    if not _core.scatter(values, codes, places, out):
        raise OgiveRuntimeError("the values or their groups changed during the call")


def interpolate(ends: Array, blends: Array, dtype: DType) -> Array:
    """Go the share `blends` of the way from the first half of each row to the second."""
    out = np.empty((len(ends), ends.shape[1] // 2), dtype if dtype.kind == "f" else INT64)
    _core.interpolate(ends, blends, out)
    return from_lanes(out, dtype)


def as_whole(floats: Array) -> Array | None:
    """The floats as int32, with its least value for NaN, if all are whole and at most 2**24."""
    out = np.empty(floats.size, INT32)
    return out if _core.as_whole(floats, out) else None


def transposed(matrix: Array) -> Array:
    """`matrix.T` as a contiguous copy, sooner if it has rows of 4- or 8-byte items."""
    size, (down, across) = matrix.itemsize, matrix.strides
    suits = size in (4, 8) and across == size and down > 0 and matrix.flags.aligned
    if not suits or min(matrix.shape) < 4:
        return matrix.T.copy()
    out = np.empty(matrix.shape[::-1], matrix.dtype)
    _core.transpose(matrix.view(f"i{size}"), out.view(f"i{size}"))
    return out


def compress(values: Array, keep: Array) -> Array:
    """`values[keep]`, at a speed that does not depend on the pattern of `keep`."""
    out = np.empty_like(values)
    return out[: _core.compress(values, keep, out)]
