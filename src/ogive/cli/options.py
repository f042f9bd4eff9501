"""Arguments that several commands take, and their checks."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from ogive import saving
from ogive._support.errors import OgiveValueError
from ogive.cli.console import errors_as_one_line
from ogive.readers import files
from ogive.readers.missing import MissingValues
from ogive.readers.options import ReadOptions
from ogive.readers.paths import STANDARD_INPUT, Input, expand
from ogive.tables.description import Description

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE",
        help="CSV, JSON, xlsx, Parquet, Arrow, NumPy or safetensors files, or folders or globs of "
        "them, read as one table. With none, or with -, standard input.",
        show_default=False,
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B...", help="Only these columns. Write \\, for a comma in a name."),
]
Weights = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Weigh each row by this column.")
]
Epsilon = Annotated[float, typer.Option(help="The largest error in rank to allow.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print strict JSON.")]
Html = Annotated[
    str | None, typer.Option(metavar="FILE", help="Also write a self-contained page of charts.")
]
Threads = Annotated[int | None, typer.Option(help="By default, every core.")]

_READ_OPTIONS = {
    "delimiter": ("MARK", "A character, tab, space (runs of them), spaces (two or more) or none."),
    "decimal": ("MARK", "The decimal mark: . or ,"),
    "encoding": ("NAME", "Such as utf-16, cp1251 or shift-jis."),
    "date_format": ("FORMAT", "dmy, mdy, or a pattern such as %d/%m/%Y."),
    "header": ("LINE", "The line that has the names, or none."),
    "sheet": ("NAME", "A workbook's sheet, by name or number."),
}
_HEADER_WORDS = {"none": False, "no": False, "false": False, "yes": True, "true": True}


def _read_parameters() -> list[inspect.Parameter]:
    missing = typer.Option(metavar="TEXT,TEXT...", help="More words or numbers that mean no value.")
    skipping = typer.Option("--skip-bad-rows", help="Count and skip short or long rows, not stop.")
    kinds: dict[str, Any] = {
        name: Annotated[str | None, typer.Option(metavar=metavar, help=words)]
        for name, (metavar, words) in _READ_OPTIONS.items()
    }
    kinds |= {
        "missing": Annotated[list[str] | None, missing],
        "skip_bad_rows": Annotated[bool, skipping],
    }
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if name == "skip_bad_rows" else None,
            annotation=kind,
        )
        for name, kind in kinds.items()
    ]


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command every option for reading, which it receives together as `options`."""
    signature, added = inspect.signature(command), _read_parameters()

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        chosen = {each.name: given.pop(each.name) for each in added}
        if (header := chosen["header"]) is not None:
            chosen["header"] = (
                int(header) if header.isdecimal() else _HEADER_WORDS.get(header.lower(), header)
            )
        chosen["missing"] = MissingValues.of(split_names(chosen["missing"]))
        with errors_as_one_line():
            options = ReadOptions(**chosen)
        command(**given, options=options)

    parameters = [each for each in signature.parameters.values() if each.name != "options"] + added
    with_options.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def input_files(patterns: list[str] | None) -> list[Input]:
    if not patterns and (sys.stdin is None or sys.stdin.isatty()):
        raise OgiveValueError("name a file to read, or pipe a table in")
    return expand(patterns or [STANDARD_INPUT])


def load_saved(inputs: list[Input], kinds: tuple[str, ...]) -> Any:
    """The saved results, merged."""
    merged = None
    for each in inputs:
        loaded = saving.load(each.path)
        with files.naming(each.label):
            if (kind := loaded._KIND) not in kinds:
                raise OgiveValueError(
                    f"this holds a {kind}, not a {kinds[0].lower()}; read it with ogive.load"
                )
            merged, kinds = loaded if merged is None else merged.merge(loaded), (kind,)
    return merged


def load_description(inputs: list[Input], weights: str | None) -> Description:
    description: Description = load_saved(inputs, ("Description",))
    if weights not in (None, description.weights):
        raise OgiveValueError(
            f"{inputs[0].label}: this result was not saved with the weights {weights!r}"
        )
    return description


def split_names(options: list[str] | None) -> list[str] | None:
    if options is None:
        return None
    names = [name for text in options for name in text.replace("\\,", "\0").split(",")]
    return [name.replace("\0", ",") for name in names]
