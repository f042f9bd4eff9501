"""`ogive.metrics.HistogramMetric`."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

from ogive.distributions.logarithmic import LogHistogram
from ogive.metrics.export import extras, multiprocess
from ogive.metrics.export.exchange import (
    BUCKETS_FOR_ANY_RANGE,
    COARSEST_SCHEMA,
    FINEST_SCHEMA,
    NAN_SUFFIX,
    Exchanged,
    export_scale,
    finite_sum,
    nan_description,
)
from ogive.metrics.export.family import Family
from ogive.metrics.export.scrapes import with_native_buckets
from ogive.metrics.export.series import Counts, HistogramSeries, checked_bounds
from ogive.metrics.export.shared_series import SeriesKeys, SharedSeries
from ogive.metrics.export.timer import Timer


class HistogramMetric(Family[HistogramSeries]):
    """A Prometheus histogram for prometheus_client's registry, with no buckets to choose.

    Each series is a `LogHistogram`. It is exported with classic buckets, and also as a native
    histogram if you serve it with `make_wsgi_app` or `MetricsServer`. NaNs are counted separately,
    in `<name>_nan_total`. Every method is thread-safe, and an observation is included in every
    snapshot and scrape that begins after it. In prometheus_client's multiprocess mode,
    `MultiProcessCollector` sums the counts of all processes.

    Args:
        name: The full name of the metric.
        description: The help text.
        labelnames: The names of the labels whose values you pass to `labels`.
        static_labels: Fixed labels that every series has.
        buckets: The bounds of the classic buckets, each of which counts the values `x <= le`. The
            default is 0 and the powers of two from `2**-20` to `2**40`.
        relative_error: The largest relative error of a percentile, as in `LogHistogram`.
        max_buckets: The maximum number of buckets in each series, as in `LogHistogram`. An export
            may exceed it, because Prometheus accepts no scale below -4.
        max_series: The maximum number of label sets. Any further ones share one series.
        registry: The registry to add the metric to. The default is prometheus_client's global
            registry, and None leaves the metric unregistered.

    Examples:
        >>> from prometheus_client import CollectorRegistry
        >>> from ogive.metrics import HistogramMetric
        >>> registry = CollectorRegistry()
        >>> wait = HistogramMetric("wait_seconds", "Time queued.", ["queue"], registry=registry)
        >>> wait.labels("mail").observe_many([0.1, 0.2, 0.9])
        >>> registry.get_sample_value("wait_seconds_count", {"queue": "mail"})
        3
        >>> print(f"{wait.snapshot().quantile(0.5):.2f}")
        0.20
    """

    __module__ = "ogive.metrics"
    _RESERVED_LABELS = ("le",)
    _shared_folder: str | None = None  # which a pickle from 0.1.0 lacks

    def __init__(
        self,
        name: str,
        description: str,
        labelnames: Iterable[str] = (),
        *,
        static_labels: Mapping[str, object] | None = None,
        buckets: Any = None,
        relative_error: float = 0.01,
        max_buckets: int | None = 4096,
        max_series: int = 1000,
        registry: Any = extras.REGISTRY,
    ) -> None:
        self._bounds = checked_bounds(buckets)
        self._shared_folder = multiprocess.shared_folder()
        self._empty_snapshot = LogHistogram(relative_error, max_buckets=max_buckets)
        self._max_buckets = max_buckets
        if max_buckets is not None:
            # Buckets cannot be split again, so counting keeps a scale that Prometheus takes.
            max_buckets = max(max_buckets, BUCKETS_FOR_ANY_RANGE)
        log = LogHistogram(relative_error, max_buckets=max_buckets)
        self._empty = Counts.empty(log, self._bounds)
        super().__init__(
            name,
            description,
            labelnames,
            static_labels=static_labels,
            max_series=max_series,
            registry=registry,
        )
        if not self._labelnames and type(self).observe is HistogramMetric.observe:
            # Going straight to the series saves a call, which is half the cost.
            self.__dict__["observe"] = self._only_series().observe

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_empty_snapshot" not in state:  # 0.1.0 counted with the snapshots' own settings
            self._empty_snapshot = self._empty.log
            self._max_buckets = self._empty.log.max_buckets

    def observe(self, value: Any) -> None:
        """Record a number as a float64, or a duration in seconds. NaN is counted separately."""
        self._only_series().observe(value)

    def observe_many(self, values: Any, weights: Any = None) -> None:
        """Record an array of any shape, with optional weights as in `LogHistogram.update`.

        If the call raises, nothing is recorded.
        """
        self._only_series().observe_many(values, weights)

    def time(self) -> Timer:
        """Return a context manager or decorator that records the elapsed time in seconds."""
        return self._only_series().time()

    def snapshot(self) -> LogHistogram:
        """Return a new `LogHistogram` that merges all the series."""
        return functools.reduce(
            LogHistogram.merge, self.snapshots().values(), copy.copy(self._empty_snapshot)
        )

    def snapshots(self) -> dict[tuple[str, ...], LogHistogram]:
        """Return a dictionary from each series' label values to a copy of its `LogHistogram`."""
        return {values: series.snapshot() for values, series in self._series.copy().items()}

    def describe(self) -> list[Any]:
        metric = extras.load("prometheus_client").Metric
        return [
            metric(self._name, self._description, "histogram"),
            metric(self._name + NAN_SUFFIX, nan_description(self._name), "counter"),
        ]

    def collect(self) -> list[Any]:
        family, nans = self.describe()
        as_text = extras.load("prometheus_client.utils").floatToGoString
        texts = [as_text(bound) for bound in [*self._bounds.tolist(), math.inf]]
        read = self._read()
        # Only a metric from a pickle of 0.1.0 can have too coarse a scale. Prometheus 2.42 takes a
        # whole family as native or as classic.
        is_native = all(counts.log.scale >= COARSEST_SCHEMA for _, counts, _ in read)
        for labels, counts, created in read:
            running = counts.classic.values().cumsum().tolist()
            for text, weight in zip(texts, running, strict=True):
                family.add_sample(f"{self._name}_bucket", labels | {"le": text}, weight)
            family.add_sample(f"{self._name}_count", labels, running[-1])
            if is_native:
                buckets = functools.partial(self._native_buckets, counts.log)
                family.samples[-1] = with_native_buckets(family.samples[-1], buckets, created)
            family.add_sample(f"{self._name}_sum", labels, finite_sum(counts.log))
            nans.add_sample(f"{nans.name}_total", labels, counts.log.nan_count)
        return [family, nans]

    def _native_buckets(self, log: LogHistogram) -> Exchanged:
        scale = min(export_scale(log, self._max_buckets), FINEST_SCHEMA)
        return Exchanged.of(log, scale, infinities=True)

    def _read(self) -> list[tuple[dict[str, str], Counts, int]]:
        """Each series' labels and counts, and when it was made, in nanoseconds."""
        return [
            (self._all_labels(values), series._read(), series._created)
            for values, series in self._series.copy().items()
        ]

    def _new_series(self, values: tuple[str, ...]) -> HistogramSeries:
        if self._shared_folder is None:
            return HistogramSeries(self._empty, self._empty_snapshot)
        labels = self._all_labels(values)
        bounds = [*self._bounds.tolist(), math.inf]
        keys = SeriesKeys(self._name, self._description, labels, bounds, self._max_buckets)
        return SharedSeries(self._empty, self._empty_snapshot, self._shared_folder, keys)
