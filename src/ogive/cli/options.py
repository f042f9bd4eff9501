"""Arguments that several commands take, and their checks."""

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
AsJson = Annotated[bool, typer.Option("--json", help="Print strict JSON.")]
Threads = Annotated[int | None, typer.Option(help="By default, every core.")]


def input_paths(patterns: list[str] | None) -> list[str]:
    if not patterns and (sys.stdin is None or sys.stdin.isatty()):
        raise ValueError("name a file to read, or pipe a table in")
    return files.expand(patterns or [files.STANDARD_INPUT])


def split_names(options: list[str] | None) -> list[str] | None:
    if options is None:
        return None
    names = [name for text in options for name in text.replace("\\,", "\0").split(",")]
    return [name.replace("\0", ",") for name in names]
