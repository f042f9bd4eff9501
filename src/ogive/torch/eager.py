"""What the operators do with real tensors: torch's conventions, on the drivers of `arrays`."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import thread_count
from ogive.arrays import edges as edge_rules
from ogive.arrays.backend import Backend
from ogive.arrays.bucketize import bucketize_on
from ogive.arrays.choosing import finite_range
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import FLOAT32, FLOAT64, Array, DType, is_supported
from ogive.arrays.histogram import check_outputs, count_in_bins
from ogive.arrays.intake import unsupported
from ogive.arrays.quantiles.fractions import check_fractions
from ogive.arrays.quantiles.methods import SELECTING, Rule
from ogive.arrays.quantiles.quantile import answer_query, reduced_shape
from ogive.arrays.quantiles.query import Query
from ogive.arrays.sources import Source
from ogive.arrays.tiles import check_axes
from ogive.arrays.weights import check_weight_dtype

_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")
_HALVES = (torch.float16, torch.bfloat16)
MOST_THAT_TORCH_TAKES = 1 << 24


def count_dtype(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype == torch.float32 else torch.float64


def edge_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in _HALVES else count_dtype(dtype)


def bucket_dtype(out_int32: bool) -> torch.dtype:
    return torch.int32 if out_int32 else torch.int64


def quantile_dtype(dtype: torch.dtype, interpolation: str) -> torch.dtype:
    return dtype if interpolation in SELECTING and dtype not in _HALVES else edge_dtype(dtype)


def reduced_axes(dim: int | None, ndim: int) -> tuple[int, ...]:
    """torch lets a tensor with no dimensions be reduced as if it had one."""
    return tuple(range(ndim)) if dim is None else check_axes(dim, max(ndim, 1))[:ndim]


def ranks_in_float32(
    dtype: torch.dtype, shape: Sequence[int], axes: tuple[int, ...], interpolation: str
) -> bool:
    """torch finds ranks in the input's dtype, where 0.7 * 10 is 7 and 0.07 * 100 is too."""
    if interpolation == "linear" or dtype not in (torch.float32, *_HALVES):
        return False
    return math.prod([shape[axis] for axis in axes]) <= MOST_THAT_TORCH_TAKES


