"""What a `Calibrator` collects, against NumPy on the values themselves."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import ogive
from ogive.calibration import Calibrator, observed, reading, select_range, table
from ogive.formats import container
from tests.helpers.oracles import layouts, peak_bytes

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=120_000).astype("f4")
LIMIT = np.finfo("f4").max
SAMPLES = {
    "normal": NORMAL,
    "relu": np.maximum(NORMAL, 0),
    "negative": -np.abs(NORMAL),
    "growing": NORMAL * np.geomspace(1e-30, 1e30, NORMAL.size, dtype="f4"),
    "any bits": RNG.integers(0, 2**32, NORMAL.size, "u4").view("f4"),
    "masked": np.where(NORMAL > 1, -LIMIT, NORMAL),
    "powers of two": np.float32(2.0) ** RNG.integers(-9, 9, NORMAL.size) * np.sign(NORMAL),
    "limits": RNG.choice(np.float32([LIMIT, -LIMIT, np.inf, -np.inf, 2e38, -2e38]), 3000),
    "denormal": RNG.choice(np.float32([0.0, -0.0, 1e-45, -1e-45, 1e-39, -1e-39]), 3000),
}


def seen(values, **options):
    return Calibrator().observe("x", values, **options)


def saved_counts(calibrator):
    (fields,) = container.unpack(calibrator.to_bytes())[1]["tensors"]
    return [fields[name].tobytes() for name in ("extremes", "specials", "sizes", "tops", "counts")]


def assert_counts_are_right(calibrator, values, channel=None):
    """Each edge has the right number of values below it, apart from the ties that it splits."""
    counts, edges = calibrator.to_numpy("x", channel)
    ordered = np.sort(values[np.isfinite(values)].astype("f8"), axis=None)
    assert (counts.dtype, counts.sum()) == (np.int64, ordered.size)
    assert (edges[0], edges[-1]) == (ordered[0], ordered[-1])
    below, is_special = np.append(0, np.cumsum(counts)), np.isin(edges, [0, *ordered[[0, -1]]])
    assert np.array_equal(below[~is_special], np.searchsorted(ordered, edges[~is_special]))
    assert (below >= np.searchsorted(ordered, edges)).all()
    assert (below <= np.searchsorted(ordered, edges, "right")).all()


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("axis", [None, 0])
def test_counts_are_exact_however_they_arrive(isa, name, axis):
    values = SAMPLES[name].astype("f4")
    whole = seen(values[None], channel_axis=axis)
    assert_counts_are_right(whole, values, axis)
    (report,) = whole.diagnose()
    assert (report.count, report.nan_count) == (values.size, np.isnan(values).sum())
    assert report.infinity_count == np.isinf(values).sum()
    rng = np.random.default_rng(1)
    for order in (np.sort(values), np.sort(values)[::-1], rng.permutation(values)):
        fed, merged = Calibrator(), Calibrator()
        for batch in np.split(order, np.sort(rng.integers(0, order.size, 5))):
            fed = ogive.from_bytes(fed.observe("x", batch[None], channel_axis=axis).to_bytes())
            merged = seen(batch[None], channel_axis=axis) + merged
        assert saved_counts(fed) == saved_counts(merged) == saved_counts(whole)


@pytest.mark.parametrize("size", [1, 7, 255, 256, 257, 513, 1024])
def test_every_length_of_batch(isa, size):
    calibrator = seen(NORMAL[-20_000:]).observe("x", NORMAL[:size])
    assert_counts_are_right(calibrator, np.append(NORMAL[-20_000:], NORMAL[:size]))


@pytest.mark.parametrize("huge", [1e6, 1e20, -LIMIT])
def test_a_huge_value_leaves_the_rest_their_resolution(huge):
    counts, edges = seen(np.append(NORMAL, np.float32(huge))).to_numpy("x")
    inside = (counts > 0) & (np.abs(edges[1:]) > 0.01)
    assert (np.diff(edges)[inside] <= np.abs(edges[1:][inside]) / 1023).all()


def test_memory_is_fixed():
    values = RNG.integers(0, 2**32, 2_000_000, "u4").view("f4")
    whole, by_channel = seen(values), seen(values.reshape(10, -1), channel_axis=0)
    assert whole._tensors["x"].table.counts.nbytes < 1e6 and len(whole.to_bytes()) < 1e6
    assert by_channel._tensors["x"].table.counts.nbytes < 160_000 > len(by_channel.to_bytes())


@pytest.mark.parametrize("dtype", ["f2", "f8", ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize("axis", [None, 1])
def test_no_call_converts_a_whole_tensor(dtype, axis):
    values = np.broadcast_to(NORMAL[:8].astype(dtype), (2_500_000, 8))
    assert peak_bytes(lambda: seen(values, channel_axis=axis, threads=1)) < 40e6


@pytest.mark.parametrize(
    "dtype", ["f2", "f8", "i1", "u8", "?", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, np.longdouble]
)
def test_every_type_counts_as_its_values(dtype):
    values = np.abs(NORMAL[:5000] * 20).astype(dtype)
    assert saved_counts(seen(values)) == saved_counts(seen(values.astype("f4")))


def test_float64_keeps_its_extremes_and_never_overflows():
    assert seen([0.1, -1 / 3, 0.0]).ranges("min_max")["x"][:2] == (-1 / 3, 0.1)
    calibrator = seen(np.append(NORMAL, [np.finfo("f8").min, np.nan, np.inf]))
    (report,) = calibrator.diagnose()
    assert (report.mask_count, report.nan_count, report.infinity_count) == (1, 1, 1)
    assert report.min == np.finfo("f8").min and -5 < report.range_min < -3


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("block", [1 << 21, 64])
def test_channels_in_every_layout(axis, block, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", block)
    values = NORMAL[:2100].reshape(5, 60, 7) * np.arange(1, 8, dtype="f4")
    first, *others = (seen(each, channel_axis=axis) for each in layouts(values))
    assert all(saved_counts(each) == saved_counts(first) for each in others)
    channels = np.moveaxis(values, axis, 0)
    for channel, part in enumerate(channels):
        assert_counts_are_right(first, part, channel)
    chosen = first.ranges("min_max", symmetric=True, signed=True)["x"]
    assert np.array_equal(chosen.max, channels.max(axis=(1, 2))) and not chosen.zero_point.any()
    assert first.ranges()["x"].scale.shape == (len(channels),)


def test_threads_change_nothing(monkeypatch):
    expected = seen(NORMAL).to_bytes()
    monkeypatch.setattr(reading, "BLOCK", 1000)
    monkeypatch.setattr(observed, "_VALUES_FOR_A_THREAD", 20_000)
    assert [seen(NORMAL, threads=count).to_bytes() for count in (1, 3)] == [expected] * 2
    shared = Calibrator()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda batch: shared.observe("x", batch), np.split(NORMAL, 200)))
    assert saved_counts(shared) == saved_counts(ogive.from_bytes(expected))


def test_averages_are_over_batches_with_a_finite_value():
    calibrator = seen([1, 4]).observe("x", [np.nan]).observe("x", []).observe("x", [-4, 8, np.inf])
    assert calibrator.ranges("average_min_max")["x"][:2] == (-1.5, 6)
    by_channel = seen([[1, np.nan], [3, np.nan]], channel_axis=1)
    by_channel.observe("x", [[[5, 2], [7, 4]]], channel_axis=-1)
    assert by_channel.ranges(2)["x"].max.tolist() == [5, 4]


def test_an_interrupted_batch_adds_nothing(monkeypatch):
    calibrator, add, calls = seen(NORMAL), table.FloatTable.add, []
    before = calibrator.to_bytes()

    def interrupted(*arguments):
        calls.append(add(*arguments))
        if len(calls) % 3 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(reading, "BLOCK", 1000)
    monkeypatch.setattr(table.FloatTable, "add", interrupted)
    for name in ("x", "new"):
        with pytest.raises(KeyboardInterrupt):
            calibrator.observe(name, NORMAL)
    assert calibrator.to_bytes() == before


def test_copies_are_independent():
    calibrator = seen([1.0, 2.0])
    for twin in (
        copy.copy(calibrator),
        pickle.loads(pickle.dumps(calibrator)),
        calibrator + seen([]),
    ):
        assert twin.observe("x", 9).ranges(1)["x"].max == 9
    assert calibrator.merge(calibrator).to_numpy("x")[0].sum() == 4
    assert repr(calibrator) == "<Calibrator of 1 tensor>"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: c.observe("x", ["a"]), TypeError, "'x' must hold real numbers"),
        (lambda c: c.observe("x", [1j]), TypeError, "'x' must hold real numbers"),
        (lambda c: c.observe("x", None), TypeError, "'x' is None"),
        (lambda c: c.to_numpy("w", 2), ValueError, "'w' has no channel 2"),
        (lambda c: c.observe(3, [1]), TypeError, "name must be a string"),
        (
            lambda c: c.observe("x", [[1]], channel_axis=0),
            ValueError,
            "'x' was observed per tensor",
        ),
        (lambda c: c.observe("w", np.ones((3, 2)), channel_axis=0), ValueError, "'w' had 2 chann"),
        (lambda c: c.observe("w", np.ones((2, 2)), channel_axis=1), ValueError, "along axis 0"),
        (lambda c: c.observe("y", [1], channel_axis=1), ValueError, "'y' has the shape"),
        (lambda c: c.merge(seen([5]).observe("w", [1])), ValueError, "'w' was observed along"),
        (lambda c: c.merge(ogive.QuantileSketch()), TypeError, "must be a Calibrator"),
        (lambda c: c.ranges(), ValueError, "'w' has no finite value in channel 1"),
        (lambda c: c.ranges(names=["z"]), ValueError, "'z' was not observed"),
        (lambda c: c.to_numpy("w"), ValueError, "per channel"),
        (lambda c: seen([np.nan, np.inf]).ranges(), ValueError, "'x' has no finite value"),
        (lambda c: seen([]).ranges(), ValueError, "'x' has no finite value"),
        (lambda c: Calibrator().ranges(), ValueError, "no batches"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, error, message):
    calibrator = seen([1.0]).observe("w", [[1.0], [np.nan]], channel_axis=0)
    before = calibrator.to_bytes()
    with pytest.raises(error, match=message):
        call(calibrator)
    assert calibrator.to_bytes() == before and list(calibrator.ranges(names=["x"])) == ["x"]


def test_counts_do_not_wrap():
    calibrator = seen([1.0, 2.0])
    for _ in range(61):
        calibrator.merge(calibrator)
    assert ogive.from_bytes(calibrator.to_bytes()).diagnose()[0].count == 2**62
    with pytest.raises(OverflowError, match="'x'"):
        calibrator.merge(calibrator)


class TestDiagnosis:
    @pytest.mark.parametrize("method", ["mse", "min_max", "p99"])
    @pytest.mark.parametrize("axis", [None, 0])
    def test_predictions_match_real_rounding(self, method, axis):
        values = np.random.default_rng(2).standard_t(4, (2, 100_000)) * [[1], [3]]
        calibrator = seen(values, channel_axis=axis)
        (report,), chosen = calibrator.diagnose(method), calibrator.ranges(method)["x"]
        scale, zero = (np.reshape(each, (-1, 1)) for each in chosen[2:])
        codes = np.rint(values / scale) + zero
        noise = ((np.clip(codes, 0, 255) - zero) * scale - values) ** 2
        assert report.snr == pytest.approx(10 * np.log10((values**2).sum() / noise.sum()), abs=0.3)
        assert report.clipped == pytest.approx(((codes < 0) | (codes > 255)).mean(), 0.05, 1e-5)

    def test_flags_and_order(self):
        calibrator = Calibrator()
        for name, extra in {"fine": 0, "spike": 500, "mask": -1e9, "nan": np.nan}.items():
            calibrator.observe(name, np.append(NORMAL, [extra] * 50))
        reports = calibrator.observe("void", [np.inf]).diagnose()
        assert [each.name for each in reports[::3]] == ["void", "spike"]
        assert {each.name: each.flags for each in reports} == {
            "void": ("non-finite",),
            "mask": ("mask",),
            "nan": ("non-finite",),
            "spike": ("outliers",),
            "fine": (),
        }
        assert reports[3].bulk_snr < 10 < 25 < reports[3].snr
        assert reports[0].to_dict()["snr"] is None

    @pytest.mark.parametrize("mask", [-LIMIT, 1e30, -1e9, -65504, -1e4, -(2.0**32), -1e9 / 8, -5e4])
    @pytest.mark.parametrize("axis", [None, 0])
    def test_masks_are_left_out(self, mask, axis):
        values = np.append(NORMAL, np.float32(mask) + 5 * NORMAL[:40_000])
        calibrator, plain = seen(values[None], channel_axis=axis), seen(NORMAL)
        assert calibrator.diagnose()[0].mask_count == 40_000
        assert calibrator.ranges()["x"].scale == pytest.approx(plain.ranges()["x"].scale, 0.05)
        assert calibrator.ranges("min_max")["x"].min == values.min()

    def test_a_small_mask_shows_as_outliers(self):
        (report,) = seen(np.append(NORMAL, NORMAL[:30_000] - 1000)).diagnose()
        assert report.flags == ("outliers",) and report.bulk_snr < 5

    def test_a_channel_of_nothing_but_masks_does_not_hide_the_others(self):
        (report,) = seen([NORMAL, np.full_like(NORMAL, -LIMIT)], channel_axis=0).diagnose()
        assert report.mask_count == NORMAL.size and 39 < report.snr < 42
        assert seen([-LIMIT] * 3).diagnose()[0].flags == ("mask",)

    def test_two_kinds_of_mask_and_nothing_else(self):
        assert seen([0, 0, -1e4, -2e4, -1e4, -LIMIT]).diagnose()[0].mask_count == 4

    @pytest.mark.parametrize(
        "values", [NORMAL * 1e35, [1, 2, -12_345], [1, 2, 1e4], [-1e4, -5e3, -1e3]]
    )
    def test_large_data_is_not_a_mask(self, values):
        assert seen(values).diagnose()[0].mask_count == 0

    def test_the_histogram_gives_the_same_range(self):
        calibrator = seen(SAMPLES["relu"])
        assert select_range(*calibrator.to_numpy("x"), "mse") == calibrator.ranges()["x"]
