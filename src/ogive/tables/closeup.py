"""One column's exact counts in chosen bins. A first pass finds its type and range."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import closing_pieces, run_in_order
from ogive._support.wording import listed
from ogive.arrays.bucketize import bucketize
from ogive.arrays.dtypes import FLOAT32, Array, DType
from ogive.distributions.fixed import Histogram
from ogive.tables import decimal_bins, files
from ogive.tables.closeup_edges import Binning, choose_edges
from ogive.tables.column import Column
from ogive.tables.decimals import in_dtype_of
from ogive.tables.describe import Progress, scan_tables
from ogive.tables.description import Description
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Keys
from ogive.tables.scan import Job, Scan, checked
from ogive.tables.summaries import in_fixed_units
from ogive.tables.text.cells import under


class Closeup(NamedTuple):
    """Text, and a column with no finite value, have no bins. `error` bounds each count's."""

    column: Column
    edges: Array
    counts: Array
    below: float
    above: float
    notes: list[str]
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

    def count(self, batches: Iterable[tuple[Array, Array | None]]) -> Histogram:
        """Decimal edges lie elsewhere in each dtype, so what is counted is each value's bucket."""
        if self._is_decimal:
            histogram = Histogram(np.arange(self._edges.size) + 0.5)
        else:
            histogram = Histogram(self._edges)
        for values, weights in batches:
            counted = self._buckets(values) if self._is_decimal else values
            histogram.update(counted, weights, threads=1)
        return histogram

    def _buckets(self, values: Array) -> Array:
        if values.dtype not in self._thresholds:
            edges = self._edges.tolist()
            self._thresholds[values.dtype] = decimal_bins.thresholds(edges, values.dtype)
        buckets: Array = bucketize(values, self._thresholds[values.dtype], threads=1)
        return buckets


def _chosen(described: Description, wanted: str | None) -> str:
    names = list(described)
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    fault = "name a column" if wanted is None else f"there is no column {wanted!r}"
    raise OgiveValueError(f"{fault}; there are {listed(names)}")


def from_files(
    given: list[files.Input],
    wanted: str | None,
    weights: str | None,
    binning: Binning,
    options: ReadOptions,
    threads: int | None,
    progress: Progress,
) -> Closeup:
    with contextlib.ExitStack() as lasting:
        inputs = [files.rereadable(each, lasting) for each in given]
        described, scan = scan_tables(
            inputs, wanted, weights, None, 0.001, threads, options, progress
        )
        name = _chosen(described, wanted)
        column = described[name]

        def jobs() -> contextlib.AbstractContextManager[Iterator[Job]]:
            again = Scan([name], Keys(weights), 0.001, options)
            tables = ((each.label, files.open_file(each, options, lasting)) for each in inputs)
            return closing_pieces(again.jobs(tables))

        def read(job: Job) -> Iterator[tuple[Array, Array | None]]:
            return _values_and_weights(job, scan, name, column._totals.dtype, weights)

        stored = None
        if not binning.range and _may_be_float16(column):
            with jobs() as pending:
                stored = next(values.dtype for job in pending for values, _ in read(job))
        edges = choose_edges(column, binning, stored)
        if not edges.size:
            return Closeup(column, edges, edges, 0, 0, described.notes)
        counter = _Counter(edges)
        total = counter.count([])

        def take(part: Histogram) -> None:
            total.merge(part)

        with jobs() as pending:
            run_in_order(pending, lambda job: counter.count(read(job)), take, threads)
    return Closeup(
        column, edges, total.to_numpy()[0], total.underflow, total.overflow, described.notes
    )


def _values_and_weights(
    job: Job, scan: Scan, name: str, dtype: DType | None, weights: str | None
) -> Iterator[tuple[Array, Array | None]]:
    """Each chunk's values that are not missing, in the file's own dtype."""
    with files.naming(job.label):
        for chunk in job.piece.read():
            if (cells := chunk.columns.get(name)) is None:
                continue
            if chunk.evidence is not None:
                cells = under(cells, scan.verdicts[name].reading)
            masses = None if chunk.weights is None else checked(chunk.weights, weights)
            if isinstance(cells, tuple):
                continue
            cells = in_dtype_of(dtype, cells)
            values, present = in_fixed_units(cells).read(0, cells.size)
            known = values == values if present is None else present & (values == values)
            if known.all() and known.size:
                yield values, masses
            elif known.any():
                yield values[known], None if masses is None else masses[known]


def _may_be_float16(column: Column) -> bool:
    """A summary holds float16 as float32, in which its extremes print with other digits."""
    if column.sketch is None or column._totals.dtype != FLOAT32 or not column._totals.has_finite:
        return False
    extremes = np.array([column._totals.low, column._totals.high])
    with np.errstate(over="ignore", under="ignore"):
        return np.array_equal(extremes.astype(np.float16), extremes)


def from_description(described: Description, wanted: str | None, binning: Binning) -> Closeup:
    """From the saved sketch, so each count is within twice its error in rank."""
    name = _chosen(described, wanted)
    column, edges = described[name], choose_edges(described[name], binning)
    if not edges.size or column.sketch is None:
        return Closeup(column, edges, edges, 0, 0, [])
    total = _Counter(edges).count([column.sketch.entries()])
    error = 2 * column.rank_error * column.sketch.total_weight
    notes = []
    if error > 0:
        notes.append(f"The counts come from a saved sketch, and may each be off by {error:.3g}.")
    return Closeup(
        column, edges, total.to_numpy()[0], total.underflow, total.overflow, notes, error
    )
