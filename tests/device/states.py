"""Distributions and calibrators that are fed on a device end in the CPU's state."""

from unittest import mock

import numpy as np
import torch

import ogive
from ogive.calibration import Calibrator
from ogive.distributions import log_refining, log_scale
from ogive.gpu import intake
from tests.device.tools import (
    HostReads,
    check,
    launches,
    noting,
    put,
    raises,
    recorded_warnings,
    tuned,
)
from tests.helpers.cases import TYPES, Data, hard, spread, typed


def histograms(**options):
    return ogive.Histogram(7, (-3, 40), **options), ogive.DynamicHistogram(16, **options)


@check
def histogram_classes(device):
    for name in TYPES:
        values = hard(name, [-3, 7, 40])
        masses = typed(np.arange(values.array.size) % 3, "uint8")
        for index, (ours, theirs) in enumerate(
            zip(*(histograms(variances=True) for _ in "ab"), strict=True)
        ):
            with noting(f"{name}, {ours}"):
                ours.update(put(values, device))
                assert ours.to_bytes() == theirs.update(values.array).to_bytes()
                if index == len(name) % 2:
                    ours.update(put(values, device), put(masses, device))
                    assert ours.to_bytes() == theirs.update(values.array, masses.array).to_bytes()
    for numbers, weights in [
        ([], None),
        ([np.nan], None),
        ([np.inf], [2]),
        ([-0.0, -0.0], 3),
        ([1, 2], [0, 0]),
        ([1, 2], [2**61, 2**61]),
        ([1, 2, -np.inf], [0.5, 0.25, 4]),
    ]:
        values = typed(numbers, "float32")
        for ours, theirs in zip(histograms(), histograms(), strict=True):
            with noting(numbers):
                ours.update(put(values, device), weights)
                assert ours.to_bytes() == theirs.update(values.array, weights).to_bytes()


def assert_logs_alike(values, weights, device, *arguments, **options):
    """The same state but for the sum, which may round. Returns the device's histogram."""
    ours, theirs = (ogive.LogHistogram(*arguments, **options) for _ in "ab")
    ours.update(put(values, device), None if weights is None else put(weights, device))
    theirs.update(values.array, None if weights is None else weights.array)
    if theirs._state.body is not None:
        masses = 1 if weights is None else weights.array
        terms = np.nan_to_num(values.array.astype(float), posinf=0, neginf=0) * 2.0**-50 * masses
        found, expected = ours._state.body.sum, theirs._state.body.sum
        assert found == expected or abs(found - expected) <= np.abs(terms).sum() * terms.size
        theirs._state = theirs._state._replace(body=theirs._state.body._replace(sum=found))
    assert ours.to_bytes() == theirs.to_bytes()
    return ours


