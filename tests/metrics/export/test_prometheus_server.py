"""A real Prometheus scrapes a registry, once as text and once as protobuf."""

import contextlib
import json
import re
import shlex
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from unittest import mock

import numpy as np
import prometheus_client
import pytest
from prometheus_client.multiprocess import MultiProcessCollector

from ogive import metrics
from tests.helpers.paths import ROOT
from tests.helpers.scripts import run_script

PROMETHEUS = shutil.which("prometheus")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PROMETHEUS, reason="needs the program prometheus on the PATH"),
]

VALUES = np.random.default_rng(0).lognormal(-4, 1.5, 50_000)
BOUNDS = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3]
SHARES = [0.1, 0.5, 0.9, 0.99]
AWKWARD = 'a"b\\c\né'
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def version():
    printed = subprocess.check_output(
        [PROMETHEUS, "--version"], stderr=subprocess.STDOUT, text=True
    )
    return tuple(map(int, re.search(r"version (\d+)\.(\d+)", printed).groups()))


def documented(native):
    """The configuration and the arguments that the docs give for this version."""
    page = (ROOT / "docs/metrics.md").read_text()
    newer, older = re.findall(r"```yaml\n(.*?)```\s*```sh\nprometheus (.*?)\n```", page, re.S)
    if not native:
        return older[0], newer[1]  # neither the setting nor the flag
    return newer if version() >= (3, 8) else older


def filled_registry():
    registry = prometheus_client.CollectorRegistry()
    wait = metrics.HistogramMetric("wait", "Waits.", ["path"], registry=registry)
    wait.labels("idle")
    for value in [*VALUES[:20_000].tolist(), np.nan]:
        wait.labels(AWKWARD).observe(value)
    wait.labels("/").observe_many(VALUES[20_000:])
    for name, values, weights, options in [
        ("given", VALUES, None, {"buckets": BOUNDS, "relative_error": 1e-4}),
        ("signed", np.concatenate([-VALUES, np.zeros(1000), VALUES]), None, {}),
        ("weighted", VALUES, 0.25, {}),
    ]:
        metric = metrics.HistogramMetric(name, "", registry=registry, **options)
        metric.observe_many(values, weights)
    metrics.CounterMetric("jobs", "", static_labels={"zone": "a"}, registry=registry).inc(3)
    metrics.GaugeMetric("depth", "", registry=registry).set(-2.5)
    prometheus_client.Histogram("theirs", "", buckets=[1], registry=registry).observe(0.5)
    prometheus_client.Summary("size", "", registry=registry).observe(7)
    prometheus_client.Info("build", "", registry=registry).info({"version": "1"})
    prometheus_client.Enum("state", "", states=["on", "off"], registry=registry)
    prometheus_client.Counter("http.requests", "", registry=registry).inc(5)
    prometheus_client.Counter("http_requests", "", registry=registry).inc(6)
    prometheus_client.Gauge("pool.size", "", ["a.b", "a_b"], registry=registry).labels(1, 2).set(4)
    wide = metrics.HistogramMetric("wide", "", max_buckets=2, registry=registry)
    wide.observe_many([1e-200, 1, 1e200])
    return registry


