"""Finds the files under a folder, and the paths that match a glob.

`os.walk` and `glob` pass over what they cannot read, and either skip links or go round their loops.
"""

from __future__ import annotations

import dataclasses
import errno
import fnmatch
import heapq
import os
import pathlib
import re
import stat
from collections.abc import Callable, Iterator

from ogive._support.errors import OgiveValueError
from ogive.readers.paths import Input

BOOKKEEPING = "has the name of a folder of bookkeeping"
# What Spark and Hadoop leave beside a table. `_temporary` holds rows that were never committed.
_JOB_LEFTOVER = re.compile(
    r"_(SUCCESS|temporary|(spark_|common_)?metadata|(started|committed)_[a-z]*[0-9]+)"
)


@dataclasses.dataclass(frozen=True)
class Entry:
    """Entries sort by the number of links on their paths, so the most direct path comes first."""

    links: int
    path: str
    real_path: str
    mode: int  # of a link's target; that of a link only if it is broken
    size: int

    @staticmethod
    def of(path: str) -> Entry:
        status = os.stat(path or os.curdir)
        return Entry(0, path, os.path.realpath(path), status.st_mode, status.st_size)

    def __lt__(self, other: Entry) -> bool:
        return (self.links, self.path) < (other.links, other.path)

    @property
    def whole_paths(self) -> tuple[str, ...]:
        """As it is written, and through its links."""
        return os.path.abspath(self.path), self.real_path

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_broken_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def child(self, name: str) -> Entry:
        path = os.path.join(self.path, name)
        status = os.lstat(path)
        if not stat.S_ISLNK(status.st_mode):
            real_path = os.path.normpath(os.path.join(self.real_path, name))
            return Entry(self.links, path, real_path, status.st_mode, status.st_size)
        try:
            status = os.stat(path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                raise
        return Entry(self.links + 1, path, os.path.realpath(path), status.st_mode, status.st_size)

    def children(self, is_wanted: Callable[[str], bool]) -> list[Entry]:
        names = sorted(os.listdir(self.path or os.curdir))
        return [self.child(name) for name in names if is_wanted(name)]

    def expect_walk(self) -> None:
        """All that lies below this folder is about to be asked for."""

    def as_input(self) -> Input:
        return Input(self.path, self.path)

    def holds(self, other: Entry) -> bool:
        return pathlib.PurePath(other.real_path).is_relative_to(self.real_path)


def check_regular(path: str, mode: int) -> None:
    """Refuse what was found, rather than named, unless it is a file. A pipe might never end."""
    if stat.S_ISLNK(mode):
        raise FileNotFoundError(errno.ENOENT, "Is a broken link", path)
    if stat.S_ISFIFO(mode):
        raise OgiveValueError(
            f"{path}: this is a pipe, which is read only if it is named by itself"
        )
    if not stat.S_ISREG(mode):
        raise OgiveValueError(f"{path}: this is a socket or a device, not a file")


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def split_glob(pattern: str) -> tuple[str, str]:
    """The folder before the first wildcard, and the rest."""
    steps = pattern.split(os.sep)
    first = next(at for at, step in enumerate(steps) if is_glob(step))
    return "".join(step + os.sep for step in steps[:first]), os.sep.join(steps[first:])


def is_bookkeeping(name: str) -> bool:
    """Whether a name is like Spark's `_SUCCESS` and `.part-0.crc`. A partition's never is."""
    return name.startswith((".", "_")) and "=" not in name


class Walker:
    """Follows links. `skipped` says why each path that might have held files was not followed."""

    def __init__(self) -> None:
        self.skipped: dict[str, str] = {}

    def files_under(self, folder: Entry) -> Iterator[Entry]:
        """Everything under a folder but its folders and its bookkeeping."""

        def children(parent: Entry) -> list[Entry]:
            return parent.children(lambda name: not is_bookkeeping(name))

        for entry in self._below(folder, children):
            if not entry.is_folder and not entry.name.startswith((".", "_")):
                yield entry

    def matches(self, top: Entry, pattern: str) -> list[Entry]:
        """The files and folders that a glob matches below `top`.

        No wildcard matches a leading point.
        """
        found = [top]
        for step in pathlib.PurePath(pattern).parts:
            folders = self._folders_among(found)
            found = list(dict.fromkeys(e for folder in folders for e in self._step(folder, step)))
        return self._folders_among(found) if pattern.endswith(os.sep) else found

    def _step(self, folder: Entry, step: str) -> list[Entry]:
        if step == "**":
            return [folder, *self._below(folder, lambda parent: self._fitting(parent, "*"))]
        if is_glob(step):
            children = self._fitting(folder, step)
            return self._without_loops(children, [folder])
        try:
            return [folder.child(step)]
        except FileNotFoundError:
            return []

    def _fitting(self, folder: Entry, step: str) -> list[Entry]:
        kept = []
        for entry in folder.children(lambda name: _fits(name, step)):
            if step.startswith("_") or not _JOB_LEFTOVER.fullmatch(entry.name):
                kept.append(entry)
            elif entry.is_folder:
                self.skipped[entry.path] = BOOKKEEPING
        return kept

    def _folders_among(self, entries: list[Entry]) -> list[Entry]:
        for entry in entries:
            if entry.is_broken_link:
                self.skipped[entry.path] = "is a broken link"
        return [entry for entry in entries if entry.is_folder]

    def _below(self, top: Entry, children: Callable[[Entry], list[Entry]]) -> Iterator[Entry]:
        """All that lies below a folder. Each real folder is entered once, by its plainest path."""
        top.expect_walk()
        entered: dict[str, str] = {}
        waiting = [top]
        while waiting:
            folder = heapq.heappop(waiting)
            if folder.real_path in entered:
                self.skipped[folder.path] = f"is the same folder as {entered[folder.real_path]}"
                continue
            entered[folder.real_path] = folder.path
            if folder is not top:
                yield folder
            for entry in self._without_loops(children(folder), [folder, top]):
                if entry.is_folder:
                    heapq.heappush(waiting, entry)
                else:
                    yield entry

    def _without_loops(self, entries: list[Entry], folders: list[Entry]) -> list[Entry]:
        """Leave out the links that lead back to any of the `folders` that the entries lie in."""
        kept = []
        for entry in entries:
            if entry.is_folder and any(map(entry.holds, folders)):
                self.skipped[entry.path] = "is a link to a folder that holds it"
            else:
                kept.append(entry)
        return kept


def _fits(name: str, step: str) -> bool:
    return fnmatch.fnmatch(name, step) and (step.startswith(".") or not name.startswith("."))
