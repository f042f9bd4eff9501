"""The bars of a column's chart, and values as text."""

import numpy as np
import pytest

import ogive
from ogive.report.bars import chart_bars
from ogive.report.words import value_text


@pytest.mark.parametrize("integers", [False, True])
def test_bars_are_the_true_fractions_whatever_the_outliers(integers):
    values = np.concatenate([np.random.default_rng(0).normal(0, 100, 3000), [-1e15, 1e18]])
    values = values.astype(int) if integers else values
    bars = chart_bars(ogive.QuantileSketch().update(values))
    assert -500 < bars.first < -200 and 200 < bars.last < 500
    assert bars.below == (values < bars.first).mean()
    assert bars.above == (values > bars.last).mean()
    step = 1 if integers else 0
    edges = np.linspace(bars.first, bars.last + step, len(bars.fractions) + 1) - step / 2
    assert bars.fractions == (np.histogram(values, edges)[0] / values.size).tolist()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.int64(2013), "2013"),
        (np.int64(-(2**62)), "-4,611,686,018,427,387,904"),
        (123456.7, "123,457"),
        (1.23456e-7, "1.235e-07"),
        (-np.inf, "-inf"),
        (np.timedelta64(90, "s"), "1.5 min"),
        (np.datetime64("2020-01-01T00:00:00"), "2020-01-01"),
    ],
)
def test_values_as_text(value, text):
    assert value_text(value) == text


@pytest.mark.parametrize(("steps", "size"), [(30, 0.1), (10, 0.5), (120, 0.01), (1000, 1)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_flat_data_on_a_lattice_is_flat(steps, size, dtype):
    values = ((np.arange(steps * 1000) % steps + 1) * size).astype(dtype)
    fractions = chart_bars(ogive.QuantileSketch().update(values)).fractions
    assert len(fractions) >= 10 and np.array(fractions) == pytest.approx(1 / len(fractions))


@pytest.mark.parametrize("sentinel", [-9999, np.inf])
@pytest.mark.parametrize("fraction", [0.3, 0.7])
def test_a_frequent_sentinel_goes_to_a_tail(sentinel, fraction):
    values = np.random.default_rng(1).normal(20, 5, 3000)
    values[: int(fraction * 3000)] = sentinel
    values[-1] = 1e9
    bars = chart_bars(ogive.QuantileSketch().update(values))
    assert 0 < bars.first < 10 and 30 < bars.last < 40
    assert max(bars.below, bars.above) == pytest.approx(fraction, abs=0.01)


@pytest.mark.parametrize("dtype", ["i1", "i8", "u8", "f4", "f8", "m8[ms]", "M8[s]"])
def test_the_bars_of_short_columns_are_the_true_fractions(dtype):
    rng = np.random.default_rng(2)
    for size in rng.integers(1, 14, 150):
        values = rng.pareto(1, size) * 10.0 ** rng.integers(-3, 9)
        if np.dtype(dtype).kind != "f":
            values = values.astype("i8")
        values = values.astype(dtype)
        bars = chart_bars(ogive.QuantileSketch().update(values))
        *starts, last = bars.cuts
        from_start = [np.mean((start <= values) & (values <= last)) for start in starts]
        assert bars.fractions == pytest.approx(-np.diff([*from_start, 0]))
        assert bars.below == np.mean(values < starts[0])
        assert bars.above == np.mean(values > last)
        assert len(bars.fractions) <= 9 and sum(bars.fractions) >= 0.5


@pytest.mark.parametrize(
    ("values", "cuts"),
    [
        ([3, 4, 6], [3, 4, 5, 6, 6]),
        ([7, 40, 101], [7, 20, 40, 60, 80, 100, 101]),
        ([0.013, 0.7001, 1.5], [0.013, 0.25, 0.5, 0.75, 1, 1.25, 1.5]),
        ([0.5, 1.0, 2.0], [0.5, 0.75, 1.25, 1.75, 2]),
        (np.array([0, 61, 170], "m8[m]"), np.array([0, 30, 60, 90, 120, 150, 170], "m8[m]")),
    ],
)
def test_bars_start_at_round_values_or_between_those_of_a_lattice(values, cuts):
    assert list(chart_bars(ogive.QuantileSketch().update(values)).cuts) == list(cuts)
