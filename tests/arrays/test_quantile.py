import functools
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ogive
from ogive.arrays.cpu import CpuBackend
from ogive.arrays.intake import take_in
from ogive.arrays.quantiles.methods import METHODS, WEIGHTED
from ogive.arrays.quantiles.quantile import quantile_on
from ogive.arrays.quantiles.slices import Sizes
from tests.helpers.oracles import DTYPES, dtype_of, exact_list, layouts, peak_bytes, values_of

Q = [0, 0.001, 0.07, 0.25, 1 / 3, 0.5, 0.7, 0.999, 1]
FRACTIONS = st.one_of(st.sampled_from(Q), st.floats(0, 1))


# These send even a few values down the paths that long slices take.
WAYS = {
    "in memory": Sizes(),
    "gathering": Sizes(most_in_memory=0),
    "splitting": Sizes(most_in_memory=0, most_copied=0, most_gathered=0, gathered_per_rank=0),
}


def by_way_of(way, a, q, axis=None, *, weights=None, **options):
    weights = None if weights is None else take_in(weights, "weights")
    backend = CpuBackend(take_in(a, "a"), weights, None, sizes=WAYS[way])
    defaults = {"out": None, "method": "linear", "keepdims": False, "nan_policy": None}
    return quantile_on(backend, q, axis, **defaults | options)


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert_array_equal(found, expected, strict=True)


def shapes_of_data(rng, size):
    normal = rng.normal(size=size)
    yield normal
    yield np.maximum(normal, 0)
    yield np.sort(normal)
    yield np.full(size, 3.0)
    yield rng.lognormal(0, 3, size)
    yield np.round(normal, 1)
    yield np.append(1e6 + normal, [-1e30, 0])


def test_the_methods_are_numpys():
    assert len(set(METHODS)) == 13


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u8", "m8[s]"])
@given(
    numbers=st.lists(st.floats(0, 1000), min_size=1, max_size=30),
    q=st.one_of(
        FRACTIONS, st.lists(FRACTIONS, max_size=4), st.sampled_from([[0, 1], [[0.5], [0.2]]])
    ),
)
def test_values_and_dtypes_are_numpys(method, dtype, numbers, q):
    with np.errstate(under="ignore"):
        values = np.array(numbers).astype(dtype if dtype[0] == "f" else "i8").astype(dtype)
    assert_same(ogive.quantile(values, q, method=method), np.quantile(values, q, method=method))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data())
def test_every_rank_of_any_bit_patterns(way, name, data):
    values = np.concatenate([data.draw(values_of(name)), data.draw(values_of(name))])
    ordered = sorted(x for x in exact_list(values) if x == x)
    weights = np.array(
        data.draw(st.lists(st.integers(0, 3), min_size=values.size, max_size=values.size))
    )
    repeated = sorted(x for x in exact_list(np.repeat(values, weights)) if x == x)
    for given_weights, expected in [(None, ordered), (weights, repeated), (weights / 8, repeated)]:
        if expected:
            q = (np.arange(len(expected)) + 0.5) / len(expected)
            found = by_way_of(
                way, values, q, method="inverted_cdf", weights=given_weights, nan_policy="omit"
            )
            assert found.dtype == ("f4" if name in ("f2", "bfloat16") else name)
            assert exact_list(found) == expected


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_long_inputs_of_every_shape(isa, dtype):
    for data in shapes_of_data(np.random.default_rng(0), 1_200_000):
        values = (data.clip(-1e9, 1e9) * 1e6 if dtype == "i8" else data).astype(dtype)
        values.flags.writeable = False
        ordered = np.sort(values)
        for q in (Q, np.linspace(0, 1, 1001)):
            expected = ordered[np.floor((values.size - 1) * np.array(q)).astype(int)]
            assert_same(ogive.quantile(values, q, method="lower"), expected)


def test_long_weighted_inputs():
    rng = np.random.default_rng(1)
    for values in shapes_of_data(rng, 1_100_000):
        weights = rng.integers(0, 3, values.size)
        expected = np.quantile(np.sort(np.repeat(values, weights)), Q, method=WEIGHTED[1])
        for given_weights in (weights, weights.astype("f4") / 4):
            assert_same(
                ogive.quantile(values, Q, method=WEIGHTED[1], weights=given_weights), expected
            )


@pytest.mark.parametrize("name", ["bool", "i1", "u1", "i2", "u2", "f2", "bfloat16"])
def test_long_narrow_inputs(name):
    values = (np.random.default_rng(2).random(300_000) * 200 - 80).astype("i8")
    values = (values > 0 if name == "bool" else values).astype(dtype_of(name))
    assert_array_equal(ogive.quantile(values, Q), np.quantile(values.astype("f8"), Q))
    if name in ("f2", "bfloat16"):
        values[::7] = np.nan
        assert np.isnan(ogive.quantile(values, 0.5))
        found = ogive.quantile(values, Q, nan_policy="omit")
        assert_same(found, np.nanquantile(values.astype("f4"), Q))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (2, 1), (0, 1, 2), ()])
