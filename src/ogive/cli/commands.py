"""The commands and their options."""

from typing import Annotated, Any

import typer

import ogive
from ogive.cli import bins, calibrate
from ogive.cli.console import errors_as_one_line, print_description, progress_bar
from ogive.cli.options import AsJson, Paths, Threads, Weights, input_paths, split_names
from ogive.formats.files import check_destination
from ogive.tables import files
from ogive.tables.describe import describe_with_progress
from ogive.tables.description import DEFAULT_QUANTILES, Description

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(bins.app, name="bins")
app.command()(calibrate.calibrate)

Quantiles = Annotated[
    str, typer.Option(metavar="Q,Q...", help="The quantiles to show, each from 0 to 1.")
]
SaveTo = Annotated[
    str | None,
    typer.Option("--save", "-o", metavar="FILE", help="Also save the result, for show and merge."),
]
_DEFAULT_QUANTILES = ",".join(map(str, DEFAULT_QUANTILES))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ogive {ogive.__version__}")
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


@app.command()
def describe(
    paths: Paths = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B...",
            help="Describe only these columns. Write \\, for a comma in a name.",
        ),
    ] = None,
    weights: Weights = None,
    quantiles: Quantiles = _DEFAULT_QUANTILES,
    epsilon: Annotated[float, typer.Option(help="The largest error in rank to allow.")] = 0.001,
    threads: Threads = None,
    save: SaveTo = None,
    as_json: AsJson = False,
) -> None:
    """Show how every column of a table is distributed."""
    with errors_as_one_line():
        shares = _parse_quantiles(quantiles)
        inputs, names = input_paths(paths), split_names(columns)
        if save is not None:
            check_destination(save, inputs, "--save")
        with progress_bar() as progress:
            description = describe_with_progress(inputs, names, weights, epsilon, threads, progress)
        _finish(description, shares, save, as_json)


@app.command()
def merge(
    paths: Annotated[list[str], typer.Argument(metavar="SAVED", help="Saved results, or globs.")],
    quantiles: Quantiles = _DEFAULT_QUANTILES,
    save: SaveTo = None,
    as_json: AsJson = False,
) -> None:
    """Combine saved results, as if their rows were one table."""
    with errors_as_one_line():
        shares = _parse_quantiles(quantiles)
        first, *others = files.expand(paths)
        merged = _load(first)
        for path in others:
            other = _load(path)
            try:
                if type(other) is not type(merged):
                    raise ValueError(f"this holds a {other._KIND}, and {first} does not")
                merged.merge(other)
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from error
        _finish(merged, shares, save, as_json)


@app.command()
def show(
    path: Annotated[str, typer.Argument(metavar="SAVED", help="A saved result.")],
    quantiles: Quantiles = _DEFAULT_QUANTILES,
    as_json: AsJson = False,
) -> None:
    """Print a saved result."""
    with errors_as_one_line():
        shares = _parse_quantiles(quantiles)
        _finish(_load(path), shares, None, as_json)


def _finish(result: Any, shares: list[float], save: str | None, as_json: bool) -> None:
    if save is not None:
        ogive.save(result, save)
    if isinstance(result, Description):
        print_description(result, shares, as_json)
    else:
        calibrate.print_diagnosis(result, as_json)


def _load(path: str) -> Any:
    loaded = ogive.load(path)
    if (kind := loaded._KIND) not in ("Description", "Calibrator"):
        raise ValueError(f"{path}: this holds a {kind}, not a description; read it with ogive.load")
    return loaded


def _parse_quantiles(text: str) -> list[float]:
    try:
        shares = [float(part) for part in text.split(",")]
    except ValueError:
        shares = [-1.0]
    if not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"--quantiles takes numbers from 0 to 1, such as 0.5,0.99, not {text!r}")
    return shares
