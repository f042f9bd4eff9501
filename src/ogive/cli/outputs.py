"""Which files a command may replace. docs/outputs.md has the rules."""

import contextlib
import itertools
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TextIO

import click

from ogive._support.errors import OgiveValueError
from ogive.cli.kinds import Kind
from ogive.formats.destinations import check_destination, check_not_read, collide, is_stream
from ogive.formats.files import Replacement
from ogive.readers.paths import STANDARD_INPUT

force_option = click.option(
    "--force", is_flag=True, help="Replace a file that is not an earlier output of its kind."
)


class Output(NamedTuple):
    option: str
    path: str
    kind: Kind
    # True if all that the file holds is carried into what replaces it.
    may_be_input: bool = False


def optional(option: str, path: str | None, kind: Kind, may_be_input: bool = False) -> list[Output]:
    """The output that an option asks for, if it was given."""
    return [] if path is None else [Output(option, path, kind, may_be_input)]


@contextlib.contextmanager
def guarded(
    outputs: Sequence[Output], inputs: Sequence[str], force: bool, as_json: bool = False
) -> Iterator[Callable[[], None]]:
    """Check the outputs, and give a function that checks them again and puts them in place.

    The block does the work, writes the files, calls that function, and then prints its report.
    """
    check_outputs(outputs, inputs, force)
    report = _report_stream(outputs, as_json)
    with (
        Replacement(each.path for each in outputs) as replacement,
        contextlib.redirect_stdout(report),
    ):

        def commit() -> None:
            check_outputs(outputs, inputs, force)
            replacement.commit()

        try:
            yield commit
        except BrokenPipeError:
            replacement.settle()  # `| head` cuts the report short, and that costs no file
            raise


def check_outputs(outputs: Sequence[Output], inputs: Sequence[str], force: bool) -> None:
    read = [_descriptor(sys.stdin) if path == STANDARD_INPUT else path for path in inputs]
    for output in outputs:
        check_destination(output.path, output.option)
        if not output.may_be_input:
            check_not_read(output.path, output.option, read)
    for first, second in itertools.combinations(outputs, 2):
        if collide(first.path, second.path):
            raise OgiveValueError(
                f"{second.path}: {first.option} and {second.option} need a file each"
            )
    for output in outputs:
        _check_replaceable(output, force)


def _check_replaceable(output: Output, force: bool) -> None:
    path = output.path
    if is_stream(path) or not os.path.exists(path):
        return
    status = os.stat(path)
    # The system lets root write to anything, so the mode is read too.
    if not status.st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        raise OgiveValueError(
            f"{path}: this file is read-only, and {output.option} would replace it"
        )
    if force or status.st_size == 0:
        return
    if not os.access(path, os.R_OK) or not output.kind.recognises(path):
        raise OgiveValueError(
            f"{path}: {output.option} would replace this file, which is not {output.kind.name}; "
            "name another, or give --force"
        )


def _report_stream(outputs: Sequence[Output], as_json: bool) -> TextIO:
    """The report would spoil a file that is sent to standard output."""
    for output in outputs:
        if collide(output.path, _descriptor(sys.stdout)):
            if as_json:
                raise OgiveValueError(
                    f"{output.option} and --json cannot both go to standard output"
                )
            return sys.stderr
    return sys.stdout


def _descriptor(stream: TextIO | None) -> int:
    """-1, which is no file, for a stream that is closed or in memory."""
    try:
        return -1 if stream is None else stream.fileno()
    except (OSError, ValueError):
        return -1
