"""The columns inside Arrow's structs and lists: `point.x` for a field, and `scores[]` for items."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.arrays.extensions import Extension, extension_of, storage_of, storage_type
from ogive.readers import strings
from ogive.readers.options import MAX_NESTING, check_width
from ogive.readers.protocols import unique_names


class Leaf(NamedTuple):
    column: str
    path: tuple[int | None, ...]  # a field's place, or None for the items of a list
    extension: Extension | None = None


def _is_list(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def _walk(name: str, kind: pa.DataType, leaf: Leaf) -> Iterator[tuple[str, Leaf]]:
    if len(leaf.path) > MAX_NESTING:
        raise OgiveValueError(
            f"column {leaf.column!r} is nested more than {MAX_NESTING} deep, which is the limit"
        )
    kind = storage_type(kind)
    if pa.types.is_struct(kind):
        for place, field in enumerate(kind):
            inner = Leaf(leaf.column, (*leaf.path, place), extension_of(field))
            yield from _walk(f"{name}.{field.name}", field.type, inner)
    elif _is_list(kind):
        inner = Leaf(leaf.column, (*leaf.path, None), extension_of(kind.value_field))
        yield from _walk(f"{name}[]", kind.value_type, inner)
    elif leaf.path:
        yield name, leaf


def find_leaves(held: list[str], types: list[pa.DataType]) -> dict[str, Leaf]:
    """By names that none of the table's own columns has."""
    found = [
        pair
        for name, kind in zip(held, types, strict=True)
        for pair in _walk(name, kind, Leaf(name, ()))
    ]
    check_width(len(held) + len(found))
    names = unique_names(held + [name for name, _ in found])[len(held) :] if found else []
    return dict(zip(names, (leaf for _, leaf in found), strict=True))


def leaf_values(column: pa.ChunkedArray, leaf: Leaf) -> tuple[pa.Array, Array | None]:
    """The values, and each one's row if they come from lists."""
    rows = None
    if isinstance(column, pa.ChunkedArray):
        column = pa.concat_arrays(column.chunks) if column.chunks else pa.nulls(0, column.type)
    for step in leaf.path:
        column = storage_of(column)
        if step is not None:
            column = column.flatten()[step]
            continue
        lengths = strings.call("list_value_length", column)
        sizes = strings.numbers_of(lengths) * strings.numbers_of(strings.call("is_valid", lengths))
        rows = np.repeat(np.arange(sizes.size) if rows is None else rows, sizes)
        column = column.flatten()
    return column, rows
