"""Native histograms, OTLP and the WSGI app."""

import gzip
import math
import struct
import urllib.request
import warnings

import numpy as np
import prometheus_client
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.metrics.v1.metrics_pb2 import ExponentialHistogramDataPoint as Point
from prometheus_client.samples import BucketSpan, NativeHistogram

import ogive
from ogive import LogHistogram, metrics
from ogive.formats import prometheus
from ogive.formats.prometheus import CONTENT_TYPE, MESSAGES
from tests.helpers.scraping import occupied, request


def native(**fields):
    return MESSAGES.write("Histogram", **fields)


def spans(*pairs):
    return [{"offset": offset, "length": length} for offset, length in pairs]


def test_the_bytes_of_a_native_histogram():
    histogram = LogHistogram(1).update([1, 2, 2, 2, 16, 0, -0.5])
    assert metrics.to_native(histogram) == b"".join(
        [
            b"\x08\x07\x11" + struct.pack("<d", 22.5),  # the count and the sum
            b"\x28\x00\x31"
            + struct.pack("<d", 5e-324)
            + b"\x38\x01",  # the schema, and the zero bucket
            b"\x4a\x04\x08\x01\x10\x01\x50\x02",  # a negative span at -1, and its count
            b"\x62\x04\x08\x00\x10\x02\x62\x04\x08\x04\x10\x01",  # two from 0; skip two; one
            b"\x68\x02\x68\x04\x68\x03",  # the deltas 1, 2 and -2
        ]
    )


def test_an_otlp_point():
    point = metrics.to_otlp(LogHistogram(1).update([1, 2, 16, 0, -0.5], [1, 3.0, 1, 2, 1]))
    assert point == Point(
        count=8,
        zero_count=2,
        positive={"offset": -1, "bucket_counts": [1, 3, 0, 0, 1]},
        negative={"offset": -2, "bucket_counts": [1]},
        min=-0.5,
        max=16,
    )


@pytest.mark.parametrize(
    ("layout", "deltas"),
    [
        ([(-1, 1), (1, 2)], [4, -3, 1]),
        ([(-1, 4)], [4, -4, 1, 1]),
        ([(-3, 0), (2, 1), (1, 2)], [4, -3, 1]),
    ],
)
def test_spans_may_be_laid_out_in_any_way(layout, deltas):
    data = native(sample_count=9, positive_span=spans(*layout), positive_delta=deltas)
    read = metrics.from_native(data)
    assert occupied(read) == {(0.25, 0.5): 4, (1, 2): 1, (2, 4): 2}
    assert (read.count, read.nan_count, read.min, read.max) == (7, 2, np.nextafter(0.25, 1), 4)


@given(
    st.lists(st.floats(), max_size=20),
    st.sampled_from([None, 3, 0.375]),
    st.sampled_from([(1, 300), (0.1, None), (0.01, 1000)]),
)
def test_what_is_exported_reads_back(values, weight, settings):
    histogram = LogHistogram(settings[0], max_buckets=settings[1]).update(values, weight)
    finite = LogHistogram(settings[0], max_buckets=settings[1])
    finite.update([x for x in values if math.isfinite(x)], weight)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pairs = [(histogram, metrics.from_native(metrics.to_native(histogram)))]
        assert len(caught) == (histogram.nan_count > 0)
        if weight != 0.375:
            pairs.append(
                (finite, metrics.from_otlp(metrics.to_otlp(histogram).SerializeToString()))
            )
            assert np.array_equal(
                [finite.min, finite.max], [pairs[1][1].min, pairs[1][1].max], True
            )
    for sent, read in pairs:
        assert read.values(flow=True).tolist() == sent.values(flow=True).tolist()
        assert read.edges.tolist() == sent.edges.tolist()
        assert read.scale == sent.scale or not any(map(abs, filter(math.isfinite, values)))
        has_no_sum = sent is finite and sent.min < 0
        assert np.array_equal(read.sum, math.nan if has_no_sum else sent.sum, equal_nan=True)
        assert ogive.from_bytes(read.to_bytes()).update(1.0).total_weight == sent.total_weight + 1


def test_native_export_lowers_the_scale_to_8_and_otlp_keeps_it():
    values = np.random.default_rng(0).lognormal(size=1000)
    fine = LogHistogram(1e-4).update(values)
    read = metrics.from_native(metrics.to_native(fine))
    assert read.scale == 8 and occupied(read) == occupied(LogHistogram(0.003).update(values))
    assert metrics.to_otlp(fine).scale == fine.scale == 13
    with pytest.raises(ValueError, match="raise max_buckets"):
        metrics.to_native(LogHistogram(max_buckets=2).update([1e-99, 1e99]))


def test_an_outlier_cannot_make_a_point_huge():
    point = metrics.to_otlp(LogHistogram(1e-5).update([1e-300, 1e300]))
    assert point.count == 2 and point.scale == 9


