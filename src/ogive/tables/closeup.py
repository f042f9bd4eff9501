"""One column's exact counts in chosen bins. A first pass finds its type and range."""

from __future__ import annotations

import contextlib
import datetime
import math
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.arrays.edges import check_count
from ogive.arrays.histogram import histogram_bin_edges
from ogive.arrays.parallel import run_in_order
from ogive.arrays.sources import ArraySource
from ogive.distributions.fixed import Histogram
from ogive.tables import files
from ogive.tables.column import TEXT, Column
from ogive.tables.decimals import in_dtype_of
from ogive.tables.describe import Progress, scan_tables
from ogive.tables.description import Description, listed
from ogive.tables.frequent import whole
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Keys
from ogive.tables.plain import plain_column, plain_value
from ogive.tables.scan import Job, Scan, checked
from ogive.tables.summaries import in_fixed_units
from ogive.tables.text.cells import under

DEFAULT_BINS, MOST_BINS = 24, 10_000


class Binning(NamedTuple):
    bins: int | None
    range: str | None  # as the user wrote it
    log: bool


class Closeup(NamedTuple):
    """Text, and a column with no finite value, have no bins. `error` bounds each count's."""

    column: Column
    edges: Array
    counts: Array
    below: float
    above: float
    notes: list[str]
    error: float = 0.0

    def to_dict(self, most: int) -> dict[str, Any]:
        plain = plain_column(self.column, [], most)
        kept: dict[str, Any] = {
            key: plain[key]
            for key in ("name", "type", "count", "missing", "strays", "frequent")
            if key in plain
        }
        if self.column.type != TEXT:
            kept["edges"] = [plain_value(edge) for edge in self.edges]
            kept["counts"] = [
                whole(float(x)) if isinstance(x, float) else x for x in self.counts.tolist()
            ]
            kept |= {
                name: whole(float(getattr(self, name))) for name in ("below", "above", "error")
            }
        return kept | {"notes": self.notes}


def _ends(column: Column, text: str) -> tuple[Any, Any]:
    def end(word: str) -> Any:
        if column.type == "datetime":
            found = datetime.datetime.fromisoformat(word)
            return np.datetime64(
                found.replace(tzinfo=None) - (found.utcoffset() or datetime.timedelta())
            )
        if column.type == "duration":
            return np.timedelta64(round(float(word) * 1e9), "ns")
        return int(word) if word.lstrip("+-").isdecimal() else float(word)

    with contextlib.suppress(ValueError, OverflowError):
        low, high = (
            end(word.strip()) for word in (text.split(",") if "," in text else text.split(":"))
        )
        if low < high and (column.type in ("datetime", "duration") or math.isfinite(high - low)):
            return low, high
    example = "2024-01-01,2024-07-01" if column.type == "datetime" else "0,100"
    raise ValueError(f"--range takes a low and a higher end, such as {example}, not {text!r}")


def _edges(column: Column, binning: Binning) -> Array:
    """Empty if there is nothing to put in bins."""
    if binning.bins is not None and check_count(binning.bins, name="--bins") > MOST_BINS:
        raise ValueError(f"--bins is {binning.bins:,}, and the limit is {MOST_BINS:,}")
    if (binning.log and column.type not in ("integer", "float")) or (
        binning.range and column.type == TEXT
    ):
        raise ValueError(
            f"column {column.name!r} is {column.type}, and so has no such scale or range"
        )
    sketch, bins = column.sketch, binning.bins or DEFAULT_BINS
    if sketch is None or not column._totals.has_finite:
        return np.empty(0)
    totals = column._totals
    assert totals.dtype is not None
    kind = np.int64 if totals.dtype.kind == "b" else totals.dtype
    extremes = (
        np.array([totals.low, totals.high]).astype(kind)
        if totals.dtype.kind in "mM"
        else np.array([totals.low, totals.high], kind)
    )
    low, high = _ends(column, binning.range) if binning.range else extremes
    if binning.log:
        if high <= 0 or (binning.range and low <= 0):
            raise ValueError("--log needs values above zero, and a range that is")
        known = sketch._steps(sketch._state).values
        low = float(low if low > 0 else known[known > 0][0])
        edges: Array = np.geomspace(low, float(high) if high > low else 2 * low, bins + 1)
        return edges
    if binning.bins is None and binning.range is None and totals.dtype.kind in "biu":
        # Bins that each hold equally many integers.
        width = -(-(int(totals.high) - int(totals.low) + 1) // bins)
        steps = range(int(totals.low), int(totals.high) + width + 1, width)
        with contextlib.suppress(OverflowError):
            return np.array(steps, np.int64)
    if binning.bins is None and binning.range is None and totals.dtype.kind in "mM":
        bins = min(bins, int(totals.high - totals.low) + 1)
    try:
        return np.asarray(
            histogram_bin_edges(extremes, bins, (low, high) if binning.range else None)
        )
    except ValueError:
        if binning.bins or binning.range or totals.dtype.kind != "f":
            raise
        # Too narrow a range to cut. A single value gets the next one towards zero.
        return np.sort([low, high if high > low else np.nextafter(high, 0 * high)])


def _chosen(described: Description, wanted: str | None) -> str:
    names = list(described)
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    fault = "name a column" if wanted is None else f"there is no column {wanted!r}"
    raise ValueError(f"{fault}; there are {listed(names)}")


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
        column, edges = described[name], _edges(described[name], binning)
        if not edges.size:
            return Closeup(column, edges, edges, 0, 0, described.notes)
        total = Histogram(edges)

        def count(job: Job) -> Histogram:
            part = Histogram(edges)
            with files.naming(job.label):
                for chunk in job.piece.read():
                    if (cells := chunk.columns.get(name)) is None:
                        continue
                    if chunk.evidence is not None:
                        cells = under(cells, scan.verdicts[name].reading)
                    masses = None if chunk.weights is None else checked(chunk.weights, weights)
                    if isinstance(cells, tuple):
                        continue
                    cells = in_dtype_of(column._totals.dtype, cells)
                    values, present = in_fixed_units(cells).read(0, cells.size)
                    known = values == values if present is None else present & (values == values)
                    if known.any():
                        part.update(ArraySource(values, ~known), masses, threads=1)
            return part

        def take(part: Histogram) -> None:
            total.merge(part)

        again = Scan([name], Keys(weights), 0.001, options)
        tables = ((each.label, files.open_file(each, options, lasting)) for each in inputs)
        with contextlib.closing(again.jobs(tables)) as jobs:
            run_in_order(jobs, count, take, threads)
    return Closeup(
        column, edges, total.to_numpy()[0], total.underflow, total.overflow, described.notes
    )


def from_description(described: Description, wanted: str | None, binning: Binning) -> Closeup:
    """From the saved sketch, so each count is within twice its error in rank."""
    name = _chosen(described, wanted)
    column, edges = described[name], _edges(described[name], binning)
    if not edges.size or column.sketch is None:
        return Closeup(column, edges, edges, 0, 0, [])
    total = Histogram(edges).update(*column._numbers.entries())  # type: ignore[union-attr]
    error = 2 * column.rank_error * column.sketch.total_weight
    notes = [f"The counts come from a saved sketch, and may each be off by {error:.3g}."] * (
        error > 0
    )
    return Closeup(
        column, edges, total.to_numpy()[0], total.underflow, total.overflow, notes, error
    )
