"""`QuantileSketch.cuts`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ogive
from ogive import QuantileSketch
from tests.helpers.oracles import DTYPES, exact_list, true_rank_error, values_of


def sizes(values, max_bins, weights=None, epsilon=0.001):
    cuts = QuantileSketch(epsilon).update(values, weights).cuts(max_bins)
    return np.bincount(np.searchsorted(cuts, values, "right"), weights, cuts.size + 1).tolist()


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data(), max_bins=st.integers(1, 12))
def test_every_bin_is_used_and_none_is_empty(name, data, max_bins):
    values = np.concatenate([data.draw(values_of(name)), data.draw(values_of(name))])
    weight = st.sampled_from([1.0, 1.0, 3.0, 50.0, 1e-200, 1e200])
    weights = data.draw(st.lists(weight, min_size=values.size, max_size=values.size))
    cuts = QuantileSketch().update(values, weights).cuts(max_bins)
    known = [x == x for x in exact_list(values)]
    distinct = set(exact_list(values[known]))
    if distinct:
        codes = ogive.bucketize(values[known], cuts)
        assert set(codes) == set(range(min(len(distinct), max_bins))) == set(range(cuts.size + 1))


@pytest.mark.parametrize("bins", range(2, 41))
def test_distinct_values_are_shared_evenly(bins):
    for count in (7 * bins + 1, bins + 1, 2 * bins - 1, 1000):
        found = sizes(np.arange(float(count)), bins)
        assert (len(found), max(found) - min(found) <= 1) == (bins, True)


def test_heavy_values_get_a_bin_and_free_the_rest():
    values = np.concatenate([np.arange(90), [29.5] * 900, [200] * 100])
    assert sizes(values, 11) == [10, 10, 10, 900, 10, 10, 10, 10, 10, 10, 100]


def test_a_heavy_value_gives_way_when_there_is_no_room_around_it():
    assert sizes(np.repeat([1, 2, 3], [1, 50, 9]), 2) == [51, 9]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_a_heavy_value_is_alone_in_a_sketch_that_is_not_exact(dtype):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=400_000) * 1e6).astype(dtype)
    values[::4], values[1::40] = 0, -777_777
    sketch = QuantileSketch(0.002)
    for batch in np.split(values, 20):
        sketch.update(batch)
    codes = np.searchsorted(sketch.cuts(50), values, "right")
    heavy = [codes[0], codes[1]]
    assert sketch.rank_error > 0
    assert [set(values[codes == code]) for code in heavy] == [{0}, {-777_777}]
    others = np.delete(np.bincount(codes), heavy)
    assert others.size == 48
    assert abs(others / others.mean() - 1).max() < 0.2


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**900])
def test_no_scale_of_values_or_weights_is_special(scale):
    rng = np.random.default_rng(1)
    values, weights = rng.lognormal(size=2000).round(1), rng.integers(1, 9, 2000) * 1.0
    cuts = QuantileSketch().update(values, weights).cuts(20)
    assert (QuantileSketch().update(values * scale, weights * scale).cuts(20) == cuts * scale).all()


def test_dtypes_and_bad_arguments():
    large = 2**60 + np.arange(3)
    assert QuantileSketch().update(large).cuts(9).tolist() == large[1:].tolist()
    assert QuantileSketch().update(large.view("M8[ns]")).cuts(9).dtype == "M8[ns]"
    assert QuantileSketch().cuts(9).size == QuantileSketch().update(large).cuts(1).size == 0
    with pytest.raises(ValueError, match="max_bins must be positive"):
        QuantileSketch().cuts(0)
    with pytest.raises(TypeError, match="max_bins"):
        QuantileSketch().cuts(2.5)


@pytest.mark.slow
@pytest.mark.parametrize("zeros", [0.5, 0.7, 0.95, 0.99])
@pytest.mark.parametrize("batches", [1, 30, 600])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_bins_that_a_dominant_value_frees_are_all_used(zeros, batches, weighted):
    rng = np.random.default_rng(2)
    values = rng.lognormal(size=1_200_000) * (rng.random(1_200_000) > zeros)
    weights, sketch = (
        rng.random(values.size) if weighted else np.ones(values.size),
        QuantileSketch(),
    )
    for batch, masses in zip(np.split(values, batches), np.split(weights, batches), strict=True):
        sketch.update(batch, masses if weighted else None)
    first, *others = np.bincount(np.searchsorted(sketch.cuts(250), values, "right"), weights)
    assert first == pytest.approx(weights[values == 0].sum())
    assert len(others) == 249
    assert abs(others / np.mean(others) - 1).max() < 0.35
    assert true_rank_error(sketch, values, weights) <= sketch.rank_error + 1e-9 <= 0.001


def test_one_very_heavy_row_costs_the_others_nothing():
    assert QuantileSketch().update(np.arange(101), [1e20] + [1] * 100).cuts(5).tolist() == [
        1,
        26,
        51,
        76,
    ]
    assert len(sizes(np.arange(100_000.0), 250, np.append(1e9, np.ones(99_999)))) == 250


def test_ties_fall_the_same_way_for_any_equal_weights():
    for weight in (1, 0.1, 0.3):
        assert QuantileSketch().update(np.arange(10), weight).cuts(4).tolist() == [3, 5, 8]
