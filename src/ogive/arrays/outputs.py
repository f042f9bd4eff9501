"""The `out` argument: checking the caller's buffers before anything is written, then writing."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive.arrays import exact
from ogive.arrays.dtypes import (
    Array,
    DType,
    integer_limits,
    is_missing,
    is_supported,
    is_time,
    to_lanes,
)
from ogive.arrays.intake import is_tensor
from ogive.arrays.sources import ArraySource, Source


class Output:
    """A buffer of the caller's that may be written, and a view of its memory."""

    __slots__ = ("array", "given", "name")

    def __init__(self, given: Any, array: Array, name: str) -> None:
        self.given = given
        self.array = array
        self.name = name
        if not array.flags.writeable:
            raise OgiveValueError(f"{name} is read-only")
        if _overlaps_itself(array, self.strides):
            raise OgiveValueError(f"{name} has several elements in one place in memory")

    @staticmethod
    def of(given: object, name: str) -> Output:
        """An array, or a tensor on the CPU."""
        return Output(given, _view_of(given, name), name)

    @property
    def strides(self) -> tuple[int, ...]:
        return self.array.strides

    def source(self) -> Source:
        return ArraySource(self.array)

    def overlaps(self, source: Source) -> bool:
        return source.overlaps(self.array)

    def check_separate(self, inputs: Mapping[str, Source | None]) -> None:
        for other, source in inputs.items():
            if source is not None and self.overlaps(source):
                raise OgiveValueError(f"{self.name} overlaps {other} in memory")

    def check_shape(self, shape: tuple[int, ...]) -> None:
        if self.array.shape != shape:
            raise OgiveValueError(
                f"{self.name} has the shape {self.array.shape}, and needs {shape}"
            )

    def check_kind(self, result: DType) -> None:
        dtype = self.array.dtype
        if dtype != result and not _is_of_a_kind_to_hold(dtype, result):
            raise OgiveTypeError(f"{self.name} has dtype {dtype}, which cannot hold {result}")

    def fitted(self, result: Array, *, exactly: bool = False) -> Array:
        """The result in this buffer's dtype. Floats may round unless `exactly`; nothing wraps."""
        self.check_shape(result.shape)
        dtype = self.array.dtype
        if dtype == result.dtype:
            return result
        self.check_kind(result.dtype)
        if dtype.kind in "iu" and result.size:
            low, high = integer_limits(dtype)
            if int(result.min()) < low or int(result.max()) > high:
                raise OgiveOverflowError(
                    f"{self.name} has dtype {dtype}, too narrow for the result"
                )
        with np.errstate(over="ignore", under="ignore"):
            converted = result.astype(dtype)
        if dtype.kind == "f" and (np.isinf(converted) & (abs(result) != np.inf)).any():
            raise OgiveOverflowError(f"{self.name} has dtype {dtype}, too narrow for the result")
        if (exactly or is_time(dtype)) and not _equal(converted, result):
            raise OgiveTypeError(f"{self.name} has dtype {dtype}, which would round {result.dtype}")
        return converted

    def write(self, fitted: Array) -> Any:
        """Overwrite the buffer, and return the caller's own object."""
        self.array[...] = fitted
        return self.written()

    def written(self) -> Any:
        """The caller's own object, once its memory has been filled through `array`."""
        if is_tensor(self.given):
            if not self.given.is_inference():
                sys.modules["torch"].autograd.graph.increment_version(self.given)
        elif hasattr(self.given, "mask") and self.given.mask.any():
            self.given.mask[...] = False
        return self.given


def check_takes_no_gradient(tensor: Any, name: str) -> None:
    if tensor.requires_grad:
        raise OgiveValueError(f"{name} requires grad, and the result has no gradient")


def _view_of(given: Any, name: str) -> Array:
    if isinstance(given, np.ndarray):
        return np.asarray(given)
    if not is_tensor(given):
        raise OgiveTypeError(f"{name} must be an array or a tensor, not {type(given).__name__}")
    check_takes_no_gradient(given, name)
    try:
        view: Array = given.numpy()
    except (TypeError, RuntimeError) as error:
        raise OgiveTypeError(f"{name} is a tensor that cannot be written: {error}") from error
    return view


def _overlaps_itself(array: Array, strides: tuple[int, ...]) -> bool:
    """False only if each axis steps past all that the finer ones cover, as any slicing leaves."""
    covered = array.itemsize
    for stride, length in sorted(zip(map(abs, strides), array.shape, strict=True)):
        if length > 1 and array.size:
            if stride < covered:
                return True
            covered += stride * (length - 1)
    return False


def _is_of_a_kind_to_hold(dtype: DType, result: DType) -> bool:
    if is_time(dtype) or is_time(result):
        return dtype.kind == result.kind
    if dtype.kind in "iu":
        return result.kind in "biu"
    return dtype.kind in "fcO" and np.can_cast(result, dtype, "same_kind")


def _equal(converted: Array, result: Array) -> bool:
    if not (is_supported(converted.dtype) and is_supported(result.dtype)):
        return bool((converted == result).all())
    known = ~is_missing(result)
    back, lowered, raised = exact.convert(converted[known], result.dtype)
    return not (lowered | raised).any() and np.array_equal(back, to_lanes(result[known]))
