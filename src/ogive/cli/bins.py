"""`ogive bins fit` and `ogive bins apply`."""

import os
from typing import Annotated

import typer

from ogive._support.errors import OgiveValueError
from ogive._support.wording import counted, printable
from ogive.cli import kinds
from ogive.cli.cluster import Scheduler, Workers, engine_for
from ogive.cli.console import (
    errors_as_one_line,
    print_lines,
    print_notes,
    print_rich,
    progress_bar,
    worded,
)
from ogive.cli.options import Paths, Threads, Weights, input_files, reads_tables, split_names
from ogive.cli.outputs import Force, Output, guarded
from ogive.cli.parsing import Command
from ogive.formats.files import replace_file
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.tables.description import Description
from ogive.tables.request import Request
from ogive.tables.settling import SettledTable

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Cut columns at their quantiles, and code them.",
)

_OTHER_FORMATS = (
    ".csv",
    ".tsv",
    ".txt",
    ".gz",
    ".json",
    ".arrow",
    ".feather",
    ".xlsx",
    ".npy",
    ".npz",
)


@app.command(cls=Command)
@reads_tables
def fit(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The JSON file to write.")
    ],
    paths: Paths = None,
    max_bins: Annotated[int, typer.Option(help="The most bins for a column.")] = 255,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B...",
            help="Bin these columns; by default, all the numeric ones but the weights. "
            "Write \\, for a comma in a name.",
        ),
    ] = None,
    weights: Weights = None,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Find each column's bins, from every row."""
    from ogive.binning.bins import check_max_bins, default_epsilon
    from ogive.report.bins import render
    from ogive.tables.fitting import fit_bins

    with errors_as_one_line():
        inputs = input_files(paths)
        epsilon = default_epsilon(check_max_bins(max_bins))
        request = Request(split_names(columns), weights, None, epsilon, threads, options)
        outputs = [Output("--output", output, kinds.BINS)]
        with guarded(outputs, [each.path for each in inputs], force) as commit:
            with (
                engine_for(inputs, workers, scheduler, threads) as engine,
                progress_bar() as progress,
            ):
                table = SettledTable(engine.state_of_files(inputs, request, progress))
            bins = fit_bins(table, max_bins)
            replace_file(output, bins.to_json().encode())
            commit()
            print_rich(render(bins, Description(table)))
        print_notes(worded(table.notes))


@app.command(cls=Command)
@reads_tables
def apply(
    bins_path: Annotated[str, typer.Argument(metavar="BINS", help="What `bins fit` wrote.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The Parquet file to write.")
    ],
    paths: Paths = None,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Force = False,
    *,
    options: ReadOptions,
) -> None:
    """Write the table with each binned column replaced by its codes."""
    from ogive.binning.bins import Bins

    with errors_as_one_line():
        with files.naming(bins_path), open(bins_path, "rb") as file:
            # The start comes first, so that a table in this place is not read whole.
            start = file.read(1024)
            bins = Bins.from_json(start + file.read() if b"{" in start[:64] else start)
        inputs = input_files(paths)
        if os.path.splitext(output)[1].lower() in _OTHER_FORMATS:
            raise OgiveValueError(
                f"{output}: the codes are written as Parquet; name a .parquet file"
            )
        outputs = [Output("--output", output, kinds.CODED_TABLE)]
        with guarded(outputs, [bins_path, *(each.path for each in inputs)], force) as commit:
            with (
                engine_for(inputs, workers, scheduler, threads) as engine,
                progress_bar() as progress,
            ):
                rows, notes = engine.code_files(bins, inputs, options, output, threads, progress)
            commit()
            summary = (
                f"{counted(rows, 'row')}, with {counted(len(bins.columns), 'column')} coded as "
                f"{bins.dtype} and {bins.max_bins} for missing, in {printable(output)}"
            )
            print_lines(lambda _: [summary])
        print_notes(worded(notes))
