"""OpenTelemetry's exponential histograms, through opentelemetry-proto."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ogive._support import version
from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive.arrays.dtypes import INT64, INT64_MAX, UINT64
from ogive.distributions.logarithmic import LogHistogram
from ogive.metrics.export import extras, naming
from ogive.metrics.export.exchange import (
    NAN_SUFFIX,
    Exchanged,
    Side,
    checked,
    export_scale,
    finite_sum,
    warn_of_left_out,
)
from ogive.metrics.export.histogram import HistogramMetric

_METRICS = "opentelemetry.proto.metrics.v1.metrics_pb2"
_SERVICE = "opentelemetry.proto.collector.metrics.v1.metrics_service_pb2"
# OTLP lists every bucket in range, the empty ones too. Beyond this many, the scale is lowered.
_MOST_BUCKETS = 1 << 20


def to_otlp(histogram: LogHistogram) -> Any:
    """Convert a `LogHistogram` to an OpenTelemetry `ExponentialHistogramDataPoint`.

    The point has the histogram's counts, sum, minimum and maximum, but no timestamps. If there are
    negative values, it has no sum, because OTLP forbids one. Fractional weights or a scale below -4
    raise ValueError. NaNs and infinities are left out, with a warning.

    Examples:
        >>> from ogive import LogHistogram
        >>> from ogive.metrics import to_otlp
        >>> point = to_otlp(LogHistogram().update([0.5, 1.5, 2.0]))
        >>> point.count, point.sum, point.scale
        (3, 4.0, 7)
    """
    histogram = checked(histogram)
    point = extras.load(_METRICS).ExponentialHistogramDataPoint()
    _fill(point, histogram, histogram.scale)
    totals = histogram.totals
    warn_of_left_out(totals.nan_count, totals.minus.number + totals.plus.number)
    return point


def from_otlp(point: Any) -> LogHistogram:
    """Read an OpenTelemetry `ExponentialHistogramDataPoint` as a `LogHistogram`.

    `point` is the protobuf message, its bytes, or a point from OpenTelemetry's Python SDK. If the
    point has no sum, `sum` is NaN. If it has no minimum and maximum, `min` and `max` are the outer
    edges of the occupied buckets.

    Examples:
        >>> from ogive import LogHistogram
        >>> from ogive.metrics import from_otlp, to_otlp
        >>> from_otlp(to_otlp(LogHistogram().update([0.5, 1.5, 2.0])))
        <LogHistogram(relative_error=0.00543): 3 values from 0.5 to 2.0>
    """
    point = _as_point(point)
    held = point.zero_count + sum(point.negative.bucket_counts) + sum(point.positive.bucket_counts)
    if held != point.count or held > INT64_MAX:
        raise OgiveValueError(
            f"the buckets hold {held:,}, and the point's count is {point.count:,}"
        )
    negative, positive = (
        Side(
            np.arange(len(side.bucket_counts)) + side.offset + 1,
            np.array(side.bucket_counts, INT64),
        )
        for side in (point.negative, point.positive)
    )
    total, low, high = (
        getattr(point, name) if point.HasField(name) else unknown
        for name, unknown in (("sum", math.nan), ("min", -math.inf), ("max", math.inf))
    )
    found = Exchanged(point.scale, negative, point.zero_count, positive)
    return found.to_histogram(total, point.zero_threshold, extremes=(low, high))


def otlp_request(
    metrics: Iterable[HistogramMetric], *, resource: Mapping[str, object] | None = None
) -> Any:
    """Build an `ExportMetricsServiceRequest` to send to an OpenTelemetry collector.

    Each series becomes a cumulative exponential histogram point. Any NaNs and infinities are
    counted in the separate sum metrics `<name>_nan` and `<name>_infinite`. OTLP forbids a sum in a
    point with negative values, so the sum of such a series is exported as `<name>_signed_sum`.
    Fractional weights raise ValueError.

    Args:
        metrics: The histogram metrics to export.
        resource: Attributes that identify the source of the metrics, such as "service.name".

    Examples:
        >>> from ogive.metrics import HistogramMetric, otlp_request
        >>> wait = HistogramMetric("wait_seconds", "Time queued.", registry=None)
        >>> wait.observe(0.3)
        >>> request = otlp_request([wait], resource={"service.name": "mailer"})
        >>> [metric.name for metric in request.resource_metrics[0].scope_metrics[0].metrics]
        ['wait_seconds']
    """
    request = extras.load(_SERVICE).ExportMetricsServiceRequest()
    of_resource = request.resource_metrics.add()
    _add_attributes(of_resource.resource.attributes, resource or {})
    of_scope = of_resource.scope_metrics.add(scope={"name": "ogive", "version": version.VERSION})
    for metric in [metrics] if isinstance(metrics, HistogramMetric) else metrics:
        if not isinstance(metric, HistogramMetric):
            raise OgiveTypeError(f"metrics must hold HistogramMetrics, not {type(metric).__name__}")
        of_scope.metrics.extend(_messages_of(metric))
    return request


def _as_point(given: Any) -> Any:
    kind = extras.load(_METRICS).ExponentialHistogramDataPoint
    if isinstance(given, kind):
        return given
    if isinstance(given, bytes | bytearray | memoryview):
        return _parsed_point(kind, bytes(given))
    if type(given).__name__ != kind.__name__:
        raise OgiveTypeError(f"point must be an {kind.__name__}, not {type(given).__name__}")
    fields = {
        name: getattr(given, name) for name in ("count", "sum", "scale", "zero_count", "min", "max")
    }
    return kind(**fields, negative=vars(given.negative), positive=vars(given.positive))


def _parsed_point(kind: Any, data: bytes) -> Any:
    refusal = f"the bytes cannot be parsed as an {kind.__name__}"
    try:
        point = kind.FromString(data)
    except extras.load("google.protobuf.message").DecodeError as error:
        raise OgiveValueError(refusal) from error
    # Other messages often parse too, but as points with no count, sum or time.
    if not (point.count or point.HasField("sum") or point.time_unix_nano):
        raise OgiveValueError(refusal)
    return point


def _messages_of(metric: HistogramMetric) -> list[Any]:
    protos = extras.load(_METRICS)
    name = metric._name
    cumulative = {"aggregation_temporality": protos.AGGREGATION_TEMPORALITY_CUMULATIVE}
    main = protos.Metric(
        name=name, description=metric._description, exponential_histogram=cumulative
    )
    nans, infinities = (
        protos.Metric(
            name=name + suffix,
            description=f"{what} left out of {name}.",
            sum={**cumulative, "is_monotonic": True},
        )
        for suffix, what in ((NAN_SUFFIX, "NaNs"), ("_infinite", "Infinities"))
    )
    signed_sums = protos.Metric(
        name=f"{name}_signed_sum",
        description=f"The sum of {name}, where it has negative values.",
        sum={**cumulative, "is_monotonic": False},
    )
    for labels, (histogram, _), created in metric._read():
        totals = histogram.totals
        points = [main.exponential_histogram.data_points.add()]
        with prefixed(name):
            _fill(points[0], histogram, export_scale(histogram, metric._max_buckets))
        infinite = totals.minus.number + totals.plus.number
        for apart, count in ((nans, totals.nan_count), (infinities, infinite)):
            if count:
                points.append(apart.sum.data_points.add(as_int=count))
        if points[0].negative.bucket_counts:
            points.append(signed_sums.sum.data_points.add(as_double=finite_sum(histogram)))
        for point in points:
            point.start_time_unix_nano = created
            point.time_unix_nano = max(time.time_ns(), created)
            _add_attributes(point.attributes, labels)
    found = [main] if main.exponential_histogram.data_points else []
    return found + [each for each in (nans, infinities, signed_sums) if each.sum.data_points]


def _add_attributes(attributes: Any, given: Mapping[str, object]) -> None:
    for key, value in given.items():
        field = {bool: "bool_value", int: "int_value", float: "double_value"}.get(type(value))
        typed = {field: value} if field else {"string_value": naming.encodable(str(value))}
        attributes.add(key=key, value=typed)


def _fill(point: Any, histogram: LogHistogram, finest: int) -> None:
    totals = histogram.totals
    body = histogram.buckets
    if body is not None:
        weights = body.cells.weights
        if weights.dtype.kind == "f" and ((weights % 1).any() or totals.weight > INT64_MAX):
            raise OgiveValueError(
                "OTLP counts in int64, and these weights are fractional or too large"
            )
        point.min = totals.low
        point.max = totals.high
    scale = min(finest, export_scale(histogram, _MOST_BUCKETS))
    found = Exchanged.of(histogram, scale, infinities=False)
    point.scale = found.scale
    point.zero_count = int(found.zero)
    total = finite_sum(histogram)  # NaN if it was read from a point that had none
    if not found.negative.indices.size and not math.isnan(total):
        point.sum = total
    point.count = point.zero_count
    for side, (indices, weights) in (
        (point.negative, found.negative),
        (point.positive, found.positive),
    ):
        if indices.size:
            counts = np.zeros(indices[-1] - indices[0] + 1, UINT64)
            counts[indices - indices[0]] = weights
            side.offset = int(indices[0]) - 1
            side.bucket_counts.extend(counts.tolist())
            point.count += int(counts.sum())
