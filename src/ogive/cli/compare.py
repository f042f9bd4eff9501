"""`ogive compare`."""

import sys
from typing import Annotated

import typer

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive._support.wording import counted, listed, printable
from ogive.cli import kinds
from ogive.cli.console import errors_as_one_line, print_json, print_lines, progress_bar
from ogive.cli.options import (
    AsJson,
    Columns,
    Epsilon,
    Html,
    Threads,
    Weights,
    input_files,
    load_description,
    reads_tables,
    split_names,
)
from ogive.cli.outputs import Force, guarded, optional
from ogive.formats.files import replace_file
from ogive.readers import files
from ogive.readers.options import ReadOptions
from ogive.readers.paths import STANDARD_INPUT
from ogive.tables.describe import state_of_files
from ogive.tables.description import Description
from ogive.tables.request import Request
from ogive.tables.settling import SettledTable

_SIDE = "A table, a folder, a glob or a saved result."


@reads_tables
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=_SIDE)],
    second: Annotated[str, typer.Argument(metavar="B", help=_SIDE)],
    fail_above: Annotated[
        float | None,
        typer.Option(
            metavar="DISTANCE",
            help="Exit with 1 if a column's distance, or the change in its missing share, is "
            "above this, or if it has gone or changed type.",
        ),
    ] = None,
    columns: Columns = None,
    weights: Weights = None,
    epsilon: Epsilon = 0.001,
    threads: Threads = None,
    html: Html = None,
    force: Force = False,
    as_json: AsJson = False,
    *,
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
        names = split_names(columns)
        request = Request(names, weights, None, epsilon, threads, options)
        read = [each.path for inputs in both for each in inputs]
        with guarded(optional("--html", html, kinds.PAGE), read, force, as_json) as commit:
            sides = []
            for inputs in both:
                if files.is_saved(inputs[0]):
                    side = load_description(inputs, weights)
                else:
                    with progress_bar() as progress:
                        side = Description(SettledTable(state_of_files(inputs, request, progress)))
                sides.append(side)
            compared = comparison.compare(sides, (first, second), names)
            view = ComparisonView(
                compared, [side.notes_for(Audience.COMMAND_LINE) for side in sides]
            )
            if html is not None:
                from ogive.report.html import comparison_page

                replace_file(html, comparison_page(view))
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
        raise typer.Exit(1)
