"""`model.safetensors.index.json`, which names the files that hold a model's tensors."""

from __future__ import annotations

import json
import os
import pathlib
import stat

from ogive._support.errors import OgiveValueError, prefixed
from ogive.readers.safetensors import Tensors
from ogive.readers.snapshots import Stamp
from ogive.readers.stored_arrays import ArraysReader
from ogive.readers.streams import OpenFile

# As for the header of a safetensors file.
_MOST_BYTES = 100_000_000


def open_table(file: OpenFile) -> ArraysReader:
    if file.path != file.input.path:
        raise OgiveValueError(
            "this is an index of safetensors files, which is read only as a plain file in their "
            "folder; name the shards instead"
        )
    tensors = Tensors(file.stack)
    for shard, expected in sorted(_tensors_by_shard(file.path).items()):
        with prefixed(f"the shard {shard!r}"):
            path = _shard_path(os.path.dirname(file.path), shard)
            file.stack.enter_context(Stamp.at(path).guarding(path))
            if lacking := expected - tensors.add_file(path):
                raise OgiveValueError(f"it lacks the tensor {min(lacking)!r}")
    return tensors.reader(file.options.sizes, os.path.getsize(file.path))


def _tensors_by_shard(path: str) -> dict[str, set[str]]:
    if os.path.getsize(path) > _MOST_BYTES:
        raise OgiveValueError("the index of shards is larger than 100 MB, which is the limit")
    unreadable = OgiveValueError("the index of shards cannot be read")
    try:
        entries = json.loads(pathlib.Path(path).read_bytes())["weight_map"].items()
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise unreadable from None
    tensors: dict[str, set[str]] = {}
    for tensor, shard in entries:
        if not isinstance(shard, str) or "\0" in shard:
            raise unreadable
        tensors.setdefault(str(pathlib.PurePath(shard)), set()).add(tensor)
    return tensors


def _shard_path(folder: str, shard: str) -> str:
    """Links are followed, since in Hugging Face's cache every shard is one."""
    if os.path.isabs(shard) or os.pardir in pathlib.PurePath(shard).parts:
        raise OgiveValueError("its name leads outside the folder of the index")
    path = os.path.join(folder, shard)
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OgiveValueError("it is not a regular file")
    return path
