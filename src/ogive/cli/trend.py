"""`ogive trend`."""

import click

from ogive._support.notes import Audience
from ogive.cli import kinds
from ogive.cli.console import errors_as_one_line, print_json, print_lines, progress_bar
from ogive.cli.options import (
    PATH,
    columns_option,
    exclude_option,
    html_option,
    json_option,
    reads_tables,
    split_names,
    threads_option,
    weights_option,
)
from ogive.cli.outputs import force_option, guarded, keep_values_option, optional
from ogive.cli.parsing import Command
from ogive.formats.files import replace_file
from ogive.gate import sources
from ogive.gate.trend import trend_of
from ogive.readers.options import ReadOptions
from ogive.readers.paths import check_standard_input
from ogive.report import trend as report
from ogive.tables.request import Request


@click.command(cls=Command)
@click.argument(
    "paths",
    type=PATH,
    nargs=-1,
    required=True,
    metavar="FILE...",
    help="Tables, saved results or globs of them, with one period each, the oldest first.",
)
@click.option(
    "--by", metavar="COLUMN", help="Cut one table into periods by this column, as in time:day."
)
@columns_option
@exclude_option
@weights_option
@threads_option
@html_option
@keep_values_option
@force_option
@json_option
@reads_tables
def trend(
    paths: tuple[str, ...],
    by: str | None,
    columns: tuple[str, ...],
    exclude: tuple[str, ...],
    weights: str | None,
    threads: int | None,
    html: str | None,
    keep_values: bool,
    force: bool,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Show how each column has moved over the periods, and mark the odd ones."""
    with errors_as_one_line():
        check_standard_input(paths)
        if by is None:
            periods = sources.periods_of(paths)
        else:
            periods = [sources.Source.of(list(paths), paths[0])]
        request = Request(
            split_names(columns),
            weights,
            by,
            threads=threads,
            options=options,
            exclude=split_names(exclude),
            is_one_side=True,
        )
        read = [each.path for period in periods for each in period.inputs]
        with guarded(optional("--html", html, kinds.PAGE), read, force, as_json) as commit:
            with progress_bar() as progress:
                tables = sources.read_all(periods, request, progress)
            found = trend_of(tables, request, Audience.COMMAND_LINE)
            if html is not None:
                from ogive.report.trend_page import page

                shared = found
                if not keep_values:
                    concealed = [table.concealed() for table in tables]
                    shared = trend_of(concealed, request, Audience.COMMAND_LINE)
                replace_file(html, page(shared))
            commit()
            if as_json:
                print_json(report.document(found))
            else:
                print_lines(lambda screen: report.lines(found, screen))
