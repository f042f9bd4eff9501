"""The backend for tensors on a device where the kernels cannot run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ogive.arrays.cpu import CpuBackend
from ogive.arrays.dtypes import Array, DType
from ogive.arrays.outputs import Output
from ogive.arrays.sources import Source
from ogive.gpu.intake import Call


class FallbackBackend(CpuBackend):
    """The CPU makes every pass, a block at a time, and the results return to the device."""

    def __init__(self, call: Call, weights: Source | None) -> None:
        super().__init__(call.values, weights, call.go_through_cpu())
        self._call = call

    def on_host(self, argument: object, name: str) -> Any:
        return self._call.on_host(argument, name)

    def output(self, given: object, name: str, arguments: Mapping[str, object]) -> Output:
        return self._call.output(given, name, arguments)

    def deliver(
        self, result: Array, output: Output | None = None, dtype: DType | None = None
    ) -> Any:
        return self._call.deliver(result, output, dtype)
