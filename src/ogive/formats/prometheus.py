"""Prometheus's protobuf exposition: `MetricFamily` messages, each after its length."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ogive._support.errors import OgiveValueError
from ogive.formats.protos import Package

MEDIA_TYPE = "application/vnd.google.protobuf"
PARAMETERS = {"proto": "io.prometheus.client.MetricFamily", "encoding": "delimited"}
CONTENT_TYPE = "; ".join([MEDIA_TYPE, *map("=".join, PARAMETERS.items())])
COUNTER, GAUGE, SUMMARY, UNTYPED, HISTOGRAM, GAUGE_HISTOGRAM = range(6)

_LONGEST_VARINT = 10

MESSAGES = Package(
    "io.prometheus.client",
    {
        "Timestamp": {"seconds": "int64", "nanos": "int32"},
        "LabelPair": {"name": "string", "value": "string"},
        "Exemplar": {"label": "repeated LabelPair", "value": "double", "timestamp": "Timestamp"},
        "Gauge": {"value": "double"},
        "Counter": {"value": "double", "exemplar": "Exemplar", "created_timestamp": "Timestamp"},
        "Quantile": {"quantile": "double", "value": "double"},
        "Summary": {
            "sample_count": "uint64",
            "sample_sum": "double",
            "quantile": "repeated Quantile",
            "created_timestamp": "Timestamp",
        },
        "Bucket": {
            "cumulative_count": "uint64",
            "upper_bound": "double",
            "exemplar": "Exemplar",
            "cumulative_count_float": "double",
        },
        "BucketSpan": {"offset": "sint32", "length": "uint32"},
        "Histogram": {
            "sample_count": "uint64",
            "sample_sum": "double",
            "bucket": "repeated Bucket",
            "sample_count_float": "double",
            "schema": "sint32",
            "zero_threshold": "double",
            "zero_count": "uint64",
            "zero_count_float": "double",
            "negative_span": "repeated BucketSpan",
            "negative_delta": "repeated sint64",
            "negative_count": "repeated double",
            "positive_span": "repeated BucketSpan",
            "positive_delta": "repeated sint64",
            "positive_count": "repeated double",
            "created_timestamp": "Timestamp",
            "exemplars": "repeated Exemplar",
        },
        "Metric": {
            "label": "repeated LabelPair",
            "gauge": "Gauge",
            "counter": "Counter",
            "summary": "Summary",
            "untyped": "Gauge",
            "timestamp_ms": "int64",
            "histogram": "Histogram",
        },
        "MetricFamily": {
            "name": "string",
            "help": "string",
            "type": "int32",
            "metric": "repeated Metric",
            "unit": "string",
        },
    },
    syntax="proto2",
    extra="metrics",
)


def write_families(families: Iterable[Any]) -> bytes:
    body = bytearray()
    for family in families:
        data = family.SerializeToString()
        size = len(data)
        while size >= 0x80:
            body.append(size & 0x7F | 0x80)
            size >>= 7
        body.append(size)
        body += data
    return bytes(body)


def read_families(body: bytes) -> Iterator[Any]:
    start = 0
    while start < len(body):
        size = 0
        for place, byte in enumerate(body[start : start + _LONGEST_VARINT]):
            size |= (byte & 0x7F) << 7 * place
            start += 1
            if byte < 0x80:
                break
        if byte >= 0x80 or start + size > len(body):
            raise OgiveValueError("the bytes end inside a MetricFamily")
        yield MESSAGES.parse("MetricFamily", body[start : start + size], may_grow=True)
        start += size
