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
from ogive.formats import urls
from ogive.formats.destinations import (
    check_destination,
    check_not_read,
    collide,
    is_stream,
    same_file,
)
from ogive.formats.files import Replacement
from ogive.readers.paths import STANDARD_INPUT

force_option = click.option(
    "--force", is_flag=True, help="Replace a file that is not an earlier output of its kind."
)
keep_values_option = click.option(
    "--keep-values", is_flag=True, help="Spell out rare text values in the files that are written."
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
    outputs = [output._replace(path=urls.resolved(output.path)) for output in outputs]
    for output in outputs:
        if urls.is_remote(output.path):
            size_at(output.path, output.option)
        else:
            check_destination(output.path, output.option)
        if not output.may_be_input:
            _check_not_read(output, [urls.resolved(path) for path in inputs])
    for first, second in itertools.combinations(outputs, 2):
        if collide(urls.plain(first.path), urls.plain(second.path)):
            raise OgiveValueError(
                f"{second.path}: {first.option} and {second.option} need a file each"
            )
    for output in outputs:
        _check_replaceable(output, force)


def size_at(path: str, option: str) -> int:
    """The bytes that an output would replace."""
    path = urls.resolved(path)
    if urls.is_remote(path):
        from ogive.formats.remote.uploads import size_at_destination

        return size_at_destination(path, option)
    return 0 if is_stream(path) or not os.path.exists(path) else os.path.getsize(path)


def is_same(first: str, second: str) -> bool:
    """Whether two paths or URLs are one file."""
    first = urls.resolved(first)
    second = urls.resolved(second)
    if urls.is_remote(first):
        return urls.plain(first) == urls.plain(second)
    return same_file(first, second)


def _check_not_read(output: Output, inputs: Sequence[str]) -> None:
    if not urls.is_remote(output.path):
        read = [_descriptor(sys.stdin) if path == STANDARD_INPUT else path for path in inputs]
        check_not_read(output.path, output.option, read)
    elif any(is_same(output.path, path) for path in inputs):
        raise OgiveValueError(
            f"{output.path}: {output.option} would replace a file that is being read"
        )


def _check_replaceable(output: Output, force: bool) -> None:
    path = output.path
    if _is_read_only(path):
        raise OgiveValueError(
            f"{path}: this file is read-only, and {output.option} would replace it"
        )
    if force or not size_at(path, output.option):
        return
    with contextlib.suppress(PermissionError):
        if output.kind.recognises(path):
            return
    raise OgiveValueError(
        f"{path}: {output.option} would replace this file, which is not {output.kind.name}; "
        "name another, or give --force"
    )


def _is_read_only(path: str) -> bool:
    if is_stream(path) or not os.path.exists(path):
        return False
    # The system lets root write to anything, so the mode is read too.
    return not os.stat(path).st_mode & stat.S_IWUSR or not os.access(path, os.W_OK)


def _report_stream(outputs: Sequence[Output], as_json: bool) -> TextIO:
    """The report would spoil a file that is sent to standard output."""
    for output in outputs:
        if collide(urls.resolved(output.path), _descriptor(sys.stdout)):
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
