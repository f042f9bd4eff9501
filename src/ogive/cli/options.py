"""Arguments that several commands take, and their checks."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from ogive._support.errors import OgiveValueError
from ogive.cli.console import errors_as_one_line
from ogive.cli.parsing import error_status
from ogive.readers.missing import MissingValues
from ogive.readers.options import ReadOptions
from ogive.readers.paths import STANDARD_INPUT, Input, expand

# Makes the shell complete file names, and refuses none: the commands say what is wrong with a path.
PATH = click.Path(readable=False)

paths_argument = click.argument(
    "paths",
    type=PATH,
    nargs=-1,
    metavar="[FILE]...",
    help="Files, folders, globs or URLs, read as one table: CSV, JSON, workbooks, Parquet, ORC, "
    "Arrow, SQLite, Delta, NumPy or safetensors. With none, or with -, standard input.",
)
columns_option = click.option(
    "--columns",
    multiple=True,
    metavar="A,B...",
    help="Only these columns, by name or by a pattern such as 'dep_*'. "
    "Write \\, for a comma in a name.",
)
exclude_option = click.option(
    "--exclude", multiple=True, metavar="A,B...", help="Leave out these columns or patterns."
)
by_option = click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Group the rows by this column; repeat it for more. For times, add :hour, :day, :week, "
    ":month or :year.",
)
weights_option = click.option("--weights", metavar="COLUMN", help="Weigh each row by this column.")
epsilon_option = click.option(
    "--epsilon", default=0.001, show_default=True, help="The largest error in rank to allow."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print strict JSON.")
html_option = click.option(
    "--html", type=PATH, metavar="FILE", help="Also write a self-contained page of charts."
)
threads_option = click.option("--threads", type=int, help="By default, every core.")

_HEADER_WORDS = {"none": False, "no": False, "false": False, "yes": True, "true": True}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command every option for reading, which it receives together as `options`."""

    @click.option(
        "--delimiter",
        metavar="MARK",
        help="A character, tab, space (runs of them), spaces (two or more) or none.",
    )
    @click.option("--quote", metavar="CHARACTER", help="What encloses a field: \" or ', or none.")
    @click.option(
        "--escape",
        metavar="CHARACTER",
        help="What escapes the next character, such as \\, or none.",
    )
    @click.option("--decimal", metavar="MARK", help="The decimal mark: . or ,")
    @click.option("--encoding", metavar="NAME", help="Such as utf-16, cp1251 or shift-jis.")
    @click.option(
        "--date-format", metavar="FORMAT", help="dmy, mdy, ymd, or a pattern such as %d/%m/%Y."
    )
    @click.option("--header", metavar="LINE", help="The line that has the names, or none.")
    @click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number.")
    @click.option(
        "--table", metavar="NAME", help="A table of an SQLite database, or a file in a zip."
    )
    @click.option(
        "--missing",
        multiple=True,
        metavar="TEXT,TEXT...",
        help="More words or numbers that mean no value.",
    )
    @click.option("--skip-bad-rows", is_flag=True, help="Count and skip short or long rows.")
    @click.option(
        "--keep-blank-rows", is_flag=True, help="Count rows of bare separators as all missing."
    )
    @click.option(
        "--keep-extra-rows", is_flag=True, help="Read totals, footers and lines of units as data."
    )
    @click.option(
        "--type",
        "types",
        multiple=True,
        metavar="NAME=TYPE",
        help="Read a column as text, integer, float or datetime.",
    )
    @functools.wraps(command)
    def with_options(
        delimiter: str | None,
        quote: str | None,
        escape: str | None,
        decimal: str | None,
        encoding: str | None,
        date_format: str | None,
        header: str | None,
        sheet: str | None,
        table: str | None,
        missing: tuple[str, ...],
        skip_bad_rows: bool,
        keep_blank_rows: bool,
        keep_extra_rows: bool,
        types: tuple[str, ...],
        **others: Any,
    ) -> None:
        with errors_as_one_line(error_status()):
            options = ReadOptions(
                delimiter=delimiter,
                quote=quote,
                escape=escape,
                decimal=decimal,
                encoding=encoding,
                date_format=date_format,
                header=_parse_header(header),
                sheet=sheet,
                table=table,
                missing=MissingValues.of(split_names(missing)),
                skip_bad_rows=skip_bad_rows,
                keep_blank_rows=keep_blank_rows,
                keep_extra_rows=keep_extra_rows,
                types=_parse_types(types),
            )
        command(**others, options=options)

    return with_options


def _parse_header(text: str | None) -> Any:
    """Text that is neither a number nor a known word is left for `ReadOptions` to refuse."""
    if text is None:
        return None
    if text.isdecimal():
        return int(text)
    return _HEADER_WORDS.get(text.lower(), text)


def _parse_types(given: Sequence[str]) -> dict[str, str]:
    types: dict[str, str] = {}
    for text in given:
        name, separator, kind = text.rpartition("=")
        if not separator:
            raise OgiveValueError(f"--type takes NAME=TYPE, such as zip=text, not {text!r}")
        if types.setdefault(name, kind) != kind:
            raise OgiveValueError(f"--type gives {name!r} two types")
    return types


def input_files(patterns: Sequence[str]) -> list[Input]:
    if not patterns and (sys.stdin is None or sys.stdin.isatty()):
        raise OgiveValueError("name a file to read, or pipe a table in")
    return expand(patterns or [STANDARD_INPUT])


def split_names(options: Sequence[str]) -> list[str] | None:
    if not options:
        return None
    names = [name for text in options for name in text.replace("\\,", "\0").split(",")]
    return [name.replace("\0", ",") for name in names]