def test_the_sdks_finest_scale_is_lowered_exactly():
    point = Point(count=3, scale=20, positive={"offset": 2**20 - 1, "bucket_counts": [1, 2]})
    read = metrics.from_otlp(point)
    assert (read.scale, read.values().tolist(), read.edges[1]) == (17, [1, 2], 2)
    assert math.isnan(read.sum)


def test_a_point_of_zeros_fixes_no_scale():
    zeros = metrics.from_otlp(Point(count=2, zero_count=2, scale=0))
    assert (zeros + LogHistogram().update(3.0)).scale == 7


def test_a_whole_request_is_not_taken_for_an_empty_point():
    metric = metrics.HistogramMetric("wait", "", registry=None)
    metric.observe(1.0)
    with pytest.raises(ValueError, match="cannot be parsed"):
        metrics.from_otlp(metrics.otlp_request([metric]).SerializeToString())


def test_otlp_refuses_fractional_weights():
    metric = metrics.HistogramMetric("wait", "", registry=None)
    metric.observe_many([1, 2], 0.5)
    with pytest.raises(ValueError, match="fractional"):
        metrics.to_otlp(metric.snapshot())
    with pytest.raises(ValueError, match=r"wait: .*fractional"):
        metrics.otlp_request([metric])


def test_what_a_message_cannot_hold_is_said():
    with pytest.warns(RuntimeWarning, match="1 NaN and 2 infinite"):
        assert metrics.to_otlp(LogHistogram().update([1, np.nan, np.inf, -np.inf])).count == 1
    with pytest.warns(RuntimeWarning, match="within 0.001 of zero"):
        assert metrics.from_otlp(Point(count=2, zero_count=2, zero_threshold=0.001)).max == 0
    assert (
        metrics.from_native(native(sample_count=2, zero_count=2, zero_threshold=2.0**-128)).count
        == 2
    )
    with pytest.raises(TypeError, match="seconds"):
        metrics.to_native(LogHistogram().update(np.timedelta64(1, "ms")))


ONE = {"sample_count": 1, "positive_span": spans((0, 1)), "positive_delta": [1]}


