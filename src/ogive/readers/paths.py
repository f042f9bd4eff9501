"""Turns the paths, folders and globs that a user names into a list of files."""

from __future__ import annotations

import errno
import os
import pathlib
import re
import stat
import urllib.parse
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.readers.logged_tables import LogSearch
from ogive.readers.snapshots import Stamp
from ogive.readers.walking import BOOKKEEPING, Entry, Walker, check_regular, is_bookkeeping, is_glob

STANDARD_INPUT = "-"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MOST_SKIPS_NAMED = 5

Partition: TypeAlias = tuple[tuple[str, int | str | None], ...]


class Input(NamedTuple):
    """A file, its name in messages, and the columns that its `key=value` folders stand for."""

    path: str
    label: str
    partition: Partition = ()
    row_groups: range | None = None  # of a Parquet file; None: all
    stamp: Stamp | None = None  # if it is opened several times, what it must be each time
    notes: tuple[Note, ...] = ()  # on what was passed over in the search for files


class _Found(NamedTuple):
    entry: Entry
    keys: dict[str, str]  # of the `key=value` folders on its path


def inputs_of(source: object) -> list[Input] | None:
    """The files that an argument of `ogive.describe` stands for; None for a table in memory."""
    items = source if isinstance(source, list | tuple) else [source]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return expand(items)
    return None


def expand(patterns: Sequence[str | os.PathLike[str]]) -> list[Input]:
    """The files, with each glob or folder replaced by what it holds, in sorted order.

    A file is read as often as it is named, and one that is only found is read once.
    """
    paths = [os.fspath(pattern) for pattern in patterns]
    if paths.count(STANDARD_INPUT) > 1:
        raise OgiveValueError("standard input can be read only once")
    search = _Search()
    named = {path for path in paths if _is_named_file(path)}
    for path in paths:
        if path in named and path != STANDARD_INPUT:
            search.claim(path)
    found = [[] if path in named else search.find(path) for path in paths]
    kept = search.without_repeats(found)
    text_keys = _text_keys([each for group in kept for each in group])
    inputs = []
    for path, group in zip(paths, kept, strict=True):
        if path in named:
            inputs.append(Input(path, "standard input" if path == STANDARD_INPUT else path))
        inputs += [Input(entry.path, entry.path, _typed(keys, text_keys)) for entry, keys in group]
    if notes := search.notes([each.path for each in inputs]):
        inputs[0] = inputs[0]._replace(notes=notes)
    return inputs


def _is_named_file(path: str) -> bool:
    return path == STANDARD_INPUT or (os.path.exists(path) and not os.path.isdir(path))


class _Search:
    def __init__(self) -> None:
        self._walker = Walker()
        self._logs = LogSearch()
        self._read_as: dict[str, str] = {}  # by real path

    def claim(self, path: str) -> None:
        """Take a file that was named. A shell names each file that its globs match."""
        entry = Entry.of(path)
        self._read_as.setdefault(entry.real_path, path)
        refusal = self._logs.find(path, entry.real_path)
        # A file of another format only lies beside the table's own.
        if refusal and stat.S_ISREG(entry.mode) and _starts_as_parquet(path):
            raise OgiveValueError(f"{path}: {refusal}")

    def find(self, pattern: str) -> list[_Found]:
        if is_glob(pattern) and not os.path.isdir(pattern):
            found = self._matching(pattern)
            if not found:
                raise FileNotFoundError(errno.ENOENT, "No file matches this pattern", pattern)
        else:
            os.stat(pattern)  # raises whatever keeps it from being read
            found = self._in_folder(Entry.of(pattern), pattern)
            if not found:
                raise IsADirectoryError(
                    errno.EISDIR, "Is a directory, with no files in it", pattern
                )
        for entry, _ in found:
            self._check_outside_tables(entry, pattern)
            check_regular(entry.path, entry.mode)
        return found

    def _matching(self, pattern: str) -> list[_Found]:
        matches = self._walker.matches(pattern)
        found = [_Found(entry, {}) for entry in matches if not entry.is_folder]
        last_step = os.path.basename(pattern.rstrip(os.sep))
        if last_step == "**" and not pattern.endswith(os.sep):
            return found  # what its folders hold has been matched too
        for folder in [entry for entry in matches if entry.is_folder]:
            if is_bookkeeping(folder.name) and not is_bookkeeping(last_step):
                self._walker.skipped[folder.path] = BOOKKEEPING
            else:
                own_keys = _matched_keys(folder, pattern)
                inside = self._in_folder(folder, pattern)
                found += [_Found(entry, own_keys | keys) for entry, keys in inside]
        return found

    def _in_folder(self, folder: Entry, pattern: str) -> list[_Found]:
        self._check_outside_tables(folder, pattern)
        return [
            _Found(entry, _keys_in(entry.path.removeprefix(folder.path)))
            for entry in self._walker.files_under(folder)
        ]

    def _check_outside_tables(self, entry: Entry, pattern: str) -> None:
        if refusal := self._logs.find(entry.path, entry.real_path):
            raise OgiveValueError(f"{pattern}: {refusal}")

    def without_repeats(self, groups: list[list[_Found]]) -> list[list[_Found]]:
        """Each real file under its first path with the fewest links, in order of path."""
        numbered = [(number, each) for number, group in enumerate(groups) for each in group]
        kept: list[list[_Found]] = [[] for _ in groups]
        for number, each in sorted(numbered, key=lambda pair: pair[1].entry.links):
            entry = each.entry
            if first := self._read_as.get(entry.real_path):
                self._walker.skipped[entry.path] = f"is the same file as {first}"
            else:
                self._read_as[entry.real_path] = entry.path
                kept[number].append(each)
        return [sorted(group, key=lambda each: each.entry.path) for group in kept]

    def notes(self, paths: list[str]) -> tuple[Note, ...]:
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
        return tuple(Note("skipped_path", details) for details in notes)


def _starts_as_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


def _keys_in(path: str) -> dict[str, str]:
    steps = [step.partition("=") for step in os.path.dirname(path).split(os.sep)]
    unquote = urllib.parse.unquote
    return {unquote(key): unquote(value) for key, separator, value in steps if separator}


def _matched_keys(folder: Entry, pattern: str) -> dict[str, str]:
    """If a glob matched a partition, its keys from the glob's first wildcard on."""
    if "=" not in folder.name:
        return {}
    steps = pathlib.PurePath(pattern).parts
    first_wildcard = next(at for at, step in enumerate(steps) if is_glob(step))
    return _keys_in(os.path.join(*pathlib.PurePath(folder.path).parts[first_wildcard:], ""))


def _text_keys(found: list[_Found]) -> set[str]:
    """The keys that have a value which is not an integer."""
    pairs = {pair for each in found for pair in each.keys.items() if pair[1] != _NULL_PARTITION}
    return {key for key, value in pairs if not re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value)}


def _typed(keys: dict[str, str], text_keys: set[str]) -> Partition:
    def typed(key: str, value: str) -> int | str | None:
        if value == _NULL_PARTITION:
            return None
        return value if key in text_keys else int(value)

    return tuple((key, typed(key, value)) for key, value in keys.items())
