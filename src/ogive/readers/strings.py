"""Arrow's functions on text, with `pyarrow.compute` loaded on first use, and pandas never.

Either import takes a noticeable part of a short run. `pa.array` and `to_numpy` load pandas.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays.dtypes import Array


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


def bytes_of(texts: pa.Array) -> tuple[Array, Array]:
    """Where each of some large strings starts and the last ends, and the bytes that they lie in."""
    _, offsets, data = texts.buffers()
    places = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return places, np.frombuffer(data or b"", np.uint8)


def from_numbers(values: Array) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])


def from_strings(values: list[str]) -> pa.Array:
    encoded = [value.encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(values), buffers)


def cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    return call("cast", array, options=_compute().CastOptions(kind))


def take(array: pa.Array, places: Array) -> pa.Array:
    return call("take", array, from_numbers(places))


def matches(texts: pa.Array, pattern: str) -> Array:
    """Where the RE2 pattern is found. No text is null."""
    options = _compute().MatchSubstringOptions(pattern)
    return numbers_of(call("match_substring_regex", texts, options=options))


def replaced(texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
    if not matches(texts, pattern).any():
        return texts
    options = _compute().ReplaceSubstringOptions(pattern, replacement)
    return call("replace_substring_regex", texts, options=options)


def swapped(texts: pa.Array, old: str, new: str) -> pa.Array:
    return call("replace_substring", texts, options=_compute().ReplaceSubstringOptions(old, new))


def extracted(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The named groups of a pattern that every text matches."""
    found = call("extract_regex", texts, options=_compute().ExtractRegexOptions(pattern))
    return {field.name: found.field(place) for place, field in enumerate(found.type)}


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(kind) in ("string", "large_string", "string_view")


def coded(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Each cell's place among some texts, none of which is null. A null's place is arbitrary."""
    encoded = _as_one_dictionary(column)
    codes = numbers_of(encoded.indices)
    texts = cast(encoded.dictionary, pa.large_string())
    if not len(texts):
        texts = from_strings([""])
    if encoded.null_count:
        codes = np.clip(codes, 0, min(len(texts) - 1, np.iinfo(codes.dtype).max))
    return codes, texts


def _as_one_dictionary(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """Dictionaries are not decoded, since their values may be long and often repeated."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    is_dictionary = bool(chunks) and pa.types.is_dictionary(column.type)
    if is_dictionary and not any(chunk.dictionary.null_count for chunk in chunks):
        if len(chunks) == 1:
            return chunks[0]
        # Narrow indices would not number the values of all the dictionaries together.
        wide = pa.dictionary(pa.int32(), pa.large_string())
        return pa.concat_arrays([cast(chunk, wide) for chunk in chunks])
    plain = [cast(_decoded(chunk), pa.large_string()) for chunk in chunks] or [from_strings([])]
    return call("dictionary_encode", pa.concat_arrays(plain) if len(plain) > 1 else plain[0])


def _decoded(array: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(array.type):
        return array
    return call("take", cast(array.dictionary, pa.large_string()), array.indices)


def to_strings(texts: pa.Array) -> list[str]:
    """Large strings, in which a file may have put bytes that are not UTF-8."""
    return [text.decode(errors="replace") for text in texts.view(pa.large_binary()).to_pylist()]


def is_among(texts: pa.Array, words: Iterable[str]) -> Array:
    """Which texts are one of these words, in any case."""
    escaped = ("".join(f"\\x{{{ord(letter):x}}}" for letter in word) for word in words)
    return matches(texts, f"(?i)^(?:{'|'.join(escaped)})$")


def composed(texts: pa.Array) -> pa.Array:
    """In Unicode's form NFC, which Arrow's own function does not reach."""
    if not matches(texts, "[\u0300-\u036f]").any():
        return texts
    return from_strings([unicodedata.normalize("NFC", text) for text in texts.to_pylist()])
