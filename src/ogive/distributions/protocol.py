"""The interface that every distribution has."""

from __future__ import annotations

from typing import Any, Protocol, Self, runtime_checkable


@runtime_checkable
class Distribution(Protocol):
    """The interface of the streaming summaries, which can be updated, merged, queried and saved.

    `Histogram`, `DynamicHistogram`, `LogHistogram` and `QuantileSketch` all follow it. Queries
    never change the object, and neither does a call that raises. Every method is thread-safe.

    Examples:
        >>> import ogive
        >>> def median(summary: ogive.Distribution, batches):
        ...     for batch in batches:
        ...         summary.update(batch)
        ...     return int(summary.quantile(0.5))
        >>> median(ogive.QuantileSketch(), [[1, 2], [3, 4, 5]])
        3
        >>> isinstance(ogive.LogHistogram(), ogive.Distribution)
        True
    """

    @property
    def count(self) -> int:
        """The number of values added, not counting NaNs and values of weight zero."""

    @property
    def nan_count(self) -> int:
        """The number of NaNs and missing values."""

    @property
    def total_weight(self) -> float:
        """The sum of the weights. Without weights, each value weighs 1."""

    @property
    def min(self) -> Any:
        """The exact minimum, or NaN if there are no values."""

    @property
    def max(self) -> Any:
        """The exact maximum, or NaN if there are no values."""

    def update(self, values: Any, weights: Any = None) -> Self:
        """Add a scalar or an array of any shape."""

    def merge(self, other: Self) -> Self:
        """Add the values of `other` to this object, and return this object."""

    def __add__(self, other: Self) -> Self:
        """Return a new distribution that holds the values of both."""

    def quantile(self, q: Any) -> Any:
        """Estimate the value at the fraction `q`. For example, 0.99 gives the 99th percentile."""

    def cdf(self, x: Any) -> Any:
        """Estimate the fraction of the total weight that is at or below `x`."""

    def to_bytes(self) -> bytes:
        """Serialize the whole state. `ogive.from_bytes` reads it back."""
