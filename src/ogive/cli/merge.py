"""`ogive merge`, which alone reads the kind of file that it writes, and must lose none."""

import itertools
from collections.abc import Sequence

import click

from ogive._support.errors import OgiveValueError
from ogive.cli import kinds
from ogive.cli.console import errors_as_one_line, print_notes, worded
from ogive.cli.options import PATH, html_option, json_option, load_saved
from ogive.cli.outputs import (
    Output,
    check_outputs,
    force_option,
    guarded,
    is_same,
    optional,
    size_at,
)
from ogive.cli.parsing import Command, typed_arguments
from ogive.cli.results import (
    SAVED_KINDS,
    parse_quantiles,
    quantiles_option,
    save_option,
    write_and_print,
)
from ogive.formats import urls
from ogive.formats.saved import Saved
from ogive.readers.paths import expand
from ogive.tables.description import Description


@click.command(cls=Command)
@click.argument(
    "paths", type=PATH, nargs=-1, required=True, metavar="SAVED...", help="Saved results, or globs."
)
@quantiles_option
@save_option
@html_option
@force_option
@json_option
@click.pass_context
def merge(
    context: click.Context,
    paths: tuple[str, ...],
    quantiles: tuple[str, ...],
    save: str | None,
    html: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Combine saved results, as if their rows were one table."""
    with errors_as_one_line():
        fractions = parse_quantiles(quantiles)
        inputs = expand(paths)
        read = [each.path for each in inputs]

        def outputs(kind: kinds.Kind) -> list[Output]:
            saved = optional("--save", save, kind, may_be_input=True)
            return saved + optional("--html", html, kinds.PAGE)

        # Which kind is saved is known only once the inputs are read.
        check_outputs(outputs(kinds.MERGEABLE), read, force)
        notes = worded(inputs[0].notes)
        is_running_total = save is not None and any(is_same(save, path) for path in read)
        if save is not None and is_running_total:
            _check_running_total(save, paths)
            notes.append(f"{save} was one of the inputs, and the others have been added to it.")
        result = load_saved(inputs, SAVED_KINDS)
        kind = kinds.DESCRIPTION if isinstance(result, Description) else kinds.STATISTICS
        with guarded(outputs(kind), read, force, as_json) as commit:
            if save is not None and not is_running_total and not force:
                _check_not_meant_as_input(save, result, paths, typed_arguments(context))
            write_and_print(result, inputs, fractions, save, html, as_json, commit)
        print_notes(notes)


def _check_running_total(save: str, paths: Sequence[str]) -> None:
    """An input may be the output if it was named. A glob may have caught the last run's result."""
    if not any(is_same(save, path) for path in paths):
        raise OgiveValueError(
            f"{save}: --save would replace a file that is being read, which a glob or a folder "
            "brought in; name it as an input to add to it, or save elsewhere"
        )


def _check_not_meant_as_input(
    save: str, result: Saved, paths: Sequence[str], arguments: Sequence[str]
) -> None:
    """The shell turns `--save *.ogive` into an output that was meant as the first input."""
    precedes_input = any(a == save and b in paths for a, b in itertools.pairwise(arguments))
    if not precedes_input or not size_at(save, "--save"):
        return
    with urls.reading(save) as file:
        if file.read() != result.to_bytes():
            raise OgiveValueError(
                f"{save}: --save would replace this result, which may be the first match of a "
                "glob; put --save after the inputs, or give --force"
            )
