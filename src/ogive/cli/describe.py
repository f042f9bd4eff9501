"""`ogive describe`, and `merge` and `show`, which print what it saved."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Audience
from ogive.cli import calibrate, kinds, merging
from ogive.cli.cluster import Scheduler, Workers, engine_for
from ogive.cli.console import errors_as_one_line, print_description, print_notes, progress_bar
from ogive.cli.options import (
    AsJson,
    Columns,
    Epsilon,
    Html,
    Paths,
    Threads,
    Weights,
    input_files,
    load_saved,
    reads_tables,
    split_names,
)
from ogive.cli.outputs import Force, Output, check_outputs, guarded, optional
from ogive.cli.parsing import typed_arguments
from ogive.formats.destinations import same_file
from ogive.formats.files import replace_files
from ogive.readers.options import ReadOptions
from ogive.readers.paths import Input, expand
from ogive.report.view import DescriptionView
from ogive.tables.description import DEFAULT_QUANTILES, Description
from ogive.tables.request import Request
from ogive.tables.settling import SettledTable

if TYPE_CHECKING:
    from ogive.calibration.diagnosis import Diagnosis

_DEFAULT_QUANTILES = ",".join(map(str, DEFAULT_QUANTILES))
Quantiles = Annotated[
    list[str] | None,
    typer.Option(
        metavar="Q,Q...",
        help=f"The quantiles to show, each from 0 to 1; by default {_DEFAULT_QUANTILES}.",
    ),
]
SaveTo = Annotated[
    str | None,
    typer.Option("--save", "-o", metavar="FILE", help="Also save the result, for show and merge."),
]
_SHOWN = ("Description", "Calibrator")


@reads_tables
def describe(
    paths: Paths = None,
    columns: Columns = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also describe each group of rows.")
    ] = None,
    weights: Weights = None,
    quantiles: Quantiles = None,
    epsilon: Epsilon = 0.001,
    threads: Threads = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    save: SaveTo = None,
    html: Html = None,
    force: Force = False,
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Show how every column of a table is distributed."""
    with errors_as_one_line():
        fractions = _parse_quantiles(quantiles)
        inputs = input_files(paths)
        request = Request(split_names(columns), weights, by, epsilon, threads, options)
        outputs = optional("--save", save, kinds.DESCRIPTION) + optional("--html", html, kinds.PAGE)
        with guarded(outputs, [each.path for each in inputs], force, as_json) as commit:
            with (
                engine_for(inputs, workers, scheduler, threads) as engine,
                progress_bar() as progress,
            ):
                description = Description(
                    SettledTable(engine.state_of_files(inputs, request, progress))
                )
            _finish(description, inputs, fractions, save, html, as_json, commit)


def merge(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(metavar="SAVED", help="Saved results, or globs.")],
    quantiles: Quantiles = None,
    save: SaveTo = None,
    html: Html = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Combine saved results, as if their rows were one table."""
    with errors_as_one_line():
        fractions = _parse_quantiles(quantiles)
        inputs = expand(paths)
        read = [each.path for each in inputs]

        def outputs(kind: kinds.Kind) -> list[Output]:
            saved = optional("--save", save, kind, may_be_input=True)
            return saved + optional("--html", html, kinds.PAGE)

        # Which kind is saved is known only once the inputs are read.
        check_outputs(outputs(kinds.MERGEABLE), read, force)
        notes = []
        is_running_total = save is not None and any(same_file(save, path) for path in read)
        if save is not None and is_running_total:
            merging.check_running_total(save, paths)
            notes.append(f"{save} was one of the inputs, and the others have been added to it.")
        result = load_saved(inputs, _SHOWN)
        kind = kinds.DESCRIPTION if isinstance(result, Description) else kinds.STATISTICS
        with guarded(outputs(kind), read, force, as_json) as commit:
            if save is not None and not is_running_total and not force:
                merging.check_not_meant_as_input(save, result, paths, typed_arguments(context))
            _finish(result, inputs, fractions, save, html, as_json, commit)
        print_notes(notes)


def show(
    path: Annotated[str, typer.Argument(metavar="SAVED", help="A saved result.")],
    quantiles: Quantiles = None,
    html: Html = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Print a saved result."""
    with errors_as_one_line():
        fractions = _parse_quantiles(quantiles)
        inputs = [Input(path, path)]
        with guarded(optional("--html", html, kinds.PAGE), [path], force, as_json) as commit:
            _finish(load_saved(inputs, _SHOWN), inputs, fractions, None, html, as_json, commit)


def _finish(
    result: Any,
    inputs: list[Input],
    fractions: list[float],
    save: str | None,
    html: str | None,
    as_json: bool,
    commit: Callable[[], None],
) -> None:
    title = os.path.basename(inputs[0].label)
    if len(inputs) > 1:
        title += f" and {len(inputs) - 1:,} more"
    if isinstance(result, Description):
        notes = result.notes_for(Audience.COMMAND_LINE)
        shown: DescriptionView | list[Diagnosis] = DescriptionView(result, fractions, notes)
    else:
        shown = result.diagnose()
    contents = {}
    if save is not None:
        contents[save] = result.to_bytes()
    if html is not None:
        from ogive.report.html import description_page, statistics_page

        if isinstance(shown, DescriptionView):
            contents[html] = description_page(shown, title)
        else:
            contents[html] = statistics_page(result, shown, title)
    replace_files(contents)
    commit()
    if isinstance(shown, DescriptionView):
        print_description(shown, as_json)
    else:
        calibrate.print_diagnosis(shown, as_json)


def _parse_quantiles(given: list[str] | None) -> list[float]:
    text = ",".join(given) if given else _DEFAULT_QUANTILES
    try:
        fractions = [float(part) for part in text.split(",")]
    except ValueError:
        fractions = [-1.0]
    if not all(0 <= q <= 1 for q in fractions):
        raise OgiveValueError(
            f"--quantiles takes numbers from 0 to 1, such as 0.5,0.99, not {text!r}"
        )
    return fractions
