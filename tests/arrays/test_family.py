"""NumPy's other names, beyond what its own tests cover."""

import bisect
import doctest
import inspect
import itertools
import warnings

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ogive
from ogive import OgiveError
from tests.helpers.oracles import special_values

NUMPYS = "percentile median nanquantile nanpercentile nanmedian digitize searchsorted bincount"
NUMBERS = ["bool", "i1", "u2", "i4", "i8", "u8", "float32", "float64"]


def same(found, expected):
    assert type(found) is type(expected)
    assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", [*NUMPYS.split(), "binned_statistic", "grouped_quantile"])
def test_the_example_in_the_docstring(name):
    function = getattr(ogive, name)
    (examples,) = doctest.DocTestFinder().find(function)
    results = doctest.DocTestRunner().run(examples)
    assert results.attempted and not results.failed


@pytest.mark.parametrize("name", NUMPYS.split())
def test_the_arguments_are_numpys(name):
    ours, theirs = (inspect.signature(getattr(each, name)).parameters for each in (ogive, np))
    assert list(ours) == [*theirs, "threads"]


@pytest.mark.parametrize("dtype", [*NUMBERS, "float16", "m8[s]"])
@pytest.mark.parametrize("shape", [(7,), (8,), (300, 6), (3, 1000), (2, 300_000)])
def test_medians_are_numpys_to_the_bit(dtype, shape):
    floats = np.random.default_rng(0).normal(size=shape) * 30
    values = (floats if "float" in dtype else floats.astype(int)).astype(dtype)
    for axis in (None, -1, 0)[: 2 if values.size > 10**5 else 3]:
        same(ogive.median(values, axis), np.median(values, axis))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(200, 5), (30, 67), (9, 2000), (2000, 9)])
def test_rows_with_any_share_of_nan(isa, dtype, shape):
    rng = np.random.default_rng(1)
    values = rng.normal(size=shape).round(2).astype(dtype)
    values[rng.random(shape) < np.linspace(0, 1, shape[0])[:, None]] = np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for axis in (0, 1):
            same(ogive.nanmedian(values, axis), np.nanmedian(values, axis))
            same(ogive.median(values, axis), np.median(values, axis))
        expected = np.nanpercentile(values, [0, 10, 55, 100], 1, method="lower")
        same(ogive.nanpercentile(values, [0, 10, 55, 100], 1, method="lower"), expected)


def test_a_median_does_not_overflow():
    assert ogive.median([1.5e308, 1.7e308]) == 1.6e308
    assert ogive.median(np.array([60000, 60032], "f2")).dtype == np.float16
    assert ogive.median(np.array([2**62 + 1, 2**62 + 3], "m8[s]")).astype(int) == 2**62 + 2
    days = np.array(["2024-01-01", "2024-01-05"], "M8[D]")
    assert ogive.median(days) == np.datetime64("2024-01-03")


def test_missing_values_in_any_container():
    for values in ([1, None, 4], pa.array([1, None, 4]), np.ma.masked_equal([1, 9, 4], 9)):
        assert np.isnan(ogive.median(values)) and np.isnan(ogive.percentile(values, 50))
        assert ogive.nanmedian(values) == ogive.nanquantile(values, 0.5) == 2.5
        assert ogive.digitize(values, [0, 2, 5]).tolist() == [1, 3, 2]
        assert ogive.digitize(values, [5, 2, 0]).tolist() == [2, 0, 1]
        with pytest.raises(ValueError, match="x has missing values"):
            ogive.bincount(values)


def test_the_median_is_no_method_of_quantile():
    with pytest.raises(ValueError, match="not a valid method"):
        ogive.quantile([1, 2], 0.5, method="median")


@pytest.mark.parametrize(("first", "second"), list(itertools.product(NUMBERS, repeat=2)))
def test_searches_compare_any_two_types_exactly(first, second):
    """Python compares its own numbers exactly. A long `a` is bisected, and a short one is not."""
    wanted = np.concatenate([special_values(second), np.array([3, 100]).astype(second)])
    for repeats, side in itertools.product((1, 3000), ("left", "right")):
        ordered = np.sort(special_values(first)).repeat(repeats)
        keys = [(x != x, x if x == x else 0) for x in ordered.tolist()]
        search = getattr(bisect, f"bisect_{side}")
        expected = [search(keys, (x != x, x if x == x else 0)) for x in wanted.tolist()]
        assert ogive.searchsorted(ordered, wanted, side).tolist() == expected
        order = np.arange(ordered.size)[::-1]
        assert ogive.searchsorted(ordered[::-1], wanted, side, order).tolist() == expected


