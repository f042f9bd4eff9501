"""`ogive describe`."""

import click

from ogive.cli import kinds
from ogive.cli.cluster import engine_for, scheduler_option, workers_option
from ogive.cli.console import errors_as_one_line, progress_bar
from ogive.cli.options import (
    by_option,
    columns_option,
    epsilon_option,
    exclude_option,
    html_option,
    input_files,
    json_option,
    paths_argument,
    reads_tables,
    split_names,
    threads_option,
    weights_option,
)
from ogive.cli.outputs import force_option, guarded, keep_values_option
from ogive.cli.parsing import Command
from ogive.cli.results import (
    Wanted,
    chosen_format,
    format_option,
    parse_quantiles,
    quantiles_option,
    save_option,
    write_and_print,
)
from ogive.readers.options import ReadOptions
from ogive.tables.description import Description
from ogive.tables.request import Request
from ogive.tables.settling import SettledTable


@click.command(cls=Command)
@paths_argument
@columns_option
@exclude_option
@by_option
@weights_option
@quantiles_option
@epsilon_option
@threads_option
@workers_option
@scheduler_option
@save_option
@html_option
@keep_values_option
@force_option
@format_option
@json_option
@reads_tables
def describe(
    paths: tuple[str, ...],
    columns: tuple[str, ...],
    exclude: tuple[str, ...],
    by: tuple[str, ...],
    weights: str | None,
    quantiles: tuple[str, ...],
    epsilon: float,
    threads: int | None,
    workers: int | None,
    scheduler: str | None,
    save: str | None,
    html: str | None,
    keep_values: bool,
    force: bool,
    form: str | None,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Show how every column of a table is distributed."""
    with errors_as_one_line():
        form = chosen_format(form, as_json)
        wanted = Wanted(parse_quantiles(quantiles), form, save, html, keep_values)
        inputs = input_files(paths)
        request = Request(
            split_names(columns),
            weights,
            by,
            epsilon,
            threads,
            options,
            exclude=split_names(exclude),
        )
        outputs = wanted.outputs(kinds.DESCRIPTION)
        with guarded(outputs, [each.path for each in inputs], force, wanted.as_json) as commit:
            with (
                engine_for(inputs, workers, scheduler, threads) as engine,
                progress_bar() as progress,
            ):
                description = Description(
                    SettledTable(engine.state_of_files(inputs, request, progress))
                )
            write_and_print(description, inputs, wanted, commit)
