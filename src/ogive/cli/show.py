"""`ogive show`."""

import click

from ogive.cli import kinds
from ogive.cli.console import errors_as_one_line
from ogive.cli.options import PATH, html_option, json_option, load_saved
from ogive.cli.outputs import force_option, guarded, optional
from ogive.cli.parsing import Command
from ogive.cli.results import SAVED_KINDS, parse_quantiles, quantiles_option, write_and_print
from ogive.readers.paths import Input


@click.command(cls=Command)
@click.argument("path", type=PATH, metavar="SAVED", help="A saved result.")
@quantiles_option
@html_option
@force_option
@json_option
def show(
    path: str, quantiles: tuple[str, ...], html: str | None, force: bool, as_json: bool
) -> None:
    """Print a saved result."""
    with errors_as_one_line():
        fractions = parse_quantiles(quantiles)
        inputs = [Input.named(path)]
        with guarded(optional("--html", html, kinds.PAGE), [path], force, as_json) as commit:
            result = load_saved(inputs, SAVED_KINDS)
            write_and_print(result, inputs, fractions, None, html, as_json, commit)
