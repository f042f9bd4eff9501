"""Arrow's functions on text, with `pyarrow.compute` loaded on first use, and pandas never.

Either import takes a noticeable part of a short run. `pa.array` and `to_numpy` load pandas.
"""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa

from ogive.arrays.dtypes import Array


def _compute() -> Any:
    import pyarrow.compute

    return pyarrow.compute


def call(function: str, *arguments: Any, options: Any = None) -> Any:
    return _compute().call_function(function, list(arguments), options)


def numbers_of(array: Any) -> Array:
    """An Arrow array of numbers or booleans. What stands in a null's place is arbitrary."""
    start, stop = array.offset, array.offset + len(array)
    data = np.frombuffer(array.buffers()[1] or b"", np.uint8)
    if pa.types.is_boolean(array.type):
        return np.unpackbits(data, count=stop, bitorder="little")[start:].view(bool)
    letter = "f" if pa.types.is_floating(array.type) else str(array.type)[0]
    size = array.type.bit_width // 8
    return data[start * size : stop * size].view(f"{letter}{size}")


def bytes_of(texts: Any) -> tuple[Array, Array]:
    """Where each of some large strings starts, and the bytes of them all."""
    _, offsets, data = texts.buffers()
    places = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return places[:-1] - places[0], np.frombuffer(data or b"", np.uint8)[places[0] : places[-1]]


def from_numbers(values: Array) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])


def from_strings(values: list[str]) -> Any:
    encoded = [value.encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(values), buffers)


def cast(array: Any, kind: Any) -> Any:
    if array.type == kind:
        return array
    return call("cast", array, options=_compute().CastOptions(kind))


def take(array: Any, places: Array) -> Any:
    return call("take", array, from_numbers(places))


def matches(texts: Any, pattern: str) -> Array:
    """Where the RE2 pattern is found. No text is null."""
    options = _compute().MatchSubstringOptions(pattern)
    return numbers_of(call("match_substring_regex", texts, options=options))


def replaced(texts: Any, pattern: str, replacement: str) -> Any:
    if not matches(texts, pattern).any():
        return texts
    options = _compute().ReplaceSubstringOptions(pattern, replacement)
    return call("replace_substring_regex", texts, options=options)


def swapped(texts: Any, old: str, new: str) -> Any:
    return call("replace_substring", texts, options=_compute().ReplaceSubstringOptions(old, new))


def extracted(texts: Any, pattern: str) -> dict[str, Any]:
    """The named groups of a pattern that every text matches."""
    found = call("extract_regex", texts, options=_compute().ExtractRegexOptions(pattern))
    return {field.name: found.field(place) for place, field in enumerate(found.type)}


def is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(kind) in ("string", "large_string", "string_view")


def coded(column: Any) -> tuple[Array, Any]:
    """Each cell's place among some texts, none of which is null. A null's place is arbitrary."""
    parts = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    if len(parts) != 1 or not pa.types.is_dictionary(column.type) or parts[0].dictionary.null_count:
        plain = [cast(_decoded(part), pa.large_string()) for part in parts] or [from_strings([])]
        parts = [call("dictionary_encode", pa.concat_arrays(plain) if plain[1:] else plain[0])]
    codes, texts = numbers_of(parts[0].indices), cast(parts[0].dictionary, pa.large_string())
    if not len(texts):
        texts = from_strings([""])
    return np.clip(codes, 0, min(len(texts) - 1, np.iinfo(codes.dtype).max)) if parts[
        0
    ].null_count else codes, texts


def _decoded(array: Any) -> Any:
    if not pa.types.is_dictionary(array.type):
        return array
    return call("take", cast(array.dictionary, pa.large_string()), array.indices)


def composed(texts: Any) -> Any:
    """In Unicode's form NFC, which Arrow's own function does not reach."""
    if not matches(texts, "[\u0300-\u036f]").any():
        return texts
    return from_strings([unicodedata.normalize("NFC", text) for text in texts.to_pylist()])