def test_axes_in_every_layout(way, axis):
    rng = np.random.default_rng(3)
    values, weights = rng.normal(size=(3, 5, 4)), rng.integers(1, 5, (3, 5, 4))
    holed = np.where(rng.random(values.shape) < 0.2, np.nan, values)
    q, weighted = [0.11, 0.77], {"method": "inverted_cdf", "weights": weights}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for view in layouts(values):
            for keepdims in (False, True):
                expected = np.quantile(values, q, axis, keepdims=keepdims)
                assert_same(by_way_of(way, view, q, axis, keepdims=keepdims), expected)
            if axis != ():
                expected = np.quantile(values, q, axis, **weighted)
                assert_same(by_way_of(way, view, q, axis, **weighted), expected)
        for view in (holed, np.ma.array(values, mask=holed != holed)):
            assert_same(by_way_of(way, view, q, axis), np.quantile(holed, q, axis))
            found = by_way_of(way, view, q, axis, nan_policy="omit")
            assert_same(found, np.nanquantile(holed, q, axis))


@pytest.mark.parametrize("shape", [(700, 900), (70_000, 5), (3, 2_200_000)])
def test_axes_of_large_arrays(shape):
    values = np.random.default_rng(4).random(shape, "f4")
    for axis in (0, 1):
        expected = np.sort(values, axis).take((shape[axis] - 1) // 2, axis)
        assert_same(ogive.quantile(values, 0.5, axis, method="lower", threads=2), expected)


@pytest.mark.parametrize("axis", [1, (2, 0)])
def test_weights_in_the_shape_of_the_reduced_axes(axis):
    rng = np.random.default_rng(5)
    values = rng.normal(size=(3, 5, 4))
    options = {"method": "inverted_cdf", "weights": rng.random(5 if axis == 1 else (4, 3))}
    assert_same(ogive.quantile(values, Q, axis, **options), np.quantile(values, Q, axis, **options))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("method", WEIGHTED)
@given(pairs=st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 4)), max_size=12))
def test_integer_weights_equal_repeated_values(way, method, pairs):
    values, weights = np.array([*pairs, (1, 1)]).T
    q = np.append(np.arange(weights.sum() + 1) / weights.sum(), Q)
    expected = np.quantile(np.repeat(values, weights), q, method=method)
    for given_weights in (weights, weights.astype("u8"), weights.astype("f4")):
        assert_same(by_way_of(way, values, q, method=method, weights=given_weights), expected)


@pytest.mark.parametrize("way", WAYS)
def test_extreme_weights(way):
    def ends(weights, q=(0, 1)):
        values = [1.0, 1.0 + 1e-9, 3.0, 4.0]
        return by_way_of(way, values, q, method="inverted_cdf", weights=weights).tolist()

    assert ends([1e-300, 1e300, 1e-300, 0]) == [1, 3]
    assert ends([1, 2**62, 1, 0]) == [1, 3]
    assert ends([1e-30, 1, 0, 0], [1e-31, 1e-29]) == [1, 1 + 1e-9]
    for weights in ([2**62] * 4, [1e308] * 4, np.array([2**63, 0, 0, 0], "u8")):
        with pytest.raises(OverflowError, match="add up"):
            ends(weights)
    for bad in (-1, np.nan, np.inf):
        with pytest.raises(ValueError, match="finite and not negative"):
            ends([1, bad, 1, 1])
    with pytest.raises(ValueError, match="all zero"):
        ends([0, 0, 0, 0])


def test_float_weights_give_one_answer_on_any_threads():
    rng = np.random.default_rng(6)
    values, q = rng.integers(0, 10**6, 2_200_000) / 7, np.linspace(0, 1, 101)
    options = {"method": "inverted_cdf", "weights": 10 ** rng.uniform(-6, 6, values.size)}
    expected = np.quantile(values, q, **options)
    for threads in (1, 3):
        assert_same(ogive.quantile(values, q, **options, threads=threads), expected)


@pytest.mark.parametrize(
    ("values", "q", "expected"),
    [
        ([-np.inf, 1, np.inf], [0, 0.25, 0.5, 0.75, 1], [-np.inf, -np.inf, 1, np.inf, np.inf]),
        ([-np.inf, np.inf], [0, 0.5, 1], [-np.inf, np.nan, np.inf]),
        ([-1.5e308, 1.5e308], [0, 0.5, 0.75], [-1.5e308, 0, 0.75e308]),
        (np.float32([-(2.0**127), 2.0**127]), 0.75, 2.0**126),
        (np.float16([-40000, 40000]), 0.5, 0),
        (np.int64([-(2**63), 2**63 - 1]), 0.5, 0),
        (np.uint64([0, 2**64 - 1]), 0.5, 2.0**63),
        (np.array([-(2**63) + 2, 2**63 - 2], "m8[s]"), 0, np.timedelta64(-(2**63) + 2, "s")),
        (np.array([-(2**62), 2**62], "M8[ns]"), 0.5, np.datetime64(0, "ns")),
        ([False, True], 0.25, 0.25),
        ([1, 2], np.longdouble(0.25), 1.25),
        ([Fraction(1, 3), 2], Fraction(1, 3), Fraction(8, 9)),
        ([Fraction(1, 3), Fraction(2, 3)], 1, Fraction(2, 3)),
    ],
)
def test_right_where_numpy_overflows(values, q, expected):
    assert_array_equal(ogive.quantile(values, q), expected)


