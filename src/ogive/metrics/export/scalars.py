"""prometheus_client's counters and gauges, with static labels, a limit on series and snapshots."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ogive.metrics.export import extras
from ogive.metrics.export.family import Family


class _Scalar(Family[Any]):
    _CLASS_NAME: ClassVar[str]

    @functools.cached_property
    def _parent(self) -> Any:
        kind = getattr(extras.load("prometheus_client"), self._CLASS_NAME)
        labelnames = [*self._static, *self._labelnames]
        return kind(self._name, self._description, labelnames, registry=None, **self._options())

    def _options(self) -> dict[str, str]:
        return {}

    def _new_series(self, values: tuple[str, ...]) -> Any:
        everything = [*self._static.values(), *values]
        return self._parent.labels(*everything) if everything else self._parent

    def _drop(self, values: tuple[str, ...]) -> None:
        super()._drop(values)
        self._parent.remove(*self._static.values(), *values)

    def inc(self, amount: float = 1) -> None:
        """Increase the value by `amount`. If the metric has `labelnames`, call `labels` first."""
        self._only_series().inc(amount)

    def snapshots(self) -> dict[tuple[str, ...], float]:
        """Return a dictionary from each series' label values to its current value."""
        return {
            values: series.collect()[0].samples[0].value
            for values, series in self._series.copy().items()
        }

    def collect(self) -> Iterable[Any]:
        return list(self._parent.collect())

    def describe(self) -> Iterable[Any]:
        return list(self._parent.describe())


class CounterMetric(_Scalar):
    """A Prometheus counter with static labels, a limit on the number of series, and snapshots.

    `labels(...)` returns a `prometheus_client.Counter`. The arguments have the same meanings as in
    `HistogramMetric`.

    Examples:
        >>> from prometheus_client import CollectorRegistry
        >>> from ogive.metrics import CounterMetric
        >>> registry = CollectorRegistry()
        >>> jobs = CounterMetric("jobs_total", "Jobs done.", ["queue"], registry=registry)
        >>> jobs.labels("mail").inc(2)
        >>> jobs.snapshots()
        {('mail',): 2.0}
    """

    __module__ = "ogive.metrics"
    _CLASS_NAME = "Counter"


class GaugeMetric(_Scalar):
    """A Prometheus gauge with static labels, a limit on the number of series, and snapshots.

    `labels(...)` returns a `prometheus_client.Gauge`. `multiprocess_mode` says how the values of
    several processes are combined, as in prometheus_client. The other arguments have the same
    meanings as in `HistogramMetric`.

    Examples:
        >>> from prometheus_client import CollectorRegistry
        >>> from ogive.metrics import GaugeMetric
        >>> registry = CollectorRegistry()
        >>> depth = GaugeMetric("queue_depth", "Jobs waiting.", registry=registry)
        >>> depth.set(5)
        >>> depth.dec()
        >>> registry.get_sample_value("queue_depth")
        4.0
    """

    __module__ = "ogive.metrics"
    _CLASS_NAME = "Gauge"
    _multiprocess_mode = "all"  # which a pickle from 0.1.0 lacks

    def __init__(
        self,
        name: str,
        description: str,
        labelnames: Iterable[str] = (),
        *,
        static_labels: Mapping[str, object] | None = None,
        max_series: int = 1000,
        multiprocess_mode: str = "all",
        registry: Any = extras.REGISTRY,
    ) -> None:
        self._multiprocess_mode = multiprocess_mode
        super().__init__(
            name,
            description,
            labelnames,
            static_labels=static_labels,
            max_series=max_series,
            registry=registry,
        )

    def _options(self) -> dict[str, str]:
        return {"multiprocess_mode": self._multiprocess_mode}

    def dec(self, amount: float = 1) -> None:
        """Decrease the value by `amount`. If the gauge has `labelnames`, call `labels` first."""
        self._only_series().dec(amount)

    def set(self, value: float) -> None:
        """Set the value. If the gauge has `labelnames`, call `labels` first."""
        self._only_series().set(value)
