"""Small inputs of the kinds that users report against other libraries."""

import ml_dtypes
import numpy as np
import pytest

import ogive
from ogive import DynamicHistogram, Histogram, LogHistogram, QuantileSketch

EVERY = [lambda: Histogram(10, (0, 1e6)), DynamicHistogram, LogHistogram, QuantileSketch]


def counts(*arguments, **options):
    return ogive.histogram(*arguments, **options)[0].tolist()


def test_infinities_have_ranks():
    sketch = QuantileSketch().update(np.concatenate([np.arange(900), [np.inf] * 100]))
    assert sketch.quantile([0.5, 0.95]).tolist() == [499, np.inf]


def test_nan_can_be_omitted():
    assert counts([1, np.nan, 2, 6], 2, nan_policy="omit") == [2, 1]


def test_a_nan_edge_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        ogive.histogram([1], [0, np.nan, 2, 3])
    with pytest.raises(ValueError, match="NaN"):
        Histogram([0, np.nan, 2, 3])


def test_large_integers_are_not_rounded():
    values = 1_700_000_000_000_000_000 + np.arange(0, 101, 10)
    median = 1_700_000_000_000_000_050
    assert QuantileSketch().update(values).quantile(0.5).item() == median
    assert ogive.describe(values).to_dict()["columns"][0]["quantiles"]["0.5"] == median


def test_half_precision_does_not_overflow():
    assert counts(np.float16([-40000, 8, 40000]), 4) == [1, 0, 1, 1]


def test_values_on_edges(isa):
    assert counts(np.arange(0, 2401, 49.0), 49, (0, 2401)) == [1] * 49
    assert counts([-0.7, 0.2, 1.1, 5.3], 3) == [3, 0, 1]


def test_batches_in_either_order():
    high, low = np.linspace(5, 6, 100), np.linspace(0, 1, 900)
    first, second = DynamicHistogram().update(high), DynamicHistogram().update(low)
    assert first.update(low).to_bytes() == second.update(high).to_bytes()
    assert first.to_numpy()[0].sum() == 1000


def test_dynamic_histograms_add():
    both = DynamicHistogram().update([0.5, 3]) + DynamicHistogram().update([-2, 0.5])
    assert both.to_numpy()[0].sum() == 4


def test_a_sketch_is_repeatable():
    values = np.random.default_rng(0).normal(size=20_000)
    assert QuantileSketch().update(values).to_bytes() == QuantileSketch().update(values).to_bytes()


def test_counters_do_not_saturate():
    assert counts(np.ones(2**24 + 1001, "f4"), 1) == [16_778_217]
    assert counts(np.ones(5000, ml_dtypes.bfloat16), 1) == [5000]
    assert counts([1, 1, 1], 1, weights=np.uint8([100] * 3)) == [300]


def test_a_sketch_merged_with_itself():
    sketch = QuantileSketch().update(np.arange(1000.0))
    for _ in range(24):
        sketch.merge(sketch)
    assert (sketch.total_weight, sketch.quantile(0.9)) == (1000 * 2**24, 899)


def test_a_narrow_first_batch_costs_no_memory():
    histogram = DynamicHistogram(128).update(np.linspace(0, 1e-6, 64))
    found, _ = histogram.update(np.linspace(0, 50, 64)).to_numpy()
    assert found.sum() == 128 and found.size <= 128


@pytest.mark.parametrize("make", EVERY)
@pytest.mark.parametrize("value", [500_000, 500_000.0])
def test_one_value_is_every_quantile(make, value):
    assert (make().update(value).quantile(np.linspace(0, 1, 11)) == 500_000).all()


def test_no_value_is_made_up_between_two():
    assert QuantileSketch().update([10] * 7000 + [500] * 3000).quantile(0.699) == 10


@pytest.mark.parametrize("values", [np.array([0.3, 0.1 + 0.2]), np.float32([5e7, 5e7])])
def test_a_range_too_narrow_to_divide(values):
    assert DynamicHistogram().update(values).to_numpy()[0].sum() == 2
    described = ogive.describe(values)
    assert sum(described.to_dict()["columns"][0]["histogram"]["counts"]) == 2
    assert "2 values" in repr(described)


def test_an_empty_range_is_widened():
    assert sum(counts([1, 4, 4, 9], 3, (4, 4))) == 2


