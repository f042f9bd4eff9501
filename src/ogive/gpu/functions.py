"""The public functions."""

from __future__ import annotations

from typing import Any, Literal

from ogive._support.errors import MissingExtraError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive.arrays.adapters import is_differentiated
from ogive.arrays.backend import Backend
from ogive.arrays.bucketize import bucketize_on
from ogive.arrays.histogram import histogram_on
from ogive.arrays.quantiles.quantile import quantile as quantile_anywhere
from ogive.arrays.quantiles.quantile import quantile_on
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

    Examples:
        >>> import torch, ogive
        >>> device = "cuda" if torch.cuda.is_available() else "cpu"
        >>> x = torch.tensor([1.0, 2.0, 1.0], device=device)
        >>> counts, edges = ogive.gpu.histogram(x, bins=2, range=(0, 4))
        >>> counts.tolist()
        [2, 1]
    """
    backend = _kernel_backend(a, "a", weights, threads)
    return histogram_on(backend, bins, range, density, axis, nan_policy, out)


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

    Examples:
        >>> import torch, ogive
        >>> device = "cuda" if torch.cuda.is_available() else "cpu"
        >>> x = torch.tensor([1.0, 2.0, 7.0], device=device)
        >>> ogive.gpu.bucketize(x, [2, 5]).tolist()
        [0, 1, 2]
    """
    return bucketize_on(_kernel_backend(x, "x", None, threads), boundaries, side, dtype, out)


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
    """`ogive.quantile` on the device of `a`: exact, in a few passes, and without copying `a`.

    Examples:
        >>> import torch, ogive
        >>> device = "cuda" if torch.cuda.is_available() else "cpu"
        >>> x = torch.tensor([1.0, 2.0, 4.0], device=device)
        >>> ogive.gpu.quantile(x, 0.75).item()
        3.0
    """
    if is_differentiated(a, q):
        _kernel_backend(a, "a", None, threads)  # raises if they cannot run
        options: dict[str, Any] = {"weights": weights, "nan_policy": nan_policy, "threads": threads}
        return quantile_anywhere(a, q, axis, out, overwrite_input, method, keepdims, **options)
    backend = _kernel_backend(a, "a", weights, threads)
    return quantile_on(backend, q, axis, out, method, keepdims, nan_policy)


def _kernel_backend(data: object, name: str, weights: object, threads: int | None) -> Backend[Any]:
    if not has_triton():
        raise MissingExtraError(NEEDS_TRITON, name="triton")
    check_threads(threads)
    call = Call(data, name)
    if call.excuse is not None:
        raise OgiveValueError(f"{name} is on {call.device}, where no kernel can run: {call.excuse}")
    from ogive.gpu.backend import DeviceBackend  # which needs Triton

    return DeviceBackend(call, call.weights(weights))
