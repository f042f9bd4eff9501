"""What a prometheus_client registry collects, as protobuf `MetricFamily` messages."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ogive.formats import prometheus
from ogive.metrics.export import extras, native
from ogive.metrics.export.exchange import Exchanged

# For each of prometheus_client's types: the protobuf type, the suffix of the family's name, and
# the suffixes of the samples that make up one message.
_TYPES = {
    "counter": (prometheus.COUNTER, "_total", ("_total", "_created")),
    "gauge": (prometheus.GAUGE, "", ("",)),
    "info": (prometheus.GAUGE, "_info", ("_info",)),
    "stateset": (prometheus.GAUGE, "", ("",)),
    "summary": (prometheus.SUMMARY, "", ("", "_count", "_sum", "_created")),
    "histogram": (prometheus.HISTOGRAM, "", ("", "_bucket", "_count", "_sum", "_created")),
    "gaugehistogram": (prometheus.GAUGE_HISTOGRAM, "", ("_bucket", "_gcount", "_gsum")),
}
_UNTYPED = (prometheus.UNTYPED, "", ("",))
_FIELDS = ("counter", "gauge", "summary", "untyped", "histogram", "histogram")


def encode(metrics: Iterable[Any]) -> bytes:
    """The body of a protobuf scrape, with every name as it is given."""
    return prometheus.write_families(
        family for metric in metrics for family in _families(metric) if family.metric
    )


def with_native_buckets(
    count: Any, buckets: Callable[[], Exchanged], created: int | None = None
) -> Any:
    """A histogram's `_count` sample, with attributes that pass through a registry unseen by text.

    `created` is in nanoseconds.
    """
    sample = _sample_with_attributes()(*count)
    sample.buckets = buckets
    sample.created = created
    return sample


@functools.cache
def _sample_with_attributes() -> Any:
    return type("Sample", (extras.load("prometheus_client.samples").Sample,), {})


def _families(metric: Any) -> Iterator[Any]:
    """The metric's own family, then an untyped one for any sample that has no place in that."""
    kind, suffix, suffixes = _TYPES.get(metric.type, _UNTYPED)
    parts = {metric.name + each: each for each in suffixes}
    own = _family(metric.name + suffix, metric.documentation, kind)
    others: dict[str, Any] = {}
    messages: dict[tuple[tuple[str, str], ...], Any] = {}
    for sample in metric.samples:
        part = parts.get(sample.name)
        labels = dict(sample.labels)
        needed = _splitting_label(kind, part) if sample.native_histogram is None else None
        if part is None or (needed is not None and needed not in labels):
            if sample.name not in others:
                others[sample.name] = _family(sample.name, metric.documentation, prometheus.UNTYPED)
            _add_message(others[sample.name], labels, sample).untyped.value = sample.value
            continue
        place = math.nan if needed is None else float(labels.pop(needed))
        if (key := tuple(sorted(labels.items()))) not in messages:
            messages[key] = _add_message(own, labels, sample)
        _write(getattr(messages[key], _FIELDS[kind]), kind, part, place, sample)
    yield own
    yield from others.values()


def _splitting_label(kind: int, part: str | None) -> str | None:
    """The label that tells apart the samples of one message."""
    if part == "_bucket" or (part == "" and kind == prometheus.HISTOGRAM):
        return "le"
    return "quantile" if part == "" and kind == prometheus.SUMMARY else None


def _family(name: str, description: str, kind: int) -> Any:
    return prometheus.MESSAGES.make("MetricFamily", name=name, help=description, type=kind)


def _add_message(family: Any, labels: Mapping[str, str], sample: Any) -> Any:
    message = family.metric.add(label=_pairs(labels))
    if sample.timestamp is not None:
        message.timestamp_ms = int(float(sample.timestamp) * 1000)
    return message


def _pairs(labels: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in sorted(labels.items())]


def _write(message: Any, kind: int, part: str, place: float, sample: Any) -> None:
    value = sample.value
    if sample.native_histogram is not None:
        _copy_native(message, sample.native_histogram)
    elif part == "_created":
        _set_time(message.created_timestamp, round(value * 1e9))
    elif part in ("_sum", "_gsum"):
        message.sample_sum = value
    elif kind == prometheus.SUMMARY and part:
        message.sample_count = round(value)
    elif kind == prometheus.SUMMARY:
        message.quantile.add(quantile=place, value=value)
    elif part == "_bucket":
        bucket = message.bucket.add(upper_bound=place)
        _set_count(bucket, "cumulative_count", value)
        _set_exemplar(bucket, sample.exemplar)
        if place == math.inf:
            _set_count(message, "sample_count", value)
    elif part in ("_count", "_gcount"):
        _set_count(message, "sample_count", value)
        if hasattr(sample, "buckets"):
            native.fill(message, sample.buckets())
            if sample.created is not None:
                _set_time(message.created_timestamp, sample.created)
    else:
        message.value = value
        if kind == prometheus.COUNTER:
            _set_exemplar(message, sample.exemplar)


def _set_count(message: Any, field: str, count: float) -> None:
    """Readers take the float field where it is above zero, and old ones know only the other."""
    if 0 <= count < 2**64:
        setattr(message, field, int(count))
    if getattr(message, field) != count:
        setattr(message, f"{field}_float", count)


def _set_time(timestamp: Any, nanoseconds: int) -> None:
    timestamp.seconds, timestamp.nanos = divmod(nanoseconds, 10**9)


def _set_exemplar(message: Any, exemplar: Any) -> None:
    if exemplar is not None:
        message.exemplar.value = exemplar.value
        for pair in _pairs(exemplar.labels):
            message.exemplar.label.add(**pair)
        if exemplar.timestamp is not None:
            _set_time(message.exemplar.timestamp, round(float(exemplar.timestamp) * 1e9))


def _copy_native(message: Any, theirs: Any) -> None:
    """Another collector's native histogram, in prometheus_client's own form."""
    message.sample_count = int(theirs.count_value)
    message.zero_count = int(theirs.zero_count)
    message.sample_sum = theirs.sum_value
    message.schema = theirs.schema
    message.zero_threshold = theirs.zero_threshold
    for sign in ("negative", "positive"):
        for offset, length in getattr(theirs, f"{sign[:3]}_spans") or ():
            getattr(message, f"{sign}_span").add(offset=offset, length=length)
        getattr(message, f"{sign}_delta").extend(getattr(theirs, f"{sign[:3]}_deltas") or ())
