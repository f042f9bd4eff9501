"""What the quantile operators do at autograd's dispatch key.

The operators themselves have derivatives, so a graph that was traced or exported without any can
still be trained. `torch.library.register_autograd` has no forward mode and no `torch.func`.
"""

from __future__ import annotations

import torch
from torch import Tensor

from ogive.arrays.adapters import needs_derivative
from ogive.torch import eager
from ogive.torch.derivatives import ByRank, Slices, with_derivatives


def quantile(
    input: Tensor,
    q: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    if not _is_differentiated(input, q, interpolation):
        with torch._C._AutoDispatchBelowAutograd():
            found: Tensor = torch.ops.ogive.quantile.default(input, q, dim, keepdim, interpolation)
        return found
    found = torch.ops.ogive.quantile(input.detach(), q.detach(), dim, keepdim, interpolation)
    return _attach(found, input, q, dim, interpolation)


def quantile_out(
    input: Tensor, q: Tensor, dim: int | None, keepdim: bool, interpolation: str, out: Tensor
) -> None:
    if not _is_differentiated(input, q, interpolation):
        with torch._C._AutoDispatchBelowAutograd():
            torch.ops.ogive.quantile_out(input, q, dim, keepdim, interpolation, out)
        return
    found = torch.empty_like(out)
    torch.ops.ogive.quantile_out(input.detach(), q.detach(), dim, keepdim, interpolation, found)
    out.copy_(_attach(found, input, q, dim, interpolation))


def _is_differentiated(input: Tensor, q: Tensor, interpolation: str) -> bool:
    return needs_derivative(input) or (interpolation == "linear" and needs_derivative(q))


def _attach(found: Tensor, input: Tensor, q: Tensor, dim: int | None, interpolation: str) -> Tensor:
    axes = eager.reduced_axes(dim, input.ndim)
    float32_ranks = eager.ranks_in_float32(input.dtype, input.shape, axes, interpolation)
    if interpolation != "linear":
        q = q.detach()
    locate = ByRank(interpolation, float32_ranks=float32_ranks)
    return with_derivatives(found, input, q, Slices(axes), locate)
