"""safetensors files, with a column for each tensor."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import FLOAT32, Array
from ogive.arrays.sources import widen_bfloat16
from ogive.readers.options import check_width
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
    stream = file.stack.enter_context(open(file.path, "rb"))  # noqa: SIM115
    data_start = 8 + int.from_bytes(stream.read(8), "little")
    room = os.path.getsize(file.path) - data_start
    if room < 0:
        raise OgiveValueError("the file is truncated")
    tensors = _tensors(stream.read(data_start - 8))
    check_width(len(tensors))
    openers = []
    end = 0
    for start, stop, name, kind, shape in tensors:
        if kind not in _DTYPES:
            raise OgiveValueError(f"the tensor {name!r} has the dtype {kind!r}, which is not known")
        dtype = np.dtype(_DTYPES[kind])
        size = math.prod(shape)
        if start < end or stop - start != size * dtype.itemsize:
            raise OgiveValueError(
                f"the tensor {name!r} does not fit the bytes that the header gives it"
            )
        end = stop
        if end > room:
            raise OgiveValueError("the file is truncated")
        header = ArrayHeader((size,), False, dtype)
        decode = _DECODERS.get(kind)
        openers.append(
            functools.partial(StoredArray, stream, name, header, data_start + start, decode)
        )
    if end < room:
        raise OgiveValueError(
            f"{room - end:,} bytes follow the last tensor; is this several files?"
        )
    return ArraysReader(openers, file.options.sizes)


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
    except (ValueError, KeyError, TypeError, RecursionError):
        raise unreadable from None
    for tensor in tensors:
        sizes = [tensor.start, tensor.stop, *tensor.shape]
        if len(tensor.shape) > 64 or not all(type(size) is int and size >= 0 for size in sizes):
            raise unreadable
    return sorted(tensors, key=lambda tensor: (tensor.start, tensor.stop))
