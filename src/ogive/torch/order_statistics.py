"""Finds which elements of each row its quantiles were made from, for their derivatives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.dtypes import FLOAT32, FLOAT64, Array
from ogive.arrays.quantiles.methods import Rule
from ogive.arrays.quantiles.quantile import quantile
from ogive.torch.eager import MOST_THAT_TORCH_TAKES, torch_threads

# A scan for each rank takes less time than one sort, for so few ranks in rows so long.
_MOST_RANKS_SCANNED = 16
_LEAST_LENGTH_SCANNED = 64


class Neighbours(NamedTuple):
    """A quantile is `(1 - fraction) * row[lower] + fraction * row[upper]`.

    Each field has a row for each row of values, and a column for each quantile. `slope` is the
    derivative of `fraction` with respect to `q`, and is zero where `lower` is `upper`.
    """

    lower: Tensor
    upper: Tensor
    fraction: Tensor
    slope: Tensor


def neighbours(
    rows: Tensor, q: Tensor, method: str, omit: bool, float32_ranks: bool
) -> tuple[Tensor, ...]:
    """The fields of `Neighbours`. As in torch, a NaN comes from the last rank of its row."""
    length = rows.shape[1]
    position_dtype = FLOAT32 if float32_ranks else FLOAT64
    with np.errstate(under="ignore"):
        rounded = q.cpu().double().numpy().astype(position_dtype).astype(FLOAT64)
    rule = Rule(method, rounded, FLOAT64, position_dtype)
    counts = _count_numbers(rows)
    lower, upper, fraction = _ranks(rule, np.maximum(counts, 1))
    is_nan = counts == 0 if omit else counts < length
    lower = np.where(is_nan, length - 1, lower)
    upper = np.where(is_nan, length - 1, upper)
    slope = np.where(lower == upper, 0, rule.slope(counts))

    indices = _indices_of_ranks(rows, np.concatenate([lower, upper], axis=1), counts)
    fields = (
        indices[:, : rounded.size],
        indices[:, rounded.size :],
        torch.from_numpy(fraction).to(rows.dtype),
        torch.from_numpy(slope).to(rows.dtype),
    )
    return tuple(rows.new_empty(each.shape, dtype=each.dtype).copy_(each) for each in fields)


def _count_numbers(rows: Tensor) -> Array:
    """How many values of each row are not NaN, as a column."""
    if not rows.amax().isnan():
        return np.full((len(rows), 1), rows.shape[1])
    return (~rows.isnan()).sum(dim=1, keepdim=True).cpu().numpy()


def _ranks(rule: Rule, counts: Array) -> tuple[Array, Array, Array]:
    """The lower and upper rank of each quantile, and the fraction of the way between them."""
    ranks, blend = rule.ranks(counts)
    ranks = np.minimum(ranks, counts - 1)
    if blend is None:
        return ranks, ranks, np.zeros(ranks.shape)
    lower, upper = np.split(ranks, 2, axis=1)
    fraction = np.where(lower == upper, 0.0, blend)
    return lower, np.where(fraction == 0, lower, upper), fraction


def _indices_of_ranks(rows: Tensor, ranks: Array, counts: Array) -> Tensor:
    length = rows.shape[1]
    is_worth_scanning = (
        0 < ranks.shape[1] <= _MOST_RANKS_SCANNED and length >= _LEAST_LENGTH_SCANNED
    )
    if is_worth_scanning and (counts == length).all():
        indices = _scan_for_ranks(rows, ranks[0])
        if indices is not None:
            return indices
    return rows.argsort(dim=1).gather(1, torch.from_numpy(ranks).to(rows.device))


def _scan_for_ranks(rows: Tensor, ranks: Array) -> Tensor | None:
    """The indices of these ranks in rows without NaN, or None if it takes a sort to tell.

    Which of several equal values gets torch's gradient is up to its sort, which is not stable. In
    rows too long for `torch.quantile`, equal values are ranked in the order of their indices.
    """
    length = rows.shape[1]
    # Half a rank more keeps the product with the length from being rounded below the rank.
    q = np.minimum((ranks + 0.5) / (length - 1), 1)
    values = quantile(rows, q, axis=1, method="lower", threads=torch_threads())
    columns = []
    for rank, value in zip(ranks.tolist(), values[:, :, None], strict=True):
        row_numbers, indices = (rows == value).nonzero(as_tuple=True)
        if len(indices) > len(rows):
            if length <= MOST_THAT_TORCH_TAKES:
                return None
            every_row = torch.arange(len(rows), device=rows.device)
            first_matches = torch.searchsorted(row_numbers.contiguous(), every_row)
            indices = indices[first_matches + rank - torch.count_nonzero(rows < value, dim=1)]
        columns.append(indices)
    return torch.stack(columns, dim=1)


def weighted_neighbours(
    rows: Tensor, has_weight: Tensor, lower_values: Tensor, quantiles: Tensor
) -> Neighbours:
    """A weighted quantile is its lower value, or is midway from that to the next with any weight.

    They are looked up by value, since weights that are summed again could round to another rank.
    """
    values, order = rows.masked_fill(rows.isnan() | ~has_weight, torch.inf).sort(dim=1, stable=True)
    lower_values = lower_values.to(rows.dtype).contiguous()
    lower = torch.searchsorted(values, lower_values)
    following = torch.searchsorted(values, lower_values, right=True)
    upper = torch.where(quantiles > lower_values, following, lower)
    last = rows.shape[1] - 1
    return Neighbours(
        order.gather(1, lower.clamp(max=last)),
        order.gather(1, upper.clamp(max=last)),
        torch.full_like(lower_values, 0.5),
        torch.zeros_like(lower_values),
    )