class Server:
    def __init__(self, folder, target, native):
        settings, arguments = documented(native)
        settings, targets = re.subn(r"targets: .*", f'targets: ["127.0.0.1:{target}"]', settings)
        assert targets == 1
        (folder / "prometheus.yml").write_text(settings + "global: {scrape_interval: 2s}\n")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.log = folder / "log"
        command = [PROMETHEUS, *shlex.split(arguments), "--storage.tsdb.path=data"]
        command += [f"--web.listen-address={self.address}"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def close(self):
        self.process.kill()
        self.process.wait()

    def wait_for_a_scrape(self):
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if up := self.values("up"):
                    assert up == [1], self.get("targets")["activeTargets"][0]["lastError"]
                    return
            time.sleep(0.2)
        pytest.fail(f"nothing was scraped:\n{self.log.read_text()}")

    def get(self, route):
        with OPENER.open(f"http://{self.address}/api/v1/{route}", timeout=30) as answer:
            return json.load(answer)["data"]

    def query(self, text):
        return self.get(f"query?{urllib.parse.urlencode({'query': text})}")["result"]

    def values(self, text):
        return [float(each["value"][1]) for each in self.query(text)]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        # Scrapes warn of the colliding names, also between tests, where no filter would apply.
        stack.enter_context(mock.patch("warnings.warn"))
        registry = filled_registry()
        shared = tmp_path_factory.mktemp("shared")
        for values in ([0.5, 3], [3, 700]):
            run_script(shared, f"HistogramMetric('workers', '').observe_many({values})")
        MultiProcessCollector(registry, str(shared))
        ours = stack.enter_context(metrics.MetricsServer(0, registry=registry))
        both = {}
        for kind in ("classic", "native"):
            both[kind] = Server(tmp_path_factory.mktemp(kind), ours.port, kind == "native")
            stack.callback(both[kind].close)
        for server in both.values():
            server.wait_for_a_scrape()
        yield both


@pytest.mark.parametrize("q", SHARES)
def test_classic_quantiles_are_in_the_right_bucket(servers, q):
    truth, values = np.quantile(VALUES, q, method="inverted_cdf"), servers["classic"].values
    for buckets in ("sum by (le) (wait_bucket)", "weighted_bucket"):
        (found,) = values(f"histogram_quantile({q}, {buckets})")
        assert np.ceil(np.log2(found)) == np.ceil(np.log2(truth))
    (found,) = values(f"histogram_quantile({q}, given_bucket)")
    assert np.searchsorted(BOUNDS, found) == np.searchsorted(BOUNDS, truth)


@pytest.mark.parametrize("q", SHARES)
@pytest.mark.parametrize(("name", "scale"), [("sum(wait)", 7), ("given", 8), ("weighted", 7)])
def test_native_quantiles_are_within_a_buckets_width(servers, q, name, scale):
    truth = np.quantile(VALUES, q, method="inverted_cdf")
    found = servers["native"].values(f"histogram_quantile({q}, {name})")
    assert found == pytest.approx([truth], rel=2**2.0**-scale - 1)


def test_prometheus_has_the_same_native_buckets(servers):
    (found,) = servers["native"].query("signed")
    histogram, values = found["histogram"][1], np.concatenate([-VALUES, np.zeros(1000), VALUES])
    rules, lows, highs, counts = np.array(histogram["buckets"], float).T
    values.sort()
    # Rule 0 is open below, 1 is open above, and 3 is closed at both ends.
    below = np.where(rules == 0, values.searchsorted(lows, "right"), values.searchsorted(lows))
    up_to = np.where(rules == 1, values.searchsorted(highs), values.searchsorted(highs, "right"))
    assert counts.tolist() == (up_to - below).tolist() and counts.sum() == values.size


@pytest.mark.parametrize("kind", ["classic", "native"])
def test_everything_else_arrives_in_either_format(servers, kind):
    server = servers[kind]
    total = "histogram_sum(sum(wait))" if kind == "native" else "sum(wait_sum)"
    assert server.values(total) == pytest.approx([VALUES.sum()])
    assert [each["metric"]["path"] for each in server.query("wait_nan_total == 1")] == [AWKWARD]
    expected = {
        'jobs_total{zone="a"}': 3,
        "depth": -2.5,
        'theirs_bucket{le="+Inf"}': 1,
        "theirs_sum": 0.5,
        "size_sum / size_count": 7,
        'build_info{version="1"}': 1,
        'state{state="on"}': 1,
    }
    assert {query: server.values(query) for query in expected} == {
        query: [value] for query, value in expected.items()
    }


@pytest.mark.parametrize("kind", ["classic", "native"])
def test_names_that_would_collide_keep_their_values(servers, kind):
    if version() >= (3, 0):
        requests, size, label = "http.requests_total", "pool.size", "a.b"
    else:
        requests, size, label = "U__http_2e_requests_total", "pool_size", "U__a_2e_b"
    server = servers[kind]
    assert server.values(f'{{__name__="{requests}"}}') == [5]
    assert server.values("http_requests_total") == [6]
    (found,) = server.query(f'{{__name__="{size}"}}')
    assert (found["metric"][label], found["metric"]["a_b"]) == ("1", "2")


def test_a_series_of_any_range_is_native(servers):
    assert servers["native"].values("histogram_count(wide)") == [3]


def test_several_processes_arrive_as_one_histogram(servers):
    assert servers["classic"].values("workers_count") == [4]
    assert servers["native"].values("histogram_sum(workers)") == [706.5]
    median = servers["native"].values("histogram_quantile(0.5, workers)")
    assert median == pytest.approx([3], rel=0.01)
