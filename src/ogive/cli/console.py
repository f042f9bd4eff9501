"""What commands share: output, progress, and errors as one line."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import typer

from ogive._support.errors import OgiveError
from ogive._support.wording import printable

if TYPE_CHECKING:
    from ogive.tables.describe import Progress
    from ogive.tables.description import Description

_QUIET_SECONDS = 0.5
_LONGEST_MESSAGE = 600


@contextlib.contextmanager
def errors_as_one_line() -> Iterator[None]:
    """Turn an error that the input or the system caused into one line and the status 1."""
    try:
        yield
    except (OgiveError, OSError, MemoryError) as error:
        message = str(error) or "there is not enough memory"
        if isinstance(error, OSError):
            if error.errno == errno.EPIPE:
                raise  # the reader has gone, and typer exits quietly
            if error.strerror:
                message = f"{error.filename or 'standard output'}: {error.strerror}"
        line = printable(message.strip())
        line = line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "..."
        print(f"ogive: {line}", file=sys.stderr)
        raise typer.Exit(1) from None


@contextlib.contextmanager
def progress_bar(doing: str = "Reading", in_bytes: bool = True) -> Iterator[Progress]:
    """A bar on standard error, which appears only on a terminal, and only if the work is long."""
    begun, done, on_terminal = time.monotonic(), 0, sys.stderr.isatty()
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


def print_json(fields: dict[str, Any]) -> None:
    print(json.dumps(fields, allow_nan=False), flush=True)


def print_description(description: Description, quantiles: Sequence[float], as_json: bool) -> None:
    if as_json:
        print_json(description.to_dict(quantiles))
        return
    from ogive.report import terminal

    print_rich(lambda out: terminal.render(description, quantiles, out.width, glyphs_for(out)))


def glyphs_for(console: Any) -> Any:
    from ogive.report import terminal

    return terminal.BLOCKS if console.encoding.startswith("utf") else terminal.ASCII


def print_rich(render: Callable[[Any], Any]) -> None:
    """Print what `render` makes for the console, within its width and its encoding."""
    from rich.console import Console
    from rich.text import Text

    console = Console(color_system=None if os.environ.get("NO_COLOR") else "auto")
    made = render(console)
    # Escapes for what the encoding lacks are wider, so must come before the layout.
    is_plain = console.color_system is None or not console.encoding.startswith("utf")
    if isinstance(made, Text) and is_plain:
        # Rich's own layout takes a millisecond for every few lines.
        lines = made.plain.encode(console.encoding, "backslashreplace").decode(console.encoding)
        print("\n".join(_folded(lines, console)), flush=True)
        return
    with console.capture() as capture:
        console.print(made, overflow="fold")
    shown = capture.get().encode(console.encoding, "backslashreplace").decode(console.encoding)
    print(shown, end="", flush=True)


def _folded(text: str, console: Any) -> Iterator[str]:
    from rich.cells import cell_len
    from rich.text import Text

    for line in text.split("\n"):
        if cell_len(line) <= console.width:
            yield line
        else:
            parts = Text(line).wrap(console, console.width, overflow="fold")
            yield from (part.plain.rstrip() for part in parts)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
