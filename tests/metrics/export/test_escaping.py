"""Other collectors' names, under each escaping scheme and in each format."""

import warnings

import prometheus_client
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import parser
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.openmetrics import parser as openmetrics_parser

from ogive import metrics
from ogive.formats import prometheus
from tests.helpers.scraping import request

PROTOBUF = (
    "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited"
)
OPENMETRICS = "application/openmetrics-text;version=1.0.0"
FORMATS = [PROTOBUF, OPENMETRICS, "text/plain;version=1.0.0", "text/plain;version=0.0.4"]
SCHEMES = ["allow-utf-8", "underscores", "dots", "values"]
each_format = pytest.mark.parametrize("form", FORMATS, ids=["protobuf", "om", "text1", "text0"])


@pytest.fixture
def registry():
    return prometheus_client.CollectorRegistry()


def scrape(registry, accept):
    """The content type, and the name, labels and value of each gauge and counter."""
    headers, body = request(metrics.make_wsgi_app(registry), accept)
    kind = headers["Content-Type"]
    if kind.startswith(prometheus.MEDIA_TYPE):
        return kind, [
            (family.name, {pair.name: pair.value for pair in each.label}, value)
            for family in prometheus.read_families(body)
            for each in family.metric
            if (value := each.gauge.value or each.counter.value)
        ]
    reader = openmetrics_parser if "openmetrics" in kind else parser
    families = reader.text_string_to_metric_families(body.decode())
    samples = [sample[:3] for family in families for sample in family.samples]
    return kind, [sample for sample in samples if not sample[0].endswith("_created")]


@each_format
@pytest.mark.parametrize(
    ("scheme", "name", "label"),
    [
        ("allow-utf-8", "http.queue_size_total", "né:_.x"),
        ("underscores", "http_queue_size_total", "n____x"),
        ("dots", "http_dot_queue__size_total", "n_______dot_x"),
        ("values", "U__http_2e_queue__size_total", "U__n_e9__3a____2e_x"),
    ],
)
def test_names_follow_the_scheme_that_is_asked_for(registry, form, scheme, name, label):
    counter = prometheus_client.Counter("http.queue_size", "", ["né:_.x"], registry=registry)
    counter.labels("a.b").inc(2)
    kind, samples = scrape(registry, f"{form};escaping={scheme}")
    assert kind.startswith(form.partition(";")[0]) and kind.endswith(f"; escaping={scheme}")
    assert samples == [(name, {label: "a.b"}, 2)]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_escaping_agrees_with_prometheus_client(registry, scheme):
    prometheus_client.Histogram("a.b_c", "", ["x.y", "z_"], registry=registry).labels(1, 2)
    prometheus_client.Summary("9:lives\U0001f600", "", unit="seconds", registry=registry)
    prometheus_client.Info("build.info", "", registry=registry).info({"git.sha": "f00"})
    prometheus_client.Counter("plain_name", "", registry=registry).inc(1, {"trace.id": "f00"})
    metrics.HistogramMetric("wait_seconds", "", buckets=[1], registry=registry)
    body = request(metrics.make_wsgi_app(registry), f"{OPENMETRICS};escaping={scheme}")[1]
    theirs = openmetrics.generate_latest(registry, scheme)
    read = openmetrics_parser.text_string_to_metric_families
    assert list(read(body.decode())) == list(read(theirs.decode()))


@pytest.mark.parametrize(
    ("accept", "name"),
    [
        # Prometheus 2, and then the two ways in which versions of Prometheus 3 ask.
        (f"{PROTOBUF},{OPENMETRICS};q=0.8,text/plain;version=0.0.4;q=0.5,*/*;q=0.1", "a_b"),
        (f"{PROTOBUF};escaping=allow-utf-8;q=0.6,{OPENMETRICS};escaping=allow-utf-8;q=0.5", "a.b"),
        (f"{PROTOBUF};q=0.6,{OPENMETRICS};escaping=allow-utf-8;q=0.5,*/*;q=0.1", "a.b"),
        (f"{OPENMETRICS};escaping=allow-utf-8;q=0.5,{PROTOBUF};escaping=dots;q=0.6", "a_dot_b"),
        (f"{PROTOBUF};escaping=unheard-of", "a_b"),
    ],
)
def test_a_request_for_protobuf_may_state_its_scheme_on_another_format(registry, accept, name):
    prometheus_client.Gauge("a.b", "", registry=registry).set(1)
    kind, samples = scrape(registry, accept)
    assert kind.startswith(prometheus.CONTENT_TYPE)
    assert samples == [(name, {}, 1)]


@each_format
def test_names_that_would_collide_are_spelled_out(registry, form):
    prometheus_client.Counter("a.b", "", registry=registry).inc(1)
    prometheus_client.Gauge("a_b_total", "", registry=registry).set(2)
    labelled = prometheus_client.Gauge("c.d", "", ["x.y", "x_y", "..name.."], registry=registry)
    labelled.labels("dot", "bar", "other").set(3)
    with pytest.warns(RuntimeWarning, match="would collide") as caught:
        _, samples = scrape(registry, form)
    assert "'a.b'" in str(caught[0].message)
    assert samples == [
        ("U__a_2e_b_total", {}, 1),
        ("a_b_total", {}, 2),
        ("c_d", {"U__x_2e_y": "dot", "x_y": "bar", "U___2e__2e_name_2e__2e_": "other"}, 3),
    ]


NAMES = st.sampled_from(["a.b", "a_b", "a-b", "a__b", "a..b", "a_dot_b", "U__a_2e_b", "U__a_2e_b_"])


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(NAMES, NAMES), min_size=2, unique=True),
    st.sampled_from(FORMATS),
    st.sampled_from(SCHEMES),
)
def test_series_that_differ_still_differ(series, form, scheme):
    class Collector:
        def collect(self):
            families = {name: prometheus_client.Metric(name, "", "gauge") for name, _ in series}
            for value, (name, label) in enumerate(series, 1):
                families[name].add_sample(name, {label: "x"}, value)
            return families.values()

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "with escaping")
        _, samples = scrape(Collector(), f"{form};escaping={scheme}")
    by_series = {(name, *labels): value for name, labels, value in samples}
    assert sorted(by_series.values()) == list(range(1, len(series) + 1))


def test_native_buckets_and_nans_survive_renaming(registry):
    metrics.HistogramMetric("wait_seconds", "", registry=registry).observe_many([1, 2, None])
    body = request(metrics.make_wsgi_app(registry), f"{PROTOBUF};escaping=dots")[1]
    ((name, _, histogram),) = metrics.read_scrape(body)
    assert (name, histogram.count, histogram.nan_count) == ("wait__seconds", 2, 1)
