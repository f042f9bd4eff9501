"""What counters, gauges and histograms share: a name, labels, and a bounded set of series."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, TypeVar

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.edges import check_count
from ogive.distributions.locks import lock_for
from ogive.metrics.export import extras, naming
from ogive.metrics.export.naming import OVERFLOW, warn_of_overflow

Series = TypeVar("Series")


class Family(ABC, Generic[Series]):
    """A collector for prometheus_client's registry, with a series for each set of label values."""

    _RESERVED_LABELS: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        name: str,
        description: str,
        labelnames: Iterable[str] = (),
        *,
        static_labels: Mapping[str, object] | None = None,
        max_series: int = 1000,
        registry: Any = extras.REGISTRY,
    ) -> None:
        if isinstance(labelnames, str):
            raise OgiveTypeError(f"labelnames must be a list of names, such as [{labelnames!r}]")
        self._name = naming.checked_name(name)
        self._description = naming.checked_description(description)
        self._labelnames = tuple(labelnames)
        self._static = {
            label: naming.encodable(str(value)) for label, value in (static_labels or {}).items()
        }
        naming.check_label_names([*self._static, *self._labelnames], self._RESERVED_LABELS)
        self._labelset = frozenset(self._labelnames)
        self._max_series = check_count(max_series, name="max_series")
        self._series: dict[tuple[str, ...], Series] = {}
        self._has_overflowed = False
        if not self._labelnames:
            self._series[()] = self._new_series(())
        if registry is not None:
            extras.resolved(registry).register(self)

    @abstractmethod
    def _new_series(self, values: tuple[str, ...]) -> Series: ...

    @abstractmethod
    def collect(self) -> Iterable[Any]:
        """Return the current samples. A registry calls this at each scrape."""

    @abstractmethod
    def describe(self) -> Iterable[Any]:
        """Return the metrics without samples, so that a registry can check their names."""

    def labels(self, /, *values: object, **named: object) -> Series:
        """Return the series with these label values, which you give in order or by name.

        The values are converted to text. Once the metric has `max_series` series, all new label
        sets share one series, in which each label has the value `__overflow__`. The first overflow
        gives a warning.
        """
        if named:
            if values or named.keys() != self._labelset:
                raise self._misuse()
            values = tuple([named[name] for name in self._labelnames])
        key: Any = values
        for value in values:
            if type(value) is not str:
                key = tuple(map(str, values))
                break
        if (found := self._series.get(key)) is not None:
            return found
        if len(key) != len(self._labelnames):
            raise self._misuse()
        return self._admit(tuple(map(naming.encodable, key)))

    def remove(self, *values: object) -> None:
        """Delete the series with these label values, if it exists, to make room for another."""
        if not values or len(values) != len(self._labelnames):
            raise self._misuse()
        key = tuple(naming.encodable(str(value)) for value in values)
        with lock_for(self):
            if key in self._series:
                self._drop(key)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name}: {len(self._series):,} series>"

    def _drop(self, values: tuple[str, ...]) -> None:
        del self._series[values]

    def _misuse(self) -> ValueError:
        return OgiveValueError(
            f"{self._name} takes a value for each of its labels, {list(self._labelnames)}, "
            "all in order or all by name"
        )

    def _admit(self, key: tuple[str, ...]) -> Series:
        overflow = (OVERFLOW,) * len(key)
        with lock_for(self):
            separate = len(self._series)
            if overflow in self._series:
                separate -= 1
            is_full = key not in self._series and separate >= self._max_series
            if is_full:
                key = overflow
            if key not in self._series:
                self._series[key] = self._new_series(key)
            found = self._series[key]
            is_first_overflow = is_full and not self._has_overflowed
            self._has_overflowed |= is_full
        if is_first_overflow:
            warn_of_overflow(self._name, self._max_series, stacklevel=4)
        return found

    def _only_series(self) -> Series:
        if self._labelnames:
            raise OgiveValueError(
                f"{self._name} has labels; choose a series with .labels(...) first"
            )
        return self._series[()]

    def _all_labels(self, values: tuple[str, ...]) -> dict[str, str]:
        return self._static | dict(zip(self._labelnames, values, strict=True))
