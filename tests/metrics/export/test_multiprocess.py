"""Metrics in prometheus_client's multiprocess mode, written by other processes and read here."""

import contextlib
import math
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import prometheus_client
import pytest
from prometheus_client import multiprocess
from prometheus_client.mmap_dict import MmapedDict
from prometheus_client.parser import text_string_to_metric_families

from ogive import LogHistogram, metrics
from tests.helpers.scraping import occupied, request
from tests.helpers.scripts import run_script, start_script


@contextlib.contextmanager
def running(folder, code):
    """A worker, from when it prints a line until it is killed."""
    with start_script(folder, code) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def registry_of(folder):
    registry = prometheus_client.CollectorRegistry()
    multiprocess.MultiProcessCollector(registry, str(folder))
    return registry


def samples(registry):
    """Each value in the text format, by its name and its label values."""
    text = prometheus_client.generate_latest(registry).decode()
    found = [each for family in text_string_to_metric_families(text) for each in family.samples]
    values = {(each.name, *each.labels.values()): each.value for each in found}
    assert len(values) == len(found)
    return values


def natives(registry):
    body = request(metrics.make_wsgi_app(registry))[1]
    return {(name, *labels.values()): found for name, labels, found in metrics.read_scrape(body)}


@pytest.fixture
def shared(tmp_path, monkeypatch):
    """The folder, with ogive's metrics in this process writing to it."""
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    yield tmp_path
    from ogive.metrics.export.multiprocess import _files

    if files := _files.pop(str(tmp_path), None):
        for file in files._samples.values():
            file.close()


def test_workers_add_up_to_what_one_process_would_export(tmp_path):
    rng = np.random.default_rng(0)
    odd = [0.0, -0.0, 1.0, math.nextafter(1, 2), -2.0, 5e-324, math.inf, -math.inf, math.nan]
    data = {
        "usual": rng.lognormal(-3, 2, 20_000),
        "odd": rng.choice(odd, 200),
        # The halves have different scales, and together they have a third.
        "wide": np.sort(2 ** np.append(rng.uniform(-90, -10, 9000), rng.uniform(50, 70, 9000))),
    }
    folder = tmp_path / "shared"
    folder.mkdir()
    np.savez(tmp_path / "data.npz", **data)
    make = "HistogramMetric('wait', 'Waits.', ['kind'], static_labels={'zone': 'é'}, registry=None)"
    for half in (0, 1):
        code = f"""
            wait = {make}
            wait.labels("idle")
            for kind, values in np.load({str(tmp_path / "data.npz")!r}).items():
                own = np.split(values, 2)[{half}]
                wait.labels(kind).observe_many(own[::20])
                for value in np.delete(own, np.s_[::20]).tolist():
                    wait.labels(kind).observe(value)
        """
        run_script(folder, code)
    alone = prometheus_client.CollectorRegistry()
    wait = metrics.HistogramMetric(
        "wait", "", ["kind"], static_labels={"zone": "é"}, registry=alone
    )
    wait.labels("idle")
    for kind, values in data.items():
        wait.labels(kind).observe_many(values)

    assert samples(registry_of(folder)) == pytest.approx(samples(alone), rel=1e-12)
    merged, expected = natives(registry_of(folder)), natives(alone)
    assert merged.keys() == expected.keys()
    for key, histogram in expected.items():
        assert occupied(merged[key]) == occupied(histogram)
        assert (merged[key].count, merged[key].nan_count) == (histogram.count, histogram.nan_count)
    assert merged["wait", "usual", "é"].sum == pytest.approx(data["usual"].sum())
    assert merged["wait", "wide", "é"].scale == 4


def test_what_was_counted_before_a_fork_is_counted_once(tmp_path):
    code = """
        wait = HistogramMetric("wait", "")
        jobs = CounterMetric("jobs", "")
        sizes = IntervalHistogram({"small": (0, 9), "large": (10, 99)}).update([1, 2])
        prometheus_client.REGISTRY.register(IntervalCollector("sizes", "").add(sizes, disk="a"))
        wait.observe(1.0), wait.observe_many([1.0]), wait.observe(1.0), jobs.inc()

        def work():
            wait.observe(10.0), jobs.inc(), sizes.update([50, 500])
            print(wait.snapshot().count, flush=True)

        in_child(work), in_child(work), in_child(lambda: None)
        wait.observe(100.0)
        print(wait.snapshot().count)
    """
    assert run_script(tmp_path, code).split() == ["1", "1", "4"]
    found = samples(registry_of(tmp_path))
    assert [found[name,] for name in ("wait_count", "wait_sum", "jobs_total")] == [6, 123, 3]
    assert (found["sizes", "a", "small"], found["sizes", "a", "large"]) == (2, 2)
    assert found["sizes_unplaced", "a", "outside"] == 2
    expected = LogHistogram().update([1, 1, 1, 10, 10, 100])
    assert occupied(natives(registry_of(tmp_path))["wait",]) == occupied(expected)


