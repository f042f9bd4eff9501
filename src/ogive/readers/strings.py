"""Arrow's arrays as NumPy's and back, with `pyarrow.compute` loaded on first use, and pandas never.

Either import takes a noticeable part of a short run. `pa.array` and `to_numpy` load pandas.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays.dtypes import INT32, INT64, Array
from ogive.arrays.texts import Texts

_BINARY_TYPES = ("binary", "large_binary", "binary_view", "fixed_size_binary")


def _compute() -> Any:
    import pyarrow.compute

    return pyarrow.compute


def call(function: str, *arguments: Any, options: Any = None) -> pa.Array:
    return _compute().call_function(function, list(arguments), options)


def numbers_of(array: pa.Array) -> Array:
    """An Arrow array of numbers or booleans. What stands in a null's place is arbitrary."""
    start = array.offset
    stop = start + len(array)
    data = np.frombuffer(array.buffers()[1] or b"", np.uint8)
    if pa.types.is_boolean(array.type):
        return np.unpackbits(data, count=stop, bitorder="little")[start:].view(bool)
    letter = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
    size = array.type.bit_width // 8
    return data[start * size : stop * size].view(f"{letter}{size}")


def texts_of(array: pa.Array) -> Texts:
    """An array of any type of string or of bytes. What stands in a null's place is arbitrary."""
    if not len(array):
        return Texts.of([])
    if pa.types.is_string_view(array.type):
        array = cast(array, pa.large_string())
    elif pa.types.is_binary_view(array.type):
        array = cast(array, pa.large_binary())
    elif pa.types.is_fixed_size_binary(array.type):
        width = array.type.byte_width
        letters = np.frombuffer(array.buffers()[1] or b"", np.uint8)[width * array.offset :]
        stops = width * np.arange(1, len(array) + 1)
        return Texts.ending_at(letters[: stops[-1]], stops)
    _, offsets, data = array.buffers()
    dtype = INT32 if array.type in (pa.string(), pa.binary()) else INT64
    places = np.frombuffer(offsets, dtype, len(array) + 1, dtype.itemsize * array.offset)
    letters = np.frombuffer(data or b"", np.uint8)[places[0] : places[-1]]
    places = np.subtract(places, places[0], dtype=INT64)
    return Texts(letters, places[:-1], places[1:])


def from_texts(texts: Texts) -> pa.Array:
    packed = texts.packed()
    buffers = [None, pa.py_buffer(np.append(0, packed.stops)), pa.py_buffer(packed.letters)]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def from_numbers(values: Array) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])


def cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    return call("cast", array, options=_compute().CastOptions(kind))


def matches(texts: pa.Array, pattern: str) -> Array:
    """Where the RE2 pattern is found. No text is null."""
    options = _compute().MatchSubstringOptions(pattern)
    return numbers_of(call("match_substring_regex", texts, options=options))


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(kind) in ("string", "large_string", "string_view")


def is_binary(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(kind).partition("[")[0] in _BINARY_TYPES


def coded(chunks: Sequence[pa.Array]) -> tuple[Array, Texts]:
    """Each cell's place among some distinct texts. A null's place is arbitrary.

    Dictionaries are not decoded, since their values may be long and often repeated.
    """
    is_dictionary = bool(chunks) and pa.types.is_dictionary(chunks[0].type)
    pieces = [texts_of(chunk.dictionary if is_dictionary else chunk) for chunk in chunks]
    if not all(map(len, pieces)) or not pieces:
        pieces.append(Texts.of([""]))
    numbers, texts = (pieces[0] if len(pieces) == 1 else Texts.joined(pieces)).numbered()
    if not is_dictionary:
        return numbers[: sum(map(len, chunks))], texts
    codes = []
    start = 0
    for chunk, piece in zip(chunks, pieces, strict=False):
        indices = numbers_of(chunk.indices)
        if len(pieces) > 1 or len(texts) < len(piece) or chunk.null_count:
            indices = numbers[start:].take(indices.astype(np.intp, copy=False), mode="clip")
        codes.append(indices.astype(np.intp) if indices.dtype == np.uint64 else indices)
        start += len(piece)
    return codes[0] if len(codes) == 1 else np.concatenate(codes), texts
