"""`ogive merge`, which alone reads the kind of file that it writes, and must lose none."""

import itertools
from collections.abc import Sequence

import click

from ogive._support.errors import OgiveValueError
from ogive.cli import kinds
from ogive.cli.console import errors_as_one_line, print_notes, worded
from ogive.cli.options import PATH, html_option, json_option
from ogive.cli.outputs import (
    check_outputs,
    force_option,
    guarded,
    is_same,
    keep_values_option,
    size_at,
)
from ogive.cli.parsing import Command, typed_arguments
from ogive.cli.results import (
    SAVED_KINDS,
    Wanted,
    chosen_format,
    format_option,
    parse_quantiles,
    quantiles_option,
    save_option,
    saved_bytes,
    saved_kind,
    write_and_print,
)
from ogive.formats import urls
from ogive.formats.saved import Saved
from ogive.loading import load_saved
from ogive.readers.paths import expand


@click.command(cls=Command)
@click.argument(
    "paths", type=PATH, nargs=-1, required=True, metavar="SAVED...", help="Saved results, or globs."
)
@quantiles_option
@save_option
@html_option
@keep_values_option
@force_option
@format_option
@json_option
@click.pass_context
def merge(
    context: click.Context,
    paths: tuple[str, ...],
    quantiles: tuple[str, ...],
    save: str | None,
    html: str | None,
    keep_values: bool,
    force: bool,
    form: str | None,
    as_json: bool,
) -> None:
    """Combine saved results, as if their rows were one table."""
    with errors_as_one_line():
        form = chosen_format(form, as_json)
        wanted = Wanted(parse_quantiles(quantiles), form, save, html, keep_values)
        inputs = expand(paths)
        read = [each.path for each in inputs]
        # Which kind is saved is known only once the inputs are read.
        check_outputs(wanted.outputs(kinds.MERGEABLE, may_be_input=True), read, force)
        notes = worded(inputs[0].notes)
        is_running_total = save is not None and any(is_same(save, path) for path in read)
        if save is not None and is_running_total:
            _check_running_total(save, paths)
            notes.append(f"{save} was one of the inputs, and the others have been added to it.")
        result = load_saved(inputs, SAVED_KINDS)
        outputs = wanted.outputs(saved_kind(result), may_be_input=True)
        with guarded(outputs, read, force, wanted.as_json) as commit:
            if save is not None and wanted.export is None and not is_running_total and not force:
                arguments = typed_arguments(context)
                _check_not_meant_as_input(save, result, keep_values, paths, arguments)
            write_and_print(result, inputs, wanted, commit)
        print_notes(notes)


def _check_running_total(save: str, paths: Sequence[str]) -> None:
    """An input may be the output if it was named. A glob may have caught the last run's result."""
    if not any(is_same(save, path) for path in paths):
        raise OgiveValueError(
            f"{save}: --save would replace a file that is being read, which a glob or a folder "
            "brought in; name it as an input to add to it, or save elsewhere"
        )


def _check_not_meant_as_input(
    save: str, result: Saved, keep_values: bool, paths: Sequence[str], arguments: Sequence[str]
) -> None:
    """The shell turns `--save *.ogive` into an output that was meant as the first input."""
    precedes_input = any(a == save and b in paths for a, b in itertools.pairwise(arguments))
    if not precedes_input or not size_at(save, "--save"):
        return
    with urls.reading(save) as file:
        if file.read() != saved_bytes(result, keep_values):
            raise OgiveValueError(
                f"{save}: --save would replace this result, which may be the first match of a "
                "glob; put --save after the inputs, or give --force"
            )
