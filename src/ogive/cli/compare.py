"""`ogive compare`."""

import sys

import click

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive._support.wording import counted, listed, printable
from ogive.cli import kinds
from ogive.cli.console import (
    errors_as_one_line,
    print_json,
    print_lines,
    print_notes,
    progress_bar,
    worded,
)
from ogive.cli.options import (
    PATH,
    by_option,
    columns_option,
    epsilon_option,
    exclude_option,
    html_option,
    json_option,
    reads_tables,
    split_names,
    threads_option,
    weights_option,
)
from ogive.cli.outputs import force_option, guarded, keep_values_option, optional
from ogive.cli.parsing import Gate
from ogive.formats.files import replace_file
from ogive.gate.comparing import compared
from ogive.gate.sources import Source, read_all
from ogive.readers.options import ReadOptions
from ogive.readers.paths import check_standard_input
from ogive.report import comparison
from ogive.tables.comparison import Comparison
from ogive.tables.request import Request

_SIDE = "A table, a folder, a glob or a saved result."


@click.command(cls=Gate)
@click.argument("first", type=PATH, metavar="A", help=_SIDE)
@click.argument("second", type=PATH, metavar="B", help=_SIDE)
@click.option(
    "--fail-above",
    type=float,
    metavar="DISTANCE",
    help="Exit with 1 if a column's distance, or the change in its missing share, is "
    "more than this above what sampling would give, or if it has gone or changed type.",
)
@columns_option
@exclude_option
@by_option
@weights_option
@epsilon_option
@threads_option
@html_option
@keep_values_option
@force_option
@json_option
@reads_tables
def compare(
    first: str,
    second: str,
    fail_above: float | None,
    columns: tuple[str, ...],
    exclude: tuple[str, ...],
    by: tuple[str, ...],
    weights: str | None,
    epsilon: float,
    threads: int | None,
    html: str | None,
    keep_values: bool,
    force: bool,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Show how each column's distribution has changed from A to B, worst first."""
    with errors_as_one_line(Gate.error_status):
        if fail_above is not None and not 0 <= fail_above < 1:
            raise OgiveValueError(f"--fail-above must be at least 0 and below 1, not {fail_above}")
        check_standard_input([first, second])
        sides = [Source.of(path, path) for path in (first, second)]
        request = Request(
            split_names(columns),
            weights,
            by,
            epsilon,
            threads,
            options,
            exclude=split_names(exclude),
            is_one_side=True,
        )
        read = [each.path for side in sides for each in side.inputs]
        with guarded(optional("--html", html, kinds.PAGE), read, force, as_json) as commit:
            with progress_bar() as progress:
                tables = read_all(sides, request, progress)
            print_notes(worded(note for table in tables for note in table.found))
            result = compared(tables, request, Audience.COMMAND_LINE)
            if html is not None:
                from ogive.report.comparison_page import page

                shared = result
                if not keep_values:
                    concealed = [table.concealed() for table in tables]
                    shared = compared(concealed, request, Audience.COMMAND_LINE)
                replace_file(html, page(shared))
            commit()
            if as_json:
                print_json(comparison.document(result))
            else:
                print_lines(lambda screen: comparison.lines(result, screen))
    if fail_above is not None and (failed := _moved_by_more(result, fail_above)):
        moved = f"{counted(len(failed), 'column')} moved by more than {fail_above:g}"
        print(f"ogive: {moved}: {printable(listed(failed, 5))}", file=sys.stderr)
        raise click.exceptions.Exit(1)


def _moved_by_more(result: Comparison, limit: float) -> list[str]:
    """In the whole table or in any group."""
    tables = (result, *result.groups.values())
    names = (shift.name for table in tables for shift in table.columns if shift.excess > limit)
    return list(dict.fromkeys(names))
