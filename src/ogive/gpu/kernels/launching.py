"""Defines kernels, and starts them on the right device and stream."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable
from subprocess import SubprocessError
from typing import Any

import numpy as np
import torch
import triton

from ogive.gpu.kernels.tuning import Shape

# Triton decides this when it is imported.
IS_INTERPRETED: bool = triton.knobs.runtime.interpret
_INTERPRETED_PROGRAMS = 2
_INTERPRETER_LOCK = threading.Lock()


def kernel(function: Callable[..., None]) -> Any:
    """A kernel that is compiled for its pointers' types and its constants, and for nothing else.

    Triton would otherwise compile it again for each integer that is 1 or a multiple of 16.
    """
    parameters = inspect.signature(function).parameters.values()
    varying = [each.name for each in parameters if each.annotation != "tl.constexpr"]
    return triton.jit(function, do_not_specialize=varying, do_not_specialize_on_alignment=varying)


def inlined(function: Callable[..., Any]) -> Any:
    """A function that kernels call."""
    return triton.jit(function)


def driver_failure(device: torch.device) -> str | None:
    """Why Triton cannot reach a card, if it cannot. It first builds a module with a C compiler."""
    if IS_INTERPRETED:
        return None
    try:
        triton.runtime.driver.active.get_device_capability(device.index)
    except (AssertionError, ImportError, OSError, RuntimeError, SubprocessError) as error:
        return f"Triton cannot start, and may lack a C compiler or Python's headers: {error}"
    return None


@functools.cache
def _processors(device: torch.device) -> int:
    return int(torch.cuda.get_device_properties(device).multi_processor_count)


def most_programs(device: torch.device, shape: Shape) -> int:
    """How many programs keep the device busy."""
    if IS_INTERPRETED:
        return _INTERPRETED_PROGRAMS
    return _processors(device) * shape.programs_per_processor


def launch(function: Any, shape: Shape, programs: int, *arguments: Any, **constants: Any) -> None:
    """Queue a kernel on the current stream of its first argument's device, and do not wait."""
    # The first axis of a grid goes up to 2**31 - 1, and the others only to 65,535.
    start = functools.partial(
        function[(programs,)],
        *arguments,
        **constants,
        TILE=shape.tile,
        num_warps=shape.warps,
        enable_fp_fusion=False,
        sanitize_overflow=False,  # keys wrap on purpose, which TRITON_DEBUG=1 would trap
    )
    # The interpreter keeps its state in globals, and computes with NumPy.
    if IS_INTERPRETED:
        with _INTERPRETER_LOCK, np.errstate(all="ignore"):
            start()
    else:
        with torch.cuda.device(arguments[0].device):
            start()
