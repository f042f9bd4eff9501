"""Reads batches one at a time, checks them against the model, and sets some aside."""

from __future__ import annotations

import math
import os
import zipfile
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive._support.wording import counted, listed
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
LAST_HELD = _FIRST_HELD + _HOLD_EVERY * (_MOST_HELD - 1)
# A lone file is split if it has this many inputs. Its batches have about `_BATCH_VALUES` values in
# each array, or `_LEAST_BATCH` inputs if those are more, but are never fewer than `_LEAST_PARTS`.
_LEAST_TO_SPLIT = 16
_BATCH_VALUES = 2048
_LEAST_BATCH = 8
_LEAST_PARTS = 8


class Batch(NamedTuple):
    label: str
    feed: dict[str, Array]

    @property
    def size(self) -> int:
        """How many inputs it holds: the length of its first array that has one."""
        return next((len(x) for x in self.feed.values() if getattr(x, "ndim", 0)), 1)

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
        shown = ", ".join(others[:3])
        if len(others) > 3:
            shown += f" and {len(others) - 3:,} more"
        notes.append(f"In {folder}, only .npz files were read, and not {shown}.")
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
        self._has_extras = False
        items = source if isinstance(source, list | tuple) else []
        self.files = [os.fsdecode(each) for each in items if isinstance(each, str | os.PathLike)]
        self.count = len(source) if isinstance(source, list | tuple) else None

    def __iter__(self) -> Iterator[Batch]:
        index = -1
        for index, item in enumerate(self._items):
            is_file = isinstance(item, str | os.PathLike)
            label = os.fsdecode(item) if is_file else f"{self._kind} {index}"
            with prefixed(label):
                given = self._named(_read_file(label, self._inputs) if is_file else item)
            for part, arrays in self._parts(label, given) if is_file else [(label, given)]:
                with prefixed(part):
                    feed = {n: _checked_input(n, arrays[n], k) for n, k in self._inputs.items()}
                yield Batch(part, feed)
        if index < 0:
            raise OgiveValueError(f"there are no {self._kind}es")

    def _parts(self, label: str, arrays: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
        """A file's batches, each with its label."""
        size = self._part_size(arrays)
        if size is None:
            yield label, arrays
            return
        length = len(next(iter(arrays.values())))
        starts = range(0, length, size)
        if self.count == 1:
            self.notes.append(f"{label} was split into {len(starts):,} batches of {size:,}.")
        if self.count is not None:
            self.count += len(starts) - 1
        for start in starts:
            part = {name: array[start : start + size] for name, array in arrays.items()}
            yield f"{label}[{start}:{min(start + size, length)}]", part

    def _part_size(self, arrays: dict[str, Any]) -> int | None:
        """How many inputs to take at a time, if all the arrays run over inputs and are too long."""
        lengths = set()
        fixed_sizes = set()
        first_axes = set()
        other_axes: set[str] = set()
        for name, kind in self._inputs.items():
            dims = kind.tensor_type.shape.dim
            if not dims or np.ndim(arrays[name]) != len(dims):
                return None
            lengths.add(len(arrays[name]))
            fixed_sizes.add(max(dims[0].dim_value, 0))
            first_axes.add(dims[0].dim_param)
            other_axes.update(each.dim_param for each in dims[1:])
        if len(lengths) != 1 or len(fixed_sizes - {0}) > 1:
            return None
        if first_axes & other_axes - {"", "?"}:
            return None  # the rows belong together, as a graph's nodes do
        (length,) = lengths
        if fixed := max(fixed_sizes):
            return int(fixed) if length > fixed and length % fixed == 0 else None
        if self.count != 1 or length < _LEAST_TO_SPLIT:
            return None
        widest = max(math.prod(array.shape[1:]) for array in arrays.values())
        return min(max(_BATCH_VALUES // max(widest, 1), _LEAST_BATCH), length // _LEAST_PARTS)

    def _named(self, item: Any) -> dict[str, Any]:
        """The model's inputs, without whatever else a tokenizer or a data set put beside them."""
        wanted = ", ".join(map(repr, self._inputs))
        if not isinstance(item, Mapping):
            if len(self._inputs) != 1 or not (isinstance(item, np.ndarray) or is_tensor(item)):
                raise OgiveValueError(
                    f"it is a {type(item).__name__}, not a dict of the inputs {wanted}"
                )
            item = dict.fromkeys(self._inputs, item)
        if not self._inputs.keys() <= item.keys():
            found = ", ".join(map(repr, item)) or "nothing"
            raise OgiveValueError(f"it holds {found}, but the model's inputs are {wanted}")
        if (extras := [str(n) for n in item if n not in self._inputs]) and not self._has_extras:
            self._has_extras = True
            keys = counted(len(extras), "key")
            self.notes.append(f"The model takes no input for {keys}: {listed(extras, 5)}.")
        return {name: item[name] for name in self._inputs}


def _read_file(path: str, wanted: Container[str] = ()) -> dict[str, Array | None]:
    """Every name in the file, with the arrays of those that are wanted."""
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
            return {name: archive[name] if name in wanted else None for name in archive}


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
    if array.dtype.kind in "iub" and dtype.kind in "iub":
        if (misfits := array[array.astype(dtype) != array]).size:
            raise OgiveValueError(
                f"the input {name!r} holds {misfits[0]}, which does not fit the model's {dtype}"
            )
    elif not is_text and array.dtype.newbyteorder("=") != dtype:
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
