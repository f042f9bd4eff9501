"""The array functions on Dask collections, with the synchronous scheduler."""

import concurrent.futures
import functools
import itertools
import pickle
import warnings

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ogive
from ogive.arrays.quantiles.methods import METHODS, WEIGHTED
from ogive.arrays.quantiles.quantile import quantile_on
from ogive.dask.backend import DaskBackend, Sizes

ESTIMATORS = ["auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges"]
Q = [0, 0.001, 0.25, 0.5, 0.9, 1]
rng = np.random.default_rng(0)
KINDS = {
    "normal": rng.normal(size=600),
    "float32": rng.normal(size=600).astype("f4"),
    "float16": rng.normal(size=600).astype("f2"),
    "swapped": rng.normal(size=600).astype(">f8"),
    "special": rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -1e308, 5e-324], 600),
    "infinite": rng.choice([np.inf, -np.inf, 0.0, -0.0, 1.5], 600),
    "ties": rng.integers(0, 3, 600).astype("i1"),
    "bool": rng.random(600) < 0.3,
    "large": 2**62 + rng.integers(0, 1000, 600),
    "wide": rng.integers(0, 2**64, 600, "u8"),
    "times": np.datetime64("2024-01-01", "ns") + rng.integers(0, 10**15, 600),
    "no times": np.where(
        rng.random(600) < 0.1, np.timedelta64("NaT"), np.arange(600).view("m8[s]")
    ),
    "masked": np.ma.masked_greater(rng.integers(0, 100, 600), 90),
    "empty": np.empty(0),
}


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


def travelled(thing):
    """As Dask delivers it: with its arrays read-only, and at odd addresses."""
    buffers = []
    packed = cloudpickle.dumps(thing, 5, buffers.append)
    return pickle.loads(packed, buffers=[memoryview(b"." + each.raw())[1:] for each in buffers])


class Wire(concurrent.futures.Executor):
    _max_workers = 1

    def submit(self, function, *arguments):
        future = concurrent.futures.Future()
        future.set_result(travelled(function(*travelled(arguments))))
        return future


def cut(array, sizes):
    return da.from_array(array, sizes, asarray=False)


def of_unknown_size(array):
    chunks = tuple((np.nan,) * count for count in array.numblocks)
    return array.map_blocks(lambda block: block, chunks=chunks, dtype=array.dtype)


@st.composite
def partitioned(draw, array):
    """Repeated cuts make empty blocks."""
    cuts = [sorted(draw(st.lists(st.integers(0, n), max_size=3))) for n in array.shape]
    sizes = [np.diff([0, *at, n]).tolist() for at, n in zip(cuts, array.shape, strict=True)]
    lazy = cut(array, tuple(map(tuple, sizes)))
    return of_unknown_size(lazy) if draw(st.booleans()) else lazy