def test_an_idle_worker_is_seen_and_a_killed_one_loses_nothing(tmp_path):
    code = """
        HistogramMetric("wait", "").observe(0.25)
        GaugeMetric("open", "", multiprocess_mode="livesum").set(3)
        print(flush=True)
        sys.stdin.read()
    """
    registry = registry_of(tmp_path)
    with running(tmp_path, code) as worker:
        assert (samples(registry)["wait_count",], samples(registry)["open",]) == (1, 3)
    assert worker.returncode == -signal.SIGKILL
    multiprocess.mark_process_dead(worker.pid, str(tmp_path))
    assert samples(registry)["wait_count",] == natives(registry)["wait",].count == 1
    assert ("open",) not in samples(registry)


def test_a_scrape_during_writes_is_sound(tmp_path):
    code = """
        wait = HistogramMetric("wait", "", buckets=[1], max_buckets=None, relative_error=0.003)
        wait.observe(1.0)
        print(flush=True)
        for value in np.random.default_rng(0).lognormal(0, 6, 2_000_000):
            wait.observe(value)
    """
    registry, last = registry_of(tmp_path), {}
    with running(tmp_path, code) as worker:
        # Far enough for the file to have grown twice.
        while len(last) < 5000 and worker.poll() is None:
            histogram = natives(registry)["wait",]
            buckets = occupied(histogram)
            assert histogram.nan_count == 0  # the count is that of the buckets
            assert all(buckets[edges] >= count for edges, count in last.items())
            last = buckets
    assert len(occupied(natives(registry)["wait",])) >= 5000
    assert natives(registry)["wait",].count - samples(registry)["wait_count",] in (0, 1)


def test_threads_and_interruptions_lose_nothing(shared, monkeypatch):
    wait = metrics.HistogramMetric("wait", "", registry=None)
    write, interruptions = MmapedDict.write_value, [1.0] * 3

    def interrupted(*arguments):
        if interruptions:  # as a signal handler would, between a read and its write
            wait.observe(interruptions.pop())
        write(*arguments)

    monkeypatch.setattr(MmapedDict, "write_value", interrupted)
    wait.observe(1.0)
    assert samples(registry_of(shared))["wait_count",] == 4
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [wait.observe(1.0) for _ in range(3000)], range(4)))
    assert samples(registry_of(shared))["wait_sum",] == 12_004
    assert natives(registry_of(shared))["wait",].count == 12_004


def test_weights_and_the_coarsest_scale(shared):
    weighted = metrics.HistogramMetric("weighted", "", registry=None)
    weighted.observe_many([1, 8], [0.25, 2])
    with pytest.raises(ValueError, match="weights"):
        weighted.observe_many([1, 8], [1, -1])
    wide = metrics.HistogramMetric("wide", "", max_buckets=2, registry=None)
    wide.observe_many([1e-300, 1e300]), wide.observe(-3.0)
    found = natives(registry_of(shared))
    assert list(occupied(found["weighted",]).values()) == [0.25, 2]
    assert (found["wide",].scale, found["wide",].count, found["wide",].min) == (-4, 3, -(2**16))


def test_an_interval_histogram_is_replaced_and_its_copies_are_not_followed(shared):
    def sizes(*values):
        return metrics.IntervalHistogram({"small": (0, 9)}).update(values)

    metrics.IntervalCollector("only_text", "").add(sizes(1)).to_text()
    collector, first, second = metrics.IntervalCollector("sizes", ""), sizes(1, 50), sizes(1, 2, 3)
    prometheus_client.CollectorRegistry().register(collector)
    collector.add(first).add(second)
    first.update(1), (second + first).update(1), second.merge(sizes(4))
    expected = {("sizes", "small"): 4, ("sizes_unplaced", "outside"): 0}
    assert samples(registry_of(shared)) == expected

    again = metrics.IntervalCollector("sizes", "").add(second)
    prometheus_client.CollectorRegistry().register(again)
    second.update(1)
    assert samples(registry_of(shared))["sizes", "small"] == 5


def test_native_files_of_an_earlier_run_are_ignored(tmp_path):
    for _ in range(2):
        for path in tmp_path.glob("*.db"):
            path.unlink()
        run_script(tmp_path, "HistogramMetric('wait', '').observe(1.0)")
    assert natives(registry_of(tmp_path))["wait",].count == 1


def test_a_missing_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path / "typo"))
    with pytest.raises(ValueError, match=r"PROMETHEUS_MULTIPROC_DIR.*typo.*not a folder"):
        metrics.HistogramMetric("wait", "", registry=None)
