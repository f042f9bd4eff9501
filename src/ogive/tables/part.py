"""The summary of the cells in one of a column's `readers.parts`."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import FLOAT64, Array, DType, from_lanes, is_time
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.texts import Texts
from ogive.distributions.batches import Batch, counted_batch, read_batch
from ogive.distributions.distinct import Distinct
from ogive.distributions.frequent import Frequent
from ogive.distributions.quantiles import Quantiles
from ogive.distributions.statistic import Statistic, TextBatch
from ogive.distributions.totals import Totals
from ogive.readers.batches import Cells, CountedValues, Tally, Text
from ogive.readers.parts import TEXT, TYPE_OF_KIND
from ogive.tables import statistics
from ogive.tables.statistics import Statistics

# Making and merging statistics has a fixed cost, which fewer values than this do not repay.
_MOST_WAITING = 8192
# Of Python's own objects.
_FIXED_BYTES = 800
_NO_TOTALS = Totals()


class Part(NamedTuple):
    """Never changed once made. Few numbers wait as they are, which keeps a wide table cheap.

    Attributes:
        cells: How many cells are present.
        weighty: How many of those have weight above zero.
        totals: Of all its numbers.
        summarised: The statistics of the values that do not wait; None if there are none.
    """

    type: str
    cells: int = 0
    weighty: int = 0
    totals: Totals = _NO_TOTALS
    summarised: Statistics | None = None
    waiting: Batch | None = None

    @staticmethod
    def of(cells: Cells, weights: Array | None, epsilon: float) -> Part:
        if isinstance(cells, Text):
            return _of_text(cells, weights)
        kind = TYPE_OF_KIND[cells.dtype.kind]
        if not cells.size:
            return Part(kind)
        weight_source = None if weights is None else ArraySource(weights)
        batch = read_batch(in_fixed_units(cells), weight_source, 0, cells.size)
        return Part._of_batch(kind, cells.size - batch.totals.nan_count, batch, epsilon)

    @staticmethod
    def of_tally(tally: Tally, epsilon: float) -> Part:
        if isinstance(tally, TextBatch):
            count = int(tally.weights.sum())
            return Part(TEXT, count, count, _NO_TOTALS, statistics.of_text(tally))
        if isinstance(tally, CountedValues):
            batch = counted_batch(*tally)
            return Part._of_batch(
                TYPE_OF_KIND[tally.values.dtype.kind], batch.totals.taken, batch, epsilon
            )
        return Part.of(tally, None, epsilon)

    @staticmethod
    def _of_batch(kind: str, present: int, batch: Batch, epsilon: float) -> Part:
        totals = batch.totals
        if not totals.taken:
            return Part(kind, present, 0, totals)
        if batch.values.size <= _MOST_WAITING:
            return Part(kind, present, totals.taken, totals, None, batch.copy())
        return Part(kind, present, totals.taken, totals, statistics.of_numbers(batch, epsilon))

    def merged(self, later: Part, epsilon: float) -> Part:
        """The cells of both, which are text in both or in neither, unless one has no values."""
        cells = self.cells + later.cells
        if not self.weighty or not later.weighty:
            # A column of nothing is float only for want of another type.
            keeps_own = self.weighty or (not later.weighty and later.type == "float")
            return (self if keeps_own else later)._replace(cells=cells)
        first = self
        if first.totals.dtype != later.totals.dtype:
            dtype = _common_dtype(first.totals, later.totals)
            first = first.converted(dtype)
            later = later.converted(dtype)
        totals = first.totals.merged(later.totals)
        waiting = first.waiting or later.waiting
        if first.waiting is not None and later.waiting is not None:
            waiting = first.waiting.merged(later.waiting)
        summarised = statistics.merged(first.summarised, later.summarised)
        part = Part(first.type, cells, first.weighty + later.weighty, totals, summarised, waiting)
        if waiting is not None and waiting.values.size > _MOST_WAITING:
            return part._without_waiting(epsilon)
        return part

    def statistics(self, epsilon: float) -> Statistics:
        """Of all its values."""
        waiting = self.waiting
        if not self.weighty and self.type == TEXT:
            return statistics.of_text(TextBatch(Texts.of([]), np.empty(0)))
        if not self.weighty:
            waiting = Batch(np.empty(0), None, self.totals)
        latest = None if waiting is None else statistics.of_numbers(waiting, epsilon)
        return statistics.merged(self.summarised, latest) or {}

    def _without_waiting(self, epsilon: float) -> Part:
        return self._replace(summarised=self.statistics(epsilon), waiting=None)

    def converted(self, dtype: DType) -> Part:
        """The same numbers in a dtype that holds them, or integers rounded to float64."""
        if self.totals.dtype is None or self.totals.dtype == dtype:
            return self
        summarised = None
        if (quantiles := statistics.find(self.summarised, Quantiles)) is not None:
            assert self.summarised is not None
            totals = quantiles.sketch.totals
            summarised = {
                name: each.converted(totals, dtype) for name, each in self.summarised.items()
            }
        return self._replace(
            type=TYPE_OF_KIND[dtype.kind],
            totals=self.totals.converted(dtype),
            summarised=summarised,
            waiting=None if self.waiting is None else self.waiting.converted(dtype),
        )

    def as_text(self, epsilon: float) -> Part:
        """For a column that proves to be text."""
        own = self.statistics(epsilon) if self.weighty else None
        if (quantiles := statistics.find(own, Quantiles)) is None:
            return self._replace(type=TEXT)
        spelled = dict(_spelled(quantiles))
        distinct = statistics.find(own, Distinct)
        # Integers have the fingerprints of their spellings.
        if distinct is not None and self.type == "integer":
            spelled[Distinct.NAME] = distinct
        return Part(TEXT, self.cells, self.weighty, _NO_TOTALS, spelled)

    def with_exact_distinct(self, count: int, epsilon: float) -> Part:
        found = self.statistics(epsilon)
        distinct = statistics.find(found, Distinct)
        if distinct is None or distinct.exact is not None:
            return self
        exact = dataclasses.replace(distinct, exact=count)
        return self._replace(summarised={**found, Distinct.NAME: exact}, waiting=None)

    def mapped(self, change: Callable[[Statistic], Statistic]) -> Part:
        """With each statistic changed. Values that wait stay as they are."""
        if not self.summarised:
            return self
        return self._replace(
            summarised={name: change(each) for name, each in self.summarised.items()}
        )

    def ranked(self, epsilon: float) -> tuple[Array, Array]:
        """Some of its numbers in order, with the extremes, and the least weight of each.

        A value may come several times, and then its weights add up.
        """
        waiting = self.waiting
        if self.summarised is None and waiting is not None and waiting.weights is None:
            assert self.totals.dtype is not None
            return from_lanes(np.sort(waiting.values), self.totals.dtype), np.ones(
                waiting.values.size
            )
        quantiles = statistics.find(self.statistics(epsilon), Quantiles)
        assert quantiles is not None
        values, weights, _ = quantiles.sketch.known_weights()
        return values, weights

    def unspelled(self, weight: float) -> Part:
        """As text whose values are not known."""
        return self._replace(summarised={Frequent.NAME: Frequent.unknown(weight)})

    @property
    def nbytes(self) -> int:
        size = _FIXED_BYTES + sum(each.nbytes for each in (self.summarised or {}).values())
        if self.waiting is not None:
            values, weights, _ = self.waiting
            size += values.nbytes if weights is None else values.nbytes + weights.nbytes
        return size

    def shrunk(self, room: int, epsilon: float) -> Part:
        """In about `room` bytes at most."""
        if self.nbytes <= room:
            return self
        room -= _FIXED_BYTES
        shrunk = {name: each.shrunk(room) for name, each in self.statistics(epsilon).items()}
        return self._replace(summarised=shrunk, waiting=None)


def _of_text(cells: Text, weights: Array | None) -> Part:
    present = cells.present_count
    weighty = present
    if weights is not None:
        weighty = int(
            np.count_nonzero(weights if cells.present is None else weights[cells.present])
        )
    if cells.codes is None:
        return Part(TEXT, present, weighty, _NO_TOTALS, {})
    batch = cells.tally(weights)
    if weights is not None:
        batch = batch._replace(heaviest_row=float(weights.max(initial=0)))
    return Part(TEXT, present, weighty, _NO_TOTALS, statistics.of_text(batch))


def _spelled(quantiles: Quantiles) -> Statistics:
    """Statistics of text, from a sketch of the numbers that it spells."""
    sketch = quantiles.sketch
    values, weights = sketch.entries()
    texts = Texts.of(str(value).lower() if values.dtype == bool else str(value) for value in values)
    # An entry's weight is a difference of two ranks, each of which may be off.
    slack = 2 * sketch.rank_error * sketch.total_weight
    if not sketch.totals.weighted:
        slack = math.ceil(slack)
    # How its weight was spread over rows is not known.
    heaviest_row = float(sketch.total_weight) if sketch.totals.weighted else 1.0
    if not slack:
        return statistics.of_text(TextBatch(texts, weights, heaviest_row))
    heavy = weights > slack
    found = Frequent(
        texts.take(heavy),
        weights[heavy] - slack,
        2 * slack,
        float(sketch.total_weight),
        heaviest_row,
    )
    return {Frequent.NAME: found}


def _common_dtype(first: Totals, second: Totals) -> DType:
    assert first.dtype is not None
    try:
        dtype = first.merged(second).dtype
    except OgiveTypeError:
        if is_time(first.dtype):
            raise
        # Integers too large to mix exactly: the column is one of floats, as a parser reads it.
        return FLOAT64
    assert dtype is not None
    return dtype


def in_fixed_units(cells: Source) -> Source:
    """Months and years as days, since a mean needs units of one length."""
    if not is_time(cells.dtype) or np.datetime_data(cells.dtype)[0] not in ("Y", "M"):
        return cells
    if cells.dtype.kind == "m":
        raise OgiveValueError(f"durations of dtype {cells.dtype} have no fixed length")
    values, present = cells.read(0, cells.size)
    return ArraySource(values.astype("M8[D]"), None if present is None else ~present)
