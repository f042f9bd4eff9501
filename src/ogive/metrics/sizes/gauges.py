"""Interval histograms as Prometheus gauges with a `range` label."""

from __future__ import annotations

import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, Self

from ogive._support.errors import OgiveTypeError
from ogive.arrays.edges import check_count
from ogive.metrics.export import extras, multiprocess
from ogive.metrics.export.naming import (
    OVERFLOW,
    check_label_names,
    checked_description,
    checked_name,
    encodable,
    warn_of_overflow,
)
from ogive.metrics.sizes import shared_gauges
from ogive.metrics.sizes.intervals import IntervalHistogram

if TYPE_CHECKING:
    from prometheus_client.core import Metric

_LabelSet = tuple[tuple[str, str], ...]
_HELP_ESCAPES = {ord("\\"): r"\\", ord("\n"): r"\n"}
_VALUE_ESCAPES = _HELP_ESCAPES | {ord('"'): r"\""}


class Gauge(NamedTuple):
    name: str
    description: str
    samples: list[tuple[dict[str, str], int]]


class IntervalCollector:
    """Exports interval histograms as Prometheus gauges with a `range` label.

    Register it with a prometheus_client registry, or call `to_text`. It reads the current counts at
    each scrape, and exports up to three gauges:

    - `<name>` counts each value once, in the first interval that contains it.
    - `<name>_overlapping` has the full count of each interval that overlaps an earlier one.
    - `<name>_unplaced` counts the NaNs and the values that are in no interval.

    Args:
        name: The name of the main gauge.
        description: The help text.
        labels: Fixed labels that every sample has.
        max_series: The maximum number of label sets. Further ones are summed under `__overflow__`.

    Examples:
        >>> from ogive.metrics import IntervalCollector, IntervalHistogram
        >>> statuses = IntervalHistogram({"ok": (200, 299)}).update([200, 204])
        >>> collector = IntervalCollector("responses", "Responses by status.")
        >>> print(collector.add(statuses, method="GET").to_text(), end="")
        # HELP responses Responses by status.
        # TYPE responses gauge
        responses{method="GET",range="ok"} 2
    """

    __module__ = "ogive.metrics"
    _shared_folder: str | None = None  # until it is registered; a pickle from 0.1.0 lacks it

    def __init__(
        self,
        name: str,
        description: str,
        labels: Mapping[str, object] | None = None,
        *,
        max_series: int = 1000,
    ) -> None:
        self._name = checked_name(name)
        self._description = checked_description(description)
        self._labels = _checked_labels(labels or {}, ())
        self._max_series = check_count(max_series, name="max_series")
        self._series: dict[_LabelSet, IntervalHistogram] = {}

    def add(self, histogram: IntervalHistogram, /, **labels: object) -> Self:
        """Export `histogram` with these additional labels, and return this collector.

        It replaces any histogram that was added with the same labels.
        """
        if not isinstance(histogram, IntervalHistogram):
            raise OgiveTypeError(
                f"histogram must have intervals, unlike {type(histogram).__name__}"
            )
        key = tuple(sorted(_checked_labels(labels, self._labels).items()))
        if len(self._series) == self._max_series and key not in self._series:
            warn_of_overflow(self._name, self._max_series, stacklevel=3)
        self._series[key] = histogram
        if self._shared_folder is not None:
            self._share(key)
        return self

    def to_text(self) -> str:
        """Return the gauges in Prometheus's text format. This does not need prometheus_client."""
        return exposition(self._gauges())

    def collect(self) -> Iterator[Metric]:
        """Return the gauges that have samples. A registry calls this at each scrape."""
        return _as_metrics(gauge for gauge in self._gauges() if gauge.samples)

    def describe(self) -> Iterator[Metric]:
        """Return every gauge that may appear, so that a registry can check their names."""
        # A registry calls this on `register`. A collector used for `to_text` stays private.
        if self._shared_folder is None and (folder := multiprocess.shared_folder()):
            self._shared_folder = folder
            for own in list(self._series):
                self._share(own)
        return _as_metrics(gauge._replace(samples=[]) for gauge in self._gauges())

    def _share(self, own: _LabelSet) -> None:
        """Keep the shared folder up to date with one histogram, in place of any before it."""
        assert self._shared_folder is not None
        exported = own
        if own not in itertools.islice(self._series, self._max_series):
            exported = _overflowed(own)

        def samples(histogram: IntervalHistogram) -> dict[str, int]:
            return {
                multiprocess.sample_key(name, "", labels, description): value
                for name, description, found in self._gauges_of([(exported, histogram)])
                for labels, value in found
            }

        owner = self._name, frozenset(self._labels.items()), own
        shared_gauges.share(self._shared_folder, owner, self._series[own], samples)

    def _gauges(self) -> list[Gauge]:
        return self._gauges_of(
            (own if place < self._max_series else _overflowed(own), histogram)
            for place, (own, histogram) in enumerate(self._series.copy().items())
        )

    def _gauges_of(self, series: Iterable[tuple[_LabelSet, IntervalHistogram]]) -> list[Gauge]:
        once, wide, unplaced = (Counter[_LabelSet]() for _ in range(3))
        for own, live in series:
            held = copy.copy(live)
            rows = zip(held.to_dict().items(), held.to_slots(), held._overlaps(), strict=True)
            for (label, total), first, overlaps in rows:
                ranged = (*own, ("range", encodable(label)))
                if overlaps:
                    wide[ranged] += total
                if first or not overlaps:
                    once[ranged] += first
            for kind, count in (("outside", held.outside), ("nan", held.nan_count)):
                if count:
                    unplaced[*own, ("range", kind)] += count
        name = self._name
        return [
            Gauge(name + suffix, words, [(self._labels | dict(key), n) for key, n in sums.items()])
            for suffix, words, sums in (
                ("", self._description, once),
                ("_overlapping", f"Ranges that overlap others in {name}.", wide),
                ("_unplaced", f"Values in no range of {name}.", unplaced),
            )
        ]


def exposition(gauges: Iterable[Gauge]) -> str:
    """Prometheus's text format, of the gauges that have samples."""
    lines = []
    for name, description, samples in gauges:
        if samples:
            lines += [
                f"# HELP {name} {description.translate(_HELP_ESCAPES)}",
                f"# TYPE {name} gauge",
            ]
        for labels, value in samples:
            pairs = [f'{key}="{text.translate(_VALUE_ESCAPES)}"' for key, text in labels.items()]
            lines.append(f"{name}{{{','.join(pairs)}}} {value}")
    return "".join(f"{line}\n" for line in lines)


def _overflowed(labels: _LabelSet) -> _LabelSet:
    return tuple((label, OVERFLOW) for label, _ in labels)


def _checked_labels(labels: Mapping[str, object], taken: Iterable[str]) -> dict[str, str]:
    check_label_names(labels, ["range", *taken])
    # Prometheus takes an empty label for an absent one, so the two must be one series here.
    return {name: text for name, value in labels.items() if (text := encodable(str(value)))}


def _as_metrics(gauges: Iterable[Gauge]) -> Iterator[Metric]:
    for name, description, samples in gauges:
        metric = extras.load("prometheus_client.core").Metric(name, description, "gauge")
        for labels, value in samples:
            metric.add_sample(name, labels, value)
        yield metric
