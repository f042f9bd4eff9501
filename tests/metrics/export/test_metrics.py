"""Counters, gauges and histogram metrics in a prometheus_client registry."""

import asyncio
import contextlib
import datetime
import math
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import prometheus_client
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.openmetrics import parser as openmetrics_parser
from prometheus_client.parser import text_string_to_metric_families

import ogive
from ogive.metrics import CounterMetric, GaugeMetric, HistogramMetric
from ogive.metrics.export import series, timer

KINDS = [CounterMetric, GaugeMetric, HistogramMetric]


@pytest.fixture
def registry():
    return prometheus_client.CollectorRegistry()


def unregistered(*arguments, **options):
    return HistogramMetric("wait", "Waits.", *arguments, registry=None, **options)


def scraped(registry, name):
    """The labels and the value of each sample of that name, by way of the text format."""
    families = text_string_to_metric_families(prometheus_client.generate_latest(registry).decode())
    return [(s.labels, s.value) for family in families for s in family.samples if s.name == name]


def buckets_of(metric, **labels):
    return {
        float(sample.labels["le"]): sample.value
        for sample in metric.collect()[0].samples
        if "le" in sample.labels and labels.items() <= sample.labels.items()
    }


def add_one(metric, *values):
    child = metric.labels(*values)
    child.observe(1) if isinstance(metric, HistogramMetric) else child.inc()


def amounts(metric):
    return {key: getattr(value, "count", value) for key, value in metric.snapshots().items()}


def test_nan_is_counted_apart_and_neither_it_nor_infinity_enters_the_sum(registry):
    metric = HistogramMetric("wait", "Waits.", buckets=[0.25, 0.5, 1, 2], registry=registry)
    for value in (0.5, math.nan, 1.5):
        metric.observe(value)
    names = ("wait_count", "wait_sum", "wait_nan_total")
    assert [registry.get_sample_value(name) for name in names] == [2, 2, 1]
    metric.observe_many([None, math.inf])
    assert [registry.get_sample_value(name) for name in names] == [3, 2, 2]
    assert buckets_of(metric) == {0.25: 0, 0.5: 1, 1: 1, 2: 2, math.inf: 3}


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=6, unique=True),
    st.lists(st.floats(), max_size=20),
    st.booleans(),
)
def test_given_bounds_count_exactly_what_is_at_or_below_them(bounds, values, one_by_one):
    values += [math.nextafter(b, toward) for b in bounds for toward in (-math.inf, b, math.inf)]
    metric = unregistered(buckets=sorted(bounds))
    if one_by_one:
        for value in values:
            metric.observe(value)
    else:
        metric.observe_many(values)
    expected = {le: sum(x <= le for x in values) for le in [*bounds, math.inf]}
    assert buckets_of(metric) == expected


def test_the_default_bounds_do_not_move_with_the_data():
    metric, bounds = unregistered(), [0, *(2.0**power for power in range(-20, 41)), math.inf]
    assert buckets_of(metric) == dict.fromkeys(bounds, 0)
    values = [-1, 0, 1e-300, 0.25, 0.3, 1e300]
    metric.observe_many(values)
    assert buckets_of(metric) == {le: sum(x <= le for x in values) for le in bounds}


def test_it_agrees_with_prometheus_clients_histogram(registry):
    values = np.random.default_rng(0).lognormal(-3, 2, 20_000).round(3).tolist()
    theirs = prometheus_client.Histogram("theirs", "", registry=registry)
    ours = HistogramMetric("ours", "", buckets=theirs.DEFAULT_BUCKETS, registry=registry)
    for value in values:
        theirs.observe(value), ours.observe(value)
    for part in ("bucket", "count"):
        assert scraped(registry, f"ours_{part}") == scraped(registry, f"theirs_{part}")
    assert registry.get_sample_value("ours_sum") == pytest.approx(math.fsum(values))
    parsed = openmetrics_parser.text_string_to_metric_families(
        openmetrics.generate_latest(registry).decode()
    )
    assert [family.name for family in parsed] == ["theirs", "ours", "ours_nan"]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (3, 3),
        (True, 1),
        (np.float32(0.5), 0.5),
        (np.uint64(2**64 - 1), 2.0**64),
        (np.array(2.5), 2.5),
        (Fraction(1, 4), 0.25),
        (Decimal("0.1"), 0.1),
        (datetime.timedelta(milliseconds=1500), 1.5),
        (np.timedelta64(250, "ms"), 0.25),
        (np.asarray(np.timedelta64(5, "ns")), 5e-9),
        (np.timedelta64(10**15, "D"), 8.64e19),
        (np.timedelta64(3, "as"), 3e-18),
    ],
)
def test_any_real_number_or_duration_mixes_with_floats(value, seconds):
    metric = unregistered()
    metric.observe(value), metric.observe_many([value, value]), metric.observe(float(seconds))
    taken = metric.snapshot()
    assert (taken.count, taken.min, taken.max) == (4, seconds, seconds)


