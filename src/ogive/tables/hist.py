"""One column's exact counts in chosen bins. A first pass finds its type and range."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive._support.wording import listed
from ogive.arrays.bucketize import bucketize
from ogive.arrays.dtypes import FLOAT32, Array, DType
from ogive.arrays.sources import Source
from ogive.distributions.fixed import Histogram
from ogive.readers import files, parts
from ogive.readers.batches import RowBatch, read_cells
from ogive.readers.infer.weights import read_weights
from ogive.readers.paths import Input
from ogive.readers.protocols import Reader, Task
from ogive.tables import decimal_bins
from ogive.tables.column import Column
from ogive.tables.describe import Describing
from ogive.tables.description import Description
from ogive.tables.file_states import FileStates, WinsByFile
from ogive.tables.hist_edges import Binning, choose_edges
from ogive.tables.part import in_fixed_units
from ogive.tables.request import Request
from ogive.tables.scan import Progress, Scan
from ogive.tables.settling import SettledColumn, SettledTable


class ColumnHistogram(NamedTuple):
    """Text, and a column with no finite value, have no bins. `error` bounds each count's."""

    column: Column
    edges: Array
    counts: Array
    below: float
    above: float
    notes: list[Note]
    error: float = 0.0

    def plain_edges(self) -> list[Any]:
        """Times and integers as they are, and each decimal as the number that prints as it."""
        if self.edges.dtype != object:
            return list(self.edges)
        integers = self.column.type != "float"
        return [decimal_bins.plain_edge(edge, integers=integers) for edge in self.edges]


class _Counter:
    """Counts values of any dtype between the edges."""

    def __init__(self, edges: Array) -> None:
        self._edges = edges
        self._is_decimal = edges.dtype == object
        self._thresholds: dict[DType, Array] = {}

    def new_histogram(self) -> Histogram:
        """Decimal edges lie elsewhere in each dtype, so what is counted is each value's bucket."""
        return Histogram(np.arange(self._edges.size) + 0.5 if self._is_decimal else self._edges)

    def count(self, values: Array, weights: Array | None, histogram: Histogram) -> None:
        histogram.update(self._buckets(values) if self._is_decimal else values, weights, threads=1)

    def _buckets(self, values: Array) -> Array:
        if values.dtype not in self._thresholds:
            edges = self._edges.tolist()
            self._thresholds[values.dtype] = decimal_bins.thresholds(edges, values.dtype)
        buckets: Array = bucketize(values, self._thresholds[values.dtype], threads=1)
        return buckets


class _FirstPass(Describing):
    """A summary holds float16 as float32, in which its extremes print with other digits."""

    def __init__(self, request: Request, has_several_files: bool) -> None:
        super().__init__(request, has_several_files)
        self.narrow_floats: set[DType] = set()

    def summariser(self) -> FileStates:
        return _FloatsNoted(self._request, self.narrow_floats)


class _FloatsNoted(FileStates):
    def __init__(self, request: Request, narrow_floats: set[DType]) -> None:
        super().__init__(request)
        self._narrow_floats = narrow_floats

    def add(self, batch: RowBatch) -> None:
        super().add(batch)
        for column in batch.columns.values():
            cells = column.parts.get("float")
            if isinstance(cells, Source) and cells.dtype == FLOAT32 and cells.size:
                self._narrow_floats.add(cells.read(0, 1)[0].dtype.newbyteorder("="))


class _SecondPass:
    """The request names one column."""

    gathers_files = True
    by = None

    def __init__(
        self, request: Request, column: SettledColumn, wins: WinsByFile, counter: _Counter
    ) -> None:
        self._request = request
        self._column = column
        self._wins = wins
        self.counter = counter
        self.histogram = counter.new_histogram()

    def tasks(self, reader: Reader) -> Iterator[Task]:
        return reader.tasks(self._request.selection(reader.schema)._replace(takes_tallies=False))

    def summariser(self) -> _SecondPass:
        return _SecondPass(self._request, self._column, self._wins, self.counter)

    def take(self, summariser: _SecondPass) -> None:
        self.histogram.merge(summariser.histogram)

    def add(self, batch: RowBatch) -> None:
        for name in batch.columns.keys() & set(self._request.columns or ()):
            wins = self._wins.get(batch.file, {}).get(name, {})
            reading = parts.reading_after(wins, self._column.reading)
            cells = batch.columns[name].values(reading, self._column.part.totals.dtype)
            values, present = read_cells(in_fixed_units(cells))
            weights = None
            if batch.weights is not None:
                weights = read_weights(batch.weights, self._request.weights)
            if present is not None:
                values = values[present]
                weights = None if weights is None else weights[present]
            if values.size:
                self.counter.count(values, weights, self.histogram)


def _chosen(described: Description, wanted: str | None) -> str:
    names = list(described)
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    fault = "name a column" if wanted is None else f"there is no column {wanted!r}"
    raise OgiveValueError(f"{fault}; there are {listed(names)}")


def from_files(
    given: Sequence[Input], request: Request, binning: Binning, progress: Progress
) -> ColumnHistogram:
    """Of the one column that the request names, or that the table has."""
    with contextlib.ExitStack() as lasting:
        inputs = [files.rereadable(each, lasting) for each in given]
        first = _FirstPass(request, len(inputs) > 1)
        Scan(first, request.options, request.threads).run_files(inputs, progress)
        table = SettledTable(first.finished(inputs[0].label))
        described = Description(table)
        column = described[_chosen(described, None)]
        settled = table.columns[column.name]
        is_narrow = len(first.narrow_floats) == 1 and settled.part.totals.dtype == FLOAT32
        edges = choose_edges(column, binning, first.narrow_floats.pop() if is_narrow else None)
        if not edges.size:
            return ColumnHistogram(column, edges, edges, 0, 0, table.notes)
        request = dataclasses.replace(request, columns=[column.name])
        second = _SecondPass(request, settled, first.states.wins, _Counter(edges))
        Scan(second, request.options, request.threads).run_files(inputs)
    total = second.histogram
    counts, _ = total.to_numpy()
    return ColumnHistogram(column, edges, counts, total.underflow, total.overflow, table.notes)


def from_description(
    described: Description, wanted: str | None, binning: Binning
) -> ColumnHistogram:
    """From the saved sketch, so each count is within twice its error in rank."""
    column = described[_chosen(described, wanted)]
    edges = choose_edges(column, binning)
    sketch = column.sketch
    if not edges.size or sketch is None:
        return ColumnHistogram(column, edges, edges, 0, 0, [])
    counter = _Counter(edges)
    total = counter.new_histogram()
    counter.count(*sketch.entries(), total)
    error = 2 * column.rank_error * sketch.total_weight
    notes = []
    if error > 0:
        details = f"The counts come from a saved sketch, and may each be off by {error:.3g}"
        notes.append(Note("saved_sketch", details))
    counts, _ = total.to_numpy()
    return ColumnHistogram(column, edges, counts, total.underflow, total.overflow, notes, error)
