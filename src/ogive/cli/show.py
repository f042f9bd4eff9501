"""`ogive show`."""

import click

from ogive.cli import kinds
from ogive.cli.console import errors_as_one_line
from ogive.cli.options import PATH, html_option, json_option
from ogive.cli.outputs import check_outputs, force_option, guarded, keep_values_option
from ogive.cli.parsing import Command
from ogive.cli.results import (
    SAVED_KINDS,
    Wanted,
    chosen_format,
    format_option,
    parse_quantiles,
    quantiles_option,
    save_option,
    saved_kind,
    write_and_print,
)
from ogive.loading import load_saved
from ogive.readers.paths import Input


@click.command(cls=Command)
@click.argument("path", type=PATH, metavar="SAVED", help="A saved result.")
@quantiles_option
@save_option
@html_option
@keep_values_option
@force_option
@format_option
@json_option
def show(
    path: str,
    quantiles: tuple[str, ...],
    save: str | None,
    html: str | None,
    keep_values: bool,
    force: bool,
    form: str | None,
    as_json: bool,
) -> None:
    """Print a saved result."""
    with errors_as_one_line():
        form = chosen_format(form, as_json)
        wanted = Wanted(parse_quantiles(quantiles), form, save, html, keep_values)
        inputs = [Input.named(path)]
        # Which kind is saved is known only once the input is read.
        check_outputs(wanted.outputs(kinds.MERGEABLE), [path], force)
        result = load_saved(inputs, SAVED_KINDS)
        with guarded(wanted.outputs(saved_kind(result)), [path], force, wanted.as_json) as commit:
            write_and_print(result, inputs, wanted, commit)
