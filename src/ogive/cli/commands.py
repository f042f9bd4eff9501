"""The list of commands, and the options that come before one."""

from typing import Annotated

import typer

from ogive._support import version
from ogive.cli import bins, calibrate, compare, describe, hist, sizes, trace
from ogive.cli.parsing import Command

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(bins.app, name="bins")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ogive {version.VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """How numbers are distributed, for data of any size, in one pass."""


for _command in (
    describe.describe,
    hist.hist,
    compare.compare,
    calibrate.calibrate,
    sizes.sizes,
    trace.trace,
    describe.merge,
    describe.show,
):
    app.command(cls=Command)(_command)
