"""Replaces an object in a store, whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.fs

from ogive._support.errors import OgiveValueError, prefixed
from ogive.formats.remote.stores import Bucket
from ogive.formats.urls import STORE_SCHEMES, reading, scheme_of, shown


def bucket_to_write(url: str) -> Bucket:
    if (scheme := scheme_of(url)) not in STORE_SCHEMES:
        raise OgiveValueError(
            f"{shown(url)}: {scheme}:// can only be read; write to a file, or to s3:// or gs://"
        )
    return Bucket(url)


def size_at_destination(url: str, role: str) -> int:
    """The bytes that writing there would replace. Raises for what would stop the writing."""
    bucket = bucket_to_write(url)
    info = bucket.info(url)
    if url.endswith("/") or info.type == pyarrow.fs.FileType.Directory:
        raise OgiveValueError(
            f"{shown(url)}: this is a folder, and {role} needs the name of a file"
        )
    if info.is_file:
        size: int = info.size
        return size
    # Keys may be good for one folder, and not for asking about its bucket.
    with contextlib.suppress(PermissionError):
        if bucket.info(bucket.root).type == pyarrow.fs.FileType.NotFound:
            raise OgiveValueError(f"{shown(url)}: there is no such bucket to save in")
    return 0


def download(url: str, path: str) -> None:
    with prefixed(shown(url)), reading(url) as source, open(path, "wb") as copy:
        shutil.copyfileobj(source, copy)


class Upload:
    """An object's new contents, in a temporary file until they take its place."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._bucket = bucket_to_write(url)
        self._folder = tempfile.mkdtemp(prefix="ogive-")
        self._scratch = os.path.join(self._folder, "new")
        self._backup = os.path.join(self._folder, "old")
        self._needs_undoing = False

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with open(self._scratch, "wb") as file:
            yield file

    def install(self, reversible: bool) -> None:
        if size_at_destination(self._url, "the output") and reversible:
            download(self._url, self._backup)
        self._needs_undoing = reversible
        try:
            self._upload(self._scratch)
        except OSError:
            self._needs_undoing = False  # a store keeps nothing of an upload that fails
            raise

    def _upload(self, path: str) -> None:
        """One write hands over all the bytes, since closing the stream publishes what it has."""
        target = self._bucket.path_of(self._url)
        with pa.memory_map(path) as file, self._bucket.errors(self._url):
            contents = file.read_buffer()
            with self._bucket.files.open_output_stream(target, compression=None) as stream:
                stream.write(contents)

    def roll_back(self) -> None:
        if self._needs_undoing and os.path.exists(self._backup):
            try:
                self._upload(self._backup)
            except OSError as error:
                cause = f"{error.strerror}; what it held is in {self._backup}"
                raise OSError(error.errno, cause, error.filename) from error
        elif self._needs_undoing:
            with contextlib.suppress(FileNotFoundError), self._bucket.errors(self._url):
                self._bucket.files.delete_file(self._bucket.path_of(self._url))
        self._needs_undoing = False
        self.remove_leftovers()

    def remove_leftovers(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