@pytest.mark.parametrize("value", [None, pd.NA, pd.NaT, np.timedelta64("NaT", "s")])
def test_a_missing_observation_counts_as_nan(value):
    metric = unregistered()
    metric.observe(value)
    assert (metric.snapshot().count, metric.snapshot().nan_count) == (0, 1)


@pytest.mark.parametrize(
    "value", ["3", np.array("3"), 1j, [1.0], np.ones(1), np.datetime64("2020")]
)
def test_a_bad_observation_is_refused_at_once(value):
    metric = unregistered()
    with pytest.raises(TypeError, match="values must"):
        metric.observe(value)
    assert metric.snapshot().count == 0


def test_a_refused_batch_counts_nothing():
    metric, weights = unregistered(buckets=[1]), np.ones(1_100_000)
    weights[-1] = -1
    with pytest.raises(ValueError, match="weights"):
        metric.observe_many(weights, weights)
    with pytest.raises(TypeError, match="dates"):
        metric.observe_many(np.array([1], "M8[s]"))
    with pytest.raises(OverflowError, match="weights"):
        metric.observe_many([1], 2**63 - 1)
    metric.observe_many([1, 2], [3, 0.5])
    assert buckets_of(metric) == {1: 3, math.inf: 3.5}


def test_snapshots_are_independent_copies():
    metric = unregistered(["path"])
    metric.labels("a").observe(1.0), metric.labels("b").observe_many([2.0, 4.0])
    whole, parts = metric.snapshot(), metric.snapshots()
    metric.labels("a").observe(8.0)
    whole.update(100), parts["b",].update(100)
    assert (whole.sum, parts["a",].sum, parts["b",].sum) == (107, 1, 106)
    assert metric.snapshot().sum == 15 and isinstance(whole, ogive.LogHistogram)


def test_many_threads_lose_nothing_and_read_their_own_writes(monkeypatch):
    monkeypatch.setattr(series, "_MOST_WAITING", 300)
    metric, interval = unregistered(["own"], buckets=[0.5]), sys.getswitchinterval()

    def work(thread):
        for step in range(1, 6):
            for value in [0.25, 1.0] * 1000:
                metric.labels("shared").observe(value)
            metric.labels("shared").observe_many([0.25, 1.0])
            metric.labels(thread).observe(1.0)
            assert metric.labels(thread).snapshot().count == step
            assert metric.labels("shared").snapshot().count >= 2002 * step

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(work, range(6)))
    finally:
        sys.setswitchinterval(interval)
    assert buckets_of(metric, own="shared") == {0.5: 30_030, math.inf: 60_060}
    assert metric.labels("shared").snapshot().sum == 30_030 * 1.25


def test_a_count_that_is_interrupted_or_entered_again_loses_nothing(monkeypatch):
    monkeypatch.setattr(series, "_MOST_WAITING", 4)
    metric, updated, seen = unregistered(), series.Counts.updated, []
    interruptions = []

    def interrupted(*arguments):
        if interruptions:
            interruptions.pop()()
        return updated(*arguments)

    monkeypatch.setattr(series.Counts, "updated", interrupted)
    for interruption in [
        lambda: signal.raise_signal(signal.SIGINT),
        lambda: metric.observe(9.0),
        lambda: metric.observe_many([100.0]),
        lambda: seen.append(metric.snapshot().count),
    ]:
        interruptions.append(interruption)
        with contextlib.suppress(KeyboardInterrupt):
            while interruptions:
                seen.append("observed")
                metric.observe(1.0)
    ones = seen.count("observed")
    assert seen[-1] == ones + 2 and metric.snapshot().sum == ones + 109
    for _ in range(21):
        metric.observe(1.0)
    assert len(metric.labels()._waiting) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_read_and_close():
    code = """if True:
        import os, sys, ogive
        metric = ogive.metrics.HistogramMetric("wait", "")
        metric.observe(1.0)
        with ogive.metrics.MetricsServer(0):
            if not os.fork():
                sys.exit(6 + metric.snapshot().count)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "7\n"


def test_the_timer_times_blocks_functions_and_coroutines(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(timer, "perf_counter", lambda: now[0])
    metric = unregistered()

    @metric.time()
    def count_down(steps):
        now[0] += 1
        return steps and count_down(steps - 1)

    @metric.time()
    async def wait():
        await asyncio.sleep(0)
        now[0] += 16
        return "done"

    with pytest.raises(ZeroDivisionError), metric.time():
        now[0] += 0.25
        raise ZeroDivisionError
    assert (count_down(1), asyncio.run(wait()), wait.__name__) == (0, "done", "wait")
    assert metric.snapshot().quantile([0, 0.5, 0.75, 1]).tolist() == pytest.approx([0.25, 1, 2, 16])
    with metric.time() as running, pytest.raises(RuntimeError, match="already running"):
        running.__enter__()


@pytest.mark.parametrize("kind", KINDS)
def test_static_and_variable_labels_are_escaped(kind, registry):
    metric = kind("jobs", "Two\nlines \\", ["path"], static_labels={"v": 2}, registry=registry)
    awkward = 'a"b\\c\nd} 1\n# é'
    add_one(metric, awkward), add_one(metric, os.fsdecode(b"\xff")), add_one(metric, awkward)
    assert metric.labels(path=awkward) is metric.labels(awkward)
    name = "jobs" + {CounterMetric: "_total", GaugeMetric: "", HistogramMetric: "_count"}[kind]
    expected = [({"v": "2", "path": awkward}, 2), ({"v": "2", "path": "\\xff"}, 1)]
    assert scraped(registry, name) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_label_sets_past_the_limit_share_one_series(kind):
    metric = kind("jobs", "", ["user", "host"], max_series=2, registry=None)
    add_one(metric, "a", 1), add_one(metric, "b", 1)
    with pytest.warns(RuntimeWarning, match="max_series=2"):
        add_one(metric, "c", 1)
    add_one(metric, "d", 1), add_one(metric, "a", 1)
    assert amounts(metric) == {("a", "1"): 2, ("b", "1"): 1, ("__overflow__",) * 2: 2}
    metric.remove("a", 1), metric.remove("never", 1), add_one(metric, "e", 1)
    assert amounts(metric) == {("b", "1"): 1, ("e", "1"): 1, ("__overflow__",) * 2: 2}
    assert "a" not in {sample.labels["user"] for sample in metric.collect()[0].samples}


def test_threads_that_race_for_a_new_series_get_the_same_one():
    metric, barrier = unregistered(["path"]), threading.Barrier(4)

    def work(_):
        barrier.wait()
        return [metric.labels(path) for path in range(200)]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(work, range(4))
    assert others == [first] * 3


def test_counters_and_gauges_are_prometheus_clients(registry):
    done = CounterMetric("done_total", "", static_labels={"zone": "a"}, registry=registry)
    depth = GaugeMetric("depth", "", registry=registry)
    done.inc(), done.inc(2), depth.set(7), depth.dec(), depth.inc(0.5)
    before = done.snapshots()
    done.inc()
    assert (before, depth.snapshots()) == ({(): 3}, {(): 6.5})
    assert registry.get_sample_value("done_total", {"zone": "a"}) == 4
    assert isinstance(done.labels(), prometheus_client.Counter)


def test_the_default_registry_is_prometheus_clients_and_refuses_a_taken_name():
    metric = HistogramMetric("test_default_wait", "")
    try:
        assert prometheus_client.REGISTRY.get_sample_value("test_default_wait_count") == 0
        for name in ("test_default_wait_sum", "test_default_wait_nan_total"):
            with pytest.raises(ValueError, match="Duplicated"):
                GaugeMetric(name, "")
    finally:
        prometheus_client.REGISTRY.unregister(metric)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: HistogramMetric("a b", ""), ValueError, "name must be"),
        (lambda: HistogramMetric("a", None), TypeError, "description"),
        (lambda: unregistered("path"), TypeError, "a list of names"),
        (lambda: unregistered(["le"]), ValueError, "'le' is already in use"),
        (lambda: unregistered(["__a"]), ValueError, "not a label name"),
        (lambda: unregistered(["a"], static_labels={"a": 1}), ValueError, "already in use"),
        (lambda: unregistered(buckets=[1, 1]), ValueError, "rise strictly"),
        (lambda: unregistered(buckets=[1, math.nan]), ValueError, "buckets"),
        (lambda: unregistered(max_series=0), ValueError, "max_series"),
        (lambda: unregistered(["a"]).observe(1), ValueError, "choose a series"),
        (lambda: unregistered(["a"]).time(), ValueError, "choose a series"),
        (lambda: unregistered(["a"]).labels(), ValueError, "a value for each"),
        (lambda: unregistered(["a"]).labels(b=1), ValueError, "a value for each"),
        (lambda: unregistered(["a", "b"]).labels(1, b=1), ValueError, "a value for each"),
    ],
)
def test_misuse_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_without_the_extra_the_error_says_what_to_install():
    code = """if True:
        import sys
        sys.modules["prometheus_client"] = sys.modules["opentelemetry"] = None
        import ogive
        calls = [lambda: ogive.metrics.GaugeMetric("a", ""), ogive.metrics.make_wsgi_app]
        for call in [*calls, lambda: ogive.metrics.to_otlp(ogive.LogHistogram())]:
            try:
                call()
            except ModuleNotFoundError as error:
                print(error)
    """
    assert subprocess.check_output([sys.executable, "-c", code]).count(b".[metrics]") == 3