def histogram(
    input: Tensor,
    bins: int = 100,
    edges: Tensor | None = None,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    backend = _backend(input, weight)
    backend.line_up(None, _of_same_size)
    outputs = None if out is None else check_outputs(backend, out, bins if edges is None else edges)
    rule = _TorchBins(bins, backend.on_host(edges, "bins"), range, edge_dtype(input.dtype))
    dtype = _numpy_dtype(count_dtype(input.dtype))
    # For a density without any weight, torch gives NaN without a warning.
    quiet = np.errstate(divide="ignore", invalid="ignore") if density else contextlib.nullcontext()
    with quiet:
        hist, bin_edges = count_in_bins(backend, rule, None, density, outputs, dtype)
    return hist, bin_edges if edges is None else bin_edges.to(edges.dtype)


def histogram_out(
    input: Tensor,
    bins: int,
    edges: Tensor | None,
    range: Sequence[float] | None,
    weight: Tensor | None,
    density: bool,
    hist: Tensor,
    bin_edges: Tensor,
) -> None:
    histogram(input, bins, edges, range, weight, density, (hist, bin_edges))


def bucketize(
    input: Tensor, boundaries: Tensor, out_int32: bool = False, right: bool = False
) -> Tensor:
    dtype = bucket_dtype(out_int32)
    if input.is_cpu:
        out = torch.from_numpy(np.empty(input.shape, _numpy_dtype(dtype)))
    else:
        out = torch.empty(input.shape, dtype=dtype, device=input.device)
    bucketize_out(input, boundaries, out_int32, right, out)
    return out


def bucketize_out(
    input: Tensor, boundaries: Tensor, out_int32: bool, right: bool, out: Tensor
) -> None:
    dtype = bucket_dtype(out_int32)
    if out.dtype != dtype:
        raise OgiveValueError(f"out has dtype {out.dtype}, and needs {dtype}")
    side = "right" if right else "left"
    bucketize_on(_backend(input), boundaries, side, _numpy_dtype(dtype), out)


def quantile(
    input: Tensor,
    q: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    backend = _backend(input)
    output = None
    if out is not None:
        output = backend.output(out, "out", {"q": q})
        output.check_separate({"input": backend.values})
    if interpolation not in _INTERPOLATIONS:
        known = ", ".join(_INTERPOLATIONS)
        raise OgiveValueError(f"interpolation must be one of {known}, not {interpolation!r}")
    fractions = check_fractions(backend.on_host(q, "q"))
    if fractions.ndim > 1:
        raise OgiveValueError(f"q must be a number or 1d, not of shape {fractions.shape}")
    if not backend.size:
        raise OgiveValueError("input is empty, so it has no quantiles")
    shape = backend.values.shape
    axes = reduced_axes(dim, len(shape))
    rounded = fractions.astype(FLOAT64).reshape(-1)
    position_dtype = FLOAT64
    if ranks_in_float32(input.dtype, shape, axes, interpolation):
        position_dtype = FLOAT32
        with np.errstate(under="ignore"):
            rounded = rounded.astype(FLOAT32).astype(FLOAT64)
    dtype = _numpy_dtype(quantile_dtype(input.dtype, interpolation))
    query = Query(Rule(interpolation, rounded, dtype, position_dtype), omit=False)
    result_shape = fractions.shape + reduced_shape(shape, axes, keepdim)
    found: Tensor = answer_query(backend, query, axes, result_shape, output)
    # Tracing expects torch's own strides, which NumPy's differ from along axes of length 0 or 1.
    return found if out is not None else found.reshape(-1).view(result_shape)


def quantile_out(
    input: Tensor, q: Tensor, dim: int | None, keepdim: bool, interpolation: str, out: Tensor
) -> None:
    quantile(input, q, dim, keepdim, interpolation, out)


def torch_threads() -> int:
    """Data loaders' workers limit torch to one thread, and should get no more from ogive."""
    return min(thread_count(None), torch.get_num_threads())


@functools.cache
def _numpy_dtype(dtype: torch.dtype) -> DType:
    return np.dtype(str(dtype).removeprefix("torch."))


def _backend(input: Tensor, weight: Tensor | None = None) -> Backend[Any]:
    backend = backend_for(input, "input", weight, torch_threads(), weights_name="weight")
    if not is_supported(backend.values.dtype):
        raise unsupported(backend.values, "input")
    return backend


def _of_same_size(values: Source, weights: Source) -> Source:
    if not is_supported(weights.dtype):
        raise unsupported(weights, "weight")
    check_weight_dtype(weights)
    if weights.size != values.size:
        raise OgiveValueError(
            f"weight has {weights.size:,} elements, and input has {values.size:,}"
        )
    return weights


class _TorchBins:
    """The edges of `torch.histogram`, as a `BinRule`. Equal ones have this `dtype`."""

    def __init__(
        self, bins: int, given: object, bounds: Sequence[float] | None, dtype: torch.dtype
    ) -> None:
        self._dtype = dtype
        self._given: Array | None = None
        self.count: int | None = None
        if given is None:
            self.count = edge_rules.check_count(bins)
            self._ends = None if bounds is None else edge_rules.check_range(bounds)
            return
        self._given = edge_rules.check_edges(given)
        if self._given.size < 2:
            raise OgiveValueError(f"bins must have at least two edges, not {self._given.size}")

    def edges(self, backend: Backend[Any]) -> Array:
        if self._given is not None:
            return self._given
        assert self.count is not None
        dtype = self._dtype
        low, high = self._ends or finite_range(backend, False, "input", advice="") or (0, 1)
        start, stop = (low - 0.5, high + 0.5) if low == high else (float(low), float(high))
        most = torch.finfo(dtype).max
        if max(-start, stop) > most:
            raise OgiveValueError(f"range ({low}, {high}) is more than the data's {dtype} holds")
        # Halving is exact, and keeps the step finite.
        scale = 2 if stop / 2 - start / 2 > most / 2 else 1
        steps = self.count + 1
        spaced = torch.linspace(start / scale, stop / scale, steps, dtype=dtype, device="cpu")
        edges = edge_rules.covering(spaced.numpy() * scale, low, high)
        if not (edges[:-1] < edges[1:]).all():
            raise edge_rules.collapsed(start, stop, self.count, edges.dtype)
        return edges
