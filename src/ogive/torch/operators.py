"""Registers `torch.ops.ogive`: schemas, shapes for tracing, and the kernels of `eager`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ogive._support.errors import OgiveValueError
from ogive.arrays.quantiles.quantile import reduced_shape
from ogive.torch import autograd_kernels, eager, order_statistics

# `torch.library.custom_op` would be shorter, but its first call spends seconds importing Dynamo.
_LIBRARY = torch.library.Library("ogive", "DEF")  # type: ignore[no-untyped-call]
# The second keeps the compiler from capturing a call in a CUDA graph. Older torch lacks it.
_TAGS = [
    getattr(torch.Tag, name)
    for name in ("pt2_compliant_tag", "cudagraph_unsafe")
    if hasattr(torch.Tag, name)
]


class RefusedError(OgiveValueError, RuntimeError):
    """NumPy raises ValueError where torch raises RuntimeError, and callers may expect either."""


def _histogram_like(
    input: Tensor,
    bins: int = 100,
    edges: Tensor | None = None,
    range: Any = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    if edges is None:
        edges = input.new_empty(bins + 1, dtype=eager.edge_dtype(input.dtype))
    hist = input.new_empty(edges.numel() - 1, dtype=eager.count_dtype(input.dtype))
    return hist, edges.new_empty(edges.numel())


def _bucketize_like(
    input: Tensor, boundaries: Tensor, out_int32: bool = False, right: bool = False
) -> Tensor:
    return input.new_empty(input.shape, dtype=eager.bucket_dtype(out_int32))


def _quantile_like(
    input: Tensor,
    q: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    shape = reduced_shape(input.shape, eager.reduced_axes(dim, input.ndim), keepdim)
    dtype = eager.quantile_dtype(input.dtype, interpolation)
    return input.new_empty((*q.shape, *shape), dtype=dtype)


def _neighbours_like(rows: Tensor, q: Tensor, *_: object) -> tuple[Tensor, ...]:
    dtypes = (torch.int64, torch.int64, rows.dtype, rows.dtype)
    return tuple(rows.new_empty((rows.shape[0], q.shape[0]), dtype=dtype) for dtype in dtypes)


def _define(
    name: str,
    schema: str,
    kernel: Callable[..., Any],
    like: Callable[..., Any],
    autograd_kernel: Callable[..., Any] = torch.library.fallthrough_kernel,
) -> None:
    @functools.wraps(kernel)
    def refusing_as_both(*arguments: Any) -> Any:
        try:
            return kernel(*arguments)
        except ValueError as error:
            if isinstance(error, IndexError):
                raise
            raise RefusedError(*error.args).with_traceback(error.__traceback__) from None

    def on_one_device(*arguments: Any) -> Any:
        # A single meta tensor sends a call here, where nothing is computed.
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        if tensors[0].device.type != "meta":  # as in torch, a scalar on the CPU is then a number
            tensors[1:] = [each for each in tensors[1:] if each.ndim or each.device.type != "cpu"]
        devices = {str(each.device) for each in tensors}
        if len(devices) > 1:
            raise RefusedError(f"the tensors must be on one device, not on {sorted(devices)}")
        return like(*arguments)

    library: Any = _LIBRARY
    library.define(name + schema, tags=_TAGS)
    library.impl(name, refusing_as_both, "CompositeExplicitAutograd")
    library.impl(name, autograd_kernel, "Autograd")
    torch.library.register_fake(f"ogive::{name}", on_one_device, lib=_LIBRARY)


_define(
    "histogram",
    "(Tensor input, SymInt bins=100, Tensor? edges=None, float[]? range=None, Tensor? weight=None, "
    "bool density=False) -> (Tensor, Tensor)",
    eager.histogram,
    _histogram_like,
)
_define(
    "histogram_out",
    "(Tensor input, SymInt bins, Tensor? edges, float[]? range, Tensor? weight, bool density, "
    "Tensor(a!) hist, Tensor(b!) bin_edges) -> ()",
    eager.histogram_out,
    lambda *_: None,
)
_define(
    "bucketize",
    "(Tensor input, Tensor boundaries, bool out_int32=False, bool right=False) -> Tensor",
    eager.bucketize,
    _bucketize_like,
)
_define(
    "bucketize_out",
    "(Tensor input, Tensor boundaries, bool out_int32, bool right, Tensor(a!) out) -> ()",
    eager.bucketize_out,
    lambda *_: None,
)
_define(
    "quantile",
    '(Tensor input, Tensor q, int? dim=None, bool keepdim=False, str interpolation="linear") '
    "-> Tensor",
    eager.quantile,
    _quantile_like,
    autograd_kernels.quantile,
)
_define(
    "quantile_out",
    "(Tensor input, Tensor q, int? dim, bool keepdim, str interpolation, Tensor(a!) out) -> ()",
    eager.quantile_out,
    lambda *_: None,
    autograd_kernels.quantile_out,
)

# A step of the quantile's backward pass, on any device. It is given only detached tensors.
torch.library.define(
    "ogive::_quantile_neighbours",
    "(Tensor rows, Tensor q, str method, bool omit, bool float32_ranks) "
    "-> (Tensor, Tensor, Tensor, Tensor)",
    lib=_LIBRARY,
    tags=_TAGS,
)
torch.library.impl(
    "ogive::_quantile_neighbours", "default", order_statistics.neighbours, lib=_LIBRARY
)
torch.library.register_fake("ogive::_quantile_neighbours", _neighbours_like, lib=_LIBRARY)
