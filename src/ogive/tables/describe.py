"""`ogive.describe`: one pass over a table, with its pieces summarised on every core."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ogive.arrays.parallel import check_threads, run_in_order
from ogive.distributions.sketch import QuantileSketch
from ogive.tables import files
from ogive.tables.description import Description
from ogive.tables.memory_tables import open_object
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Keys
from ogive.tables.scan import Findings, Part, Scan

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
            array.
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
        raise TypeError(f"by must be the name of a column, not {type(by).__name__}")
    if options != ReadOptions() and not _are_paths(_patterns(source)):
        raise ValueError("the options for reading text apply to files, and the source is in memory")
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
    keys = Keys(weights if isinstance(weights, str) else None, by)
    scan, patterns = (
        Scan(columns, keys, QuantileSketch(epsilon).epsilon, options),
        _patterns(source),
    )
    with contextlib.ExitStack() as lasting:
        total = None
        if _are_paths(patterns):
            if weights is not None and keys.weights is None:
                raise TypeError("weights must be the name of a column, when the source is files")
            inputs = patterns if isinstance(patterns[0], files.Input) else files.expand(patterns)
            total, scan.findings = files.total_bytes(inputs), Findings(len(inputs) > 1)
            jobs = scan.jobs(
                (each.label, files.open_file(each, options, lasting)) for each in inputs
            )
        else:
            table = open_object(source, None if keys.weights is not None else weights)
            jobs = scan.jobs([(None, contextlib.nullcontext(table))])

        def take(part: Part) -> None:
            scan.take(part)
            progress(part.progress, total)

        try:
            run_in_order(jobs, scan.work, take, threads)
        finally:
            # A helper that is stuck on a pipe may still be inside it.
            with contextlib.suppress(ValueError):
                jobs.close()
    return Description(scan.contents(None if weights is None else keys.weights or "")), scan


def _patterns(source: Any) -> Any:
    return [source] if isinstance(source, str | os.PathLike) else source


def _are_paths(source: Any) -> bool:
    return (
        isinstance(source, list | tuple)
        and bool(source)
        and all(isinstance(item, str | os.PathLike | files.Input) for item in source)
    )
