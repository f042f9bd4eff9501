"""Zip archives, which hold workbooks, NumPy's arrays and other tables."""

from __future__ import annotations

import contextlib
import zipfile
from collections.abc import Iterator
from typing import IO

from ogive._support.errors import OgiveValueError
from ogive.arrays.intake import is_instance

_IS_ENCRYPTED = 1


@contextlib.contextmanager
def _refusing_unsupported() -> Iterator[None]:
    """zipfile raises these for encryption, for features that it lacks, and for wild offsets."""
    try:
        yield
    except (RuntimeError, ValueError, OverflowError) as error:
        raise OgiveValueError(str(error)) from error


@contextlib.contextmanager
def refusing_damage() -> Iterator[None]:
    """For the time that members are read. zipfile passes on its decompressors' own errors."""
    try:
        yield
    except Exception as error:
        # Some builds of Python lack lzma, and must still read other archives.
        if is_instance(error, "lzma", "LZMAError"):
            raise OgiveValueError(f"the zip archive is damaged: {error}") from error
        raise


def open_archive(file: str | IO[bytes]) -> zipfile.ZipFile:
    try:
        with _refusing_unsupported():
            return zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        raise OgiveValueError("the zip archive is cut short or damaged") from error


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & _IS_ENCRYPTED:
        raise OgiveValueError("the zip archive has a password; unpack it first")
    with _refusing_unsupported():
        return archive.open(member)
