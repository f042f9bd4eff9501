"""Reads batches one at a time, checks them against the model, and sets some aside."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive.arrays.dtypes import Array
from ogive.arrays.intake import is_tensor
from ogive.onnx.runtime import failing_as
from ogive.readers.joined import check_one_zip_file
from ogive.readers.snapshots import Stamp
from ogive.readers.walking import check_regular

# Of the batches, the second is held out and then every fifth, up to a number that bounds memory.
_FIRST_HELD = 1
_HOLD_EVERY = 5
_MOST_HELD = 8


class Batch(NamedTuple):
    label: str
    feed: dict[str, Array]

    def run(self, session: Any, outputs: list[str]) -> list[Any]:
        with failing_as(f"{self.label}: the model fails on it"):
            return list(session.run(outputs, self.feed))


def is_held_out(index: int) -> bool:
    turn, rest = divmod(index - _FIRST_HELD, _HOLD_EVERY)
    return rest == 0 and turn < _MOST_HELD


def batch_files(source: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
    """The `.npz` files of a folder in order of name, and notes on what else is there."""
    folder = os.fsdecode(source)
    if os.path.isfile(folder):
        return [folder], []
    names = sorted(os.listdir(folder))
    chosen = [n for n in names if n.lower().endswith(".npz") and not n.startswith("._")]
    if not chosen:
        raise OgiveValueError(f"{folder}: there are no batches here; each is a .npz file")
    paths = [os.path.join(folder, name) for name in chosen]
    for path in paths:
        if not os.path.isdir(path):  # opening a folder fails in plain words
            check_regular(path, os.stat(path).st_mode)
    notes = []
    if others := [name for name in sorted({*names} - {*chosen}) if not name.startswith(".")]:
        listed = ", ".join(others[:3])
        if len(others) > 3:
            listed += f" and {len(others) - 3:,} more"
        notes.append(f"In {folder}, only .npz files were read, and not {listed}.")
    return paths, notes


class Batches:
    """A folder, an iterable of batches or of `.npz` paths, or an onnxruntime data reader."""

    def __init__(self, source: Any, graph: onnx.GraphProto, kind: str = "batch") -> None:
        self._inputs = {each.name: each.type for each in graph.input}
        self._kind = kind
        self.notes: list[str] = []
        if isinstance(source, str | os.PathLike):
            source, self.notes = batch_files(source)
        elif hasattr(source, "get_next"):
            source = iter(source.get_next, None)
        elif isinstance(source, Mapping | np.ndarray) or is_tensor(source):
            raise OgiveTypeError(f"this is one {kind}, or one array; put it in a list")
        elif not (isinstance(source, Iterable) or hasattr(source, "__getitem__")):
            raise OgiveTypeError(
                f"batches must be a folder or an iterable, not {type(source).__name__}"
            )
        self._items = source
        listed = source if isinstance(source, list | tuple) else []
        self.files = [os.fsdecode(each) for each in listed if isinstance(each, str | os.PathLike)]
        self.count = len(source) if isinstance(source, list | tuple) else None

    def __iter__(self) -> Iterator[Batch]:
        index = -1
        for index, item in enumerate(self._items):
            is_file = isinstance(item, str | os.PathLike)
            label = os.fsdecode(item) if is_file else f"{self._kind} {index}"
            with prefixed(label):
                feed = self._checked(_read_file(label) if is_file else item)
            yield Batch(label, feed)
        if index < 0:
            raise OgiveValueError(f"there are no {self._kind}es")

    def _checked(self, item: Any) -> dict[str, Array]:
        wanted = ", ".join(map(repr, self._inputs))
        if not isinstance(item, Mapping):
            if len(self._inputs) != 1 or not (isinstance(item, np.ndarray) or is_tensor(item)):
                raise OgiveValueError(
                    f"it is a {type(item).__name__}, not a dict of the inputs {wanted}"
                )
            item = dict.fromkeys(self._inputs, item)
        if item.keys() != self._inputs.keys():
            found = ", ".join(map(repr, item)) or "nothing"
            raise OgiveValueError(f"it holds {found}, but the model's inputs are {wanted}")
        return {name: _checked_input(name, item[name], kind) for name, kind in self._inputs.items()}


def _read_file(path: str) -> dict[str, Array]:
    with (
        open(path, "rb") as file,
        Stamp.of(file).guarding(path),
        failing_as("this cannot be read as a .npz file"),
    ):
        if not zipfile.is_zipfile(file):
            raise OgiveValueError("it is not a whole zip archive")
        check_one_zip_file(path)
        file.seek(0)
        with np.load(file, allow_pickle=False) as archive:
            return dict(archive)


def _checked_input(name: str, value: Any, kind: onnx.TypeProto) -> Any:
    if not kind.HasField("tensor_type"):
        return value
    if is_tensor(value):
        value = value.detach().cpu()
    try:
        array = np.asarray(value)
    except ValueError as error:  # NumPy refuses a ragged list
        raise OgiveValueError(f"the input {name!r} is not an array: {error}") from error
    tensor = kind.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    is_text = dtype.kind == "O" and array.dtype.kind in "OU"
    if not is_text and array.dtype.newbyteorder("=") != dtype:
        raise OgiveValueError(
            f"the input {name!r} is {array.dtype.name}, but the model takes {dtype}"
        )
    if tensor.HasField("shape"):
        sizes = [d.dim_value if d.dim_value > 0 else d.dim_param or "?" for d in tensor.shape.dim]
        if len(sizes) != array.ndim or any(
            isinstance(size, int) and size != extent
            for size, extent in zip(sizes, array.shape, strict=True)
        ):
            shape = ", ".join(map(str, sizes))
            raise OgiveValueError(
                f"the input {name!r} has the shape {array.shape}, but the model takes ({shape})"
            )
    # A copy, since a batch may be kept while its producer fills the same memory again.
    return np.array(array, dtype, order="C")
