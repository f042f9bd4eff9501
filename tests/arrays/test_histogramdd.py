from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ogive
from tests.helpers.oracles import layouts, peak_bytes

BINS = st.one_of(st.integers(1, 6), st.sampled_from([[0, 1, 1, 7.5], [-np.inf, 3, np.inf]]))
BOUNDS = st.sampled_from([None, (0, 10), (0.1, 7.3), (4, 4), np.float32([0.1, 9])])


def assert_same(found, expected):
    for ours, numpys in zip([found[0], *found[1]], [expected[0], *expected[1]], strict=True):
        assert_array_equal(ours, numpys, strict=True)


@given(
    plans=st.lists(
        st.tuples(st.sampled_from(["f4", "f8", "i1", "i8", "u4", "?"]), BINS, BOUNDS),
        min_size=1,
        max_size=4,
    ),
    size=st.sampled_from([0, 1, 5, 300]),
    weighted=st.booleans(),
)
def test_counts_edges_and_dtypes_are_numpys(plans, size, weighted):
    rng = np.random.default_rng(size)
    dtypes, bins, bounds = zip(*plans, strict=True)
    columns = [(rng.integers(0, 110, size) / 10).astype(dtype) for dtype in dtypes]
    weights = rng.integers(-5, 9, size) if weighted else None
    expected = np.histogramdd(columns, bins, bounds, weights=weights)
    for sample in (columns, *layouts(np.array(columns).T)):
        assert_same(ogive.histogramdd(sample, bins, bounds, weights=weights), expected)


@pytest.mark.parametrize(
    "bins", [5, (3, 4), [0, 0.2, 0.7], (2, [0, 1]), np.array([[0, 1], [0, 2]])]
)
def test_two_columns(isa, bins):
    x, y, weights = np.random.default_rng(0).random((3, 600_000), "f4")
    hist, *edges = ogive.histogram2d(x, y, bins)
    expected, *numpy_edges = np.histogram2d(x, y, bins)
    assert_same((hist, edges), (expected, numpy_edges))
    options = {"density": True, "weights": weights}
    one, three = (ogive.histogram2d(x, y, bins, **options, threads=n)[0] for n in (1, 3))
    assert one.tobytes() == three.tobytes()
    assert_allclose(one, np.histogram2d(x, y, bins, **options)[0], 1e-10)


def test_equal_edges_may_repeat_as_numpys_do():
    sample = np.float32([[5e7, 1], [5e7, 2]])
    assert_same(ogive.histogramdd(sample), np.histogramdd(sample))


def test_columns_keep_their_own_types():
    large = 2**60 + np.arange(3)
    assert ogive.histogram2d(large, [0.5] * 3, [large, 1])[0].tolist() == [[1], [2]]
    assert ogive.histogram2d(large * 3 + 1, [0.5] * 3, 1)[0].tolist() == [[3]]
    frame = pd.DataFrame(
        {"day": pd.to_datetime(["2020-01-01", None, "2020-01-03"]), "n": [1, 2, 3]}
    )
    hist, (days, _) = ogive.histogramdd(frame, 2, nan_policy="omit")
    assert (hist.tolist(), days.dtype.kind) == ([[1, 0], [0, 1]], "M")


def test_integer_weights_are_summed_before_they_are_rounded():
    weights = [2**62, 1, 2**62, -(2**62), -(2**62)]
    assert ogive.histogram2d([0] * 5, [0] * 5, 1, weights=weights)[0].tolist() == [[1]]


def test_many_dimensions_need_only_their_own_cells():
    bits = np.random.default_rng(1).integers(0, 2, (999, 18))
    sample = np.ma.array(bits * 1.0)
    sample[0, 3], sample[1, 17], sample[2, 0], sample[3, 9] = -1, 2, np.nan, np.ma.masked
    hist, _ = ogive.histogramdd(sample, 2, [(0, 1)] * 18)
    expected = np.bincount(bits[4:] @ 2 ** np.arange(18)[::-1], minlength=2**18)
    assert_array_equal(hist, expected.reshape((2,) * 18))


def test_objects_go_to_numpy():
    hist, _ = ogive.histogramdd([[Fraction(1, 3), Fraction(2, 3)]], [[0, 0.5, 1]])
    assert hist.tolist() == [1, 1]


def test_the_sample_is_not_copied():
    sample = np.zeros((8 << 20, 2), "f4")
    assert peak_bytes(lambda: ogive.histogramdd(sample, threads=1)) < sample.nbytes / 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"y": [1]}, ValueError, "x and y must have the same length"),
        ({"y": [[1], [2]]}, ValueError, "y must be 1d"),
        ({"y": [1, np.nan]}, ValueError, "y has NaN"),
        ({"y": ["a", "b"]}, TypeError, "real numbers"),
        ({"weights": [1]}, ValueError, "same length"),
        ({"weights": [1j, 1]}, TypeError, "real numbers"),
        ({"bins": [3]}, ValueError, "each of the 2 dimensions"),
        ({"bins": (1, 0)}, ValueError, r"bins\[1\] must be positive"),
        ({"bins": 2.5}, TypeError, "integer"),
        ({"bins": "auto"}, TypeError, "integer"),
        ({"bins": [0, np.nan, 1]}, ValueError, "NaN"),
        ({"bins": 2**14 + 1}, ValueError, "16,385 x 16,385 .* limit is 268,435,456"),
        ({"range": [(0, 1)]}, ValueError, "one entry per dimension"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        ogive.histogram2d(**{"x": [1, 2], "y": [1, 2], **arguments})
