"""Mass distributions, sliding windows and the gc recorder, against sums of exact fractions."""

import _thread
import copy
import datetime
import functools
import gc
import itertools
import math
import pickle
import signal
import threading
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogive.metrics import GCRecorder, MassDistribution, utilization
from ogive.metrics.traces import pauses, runs, windows

SHARES = [0, 1e-9, 0.01, 0.25, 0.5, 0.7, 0.999, 1]


def exact_cdf(pieces, x):
    mass = sum(m * (x >= a if a == b else min(max((x - a) / (b - a), 0), 1)) for a, b, m in pieces)
    return mass / sum(m for *_, m in pieces)


def exact_pieces(pieces):
    return [(*sorted([Fraction(a), Fraction(b)]), Fraction(m)) for a, b, m in pieces if m]


def assert_inverse(pieces, q, value, slack):
    """Within `slack` of the value, the true curve passes `q`, to the rounding of its sums."""
    low, high = Fraction(value) - Fraction(slack), Fraction(value) + Fraction(slack)
    assert exact_cdf(pieces, low) <= q * (1 + 1e-12) and exact_cdf(pieces, high) >= q * (1 - 1e-12)


def swept(times, levels, window):
    """Integrate afresh at each position where an end of the window meets an edge."""
    times, window = [Fraction(t) for t in times], Fraction(window)
    steps = list(zip(times, times[1:], map(Fraction, levels), strict=False))

    def mean(start):
        end = start + window
        return sum(y * max(min(b, end) - max(a, start), 0) for a, b, y in steps) / window

    marks = {s for t in times for s in (t, t - window) if times[0] <= s <= times[-1] - window}
    means = [(start, mean(start)) for start in sorted(marks)]
    return exact_pieces((y, z, b - a) for (a, y), (b, z) in itertools.pairwise(means))


ENDS = st.one_of(
    st.sampled_from([0, 5e-324, 1e-310, 1e-200, 0.5, 0.5 + 2**-53, 1, 1 + 2**-52, -1e300, 1e300]),
    st.floats(-2, 3),
)
PIECES = st.lists(
    st.tuples(ENDS, ENDS, st.sampled_from([1, 2, 0.1, 1e-20, 1e20])), min_size=1, max_size=25
)


@given(PIECES, st.booleans())
def test_the_curve_and_its_inverse_with_pieces_of_any_width(pieces, in_bulk):
    masses, exact = MassDistribution(), exact_pieces(pieces)
    for piece in [np.array(pieces, float).T] if in_bulk else pieces:
        masses.add(*piece)
    ends = sorted({end for piece in pieces for end in piece[:2]})
    points = ends + [a / 2 + b / 2 for a, b in itertools.pairwise(ends)]
    wanted = [float(exact_cdf(exact, Fraction(x))) for x in points]
    np.testing.assert_allclose(masses.cdf(points), wanted, rtol=1e-12, atol=1e-100)
    found = masses.quantile(SHARES)
    assert (found[0], found[-1]) == (masses.min, masses.max) == (ends[0], ends[-1])
    assert (np.diff(found) >= 0).all()
    for q, value in zip(SHARES, found.tolist(), strict=True):
        around = [*[end for end in ends if end < value][-1:], value]
        assert_inverse(exact, q, value, 4 * math.ulp(max(map(abs, around))))


def test_a_narrow_piece_does_not_swamp_a_wide_one():
    masses = MassDistribution().add(0, 1, 1).add(0.25, 0.25 + 2**-54, 1)
    assert masses.quantile([0.0625, 0.875]).tolist() == [0.125, 0.75]


@pytest.mark.parametrize("seed", range(20))
def test_on_a_flat_stretch_the_inverse_and_the_bracket_take_its_start(seed):
    lefts, rights = np.random.default_rng(seed).uniform(0, 0.3, (2, 8))
    start = max(lefts.max(), rights.max())
    early, late = MassDistribution().track(8), MassDistribution()
    for masses in (early, late):
        for piece in zip(lefts.tolist(), rights.tolist(), strict=True):
            masses.add(*piece, 1)
        low, high = masses.add(0.7, 0.9, 8).track(8).tracked_bounds()
        assert masses.quantile(0.5) == start and low <= start <= high == low + 1 / 1024
        assert masses.cdf([start, 0.5, 0.7]).tolist() == [0.5] * 3


