"""`ogive trace`."""

import re
from fractions import Fraction
from typing import Annotated

import typer

from ogive._support.errors import OgiveValueError
from ogive.cli.console import errors_as_one_line, print_json, print_lines, progress_bar
from ogive.cli.options import AsJson, split_names
from ogive.readers import files
from ogive.readers.paths import STANDARD_INPUT, Input
from ogive.readers.streams import opened

_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
_LENGTH = re.compile(rf"\s*(\d+\.?\d*|\.\d+)\s*({'|'.join(_NANOSECONDS)})\s*")


def trace(
    path: Annotated[
        str, typer.Argument(metavar="FILE", help="Chrome trace JSON, gzipped or not, or -.")
    ],
    busy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Count as use the time in events that match: a regular expression for part of "
            "the name in the table, or for the whole category. May be repeated.",
        ),
    ] = None,
    pause: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Count as lost the time in events that match."),
    ] = None,
    window: Annotated[
        list[str] | None,
        typer.Option(metavar="500us,10ms...", help="Window lengths; by default, powers of ten."),
    ] = None,
    top: Annotated[int, typer.Option(help="How many groups to show; 0 for all.")] = 15,
    as_json: AsJson = False,
) -> None:
    """Show how long a trace's regions took, and its utilization over sliding windows."""
    from ogive.metrics.traces.trace import Trace
    from ogive.report import trace as report

    with errors_as_one_line():
        patterns = _compiled(busy or [], "--busy"), _compiled(pause or [], "--pause")
        windows = [_length(text) for text in split_names(window) or []]
        if windows and not any(patterns):
            raise OgiveValueError("--window needs --busy or --pause, to say which events count")
        if top < 0:
            raise OgiveValueError(f"--top must be 0 or more, not {top}")
        given = Input(path, "standard input" if path == STANDARD_INPUT else path)
        with files.naming(given.label):
            size = files.file_size(given)
            with opened(path) as stream, progress_bar() as progress:
                read = Trace(stream, lambda more: progress(more, size))
            found = read.utilization(*patterns, windows) if any(patterns) else None
        notes = report.notes(read, found, windows)
        if as_json:
            print_json(report.to_dict(read, found, notes))
        else:
            print_lines(lambda screen: report.lines(read, found, notes, top, screen))


def _compiled(patterns: list[str], option: str) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise OgiveValueError(
            f"{option} takes a regular expression, and '{error.pattern!s}' is not one: {error}"
        ) from None


def _length(text: str) -> int:
    found = _LENGTH.fullmatch(text.replace("\N{MICRO SIGN}", "u"))
    length = Fraction(found[1]) * _NANOSECONDS[found[2]] if found else 0
    if length < 1 or length % 1:
        raise OgiveValueError(
            f"--window takes whole nanoseconds with a unit, such as 500us, 10ms or 2s, not {text!r}"
        )
    return int(length)
