"""safetensors files, with a column for each tensor."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
from collections.abc import Callable

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import FLOAT32, Array
from ogive.arrays.sources import widen_bfloat16
from ogive.tables.array_tables import StoredArray, stored_table
from ogive.tables.options import check_width
from ogive.tables.pieces import Table

# The format's own limit.
_MOST_HEADER_BYTES = 100_000_000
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


def is_safetensors(head: bytes) -> bool:
    return head[8:9] == b"{" and 2 <= int.from_bytes(head[:8], "little") <= _MOST_HEADER_BYTES


def open_safetensors(path: str, stack: contextlib.ExitStack) -> Table:
    file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    start = 8 + int.from_bytes(file.read(8), "little")
    room = os.path.getsize(path) - start
    if room < 0:
        raise OgiveValueError("the file is truncated")
    try:
        header = json.loads(file.read(start - 8))
        header.pop("__metadata__", None)
        tensors = [
            (*entry["data_offsets"], name, entry["dtype"], entry["shape"])
            for name, entry in header.items()
        ]
        sizes = [n for first, last, _, _, shape in tensors for n in (first, last, *shape)]
        if not all(type(n) is int and n >= 0 for n in sizes) or any(
            len(t[4]) > 64 for t in tensors
        ):
            raise ValueError
    except (ValueError, KeyError, TypeError, RecursionError):
        raise OgiveValueError("the safetensors header cannot be read") from None
    check_width(len(tensors))
    openers, end = [], 0
    for first, last, name, kind, shape in sorted(tensors, key=lambda tensor: tensor[:2]):
        if str(kind) not in _DTYPES:
            raise OgiveValueError(f"the tensor {name!r} has the dtype {kind!r}, which is not known")
        dtype, size = np.dtype(_DTYPES[kind]), math.prod(shape)
        if first < end or last - first != size * dtype.itemsize:
            raise OgiveValueError(
                f"the tensor {name!r} does not fit the bytes that the header gives it"
            )
        if (end := last) > room:
            raise OgiveValueError("the file is truncated")
        header_of = (size,), False, dtype
        openers.append(
            functools.partial(
                StoredArray, file, name, header_of, start + first, _DECODERS.get(kind)
            )
        )
    if end < room:
        raise OgiveValueError(
            f"{room - end:,} bytes follow the last tensor; is this several files?"
        )
    return stored_table(openers, 1.0)