@given(PIECES, st.sampled_from([0, 0.3, 0.77]), st.integers(0, 25))
def test_the_bracket_follows_the_tracked_mass_as_pieces_come(pieces, share, start):
    masses, wanted = MassDistribution(), share * sum(piece[2] for piece in pieces)
    for count, piece in enumerate(pieces):
        masses.add(*(piece if count % 4 else np.array([piece], float).T))
        if count == min(start, len(pieces) - 1):
            masses.track(wanted)
        if count < min(start, len(pieces) - 1):
            continue
        if masses.total_mass < wanted:
            assert masses.tracked_bounds() is None
            continue
        (low, high), exact = masses.tracked_bounds(), exact_pieces(pieces[: count + 1])
        assert high - low == 1 / 1024 or (low, high) in ((masses.min, 0), (1, masses.max))
        middle, half = (Fraction(low) + Fraction(high)) / 2, (Fraction(high) - Fraction(low)) / 2
        assert_inverse(exact, wanted / masses.total_mass, middle, half + Fraction(1, 10**400))


def test_brackets_at_the_ends():
    masses = MassDistribution().track(0)
    assert masses.tracked_bounds() is None
    assert masses.add(0.5, 0.5, 2).tracked_bounds() == (0.5, 513 / 1024)
    assert masses.add(1, 1, 1).track(3).tracked_bounds() == (1023 / 1024, 1)
    assert masses.track(3.5).tracked_bounds() is None
    assert masses.add(4, 2, 1).tracked_bounds() == (1, 4)
    assert masses.add(-3, -2, 9).tracked_bounds() == (-3, 0)


def test_empty_zero_mass_shapes_and_copies():
    masses = MassDistribution().add(1, 2, 0).add([], [], [])
    assert np.isnan([masses.min, masses.max, masses.cdf(1), masses.quantile(0.5)]).all()
    masses.add([[0], [4]], [2, 2], 1).add([-9, 2], 2, [0, 4])
    twins = copy.copy(masses), pickle.loads(pickle.dumps(masses))
    assert masses.quantile([[0, 0.125], [0.5, 1]]).tolist() == [[0, 1], [2, 4]]
    np.testing.assert_equal(masses.cdf([-np.inf, 2, np.inf, np.nan]), [0, 0.75, 1, np.nan])
    assert repr(masses.add(7, 7, 8)) == "<MassDistribution: 6 pieces, mass 16 from 0 to 7>"
    assert [twin.quantile(1) for twin in twins] == [4, 4]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.add(0, math.nan, 1), ValueError, "right must be finite.*nan"),
        (lambda m: m.add([0, -math.inf], 1, 1), ValueError, "left must be finite.*-inf"),
        (lambda m: m.add(0, 1, [1, -2]), ValueError, "negative, as -2"),
        (lambda m: m.add([0, 1], [1, 2, 3], 1), ValueError, "shapes"),
        (lambda m: m.add("0", 1, 1), TypeError, "left must hold real numbers"),
        (lambda m: m.add(0, 1, [1e300] * 2), OverflowError, "add up"),
        (lambda m: m.quantile(2), ValueError, "between 0 and 1"),
        (lambda m: m.track(math.nan), ValueError, "not negative"),
        (lambda m: m.tracked_bounds(), ValueError, "call track"),
    ],
)
def test_bad_pieces_change_nothing(call, error, message):
    masses = MassDistribution().add(2, 4, 3)
    with pytest.raises(error, match=message):
        call(masses)
    assert (masses.total_mass, masses.min, masses.quantile(0.5)) == (3, 2, 3)


