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

def find_and_sum(
    values: _Array, thresholds: _Array, nan_slot: int, out: _Array, terms: _Array, pairs: _Array, /
) -> None:
    """`find_slots` into int64, and for each slot a float64 pair: its count, and its terms' sum."""

def count_grid(
    dimensions: list[tuple[_Array, _Array]],
    outer: _Array | None,
    weights: _Array | None,
    sums: _Array,
    /,
) -> None:
    """Sum by each combination of slots, in C order; the last sum takes whatever is left out.

    A dimension is its values and its thresholds.
    `outer` gives each value's int32 place along a leading dimension, or -1 to leave it out.
    It is repeated if it is shorter than the values.
    """

def keep_odd_slots(
    values: _Array,
    thresholds: _Array,
    weights: _Array | None,
    kept: _Array,
    kept_weights: _Array | None,
    /,
) -> int:
    """Copy the values with an odd slot, NaN aside, and their weights, and return their number."""

def find_outside(values: _Array, ends: _Array, positions: _Array, /) -> int:
    """Write the positions of the values below `ends[0]` or above `ends[1]`; return their number."""

def select_ranks(
    rows: _Array,
    weights: _Array | None,
    ranks: _Array,
    found: _Array,
    starts: _Array | None,
    sizes: _Array | None,
    /,
) -> None:
    """In each row, find the least value with more weight than each rank at or below it.

    If there is none, it is the greatest value with weight. No value is NaN. Ranks are a row for
    each row or one for all, and are int64, or float64 with such weights. With int64 `starts` and
    `sizes`, the rows are those runs of the flattened values, and an empty one gives zeros.
    """

def pack_known(rows: _Array, out: _Array, known: _Array, /) -> None:
    """Copy each row of floats without its NaNs, fill it with infinity, and write how many came."""

def scatter(values: _Array, codes: _Array, places: _Array, out: _Array, /) -> bool:
    """Write each value to `out[places[code]]`, and add 1 to that int64 place.

    It stops, and returns False, at a code or a place that is out of range.
    """

class Locator:
    """Thresholds with their tables, kept for many short calls, which hold the GIL."""

    def __init__(self, thresholds: _Array, cells: int, /) -> None:
        """Any table has at most about this many `cells`."""

    def count_bins(self, values: _Array, counts: _Array, /) -> None:
        """Count the values in each of the `m - 1` slots between the thresholds."""

    def find_slots(self, values: _Array, nan_slot: int, out: _Array, /) -> None:
        """As the function of that name."""

def interpolate(ends: _Array, blends: _Array, out: _Array, /) -> None:
    """Blend the first half of each row of `ends` with the second, by shares that repeat.

    `out` is float32 or float64, or int64 for integers.
    """

def split_cells(
    values: _Array,
    lows: _Array,
    shifts: _Array,
    bits: int,
    cells: _Array,
    sizes: _Array,
    least: _Array,
    greatest: _Array,
    /,
) -> None:
    """Write each value's cell, and each cell's count and extremes.

    Parent `j` starts at `lows[j]`, and has `2**bits` cells of `2**shifts[j]` keys each.
    """

def as_whole(values: _Array, out: _Array, /) -> bool:
    """Write floats as int32, and NaN as its least, if all are NaN or whole and up to 2**24."""

def transpose(rows: _Array, out: _Array, /) -> None:
    """Transpose int32 or int64, at least 4 by 4, whose rows may lie apart."""

def compress(values: _Array, keep: _Array, out: _Array, /) -> int:
    """Write the kept values at the start of `out`, and return their number."""

def merge_summaries(
    a: _Array,
    a_ranks: _Array,
    b: _Array,
    b_ranks: _Array,
    same_values: bool,
    out: _Array,
    ranks: _Array,
    /,
) -> int:
    """Merge two quantile summaries, neither empty, and return the number of entries.

    Their ranks are added, unless they summarise the `same_values`: then the tighter bounds hold.
    """

def summarise_sorted(
    ordered: _Array, absolute: float, relative: float, out: _Array, ranks: _Array, /
) -> int:
    """Summarise unweighted values with gaps as in `prune_summary`; return the number of entries."""

def prune_summary(ranks: _Array, absolute: float, relative: float, kept: _Array, /) -> int:
    """Write the positions of the entries to keep, and return their number.

    No gap opens beyond `absolute` plus `relative` times the weight on its lighter side.
    """

def count_floats(
    rows: _Array,
    weights: _Array | None,
    coarse_bits: int,
    fine_bits: _Array,
    ranked: _Array,
    counts: _Array,
    extremes: _Array,
    /,
) -> None:
    """Add each row of float32 to its table, and widen its `extremes` to the finite values.

    Weights are int64 and above zero. `ogive.calibration.table` describes the other arguments.
    """

def observe_floats(
    values: _Array,
    coarse_bits: int,
    fine_bits: bytes,
    ranked: _Array,
    counts: _Array,
    extremes: _Array,
    sums: _Array,
    batches: _Array,
    /,
) -> None:
    """`count_floats` of one channel, in any shape.

    If any value is finite, the batch's extremes widen `extremes` and are added to `sums`, which are
    both float64, and the int64 in `batches` grows by 1.
    """

def find_divergences(
    running: _Array, mode: int, levels: int, windows: _Array, ceiling: float, out: _Array, /
) -> None:
    """Write the divergence of each (start, width), or anything from `ceiling` up if it is there.

    `running` has, for each edge, sums over the bins before it: of the counts, of those above zero,
    and of `count * log(count)`. `mode` is the tallest bin.
    """

