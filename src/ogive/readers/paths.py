"""Turns the paths, folders, globs, URLs and open files that a user names into a list of inputs."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive.formats import urls
from ogive.readers.logged_tables import LogSearch
from ogive.readers.snapshots import Stamp

if TYPE_CHECKING:
    import pyarrow as pa

    from ogive.formats.remote.origins import Origin

STANDARD_INPUT = "-"

Partition: TypeAlias = "tuple[tuple[str, pa.Scalar], ...]"
Source: TypeAlias = str | os.PathLike[str] | IO[Any]


class Input(NamedTuple):
    """A file, its name in messages, and the columns that have one value in all its rows.

    The `path` of a URL may hold secrets, so only the `label` is ever shown.
    """

    path: str
    label: str
    partition: Partition = ()
    row_groups: range | None = None  # of a Parquet file; None: all
    stamp: Stamp | None = None  # if it is opened several times, what it must be each time
    notes: tuple[Note, ...] = ()  # on what was passed over in the search for files
    origin: Origin | None = None  # of its bytes, unless `path` is on this machine
    columns: Partition = ()  # if a log lists those of its table, each with a null of its type

    @property
    def constants(self) -> dict[str, pa.Scalar]:
        """The values of the columns that the file need not hold itself."""
        return dict(self.columns) | dict(self.partition)

    @staticmethod
    def named(path: str) -> Input:
        """The one file, pipe or object that has this name."""
        path = urls.resolved(path)
        if urls.is_remote(path):
            return Input(path, urls.shown(path), origin=urls.origin_at(path))
        return Input(path, "standard input" if path == STANDARD_INPUT else path)


def inputs_of(source: object) -> list[Input] | None:
    """The files that an argument of `ogive.describe` stands for; None for a table in memory."""
    items: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if items and all(isinstance(item, str | os.PathLike) or _is_open_file(item) for item in items):
        return expand(items)
    return None


def _is_open_file(item: object) -> bool:
    """Some wrappers, such as `tempfile`'s, only pass on a file's methods."""
    if isinstance(item, io.IOBase):
        return True
    return all(callable(getattr(item, method, None)) for method in ("read", "readline"))


def expand(sources: Sequence[Source]) -> list[Input]:
    """The files, with each glob or folder replaced by what it holds, in sorted order.

    A file is read as often as it is named, and one that is only found is read once.
    """
    names = [
        urls.resolved(os.fspath(each)) if isinstance(each, str | os.PathLike) else each
        for each in sources
    ]
    check_standard_input(names)
    if len(names) == 1 and isinstance(names[0], str) and _is_local_file(names[0]):
        check_named_file(names[0], LogSearch())
        return [Input.named(names[0])]
    from ogive.readers.search import Search

    return Search().inputs(names)


def check_standard_input(names: Sequence[object]) -> None:
    if names.count(STANDARD_INPUT) > 1:
        raise OgiveValueError("standard input can be read only once")


def _is_local_file(path: str) -> bool:
    """Pipes count."""
    return path == STANDARD_INPUT or (os.path.exists(path) and not os.path.isdir(path))


def check_named_file(path: str, logs: LogSearch) -> None:
    """Refuse a file of a table that has a log. A shell names each file that its globs match."""
    if path == STANDARD_INPUT or not os.path.isfile(path):
        return
    if refusal := logs.find(os.path.abspath(path), os.path.realpath(path)):
        with open(path, "rb") as file:
            # A file of another format only lies beside the table's own.
            if file.read(4) == b"PAR1":
                raise OgiveValueError(f"{path}: {refusal}")
