"""The scales that Prometheus takes, and OTLP's rule for sums."""

import math
import sys

import numpy as np
import prometheus_client
import pytest

from ogive import LogHistogram, metrics
from tests.helpers.scraping import request

LARGEST = sys.float_info.max
SMALLEST = math.ulp(0)


def sent(metric):
    found = metrics.otlp_request([metric]).resource_metrics[0].scope_metrics[0].metrics
    return {each.name: each for each in found}


def only_point(metric):
    (point,) = sent(metric)["wait"].exponential_histogram.data_points
    return point


@pytest.mark.parametrize(
    ("values", "max_buckets", "scale"),
    [
        ([1e-200, 1], 30, -4),
        ([1e-99, 1e99], 2, -4),
        ([-LARGEST, -SMALLEST, 0, SMALLEST, LARGEST], 2, -4),
        ([3, 1000], 10, 0),
    ],
)
def test_a_metric_keeps_to_max_buckets_as_far_as_the_coarsest_scale(values, max_buckets, scale):
    registry = prometheus_client.CollectorRegistry()
    metric = metrics.HistogramMetric("wait", "", max_buckets=max_buckets, registry=registry)
    metric.observe_many(values)
    point = only_point(metric)
    assert (point.scale, point.count) == (scale, len(values))
    indices = np.flatnonzero(point.positive.bucket_counts) + point.positive.offset
    assert indices.tolist() == [math.ceil(math.log2(x) * 2**scale) - 1 for x in values if x > 0]

    (scraped,) = metrics.read_scrape(request(metrics.make_wsgi_app(registry))[1])
    assert scraped.histogram.scale == scale
    assert scraped.histogram.values().tolist() == metrics.from_otlp(point).values().tolist()

    expected = LogHistogram(max_buckets=max_buckets).update(np.array(values, float))
    assert metric.labels().snapshot().to_bytes() == expected.to_bytes()


@pytest.mark.parametrize("export", [metrics.to_otlp, metrics.to_native])
def test_a_histogram_below_the_coarsest_scale_is_refused(export):
    histogram = LogHistogram(max_buckets=30).update([1e-200, 1])
    with pytest.raises(ValueError, match=r"fallen to -5.*raise max_buckets to 265"):
        export(histogram)


def test_the_finest_scale_is_one_that_each_format_takes():
    registry = prometheus_client.CollectorRegistry()
    options = {"relative_error": 5.3e-6, "max_buckets": None, "registry": registry}
    metric = metrics.HistogramMetric("wait", "", **options)
    metric.observe(LARGEST)
    point = only_point(metric)
    assert (point.scale, point.positive.offset) == (17, 1024 * 2**17 - 1)
    (scraped,) = metrics.read_scrape(request(metrics.make_wsgi_app(registry))[1])
    assert scraped.histogram.scale == 8


def test_a_series_with_negative_values_gives_its_sum_separately():
    metric = metrics.HistogramMetric("wait", "", ["sign"], registry=None)
    metric.labels("mixed").observe_many([-1, 4.5])
    metric.labels("positive").observe_many([-0.0, 2, -math.inf])
    found = sent(metric)
    mixed, positive = found["wait"].exponential_histogram.data_points
    assert not mixed.HasField("sum")
    assert positive.sum == 2
    separate = found["wait_signed_sum"].sum
    (point,) = separate.data_points
    assert (point.as_double, point.attributes) == (3.5, mixed.attributes)
    assert not separate.is_monotonic


def test_a_point_has_no_sum_beside_negative_values_or_when_it_is_unknown():
    assert not metrics.to_otlp(LogHistogram().update([-1, 4.5])).HasField("sum")
    point = metrics.to_otlp(LogHistogram().update([1, 4.5]))
    assert point.sum == 5.5
    point.ClearField("sum")
    assert not metrics.to_otlp(metrics.from_otlp(point)).HasField("sum")
