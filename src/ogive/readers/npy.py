"""NumPy's .npy and .npz files. Nothing in them is ever unpickled."""

from __future__ import annotations

import functools
import os
import tokenize
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive._support.wording import listed
from ogive.readers import zips
from ogive.readers.array_columns import column_names
from ogive.readers.options import Sizes
from ogive.readers.protocols import Reader, Selection, Task
from ogive.readers.stored_arrays import ArrayHeader, ArraysReader, StoredArray
from ogive.readers.streams import OpenFile

_MAGIC = b"\x93NUMPY"
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
    (3, 0): np.lib.format.read_array_header_2_0,
}


def open_table(file: OpenFile) -> Reader:
    stream = file.stack.enter_context(open(file.path, "rb"))  # noqa: SIM115
    return _AppendedArrays(stream, file.options.sizes)


class _AppendedArrays:
    """An array, or several that were saved to one file in turn. Those are read as files are."""

    notes: Sequence[Note] = ()

    def __init__(self, stream: IO[bytes], sizes: Sizes) -> None:
        self._stream = stream
        self._sizes = sizes
        self._first = _read_array(stream, None)
        self.schema = self._reader_of(self._first).schema

    def tasks(self, selection: Selection) -> Iterator[Task]:
        for array in self._arrays():
            yield from self._reader_of(array).tasks(selection)

    def whole_rows(self, names: Sequence[str]) -> Iterator[Task]:
        for array in self._arrays():
            yield from self._reader_of(array).whole_rows(names)

    def _reader_of(self, array: StoredArray) -> ArraysReader:
        return ArraysReader([lambda: array], self._sizes)

    def _arrays(self) -> Iterator[StoredArray]:
        size = self._stream.seek(0, os.SEEK_END)
        array = self._first
        yield array
        while array.end < size:
            self._stream.seek(array.end)
            if self._stream.read(len(_MAGIC)) != _MAGIC:
                raise OgiveValueError(
                    f"{size - array.end:,} bytes follow the array, and are not another"
                )
            self._stream.seek(array.end)
            array = _read_array(self._stream, None)
            if array.names != self._first.names:
                raise OgiveValueError(
                    "the file holds several arrays, whose columns differ: the first has "
                    f"{listed(self._first.names)}, and a later one has {listed(array.names)}"
                )
            yield array


def open_npz(file: OpenFile, archive: zipfile.ZipFile) -> ArraysReader:
    members = archive.infolist()

    def read(member: zipfile.ZipInfo) -> StoredArray:
        stream = file.stack.enter_context(zips.open_member(archive, member))
        array = _read_array(stream, member.filename.removesuffix(".npy"))
        if (extra := member.file_size - array.end) > 0:
            raise OgiveValueError(f"{extra:,} bytes follow the array in {member.filename!r}")
        return array

    openers = [functools.partial(read, member) for member in members]
    packing = os.path.getsize(file.path) / (sum(member.file_size for member in members) or 1)
    return ArraysReader(openers, file.options.sizes, packing)


def _read_array(stream: IO[bytes], stem: str | None) -> StoredArray:
    """The array that starts at the stream's position."""
    try:
        version = np.lib.format.read_magic(stream)
        header = None
        if version in _HEADER_READERS:
            header = ArrayHeader(*_HEADER_READERS[version](stream))
    except (ValueError, OverflowError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise OgiveValueError(f"the array's header cannot be read: {error}") from error
    if header is None:
        raise OgiveValueError(f"version {version} of the .npy format is not known")
    shape, _, dtype = header
    if dtype.hasobject:
        raise OgiveValueError("the array holds pickled objects, which are never loaded")
    if min(shape, default=0) < 0 or not dtype.itemsize or dtype.subdtype:
        raise OgiveValueError("the array's header is corrupted")
    array = StoredArray(stream, stem, header, stream.tell())
    if array.end >= 2**63:
        raise OgiveValueError("the array is truncated")
    if version == (3, 0) and dtype.names:
        # NumPy's public readers take the header for Latin-1; in this version it is UTF-8.
        fields = [(name.encode("latin-1").decode(), "u1") for name in dtype.names]
        array.names = column_names(shape, np.dtype(fields), stem)
    return array
