"""Replacing a file without ever leaving half of it."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import IO


def check_destination(path: str, inputs: list[str], option: str) -> None:
    """Find out before the long work, and never write over the data."""
    if not path:
        raise ValueError(f"{option} needs the name of a file")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"{path}: there is no such folder to save in")
    if os.path.isdir(path):
        raise ValueError(f"{path}: this is a folder, and {option} needs the name of a file")
    if os.path.isfile(path) and any(
        os.path.isfile(p) and os.path.samefile(p, path) for p in inputs
    ):
        raise ValueError(f"{path}: {option} would replace a file that is being read")


def replace_file(path: str, data: bytes) -> None:
    """Write `data` to `path`. After any failure, the file is as it was."""
    with replacing(path) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends, unless it raises."""
    if path.endswith(os.sep) or (os.path.exists(path) and not os.path.isfile(path)):
        # A pipe or a device is written to, never replaced, and a folder is an error.
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    scratch = os.path.join(os.path.dirname(target), f".ogive-{os.urandom(8).hex()}.tmp")
    try:
        with open(scratch, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    except OSError as error:
        if error.filename not in (None, scratch, target):
            raise
        raise OSError(error.errno, error.strerror or str(error), path) from error
    finally:
        with contextlib.suppress(OSError):
            os.remove(scratch)