@check
def log_histograms(device):
    powers = np.array([-1074, -1030, -149, -140, -24, 0, 6, 14, 30, 53, 62, 63, 127, 1023])
    for index, name in enumerate(TYPES):
        keys = log_scale.keys_of(1.3 * 2.0**powers, 4)
        edges = [*log_scale.outer_edges(keys, 4), *2.0**powers]
        values = hard(name, [*edges, *np.negative(edges)])
        masses = typed(np.arange(values.array.size) % 3, ["uint8", "float32"][index // 2 % 2])
        with noting(name):
            assert_logs_alike(values, masses if index % 2 else None, device, 0.05, variances=True)
    for numbers, weights, total in [
        ([], None, 0),
        ([np.nan], None, 0),
        ([-0.0], None, 0),
        ([-3, -3, 1e30, np.nan], [1, 2, 0, 5], -9),
        ([2, 3], [2**61, 2**61], 5 * 2.0**61),
        ([2.0**1023] * 2 + [-(2.0**1023)], None, 2.0**1023),
        ([2.0**1000, -(2.0**1000)], [2**40 + 1, 2**40], 2.0**1000),
    ]:
        masses = None if weights is None else typed(weights, "int64")
        with noting(numbers):
            found = assert_logs_alike(typed(numbers, "float64"), masses, device, 1, variances=True)
            assert found.sum == total
    with tuned(MOST_SCRATCH_CELLS=64):
        whole = spread("uint16", (3, 70))
        assert assert_logs_alike(whole, None, device, max_buckets=5).sum == whole.array.sum()


@check
def log_histograms_keep_to_small_tables(device):
    """Half a billion buckets span these values."""
    values = typed([-1e308, -1e-320, 0, 5e-324, 1, 1 + 1e-5, 1.5, 1e308], "float64")
    with HostReads() as reads:
        assert assert_logs_alike(values, None, device, 6e-6).scale == log_scale.FINEST
    assert max(reads.sizes) < 10_000
    few = typed([-9, -3, 0, 1, 1.1, 1.2, 4], "float32")
    with mock.patch.object(log_refining, "_MOST_CELLS", 32), HostReads() as reads:
        assert_logs_alike(few, few._replace(array=np.abs(few.array)), device, variances=True)
    assert sorted(reads.sizes)[-2] == 34  # only the table of octaves is larger


@check
def a_refused_update_changes_nothing(device):
    x = torch.tensor([1, np.nan, 2], device=device)
    histogram = ogive.DynamicHistogram().update(x)
    before = histogram.to_bytes()
    for weights, error, message in [
        ([1, -1, 1], ValueError, "one is -1"),
        ([1, 1, np.nan], ValueError, "one is nan"),
        ([1, 1, np.inf], ValueError, "one is inf"),
        ([2**62] * 3, OverflowError, "add up"),
        ([1, 1], ValueError, "same shape"),
    ]:
        with raises(error, message):
            histogram.update(x, torch.tensor(weights, device=device))
    assert histogram.to_bytes() == before


@check
def a_sketch_goes_through_the_cpu(device):
    data = spread("float32", (50, 40))
    intake._warned.clear()
    with recorded_warnings() as caught:
        sketch = ogive.QuantileSketch().update(put(data, device).T).update(put(data, device), 2)
    expected = ogive.QuantileSketch().update(data.array.T).update(data.array, 2)
    assert sketch.to_bytes() == expected.to_bytes()
    assert ["QuantileSketch has no kernel" in str(each.message) for each in caught] == [True]


def assert_calibrates_alike(batches, axis, device):
    ours, theirs = Calibrator(), Calibrator()
    for batch in batches:
        ours.observe("x", put(batch, device), channel_axis=axis)
        theirs.observe("x", batch.array, channel_axis=axis)
    assert ours.to_bytes() == theirs.to_bytes()


@check
def calibrator(device):
    for name in TYPES:
        values = hard(name, [-1e-50, 1e-46, 3, -100, 2**24 + 1, 2**60 + 2**36 + 1, 1e39])
        with noting(name):
            assert_calibrates_alike([values], None, device)
            assert_calibrates_alike([Data(np.stack([values.array] * 2), name)], 0, device)
    rng = np.random.default_rng(0)
    wide = [
        rng.normal(size=(9, 3, 40)) * 4.0 ** rng.integers(-9, top, (9, 3, 40)) for top in (3, 9)
    ]
    wide[0][:, 1], wide[1][:, 2] = np.nan, 0
    batches = [typed(each, "float32") for each in wide]
    assert_calibrates_alike(batches, None, device)
    assert_calibrates_alike(batches[::-1], -1, device)
    with tuned(SHORTEST_ROW=4, MOST_SCRATCH_CELLS=2 * 2560):
        assert_calibrates_alike(batches, 1, device)
    assert_calibrates_alike([spread("bfloat16", (2, 2600))], 0, device)
    eight = torch.tensor([0.5, -3, 0], device=device).to(torch.float8_e4m3fn)
    intake._warned.clear()
    with recorded_warnings() as caught:
        found = Calibrator().observe("x", eight)
    assert found.to_bytes() == Calibrator().observe("x", np.float32([0.5, -3, 0])).to_bytes()
    assert len(caught) == 1


@check
def only_counts_come_back(device):
    x = put(spread("uint8", (3, 2000)), device).float()
    model = torch.nn.Sequential(torch.nn.ReLU())
    with recorded_warnings():  # torch.ao is deprecated
        observer = ogive.torch.AOObserver().to(device)
    with HostReads() as reads, launches() as started:
        found = ogive.torch.calibrate(model, [x])
        observer(x)
        ogive.DynamicHistogram(64).update(x)
    assert max(reads.sizes) < x.numel() // 10 and len(started) == 6
    with HostReads() as reads:
        assert ogive.LogHistogram(0.1).update(x).count == x.numel()
    assert max(reads.sizes) < x.numel() // 10
    assert found.to_bytes() == Calibrator().observe("0", x.cpu().numpy()).to_bytes()
    assert observer.calibrator.ranges()["input"] == found.ranges()["0"]
