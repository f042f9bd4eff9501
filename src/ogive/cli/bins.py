"""`ogive bins fit` and `ogive bins apply`."""

import os

import click

from ogive._support.errors import OgiveValueError
from ogive._support.wording import counted, printable
from ogive.cli import kinds
from ogive.cli.cluster import engine_for, scheduler_option, workers_option
from ogive.cli.console import (
    errors_as_one_line,
    print_lines,
    print_notes,
    print_rich,
    progress_bar,
    worded,
)
from ogive.cli.options import (
    PATH,
    input_files,
    paths_argument,
    reads_tables,
    split_names,
    threads_option,
    weights_option,
)
from ogive.cli.outputs import Output, force_option, guarded
from ogive.cli.parsing import Command
from ogive.formats import urls
from ogive.formats.files import replace_file
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.tables.description import Description
from ogive.tables.request import Request
from ogive.tables.settling import SettledTable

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


class _OrderedGroup(click.Group):
    """Lists its commands in the order in which they are used, where click would sort them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_OrderedGroup)
def bins() -> None:
    """Cut columns at their quantiles, and code them."""


@bins.command(cls=Command)
@paths_argument
@click.option(
    "--output", "-o", type=PATH, required=True, metavar="FILE", help="The JSON file to write."
)
@click.option("--max-bins", default=255, show_default=True, help="The most bins for a column.")
@click.option(
    "--columns",
    multiple=True,
    metavar="A,B...",
    help="Bin these columns; by default, all the numeric ones but the weights. "
    "Write \\, for a comma in a name.",
)
@weights_option
@threads_option
@workers_option
@scheduler_option
@force_option
@reads_tables
def fit(
    paths: tuple[str, ...],
    output: str,
    max_bins: int,
    columns: tuple[str, ...],
    weights: str | None,
    threads: int | None,
    workers: int | None,
    scheduler: str | None,
    force: bool,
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
            fitted = fit_bins(table, max_bins)
            replace_file(output, fitted.to_json().encode())
            commit()
            print_rich(render(fitted, Description(table)))
        print_notes(worded(table.notes))


@bins.command(cls=Command)
@click.argument("bins_path", type=PATH, metavar="BINS", help="What `bins fit` wrote.")
@paths_argument
@click.option(
    "--output", "-o", type=PATH, required=True, metavar="FILE", help="The Parquet file to write."
)
@threads_option
@workers_option
@scheduler_option
@force_option
@reads_tables
def apply(
    bins_path: str,
    paths: tuple[str, ...],
    output: str,
    threads: int | None,
    workers: int | None,
    scheduler: str | None,
    force: bool,
    options: ReadOptions,
) -> None:
    """Write the table with each binned column replaced by its codes."""
    from ogive.binning.bins import Bins

    with errors_as_one_line():
        with files.naming(bins_path), urls.reading(bins_path) as file:
            # The start comes first, so that a table in this place is not read whole.
            start = file.read(1024)
            fitted = Bins.from_json(start + file.read() if b"{" in start[:64] else start)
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
                rows, notes = engine.code_files(fitted, inputs, options, output, threads, progress)
            commit()
            summary = (
                f"{counted(rows, 'row')}, with {counted(len(fitted.columns), 'column')} coded as "
                f"{fitted.dtype} and {fitted.max_bins} for missing, in {printable(output)}"
            )
            print_lines(lambda _: [summary])
        print_notes(worded(notes))
