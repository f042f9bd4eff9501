"""The sizes of the files in a tree of folders, of any depth and breadth."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ogive.arrays.dtypes import INT64
from ogive.distributions.sketch import QuantileSketch
from ogive.metrics.export.naming import encodable
from ogive.metrics.sizes.minio import SizeHistogram

MOST_FAULTS = 20


@dataclass
class Tree:
    """What a walk found. `faults` has the first paths that were unreadable, each with the cause."""

    path: str
    histogram: SizeHistogram = field(default_factory=SizeHistogram)
    sketch: QuantileSketch = field(default_factory=QuantileSketch)
    total_bytes: int = 0
    folders: int = 0
    hard_linked: int = 0
    symbolic_links: int = 0
    special: int = 0
    mount_points: int = 0
    vanished: int = 0
    unreadable: int = 0
    faults: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class _Folder:
    name: str
    identity: tuple[int, int]
    descriptor: int | None
    subfolders: Iterator[str] = field(default_factory=lambda: iter(()))

    def close(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None


def measure(
    path: str,
    one_file_system: bool = False,
    progress: Callable[[int, int | None], None] = lambda *_: None,
    *,
    max_open: int = 16,
    batch_size: int = 4096,
) -> Tree:
    """Walk the folder `path`. Only a failure to open that one raises.

    Only the deepest `max_open` folders stay open, and files are counted `batch_size` at a time.
    """
    walk = _Walk(Tree(encodable(path)), one_file_system, progress, max_open, batch_size)
    try:
        walk.enter(path, os.open(path, os.O_RDONLY | os.O_DIRECTORY))
        while walk.stack:
            walk.step()
    finally:
        for folder in walk.stack:
            folder.close()
    walk.flush()
    return walk.tree


class _Walk:
    """Depth first, by descriptors, so that no path is too long and no link can be swapped in.

    A folder is read as the walk goes. Only the deepest few are open: one above those keeps the
    names of its remaining subfolders, and is opened again through `..`.
    """

    def __init__(
        self,
        tree: Tree,
        one_file_system: bool,
        progress: Callable[[int, int | None], None],
        max_open: int,
        batch_size: int,
    ) -> None:
        self.tree = tree
        self._one_file_system = one_file_system
        self._progress = progress
        self._max_open = max_open
        self._batch_size = batch_size
        self.stack: list[_Folder] = []
        self._identities: set[tuple[int, int]] = set()
        self._sizes: list[int] = []

    def step(self) -> None:
        folder = self.stack[-1]
        name = next(folder.subfolders, None)
        if name is None:
            self._leave()
        elif folder.descriptor is None:
            self._fault(len(self.stack), name, OSError("A folder moved while it was being read"))
        else:
            flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
            try:
                self.enter(name, os.open(name, flags, dir_fd=folder.descriptor))
            except OSError as error:
                self._fault(len(self.stack), name, error)

    def enter(self, name: str, descriptor: int) -> None:
        try:
            identity = _identity(descriptor)
            if identity in self._identities:
                raise OSError("It is mounted inside itself")
        except OSError:
            os.close(descriptor)
            raise
        folder = _Folder(name, identity, descriptor)
        if self._one_file_system and self.stack and identity[0] != self.stack[0].identity[0]:
            self.tree.mount_points += 1
            folder.close()
            return
        self.stack.append(folder)
        self._identities.add(identity)
        self.tree.folders += 1
        folder.subfolders = self._read(descriptor, len(self.stack))
        if len(self.stack) > self._max_open:
            above = self.stack[-1 - self._max_open]
            if above.descriptor is not None:
                above.subfolders = iter(list(above.subfolders))
                above.close()

    def _leave(self) -> None:
        folder = self.stack.pop()
        self._identities.remove(folder.identity)
        if self.stack and self.stack[-1].descriptor is None and folder.descriptor is not None:
            parent = self.stack[-1]
            try:
                parent.descriptor = os.open("..", os.O_RDONLY, dir_fd=folder.descriptor)
                if _identity(parent.descriptor) != parent.identity:
                    parent.close()
            except OSError:
                parent.close()  # `step` reports each subfolder that is now out of reach
        folder.close()

    def _read(self, descriptor: int, depth: int) -> Iterator[str]:
        """Count a folder's entries, and yield the names of those that are folders."""
        try:
            with os.scandir(descriptor) as entries:
                for entry in entries:
                    try:
                        is_folder = entry.is_dir(follow_symlinks=False)
                        if not is_folder:
                            self._count(entry.stat(follow_symlinks=False))
                    except OSError as error:
                        self._fault(depth, entry.name, error)
                    else:
                        if is_folder:
                            yield entry.name
        except OSError as error:
            self._fault(depth - 1, self.stack[depth - 1].name, error)

    def _count(self, status: os.stat_result) -> None:
        if stat.S_ISREG(status.st_mode):
            self._sizes.append(status.st_size)
            if status.st_nlink > 1:
                self.tree.hard_linked += 1
            if len(self._sizes) >= self._batch_size:
                self.flush()
        elif stat.S_ISLNK(status.st_mode):
            self.tree.symbolic_links += 1
        else:
            self.tree.special += 1

    def flush(self) -> None:
        sizes = np.array(self._sizes, INT64)
        self.tree.histogram.update(sizes)
        self.tree.sketch.update(sizes)
        self.tree.total_bytes += sum(self._sizes)
        self._sizes.clear()
        self._progress(sizes.size, None)

    def _fault(self, depth: int, name: str, error: OSError) -> None:
        if isinstance(error, FileNotFoundError):
            self.tree.vanished += 1
            return
        self.tree.unreadable += 1
        if len(self.tree.faults) < MOST_FAULTS:
            path = os.path.join(*(folder.name for folder in self.stack[:depth]), name)
            self.tree.faults.append((encodable(path), error.strerror or str(error)))


def _identity(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino
