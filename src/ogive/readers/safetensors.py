"""safetensors files, with a column for each tensor."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive._support.notes import Note
from ogive._support.wording import counted, listed
from ogive.arrays.dtypes import FLOAT32, Array
from ogive.arrays.sources import widen_bfloat16
from ogive.readers.options import Sizes, check_width
from ogive.readers.stored_arrays import ArrayHeader, ArraysReader, StoredArray
from ogive.readers.streams import OpenFile

_DTYPES = {"BOOL": "?", "BF16": "<u2", "F8_E4M3": "u1", "F8_E5M2": "u1"}
_DTYPES |= {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}
_DTYPES |= {f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)}


def _e5m2(bits: Array) -> Array:
    widened: Array = np.left_shift(bits, 8, dtype=np.uint16)
    return widened.view(np.float16)


def _e4m3(bits: Array) -> Array:
    """The same bits in a float16 have an exponent that is 8 too low. All ones is NaN."""
    wide = bits.astype(np.uint16)
    values = ((wide & 0x80) << 8 | (wide & 0x7F) << 7).view(np.float16).astype(FLOAT32) * 256
    return np.where(bits & 0x7F == 0x7F, np.float32(np.nan), values)


_DECODERS: dict[str, Callable[[Array], Array]] = {
    "BF16": widen_bfloat16,
    "F8_E5M2": _e5m2,
    "F8_E4M3": _e4m3,
}


class _Tensor(NamedTuple):
    start: int
    stop: int
    name: str
    dtype: str
    shape: list[int]


def open_table(file: OpenFile) -> ArraysReader:
    tensors = Tensors(file.stack)
    tensors.add_file(file.path)
    return tensors.reader(file.options.sizes, os.path.getsize(file.path))


class Tensors:
    """The tensors of one or more files, which stay open on `stack`."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._openers: list[Callable[[], StoredArray]] = []
        self._unknown: dict[str, list[str]] = {}  # by dtype
        self._bytes = 0

    def add_file(self, path: str) -> set[str]:
        """Returns the names of its tensors."""
        stream = self._stack.enter_context(open(path, "rb"))  # noqa: SIM115
        data_start = 8 + int.from_bytes(stream.read(8), "little")
        room = os.path.getsize(path) - data_start
        if room < 0:
            raise OgiveValueError("the file is truncated")
        tensors = _tensors(stream.read(data_start - 8))
        check_width(len(self._openers) + len(tensors))
        _check_places(tensors, room)
        self._bytes += data_start + room
        for start, _, name, kind, shape in tensors:
            if kind not in _DTYPES:
                self._unknown.setdefault(kind, []).append(name)
                continue
            header = ArrayHeader((math.prod(shape),), False, np.dtype(_DTYPES[kind]))
            decode = _DECODERS.get(kind)
            self._openers.append(
                functools.partial(StoredArray, stream, name, header, data_start + start, decode)
            )
        return {tensor.name for tensor in tensors}

    def reader(self, sizes: Sizes, input_bytes: int) -> ArraysReader:
        """`input_bytes` is the size of the file that was named, by which progress is shown."""
        if self._unknown and not self._openers:
            raise OgiveValueError(f"no tensor has a known dtype: there are {listed(self._unknown)}")
        notes = [
            Note(
                "unknown_type",
                f"The dtype {kind!r} is not known, so {counted(len(names), 'tensor')} "
                f"had to be left out: {listed(names, 5)}",
            )
            for kind, names in self._unknown.items()
        ]
        packing = input_bytes / (self._bytes or 1)
        return ArraysReader(self._openers, sizes, packing, notes, is_shard=True)


def _check_places(tensors: list[_Tensor], room: int) -> None:
    end = 0
    for start, stop, name, kind, shape in tensors:
        size = stop - start
        fits = kind not in _DTYPES or size == math.prod(shape) * np.dtype(_DTYPES[kind]).itemsize
        if start < end or size < 0 or not fits:
            raise OgiveValueError(
                f"the tensor {name!r} does not fit the bytes that the header gives it"
            )
        end = stop
        if end > room:
            raise OgiveValueError("the file is truncated")
    if end < room:
        raise OgiveValueError(
            f"{room - end:,} bytes follow the last tensor; is this several files?"
        )


def _tensors(header: bytes) -> list[_Tensor]:
    """In the order in which they are stored."""
    unreadable = OgiveValueError("the safetensors header cannot be read")
    tensors = []
    try:
        entries = json.loads(header)
        entries.pop("__metadata__", None)
        for name, entry in entries.items():
            start, stop = entry["data_offsets"]
            tensors.append(_Tensor(start, stop, name, str(entry["dtype"]), list(entry["shape"])))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise unreadable from None
    for tensor in tensors:
        sizes = [tensor.start, tensor.stop, *tensor.shape]
        if len(tensor.shape) > 64 or not all(type(size) is int and size >= 0 for size in sizes):
            raise unreadable
    return sorted(tensors, key=lambda tensor: (tensor.start, tensor.stop))
