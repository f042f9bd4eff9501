"""What the drivers of `histogram`, `bucketize` and `quantile` ask of the place where values lie.

A driver checks the arguments, chooses edges and ranks, and shapes the result. A backend only takes
arrays in, makes passes over them, and hands results back.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from ogive.arrays.counting import Extremes, SlotSurvey, Term, Window
from ogive.arrays.dtypes import Array, DType
from ogive.arrays.outputs import Output
from ogive.arrays.quantiles.query import Answers, Query, Selector
from ogive.arrays.sources import Source

# The kind of array that a backend keeps sums in. A device's stay there, so that nothing waits.
Sums = TypeVar("Sums")
# From the values and their weights, it gives a weight for each value, or raises.
WeightFitter: TypeAlias = Callable[[Source, Source], Source]


class Buckets(NamedTuple):
    """Checked boundaries, and how the buckets between them are numbered."""

    limits: Array
    side: str
    missing: int  # the bucket of NaN and the like
    descending: bool = False  # whether every number is then taken from `limits.size`


class Backend(Protocol[Sums]):
    """The values and weights of one call. Call `line_up` before any pass but `find_buckets`."""

    @property
    def values(self) -> Source:
        """For its dtype, shape and memory. It is a stand-in if the values are on a cluster."""

    @property
    def weights(self) -> Source | None: ...

    @property
    def size(self) -> int | None:
        """How many values there are, or None if it would take a pass to tell."""

    def on_host(self, argument: object, name: str) -> Any:
        """A small argument, such as edges, in this process's memory."""

    def output(self, given: object, name: str, arguments: Mapping[str, object]) -> Output:
        """The caller's buffer, which must not overlap any of these small arguments."""

    def line_up(self, axes: tuple[int, ...] | None, fit: WeightFitter) -> None:
        """Give each value its weight, and learn the lengths of the axes that are not reduced."""

    def extremes(self, finite: bool) -> Extremes:
        """The extremes of all the values, or of the `finite` ones."""

    def survey_slot(self, bounds: Array) -> SlotSurvey:
        """The number and the extremes of the values in slot 1 of one or two thresholds."""

    def count_slots(self, thresholds: Array) -> Array:
        """`kernels.count_slots` of all the values, without their weights."""

    def sum_terms(self, term: Term, window: Window, scale: float) -> float:
        """The sum of `term(x / scale)` over a window. Integers count from its lower end."""

    def sum_by_bin(self, edges: Array, axes: tuple[int, ...] | None) -> Sums:
        """The weight in each bin, which is the last axis, of each slice or of all the values."""

    def density(self, sums: Sums, edges: Array) -> Sums:
        """The sums, divided by each bin's width and by each slice's total."""

    def find_buckets(self, buckets: Buckets, dtype: DType, output: Output | None) -> Any:
        """Each value's bucket, as `deliver` would give it."""

    def selector(self) -> Selector:
        """All the values, of which there are some, as one row."""

    def answer_slices(self, axes: tuple[int, ...], query: Query) -> Answers:
        """Put the query to each slice. The quantiles are the first axis, then the axes left."""

    def deliver(
        self, result: Sums | Array, output: Output | None = None, dtype: DType | None = None
    ) -> Any:
        """The result in `output`, or else in the caller's kind of array and in any `dtype`."""
