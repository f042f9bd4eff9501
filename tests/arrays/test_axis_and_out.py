"""`histogram`'s `axis` and `out`."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ogive
from tests.helpers.oracles import DTYPES, count_exactly, exact_list, layouts, peak_bytes, values_of


def slice_by_slice(values, edges, axis, weights=None, density=False):
    axes = np.atleast_1d(axis).astype(int)
    weights = np.ones(values.shape, int) if weights is None else weights
    values, weights = (np.moveaxis(x, axes, range(-axes.size, 0)) for x in (values, weights))
    kept = values.shape[: values.ndim - axes.size]
    rows = [
        np.histogram(values[index], edges, density=density, weights=weights[index])[0]
        for index in np.ndindex(kept)
    ]
    return np.reshape(rows, (*kept, len(edges) - 1))


@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), (2, 1), (0, 1, 2), ()])
@pytest.mark.parametrize("bins", [7, "auto", [-1, 0, 0, 0.3, 2]])
def test_every_slice_is_numpys_in_every_layout(isa, axis, bins):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(6, 50, 4)).round(1), rng.integers(-9, 9, (6, 50, 4))
    edges = np.histogram_bin_edges(values, bins)
    expected = slice_by_slice(values, edges, axis), slice_by_slice(values, edges, axis, weights)
    for view, masses in zip(layouts(values), reversed(list(layouts(weights))), strict=True):
        counts, found = ogive.histogram(view, bins, axis=axis)
        assert_array_equal(found, edges, strict=True)
        assert_array_equal(counts, expected[0], strict=True)
        sums, _ = ogive.histogram(view, edges, weights=masses, axis=axis)
        assert_array_equal(sums, expected[1], strict=True)


@pytest.mark.filterwarnings("ignore:Converting input")
@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data())
def test_any_dtype_on_its_edges(name, data):
    drawn = data.draw(values_of(name))
    known = drawn[[x == x for x in exact_list(drawn)]]
    edges = known[np.argsort(np.array(exact_list(known), object))]
    values = np.resize(np.concatenate([drawn, data.draw(values_of(name))]), (3, 30))
    if edges.size > 1:
        counts, _ = ogive.histogram(values, edges, axis=1)
        assert counts.tolist() == [count_exactly(row, edges) for row in values]


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((700, 3001), 0), ((700, 3001), 1), ((3, 400_000), 1), ((9, 3, 200, 150), (0, 2, 3))],
)
def test_large_arrays_on_any_threads(shape, axis):
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=shape).astype("f4"), rng.random(shape)
    counts, edges = ogive.histogram(values, 64, (-2, 2), axis=axis)
    assert_array_equal(counts, slice_by_slice(values, edges, axis))
    one, three = (
        ogive.histogram(values, edges, weights=weights, axis=axis, threads=n)[0] for n in (1, 3)
    )
    assert one.tobytes() == three.tobytes()
    assert_allclose(one, slice_by_slice(values, edges, axis, weights), atol=1e-6)


def test_density_and_weights_along_the_axis():
    rng = np.random.default_rng(2)
    values, weights = rng.random((40, 3)), rng.random(40)
    found, edges = ogive.histogram(values, 4, density=True, weights=weights, axis=0)
    assert_allclose(found, slice_by_slice(values, edges, 0, np.tile(weights, (3, 1)).T, True))


def test_integer_weights_are_exact_or_raise():
    values, weights = np.zeros((2, 3)), np.array([[2**62, 2**62, -(2**62)], [1, 2, 2**62]])
    assert ogive.histogram(values, 1, weights=weights, axis=1)[0].tolist() == [[2**62], [2**62 + 3]]
    with pytest.raises(OverflowError):
        ogive.histogram(values, 1, weights=abs(weights), axis=1)


@pytest.mark.parametrize(
    "values",
    [
        pd.DataFrame({"a": [0, 1, 2], "b": pd.array([None, 2, 2], "Int8")}),
        np.ma.array([[0, 0], [1, 2], [2, 2]], mask=[[0, 1], [0, 0], [0, 0]]),
        [[Fraction(0), None], [1, 2], [2, 2]],
    ],
)
def test_columns_with_missing_values(values):
    assert ogive.histogram(values, [0, 1, 2], axis=0)[0].tolist() == [[1, 2], [0, 2]]


def test_empty_slices_and_no_slices():
    assert ogive.histogram(np.empty((2, 0)), 3, axis=1)[0].tolist() == [[0] * 3] * 2
    assert ogive.histogram(np.empty((2, 0)), 3, axis=0)[0].shape == (0, 3)


def test_the_input_is_not_copied():
    values = np.zeros((4000, 4000), "f2")
    assert peak_bytes(lambda: ogive.histogram(values, axis=0, threads=1)) < values.nbytes / 4


def test_the_limit_counts_the_bins_of_all_slices():
    values = np.broadcast_to(0.0, (2**20, 2**20))
    for bins in (257, np.arange(258)):
        with pytest.raises(ValueError, match=r"1,048,576 x 257 .* limit is 268,435,456"):
            ogive.histogram(values, bins, axis=1)


@pytest.mark.parametrize("dtype", ["i8", "u1", "f4", ">f8"])
def test_out_is_overwritten_even_if_strided(dtype):
    hist, edges = np.full((3, 4), 9, dtype), np.full(8, 9.0)
    out = hist.T[1:3], edges[::-2]
    found = ogive.histogram([[0, 1, 1], [3, 3, 3]], 3, axis=1, out=out)
    assert found[0] is out[0]
    assert found[1] is out[1]
    assert hist.tolist() == [[9, 1, 0, 9], [9, 2, 0, 9], [9, 0, 3, 9]]
    assert edges.tolist() == [9, 3, 9, 2, 9, 1, 9, 0]


def test_out_may_take_back_the_edges_and_keep_more_precision():
    hist, edges = np.zeros(1), np.array([0.0, 1.0])
    ogive.histogram([0, 1], edges, weights=np.float32([2**24, 1]), out=(hist, edges))
    assert (hist.tolist(), edges.tolist()) == ([2**24 + 1], [0, 1])


def test_a_bad_out_is_refused_with_nothing_written():
    values, weights = np.linspace(0, 0.1, 900), np.ones(900)
    hist, edges = np.full(3, 9.0), np.full(4, 9.0)
    frozen = np.zeros(4)
    frozen.flags.writeable = False
    for out, masses, error, message in [
        (hist, None, TypeError, "a pair"),
        ((hist, [0] * 4), None, TypeError, "array or a tensor"),
        ((hist[:2], edges), None, ValueError, r"out\[0\] has the shape \(2,\), and needs \(3,\)"),
        ((hist, edges[:3]), None, ValueError, "shape"),
        ((hist, frozen), None, ValueError, "read-only"),
        ((edges[1:], edges), None, ValueError, r"overlaps out\[1\]"),
        ((hist, values[:4]), None, ValueError, "overlaps the values"),
        ((weights[-3:], edges), weights, ValueError, "overlaps the weights"),
        (
            (np.lib.stride_tricks.as_strided(hist, strides=(0,)), edges),
            None,
            ValueError,
            "one place",
        ),
        ((hist, np.zeros(4, "f4")), None, TypeError, "would round"),
        ((np.zeros(3, "u1"), edges), None, OverflowError, "too narrow"),
        ((np.zeros(3, "f2"), edges), weights * 999, OverflowError, "too narrow"),
        ((np.zeros(3, "i8"), edges), weights, TypeError, "cannot hold"),
    ]:
        with pytest.raises(error, match=message):
            ogive.histogram(values, 3, weights=masses, out=out)
        assert [*hist, *edges] == [9] * 7
