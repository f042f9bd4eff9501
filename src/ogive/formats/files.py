"""Replacing a file without ever leaving half of it."""

from __future__ import annotations

import contextlib
import os
import shutil


def replace_file(path: str, data: bytes) -> None:
    """Write `data` to `path`. After any failure, the file is as it was."""
    if path.endswith(os.sep) or (os.path.exists(path) and not os.path.isfile(path)):
        # A pipe or a device is written to, never replaced, and a folder is an error.
        with open(path, "wb") as stream:
            stream.write(data)
        return
    target = os.path.realpath(path)
    scratch = os.path.join(os.path.dirname(target), f".ogive-{os.urandom(8).hex()}.tmp")
    try:
        with open(scratch, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    finally:
        with contextlib.suppress(OSError):
            os.remove(scratch)
