"""`binned_statistic` against SciPy, and `grouped_quantile` against a loop over NumPy."""

import warnings

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import ogive
from ogive import OgiveError
from ogive.arrays.quantiles import grouped
from ogive.arrays.quantiles.methods import METHODS

STATISTICS = ["count", "sum", "mean", "std", "min", "max", "median"]
Q = [0, 0.1, 0.5, 0.97, 1]


def assert_like_scipy(*arguments):
    found = ogive.binned_statistic(*arguments)
    expected = scipy.stats.binned_statistic(*arguments)
    assert_allclose(found.statistic, expected.statistic, 1e-10, 1e-10, strict=True)
    assert_array_equal(found.bin_edges, expected.bin_edges, strict=True)
    assert_array_equal(found.binnumber, expected.binnumber, strict=True)


@pytest.mark.parametrize("statistic", [*STATISTICS, np.std, np.ptp, len, lambda part: part[0]])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u1"])
def test_each_statistic_is_scipys(statistic, dtype):
    rng = np.random.default_rng(0)
    x = rng.gamma(2, 10, 500).round(1).astype(dtype)
    values = (rng.random((2, 500)) * 100).astype(dtype)
    for bins in [(40,), (7, (5, 30.5)), (3, [(0, 9)]), ([0, 0.1, 10, 20, 1000],), ([[1, 5, 9]],)]:
        assert_like_scipy(x, values[0], statistic, *bins)
        assert_like_scipy(x, values, statistic, *bins)
    assert_like_scipy(x[:1], values[0, :1], statistic)


@pytest.mark.parametrize("statistic", ["sum", "mean", "std"])
def test_complex_values(statistic):
    assert_like_scipy([0, 0, 1, 5], [1j, 2, 3 - 1j, 4], statistic, 4)


def test_sums_over_several_blocks_on_each_build(isa):
    rng = np.random.default_rng(1)
    x, values = rng.normal(size=(2, 1_200_000))
    assert_like_scipy(x, values, "mean", 9, (-2, 2))
    alone, shared = (ogive.binned_statistic(x, values, threads=n).statistic for n in (1, 3))
    assert_array_equal(alone, shared)


@pytest.mark.parametrize("statistic", STATISTICS)
def test_an_x_that_is_missing_is_in_no_bin(statistic):
    expected = ogive.binned_statistic([0, 2], [5, 7], statistic, [0, 1, np.inf]).statistic
    for x in ([0, np.nan, 2], np.ma.masked_equal([0, 1, 2], 1)):
        found = ogive.binned_statistic(x, [5, 6, 7], statistic, [0, 1, np.inf])
        assert found.binnumber.tolist() == [1, 3, 2]
        assert_array_equal(found.statistic, expected)
    empty = ogive.binned_statistic([], [], statistic, [0, 1]).statistic
    assert_array_equal(empty, [0 if statistic in ("count", "sum") else np.nan])


def test_where_scipy_differs():
    def of(statistic, values):
        return ogive.binned_statistic([0] * len(values), values, statistic, 1).statistic[0]

    assert np.isnan([of(name, [1, 2, None]) for name in ("sum", "mean", "max", "median")]).all()
    assert (of("min", [1, 2, None]), of(np.nanmean, [1, 2, None])) == (1, 1.5)
    assert of("median", np.array([200, 250], "u1")) == 225
    assert of("mean", [2**62] * 4) == 2**62
    beyond = ogive.binned_statistic([1, 1 + 1e-9], None, "count", [0, 1])
    assert (beyond.statistic.tolist(), beyond.binnumber.tolist()) == ([1], [1, 2])
    large = [2**60, 2**60 + 1, 2**60 + 2]
    assert ogive.binned_statistic(large, [1, 2, 4], "sum", large).statistic.tolist() == [1, 6]
    days = np.array([0, 1, 3, 4], "M8[D]")
    found = ogive.binned_statistic(days, [1, 2, 3, 5], bins=2)
    assert found.statistic.tolist() == [1.5, 4]
    assert_array_equal(found.bin_edges, np.array([0, 2, 4], "M8[D]"))


def in_a_loop(values, groups, q, weights=None, ask=np.quantile, **options):
    rows = np.full((groups.max() + 1, len(q)), np.nan)
    for group in np.unique(groups):
        inside = groups == group
        own = None if weights is None else weights[inside]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            rows[group] = ask(values[inside], q, weights=own, **options)
    return rows


def uneven_groups(rng, size):
    """Some are long, some have one value, and some have none."""
    return np.minimum(rng.zipf(1.6, size), 90) * 2


@pytest.mark.parametrize("method", METHODS)
def test_each_method_in_each_group(isa, method):
    rng = np.random.default_rng(2)
    groups = uneven_groups(rng, 3000)
    values = rng.normal(size=3000).round(2)
    expected = in_a_loop(values, groups, Q, method=method)
    assert_array_equal(ogive.grouped_quantile(values, groups, Q, method=method), expected)


