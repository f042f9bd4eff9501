"""The interface that every distribution has."""

from __future__ import annotations

from typing import Any, Protocol, Self, runtime_checkable


@runtime_checkable
class Distribution(Protocol):
    """A summary of weighted values that can be updated, merged, queried and saved.

    A call that raises changes nothing, and reading changes nothing. Any method may be called from
    many threads at once.
    """

    @property
    def count(self) -> int:
        """How many values were taken in: those that are not NaN and have weight above zero."""

    @property
    def nan_count(self) -> int:
        """How many values were NaN or missing."""

    @property
    def total_weight(self) -> float:
        """The weight of the values taken in."""

    @property
    def min(self) -> Any:
        """The exact least value; NaN while empty."""

    @property
    def max(self) -> Any:
        """The exact greatest value; NaN while empty."""

    def update(self, values: Any, weights: Any = None) -> Self:
        """Add a scalar or an array of any shape."""

    def merge(self, other: Self) -> Self:
        """Add everything in `other`, in place."""

    def __add__(self, other: Self) -> Self:
        """A new distribution that holds both."""

    def quantile(self, q: Any) -> Any:
        """The least value whose `cdf` reaches `q`, within the class's bound."""

    def cdf(self, x: Any) -> Any:
        """The fraction of the weight at or below `x`, within the class's bound."""

    def to_bytes(self) -> bytes:
        """The whole state, for `ogive.from_bytes`."""
