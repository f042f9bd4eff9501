"""Saving and loading any of ogive's objects."""

from __future__ import annotations

import os
from typing import Any

from ogive._support import upward
from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive.formats import container, urls
from ogive.formats.files import replace_file
from ogive.formats.saved import Saved


def _class_of(kind: str) -> type[Saved]:
    if kind == "HostedAccumulators":
        raise OgiveValueError(
            "the saved data is a checkpoint of hosted accumulators, which need a cluster; "
            "give its bytes to ogive.dask.HostedAccumulators"
        )
    found = upward.saved_class(kind)
    if found is None:
        raise OgiveValueError(f"the saved data holds a {kind!r}, which this release does not know")
    return found


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """Rebuild the object whose `to_bytes()` gave `data`; updating can go on where it stopped.

    Runs no code from the data. Truncated, corrupted or newer data raises ValueError.
    """
    kind, fields = container.unpack(data)
    return _class_of(kind).from_fields(fields)


def save(obj: Any, path: str | os.PathLike[str], *, keep_values: bool = False) -> None:
    """Write anything that has `to_bytes` to a file, which is replaced whole or not at all.

    `path` may be an s3://, gs:// or file:// URL. A description's rare texts are saved only as
    hashes, unless it is to `keep_values`.
    """
    if not isinstance(obj, Saved):
        raise OgiveTypeError(
            "obj must be a distribution, an interval histogram, a description, an accumulator, a "
            f"binner or a calibrator, not {type(obj).__name__}"
        )
    if keep_values and obj._KIND == "Description":
        data = container.pack(obj._KIND, obj.to_fields())
    else:
        data = obj.to_bytes()
    replace_file(os.fsdecode(path), data)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, with the guarantees of `from_bytes`. Errors name the file.

    `path` may be a URL.
    """
    name = urls.resolved(os.fsdecode(path))
    with prefixed(urls.shown(name)), urls.reading(name) as file:
        try:
            # The prefix comes first, so that a large file of another kind is not read.
            prefix = file.read(container.PREFIX_SIZE)
            container.check_prefix(prefix)
            return from_bytes(prefix + file.read())
        except ValueError as error:
            raise OgiveValueError(str(error)) from error
