"""`ogive.describe`: one pass over a table, with its pieces summarised on every core."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

from ogive._support import upward
from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads, closing_pieces, run_in_order
from ogive.arrays.adapters import is_dask
from ogive.distributions.sketch import QuantileSketch
from ogive.tables import files
from ogive.tables.description import Description
from ogive.tables.memory_tables import open_object
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Keys
from ogive.tables.scan import Findings, Job, Part, Scan

# Told how many more bytes are done, and how many there are in all, if that is known.
Progress = Callable[[int, int | None], None]


def describe(
    source: Any,
    *,
    columns: Sequence[str] | str | None = None,
    weights: Any = None,
    by: str | None = None,
    epsilon: float = 0.001,
    threads: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    header: int | bool | None = None,
    missing: Iterable[str] | str = (),
    sheet: str | int | None = None,
    skip_bad_rows: bool = False,
) -> Description:
    """Summarise every column of a table in one pass, in memory that does not grow with its rows.

    Counts, extremes and histograms are exact. Quantiles are within each column's `rank_error`,
    which is at most `epsilon`. The result does not depend on `threads`.

    Args:
        source: A path, a folder, a glob or a list of them ("-" is standard input), which count as
            one table. Or a pandas, polars or Arrow table, a mapping of names to columns, or an
            array. A Dask frame, series or array is described where its partitions lie.
        columns: The names of the columns to describe; by default, all.
        weights: The name of a column of weights. For a table in memory, it may be an array.
        by: The name of a column, for each of whose values `groups` has a description.
        epsilon: The largest error in rank to allow.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.
        delimiter, decimal, encoding, date_format, header, missing, sheet, skip_bad_rows: How to
            read text files and workbooks, as the command's options do. Without them the file
            decides, and any guess is among the `notes`.
    """
    options = ReadOptions.checked(
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        date_format=date_format,
        header=header,
        missing=missing,
        sheet=sheet,
        skip_bad_rows=skip_bad_rows,
    )
    if by is not None and not isinstance(by, str):
        raise OgiveTypeError(f"by must be the name of a column, not {type(by).__name__}")
    if options != ReadOptions() and not _are_paths(_patterns(source)):
        raise OgiveValueError(
            "the options for reading text apply to files, and the source is in memory"
        )
    return scan_tables(source, columns, weights, by, epsilon, threads, options, lambda *_: None)[0]


def scan_tables(
    source: Any,
    columns: Sequence[str] | str | None,
    weights: Any,
    by: str | None,
    epsilon: float,
    threads: int | None,
    options: ReadOptions,
    progress: Progress,
) -> tuple[Description, Scan]:
    """The description, and the pass that made it. `source` may also be a list of `files.Input`."""
    check_threads(threads)
    patterns, masses = _patterns(source), None if isinstance(weights, str) else weights
    if _are_paths(patterns):
        if masses is not None:
            raise OgiveTypeError("weights must be the name of a column, when the source is files")
        inputs = patterns if isinstance(patterns[0], files.Input) else files.expand(patterns)
        scan = new_scan(columns, weights, by, epsilon, options, inputs)
        scan_files(scan, inputs, threads, progress)
    else:
        scan = new_scan(columns, weights if masses is None else None, by, epsilon, options, [])
        if is_dask(source):
            upward.scan_dask_table(source, masses, scan, threads)
        else:
            jobs = scan.jobs([(None, contextlib.nullcontext(open_object(source, masses)))])
            _run(scan, jobs, threads, lambda size: progress(size, None))
    return Description(scan.contents(weights if masses is None else "")), scan


def new_scan(
    columns: Sequence[str] | str | None,
    weights: str | None,
    by: str | None,
    epsilon: float,
    options: ReadOptions,
    inputs: list[files.Input],
) -> Scan:
    scan = Scan(columns, Keys(weights, by), QuantileSketch(epsilon).epsilon, options)
    scan.findings = Findings(len(inputs) > 1)
    return scan


def scan_files(
    scan: Scan, inputs: list[files.Input], threads: int | None, progress: Progress
) -> None:
    total = files.total_bytes(inputs)
    with contextlib.ExitStack() as lasting:
        tables = ((each.label, files.open_file(each, scan.options, lasting)) for each in inputs)
        _run(scan, scan.jobs(tables), threads, lambda size: progress(size, total))


def _run(
    scan: Scan, jobs: Generator[Job, None, None], threads: int | None, done: Callable[[int], None]
) -> None:
    def take(part: Part) -> None:
        scan.take(part)
        done(part.progress)

    with closing_pieces(jobs) as pending:
        run_in_order(pending, scan.work, take, threads)


def _patterns(source: Any) -> Any:
    return [source] if isinstance(source, str | os.PathLike) else source


def _are_paths(source: Any) -> bool:
    return (
        isinstance(source, list | tuple)
        and bool(source)
        and all(isinstance(item, str | os.PathLike | files.Input) for item in source)
    )
