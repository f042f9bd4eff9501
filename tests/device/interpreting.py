"""Lets CPU tensors stand in for a card's, and watches what the interpreted kernels do."""

import dataclasses
import functools
import json

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter

from ogive.arrays import adapters
from tests.device.compiling import describer


class Watch:
    """Fails any access outside a kernel's arguments, and notes each different launch."""

    def __init__(self):
        self.launches, self._extents = {}, []

    def install(self):
        has_device_memory = adapters._has_device_memory
        adapters._has_device_memory = lambda data: (
            data.is_cpu if isinstance(data, torch.Tensor) else has_device_memory(data)
        )
        function, builder = interpreter.InterpretedFunction, interpreter.interpreter_builder
        # The interpreter ignores a launch's options, and would work out checks that it never makes.
        builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
        function.run = self._noting(function.run)
        # Triton patches its language again at every call within a kernel, which is slow.
        interpreter._patch_lang(tl.zeros.fn)
        function.__call__ = lambda own, *arguments, **options: own.rewrite()(*arguments, **options)
        builder.create_masked_load = self._guarded(builder.create_masked_load, 0, 1)
        builder.create_masked_store = self._guarded(builder.create_masked_store, 0, 2)
        builder.create_atomic_rmw = self._guarded(builder.create_atomic_rmw, 1, 3)

    def _noting(self, run):
        describe = functools.cache(describer)

        def noted(kernel, *arguments, grid, warmup, **options):
            assert len(grid) == 1 and 0 < grid[0] < 2**31
            launch = describe(kernel)(arguments, options)
            self.launches[json.dumps(launch)] = launch
            for argument, (kind, _) in zip(arguments, launch["arguments"].values(), strict=False):
                if kind in ("i32", "i64"):
                    limits = np.iinfo("int" + kind[1:])
                    assert type(argument) is int and limits.min <= argument <= limits.max
            self._extents = [_extent(each) for each in arguments if isinstance(each, torch.Tensor)]
            return run(kernel, *arguments, grid=grid, warmup=warmup, **options)

        return noted

    def _guarded(self, access, pointers_at, mask_at):
        def guarded(*arguments, **options):
            pointers, mask = arguments[pointers_at], arguments[mask_at].data.astype(bool)
            used = pointers.data[np.broadcast_to(mask, pointers.data.shape)]
            if used.size:
                width = pointers.get_element_ty().primitive_bitwidth // 8
                first, last = int(used.min()), int(used.max()) + width
                assert not (used % width).any(), "an access is not aligned"
                is_inside = any(start <= first and last <= stop for start, stop in self._extents)
                assert is_inside, "an access is out of bounds"
            return access(*arguments, **options)

        return guarded


def _extent(tensor):
    """From the first byte of a view to just after its last."""
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()