def test_zero_weights_move_nothing():
    assert QuantileSketch().update(range(1, 9), [0, 0, 0, 0, 1, 1, 1, 1]).quantile(0) == 5


@pytest.mark.parametrize("make", EVERY)
def test_all_zero_weights_leave_it_empty(make):
    assert make().update([1, 2], [0.0, 0.0]).to_bytes() == make().to_bytes()


@pytest.mark.parametrize("text", ["a\n4\n\n4\n", "a,b\n4,\n,\n4,\n", "a,b\n4,NA\nNA,NA\n4,NA\n"])
def test_empty_cells_are_missing(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    first, *rest = ogive.describe(tmp_path / "t.csv").to_dict()["columns"]
    assert (first["type"], first["count"], first["missing"]) == ("integer", 2, 1)
    assert [(column["count"], column["missing"]) for column in rest] == [(0, 3)] * text.count("b")


def test_exact_quantiles_of_infinities():
    assert ogive.quantile([1, 2, 3, np.inf, np.inf], [0.5, 1]).tolist() == [3, np.inf]


def test_a_median_does_not_wrap():
    assert repr(ogive.quantile(np.int8([-100, 100]), 0.5)) == "np.float64(0.0)"


def test_an_exact_quantile_keeps_every_digit():
    values = 1_700_000_000_000_000_000 + np.arange(0, 101, 10)
    assert ogive.quantile(values, 0.5, method="lower").item() == 1_700_000_000_000_000_050


def test_an_outlier_cannot_make_an_estimator_ask_for_terabytes():
    with pytest.raises(ValueError, match=r"5,8[\d,]{14} bins, and the limit is 268,435,456"):
        ogive.histogram(np.append(np.linspace(0, 1, 200), 1e12), "fd")


def test_exact_quantiles_with_zero_weights():
    values, method = np.arange(1, 9), "inverted_cdf"
    assert ogive.quantile(values, 0, method=method, weights=[0, 0, 0, 0, 1, 1, 1, 1]) == 5
    with pytest.raises(ValueError, match="all zero"):
        ogive.quantile(values, 0.5, method=method, weights=np.zeros(8))


def bin_sizes(values, max_bins, weights=None):
    column = np.reshape(values, (-1, 1))
    binner = ogive.sklearn.QuantileBinner(max_bins).fit(column, sample_weight=weights)
    return np.bincount(binner.transform(column).ravel()).tolist()


def test_infinities_and_nan_are_binned():
    assert bin_sizes([-np.inf, 10, 20, 30, 40, np.inf], 2) == [3, 3]
    assert bin_sizes([5, np.nan, 6, np.nan, 7, np.nan, 8], 2) == [2, 2, 3]


def test_ties_do_not_collapse_the_bins():
    assert bin_sizes([0] * 90 + [5] * 6 + [9] * 4, 3) == [90, 6, 4]
    assert bin_sizes([0] * 79 + [1] * 21, 2) == [79, 21]


def test_rows_of_no_weight_move_no_cut():
    assert bin_sizes(np.arange(1, 9), 2, [0, 0, 0, 0, 1, 1, 1, 1]) == [6, 2]


def calibrated(*batches):
    calibrator = ogive.calibration.Calibrator()
    for batch in batches:
        calibrator.observe("x", batch)
    return calibrator


def test_tiny_half_precision_values_keep_their_codes():
    values = np.linspace(-2e-6, 2e-6, 50).astype("f2")
    calibrator = calibrated(values)
    assert calibrator.diagnose()[0].count == 50
    assert np.unique(np.rint(values.astype("f8") / calibrator.ranges()["x"].scale)).size >= 40


def test_calibration_batches_differ_in_size_and_range():
    batches = np.linspace(0, 1e-6, 30), np.linspace(0, 50, 50)
    assert calibrated(*batches).to_numpy("x")[0].sum() == 80


def test_a_mask_does_not_set_the_scale():
    calibrator = calibrated(np.float32([-1, 0, 1]), np.float32([-3.4e38, 0, 1]))
    assert calibrator.diagnose()[0].flags == ("mask",)
    assert calibrator.ranges()["x"].scale == pytest.approx(2 / 255, rel=0.01)


@pytest.mark.parametrize("symmetric", [False, True])
def test_kl_clips_an_outlier(symmetric):
    calibrator = calibrated(np.random.default_rng(0).normal(size=100_000), [100])
    assert 3 < calibrator.ranges("kl", symmetric=symmetric)["x"].max < 20