def outcome(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = function(*arguments, **options)
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            return type(error), [], set()
    return None, found if isinstance(found, tuple) else [found], {str(w.message) for w in caught}


def check_same(function, data, lazy, *arguments, weights=None, lazy_weights=None, **options):
    error, expected, said = outcome(function, data, *arguments, weights=weights, **options)
    lazy_weights = weights if lazy_weights is None else lazy_weights
    with dask.config.set(scheduler=Wire()):
        found = outcome(function, lazy, *arguments, weights=lazy_weights, **options)
    assert (found[0], found[2]) == (error, said)
    for ours, theirs in zip(found[1], expected, strict=True):
        assert type(ours) is type(theirs)
        assert_array_equal(ours, theirs, strict=True)


def draw_call(draw, kind):
    """Values of some shape, an axis, and weights whose sums round in no order."""
    data = KINDS[kind]
    if data.size:
        data = data.reshape(draw(st.sampled_from([(600,), (600,), (100, 6), (4, 50, 3)])))
    axis = draw(st.sampled_from([None, None, 0, -1, *[(2, 0), (0, 1, 2)] * (data.ndim == 3)]))
    options = {"axis": axis, "nan_policy": draw(st.sampled_from([None, "omit", "omit"]))}
    if dtype := draw(st.sampled_from([None, None, "i8", "u1", "f4"])):
        along = axis is not None and draw(st.booleans())
        shape = [data.shape[each] for each in np.atleast_1d(axis)] if along else data.shape
        options["weights"] = np.random.default_rng(1).integers(0, 5, shape).astype(dtype)
        options["lazy_weights"] = draw(st.none() | partitioned(options["weights"]))
    return data, draw(partitioned(data)), options


FEW = settings(max_examples=settings().max_examples // 5)


@pytest.mark.parametrize("kind", KINDS)
@FEW
@given(st.data())
def test_histograms_equal_those_in_memory(kind, source):
    data, lazy, options = draw_call(source.draw, kind)
    bins = source.draw(st.sampled_from([7, 7, [-1, 0, 0.5, 2, 50], *ESTIMATORS[::2]]))
    bounds = source.draw(st.sampled_from([None, None, (-1, 60)]))
    density = source.draw(st.booleans())
    check_same(ogive.histogram, data, lazy, bins, bounds, density, **options)


@pytest.mark.parametrize("kind", KINDS)
@FEW
@given(st.data())
def test_quantiles_equal_those_in_memory(kind, source):
    data, lazy, options = draw_call(source.draw, kind)
    options["method"] = source.draw(st.sampled_from(WEIGHTED if "weights" in options else METHODS))
    options["keepdims"] = source.draw(st.booleans())
    q = source.draw(st.sampled_from([0.5, Q, [[0.1], [0.7]]]))
    function = source.draw(st.sampled_from([ogive.quantile, quantile_in_many_passes]))
    check_same(function, data, lazy, q, **options)


def quantile_in_many_passes(a, q, weights, **options):
    """Small lazy data takes the passes that large data does."""
    if not isinstance(a, da.Array):
        return ogive.quantile(a, q, weights=weights, **options)
    sizes = Sizes(longest_moved=0, most_gathered=0, gathered_per_rank=0)
    return quantile_on(DaskBackend(a, "a", weights, None, sizes), q, out=None, **options)


@pytest.mark.parametrize("bounds", [None, (-1, 1.5)])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_give_numpys_edges(name, bounds):
    data = np.random.default_rng(2).gamma(2, size=3000) - 1
    counts, edges = ogive.histogram(cut(data, ((1000, 0, 1999, 1),)), name, bounds)
    assert_array_equal(edges, np.histogram_bin_edges(data, name, bounds))
    assert_array_equal(counts, np.histogram(data, edges)[0])


def bytes_in(result):
    if isinstance(result, dict):
        return bytes_in(list(result.values()))
    if isinstance(result, tuple | list):
        return sum(map(bytes_in, result))
    return getattr(result, "nbytes", 8)


class Traffic(Callback):
    """The bytes that each pass hands to the caller."""

    def __init__(self):
        self.returned = []

    def _posttask(self, key, result, *_):
        self._last = result

    def _finish(self, *_):
        self.returned.append(bytes_in(self._last))


@pytest.mark.parametrize("kind", ["spread", "ties", "neighbours", "int64", "patterns"])
def test_exact_quantiles_take_few_passes_and_return_little(kind):
    rng, size = np.random.default_rng(3), 2_000_000
    data = {
        "spread": lambda: rng.normal(size=size),
        "ties": lambda: np.where(rng.random(size) < 0.9, 0.25, rng.normal(size=size)),
        "neighbours": lambda: np.append(1 + rng.integers(0, 2, size) * 2.0**-52, [-np.inf, 1e300]),
        "int64": lambda: np.append(2**62 + rng.integers(0, 10**9, size), -(2**63)),
        "patterns": lambda: rng.integers(-300, 300, size).astype("i2"),
    }[kind]()
    with Traffic() as traffic:
        found = ogive.quantile(cut(data, 700_000), Q, method="lower")
    assert_array_equal(found, np.sort(data)[(np.array(Q) * (data.size - 1)).astype(int)])
    assert 2 <= len(traffic.returned) <= 5
    assert 0 < max(traffic.returned) < 3_000_000


def test_long_slices_share_their_passes():
    data = np.random.default_rng(4).normal(size=(1_100_000, 3)).astype("f4")
    with Traffic() as traffic:
        found = ogive.quantile(cut(data, (400_000, 2)), [0.1, 0.5], axis=0, method="higher")
    assert_array_equal(found, np.quantile(data, [0.1, 0.5], axis=0, method="higher"))
    assert len(traffic.returned) <= 4


def test_fractional_weights():
    data, weights = KINDS["normal"], np.random.default_rng(5).random(600)
    lazy, options = cut(data, 70), {"weights": cut(weights, 250)}
    counts, _ = ogive.histogram(lazy, 9, **options)
    np.testing.assert_allclose(counts, np.histogram(data, 9, weights=weights)[0], rtol=1e-12)
    expected = np.quantile(data, Q, weights=weights, method="inverted_cdf")
    assert_array_equal(ogive.quantile(lazy, Q, method="inverted_cdf", **options), expected)


def test_integer_weights_overflow_only_in_their_total():
    lazy, heavy = cut(np.zeros(4), 1), 2**62
    assert ogive.histogram(lazy, 1, weights=[heavy, heavy, -heavy, 1])[0].tolist() == [heavy + 1]
    with pytest.raises(OverflowError, match="more than int64"):
        ogive.histogram(lazy, 1, weights=[heavy] * 4)
    with pytest.raises(OverflowError, match="more than int64"):
        ogive.quantile(lazy, 0.5, weights=[heavy] * 4, method="inverted_cdf")


def test_out_is_filled_or_left_alone():
    data, lazy = KINDS["normal"], cut(KINDS["normal"], 70)
    pair, found, codes = (np.empty(5, "i4"), np.empty(6)), np.empty(6), np.empty(600, "u1")
    assert ogive.histogram(lazy, 5, out=pair)[0] is pair[0]
    assert_array_equal(pair[0], np.histogram(data, 5)[0])
    assert ogive.quantile(lazy, Q, out=found) is found
    assert_array_equal(found, np.quantile(data, Q))
    assert ogive.bucketize(lazy, [0, 1], out=codes) is codes
    assert_array_equal(codes, np.digitize(data, [0, 1]))
    with pytest.raises(ValueError, match="needs"):
        ogive.histogram(lazy, 4, out=pair)
    with pytest.raises(ValueError, match="needs"):
        ogive.bucketize(lazy[:5], [5], out=codes)
    assert_array_equal(codes, np.digitize(data, [0, 1]))


def never_computed():
    return da.from_delayed(dask.delayed(pytest.fail)("computed"), (10,), float)


@pytest.mark.parametrize(
    "call",
    [
        functools.partial(ogive.histogram, bins=0),
        functools.partial(ogive.histogram, bins="best"),
        functools.partial(ogive.histogram, range=(2, 1)),
        functools.partial(ogive.histogram, weights=np.ones(9)),
        functools.partial(ogive.histogram, axis=1),
        functools.partial(ogive.histogram, threads=0),
        functools.partial(ogive.quantile, q=2),
        functools.partial(ogive.quantile, q=0.5, method="best"),
        functools.partial(ogive.quantile, q=0.5, weights=np.ones(10)),
        functools.partial(ogive.quantile, q=0.5, weights=np.ones(9), method="inverted_cdf"),
        functools.partial(ogive.bucketize, boundaries=[2, 1]),
        functools.partial(ogive.bucketize, boundaries=[1], side="up"),
        functools.partial(ogive.bucketize, boundaries=np.arange(300), dtype="u1"),
    ],
)
def test_bad_arguments_get_the_same_error_before_any_work(call):
    with pytest.raises((ValueError, TypeError)) as expected:
        call(np.zeros(10))
    with pytest.raises(expected.type) as found:
        call(never_computed())
    assert str(found.value) == str(expected.value)


def test_bucketize_is_lazy_and_keeps_the_kind():
    assert ogive.bucketize(never_computed(), [1], dtype="u1").dtype == np.uint8
    data = KINDS["special"].reshape(100, 6)
    codes = ogive.bucketize(cut(data, ((50, 0, 50), 4)), [0, 1.5], side="left")
    assert_array_equal(codes.compute(), np.searchsorted([0, 1.5], data).astype("i4"), strict=True)
    frame = pd.DataFrame({"a": pd.array([4, None, 9], "Int64"), "b": [0.5, 7, 3]}, index=[7, 8, 9])
    lazy = dd.from_pandas(frame, 2)
    assert ogive.bucketize(lazy["a"], [5]).compute().to_dict() == {7: 0, 8: 1, 9: 1}
    assert ogive.bucketize(lazy, [5]).compute().to_dict("list") == {"a": [0, 1, 1], "b": [0, 1, 0]}


def test_series_and_frames():
    frame = pd.DataFrame(
        {"x": pd.array([2**60 + 1, None, 2**60 + 3, 5] * 5, "Int64"), "w": range(20)}
    )
    lazy = dd.from_pandas(frame, 6)
    frame, lazy = frame[frame.w > 6], lazy[lazy.w > 6]
    options = {"nan_policy": "omit", "method": "inverted_cdf"}
    for weights in (lazy.w, lazy.w.repartition(npartitions=2), frame.w):
        check_same(
            ogive.quantile, frame.x, lazy.x, Q, weights=frame.w, lazy_weights=weights, **options
        )
    assert ogive.quantile(lazy.x, 1, **options) == 2**60 + 3
    check_same(ogive.quantile, frame, lazy, Q, axis=0, **options)
    check_same(ogive.histogram, frame, lazy, 3, axis=0, nan_policy="omit")
    check_same(ogive.histogram, frame.index, lazy.index, 3)
    with pytest.raises(TypeError, match="must hold numbers"):
        ogive.histogram(lazy.w.astype("string"))


def test_small_arguments_may_be_lazy_too():
    lazy = dd.from_pandas(pd.Series([0, 1, 2, 9]), 2)
    counts, edges = ogive.histogram(lazy, 3, (lazy.min(), lazy.max()))
    assert (counts.tolist(), edges.tolist()) == ([3, 0, 1], [0, 3, 6, 9])
    assert ogive.histogram(lazy, lazy)[0].tolist() == [1, 1, 2]
    assert ogive.bucketize(lazy, [lazy.mean()]).compute().tolist() == [0, 0, 0, 1]
    assert ogive.quantile(lazy, (lazy > 1).mean()) == 1.5


def test_a_partition_of_another_dtype_converts_exactly_or_is_refused():
    whole, halves = cut(np.arange(4), 2), cut(np.arange(4) / 2, 2)
    declared = whole.map_blocks(lambda block: block, dtype=float)
    assert ogive.quantile(declared, 0.5) == 1.5
    with pytest.raises(TypeError, match="partition of dtype float64, but tells Dask"):
        ogive.histogram(halves.map_blocks(lambda block: block, dtype=int))


def test_values_that_change_between_passes_are_an_error():
    rng = np.random.default_rng(6)
    unstable = da.zeros(400, chunks=100).map_blocks(lambda b: rng.normal(size=100), dtype=float)
    with pytest.raises(RuntimeError, match="changed"):
        ogive.quantile(unstable * np.arange(400) ** 3, [0.5])


@pytest.mark.parametrize("options", [{}, {"weights": np.ones(4)}, {"nan_policy": "omit"}])
def test_a_histogram_drops_no_value_that_has_left_its_range(options):
    steps = itertools.count()
    growing = da.arange(4, chunks=2).map_blocks(lambda b: b + next(steps), meta=np.empty(0, int))
    with pytest.raises(RuntimeError, match="changed after their range was found"):
        ogive.histogram(growing, 2, **options)


class Wrapper:
    """As xarray's arrays, which claim to be Dask collections whatever they hold."""

    def __init__(self, data):
        self.data = data

    def __dask_graph__(self):
        return None

    def __array__(self, dtype=None, copy=None):
        assert isinstance(self.data, np.ndarray)
        return self.data


def test_other_inputs_work_as_they_did():
    data = np.arange(6.0)
    for each in (Wrapper(data), Wrapper(cut(data, 4)), cut(data.astype(np.longdouble), 4)):
        assert ogive.quantile(each, 0.5) == 2.5
        assert ogive.histogram(each, 2)[0].tolist() == [3, 3]
        assert np.asarray(ogive.bucketize(each, [2])).tolist() == [0, 0, 1, 1, 1, 1]
    assert ogive.quantile(cut(data, 4).sum(), 0.5) == 15
    with pytest.raises(TypeError, match="Dask array, series or data frame, not Delayed"):
        ogive.histogram(dask.delayed(np.arange)(3))
