import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogive import Histogram
from tests.helpers.oracles import (
    FLOATS,
    INTEGERS,
    around,
    count_exactly,
    exact_list,
    special_values,
    values_of,
)


@pytest.mark.parametrize("name", [*INTEGERS, *FLOATS])
@given(edges=values_of("f8") | values_of("i8"), clamp=st.booleans())
def test_every_value_is_in_its_bin_or_in_the_flow(isa, name, edges, clamp):
    edges = np.sort(edges[edges == edges])
    if edges.size < 2:
        return
    values = np.concatenate([around(edges, name), special_values(name)])
    histogram = Histogram(edges, clamp=clamp).update(values)
    expected, limits = count_exactly(values, edges), edges.tolist()
    under = sum(x < limits[0] for x in exact_list(values))
    over = sum(x > limits[-1] for x in exact_list(values))
    if clamp:
        expected[0] += under
        expected[-1] += over
        under = over = 0
    assert histogram.to_numpy()[0].tolist() == expected
    assert (histogram.underflow, histogram.overflow) == (under, over)


def test_quantiles_are_in_the_right_bin():
    values = np.random.default_rng(0).lognormal(size=999)
    histogram = Histogram([0.5, 0.6, 1, 4]).update(values)
    q = np.linspace(0, 1, 200)
    bins = np.searchsorted(histogram.edges, np.quantile(values, q, method="inverted_cdf"), "right")
    limits = np.concatenate([[values.min()], histogram.edges, [values.max()]])
    found = histogram.quantile(q)
    assert ((limits[bins] <= found) & (found <= limits[bins + 1])).all()
    assert 0.5 <= Histogram(10, (0, 10)).update([0.5, 9.5]).quantile(0.5) < 1
    np.testing.assert_allclose(histogram.cdf(found), q, atol=1e-12)


def test_a_value_with_a_count():
    histogram = Histogram(2, (0, 2)).update(0.5, 2**60 + 1).update(2, 3)
    assert histogram.to_numpy()[0].tolist() == [2**60 + 1, 3]
    assert histogram.update(1, 0.5).to_numpy()[0].tolist() == [2.0**60, 3.5]


def test_variances():
    values, weights = [0.5, 0.5, 1.5, np.inf], [2, 3, 0.5, 4]
    kept = Histogram(2, (0, 2), clamp=True, variances=True).update(values, weights).update(0.5)
    assert kept.variances().tolist() == [14, 16.25]
    assert Histogram(2, (0, 2)).update(values).variances().tolist() == [2, 1]
    assert Histogram(2, (0, 2)).update(values, weights).variances() is None
    repeats = Histogram(1, (0, 2), variances=True).update(np.ones(9000, "u1"))
    assert repeats.variances().tolist() == [9000]


def test_from_counts():
    histogram = Histogram.from_counts([0, 3, 0, 1, 0], [0, 1, 2, 3, 4, 5])
    assert (histogram.count, histogram.total_weight, histogram.min, histogram.max) == (4, 4, 1, 4)
    assert histogram.quantile([0.375, 0.875]).tolist() == [1.5, 3.5]
    assert histogram.update(0.5).to_numpy()[0].tolist() == [1, 3, 0, 1, 0]
    assert Histogram.from_counts([0.25, 0.125], [0, 1, 2]).total_weight == 0.375
    assert Histogram.from_counts([0], [0, 1]).count == 0


def test_times():
    start, stop = np.datetime64("2020-01-01"), np.datetime64("2020-01-05")
    moments = np.array(["2020-01-02T23:59:59", "2020-01-03", "2020-01-05T00:00:01"], "M8[s]")
    histogram = Histogram(2, (start, stop)).update(moments)
    assert (histogram.to_numpy()[0].tolist(), histogram.overflow) == ([1, 1], 1)
    with pytest.raises(TypeError, match="edges of dtype datetime64"):
        Histogram(2, (start, stop)).update(np.inf)


def test_what_it_returns_is_not_its_state():
    edges = np.array([0.0, 1.0])
    histogram = Histogram(edges).update(0.5)
    edges[:] = histogram.edges[:] = histogram.to_numpy()[0][:] = 9
    assert [part.tolist() for part in histogram.to_numpy()] == [[1], [0, 1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Histogram(3), "needs a range"),
        (lambda: Histogram([0, 1], (0, 1)), "range goes with"),
        (lambda: Histogram([0]), "at least two edges"),
        (lambda: Histogram.from_counts([1], [0, 1, 2]), "counts must have one entry"),
        (lambda: Histogram.from_counts([-1], [0, 1]), "counts must be finite and not negative"),
        (lambda: Histogram.from_counts([1], [0, np.inf]), "edges must be finite"),
        (lambda: Histogram(2, (0, 1)) + Histogram(2, (0, 2)), "different edges"),
        (lambda: Histogram([0, 2**53 + 1]) + Histogram([0, 2.0**53]), "different edges"),
        (lambda: Histogram([0, 1]) + Histogram([0, 1], clamp=True), "clamp"),
        (lambda: Histogram([0, 1]) + Histogram([0, 1], variances=True), "variances"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
