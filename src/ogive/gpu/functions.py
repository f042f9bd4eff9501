"""The public functions."""

from __future__ import annotations

from typing import Any, Literal

from ogive._support.errors import MissingExtraError, OgiveValueError
from ogive.arrays.adapters import autograd_adapter
from ogive.gpu import arrays
from ogive.gpu.intake import NEEDS_TRITON, Call, has_triton


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = False,
    weights: Any = None,
    *,
    axis: int | tuple[int, ...] | None = None,
    nan_policy: Literal["omit"] | None = None,
    out: tuple[Any, Any] | None = None,
    threads: int | None = None,
) -> tuple[Any, Any]:
    """`ogive.histogram` on the device of `a`, with the CPU's edges and exactly its counts.

    Float weights add in float64, in an order that can vary. With a given range, and weights that
    are not 64-bit integers, the call does not wait for the device.
    """
    _require_kernels(a, "a")
    return arrays.histogram(
        a, bins, range, density, weights, axis=axis, nan_policy=nan_policy, out=out, threads=threads
    )


def bucketize(
    x: Any,
    boundaries: Any,
    *,
    side: Literal["left", "right"] = "right",
    dtype: Any = "int32",
    out: Any = None,
    threads: int | None = None,
) -> Any:
    """`ogive.bucketize` on the device of `x`, with exactly the CPU's buckets.

    `torch.bucketize` defaults to the other side. Boundaries are checked on the host, so the call
    waits for the device only if they are on it.
    """
    _require_kernels(x, "x")
    return arrays.bucketize(x, boundaries, side=side, dtype=dtype, out=out, threads=threads)


def quantile(
    a: Any,
    q: Any,
    axis: int | tuple[int, ...] | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
    nan_policy: Literal["omit"] | None = None,
    threads: int | None = None,
) -> Any:
    """`ogive.quantile` on the device of `a`: exact, in a few passes, and without copying `a`."""
    _require_kernels(a, "a")
    options = {"weights": weights, "nan_policy": nan_policy, "threads": threads}
    adapter = autograd_adapter(a, q) or arrays
    return adapter.quantile(a, q, axis, out, overwrite_input, method, keepdims, **options)


def _require_kernels(data: Any, name: str) -> None:
    if not has_triton():
        raise MissingExtraError(NEEDS_TRITON, name="triton")
    call = Call(data, name)
    if call.excuse is not None:
        raise OgiveValueError(f"{name} is on {call.device}, where no kernel can run: {call.excuse}")
