"""Zip archives, which hold workbooks and NumPy's arrays."""

from __future__ import annotations

import contextlib
import zipfile
from collections.abc import Iterator
from typing import IO

from ogive._support.errors import OgiveValueError


@contextlib.contextmanager
def _refusing_unsupported() -> Iterator[None]:
    """zipfile raises these for encryption, for features that it lacks, and for wild offsets."""
    try:
        yield
    except (RuntimeError, ValueError, OverflowError) as error:
        raise OgiveValueError(str(error)) from error


def open_archive(file: str | IO[bytes]) -> zipfile.ZipFile:
    with _refusing_unsupported():
        return zipfile.ZipFile(file)


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    with _refusing_unsupported():
        return archive.open(member)
