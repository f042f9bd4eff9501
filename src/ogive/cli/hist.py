"""`ogive hist`."""

import click

from ogive.cli.console import errors_as_one_line, print_json, print_lines, progress_bar, worded
from ogive.cli.options import (
    PATH,
    by_option,
    input_files,
    json_option,
    reads_tables,
    threads_option,
    weights_option,
)
from ogive.cli.parsing import Command
from ogive.loading import check_saved_weights, load_description
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.tables.request import Request


@click.command(cls=Command)
@click.argument(
    "path", type=PATH, metavar="FILE", help="A table, a folder, a glob, a saved result, or -."
)
@click.argument("column", required=False, help="Not needed if there is only one.")
@click.option("--bins", type=int, help="The number of bins, or of text values; by default 24.")
@click.option("--range", "span", metavar="LOW,HIGH", help="By default, the extremes.")
@click.option("--log", is_flag=True, help="Space the bins by equal ratios.")
@by_option
@weights_option
@threads_option
@json_option
@reads_tables
def hist(
    path: str,
    column: str | None,
    bins: int | None,
    span: str | None,
    log: bool,
    by: tuple[str, ...],
    weights: str | None,
    threads: int | None,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Draw one column's histogram, with exact counts."""
    from ogive.report import plain, terminal
    from ogive.report.grouped_hist import GroupedHistView, group_fields, grouped_hist_lines
    from ogive.report.view import HistView
    from ogive.tables.hist import from_description, from_files
    from ogive.tables.hist_edges import DEFAULT_BINS, Binning

    with errors_as_one_line():
        inputs = input_files([path])
        binning = Binning(bins, span, log)
        request = Request(column, weights, by, threads=threads, options=options)
        if files.is_saved(inputs[0]):
            saved = load_description(inputs)
            check_saved_weights(saved, weights, inputs[0].label)
            found = from_description(saved, column, binning, request.keys)
            found = found._replace(notes=[*inputs[0].notes, *found.notes])
        else:
            with progress_bar() as progress:
                found = from_files(inputs, request, binning, progress)
        view = HistView(found, bins or DEFAULT_BINS, worded(found.notes))
        grouped = GroupedHistView(found, bins or DEFAULT_BINS, view.notes) if by else None
        if as_json:
            print_json(plain.hist_document(view) | (group_fields(grouped) if grouped else {}))
        elif grouped:
            print_lines(lambda screen: grouped_hist_lines(grouped, screen))
        else:
            print_lines(lambda screen: terminal.hist_lines(view, screen))
