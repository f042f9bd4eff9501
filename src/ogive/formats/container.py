"""The one container that every saved object uses. docs/format.md draws the layout."""

from __future__ import annotations

import contextlib
import json
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ogive._support.errors import OgiveTypeError, OgiveValueError

# JSON values, with one-dimensional arrays allowed anywhere.
Fields: TypeAlias = dict[str, Any]

MAGIC = b"\x89OGIVE\r\n"
VERSION = 4
# Magic, version, length of the header, length of the arrays.
_PREFIX = struct.Struct("<8sIIQ")
PREFIX_SIZE = _PREFIX.size
_CHECKSUM = struct.Struct("<I")
_DTYPE = re.compile(r"b1|[iu][1248]|f[48]|[mM]8(\[\d{0,9}[A-Za-z]{1,2}\])?")
_ARRAY = "$array"
_CORRUPTED = "the saved data is corrupted: "


def dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.str[1:]


def parse_dtype(name: Any) -> np.dtype[Any]:
    require(isinstance(name, str) and _DTYPE.fullmatch(name), "unknown dtype")
    try:
        dtype: np.dtype[Any] = np.dtype(name)
    except TypeError:  # a unit of time that does not exist
        raise OgiveValueError(f"{_CORRUPTED}unknown dtype") from None
    require(dtype.kind not in "mM" or np.datetime_data(dtype)[1] > 0, "unknown dtype")
    return dtype


def require(holds: object, fault: str) -> None:
    """Refuse saved data that breaks an invariant."""
    if not holds:
        raise OgiveValueError(f"{_CORRUPTED}{fault}")


@contextlib.contextmanager
def as_corruption() -> Iterator[None]:
    """A saved setting that a constructor refuses is a fault of the data, not of the caller."""
    try:
        yield
    except OgiveValueError as error:
        raise OgiveValueError(_CORRUPTED + str(error).removeprefix(_CORRUPTED)) from error


def field(fields: Any, name: str, *types: type) -> Any:
    """A saved field, which must have exactly one of these types."""
    require(
        isinstance(fields, dict) and name in fields and type(fields[name]) in types,
        f"{name} is missing or of the wrong type",
    )
    return fields[name]


def count_field(fields: Any, name: str) -> int:
    """A saved integer that is not negative, and that int64 holds."""
    count: int = field(fields, name, int)
    require(0 <= count < 2**63, f"{name} is out of range")
    return count


def array_field(
    fields: Any, name: str, dtypes: tuple[np.dtype[Any], ...], size: int | None = None
) -> NDArray[Any]:
    """A saved array, which must have one of these dtypes and, if given, this size."""
    array: NDArray[Any] = field(fields, name, np.ndarray)
    require(array.dtype in dtypes, f"{name} has the wrong dtype")
    require(size is None or array.size == size, f"{name} has the wrong length")
    return array


def pack(kind: str, fields: Fields, version: int = VERSION) -> bytes:
    """The container's bytes. Equal fields give equal bytes."""
    payload = bytearray()

    def place(array: NDArray[Any]) -> Fields:
        payload.extend(array.astype(array.dtype.newbyteorder("<")).tobytes())
        return {_ARRAY: dtype_name(array.dtype), "length": array.size}

    tree = {"kind": kind, "fields": fields}
    header = json.dumps(tree, default=place, allow_nan=False, separators=(",", ":")).encode()
    body = _PREFIX.pack(MAGIC, version, len(header), len(payload)) + header + payload
    return body + _CHECKSUM.pack(zlib.crc32(body))


def check_prefix(data: bytes | memoryview) -> int:
    """Check the first `PREFIX_SIZE` bytes, and return the size that the whole should have."""
    if not data or not MAGIC.startswith(bytes(data[: len(MAGIC)])):
        raise OgiveValueError("this is not data saved by ogive")
    if len(data) < PREFIX_SIZE:
        raise OgiveValueError(f"the saved data is truncated after {len(data)} bytes")
    _, version, header_size, payload_size = _PREFIX.unpack_from(data)
    if version > VERSION:
        raise OgiveValueError(
            f"the saved data has format version {version}, newer than the {VERSION} that this "
            "release reads; upgrade ogive"
        )
    require(version >= 1, "there is no format version 0")
    return int(PREFIX_SIZE + header_size + payload_size + _CHECKSUM.size)


def unpack(data: bytes | bytearray | memoryview) -> tuple[str, Fields]:
    """The kind and the fields. Runs no code, and allocates only for bytes that are there."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise OgiveTypeError(f"data must be bytes, not {type(data).__name__}")
    view = memoryview(bytes(data))
    size = check_prefix(view)
    if len(view) < size:
        raise OgiveValueError(f"the saved data is truncated: {len(view):,} of {size:,} bytes")
    require(len(view) == size, "more bytes follow its end")
    body = view[: -_CHECKSUM.size]
    require(_CHECKSUM.unpack(view[len(body) :]) == (zlib.crc32(body),), "the checksum is wrong")
    offset = header_end = PREFIX_SIZE + _PREFIX.unpack_from(view)[2]

    def fetch(entry: Fields) -> Any:
        nonlocal offset
        if _ARRAY not in entry:
            return entry
        dtype = parse_dtype(entry[_ARRAY])
        length = field(entry, "length", int)
        start = offset
        offset = offset + length * dtype.itemsize
        require(start <= offset <= len(body), "an array runs past the end")
        return np.frombuffer(body[start:offset], dtype.newbyteorder("<")).astype(dtype)

    try:
        tree = json.loads(bytes(view[PREFIX_SIZE:header_end]).decode(), object_hook=fetch)
    except OgiveValueError:
        raise
    except (ValueError, RecursionError, TypeError) as error:
        raise OgiveValueError("the saved data is corrupted: its header cannot be read") from error
    require(offset == len(body), "some bytes belong to no array")
    return field(tree, "kind", str), field(tree, "fields", dict)