@pytest.mark.parametrize("weighted", [None, "i4", "u8", "f4"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("longest", [20, 10**6])
def test_missing_values_and_weights(weighted, masked, longest, monkeypatch):
    monkeypatch.setattr(grouped, "_PIECE", longest // 2)
    monkeypatch.setattr(grouped, "_LONGEST_RUN", longest)
    rng = np.random.default_rng(3)
    groups = uneven_groups(rng, 2000)
    values = rng.integers(0, 1000, 2000).astype("f4")
    values[(rng.random(2000) < 0.01) | (groups == 6)] = np.nan
    given = np.ma.masked_invalid(values) if masked else values
    options = {}
    if weighted:
        options = {"method": "inverted_cdf", "weights": rng.integers(1, 9, 2000).astype(weighted)}
    q = [0, 0.123, 0.511, 1]
    expected = in_a_loop(values, groups, q, **options)
    assert_allclose(ogive.grouped_quantile(given, groups, q, **options), expected, 1e-6)
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        found = ogive.grouped_quantile(given, groups, q, nan_policy="omit", **options)
    assert_allclose(found, in_a_loop(values, groups, q, ask=np.nanquantile, **options), 1e-6)


@pytest.mark.parametrize("last", [3, 40])
def test_groups_over_several_blocks(last):
    rng = np.random.default_rng(4)
    values = rng.normal(size=(1100, 1000)).T
    groups = rng.integers(0, 4, values.shape).astype("i2")
    groups[-1, -1] = last  # which may be beyond what the first codes suggest
    for threads in (1, 3):
        found = ogive.grouped_quantile(values, groups, [0.5], threads=threads)
        assert_array_equal(found, in_a_loop(values, groups, [0.5]))


def test_shapes_and_dtypes_of_groups():
    assert ogive.grouped_quantile([], [], 0.5).shape == (0,)
    assert np.isnan(ogive.grouped_quantile([], [], [0.5], minlength=2)).all()
    assert ogive.grouped_quantile([1, 2], [0, 1], [], minlength=3).shape == (3, 0)
    assert ogive.grouped_quantile([1, 2], [False, True], [[0, 1]] * 3).shape == (2, 3, 2)
    assert_array_equal(ogive.grouped_quantile([3, 5], [1, 1], [0, 1]), [[np.nan] * 2, [3, 5]])
    large = ogive.grouped_quantile([2**62 + 1, 2**62 + 3], [0, 0], 1, method="lower")
    assert large.tolist() == [2**62 + 3]
    days = ogive.grouped_quantile(np.array([0, 4, "NaT"], "M8[D]"), [0, 0, 1], 0.5)
    assert_array_equal(days, np.array([2, "NaT"], "M8[D]"), strict=True)
    heavy = {"method": "inverted_cdf", "weights": [2**62, 1, 2**62]}
    assert ogive.grouped_quantile([1, 2, 3], [0, 0, 1], 0.5, **heavy).tolist() == [1, 3]


def with_weights(weights):
    return ogive.grouped_quantile([1.0, 2], [0, 0], 0.5, method="inverted_cdf", weights=weights)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: ogive.binned_statistic([1], [1], "mode"), ValueError, "invalid statistic"),
        (lambda: ogive.binned_statistic([1, 2], [1]), ValueError, "x has 2 elements"),
        (lambda: ogive.binned_statistic([1, 2], [1], "max"), ValueError, "x has 2 elements"),
        (lambda: ogive.binned_statistic([[1, 2]], [1]), ValueError, "1d"),
        (lambda: ogive.binned_statistic([1], ["a"]), TypeError, "values must hold numbers"),
        (lambda: ogive.binned_statistic([1], None), TypeError, "values"),
        (lambda: ogive.binned_statistic([np.nan], [1]), ValueError, "not finite"),
        (lambda: ogive.binned_statistic([1], [1], bins=[2, 1]), ValueError, "increase"),
        (lambda: ogive.binned_statistic([1], [1], bins=[]), ValueError, "two edges"),
        (lambda: ogive.grouped_quantile([1], [-1], 0.5), ValueError, "negative"),
        (lambda: ogive.grouped_quantile([1], ["a"], 0.5), TypeError, "integers from 0"),
        (lambda: ogive.grouped_quantile([1, 2], [0, None], 0.5), ValueError, "missing"),
        (lambda: ogive.grouped_quantile([1, 2], [0], 0.5), ValueError, "same shape"),
        (lambda: ogive.grouped_quantile([1], [10**12], 0.5), ValueError, "the limit is"),
        (lambda: ogive.grouped_quantile([1], [0], 50), ValueError, "between 0 and 1"),
        (lambda: ogive.grouped_quantile([1], [1], 0, method="lower"), ValueError, "group 0 has no"),
        (lambda: ogive.grouped_quantile([1], [0], 0.5, weights=[1]), ValueError, "weights need"),
        (lambda: with_weights([0, 0]), ValueError, "all zero"),
        (lambda: with_weights([1, -1]), ValueError, "not negative"),
        (lambda: with_weights([2**62, 2**62]), OverflowError, "add up"),
        (lambda: with_weights([1e308, 1e308]), OverflowError, "add up"),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, OgiveError)
