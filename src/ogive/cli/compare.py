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
    columns_option,
    epsilon_option,
    exclude_option,
    html_option,
    input_files,
    json_option,
    load_description,
    reads_tables,
    split_names,
    threads_option,
    weights_option,
)
from ogive.cli.outputs import force_option, guarded, keep_values_option, optional
from ogive.cli.parsing import Command
from ogive.formats import urls
from ogive.formats.files import replace_file
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.readers.paths import STANDARD_INPUT
from ogive.tables.choosing import Side, compared_names
from ogive.tables.describe import state_of_files
from ogive.tables.description import Description
from ogive.tables.request import Request
from ogive.tables.settling import SettledTable

_SIDE = "A table, a folder, a glob or a saved result."


@click.command(cls=Command)
@click.argument("first", type=PATH, metavar="A", help=_SIDE)
@click.argument("second", type=PATH, metavar="B", help=_SIDE)
@click.option(
    "--fail-above",
    type=float,
    metavar="DISTANCE",
    help="Exit with 1 if a column's distance, or the change in its missing share, is "
    "above this, or if it has gone or changed type.",
)
@columns_option
@exclude_option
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
    from ogive.report import plain, terminal
    from ogive.report.view import ComparisonView
    from ogive.tables import comparison

    with errors_as_one_line():
        if fail_above is not None and not 0 <= fail_above < 1:
            raise OgiveValueError(f"--fail-above must be at least 0 and below 1, not {fail_above}")
        if first == second == STANDARD_INPUT:
            raise OgiveValueError("standard input can be read only once")
        both = [input_files([path]) for path in (first, second)]
        request = Request(
            split_names(columns),
            weights,
            None,
            epsilon,
            threads,
            options,
            exclude=split_names(exclude),
            is_one_side=True,
        )
        read = [each.path for inputs in both for each in inputs]
        with guarded(optional("--html", html, kinds.PAGE), read, force, as_json) as commit:
            sides = []
            held = []
            for inputs in both:
                if files.is_saved(inputs[0]):
                    side = load_description(inputs, weights)
                    print_notes(worded(inputs[0].notes))
                    held.append(Side(list(side), (), list(side)))
                else:
                    with progress_bar() as progress:
                        state = state_of_files(inputs, request, progress)
                    side = Description(SettledTable(state))
                    held.append(
                        Side(state.headings.whole.names, state.headings.whole.leaves, state.names)
                    )
                sides.append(side)
            names = compared_names(request.choice, held)
            labels = (urls.shown(first), urls.shown(second))
            compared = comparison.compare(sides, labels, names)
            view = ComparisonView(compared, _notes(sides))
            if html is not None:
                from ogive.report.html import comparison_page

                shared = view
                if not keep_values:
                    sides = [side.concealed() for side in sides]
                    shared = ComparisonView(comparison.compare(sides, labels, names), _notes(sides))
                replace_file(html, comparison_page(shared))
            commit()
            if as_json:
                print_json(plain.comparison_document(view))
            else:
                print_lines(lambda screen: terminal.comparison_lines(view, screen))
    if fail_above is not None and (
        failed := [s.name for s in compared.shifts if s.worst > fail_above]
    ):
        moved = f"{counted(len(failed), 'column')} moved by more than {fail_above:g}"
        print(f"ogive: {moved}: {printable(listed(failed, 5))}", file=sys.stderr)
        raise click.exceptions.Exit(1)


def _notes(sides: list[Description]) -> list[list[str]]:
    return [side.notes_for(Audience.COMMAND_LINE) for side in sides]
