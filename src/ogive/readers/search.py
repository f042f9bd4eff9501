"""Finds the files of a table, on this machine and in stores, and says what it passed over."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive._support.wording import listed
from ogive.formats import urls
from ogive.readers import extra_files, files, open_files
from ogive.readers.logged_tables import DELTA, LogSearch
from ogive.readers.partitions import keys_in, typed_partitions
from ogive.readers.paths import STANDARD_INPUT, Input, check_named_file
from ogive.readers.peeking import EmptyFileError
from ogive.readers.walking import (
    BOOKKEEPING,
    Entry,
    Walker,
    check_regular,
    is_bookkeeping,
    is_glob,
    split_glob,
)

if TYPE_CHECKING:
    from ogive.readers.buckets import Listing

_MOST_SKIPS_NAMED = 5


class _Found(NamedTuple):
    """A file, with the `key=value` folders on its path, or the folder of a Delta table."""

    entry: Entry
    keys: dict[str, str]
    is_named: bool = False


class _Place(NamedTuple):
    """This machine, or the bucket that is listed."""

    logs: LogSearch
    listing: Listing | None = None

    def entry_at(self, path: str) -> Entry | None:
        if self.listing is not None:
            return self.listing.entry_at(path)
        try:
            return Entry.of(path)
        except (FileNotFoundError, NotADirectoryError):
            return None


class Search:
    def __init__(self) -> None:
        self._walker = Walker()
        self._places = {"": _Place(LogSearch())}
        self._read_as: dict[str, str] = {}  # by real path
        self._notes: list[Note] = []

    def inputs(self, names: Sequence[str | IO[Any]]) -> list[Input]:
        streams = [_stream_of(name) for name in names]
        groups = [
            self._find(name) if isinstance(name, str) and stream is None else []
            for name, stream in zip(names, streams, strict=True)
        ]
        groups = self._without_repeats(_with_keys_of_named(groups))
        if len(names) > 1 or not all(each.is_named for each in groups[0]):
            groups = [[each for each in group if self._is_part(each.entry)] for group in groups]
        partitions = iter(typed_partitions([each.keys for group in groups for each in group]))
        inputs = []
        for stream, group in zip(streams, groups, strict=True):
            if stream is not None:
                inputs.append(stream)
            for each in group:
                partition = next(partitions)
                for part in self._parts_of(each.entry):
                    inputs.append(part._replace(partition=partition + part.partition))
        if not inputs:
            path, why = min(self._walker.skipped.items())
            raise EmptyFileError(f"there is no file with rows to read: {path} {why}")
        notes = (*self._notes, *self._skip_notes([each.path for each in inputs]))
        inputs[0] = inputs[0]._replace(notes=notes)
        return inputs

    def _place_of(self, path: str) -> _Place:
        if not urls.is_remote(path):
            return self._places[""]
        root = "/".join(path.split("/")[:3])
        if root not in self._places:
            from ogive.formats.remote.stores import Bucket
            from ogive.readers.buckets import Listing

            listing = Listing(Bucket(path))
            self._places[root] = _Place(LogSearch(listing), listing)
        return self._places[root]

    def _find(self, pattern: str) -> list[_Found]:
        entry = self._entry_named(pattern)
        if entry is not None and not entry.is_folder:
            self._check_named(entry)
            self._read_as.setdefault(entry.real_path, entry.path)
            return [_Found(entry, {}, is_named=True)]
        if entry is None:
            found = self._matching(pattern)
            if not found:
                raise FileNotFoundError(errno.ENOENT, "No file matches this pattern", pattern)
        else:
            found = self._in_folder(entry, pattern)
            if not found:
                raise IsADirectoryError(
                    errno.EISDIR, "Is a directory, with no files in it", pattern
                )
        for each in found:
            if not each.entry.is_folder:
                self._check_outside_tables(each.entry, pattern)
                check_regular(each.entry.path, each.entry.mode)
        return found

    def _entry_named(self, pattern: str) -> Entry | None:
        """None for a glob, unless something has that very name."""
        listing = self._place_of(pattern).listing
        if listing is None and is_glob(pattern) and not os.path.exists(pattern):
            return None
        if listing is None:
            os.stat(pattern)  # an empty name is not the current folder
            return Entry.of(pattern)
        entry = listing.entry_named(pattern)
        if entry is None and not is_glob(pattern):
            raise FileNotFoundError(errno.ENOENT, "No such object or folder", pattern)
        return entry

    def _check_named(self, entry: Entry) -> None:
        place = self._place_of(entry.path)
        if place.listing is None:
            check_named_file(entry.path, place.logs)
        elif files.first_bytes(entry.as_input(), 4) == b"PAR1":
            self._check_outside_tables(entry, entry.path)

    def _matching(self, pattern: str) -> list[_Found]:
        start, rest = split_glob(pattern)
        top = self._place_of(pattern).entry_at(start)
        if top is None:
            return []
        matches = self._walker.matches(top, rest)

        def keys(path: str) -> dict[str, str]:
            return keys_in(path.removeprefix(top.path))

        found = [_Found(entry, keys(entry.path)) for entry in matches if not entry.is_folder]
        last_step = os.path.basename(pattern.rstrip(os.sep))
        if last_step == "**" and not pattern.endswith(os.sep):
            return found  # what its folders hold has been matched too
        for folder in [entry for entry in matches if entry.is_folder]:
            if is_bookkeeping(folder.name) and not is_bookkeeping(last_step):
                self._walker.skipped[folder.path] = BOOKKEEPING
            else:
                for each in self._in_folder(folder, pattern):
                    found.append(each._replace(keys=keys(folder.path + os.sep) | each.keys))
        return found

    def _in_folder(self, folder: Entry, pattern: str) -> list[_Found]:
        folder.expect_walk()
        if self._place_of(folder.path).logs.log_at(folder.path) is DELTA:
            return [_Found(folder, {})]
        self._check_outside_tables(folder, pattern)
        entries = list(self._walker.files_under(folder))
        inside = [entry.path.removeprefix(folder.path).lstrip(os.sep) for entry in entries]
        own = [entry for entry, path in zip(entries, inside, strict=True) if os.sep not in path]
        if tensors := extra_files.model_files(own):
            read = listed([entry.name for entry in tensors])
            details = f"{folder.path} holds a model, so it stands for {read} alone"
            self._notes.append(Note("model_folder", details))
            return [_Found(entry, {}) for entry in tensors]
        return [_Found(entry, keys_in(path)) for entry, path in zip(entries, inside, strict=True)]

    def _check_outside_tables(self, entry: Entry, pattern: str) -> None:
        if refusal := self._place_of(entry.path).logs.find(*entry.whole_paths):
            raise OgiveValueError(f"{pattern}: {refusal}")

    def _without_repeats(self, groups: list[list[_Found]]) -> list[list[_Found]]:
        """Each real file that was found, under its first path with the fewest links, in order."""
        numbered = [(number, each) for number, group in enumerate(groups) for each in group]
        kept: list[list[_Found]] = [[] for _ in groups]
        for number, each in sorted(numbered, key=lambda pair: pair[1].entry.links):
            entry = each.entry
            first = self._read_as.get(entry.real_path)
            if first and not each.is_named:
                self._walker.skipped[entry.path] = f"is the same file as {first}"
            else:
                self._read_as.setdefault(entry.real_path, entry.path)
                kept[number].append(each)
        return [sorted(group, key=lambda each: each.entry.path) for group in kept]

    def _is_part(self, entry: Entry) -> bool:
        if not stat.S_ISREG(entry.mode):
            return True
        why = extra_files.why_no_part(entry.as_input(), entry)
        if why is not None:
            self._walker.skipped[entry.path] = why
        return why is None

    def _parts_of(self, entry: Entry) -> list[Input]:
        if not entry.is_folder:
            return [entry.as_input()]
        from ogive.readers import delta

        listing = self._place_of(entry.path).listing
        return delta.current_files(entry.path, None if listing is None else listing.bucket)

    def _skip_notes(self, paths: list[str]) -> list[Note]:
        """A path may be skipped by one part of a search, and read, or read from, by another."""
        read = set()
        for path in paths:
            while path not in read:
                read.add(path)
                path = os.path.dirname(path)
        skipped = sorted(pair for pair in self._walker.skipped.items() if pair[0] not in read)
        notes = [f"{path} {why}, and was skipped" for path, why in skipped[:_MOST_SKIPS_NAMED]]
        if more := skipped[_MOST_SKIPS_NAMED:]:
            notes.append(f"More such paths were skipped: {len(more):,}, from {more[0][0]}")
        return [Note("skipped_path", details) for details in notes]


def _stream_of(name: str | IO[Any]) -> Input | None:
    """The input, if this can only be one file, which no folder is known to hold."""
    if not isinstance(name, str):
        return open_files.input_of(name)
    if name == STANDARD_INPUT or urls.scheme_of(name) in urls.WEB_SCHEMES:
        return Input.named(name)
    return None


def _with_keys_of_named(groups: list[list[_Found]]) -> list[list[_Found]]:
    """A shell turns a glob into names. Their keys are those below the folder that they share."""
    paths = [each.entry.whole_paths[0] for group in groups for each in group if each.is_named]
    if not paths:
        return groups
    shared = os.path.commonpath([_rooted(os.path.dirname(path)) for path in paths])

    def with_keys(each: _Found) -> _Found:
        return each._replace(keys=keys_in(_rooted(each.entry.whole_paths[0]).removeprefix(shared)))

    return [[with_keys(each) if each.is_named else each for each in group] for group in groups]


def _rooted(path: str) -> str:
    """A whole path or a URL, in one form."""
    return os.path.normpath(os.path.join(os.sep, path))