@pytest.mark.parametrize("size", [5, 5000])
def test_missing_values_round_no_large_integer(size):
    ids = 2**60 + np.arange(size)
    assert ogive.searchsorted(ids, pa.array([2**60 + 1, None])).tolist() == [1, size]
    assert ogive.digitize([1, 5], [2**70, 3]).tolist() == [2, 1]
    with pytest.raises(ValueError, match="leave out the missing"):
        ogive.searchsorted([*ids.tolist(), None], 0)


@pytest.mark.parametrize("size", [5, 5000])
def test_searches_among_times(size):
    days = np.append(np.arange(size).astype("M8[D]"), np.datetime64("NaT"))
    hours = np.array([-1, 0, 1, 24, 47, "NaT"], "M8[h]")
    for side in ("left", "right"):
        same(ogive.searchsorted(days, hours, side), np.searchsorted(days, hours, side))


@pytest.mark.parametrize("size", [0, 1000, 40_000])
@pytest.mark.parametrize("right", [False, True])
def test_digitize_in_both_directions(size, right):
    x = np.random.default_rng(2).integers(-3, 30, (size, 2)).astype(float)
    x[::7] = np.nan
    for edges in (np.arange(25.0) // 2, np.arange(25)[::-1], np.array([4]), np.array([])):
        same(ogive.digitize(x, edges, right), np.digitize(x, edges, right))
        same(ogive.digitize(4, edges, right), np.digitize(4, edges, right))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint32", ">i8"])
@pytest.mark.parametrize("size", [50, 1_100_000])
def test_bincount(dtype, size):
    rng = np.random.default_rng(3)
    codes = rng.integers(0, 20, size).astype(dtype)
    weights = rng.normal(size=size).astype("f4")
    same(ogive.bincount(codes, minlength=30), np.bincount(codes, minlength=30))
    codes[-1] = 120  # beyond what the first codes suggest
    weights[-1] = 0
    same(ogive.bincount(codes), np.bincount(codes))
    same(ogive.bincount(codes, codes), np.bincount(codes, codes))
    assert_allclose(ogive.bincount(codes, weights), np.bincount(codes, weights), 1e-9, strict=True)
    same(ogive.bincount(codes, weights, threads=1), ogive.bincount(codes, weights, threads=3))


def test_bincount_adds_integer_weights_exactly():
    assert ogive.bincount([0, 0, 0], [2**62, 1, -(2**62)]).tolist() == [1]
    assert ogive.bincount([0, 0, 0], [2**62] * 3).tolist() == [3.0 * 2**62]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: ogive.percentile([1], 101), ValueError, r"\[0, 100\]"),
        (lambda: ogive.nanpercentile([1], [np.nan]), ValueError, r"\[0, 100\]"),
        (lambda: ogive.percentile([1], "50"), TypeError, "q must hold real numbers"),
        (lambda: ogive.median(["a"]), TypeError, "a must hold real numbers"),
        (lambda: ogive.median([], threads=0), ValueError, "threads"),
        (lambda: ogive.digitize([1], [0, 2, 1]), ValueError, "increasing or decreasing"),
        (lambda: ogive.digitize([1], [0, np.nan]), ValueError, "NaN"),
        (lambda: ogive.digitize([1], [[0, 1]]), ValueError, "1d"),
        (lambda: ogive.searchsorted([2, 1], 1), ValueError, "ascending"),
        (lambda: ogive.searchsorted([np.nan, 1], 1), ValueError, "NaN last"),
        (lambda: ogive.searchsorted([1, 2], 1, "middle"), ValueError, "side"),
        (lambda: ogive.searchsorted([1, 2], np.datetime64(1, "s")), TypeError, "compared"),
        (lambda: ogive.bincount([0, -1]), ValueError, "negative"),
        (lambda: ogive.bincount(np.append(np.ones(10**6, int), -1)), ValueError, "negative"),
        (lambda: ogive.bincount(np.full(5000, -1, "i1")), ValueError, "negative"),
        (lambda: ogive.bincount([2**40]), ValueError, "the limit is"),
        (lambda: ogive.bincount([0], minlength=2**40), ValueError, "the limit is"),
        (lambda: ogive.bincount([0.0]), TypeError, "integers"),
        (lambda: ogive.bincount([0, 1], [1]), ValueError, "same shape"),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, OgiveError)
