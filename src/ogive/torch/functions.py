"""The public functions. Dynamo traces these, so they only arrange the operators' arguments."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ogive._support.errors import OgiveTypeError
from ogive.torch import operators  # noqa: F401 - registers torch.ops.ogive


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
    out: tuple[Tensor, Tensor] | None = None,
) -> torch.return_types.histogram:
    """`torch.histogram`, with its edges, and counts that are exact until they are rounded once.

    float32 and float64 input give counts of that dtype. Half-precision and integer input give
    float64, with float32 and float64 edges. With `out`, the counts have its dtype, which may be
    int64. Unsorted edges, and equal bins that are too narrow for the dtype, are refused.

    Examples:
        >>> import torch, ogive
        >>> ogive.torch.histogram(torch.tensor([1.0, 2.0, 1.0]), bins=2, range=(0, 4)).hist
        tensor([2., 1.])
    """
    _require_tensor(input, "input")
    if weight is not None:
        _require_tensor(weight, "weight")
    if isinstance(bins, Tensor):
        if range is not None:
            raise OgiveTypeError("range goes with a number of bins, not with a tensor of edges")
        count, edges = 0, bins
    elif isinstance(bins, int) or hasattr(bins, "__index__"):
        count, edges = bins if isinstance(bins, int) else operator.index(bins), None
    else:
        raise OgiveTypeError(f"bins must be an integer or a tensor, not {type(bins).__name__}")
    ends = None if range is None else [float(end) for end in range]
    arguments = input, count, edges, ends, weight, bool(density)
    if out is None:
        return torch.return_types.histogram(torch.ops.ogive.histogram(*arguments))
    if not isinstance(out, tuple | list) or len(out) != 2:
        raise OgiveTypeError(f"out must be a pair (hist, bin_edges), not {type(out).__name__}")
    hist, bin_edges = _require_tensor(out[0], "out[0]"), _require_tensor(out[1], "out[1]")
    torch.ops.ogive.histogram_out(*arguments, hist, bin_edges)
    return torch.return_types.histogram((hist, bin_edges))


def bucketize(
    input: Tensor | float,
    boundaries: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """`torch.bucketize`: by default, the number of boundaries below each value.

    That is the other side from `ogive.bucketize`. Tensors of different dtypes compare exactly, and
    unsorted or NaN boundaries are refused.

    Examples:
        >>> import torch, ogive
        >>> ogive.torch.bucketize(torch.tensor([1.0, 2.0, 7.0]), torch.tensor([1, 5]))
        tensor([0, 1, 2])
    """
    _require_tensor(boundaries, "boundaries")
    if not isinstance(input, Tensor):
        # A Python float has no precision of its own in torch.
        dtype = boundaries.dtype if boundaries.is_floating_point() else torch.float64
        input = torch.as_tensor(
            input, dtype=dtype if isinstance(input, float) else None, device=boundaries.device
        )
    arguments = input, boundaries, bool(out_int32), bool(right)
    if out is None:
        buckets: Tensor = torch.ops.ogive.bucketize(*arguments)
        return buckets
    torch.ops.ogive.bucketize_out(*arguments, _require_tensor(out, "out"))
    return out


def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    """`torch.quantile`, exact and with its derivatives, for any size and any real dtype.

    float32 and float64 input keep their dtype. Half precision gives float32. Integers keep their
    dtype with "lower", "higher" and "nearest", and otherwise give float64.

    Examples:
        >>> import torch, ogive
        >>> ogive.torch.quantile(torch.tensor([1.0, 2.0, 4.0]), 0.75)
        tensor(3.)
    """
    _require_tensor(input, "input")
    # A number is read on the host, and some devices have no float64.
    device = "cpu" if isinstance(q, int | float) and not input.is_meta else input.device
    if not isinstance(q, Tensor):
        q = torch.as_tensor(q, dtype=torch.float64, device=device)
    arguments = input, q, dim, bool(keepdim), interpolation
    if out is None:
        quantiles: Tensor = torch.ops.ogive.quantile(*arguments)
        return quantiles
    torch.ops.ogive.quantile_out(*arguments, _require_tensor(out, "out"))
    return out


def _require_tensor(given: Any, name: str) -> Tensor:
    if not isinstance(given, Tensor):
        raise OgiveTypeError(f"{name} must be a tensor, not {type(given).__name__}")
    return given