@pytest.fixture(params=[(3, 2), (windows._BLOCK, runs._STRIDE)], ids=["small", "usual"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(windows, "_BLOCK", request.param[0])
    monkeypatch.setattr(runs, "_STRIDE", request.param[1])


def check_sweep(times, levels, window, relative):
    found, exact = utilization(times, levels, window), swept(times.tolist(), levels, window)
    low, high = min(piece[0] for piece in exact), max(piece[1] for piece in exact)
    assert (found.min, found.max) == pytest.approx((float(low), float(high)), relative, 0)
    assert found.total_mass == pytest.approx(float(sum(piece[2] for piece in exact)), 1e-14, 0)
    for q in SHARES[1:-1]:
        value = float(found.quantile(q))
        assert_inverse(exact, q, value, 1e-14 * abs(value) + 1e-300)


@pytest.mark.parametrize("seed", range(60))
def test_integer_times_match_a_sweep(blocks, seed):
    rng = np.random.default_rng(seed)
    gaps = rng.choice([0, 1, 2, 3, 7, 1000, 10**17][: 3 + seed % 5], rng.integers(2, 30))
    times = [0, 1_790_000_000_000_000_001, -(2**63)][seed % 3] + np.cumsum([0, 4, *gaps])
    span = int(times[-1] - times[0])
    window = [1, 2, 3, 0.001, 2.5, min(span // 2, 2**52), span - 1][seed % 7]
    if seed % 2:
        is_exact = window % 1 == 0 and window < 2**53
        check_sweep(times, rng.integers(0, 2, times.size).tolist(), window, 1e-14 * (not is_exact))
    else:
        check_sweep(times, rng.choice([0.1, 0.7, 1e-30, 1e30], times.size).tolist(), window, 1e-14)


@pytest.mark.parametrize("seed", range(40))
def test_float_times_match_a_sweep(blocks, seed):
    rng = np.random.default_rng(seed)
    gaps = rng.choice([0, 0.1, 0.25, 1e-6, 3e5][: 3 + seed % 3], rng.integers(2, 30))
    times = [0, 1.79e9, -0.35][seed // 3 % 3] + np.cumsum([0, 1, *gaps])
    window = [1e-12, 0.1, 0.25, 0.3, (times[-1] - times[0]) / 2][seed % 5]
    check_sweep(times, rng.choice([0, 1, 0.3], times.size - 1).tolist(), window, 1e-14)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_times_over_the_whole_of_64_bits(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    times = np.array([low, low + 1, high - 5, high - 4, high - 2, high - 1, high], dtype)
    for window in (3, 2**63 + 1, 2**64 - 3):
        check_sweep(times, [0, 1, 0, 1, 0, 1], window, 1e-15)


def test_a_long_trace_matches_a_moving_average():
    rng = np.random.default_rng(1)
    times, levels = np.cumsum(rng.integers(0, 9, 30_000)), rng.integers(0, 2, 29_999)
    running = np.cumsum([0, *np.repeat(levels, np.diff(times))])
    for window in (7, 1000, 99_999):
        means = (running[window:] - running[:-window]) / window
        found = utilization(times, levels, window)
        assert (found.min, found.max, found.total_mass) == (
            means.min(),
            means.max(),
            means.size - 1,
        )
        x = float(np.median(means)) + 0.25 / window
        low, high = np.sort([means[:-1], means[1:]], axis=0)
        below = np.where(high <= x, 1, np.where(low < x, 0.25, 0))
        assert found.cdf(x) == pytest.approx(below.mean(), abs=1e-3)


def test_known_curve_and_extreme_windows():
    times, levels = [0, 2, 3, 7, 9, 10], [1, 0, 1, 0, 1]
    lengths = [0, 0.5, 2, 4, 7, 10, 99, math.inf]
    assert [utilization(times, levels, w).min for w in lengths] == [0, 0, 0, 0.5, 4 / 7, *[0.7] * 3]
    assert utilization(times, levels, 0).cdf(0) == 0.3
    assert utilization(times, levels, 99).total_mass == 1
    assert utilization([0, 3, 9], [0.1, 0.1], 0.7).quantile(SHARES).tolist() == [0.1] * len(SHARES)


def test_datetimes_take_a_duration_in_any_unit():
    times = np.datetime64("2026-01-01", "ns") + np.array([0, 10**15, 10**15 + 1, 10**16])
    assert utilization(times, [1, 0, 1], np.timedelta64(3, "ns")).min == 2 / 3
    assert utilization(times, [1, 0, 1], datetime.timedelta(microseconds=1)).min == 0.999
    seconds = np.array([0, 5, 6, 9], "m8[s]")
    assert utilization(seconds, [1, 0, 1], np.timedelta64(1250, "ms")).min == 0.2


@pytest.mark.parametrize(
    ("times", "levels", "window", "error", "message"),
    [
        ([0], [], 1, ValueError, "two or more"),
        ([0, 1, 2], [1], 1, ValueError, "each of the 2 steps"),
        ([0, 2, 1], [1, 1], 1, ValueError, r"times\[2\] is 1, after 2"),
        ([0, math.nan], [1], 1, ValueError, r"times\[1\] is NaN"),
        ([0, math.inf], [1], 1, ValueError, "times must be finite"),
        ([3, 3], [1], 1, ValueError, "span some time"),
        ([0, 1], [math.nan], 1, ValueError, "levels must be finite"),
        ([0, 1], [1], -1, ValueError, "zero or more"),
        ([0, 1], [1], math.nan, ValueError, "zero or more"),
        ([0, 1], [1], [1, 2], TypeError, "one number"),
        ([0, 1], [1], np.timedelta64(1, "s"), TypeError, "one number"),
        (np.array([0, 1], "M8[s]"), [1], 1, TypeError, "one duration"),
        (np.array([0, 1], "M8[s]"), [1], np.timedelta64("NaT", "s"), ValueError, "zero or more"),
        (np.array([0, 1], "M8[s]"), [1], np.timedelta64(1, "M"), TypeError, "no exact length"),
    ],
)
def test_bad_steps(times, levels, window, error, message):
    with pytest.raises(error, match=message):
        utilization(times, levels, window)


@pytest.fixture
def clock(monkeypatch):
    """Time stands still, but for a collection's 2 ms and what the test adds."""
    now = [10**18]

    def collecting(phase, _):
        now[0] += 2 * 10**6 * (phase == "stop")

    monkeypatch.setattr(pauses, "perf_counter_ns", lambda: now[0])
    gc.disable()
    gc.callbacks.append(collecting)
    yield now
    gc.callbacks.remove(collecting)
    gc.enable()


def test_the_recorder_gives_the_curve_of_real_collections(clock):
    callbacks = gc.callbacks[:]
    with GCRecorder() as recorder:
        for running in (10, 1, 10):
            clock[0] += running * 10**6
            gc.collect(0)
        assert recorder.utilization(0.002).min == 0
    gc.collect(0)
    assert gc.callbacks == callbacks and recorder.pauses.tolist() == [0.002] * 3
    assert recorder.utilization(0.005).min == 0.2
    assert recorder.utilization(np.timedelta64(10, "ms")).min == 0.6
    assert recorder.utilization(datetime.timedelta(days=1)).min == 21 / 27
    assert repr(recorder) == "<GCRecorder: 3 pauses, the longest 2 ms>"
    assert recorder.start().start().pauses.size == 0
    recorder.stop()
    assert gc.callbacks == callbacks


def test_a_full_record_ends_and_says_so(clock):
    with pytest.raises(ValueError, match="call start"):
        GCRecorder().utilization(1)
    with GCRecorder(max_pauses=2) as recorder:
        for _ in range(5):
            clock[0] += 4 * 10**6
            gc.collect(0)
    with pytest.warns(RuntimeWarning, match="max_pauses=2.*3 so far"):
        assert recorder.utilization(1).min == 12 / 16
    assert (recorder.pauses.size, recorder.missed) == (2, 3)
    assert repr(pickle.loads(pickle.dumps(recorder))) == repr(recorder)


def test_reading_while_collections_interrupt():
    thresholds, sizes = gc.get_threshold(), []

    def read():
        for _ in range(10):
            assert 0 <= recorder.utilization(1e-3).min <= 1
            sizes.append(recorder.pauses.size)

    def collections():
        return sum(generation["collections"] for generation in gc.get_stats())

    try:
        with GCRecorder() as recorder:
            before = collections()
            gc.set_threshold(1, 10**6, 10**6)
            other = threading.Thread(target=read)
            other.start()
            read()
            other.join()
            gc.set_threshold(*thresholds)
            happened = collections() - before
    finally:
        gc.set_threshold(*thresholds)
    assert len(sizes) == 20 and 0 < happened <= recorder.pauses.size <= happened + 4


def test_ctrl_c_during_a_collection_reaches_the_program(clock):
    class Garbage:
        __del__ = staticmethod(functools.partial(_thread.interrupt_main, signal.SIGINT))

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    callbacks, gc.callbacks[:] = gc.callbacks[:], []  # any Python code there would swallow it
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pauses, "perf_counter_ns", itertools.count(1, 1000).__next__)
            with GCRecorder() as recorder, pytest.raises(KeyboardInterrupt):
                cycle = Garbage()
                cycle.itself, cycle = cycle, None
                gc.collect()
    finally:
        gc.callbacks[:] = callbacks
        signal.signal(signal.SIGINT, previous)
    assert recorder.pauses.tolist() == [1e-6] and recorder.utilization(1).min == 2 / 3


@pytest.mark.parametrize("most", [1, 2, 9])
def test_a_record_that_begins_and_ends_inside_collections(clock, most):
    class Garbage:
        def __init__(self, act):
            self.act, self.itself = act, self

        def __del__(self):
            clock[0] += 10**6
            self.act()

    recorder = GCRecorder(most)
    for act in (recorder.start, int, recorder.stop):
        Garbage(act)
        gc.collect(0)
        clock[0] += 10**6
    assert recorder.pauses.tolist() == [0.002, 0.003, 0.001][:most]
    assert recorder.missed == max(3 - most, 0)


def test_the_recorders_window_is_seconds_or_a_duration(clock):
    with GCRecorder() as recorder:
        gc.collect(0)
        clock[0] += 6 * 10**6
    lengths = np.array(0.004), np.timedelta64(4, "ms"), 1, 1e300, math.inf
    assert [recorder.utilization(window).min for window in lengths] == [0.5] * 2 + [0.75] * 3
    for window in ("10ms", [0.1, 1], True, np.datetime64("2026")):
        with pytest.raises(TypeError, match="one number of seconds, or one duration"):
            recorder.utilization(window)


def test_a_result_takes_more_pieces():
    found = utilization([0, 1, 2], [0, 1], 1)
    assert (found.cdf(0.25), found.total_mass) == (0.25, 1)
    assert found.add(2, 4, 1).quantile([0.25, 0.75, 1]).tolist() == [0.5, 3, 4]
    assert repr(found) == "<MassDistribution: 2 pieces, mass 2 from 0 to 4>"
    assert found.track(0.3).tracked_bounds() == (307 / 1024, 308 / 1024)
