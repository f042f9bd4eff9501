"""Replacing files without ever leaving half of one, or only some of several."""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Protocol, Self

from ogive.formats import urls
from ogive.formats.destinations import descriptor_named, is_stream
from ogive.formats.permissions import copy_permissions

_enclosing = contextvars.ContextVar["Replacement | None"]("replacement", default=None)


def replace_file(path: str, data: bytes) -> None:
    """Write `data` to `path`. After any failure, the file is as it was."""
    replace_files({path: data})


def replace_files(contents: Mapping[str, bytes]) -> None:
    """Write each path's bytes. After any failure, all the files are as they were."""
    with _replacement_for(list(contents)) as replacement:
        # What goes into a pipe cannot be taken back, so pipes come last.
        for path in sorted(contents, key=is_stream):
            with replacement.open(path) as file:
                file.write(contents[path])


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends, unless it raises."""
    with _replacement_for([path]) as replacement, replacement.open(path) as file:
        yield file


@contextlib.contextmanager
def _replacement_for(paths: list[str]) -> Iterator[Replacement]:
    enclosing = _enclosing.get()
    if enclosing is not None and all(path in enclosing.paths for path in paths):
        yield enclosing
        return
    with Replacement(paths) as replacement:
        yield replacement
        # A single rename is atomic, and nothing follows it that could fail.
        replacement.commit(reversible=len(paths) > 1)


class _Pending(Protocol):
    """New contents that wait to take the place of a file, or of an object in a store."""

    def open(self) -> contextlib.AbstractContextManager[IO[bytes]]: ...

    def install(self, reversible: bool) -> None: ...

    def roll_back(self) -> None: ...

    def remove_leftovers(self) -> None: ...


class Replacement:
    """A transaction over some paths: all of them are replaced, or none.

    Inside the block, whatever this module's functions write to those paths waits for `commit`, so
    a caller can join a library call's files with its own. If the block raises, even after
    `commit`, the old files are put back.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(paths)
        self._twins: list[_Pending] = []

    def __enter__(self) -> Self:
        self._token = _enclosing.set(self)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        finish = self.settle if failure is None else self._roll_back
        try:
            finish()
        except KeyboardInterrupt:
            finish()  # either can be repeated, and neither may be left half done
            raise
        finally:
            _enclosing.reset(self._token)

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        path = urls.resolved(path)
        twin: _Pending
        if urls.is_remote(path):
            from ogive.formats.remote.uploads import Upload

            twin = Upload(path)
        elif path.endswith(os.sep) or is_stream(path):  # a folder fails to open
            with _naming(path), _open_stream(path) as stream:
                yield stream
            return
        else:
            twin = _Twin(path)
        self._twins.append(twin)
        with twin.open() as file:
            yield file

    def commit(self, reversible: bool = True) -> None:
        for twin in self._twins:
            twin.install(reversible)

    def settle(self) -> None:
        """Make what has been committed final, and drop the rest."""
        for twin in self._twins:
            twin.remove_leftovers()
        self._twins.clear()

    def _roll_back(self) -> None:
        with contextlib.ExitStack() as each_in_turn:
            for twin in self._twins:
                each_in_turn.callback(twin.roll_back)


class _Twin:
    """A file's new contents, beside it under a hidden name until they take its place."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._target = os.path.realpath(path)
        stem = os.path.join(os.path.dirname(self._target), f".ogive-{os.urandom(8).hex()}")
        self._scratch = f"{stem}.tmp"
        self._backup = f"{stem}.old"
        self._creates_target = False

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _naming(self._path, self._scratch, self._target):
            try:
                # Until it has the old file's group and access list, no one else may open it.
                mode = os.stat(self._target).st_mode & 0o600
            except FileNotFoundError:
                mode = 0o666
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(self._scratch, flags, mode), "wb") as file:
                yield file
                file.flush()
                with contextlib.suppress(FileNotFoundError):
                    copy_permissions(self._target, file.fileno())
                os.fsync(file.fileno())

    def install(self, reversible: bool) -> None:
        with _naming(self._path, self._scratch, self._target):
            if not os.path.exists(self._target):
                self._creates_target = True
            elif reversible and os.path.isfile(self._target):
                try:
                    os.link(self._target, self._backup)
                except OSError:  # FAT and many mounts of object stores have no hard links
                    os.rename(self._target, self._backup)
            os.replace(self._scratch, self._target)

    def roll_back(self) -> None:
        """This goes by what is on the disk, since an interrupt may come between any two steps."""
        is_installed = not os.path.exists(self._scratch)
        if os.path.exists(self._backup) and (is_installed or not os.path.exists(self._target)):
            try:
                os.replace(self._backup, self._target)
            except OSError as error:
                cause = f"{error.strerror}; what it held is in {self._backup}"
                raise OSError(error.errno, cause, self._path) from error
        elif self._creates_target and is_installed:
            with contextlib.suppress(FileNotFoundError):
                os.remove(self._target)
        self._creates_target = False
        self.remove_leftovers()

    def remove_leftovers(self) -> None:
        for path in (self._backup, self._scratch):
            with contextlib.suppress(OSError):
                os.remove(path)


def _open_stream(path: str) -> IO[bytes]:
    """Opening /dev/stdout anew would empty a file that the shell had opened to append to."""
    descriptor = descriptor_named(path)
    if descriptor is None:
        return open(path, "wb")
    return open(descriptor, "wb", closefd=False)


@contextlib.contextmanager
def _naming(path: str, *aliases: str) -> Iterator[None]:
    """Make an error in writing name the path that was asked for."""
    try:
        yield
    except OSError as error:
        if isinstance(error.filename, str) and error.filename not in aliases:
            raise
        raise OSError(error.errno, error.strerror or str(error), path) from error
