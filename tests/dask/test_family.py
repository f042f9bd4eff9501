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