@pytest.mark.parametrize(
    ("read", "data", "message"),
    [
        (metrics.from_native, b"\xff", "cannot be parsed"),
        (metrics.from_native, native(sample_count=1), "no native buckets"),
        (metrics.from_native, native(**ONE | {"schema": -53}), "not the scale"),
        (metrics.from_native, native(**ONE | {"sample_count": 0}), "count is 0"),
        (metrics.from_native, native(**ONE | {"sample_count": 2**63}), "out of range"),
        (metrics.from_native, native(**ONE | {"positive_delta": [-1]}), "negative"),
        (metrics.from_native, native(**ONE | {"positive_span": spans((0, 2**31))}), "spans"),
        (metrics.from_native, native(**ONE | {"positive_span": spans((1026, 1))}), "no float64"),
        (metrics.from_native, native(**ONE | {"positive_span": spans((-1080, 1))}), "no float64"),
        (metrics.from_otlp, b"\xff", "cannot be parsed"),
        (metrics.from_otlp, native(**ONE), "cannot be parsed"),
        (metrics.from_otlp, native(**ONE, sample_sum=1.5), "cannot be parsed"),
        (metrics.from_otlp, Point(count=2, zero_count=1), "count is 2"),
        (metrics.from_otlp, Point(scale=-11), "not the scale"),
        (metrics.read_scrape, b"\x05\x0a\x01", "end inside"),
        (metrics.read_scrape, b"\x80", "end inside"),
        (metrics.read_scrape, b"# HELP a b\n", "the scrape is text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_messages_are_refused(read, data, message):
    with pytest.raises(ValueError, match=message):
        read(data)


def test_damaged_messages_are_refused_or_usable():
    rng, outcomes = np.random.default_rng(0), set()
    histogram = LogHistogram(0.5).update([-3, 0, 1, 1, 2, 90])
    samples = [
        (metrics.from_native, metrics.to_native(histogram)),
        (metrics.from_native, metrics.to_native(histogram + LogHistogram().update(5, 0.5))),
        (metrics.from_otlp, metrics.to_otlp(histogram).SerializeToString()),
    ]
    for read, data in samples * 400:
        damaged = np.frombuffer(data, "u1").copy()
        damaged[rng.integers(damaged.size, size=2)] = rng.integers(256, size=2)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "values within")
                found = read(damaged.tobytes())
        except ValueError:
            outcomes.add("refused")
        else:
            ogive.from_bytes(found.to_bytes()).quantile(0.5)
            outcomes.add("read")
    assert outcomes == {"refused", "read"}


def test_an_otlp_request_has_every_series():
    metric = metrics.HistogramMetric(
        "wait", "Waits.", ["path"], static_labels={"v": 2}, registry=None
    )
    metric.labels("/").observe_many([1, 2, np.nan]), metric.labels("/a").observe(np.inf)
    sent = metrics.otlp_request([metric], resource={"service.name": "shop", "process.pid": 7})
    (found,) = type(sent).FromString(sent.SerializeToString()).resource_metrics
    name, pid = found.resource.attributes
    assert (name.key, name.value.string_value, pid.value.int_value) == ("service.name", "shop", 7)
    main, nans, infinities = found.scope_metrics[0].metrics
    assert (main.name, main.description, main.exponential_histogram.aggregation_temporality) == (
        "wait",
        "Waits.",
        2,
    )
    first, second = main.exponential_histogram.data_points
    assert {each.key: each.value.string_value for each in first.attributes} == {
        "v": "2",
        "path": "/",
    }
    assert 0 < first.start_time_unix_nano <= first.time_unix_nano
    assert occupied(metrics.from_otlp(first)) == occupied(metric.labels("/").snapshot())
    assert (nans.name, nans.sum.data_points[0].as_int) == ("wait_nan", 1)
    assert infinities.sum.data_points[0].attributes == second.attributes


@pytest.fixture
def registry():
    registry = prometheus_client.CollectorRegistry()
    metric = metrics.HistogramMetric("wait", "Waits.", ["path"], buckets=[1], registry=registry)
    metric.labels('a"\n').observe_many([0.5, np.nan, 1.5]), metric.labels("idle")
    return registry


@pytest.mark.parametrize(
    ("accept", "protobuf"),
    [
        (CONTENT_TYPE, True),
        (f"text/plain;q=0.3, {CONTENT_TYPE.replace(' ', '')};q=0.7, */*;q=0.1", True),
        (f"{CONTENT_TYPE};q=0.2, text/plain", False),
        (f"{CONTENT_TYPE};q=0", False),
        (f"{CONTENT_TYPE};q=x", False),
        (CONTENT_TYPE.replace("delimited", "text"), False),
        ("*/*", False),
        ("", False),
    ],
)
def test_the_app_answers_in_the_format_that_is_preferred(registry, accept, protobuf):
    headers, body = request(metrics.make_wsgi_app(registry), accept)
    assert (headers["Content-Type"] == CONTENT_TYPE) == protobuf
    assert protobuf or body == prometheus_client.generate_latest(registry)


def test_a_scrape_reads_back(registry):
    app = metrics.make_wsgi_app(registry)
    headers, body = request(app, HTTP_ACCEPT_ENCODING="br, gzip")
    (name, labels, read), idle = metrics.read_scrape(gzip.decompress(body))
    assert (headers["Content-Encoding"], name, labels) == ("gzip", "wait", {"path": 'a"\n'})
    assert (read.count, read.sum, read.nan_count, idle.histogram.count) == (2, 2, 1, 0)
    assert occupied(read) == occupied(LogHistogram().update([0.5, 1.5]))
    classic = next(prometheus.read_families(request(app)[1])).metric[0].histogram.bucket
    assert [(each.upper_bound, each.cumulative_count) for each in classic] == [(1, 1), (np.inf, 2)]
    chosen = prometheus.read_families(request(app, QUERY_STRING="name[]=wait_nan_total")[1])
    assert [family.name for family in chosen] == ["wait_nan_total"]
    assert request(app, REQUEST_METHOD="POST")[0]["status"].startswith("405")


def test_other_collectors_lose_nothing_in_protobuf():
    class Collector:
        def collect(self):
            odd = prometheus_client.Metric("odd.name", "", "summary")
            odd.add_sample("odd.name", {"quantile": "0.5", "a.b": "c"}, 3, timestamp=1.5)
            odd.add_sample("odd.name_max", {}, 9)
            theirs = prometheus_client.Metric("theirs", "", "histogram")
            buckets = NativeHistogram(3, 5.0, 0, 0.0, 1, [BucketSpan(2, 1)], None, [2])
            theirs.add_sample("theirs", {}, 0, native_histogram=buckets)
            return [odd, theirs]

    registry = prometheus_client.CollectorRegistry()
    registry.register(Collector())
    prometheus_client.Counter("jobs", "", registry=registry).inc(2, {"trace_id": "f00"})
    body = request(metrics.make_wsgi_app(registry))[1]
    odd, extra, _, jobs = prometheus.read_families(body)
    (message,) = odd.metric
    assert (odd.name, message.label[0].name, message.timestamp_ms) == ("odd_name", "a_b", 1500)
    assert (message.summary.quantile[0].quantile, message.summary.quantile[0].value) == (0.5, 3)
    assert (extra.name, extra.metric[0].untyped.value) == ("odd_name_max", 9)
    counter = jobs.metric[0].counter
    assert (jobs.name, counter.value, counter.exemplar.label[0].value) == ("jobs_total", 2, "f00")
    assert counter.created_timestamp.seconds > 0
    assert occupied(metrics.read_scrape(body)[0].histogram) == {(0, 2): 1, (2, 4): 2}


def test_the_server_is_on_loopback_until_it_is_closed(registry):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with metrics.MetricsServer(0, registry=registry) as server:
        listening = server._server.socket
        assert listening.getsockname() == ("127.0.0.1", server.port)
        with opener.open(f"http://127.0.0.1:{server.port}/metrics") as answer:
            assert answer.read() == prometheus_client.generate_latest(registry)
    assert listening.fileno() == -1
