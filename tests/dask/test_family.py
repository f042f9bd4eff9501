"""NumPy's other names, and the statistics by bin or group, on Dask collections."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import ogive
from tests.helpers.family import family_calls


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


def as_series(array):
    return dd.from_pandas(pd.Series(array), 3) if array.ndim == 1 else da.from_array(array, 2)


@pytest.mark.parametrize("wrap", [lambda array: da.from_array(array, 17), as_series])
def test_the_results_are_those_of_arrays(wrap):
    expected = dict(family_calls(np.asarray))
    for label, found in family_calls(wrap):
        is_lazy = label.startswith(("digitize", "bisection")) or label.endswith("binnumber")
        assert dask.is_dask_collection(found) == (is_lazy or label == "searchsorted"), label
        assert_array_equal(np.asarray(found), expected[label], label, strict=True)


def test_bad_codes_are_refused():
    with pytest.raises(ValueError, match="negative"):
        ogive.bincount(da.arange(-1, 9, chunks=3))
    with pytest.raises(TypeError, match="integers"):
        ogive.bincount(da.ones(4))


@pytest.mark.parametrize("wrap", [np.asarray, lambda array: da.from_array(array, 2)])
@pytest.mark.parametrize("statistic", ["sum", "mean", "max"])
def test_the_values_of_a_binned_statistic_are_read_as_in_memory(wrap, statistic):
    x = wrap(np.arange(4.0))
    times = np.array([0, "NaT", 1, 2], "m8[s]")
    for refused in (times, times + np.datetime64("2020-01-01"), np.array(list("1234"))):
        with pytest.raises(TypeError, match="values must hold numbers"):
            ogive.binned_statistic(x, da.from_array(refused, 2), statistic, 2)
    masked = da.ma.masked_equal(da.from_array(np.array([1, -999, 0, 0]), 2), -999)
    assert_array_equal(ogive.binned_statistic(x, masked, statistic, 2).statistic, [np.nan, 0])


def test_an_array_that_is_gathered_keeps_its_mask():
    masked = da.ma.masked_equal(da.from_array(np.array([1, 999, 0, 0]), 2), 999)
    plain = np.arange(4)
    assert ogive.histogram2d(masked, plain, 1, [(0, 1000), (0, 4)])[0] == 3
    with pytest.raises(ValueError, match="weights has a missing value"):
        ogive.histogram(plain, 2, weights=masked)
    with pytest.raises(ValueError, match="groups has missing values"):
        ogive.grouped_quantile(plain, masked, 0.5)
