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
    """A histogram for prometheus_client's registry, with no buckets to choose.

    Each series is a `LogHistogram`. It is exported as classic buckets and, through `make_wsgi_app`,
    as a native histogram. NaN is counted apart, in `<name>_nan_total`. Any method may be called
    from many threads, and an observation is in every snapshot and scrape that begins after it.
    In prometheus_client's multiprocess mode, its `MultiProcessCollector` adds up every process.

    Args:
        name: The metric's whole name.
        description: Its help text.
        labelnames: The variable labels, whose values are given to `labels`.
        static_labels: Labels that every series has.
        buckets: The bounds of the classic buckets, which count exactly the values `x <= le`. By
            default they are 0 and the powers of two from `2**-20` to `2**40`.
        relative_error: As in `LogHistogram`.
        max_buckets: As in `LogHistogram`, for each series. Exports go no lower than the scale -4.
        max_series: The most label sets to keep apart.
        registry: Where to register this: by default prometheus_client's own, or None for nowhere.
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
        """Count one number as a float64, or a duration in seconds. NaN is counted apart."""
        self._only_series().observe(value)

    def observe_many(self, values: Any, weights: Any = None) -> None:
        """`observe` for an array of any shape, with weights as in `LogHistogram.update`.

        If the call raises, nothing has been counted.
        """
        self._only_series().observe_many(values, weights)

    def time(self) -> Timer:
        """A context manager or a decorator that observes how many seconds something takes."""
        return self._only_series().time()

    def snapshot(self) -> LogHistogram:
        """An independent copy of every series together."""
        return functools.reduce(
            LogHistogram.merge, self.snapshots().values(), copy.copy(self._empty_snapshot)
        )

    def snapshots(self) -> dict[tuple[str, ...], LogHistogram]:
        """An independent copy of each series, by the values of its variable labels."""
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
