"""The shared table of cases on the CPU, against oracles. A device must then match the CPU."""

import bisect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ogive
from tests.helpers.cases import CASES, REFUSED, call
from tests.helpers.oracles import count_exactly, dtype_of, exact_list

pytestmark = pytest.mark.filterwarnings("ignore:Converting input from bool")


def as_array(data):
    return data.array.astype(dtype_of(data.name))


def of(function):
    cases = [case for case in CASES if case.function == function]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.label)


def rows_of(case):
    """The values and the weights, or ones, with a row for each slice."""
    values, axis = case.values.array, case.options.get("axis")
    axes = list(range(values.ndim)) if axis is None else list(np.array(axis, int, ndmin=1))
    last = range(-len(axes), 0)
    weights = (
        case.options["weights"].array if "weights" in case.options else np.ones_like(values, int)
    )
    weights = np.moveaxis(weights, axes, last) if weights.shape == values.shape else weights
    values = np.moveaxis(values, axes, last)
    weights = np.broadcast_to(weights, values.shape)
    return [(values[i], weights[i]) for i in np.ndindex(values.shape[: values.ndim - len(axes)])]


@of("histogram")
def test_histograms(case):
    found, edges = call(ogive, case, as_array)
    sums = [count_exactly(row, edges, exact_list(masses)) for row, masses in rows_of(case)]
    if case.options.get("density"):
        shares = np.divide(sums, np.max(sums))
        assert_allclose(found, (shares / shares.sum() / np.diff(edges))[0], rtol=1e-12)
    elif found.dtype.kind == "f":
        assert_allclose(found.ravel(), np.ravel(sums).astype(found.dtype), rtol=1e-14)
    else:
        assert found.reshape(len(sums), -1).tolist() == sums


@of("bucketize")
def test_buckets(case):
    limits = exact_list(case.options["boundaries"])
    search = getattr(bisect, "bisect_" + case.options.get("side", "right"))
    expected = [search(limits, x) if x == x else len(limits) for x in exact_list(case.values.array)]
    assert exact_list(call(ogive, case, as_array)) == expected


@of("quantile")
def test_quantiles(case):
    q, method, expected = case.options["q"], case.options.get("method", "linear"), []
    for row, masses in rows_of(case):
        row = row.astype("f4") if row.dtype == "f2" else row
        kept = row == row if case.options.get("nan_policy") else np.ones(row.shape, bool)
        repeated = np.repeat(row[kept], masses[kept].astype(int))
        expected.append(np.quantile(repeated, q, method=method))
    assert_array_equal(np.ravel(call(ogive, case, as_array)), np.stack(expected, -1).ravel())


@pytest.mark.parametrize(("case", "error", "message"), REFUSED, ids=[c.label for c, *_ in REFUSED])
def test_refusals(case, error, message):
    with pytest.raises(error, match=message):
        call(ogive, case, as_array)