def sum_gains(tails: _Array, guide: _Array, first_key: int, scales: _Array, out: _Array, /) -> None:
    """For each scale, write the gain of 0, 1, 2... levels, which `ogive.calibration.mse` defines.

    The rows of `tails` are each cell's low end and high end, the mass and moment from it outwards,
    and half its density. `guide[(bits >> 42) - first_key]` cells end by a float64 with such bits.
    """

def count_logs(
    values: _Array,
    table: _Array,
    scale: int,
    below: int,
    buckets: int,
    weights: _Array | None,
    sums: _Array,
    measures: _Array | None,
    /,
) -> None:
    """Sum normal floats and zeros by `(bits + table[cell]) >> (mantissa_bits - scale)`.

    The cell is the leading `scale + 1` bits of the mantissa. The first sum takes everything up to
    `below`, and `buckets` more follow. If there are twice as many, the rest are for negatives.
    `measures` gets what `measure` writes, and then any weights must be floats.
    """

def measure(values: _Array, weights: _Array | None, out: _Array, /) -> None:
    """Write the floats' weighted sum, least magnitude above zero, extremes and least weight."""

# The scanners of text. Texts are slices of uint8 `letters`, from int64 `starts` to `stops`. A
# `dialect`, `layout` or `rules` has the fields of the struct of that name in src/kernels.

# How often, and the first line.
Sighting: TypeAlias = tuple[int, int]
QuoteSightings: TypeAlias = tuple[Sighting, Sighting, Sighting, Sighting, Sighting, bool]
_Column: TypeAlias = tuple[Any, ...]

def number_texts(
    letters: _Array, starts: _Array, stops: _Array, numbers: _Array, firsts: _Array, /
) -> int:
    """Number the distinct texts as they come, write where each first does, and count them."""

def pack_texts(letters: _Array, starts: _Array, stops: _Array, out: _Array, /) -> None:
    """Copy the texts, one after another."""

def fingerprint_texts(letters: _Array, starts: _Array, stops: _Array, out: _Array, /) -> None:
    """Write 64 bits for each text, which are the same in every process and release."""

def fingerprint_numbers(values: _Array, out: _Array, /) -> None:
    """The same, for uint64 or float64. An integer's are those of its float and of its spelling."""

def count_characters(letters: _Array, starts: _Array, stops: _Array, out: _Array, /) -> None:
    """Write how many code points each text has."""

def keep_distinct(fingerprints: _Array, most: int, /) -> int:
    """Move the distinct ones to the front, and count them, up to one more than `most`."""

def raise_registers(fingerprints: _Array, registers: _Array, /) -> None:
    """Add them to the registers of a HyperLogLog, whose number is a power of two."""

def ascii_prefix(data: _Array, /) -> int:
    """How many of the first bytes are ASCII."""

def utf8_prefix(data: _Array, /) -> int:
    """How many of the first bytes are whole characters of UTF-8."""

def count_byte(data: _Array, byte: int, /) -> int:
    """How often the byte occurs."""

def read_spellings(
    letters: _Array,
    starts: _Array,
    stops: _Array,
    words: _Array,
    longest: int,
    null_words: list[bytes],
    kinds: _Array,
    hints: _Array,
    values: _Array,
    /,
) -> None:
    """Read each text as a number with a decimal point, with a decimal comma, and as an ISO time.

    The arrays must start as zeros.
    `kinds` gets a row for each of those, and one for the number of decimal places. `values` gets
    the bits of the two numbers, or the time's seconds and nanoseconds. `hints` gets the bits of
    `readings.Hint`. A text may be some other value if it has at most `longest` bytes, and `words`
    marks the first three letters of each word.
    """

def split_rows(
    text: _Array, dialect: object, line: int, most: int, /
) -> tuple[list[tuple[int, list[str], int, int]], QuoteSightings]:
    """The first rows of whole lines: each one's line, fields and end, and the line after it."""

def find_whole_rows(
    buffer: _Array, size: int, dialect: object, line: int, is_whole: bool, /
) -> tuple[int, int, QuoteSightings]:
    """The end of the rows that no later byte could change, and the line that starts there.

    64 more bytes must follow the first `size`. A text that `is_whole` ends with a line end.
    """

def scan_delimited(
    buffer: _Array,
    size: int,
    line: int,
    dialect: object,
    layout: object,
    rules: object,
    places: list[int],
    treatments: list[int],
    chunk_bytes: int,
    /,
) -> tuple[int, list[_Column], Sighting, int, Sighting, Sighting, Sighting, Sighting]:
    """Scan whole rows, which 64 more bytes must follow.

    Returns their number; the columns; the bad rows, and the fields of the first; the rows of bare
    separators; the rows with blank fields too many; the short rows; and the comments.

    A column has: its tally (letters, stops, counts and first lines) or None; for each form of
    parsed cell, its number, count, first line and first text; the lists of parsed values, by
    number; whether those with a point, and with a comma, have fractions; the size of its largest
    parsed number, or of any above 100; whether it quotes codes of two letters; and its rows' codes
    or None. A code is 0 for no value, one more than a place in the tally, or a form's complement.
    """

def find_whole_values(text: _Array, are_items: bool, wants_one: bool, /) -> tuple[int, bool]:
    """The end of the JSON values that are whole, and whether a closing bracket is what ends them.

    Items end after a comma.
    """

def scan_json(
    text: _Array,
    line: int,
    are_items: bool,
    ends_array: bool,
    rules: object,
    treatments: dict[bytes, int],
    others: int,
    most_depth: int,
    most_columns: int,
    /,
) -> tuple[int, list[tuple[bytes, bool, _Column | None]], int, int, int]:
    """Scan whole records. `others` is the treatment of the names not given, or -1 to skip them.

    Returns their number; each name, whether it had a value, and its column; and a fault, with its
    line and its place in the text.
    """
