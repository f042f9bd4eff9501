"""What commands share: output, progress, and errors as one line."""

from __future__ import annotations

import contextlib
import errno
import functools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from ogive._support.errors import OgiveError
from ogive._support.notes import Audience, Note
from ogive._support.wording import printable
from ogive.cli import display
from ogive.formats.urls import without_secrets
from ogive.report.screen import ASCII, BLOCKS, Screen

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

    from ogive.calibration.diagnosis import Diagnosis
    from ogive.report.view import DescriptionView
    from ogive.tables.scan import Progress

_QUIET_SECONDS = 0.5
_LONGEST_MESSAGE = 600
_MOST_JSON_IN_MEMORY = 16 << 20


@contextlib.contextmanager
def errors_as_one_line(status: int = 1) -> Iterator[None]:
    """Turn an error that the input or the system caused into one line and this exit status."""
    try:
        yield
    except (OgiveError, OSError, MemoryError) as error:
        message = str(error) or "there is not enough memory"
        if isinstance(error, OSError):
            if error.errno == errno.EPIPE:
                raise  # the reader has gone, and click exits quietly
            if error.strerror:
                message = f"{error.filename or 'standard output'}: {error.strerror}"
        line = printable(without_secrets(message.strip()))
        line = line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "..."
        print(f"ogive: {line}", file=sys.stderr)
        raise click.exceptions.Exit(status) from None


@contextlib.contextmanager
def progress_bar(doing: str = "Reading", in_bytes: bool = True) -> Iterator[Progress]:
    """A bar on standard error, which appears only on a terminal, and only if the work is long."""
    begun = time.monotonic()
    done = 0
    on_terminal = sys.stderr.isatty()
    bar: Any = None

    def advance(more: int, total: int | None) -> None:
        nonlocal bar, done
        done += more
        if bar is None and on_terminal and time.monotonic() - begun > _QUIET_SECONDS:
            from rich import progress
            from rich.console import Console

            columns = (
                progress.BarColumn(),
                progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(),
            )
            bar = progress.Progress(doing, *columns, console=Console(stderr=True), transient=True)
            bar.add_task("", total=total, completed=done)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def print_json(document: dict[str, Any]) -> None:
    """Print all of the document or none of it. A long one waits in a temporary file."""
    import tempfile

    from ogive.report.plain import json_pieces

    with tempfile.SpooledTemporaryFile(_MOST_JSON_IN_MEMORY) as spool:
        try:
            for piece in json_pieces(document):
                spool.write(piece.encode("ascii"))
            spool.seek(0)
        except OSError as error:
            raise OSError(error.errno, error.strerror, "a temporary file for the JSON") from error
        while block := spool.read(1 << 16):
            sys.stdout.write(block.decode("ascii"))
    print(flush=True)


def print_description(view: DescriptionView, form: str | None) -> None:
    """`form` is one of `--format`'s choices."""
    if form == "json":
        from ogive.report.plain import description_document

        print_json(description_document(view))
    elif form == "csv":
        from ogive.report import delimited

        print_unfolded(delimited.description_lines(view))
        print_notes(view.notes)
    elif form == "markdown":
        from ogive.report import markdown

        print_unfolded(markdown.description_lines(view))
    else:
        from ogive.report.terminal import description_lines

        print_lines(lambda screen: description_lines(view, screen, form))


def print_unfolded(lines: Iterable[str]) -> None:
    """A program that reads them gets the text as it is, but a terminal must not obey it."""
    encoding = display.encoding()
    is_terminal = sys.stdout.isatty()
    for line in lines:
        sys.stdout.write(_encodable(printable(line) if is_terminal else line, encoding) + "\n")
    sys.stdout.flush()


def print_diagnosis(tensors: list[Diagnosis], as_json: bool) -> None:
    """Of saved statistics, for the default method and eight bits."""
    from ogive.report import calibration

    if as_json:
        print_json({"method": "mse", "tensors": [each.to_dict() for each in tensors]})
    else:
        print_lines(lambda screen: calibration.tensor_lines(tensors, screen))


def print_lines(draw: Callable[[Screen], Iterable[str]]) -> None:
    """Print each line as it is drawn, within the terminal's width and its encoding."""
    encoding = display.encoding()
    if encoding.startswith("utf"):
        screen = Screen(display.width(), BLOCKS, coloured=display.has_colour())
    else:
        screen = Screen(display.width(), ASCII)
    for line in draw(screen):
        # Escapes for what the encoding lacks are wider, so must come before the folding.
        line = _encodable(line, encoding)
        if screen.measure(line) > screen.width:
            line = _folded(line, screen)
        sys.stdout.write(line + "\n")
    sys.stdout.flush()


def print_rich(renderable: RenderableType) -> None:
    text = _laid_out(renderable, _rich_console(display.width(), display.has_colour()))
    print(_encodable(text, display.encoding()), end="", flush=True)


def _folded(line: str, screen: Screen) -> str:
    from rich.text import Text

    text = _laid_out(Text.from_ansi(line), _rich_console(screen.width, screen.coloured))
    return "\n".join(part.rstrip() for part in text.splitlines())


@functools.cache  # a report may have thousands of lines to fold
def _rich_console(width: int, coloured: bool) -> Console:
    from rich.console import Console

    return Console(
        width=width, force_terminal=coloured, color_system="standard" if coloured else None
    )


def _laid_out(renderable: RenderableType, console: Console) -> str:
    with console.capture() as capture:
        console.print(renderable, overflow="fold")
    return capture.get()


def _encodable(text: str, encoding: str) -> str:
    if text.isascii():
        return text
    return text.encode(encoding, "backslashreplace").decode(encoding)


def worded(notes: Iterable[Note]) -> list[str]:
    return [note.worded(Audience.COMMAND_LINE) for note in notes]


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
