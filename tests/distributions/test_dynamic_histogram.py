import math
import sys
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ogive
from ogive import DynamicHistogram
from tests.helpers.oracles import DTYPES, FLOATS, TIMES, count_exactly, exact_list, values_of


def least_width(low, high, bins, floats):
    width = Fraction(math.ulp(max(-low, high)) if floats else 1)
    while Fraction(high) // width - Fraction(low) // width >= bins:
        width *= 2
    return width


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data(), bins=st.sampled_from([2, 3, 10, 256]))
def test_the_grid_is_the_finest_that_fits_whatever_the_order(isa, name, data, bins):
    batches = data.draw(st.lists(values_of(name), min_size=1, max_size=3))
    values = np.concatenate(batches)
    whole, merged = DynamicHistogram(bins).update(values), DynamicHistogram(bins)
    for batch in reversed(batches):
        merged += DynamicHistogram(bins).update(batch[1:]).update(batch[:1])
    assert whole.to_bytes() == merged.to_bytes()
    finite = [x for x in exact_list(values) if math.isfinite(x)]
    counts, edges = whole.to_numpy()
    assert counts.tolist() == count_exactly(values, edges)
    assert counts.sum() == len(finite) and counts.size <= bins
    if len(set(finite)) > 1:
        width = least_width(min(finite), max(finite), bins, name in FLOATS)
        cells = range(Fraction(min(finite)) // width, Fraction(max(finite)) // width + 2)
        top = sys.float_info.max if name in FLOATS else 2**64 - 1 if name == "u8" else 2**63 - 1
        bottom = -top if name in FLOATS or name in TIMES else -(2**63)
        assert exact_list(edges) == [min(max(cell * width, bottom), top) for cell in cells]


def test_constant_data_is_one_bin_and_fixes_no_width():
    histogram = DynamicHistogram(8).update([0.0, -0.0])
    assert [part.tolist() for part in histogram.to_numpy()] == [[2], [0, 5e-324]]
    assert histogram.update(2.0**-40).edges[1] == 2.0**-42


@pytest.mark.parametrize("whole", [[1, 2, 2, 3], [5], [-4000, 7, 9000]])
def test_integers_then_floats_equal_floats_throughout(whole):
    floats = DynamicHistogram(64).update([*whole, 2.25])
    assert DynamicHistogram(64).update(whole).update(2.25).to_bytes() == floats.to_bytes()
    assert DynamicHistogram(64).update(2.25).update(whole).to_bytes() == floats.to_bytes()


def test_time_units_convert_exactly_or_are_refused():
    seconds, finer = np.array([0, 900], "m8[s]"), np.array([1500], "m8[ms]")
    expected = DynamicHistogram(1024).update(np.concatenate([seconds, finer])).to_bytes()
    assert DynamicHistogram(1024).update(seconds).update(finer).to_bytes() == expected
    assert DynamicHistogram(8).update(finer).update(seconds).count == 3
    coarse = DynamicHistogram(8).update(seconds)
    with pytest.raises(TypeError, match="one unit"):
        coarse.update(finer)
    assert coarse.count == 2


def test_integers_in_bins_of_one_are_exact():
    values = 2**62 + np.random.default_rng(0).integers(0, 500, 999)
    q = np.linspace(0, 1, 77)
    expected = np.sort(values)[np.maximum(np.ceil(q * 999).astype(int) - 1, 0)]
    assert (DynamicHistogram().update(values).quantile(q) == expected).all()


def test_floats_in_bins_of_one_float_are_exact():
    histogram = DynamicHistogram().update([0.3] * 9 + [0.1 + 0.2])
    assert histogram.quantile([0.5, 0.9, 0.91]).tolist() == [0.3, 0.3, 0.1 + 0.2]
    assert histogram.cdf(0.3) == 0.9


def test_weights_and_their_squares_survive_growth():
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=900) * np.arange(900), rng.random(900)
    histogram = DynamicHistogram(32, variances=True)
    for part in np.split(np.arange(900), 30):
        histogram.update(values[part], weights[part])
    counts, edges = histogram.to_numpy()
    np.testing.assert_allclose(counts, count_exactly(values, edges, weights))
    np.testing.assert_allclose(histogram.variances(), count_exactly(values, edges, weights**2))


@pytest.mark.parametrize("name", DTYPES)
@given(data=st.data(), bins=st.integers(1, 40))
def test_finalize_spans_the_extremes_and_keeps_the_total(name, data, bins):
    values = data.draw(values_of(name))
    source = DynamicHistogram(16, variances=True).update(values)
    final = ogive.from_bytes(source.finalize(bins).to_bytes())
    counts, edges = final.to_numpy()
    finite = [x for x in exact_list(values) if math.isfinite(x)]
    assert counts.dtype == np.int64 and counts.size == bins and counts.sum() == len(finite)
    assert final.underflow + final.overflow + len(finite) == final.count == source.count
    if finite:
        assert exact_list(edges[[0, -1]]) == [min(finite), max(finite)]
        assert (
            counts >= count_exactly(np.array(sorted({min(finite), max(finite)}), object), edges)
        ).all()


def test_finalize_shares_by_overlap():
    rng = np.random.default_rng(2)
    values, weights = rng.normal(size=500), 10 ** rng.uniform(-9, 9, 500)
    source = DynamicHistogram(50).update(values, weights)
    counts, edges = source.to_numpy()
    cells = list(zip(pairwise(edges.clip(values.min(), values.max())), counts, strict=True))
    found, final_edges = source.finalize(23).to_numpy()
    expected = [
        sum(count * max(min(b, stop) - max(a, start), 0) / (b - a) for (a, b), count in cells)
        for start, stop in pairwise(final_edges)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_finalize_is_exact_for_integers_in_bins_of_one():
    values = np.random.default_rng(3).integers(-50, 50, 999)
    counts, edges = DynamicHistogram().update(values).finalize(7).to_numpy()
    assert (counts == np.histogram(values, edges)[0]).all()


@pytest.mark.parametrize("batches", [1, 64, 4096])
def test_four_times_the_bins_meets_caffe2s_accuracy(batches):
    values = np.random.default_rng(4).normal(size=65_536).astype("f4")
    histogram = DynamicHistogram(4 * 64)
    for batch in np.split(values, batches):
        histogram.update(batch)
    counts, edges = histogram.finalize(64).to_numpy()
    assert ((counts - np.histogram(values, edges)[0]) ** 2).sum() / values.size < 0.3


def test_bad_input():
    with pytest.raises(ValueError, match="bins must be at least 2"):
        DynamicHistogram(1)
    with pytest.raises(ValueError, match="bins=8"):
        DynamicHistogram(4).merge(DynamicHistogram(8))
    with pytest.raises(ValueError, match="bins must be positive"):
        DynamicHistogram().finalize(0)
