"""The derivatives of quantiles, which are those of a blend of two elements of each slice."""

from __future__ import annotations

import dataclasses
import math
from typing import Protocol

import torch
from torch import Tensor

from ogive.arrays.adapters import has_tangent
from ogive.torch.order_statistics import Neighbours


class Locator(Protocol):
    def __call__(self, rows: Tensor, q: Tensor, /) -> Neighbours: ...


@dataclasses.dataclass(frozen=True)
class ByRank:
    """Finds the neighbours through an operator, which the compiler need not look into."""

    method: str
    omit: bool = False
    float32_ranks: bool = False

    def __call__(self, rows: Tensor, q: Tensor) -> Neighbours:
        operator = torch.ops.ogive._quantile_neighbours
        return Neighbours(*operator(rows, q, self.method, self.omit, self.float32_ranks))


@dataclasses.dataclass(frozen=True)
class Slices:
    """The slices along `axes` as the rows of a matrix, and back."""

    axes: tuple[int, ...]

    def _order(self, ndim: int) -> list[int]:
        return sorted(range(ndim), key=lambda axis: axis in self.axes)

    def as_rows(self, tensor: Tensor) -> Tensor:
        length = math.prod([tensor.shape[axis] for axis in self.axes])
        return tensor.permute(self._order(tensor.ndim)).reshape(-1, length)

    def from_rows(self, rows: Tensor, shape: torch.Size) -> Tensor:
        order = self._order(len(shape))
        permuted = rows.reshape([shape[axis] for axis in order])
        return permuted.permute([order.index(axis) for axis in range(len(shape))])


def with_derivatives(
    quantiles: Tensor, input: Tensor, q: Tensor, slices: Slices, locate: Locator
) -> Tensor:
    """A copy of `quantiles` that autograd knows to depend on `input` and `q`."""
    if not input.numel() or not quantiles.is_floating_point():
        return quantiles
    # `torch.func` cannot transform a `Function` that is applied from inside an operator.
    if has_tangent(input) or has_tangent(q) or torch._C._are_functorch_transforms_active():
        return _blended(quantiles, *_rows_and_neighbours(input, q, slices, locate))
    # The backward pass reads both, and callers may change them first, as in `x.clamp_(max=found)`.
    input = input.clone()
    q = q.clone()
    deferred: Tensor = _Deferred.apply(quantiles, input, q, slices, locate)  # type: ignore[no-untyped-call]
    return deferred


def _rows_and_neighbours(
    input: Tensor, q: Tensor, slices: Slices, locate: Locator
) -> tuple[Tensor, Neighbours]:
    """The rows in float32 or float64, and their neighbours, whose fractions depend on `q`."""
    fits_float32 = input.is_floating_point() and input.dtype != torch.float64
    rows = slices.as_rows(input).to(torch.float32 if fits_float32 else torch.float64)
    q = q.reshape(-1)
    found = locate(rows.detach(), q.detach())
    if not q.is_floating_point():
        return rows, found
    change = (q - q.detach()).to(rows)  # zero, with a derivative of one
    moved = torch.where(found.slope == 0, 0, found.slope * change)
    return rows, found._replace(fraction=found.fraction + moved)


def _blended(quantiles: Tensor, rows: Tensor, found: Neighbours) -> Tensor:
    """The quantiles' exact values, with the derivatives of a blend in torch's own operations."""
    lower = rows.gather(1, found.lower)
    upper = rows.gather(1, found.upper)
    blend = (1 - found.fraction) * lower + found.fraction * upper
    blend = torch.where(found.lower == found.upper, lower, blend)
    blend = blend.T.reshape(quantiles.shape).to(quantiles.dtype)
    return torch.where(blend.isfinite(), quantiles - (blend.detach() - blend), blend)


class _Context(Protocol):
    slices: Slices
    locate: Locator
    saved_tensors: tuple[Tensor, Tensor]
    needs_input_grad: tuple[bool, ...]

    def save_for_backward(self, *tensors: Tensor) -> None: ...


class _Deferred(torch.autograd.Function):
    """Leaves the search for the neighbours to the backward pass, which is itself differentiable."""

    @staticmethod
    def forward(
        ctx: _Context, quantiles: Tensor, input: Tensor, q: Tensor, slices: Slices, locate: Locator
    ) -> Tensor:
        ctx.slices = slices
        ctx.locate = locate
        ctx.save_for_backward(input, q)
        return quantiles.clone()

    @staticmethod
    def backward(ctx: _Context, gradient: Tensor) -> tuple[Tensor | None, ...]:
        input, q = ctx.saved_tensors
        rows, found = _rows_and_neighbours(input, q, ctx.slices, ctx.locate)
        gradient = gradient.reshape(q.numel(), rows.shape[0]).T.to(rows.dtype)
        input_gradient = None
        q_gradient = None
        if ctx.needs_input_grad[1]:
            indices = torch.cat([found.lower, found.upper], dim=1)
            parts = torch.cat([gradient * (1 - found.fraction), gradient * found.fraction], dim=1)
            scattered = rows.new_zeros(()).expand_as(rows).scatter_add(1, indices, parts)
            input_gradient = ctx.slices.from_rows(scattered, input.shape)
        if ctx.needs_input_grad[2]:
            # Where `q` moves nothing, not even a NaN or an infinity may reach its gradient.
            is_flat = found.slope == 0
            gap = rows.gather(1, found.upper) - rows.gather(1, found.lower)
            terms = gradient.masked_fill(is_flat, 0) * gap.masked_fill(is_flat, 0) * found.slope
            q_gradient = terms.sum(dim=0).reshape(q.shape).to(q.device)
        return None, input_gradient, q_gradient, None, None