def test_a_float32_share_does_not_round_the_rank():
    values = np.arange(2**24 + 4, dtype="i4")
    assert ogive.quantile(values, np.float32(0.75), method="lower") == 3 * (2**24 + 3) // 4


def test_missing_values():
    column = pa.chunked_array([[5, None], [1, 3]])
    assert np.isnan(ogive.quantile(column, 0.5))
    assert repr(ogive.quantile(column, 0.5, method="lower", nan_policy="omit")) == "np.int64(3)"
    with pytest.raises(ValueError, match="int64 has no NaN"):
        ogive.quantile(column, 0.5, method="lower")
    options = {"method": "inverted_cdf", "weights": [1, None, 1, 5], "nan_policy": "omit"}
    assert ogive.quantile(column, 0.3, **options) == 3
    assert np.isnat(ogive.quantile(np.array([1, "NaT"], "m8[s]"), 0.5))
    frame = pd.DataFrame({"a": [1, 2, 6], "b": [4, np.nan, 5]})
    assert ogive.quantile(frame, 0.5, axis=0, nan_policy="omit").tolist() == [2, 4.5]
    for nothing in ([], [np.nan], np.full(100_000, np.nan)):
        with pytest.warns(RuntimeWarning, match="All-NaN"):
            assert np.isnan(ogive.quantile(nothing, [0.5], nan_policy="omit")).all()


def test_empty_results():
    assert ogive.quantile(np.empty((0, 3), int), Q, axis=1).shape == (len(Q), 0)
    assert ogive.quantile(np.zeros(100_000), []).shape == (0,)


def test_a_memory_map_is_neither_changed_nor_copied(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(7).random((6000, 6000), "f4"))
    values = np.load(tmp_path / "a.npy", mmap_mode="r")
    for view, q, axis in [
        (values, Q, None),
        (values.T[::-1], np.linspace(0, 1, 999), None),
        (values, 0.5, 0),
    ]:
        job = functools.partial(ogive.quantile, view, q, axis, overwrite_input=True, threads=1)
        assert peak_bytes(job) < values.nbytes / 4


def test_out():
    values, out = np.arange(6).reshape(2, 3), np.zeros((3, 2), "f4")[:, 0]
    assert ogive.quantile(values, 0.5, 0, out) is out
    assert out.tolist() == [1.5, 2.5, 3.5]
    with pytest.raises(OverflowError, match="too narrow"):
        ogive.quantile([300], 0.5, out=np.zeros((), "u1"), method="lower")
    with pytest.raises(ValueError, match="overlaps a"):
        ogive.quantile(values, 0.5, 0, values[0], method="lower")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"q": 1.5}, ValueError, "between 0 and 1, not 1.5"),
        ({"q": [0.5, np.nan]}, ValueError, "between 0 and 1"),
        ({"q": "half"}, TypeError, "real numbers"),
        ({"a": []}, IndexError, "no values"),
        ({"a": [1j]}, TypeError, "real numbers"),
        ({"method": "median"}, ValueError, "not a valid method"),
        ({"weights": [1, 1]}, ValueError, '"inverted_cdf" or "averaged_inverted_cdf"'),
        ({"weights": [1], "method": "inverted_cdf"}, TypeError, "axis must be given"),
        ({"weights": [1], "method": "inverted_cdf", "axis": 0}, ValueError, "same shape"),
        ({"axis": 1}, np.exceptions.AxisError, "out of bounds"),
        ({"axis": (0, -1)}, ValueError, "repeated"),
        ({"axis": 0.5}, TypeError, "axis"),
        ({"nan_policy": "skip"}, ValueError, "nan_policy"),
        ({"out": np.zeros(2)}, ValueError, "shape"),
        ({"out": np.zeros((), int)}, TypeError, "cannot hold"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        ogive.quantile(**{"a": [1, 2], "q": 0.5, **arguments})


@pytest.mark.parametrize("way", WAYS)
def test_a_nan_whose_bits_are_next_to_infinitys_is_left_out(way):
    values = np.array([1.0, 2.0, 3.0, np.inf, np.inf])
    values.view("u8")[-1] += 1
    found = by_way_of(way, values, [0, 0.5, 1], method="lower", nan_policy="omit")
    assert found.tolist() == [1, 2, np.inf]


def test_a_missing_axis_or_value_is_ogives_error_and_numpys():
    with pytest.raises(np.exceptions.AxisError, match="axis 2 is out of bounds") as bad_axis:
        ogive.quantile([1, 2], 0.5, axis=2)
    with pytest.raises(IndexError, match="no values") as empty:
        ogive.quantile([], 0.5)
    assert isinstance(bad_axis.value, ogive.OgiveError)
    assert isinstance(empty.value, ogive.OgiveError)
