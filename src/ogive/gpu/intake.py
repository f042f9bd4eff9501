"""Takes in one call's arrays on a device, and decides whether the kernels can read them there."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ogive._support.errors import OgiveTypeError, OgiveValueError, warn_caller
from ogive._support.extras import how_to_install
from ogive.arrays import adapters
from ogive.arrays.dtypes import FLOAT32, Array, DType, is_supported, value_dtype
from ogive.arrays.intake import rounded_if_exotic, take_in, take_in_small
from ogive.arrays.outputs import Output
from ogive.arrays.sources import Source
from ogive.arrays.tensors import TensorSource, numpy_dtype
from ogive.arrays.weights import check_weight_dtype, read_weights
from ogive.gpu.exchange import as_cupy, as_tensor, is_cupy, runs_backwards
from ogive.gpu.outputs import DeviceOutput
from ogive.gpu.transfers import download, torch_dtype, upload

_OLDEST_TRITON = 3, 6
_OLDEST_CARD = 8, 0
NEEDS_TRITON = f"Triton 3.6 or later is not installed: {how_to_install('gpu')}"
_warned: set[str] = set()


@functools.cache
def has_triton() -> bool:
    try:
        version = importlib.import_module("triton").__version__
    except ImportError:
        return False
    return tuple(map(int, version.split(".")[:2])) >= _OLDEST_TRITON


@functools.cache
def obstacle(device: torch.device) -> str | None:
    """Why the kernels cannot run on a device, if they cannot."""
    if not has_triton() and device.type in ("cpu", "cuda"):
        return NEEDS_TRITON
    if device.type == "cpu":
        from ogive.gpu.kernels.launching import IS_INTERPRETED

        if not IS_INTERPRETED:
            return "TRITON_INTERPRET=1 was not set when Triton was imported"
        return _wrong_answer(device)
    if device.type != "cuda" or torch.version.hip:
        return "ogive's kernels are for NVIDIA cards"
    if torch.cuda.get_device_capability(device) < _OLDEST_CARD:
        return "Triton needs a card of compute capability 8.0 or more"
    from ogive.gpu.kernels.launching import driver_failure

    return driver_failure(device) or _wrong_answer(device)


def _wrong_answer(device: torch.device) -> str | None:
    """The counts rely on inline PTX running once for each element, which no release promises."""
    from ogive.gpu import bin_lookup, counting
    from ogive.gpu.kernels import tuning

    # Whole tiles and part of one, with a different count in each cell.
    expected = np.array([1, 2, 0, tuning.SHARED.tile + 3, tuning.SHARED.tile + 31])
    cells = np.arange(expected.size, dtype=FLOAT32)
    values = upload(cells.repeat(expected), device)
    counts = download(counting.sum_cells(values, bin_lookup.slot_lookup(values, cells[1:])))[0]
    if np.array_equal(counts, expected):
        return None
    return f"this Triton miscounts a known case; for another, {how_to_install('gpu')}"


class Call:
    """The arguments of one call, all of whose tensors must be on the device of its values.

    `values` is read by the kernels, unless something is in the way or the caller gives an `excuse`.
    It then goes through the CPU in blocks, with one warning for each reason in a process.
    """

    def __init__(
        self, data: Any, name: str, excuse: str | None = None, *, byte_floats: bool = False
    ) -> None:
        self._name, self._foreign = name, list[Any]()
        tensor = self._tensor(data, name)
        if tensor is None:
            raise OgiveTypeError(
                f"{name} must be a tensor or an array on a GPU, not {type(data).__name__}"
            )
        self.device = tensor.device
        if byte_floats and tensor.is_floating_point() and tensor.element_size() == 1:
            excuse = "the kernels do not read floats of one byte"
        else:
            _check_dtype(tensor, name)
        self.excuse = obstacle(self.device) or excuse
        self._is_cupy = is_cupy(data)
        self.values = _source(tensor)

    def go_through_cpu(self) -> int:
        """Warn that the kernels are not used, and return how many threads may read the values."""
        message = f"{self.device.type} tensors go through the CPU in blocks, since {self.excuse}"
        if message not in _warned:
            warn_caller(message)
            _warned.add(message)
        # Another thread would copy on another stream, and could pass work that is still queued.
        return 1

    def weights(self, given: Any, name: str = "weights") -> TensorSource | None:
        """Weights on the device. Those that are in no tensor are copied there."""
        if given is None:
            return None
        tensor = self._beside(given, name)
        if tensor is None:
            source = rounded_if_exotic(take_in(given, name))
            check_weight_dtype(source)
            on_host = np.empty(0, source.dtype)
            if source.size:
                on_host = read_weights(source, 0, source.size).astype(source.dtype, copy=False)
            tensor = upload(on_host.reshape(source.shape), self.device)
        _check_dtype(tensor, name)
        return _source(tensor)

    def on_host(self, given: Any, name: str) -> Any:
        """An argument such as edges, where the host can read it. A tensor there is waited for."""
        if isinstance(given, list | tuple) and any(map(adapters.is_on_device, given)):
            return [self.on_host(each, name) for each in given]
        tensor = self._beside(given, name)
        if tensor is None:
            return given
        _check_dtype(tensor, name)
        return take_in_small(_source(tensor), name)[()]

    def output(self, given: Any, name: str, arguments: Mapping[str, object]) -> DeviceOutput:
        """A buffer on the device, which must not overlap the tensors among `arguments`."""
        is_writable = isinstance(given, Tensor) or (is_cupy(given) and not runs_backwards(given))
        if not is_writable:
            raise OgiveTypeError(
                f"{name} must be a tensor on {self.device}, not {type(given).__name__}"
            )
        tensor = given if isinstance(given, Tensor) else self._tensor(given, name)
        assert tensor is not None
        self._check_device(tensor, name)
        _check_memory(tensor, name)
        output = DeviceOutput(given, tensor, name)
        for other, argument in arguments.items():
            if (beside := self._beside(argument, other)) is not None:
                output.check_separate({other: _source(beside)})
        return output

    def deliver(self, result: Tensor | Array, output: Output | None, dtype: DType | None) -> Any:
        """`Backend.deliver`, of a result on the device or on the host."""
        if output is not None:
            assert isinstance(output, DeviceOutput)
            output.fill(result)
            return self.hand_back(output.tensor, output)
        if isinstance(result, Tensor):
            return self.hand_back(result if dtype is None else result.to(torch_dtype(dtype)), None)
        # It is narrowed first, since some devices have no float64.
        with np.errstate(over="warn", under="ignore"):
            on_host = np.asarray(result, dtype)
        return self.hand_back(upload(on_host, self.device), None)

    def hand_back(self, result: Tensor, output: Output | None) -> Any:
        """The caller's buffer, which holds the result; or the result, in the values' kind."""
        if self.device.type == "cuda" and not all(map(is_cupy, self._foreign)):
            # Nothing else keeps the owner from reusing memory that a queued kernel will read.
            torch.cuda.current_stream(self.device).synchronize()
        if cupy_arrays := list(filter(is_cupy, self._foreign)):
            is_returned = self._is_cupy and output is None
            # CuPy must wait for the kernels even if it only gave an argument.
            exchanged = as_cupy(result, cupy_arrays[0], is_kept=is_returned)
            if is_returned:
                return exchanged
        return result if output is None else output.given

    def _tensor(self, data: Any, name: str) -> Tensor | None:
        """A plain tensor that shares the memory of a tensor, or of any array on a device."""
        if not isinstance(data, Tensor):
            if not adapters.is_on_device(data):
                return None
            self._foreign.append(data)
            data = as_tensor(data, name)
        _check_memory(data, name)
        plain: Tensor = data.detach().resolve_neg()
        return plain

    def _beside(self, data: Any, name: str) -> Tensor | None:
        """`_tensor`, on this device. As in torch, a scalar on the CPU counts as a number."""
        if isinstance(data, Tensor):
            if data.is_cpu and not data.ndim:
                return None
            self._check_device(data, name)
        tensor = self._tensor(data, name)
        if tensor is not None:
            self._check_device(tensor, name)
        return tensor

    def _check_device(self, tensor: Tensor, name: str) -> None:
        if tensor.device != self.device:
            raise OgiveValueError(
                f"the tensors must be on one device, but {self._name} is on {self.device} "
                f"and {name} is on {tensor.device}"
            )


def tensor_of(source: Source) -> Tensor:
    """The tensor behind a call's values or weights, or behind a view of them."""
    assert isinstance(source, TensorSource)
    tensor: Tensor = source.tensor
    return tensor


def _source(tensor: Tensor) -> TensorSource:
    stored = numpy_dtype(tensor.dtype)
    return TensorSource(tensor, FLOAT32 if stored is None else value_dtype(stored))


def _check_memory(tensor: Tensor, name: str) -> None:
    """A kernel trusts the pointer and the strides."""
    is_wrapper = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
    if is_wrapper or tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
        raise OgiveTypeError(f"{name} is a tensor that is not one dense array")
    if tensor.numel() and tensor.device.type in ("cpu", "cuda"):
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        last = tensor.storage_offset() + sum((length - 1) * stride for length, stride in steps)
        width = tensor.element_size()
        if (last + 1) * width > tensor.untyped_storage().nbytes() or tensor.data_ptr() % width:
            raise OgiveValueError(f"{name} is a tensor whose memory was freed, or is not aligned")


def _check_dtype(tensor: Tensor, name: str) -> None:
    stored = numpy_dtype(tensor.dtype)
    if tensor.dtype != torch.bfloat16 and (stored is None or not is_supported(stored)):
        raise OgiveTypeError(
            f"{name} must hold integers or floats of 16 to 64 bits, not {tensor.dtype}"
        )
