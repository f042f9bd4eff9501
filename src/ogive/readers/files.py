"""Opens each file or pipe as the format that its first bytes show."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

from ogive._support.errors import MissingExtraError, OgiveError, OgiveValueError
from ogive._support.notes import Note
from ogive.formats import container, urls
from ogive.readers.formats import FORMATS, PARQUET
from ogive.readers.options import ReadOptions
from ogive.readers.paths import STANDARD_INPUT, Input
from ogive.readers.peeking import EmptyFileError, Peekable, Readable
from ogive.readers.protocols import FoundNames, Reader, Schema, Selection
from ogive.readers.refusals import refuse_known
from ogive.readers.snapshots import Stamp
from ogive.readers.streams import OpenFile, opened, spool

if TYPE_CHECKING:
    from ogive.formats.remote.origins import Origin, Ranges

# What libraries raise for a damaged file.
_FILE_FAULTS = (OgiveError, OSError, EOFError, UnicodeError, zlib.error)
# The same, of those that are loaded on use.
_LIBRARY_FAULTS = {
    "pyarrow": "ArrowException",
    "zipfile": "BadZipFile",
    "isal.isal_zlib": "error",
}


@contextlib.contextmanager
def naming(label: str | None, system_errors: bool = True) -> Iterator[None]:
    """Make an error in reading a file name that file. Whatever is in it, that is a ValueError.

    Without `system_errors`, those are some other file's, and are left alone.
    """
    try:
        yield
    except Exception as error:
        if label is None or not _is_fault_of_file(error):
            raise
        if isinstance(error, OSError) and not system_errors:
            raise
        label = urls.shown(label)
        if isinstance(error, OSError) and error.errno == errno.EINVAL:
            raise OgiveValueError(
                f"{label}: the file is damaged: it points outside itself"
            ) from error
        if isinstance(error, OSError) and error.errno is not None:
            raise OSError(error.errno, error.strerror, error.filename or label) from error
        if isinstance(error, EmptyFileError):
            raise EmptyFileError(f"{label}: {error}") from error
        raise OgiveValueError(f"{label}: {str(error) or 'the file is truncated'}") from error


def _is_fault_of_file(error: Exception) -> bool:
    for module, name in _LIBRARY_FAULTS.items():
        if isinstance(error, getattr(sys.modules.get(module), name, ())):
            return True
    return isinstance(error, _FILE_FAULTS) and not isinstance(error, MissingExtraError)


class OpenTable(NamedTuple):
    file: OpenFile
    reader: Reader
    notes: tuple[Note, ...]


@contextlib.contextmanager
def open_input(
    given: Input, options: ReadOptions, lasting: contextlib.ExitStack
) -> Iterator[OpenTable]:
    """The table in a file or pipe. What its tasks need once it is closed goes on `lasting`."""
    with contextlib.ExitStack() as stack:
        file = OpenFile(given, options, stack, lasting)
        refuse_known(file.head)
        found = next(each for each in FORMATS if each.recognises(file))
        reader = found.open_table(file)
        if given.partition or given.columns:
            from ogive.readers.constants import as_part_of_table

            reader = as_part_of_table(reader, given)
        notes = [*given.notes, *file.notes, *reader.notes]
        if options.are_for_text and not reader.schema.infers_types:
            unused = f"The options for reading text do not apply to {given.label}"
            notes.append(Note("unused_options", unused))
        yield OpenTable(file, reader, tuple(notes))


class Heading(NamedTuple):
    """A file's columns, and what was said when it was opened."""

    label: str
    schema: Schema
    notes: tuple[Note, ...]


def heading_of(given: Input, options: ReadOptions) -> Heading:
    with (
        naming(given.label),
        contextlib.ExitStack() as lasting,
        open_input(given, options, lasting) as table,
    ):
        schema = table.reader.schema
        if schema.is_open:
            found = FoundNames()
            for task in table.reader.tasks(Selection((), takes_tallies=True)):
                task.summarise(found)
            schema = found.schema()
        return Heading(given.label, schema, table.notes)


def file_size(given: Input) -> int | None:
    """None for a pipe, and for whatever else must be opened to tell."""
    if given.origin is not None:
        return given.origin.size
    if given.path == STANDARD_INPUT or not os.path.isfile(given.path):
        return None
    return os.path.getsize(given.path)


def total_bytes(inputs: Iterable[Input]) -> int | None:
    """The size of all the files; None if any is a pipe."""
    total = 0
    for size in map(file_size, inputs):
        if size is None:
            return None
        total += size
    return total


def can_reopen(given: Input) -> bool:
    """Whether it can be read a second time, which a pipe or a file that cannot seek cannot."""
    if given.origin is not None:
        return given.origin.can_reopen
    return file_size(given) is not None


def first_bytes(given: Input, size: int) -> bytes:
    """Of an input that `can_reopen`."""
    if given.origin is None:
        with open(given.path, "rb") as file:
            return file.read(size)
    with naming(given.label), given.origin.open() as source:
        return Peekable(cast(Readable, source.stream)).read(size)


def is_saved(given: Input) -> bool:
    """Whether this is a file that `ogive.save` wrote."""
    return can_reopen(given) and first_bytes(given, len(container.MAGIC)) == container.MAGIC


def rereadable(given: Input, lasting: contextlib.ExitStack) -> Input:
    """The file itself, as it is at this moment, or a temporary copy of a pipe or a download."""
    if given.origin is not None:
        return _rereadable_object(given, given.origin, lasting)
    if file_size(given) is not None:
        return given._replace(stamp=Stamp.at(given.path))
    with naming(given.label), opened(given.path) as file:
        return given._replace(path=spool(file, lasting))


def _rereadable_object(given: Input, origin: Origin, lasting: contextlib.ExitStack) -> Input:
    if origin.size is not None:
        return given  # it was listed, and a store gives every object a version
    with naming(given.label), origin.open() as source:
        if source.is_versioned or (source.ranges is not None and _is_parquet(source.ranges)):
            return given
        path = spool(cast(Readable, source.stream), lasting)
    return given._replace(path=path, origin=None, notes=given.notes + source.notes)


def _is_parquet(ranges: Ranges) -> bool:
    return PARQUET.signs(ranges.fetch(0, min(ranges.size, 5)))
