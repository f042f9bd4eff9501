import bisect
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ogive
from tests.helpers.oracles import DTYPES, TIMES, around, exact_list, layouts, peak_bytes, values_of

NUMBERS = [name for name in DTYPES if name not in TIMES]


def test_the_defaults_are_tensorflows():
    buckets = ogive.bucketize([[-5, 10000], [150, 10], [5, 100]], [0, 10, 100])
    assert (buckets.tolist(), buckets.dtype) == ([[0, 3], [3, 2], [1, 3]], np.int32)


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data(), side=st.sampled_from(["left", "right"]))
def test_any_two_dtypes_compare_exactly(name, data, side):
    drawn = data.draw(values_of(name if name in TIMES else data.draw(st.sampled_from(NUMBERS))))
    known = drawn[[x == x for x in exact_list(drawn)]]
    boundaries = known[np.argsort(np.array(exact_list(known), object))]
    values = np.concatenate([data.draw(values_of(name)), around(boundaries, name)])
    limits, search = exact_list(boundaries), getattr(bisect, f"bisect_{side}")
    expected = [search(limits, x) if x == x else len(limits) for x in exact_list(values)]
    assert ogive.bucketize(values, boundaries, side=side).tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i2"])
@pytest.mark.parametrize("shape", [(7,), (0, 3), (5, 3, 4), (3, 700, 601)])
def test_shapes_layouts_and_result_types(isa, shape, dtype):
    rng = np.random.default_rng(0)
    values, boundaries = rng.normal(size=shape).astype("f4"), np.sort(rng.normal(size=127))
    expected = np.searchsorted(boundaries, values, "right")
    for view, out in zip(layouts(values), layouts(np.zeros(shape, dtype)), strict=True):
        found = ogive.bucketize(view, boundaries, dtype=dtype, threads=2)
        assert found.dtype == dtype
        assert np.array_equal(found, expected)
        assert ogive.bucketize(values, boundaries, out=out) is out
        assert np.array_equal(out, expected)
        out[...] = 0


def test_many_skewed_boundaries():
    values = np.random.default_rng(1).lognormal(0, 3, 300_000)
    boundaries = np.sort(values[:100_000])
    for side in ("left", "right"):
        found = ogive.bucketize(values, boundaries, side=side)
        assert np.array_equal(found, np.searchsorted(boundaries, values, side))


def test_a_scalar_gives_a_scalar():
    assert repr(ogive.bucketize(5, [1, 5, 9])) == "np.int32(2)"
    assert ogive.bucketize(5, [1, 5, 9], out=np.zeros((), "u1")) == 2
    assert ogive.bucketize([5, np.nan], []).tolist() == [0, 0]


@pytest.mark.parametrize(
    "values",
    [
        [7, None, 1],
        np.ma.array([7, 0, 1], mask=[0, 1, 0]),
        pa.chunked_array([[7], [None, 1]]),
        pd.DataFrame({"a": [7], "b": [np.nan], "c": [1]}),
        [Fraction(7), None, 1],
        np.array([7, np.nan, 1], np.longdouble),
    ],
)
def test_missing_values_sort_last(values):
    assert ogive.bucketize(values, [2, 8, np.inf], dtype="u1").ravel().tolist() == [1, 3, 0]


def test_times_in_different_units():
    values = np.array(["2020-01-01", "NaT", "2020-01-02"], "M8[D]")
    boundaries = np.array(["2020-01-01T00:00:00", "2020-01-01T00:00:01", "2999"], "M8[s]")
    assert ogive.bucketize(values, boundaries).tolist() == [1, 3, 2]


def test_the_input_is_not_converted_whole():
    values, out = np.zeros(16 << 20, "f2"), np.empty(16 << 20, "u1")
    assert peak_bytes(lambda: ogive.bucketize(values, [1], out=out, threads=1)) < values.nbytes / 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"boundaries": [2, 1]}, ValueError, "boundaries must increase"),
        ({"boundaries": [1, np.nan]}, ValueError, "NaN"),
        ({"boundaries": [[1]]}, ValueError, "1d"),
        ({"boundaries": ["a"]}, TypeError, "real numbers"),
        ({"boundaries": np.array([1], "m8[s]")}, TypeError, "cannot be compared"),
        ({"x": ["a", "b"]}, TypeError, "real numbers"),
        ({"side": "up"}, ValueError, "side"),
        ({"dtype": float}, TypeError, "integer"),
        ({"dtype": "int64"}, TypeError, "needs int64"),
        ({"boundaries": np.arange(256)}, ValueError, "too narrow"),
        ({"boundaries": np.arange(128), "dtype": "i1", "out": None}, ValueError, "too narrow"),
        ({"out": np.zeros(3, "u1")}, ValueError, "shape"),
        ({"out": np.zeros(2)}, TypeError, "integer"),
        ({"out": [0, 0]}, TypeError, "array or a tensor"),
        ({"out": np.broadcast_to(np.zeros(1, "u1"), 2)}, ValueError, "read-only"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, error, message):
    out = np.full(2, 9, "u1")
    with pytest.raises(error, match=message):
        ogive.bucketize(**{"x": [0, 3], "boundaries": [1], "out": out, **arguments})
    assert out.tolist() == [9, 9]


def test_out_may_lie_between_the_values_but_not_on_them():
    memory = np.arange(8)
    for x, boundaries in [(memory[::-2], [3]), (pa.array(memory)[:4], [3]), ([0] * 4, memory)]:
        with pytest.raises(ValueError, match="overlaps"):
            ogive.bucketize(x, boundaries, out=memory[1::2])
    ogive.bucketize(memory[::2], [3], out=memory[1::2])
    assert memory.tolist() == [0, 0, 2, 0, 4, 1, 6, 1]
