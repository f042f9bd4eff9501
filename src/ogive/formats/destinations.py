"""What a path to be written stands for, and whether it can be written at all."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterable

from ogive._support.errors import OgiveValueError

_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d{1,9})")


def descriptor_named(path: str) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    if found := _DESCRIPTOR.fullmatch(path):
        return int(found[1])
    return _STANDARD_STREAMS.get(path)


def is_stream(path: str) -> bool:
    """Whether this is a pipe, a device or a descriptor, which is written to and never replaced."""
    if descriptor_named(path) is not None:
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def check_destination(path: str, role: str) -> None:
    """Find out before the long work what would stop the writing. `role` names it in errors."""
    if not path:
        raise OgiveValueError(f"{role} needs the name of a file")
    if os.path.isdir(path):
        raise OgiveValueError(f"{path}: this is a folder, and {role} needs the name of a file")
    if is_stream(path):
        os.stat(path)  # a descriptor may not be open
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder) or not os.path.isdir(os.path.dirname(path) or "."):
        raise OgiveValueError(f"{path}: there is no such folder to save in")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OgiveValueError(f"{path}: its folder cannot be written to")
    with contextlib.suppress(FileNotFoundError):
        owner = os.stat(path).st_uid
        parent = os.stat(folder)
        if parent.st_mode & stat.S_ISVTX and os.geteuid() not in (0, owner, parent.st_uid):
            raise OgiveValueError(f"{path}: in this folder, only the file's owner may replace it")


def check_not_read(path: str, role: str, inputs: Iterable[str | int]) -> None:
    """Refuse to write over an input, which is a path or a descriptor, under any of its names."""
    if os.path.isfile(path) and any(same_file(path, each) for each in inputs):
        raise OgiveValueError(f"{path}: {role} would replace a file that is being read")


def same_file(first: str | int, second: str | int) -> bool:
    """Whether two paths or descriptors are one file, which exists."""
    try:
        return os.path.samestat(os.stat(first), os.stat(second))
    except OSError:
        return False


def collide(first: str, second: str | int) -> bool:
    """Whether writing to both would spoil either. A terminal or /dev/null takes any number."""
    if same_file(first, second):
        return not stat.S_ISCHR(os.stat(first).st_mode)
    return isinstance(second, str) and os.path.realpath(first) == os.path.realpath(second)
