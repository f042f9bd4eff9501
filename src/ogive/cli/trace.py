"""`ogive trace`."""

import re
from collections.abc import Sequence
from fractions import Fraction

import click

from ogive._support.errors import OgiveValueError
from ogive.cli.console import errors_as_one_line, print_json, print_lines, progress_bar
from ogive.cli.options import PATH, json_option, split_names
from ogive.cli.parsing import Command
from ogive.readers import files
from ogive.readers.paths import STANDARD_INPUT, Input
from ogive.readers.streams import opened

_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
_LENGTH = re.compile(rf"\s*(\d+\.?\d*|\.\d+)\s*({'|'.join(_NANOSECONDS)})\s*")


@click.command(cls=Command)
@click.argument("path", type=PATH, metavar="FILE", help="Chrome trace JSON, gzipped or not, or -.")
@click.option(
    "--busy",
    multiple=True,
    metavar="PATTERN",
    help="Count as use the time in events that match: a regular expression for part of "
    "the name in the table, or for the whole category. May be repeated.",
)
@click.option(
    "--pause", multiple=True, metavar="PATTERN", help="Count as lost the time in events that match."
)
@click.option(
    "--window",
    multiple=True,
    metavar="500us,10ms...",
    help="Window lengths; by default, powers of ten.",
)
@click.option("--top", default=15, show_default=True, help="How many groups to show; 0 for all.")
@json_option
def trace(
    path: str,
    busy: tuple[str, ...],
    pause: tuple[str, ...],
    window: tuple[str, ...],
    top: int,
    as_json: bool,
) -> None:
    """Show how long a trace's regions took, and its utilization over sliding windows."""
    from ogive.metrics.traces.trace import Trace
    from ogive.report import trace as report

    with errors_as_one_line():
        patterns = _compiled(busy, "--busy"), _compiled(pause, "--pause")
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


def _compiled(patterns: Sequence[str], option: str) -> list[re.Pattern[str]]:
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
