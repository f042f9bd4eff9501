"""`ogive hist`."""

from typing import Annotated

import typer

from ogive.cli.console import errors_as_one_line, print_json, print_lines, progress_bar, worded
from ogive.cli.options import AsJson, Threads, Weights, input_files, load_description, reads_tables
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.tables.request import Request


@reads_tables
def hist(
    path: Annotated[
        str, typer.Argument(metavar="FILE", help="A table, a folder, a glob, a saved result, or -.")
    ],
    column: Annotated[
        str | None, typer.Argument(metavar="COLUMN", help="Not needed if there is only one.")
    ] = None,
    bins: Annotated[
        int | None, typer.Option(help="The number of bins, or of text values; by default 24.")
    ] = None,
    span: Annotated[
        str | None, typer.Option("--range", metavar="LOW,HIGH", help="By default, the extremes.")
    ] = None,
    log: Annotated[bool, typer.Option("--log", help="Space the bins by equal ratios.")] = False,
    weights: Weights = None,
    threads: Threads = None,
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Draw one column's histogram, with exact counts."""
    from ogive.report import plain, terminal
    from ogive.report.view import HistView
    from ogive.tables.hist import from_description, from_files
    from ogive.tables.hist_edges import DEFAULT_BINS, Binning

    with errors_as_one_line():
        inputs = input_files([path])
        binning = Binning(bins, span, log)
        request = Request(column, weights, threads=threads, options=options)
        if files.is_saved(inputs[0]):
            found = from_description(load_description(inputs, weights), column, binning)
        else:
            with progress_bar() as progress:
                found = from_files(inputs, request, binning, progress)
        view = HistView(found, bins or DEFAULT_BINS, worded(found.notes))
        if as_json:
            print_json(plain.hist_document(view))
        else:
            print_lines(lambda screen: terminal.hist_lines(view, screen))
