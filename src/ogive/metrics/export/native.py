"""Prometheus's native histograms."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import FLOAT64, INT64, INT64_MAX, Array
from ogive.distributions.logarithmic import LogHistogram
from ogive.formats import prometheus
from ogive.metrics.export.exchange import (
    FINEST_SCHEMA,
    NAN_SUFFIX,
    Exchanged,
    Side,
    checked,
    finite_sum,
    warn_of_left_out,
)


class Scraped(NamedTuple):
    """One native histogram of a scrape."""

    name: str
    labels: dict[str, str]
    histogram: LogHistogram


def to_native(histogram: LogHistogram) -> bytes:
    """Serialize a `LogHistogram` as a Prometheus native histogram (its `Histogram` message).

    A scale above 8 is lowered to 8, and a scale below -4 raises ValueError. Float weights produce a
    float histogram. NaNs are left out, with a warning. Infinities are counted in buckets, but are
    left out of the sum.

    Examples:
        >>> from ogive import LogHistogram
        >>> from ogive.metrics import from_native, to_native
        >>> message = to_native(LogHistogram().update([0.5, 1.5, 2.0]))
        >>> from_native(message).count
        3
    """
    histogram = checked(histogram)
    message = prometheus.MESSAGES.make("Histogram", sample_sum=finite_sum(histogram))
    fill(message, Exchanged.of(histogram, FINEST_SCHEMA, infinities=True))
    warn_of_left_out(histogram.nan_count, 0)
    return bytes(message.SerializeToString())


def from_native(data: bytes) -> LogHistogram:
    """Read a serialized Prometheus native histogram, keeping its counts and its sum.

    The message has no minimum or maximum, so `min` and `max` are the outer edges of the occupied
    buckets.

    Examples:
        >>> from ogive import LogHistogram
        >>> from ogive.metrics import from_native, to_native
        >>> histogram = from_native(to_native(LogHistogram().update([0.5, 1.5, 2.0])))
        >>> histogram.count, histogram.sum
        (3, 4.0)
    """
    message = prometheus.MESSAGES.parse("Histogram", data, may_grow=True)
    if not _is_native(message):
        raise OgiveValueError("the histogram has no native buckets")
    return _read(message)


def read_scrape(body: bytes) -> list[Scraped]:
    """Read every native histogram in the body of a protobuf response to a Prometheus scrape.

    The result has a named tuple `(name, labels, histogram)` for each series. Each histogram is a
    `LogHistogram`, as `from_native` returns.

    Examples:
        >>> from prometheus_client import CollectorRegistry
        >>> from ogive.metrics import HistogramMetric, make_wsgi_app, read_scrape
        >>> registry = CollectorRegistry()
        >>> HistogramMetric("wait_seconds", "Time queued.", registry=registry).observe(0.3)
        >>> accept = (
        ...     "application/vnd.google.protobuf; "
        ...     "proto=io.prometheus.client.MetricFamily; encoding=delimited"
        ... )
        >>> request = {"REQUEST_METHOD": "GET", "HTTP_ACCEPT": accept}
        >>> [body] = make_wsgi_app(registry)(request, lambda status, headers: None)
        >>> [(series.name, series.histogram.count) for series in read_scrape(body)]
        [('wait_seconds', 1)]
    """
    if not isinstance(body, bytes | bytearray | memoryview):
        raise OgiveTypeError(f"body must be bytes, not {type(body).__name__}")
    if bytes(body[:7]) in (b"# HELP ", b"# TYPE "):
        raise OgiveValueError(
            f"the scrape is text; ask for it with 'Accept: {prometheus.CONTENT_TYPE}'"
        )
    metrics = {
        (family.name, tuple((pair.name, pair.value) for pair in metric.label)): metric
        for family in prometheus.read_families(bytes(body))
        for metric in family.metric
    }
    found = []
    for (name, labels), metric in metrics.items():
        if _is_native(metric.histogram):
            nans = metrics.get((f"{name}{NAN_SUFFIX}_total", labels))
            if nans is None:  # the escaping "dots" doubles the underscore
                nans = metrics.get((f"{name}_{NAN_SUFFIX}_total", labels))
            apart = 0 if nans is None else nans.counter.value
            found.append(Scraped(name, dict(labels), _read(metric.histogram, apart)))
    return found


def fill(message: Any, found: Exchanged) -> None:
    """Write the count and the native buckets."""
    fractional = isinstance(found.zero, float)
    message.schema = found.scale
    # With a threshold of 0, Prometheus 2.42 takes an empty or a float histogram for a classic one.
    message.zero_threshold = math.ulp(0)
    if fractional:
        message.sample_count_float = found.weight
        message.zero_count_float = found.zero
    else:
        message.ClearField("sample_count_float")  # or the deltas would not be read
        message.sample_count = found.weight
        message.zero_count = found.zero
    for sign, (indices, weights) in (("negative", found.negative), ("positive", found.positive)):
        for offset, length in _spans(indices):
            getattr(message, f"{sign}_span").add(offset=offset, length=length)
        if fractional:
            getattr(message, f"{sign}_count").extend(weights.tolist())
        else:
            getattr(message, f"{sign}_delta").extend(np.diff(weights, prepend=0).tolist())


def _spans(indices: Array) -> list[tuple[int, int]]:
    """Each run's length, after its first index or the gap since the run before."""
    if not indices.size:
        return []
    gaps = np.diff(indices, prepend=-1) - 1
    starts = np.union1d([0], np.flatnonzero(gaps))
    return list(zip(gaps[starts].tolist(), np.diff(starts, append=gaps.size).tolist(), strict=True))


def _is_native(message: Any) -> bool:
    """Prometheus's own rule."""
    return bool(
        message.positive_span
        or message.negative_span
        or message.zero_threshold > 0
        or message.zero_count
        or message.zero_count_float
    )


def _read(message: Any, nans_apart: float = 0) -> LogHistogram:
    fractional = bool(
        message.sample_count_float
        or message.zero_count_float
        or message.negative_count
        or message.positive_count
    )
    count = message.sample_count_float if fractional else message.sample_count
    if not (0 <= count < (np.inf if fractional else INT64_MAX + 1) and 0 <= nans_apart < INT64_MAX):
        raise OgiveValueError(f"the histogram's count, {count}, is out of range")
    found = Exchanged(
        message.schema,
        _read_side(message, "negative", fractional),
        message.zero_count_float if fractional else min(message.zero_count, INT64_MAX),
        _read_side(message, "positive", fractional),
    )
    # The count takes in NaNs, which are in no bucket.
    unplaced = count - found.weight
    if fractional and abs(unplaced) <= 1e-9 * count:
        unplaced = 0
    if not 0 <= unplaced < INT64_MAX:
        raise OgiveValueError(
            f"the buckets hold {found.weight}, and the histogram's count is {count}"
        )
    nan_count = math.ceil(unplaced + nans_apart)
    return found.to_histogram(message.sample_sum, message.zero_threshold, nan_count)


def _read_side(message: Any, sign: str, fractional: bool) -> Side:
    if fractional:
        weights = np.array(getattr(message, f"{sign}_count"), FLOAT64)
    else:
        weights = np.array(getattr(message, f"{sign}_delta"), INT64).cumsum()
    spans = [(span.offset, span.length) for span in getattr(message, f"{sign}_span")]
    offsets, lengths = np.array(spans, INT64).reshape(-1, 2).T
    if lengths.sum() != weights.size or (offsets[1:] < 0).any():
        raise OgiveValueError(f"the {sign} spans do not place the {weights.size:,} counts")
    return Side(offsets.cumsum().repeat(lengths) + np.arange(weights.size), weights)
