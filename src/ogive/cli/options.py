"""Arguments that several commands take, and their checks."""

import os
import sys
from typing import Annotated

import typer

from ogive.tables import files

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE",
        help="CSV, Parquet, Arrow IPC, .npy or .npz files, or globs, read as one table. "
        "With none, or with -, standard input.",
        show_default=False,
    ),
]
Weights = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Weigh each row by this column.")
]
Threads = Annotated[int | None, typer.Option(help="By default, every core.")]


def input_paths(patterns: list[str] | None) -> list[str]:
    if not patterns and (sys.stdin is None or sys.stdin.isatty()):
        raise ValueError("name a file to read, or pipe a table in")
    return files.expand(patterns or [files.STANDARD_INPUT])


def check_destination(path: str, inputs: list[str], option: str) -> None:
    """Find out before the long work, and never write over the data."""
    if not path:
        raise ValueError(f"{option} needs the name of a file")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"{path}: there is no such folder to save in")
    if os.path.isfile(path) and any(
        os.path.isfile(p) and os.path.samefile(p, path) for p in inputs
    ):
        raise ValueError(f"{path}: {option} would replace a file that is being read")


def split_names(options: list[str] | None) -> list[str] | None:
    if options is None:
        return None
    names = [name for text in options for name in text.replace("\\,", "\0").split(",")]
    return [name.replace("\0", ",") for name in names]
