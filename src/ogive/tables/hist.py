"""One column's exact counts in chosen bins. A first pass finds its type and range."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive._support.wording import listed, no_column
from ogive.arrays.bucketize import bucketize
from ogive.arrays.dtypes import FLOAT32, Array, DType
from ogive.arrays.sources import Source
from ogive.distributions.fixed import Histogram
from ogive.readers import files
from ogive.readers.batches import RowBatch, read_cells
from ogive.readers.paths import Input
from ogive.readers.protocols import Reader, Task
from ogive.tables import decimal_bins
from ogive.tables.column import Column
from ogive.tables.describe import Describing
from ogive.tables.description import Description
from ogive.tables.file_states import FileStates
from ogive.tables.hist_edges import Binning, choose_edges
from ogive.tables.keys import Label
from ogive.tables.request import Request
from ogive.tables.scan import Progress, Scan
from ogive.tables.second_pass import SettledRows
from ogive.tables.settling import SettledTable

_MOST_GROUPED_BINS = 1_000_000


class GroupHistogram(NamedTuple):
    """One group's part of a column, in the bins of the whole."""

    label: Label
    rows: int
    column: Column
    counts: Array
    below: float = 0
    above: float = 0
    error: float = 0.0


class ColumnHistogram(NamedTuple):
    """Text, and a column with no finite value, have no bins. `error` bounds each count's."""

    column: Column
    edges: Array
    counts: Array
    below: float
    above: float
    notes: list[Note]
    error: float = 0.0
    keys: Sequence[str] = ()
    groups: Sequence[GroupHistogram] = ()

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

    def count_groups(
        self, values: Array, weights: Array | None, groups: Array, table: Array
    ) -> None:
        """`table` has a row for each group: what is below, each bin, and what is above."""
        cells = groups * table.shape[1] + self._slots(values)
        table += np.bincount(cells, weights, table.size).reshape(table.shape)

    def _slots(self, values: Array) -> Array:
        if self._is_decimal:
            return self._buckets(values)
        # The last edge is in the last bin.
        is_above = bucketize(values, self._edges[-1:], side="left", threads=1)
        slots: Array = bucketize(values, self._edges[:-1], threads=1) + is_above
        return slots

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

    def __init__(
        self, request: Request, rows: SettledRows, counter: _Counter, shape: tuple[int, int]
    ) -> None:
        self._request = request
        self._rows = rows
        self._counter = counter
        self._shape = shape
        self.histogram = counter.new_histogram()
        dtype = np.int64 if request.weights is None else np.float64
        self.by_group: Array = np.zeros(shape, dtype)

    def tasks(self, reader: Reader) -> Iterator[Task]:
        return reader.tasks(self._request.selection(reader.schema)._replace(takes_tallies=False))

    def summariser(self) -> _SecondPass:
        return _SecondPass(self._request, self._rows, self._counter, self._shape)

    def take(self, summariser: _SecondPass) -> None:
        self.histogram.merge(summariser.histogram)
        self.by_group += summariser.by_group

    def add(self, batch: RowBatch) -> None:
        (name,) = self._request.choice.columns
        if name not in batch.columns:
            return
        values, present = read_cells(self._rows.values(batch, name))
        rows = slice(None) if present is None else present
        values = values[rows]
        if not values.size:
            return
        weights = self._rows.weights(batch)
        if weights is not None:
            weights = weights[rows]
        self._counter.count(values, weights, self.histogram)
        if self._request.keys:
            groups = self._rows.groups(batch)[rows]
            self._counter.count_groups(values, weights, groups, self.by_group)


def _chosen(described: Description, wanted: str | None, keys: Sequence[str]) -> Column:
    names = list(described)
    if wanted is None:
        others = [name for name in names if name not in keys] or names
        if len(others) != 1:
            raise OgiveValueError(f"name a column; there are {listed(others)}")
        wanted = others[0]
    if wanted not in names:
        raise OgiveValueError(no_column(wanted, names))
    if wanted in keys:
        raise OgiveValueError(f"column {wanted!r} makes the groups, so draw it without --by")
    return described[wanted]


def _unbinned_groups(described: Description, name: str, edges: Array) -> list[GroupHistogram]:
    count = len(described.groups)
    if count * (edges.size - 1) > _MOST_GROUPED_BINS:
        raise OgiveValueError(
            f"{count:,} groups of {edges.size - 1:,} bins are more than the limit of "
            f"{_MOST_GROUPED_BINS:,} in all; choose fewer bins"
        )
    empty = np.zeros(max(edges.size - 1, 0))
    return [
        GroupHistogram(label, group.rows, group[name], empty)
        for label, group in described.groups.items()
    ]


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
        column = _chosen(described, None, request.keys)
        settled = table.columns[column.name]
        is_narrow = len(first.narrow_floats) == 1 and settled.part.totals.dtype == FLOAT32
        edges = choose_edges(column, binning, first.narrow_floats.pop() if is_narrow else None)
        groups = _unbinned_groups(described, column.name, edges)
        # Bins are counted exactly, however coarse the groups' sketches were.
        notes = [note for note in table.notes if note.code != "coarse_groups"]
        found = ColumnHistogram(column, edges, edges, 0, 0, notes, 0.0, request.keys, groups)
        if not edges.size:
            return found
        shape = (len(groups), edges.size + 1)
        second = _SecondPass(
            request.only([column.name]), SettledRows(table), _Counter(edges), shape
        )
        Scan(second, request.options, request.threads).run_files(inputs)
    total = second.histogram
    counts, _ = total.to_numpy()
    groups = [
        group._replace(counts=row[1:-1], below=row[0].item(), above=row[-1].item())
        for group, row in zip(groups, second.by_group, strict=True)
    ]
    return found._replace(counts=counts, below=total.underflow, above=total.overflow, groups=groups)


def from_description(
    described: Description, wanted: str | None, binning: Binning, keys: tuple[str, ...] = ()
) -> ColumnHistogram:
    """From the saved sketches, so each count is within twice its error in rank."""
    if keys and described.by != (keys[0] if len(keys) == 1 else keys):
        saved = "has no groups" if described.by is None else f"is grouped by {described.by!r}"
        raise OgiveValueError(f"this result {saved}, and cannot be drawn by {listed(keys)}")
    column = _chosen(described, wanted, keys)
    edges = choose_edges(column, binning)
    groups = _unbinned_groups(described, column.name, edges) if keys else []
    if not edges.size:
        return ColumnHistogram(column, edges, edges, 0, 0, [], 0.0, keys, groups)
    counter = _Counter(edges)
    whole = _from_sketch(GroupHistogram(None, described.rows, column, edges), counter)
    groups = [_from_sketch(group, counter) for group in groups]
    notes = []
    if (error := max(each.error for each in [whole, *groups])) > 0:
        details = f"The counts come from a saved sketch, and may each be off by {error:.3g}"
        notes.append(Note("saved_sketch", details))
    return ColumnHistogram(
        column, edges, whole.counts, whole.below, whole.above, notes, whole.error, keys, groups
    )


def _from_sketch(group: GroupHistogram, counter: _Counter) -> GroupHistogram:
    sketch = group.column.sketch
    if sketch is None or not sketch.total_weight:
        return group
    total = counter.new_histogram()
    counter.count(*sketch.entries(), total)
    counts, _ = total.to_numpy()
    error = 2 * group.column.rank_error * sketch.total_weight
    return group._replace(counts=counts, below=total.underflow, above=total.overflow, error=error)
