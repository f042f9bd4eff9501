"""A bucket's objects as folders and files, which are walked like those of a disk."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import stat
from collections.abc import Callable

import pyarrow.fs

from ogive.formats.remote.stores import Bucket, StoredObject
from ogive.readers.paths import Input
from ogive.readers.walking import Entry


@dataclasses.dataclass(frozen=True)
class StoredEntry(Entry):
    """Its paths are URLs."""

    listing: Listing = dataclasses.field(compare=False)

    @property
    def whole_paths(self) -> tuple[str, ...]:
        return (self.path,)

    def child(self, name: str) -> Entry:
        url = os.path.join(self.path, name)
        entry = self.listing.entry_at(url)
        if entry is None:
            raise FileNotFoundError(url)
        return entry

    def children(self, is_wanted: Callable[[str], bool]) -> list[Entry]:
        return [each for each in self.listing.entries_in(self.path) if is_wanted(each.name)]

    def expect_walk(self) -> None:
        self.listing.load_all_below(self.path)

    def as_input(self) -> Input:
        origin = StoredObject(self.listing.bucket, self.path, self.size)
        return Input(self.path, self.path, origin=origin)


class Listing:
    """What is known of a bucket. Each folder is listed once."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        # Keys may be good for one folder, and not for asking about its bucket.
        top = self._entry(bucket.root, stat.S_IFDIR, 0)
        self._entries: dict[str, Entry | None] = {bucket.root: top}
        self._children: dict[str, list[Entry]] = {}
        self._walked: set[str] = set()

    def entry_at(self, url: str) -> Entry | None:
        url = url.rstrip("/")
        if url not in self._entries and self.parent_of(url) not in self._children:
            self._add(self.bucket.info(url))
        return self._entries.setdefault(url, None)

    def entry_named(self, url: str) -> Entry | None:
        """Some writers mark a folder with an empty object of the same name."""
        self.bucket.check_url(url)
        entry = self.entry_at(url)
        if entry is not None and not entry.is_folder and not entry.size:
            with contextlib.suppress(PermissionError):
                self.entries_in(entry.path)
        return self.entry_at(url)

    def entries_in(self, folder: str) -> list[Entry]:
        if folder not in self._children:
            self._load(folder, recursive=False)
        return self._children[folder]

    def load_all_below(self, folder: str) -> None:
        """One listing costs far fewer requests than one for each folder."""
        if folder not in self._walked:
            self._load(folder, recursive=True)

    def _load(self, folder: str, recursive: bool) -> None:
        # Arrow lists only those folders of Google's that have a marker, so the rest are inferred.
        recursive |= self.bucket.scheme == "gs"
        children: dict[str, set[Entry]] = {folder: set()}
        for info in self.bucket.listing(folder, recursive):
            entry = self._add(info)
            while entry is not None and entry.path != folder:
                parent = self.parent_of(entry.path)
                children.setdefault(parent, set()).add(entry)
                if recursive and entry.is_folder:
                    children.setdefault(entry.path, set())
                entry = self._entries[parent]
        self._children |= {path: sorted(entries) for path, entries in children.items()}
        if recursive:
            self._walked.update(children)

    def _add(self, info: pyarrow.fs.FileInfo) -> Entry | None:
        if info.type == pyarrow.fs.FileType.NotFound:
            return None
        mode = stat.S_IFREG if info.is_file else stat.S_IFDIR
        entry = self._entry(self.bucket.url_of(info).rstrip("/"), mode, info.size or 0)
        if entry.is_folder or self._entries.get(entry.path) is None:
            self._entries[entry.path] = entry
        parent = self.parent_of(entry.path)
        while not self._is_known_folder(parent):
            self._entries[parent] = self._entry(parent, stat.S_IFDIR, 0)
            parent = self.parent_of(parent)
        return entry

    def _is_known_folder(self, url: str) -> bool:
        entry = self._entries.get(url)
        return entry is not None and entry.is_folder

    def _entry(self, url: str, mode: int, size: int) -> Entry:
        return StoredEntry(0, url, self.bucket.plain(url), mode, size, self)

    def is_folder(self, path: str) -> bool:
        try:
            entry = self.entry_at(path)
        except PermissionError:
            return False
        return entry is not None and entry.is_folder

    def names_in(self, folder: str) -> list[str]:
        return [entry.name for entry in self.entries_in(folder)]

    def parent_of(self, path: str) -> str:
        return path if path == self.bucket.root else path.rpartition("/")[0]
