import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ogive
from tests.helpers.oracles import peak_bytes

NAMES = ["auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges"]
pytestmark = pytest.mark.filterwarnings("ignore:The number of bins estimated")


def assert_as_numpy(values, name, bounds=None):
    expected = np.histogram(values, name, bounds)
    for found, wanted in zip(ogive.histogram(values, name, bounds), expected, strict=True):
        assert_array_equal(found, wanted, strict=True)
    assert_array_equal(ogive.histogram_bin_edges(values, name, bounds), expected[1], strict=True)


@pytest.mark.parametrize("name", NAMES)
@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([0, 1, 2, 3, 8, 27, 64, 100, 1000]),
    dtype=st.sampled_from(["f4", "f8", "i2", "i8", "u1"]),
    bounds=st.sampled_from([None, (2, 30), (0.1, 90.7), (5, 5), np.float32([-4, 9.3])]),
)
def test_edges_and_counts_are_numpys(name, seed, size, dtype, bounds):
    assert_as_numpy(np.random.default_rng(seed).gamma(2, 9, size).astype(dtype), name, bounds)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("size", [16, 64, 125, 1000, 1024])
def test_widths_that_divide_the_range_exactly(name, size):
    for values in (np.arange(size), np.linspace(0, 1, size), np.linspace(-3, 7.7, size)):
        assert_as_numpy(values, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_long_inputs(name):
    values = np.random.default_rng(0).gamma(2, 9, 70_000 if name == "stone" else 1_300_000)
    assert_as_numpy(values.astype("f4"), name)
    assert_as_numpy(values.astype("i4"), name, (5, 40))
    assert_as_numpy(values.astype("u1"), name, (5, 40))


@pytest.mark.parametrize("name", NAMES)
def test_scale_offset_and_omitted_values_do_not_change_the_count(name):
    values = np.random.default_rng(1).normal(0, 1000, 999).round()
    expected = np.histogram_bin_edges(values, name).size
    for moved in (
        values * 2.0**1012,
        values * 2.0**-1000,
        (values * 2.0**116).astype("f4"),
        (values.astype("i8") * 1000 + 2**60),
        (values.astype("i8") * 1000 + 2**60).view("M8[ns]"),
        np.append(values, [np.nan, np.inf]),
        np.ma.array(np.append(values, 1e9), mask=np.arange(1000) == 999),
    ):
        counts, edges = ogive.histogram(moved, name, nan_policy="omit")
        assert (edges.size, counts.sum()) == (expected, values.size)


def test_stone_warns_the_caller_when_it_reaches_its_limit():
    with warnings.catch_warnings(record=True, action="always") as caught:
        ogive.histogram(np.tile([0.0, 1.0], 50), "stone")
    assert [(each.category, each.filename) for each in caught] == [(RuntimeWarning, __file__)]


@pytest.mark.parametrize("name", ["auto", "doane"])
def test_the_input_is_not_copied(name):
    values = np.random.default_rng(2).random(16 << 20, "f4")
    assert (
        peak_bytes(lambda: ogive.histogram(values, name, (0.1, 1), threads=1)) < values.nbytes / 4
    )
