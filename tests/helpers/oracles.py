"""Slow, obvious answers, and data that is hard on fast ones."""

import bisect
import math
import tracemalloc

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
FLOATS = ["f2", "bfloat16", "f4", "f8"]
TIMES = ["M8[s]", "m8[ns]"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *TIMES]


def dtype_of(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def exact_list(array):
    """Python numbers, which compare exactly whatever their types. NaT is NaN."""
    array = np.asarray(array).ravel()
    if array.dtype.kind in "mM":
        return [math.nan if v == -(2**63) else v for v in array.astype("i8").tolist()]
    with np.errstate(invalid="ignore"):
        return (array.astype("f4") if array.dtype.kind == "V" else array).tolist()


def count_exactly(values, edges, weights=None):
    """The rule itself: edges[i] <= x < edges[i + 1], with the last bin closed."""
    values, edges = exact_list(values), exact_list(edges)
    counts = [0] * (len(edges) - 1)
    for x, weight in zip(values, [1] * len(values) if weights is None else weights, strict=True):
        if edges[0] <= x <= edges[-1]:
            counts[min(bisect.bisect_right(edges, x), len(counts)) - 1] += weight
    return counts


def special_values(name):
    dtype = dtype_of(name)
    if name == "bool":
        return np.array([False, True])
    if name in TIMES:
        return np.array([-(2**63) + 1, -1, 0, 1, 2**63 - 1]).view(dtype)
    if name in INTEGERS:
        info = np.iinfo(dtype)
        return np.array([info.min, info.min + 1, 0, 1, info.max - 1, info.max], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0.0, info.smallest_subnormal, info.smallest_normal, 1.0, info.max, math.inf]
    return np.array([sign * float(size) for size in sizes for sign in (1, -1)] + [math.nan], dtype)


def values_of(name):
    """A strategy for arrays of one dtype: any bit patterns, or values that lie close together."""
    dtype = dtype_of(name)
    if name == "bool":
        return st.lists(st.booleans(), min_size=1, max_size=40).map(np.array)
    top = 256**dtype.itemsize
    bits = st.integers(0, top - 1)
    near = st.tuples(bits, st.lists(st.integers(0, 300), min_size=1, max_size=40)).map(
        lambda pair: [(pair[0] + step) % top for step in pair[1]]
    )
    patterns = st.one_of(st.lists(bits, min_size=1, max_size=40), near).map(
        lambda numbers: np.array(numbers, f"u{dtype.itemsize}").view(dtype)
    )
    small = st.lists(st.integers(0, 100), min_size=1, max_size=40).map(
        lambda numbers: np.array(numbers).astype(dtype)
    )
    special = st.lists(st.sampled_from(range(len(special_values(name)))), min_size=1, max_size=6)
    return st.one_of(patterns, small, special.map(lambda picks: special_values(name)[picks]))


def around(edges, name):
    """The values of a dtype that are nearest each edge, and their neighbours on both sides."""
    dtype = dtype_of(name)
    if name == "bool":
        return np.array([False, True])
    if name in FLOATS:
        with np.errstate(all="ignore"):
            near = edges.astype("f8").astype(dtype)
            sides = [np.nextafter(near, np.array(end, dtype)) for end in (-np.inf, np.inf)]
        return np.concatenate([near, *sides])
    low, high = exact_list(special_values(name)[[0, -1]])
    near = [math.floor(e) + d for e in exact_list(edges) if math.isfinite(e) for d in (-1, 0, 1)]
    near = [min(max(value, low), high) for value in near]
    return np.array(near, "i8").view(dtype) if name in TIMES else np.array(near, dtype)


def true_rank_error(sketch, values, weights=None):
    """The worst error of `quantile` and `cdf`, against a sort."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    masses = np.ones(values.size) if weights is None else weights[order]
    ranks = np.concatenate([[0], np.cumsum(masses, dtype=np.longdouble)])
    ranks = (ranks / ranks[-1]).astype(float)
    q = np.linspace(0, 1, 20_001)
    found = sketch.quantile(q)
    first, last = np.searchsorted(ordered, found), np.searchsorted(ordered, found, "right")
    assert (last > first).all(), "a quantile is not a value that occurred"
    assert (found[1:] >= found[:-1]).all()
    truth = ranks[np.searchsorted(ordered, ordered, "right")]
    return max(
        (ranks[first] - q).max(), (q - ranks[last]).max(), np.abs(sketch.cdf(ordered) - truth).max()
    )


class SortedRanks:
    """The weight on each side of any value, from a sort. Each side is summed from its own end."""

    def __init__(self, values, weights=None):
        order = np.argsort(values, kind="stable")
        self.values = values[order]
        masses = np.ones(values.size) if weights is None else weights[order]
        self.from_bottom = np.append(0, np.cumsum(masses, dtype=np.longdouble))
        self.from_top = np.append(np.cumsum(masses[::-1], dtype=np.longdouble)[::-1], 0)
        self.total = self.from_bottom[-1]

    def fraction_below(self, points, side):
        return self.from_bottom[np.searchsorted(self.values, points, side)] / self.total

    def fraction_above(self, points, side):
        return self.from_top[np.searchsorted(self.values, points, side)] / self.total

    def quantile(self, q):
        """The inverted CDF. Like NumPy, it rounds the rank that is asked for to float64."""
        places = np.searchsorted(self.from_bottom[1:-1], q * float(self.total))
        return self.values[np.where(q == 1, -1, places)]


def check_bounds(sketch, ranks, q):
    lower, upper = sketch.quantile_bounds(q)
    for inner in (ranks.quantile(q), sketch.quantile(q)):
        assert (lower <= inner).all() and (inner <= upper).all()


def check_tails(sketches, values, weights=None):
    """The error in rank at `q` is at most `min(q, 1 - q) / 10`, and the bounds are right."""
    ranks = SortedRanks(values, weights)
    low = np.geomspace(1e-20, 0.5, 3000)
    high = 1 - low[low > 1e-16]
    # Ranks are running sums from the bottom, so those next to 1 have the rounding of the total.
    rounding = 2e-14
    places = np.geomspace(1, values.size, 3000).astype(int)
    points = ranks.values[np.concatenate([places - 1, -places])]
    for sketch in sketches:
        found = sketch.quantile(low)
        assert (ranks.fraction_below(found, "left") <= 1.1 * low).all()
        assert (ranks.fraction_below(found, "right") >= 0.9 * low).all()
        found = sketch.quantile(high)
        assert (ranks.fraction_above(found, "right") <= 1.1 * (1 - high) + rounding).all()
        assert (ranks.fraction_above(found, "left") >= 0.9 * (1 - high) - rounding).all()
        below, above = ranks.fraction_below(points, "right"), ranks.fraction_above(points, "right")
        assert (abs(sketch.cdf(points) - below) <= below / 10).all()
        assert (abs(1 - sketch.cdf(points) - above) <= above / 10 + rounding).all()
        check_bounds(sketch, ranks, np.concatenate([[0, 1], low, high]))


def layouts(array):
    """The same values in C and Fortran order, reversed, with gaps, and byte-swapped."""
    yield array
    yield np.asfortranarray(array)
    yield np.flip(np.flip(array).copy())
    yield np.repeat(array, 2, axis=-1)[..., ::2]
    if array.dtype.kind != "V":
        yield array.astype(array.dtype.newbyteorder())


def peak_bytes(job):
    """The most memory that Python and NumPy held for a call."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
