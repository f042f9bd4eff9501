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
    """Rebuild an object from the bytes that its `to_bytes()` returned.

    You can go on updating and merging the rebuilt object. Loading runs no code from the data.

    Raises:
        ValueError: The data is truncated, corrupted or in a newer format.

    Examples:
        >>> import ogive
        >>> data = ogive.QuantileSketch().update([1, 2, 3]).to_bytes()
        >>> ogive.from_bytes(data).update([4, 5]).count
        5
    """
    kind, fields = container.unpack(data)
    return _class_of(kind).from_fields(fields)


def save(obj: Any, path: str | os.PathLike[str], *, keep_values: bool = False) -> None:
    """Save a result to a file, for `ogive.load`.

    The write is atomic: an existing file is replaced completely or not at all.

    Args:
        obj: A distribution, interval histogram, description, accumulator, binner or calibrator.
        path: A path, or an `s3://`, `gs://` or `file://` URL.
        keep_values: Whether to keep a description's rare text values readable. By default, they
            are saved only as hashes.

    Examples:
        >>> import ogive
        >>> ogive.save(ogive.describe({"price": [2, 4, 9]}), "prices.ogive")
        >>> ogive.load("prices.ogive")["price"].mean
        5.0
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
    """Load a result that `ogive.save` or a command's `--save` option wrote.

    `path` may be a path or a URL. Loading runs no code from the file.

    Raises:
        ValueError: The file is truncated, corrupted or in a newer format. The message names it.

    Examples:
        >>> import ogive
        >>> ogive.save(ogive.QuantileSketch().update([1, 2, 3]), "sketch.ogive")
        >>> int(ogive.load("sketch.ogive").quantile(0.5))
        2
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
