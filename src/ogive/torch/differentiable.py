"""`ogive.quantile` of a tensor, when autograd is following it or `q`."""

from __future__ import annotations

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.intake import take_in_small
from ogive.arrays.quantiles import quantile as quantiles
from ogive.arrays.quantiles.fractions import check_fractions
from ogive.arrays.sources import ArraySource
from ogive.arrays.tiles import check_axes
from ogive.torch.derivatives import ByRank, Locator, Slices, with_derivatives
from ogive.torch.order_statistics import Neighbours, weighted_neighbours


def quantile(
    a: Tensor,
    q: object,
    axis: int | tuple[int, ...] | None,
    out: object,
    method: str,
    keepdims: bool,
    weights: object,
    nan_policy: Literal["omit"] | None,
    threads: int | None,
) -> object:
    def compute(method: str, out: object = None) -> Tensor:
        found: Tensor = quantiles.quantile(
            a.detach(),
            q.detach() if isinstance(q, Tensor) else q,
            axis,
            out,
            method=method,
            keepdims=keepdims,
            weights=weights,
            nan_policy=nan_policy,
            threads=threads,
        )
        return found

    if out is not None and not isinstance(out, Tensor):
        return compute(method, out)
    found = compute(method, None if out is None else torch.empty_like(out))
    slices = Slices(tuple(range(a.ndim)) if axis is None else check_axes(axis, a.ndim))
    locate: Locator = ByRank(str(method), omit=nan_policy == "omit")
    if weights is not None:
        lower_values = found if method == "inverted_cdf" else compute("inverted_cdf")
        locate = _by_value(_has_weight(weights, a, axis, slices), lower_values, found, slices)
    attached = with_derivatives(found, a, _as_tensor(q), slices, locate)
    return attached if out is None else out.copy_(attached)


def _as_tensor(q: object) -> Tensor:
    if isinstance(q, Tensor):
        return q
    return torch.from_numpy(check_fractions(q).astype(np.float64))


def _has_weight(weights: object, a: Tensor, axis: object, slices: Slices) -> Tensor:
    """Whether each value's weight is above zero, in the shape of `a`."""
    on_host = weights.cpu() if isinstance(weights, Tensor) else weights
    shaped_like_a = ArraySource(np.broadcast_to(0.0, a.shape))
    spread = quantiles.take_in_weights(on_host, shaped_like_a, axis, slices.axes)
    return torch.from_numpy(np.asarray(take_in_small(spread, "weights") > 0)).to(a.device)


def _by_value(has_weight: Tensor, lower_values: Tensor, found: Tensor, slices: Slices) -> Locator:
    def locate(rows: Tensor, q: Tensor) -> Neighbours:
        shape = (len(q), len(rows))
        return weighted_neighbours(
            rows, slices.as_rows(has_weight), lower_values.reshape(shape).T, found.reshape(shape).T
        )

    return locate
