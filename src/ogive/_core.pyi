"""The compiled loops. Buffers are contiguous, aligned and in native byte order.

Values are float32, float64, int32, int64 or uint64. Of `m` ascending thresholds of the values'
dtype, a value's slot is the number at or below it, and NaN's slot is `m + 1`. Sums are overwritten.
They are int64 with no weights or int64 weights (which wrap), and float64 with float weights.
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def supports(isa: str, /) -> bool:
    """Whether this machine can run the named build."""

def use(isa: str, /) -> None:
    """Send every later call to the named build."""

def extremes(values: _Array, out: _Array, /) -> int:
    """Write the least and greatest value other than NaN, and return the number of NaNs."""

def count_slots(
    values: _Array, thresholds: _Array, weights: _Array | None, sums: _Array, /
) -> None:
    """Sum the weight in each of the `m + 2` slots."""

def count_radix(
    values: _Array, lowest: _Array, shift: int, weights: _Array | None, sums: _Array, /
) -> None:
    """Sum by `(key(value) - key(lowest[0])) >> shift`; the last sum takes whatever is outside.

    Keys number the representable values in order.
    """

def count_patterns(values: _Array, sums: _Array, /) -> None:
    """Count each of the 256 uint8 values, or the 65,536 uint16 ones."""

def flag_slots(values: _Array, thresholds: _Array, wanted: _Array, out: _Array, /) -> None:
    """Write `wanted[slot]` for each value."""

def find_slots(values: _Array, thresholds: _Array, nan_slot: int, out: _Array, /) -> None:
    """Write each value's slot as uint8, uint16, int32 or int64, with `nan_slot` for NaN."""

def fold_bins(
    values: _Array, thresholds: _Array, bins: int, outer: _Array | None, cells: _Array, /
) -> None:
    """Write `outer * bins + slot - 1`, or -1 if that slot is no bin or `outer` is negative."""

def split_cells(
    values: _Array,
    lows: _Array,
    shifts: _Array,
    bits: int,
    cells: _Array,
    least: _Array,
    greatest: _Array,
    /,
) -> None:
    """Write each value's cell, and each cell's extremes.

    Parent `j` starts at `lows[j]`, and has `2**bits` cells of `2**shifts[j]` keys each.
    """

def compress(values: _Array, keep: _Array, out: _Array, /) -> int:
    """Write the kept values at the start of `out`, and return their number."""

def merge_summaries(
    a: _Array, a_ranks: _Array, b: _Array, b_ranks: _Array, out: _Array, ranks: _Array, /
) -> int:
    """Merge two quantile summaries, neither empty, and return the number of entries."""

def prune_summary(ranks: _Array, gap: float, kept: _Array, /) -> int:
    """Write the positions of the entries to keep, and return their number."""
