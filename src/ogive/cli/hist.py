"""`ogive hist`."""

from typing import Annotated

import typer

from ogive.cli.console import errors_as_one_line, print_json, print_lines, progress_bar
from ogive.cli.options import AsJson, Threads, Weights, input_files, load_description, reads_tables
from ogive.tables import files
from ogive.tables.options import ReadOptions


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
    from ogive.tables import closeup
    from ogive.tables.closeup_edges import DEFAULT_BINS, Binning

    with errors_as_one_line():
        inputs, binning = input_files([path]), Binning(bins, span, log)
        if files.is_saved(inputs[0]):
            found = closeup.from_description(load_description(inputs, weights), column, binning)
        else:
            with progress_bar() as progress:
                found = closeup.from_files(
                    inputs, column, weights, binning, options, threads, progress
                )
        view = HistView(found, bins or DEFAULT_BINS, found.notes)
        if as_json:
            print_json(plain.hist_document(view))
        else:
            print_lines(lambda screen: terminal.hist_lines(view, screen))
