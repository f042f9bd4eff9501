"""What the operators do with real tensors: torch's conventions, on the engine of `arrays`."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ogive._support.errors import OgiveValueError
from ogive._support.parallel import thread_count
from ogive.arrays import edges as edge_rules
from ogive.arrays.bucketize import bucketize as bucketize_array
from ogive.arrays.counting import finite_range, sum_by_bin
from ogive.arrays.density import as_density
from ogive.arrays.dtypes import FLOAT32, FLOAT64, Array, DType
from ogive.arrays.intake import pair_up, take_in_numbers
from ogive.arrays.outputs import HistogramOutput, Output
from ogive.arrays.quantiles.methods import SELECTING, Rule
from ogive.arrays.quantiles.quantile import check_shares, reduced_shape
from ogive.arrays.quantiles.slices import find_quantiles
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
) -> tuple[Tensor, Tensor]:
    values, masses = take_in_pair(input, weight)
    limits = choose_edges(values, input.dtype, bins, edges, range, torch_threads())
    counts = sum_bins(values, masses, limits, density, torch_threads())
    with np.errstate(over="warn", under="ignore"):
        hist = torch.from_numpy(counts.astype(_numpy_dtype(count_dtype(input.dtype))))
    return hist, torch.from_numpy(limits).to(
        edge_dtype(input.dtype) if edges is None else edges.dtype
    )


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
    values, masses = take_in_pair(input, weight)
    output = HistogramOutput.checked(
        (hist, bin_edges), values, masses, bins if edges is None else edges
    )
    limits = choose_edges(values, input.dtype, bins, edges, range, torch_threads())
    output.check_edges(limits, [])
    output.write(sum_bins(values, masses, limits, density, torch_threads()), limits)


def bucketize(
    input: Tensor, boundaries: Tensor, out_int32: bool = False, right: bool = False
) -> Tensor:
    out = torch.from_numpy(np.empty(input.shape, _numpy_dtype(bucket_dtype(out_int32))))
    bucketize_out(input, boundaries, out_int32, right, out)
    return out


def bucketize_out(
    input: Tensor, boundaries: Tensor, out_int32: bool, right: bool, out: Tensor
) -> None:
    check_bucket_dtype(out, out_int32)
    values = take_in_numbers(input, "input")
    bucketize_array(
        values, boundaries, side="right" if right else "left", out=out, threads=torch_threads()
    )


def check_bucket_dtype(out: Tensor, out_int32: bool) -> None:
    if out.dtype != bucket_dtype(out_int32):
        raise OgiveValueError(f"out has dtype {out.dtype}, and needs {bucket_dtype(out_int32)}")


def quantile(
    input: Tensor,
    q: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    values = take_in_numbers(input, "input")
    result = quantiles_of(values, input.dtype, q, dim, keepdim, interpolation, torch_threads())
    return torch.from_numpy(result.reshape(-1)).view(result.shape)


def quantiles_of(
    values: Source,
    stored: torch.dtype,
    q: Tensor | Array,
    dim: int | None,
    keepdim: bool,
    interpolation: str,
    threads: int | None,
) -> Array:
    if interpolation not in _INTERPOLATIONS:
        known = ", ".join(_INTERPOLATIONS)
        raise OgiveValueError(f"interpolation must be one of {known}, not {interpolation!r}")
    shares = check_shares(q)
    if shares.ndim > 1:
        raise OgiveValueError(f"q must be a number or 1d, not of shape {shares.shape}")
    if not values.size:
        raise OgiveValueError("input is empty, so it has no quantiles")
    axes = reduced_axes(dim, len(values.shape))
    as_torch = ranks_in_float32(stored, values.shape, axes, interpolation)
    position_dtype = FLOAT32 if as_torch else FLOAT64
    rounded = shares.astype(FLOAT64).reshape(-1)
    if as_torch:
        with np.errstate(under="ignore"):
            rounded = rounded.astype(FLOAT32).astype(FLOAT64)
    dtype = _numpy_dtype(quantile_dtype(stored, interpolation))
    rule = Rule(interpolation, rounded, dtype, position_dtype)
    result, _ = find_quantiles(values, None, axes, rule, False, threads)
    return result.reshape(shares.shape + reduced_shape(values.shape, axes, keepdim))


def quantile_out(
    input: Tensor, q: Tensor, dim: int | None, keepdim: bool, interpolation: str, out: Tensor
) -> None:
    inputs = {"input": take_in_numbers(input, "input"), "q": take_in_numbers(q, "q")}
    output = Output.checked(out, "out", inputs)
    output.write(output.fitted(quantile(input, q, dim, keepdim, interpolation).numpy()))


def torch_threads() -> int:
    """Data loaders' workers limit torch to one thread, and should get no more from ogive."""
    return min(thread_count(None), torch.get_num_threads())


@functools.cache
def _numpy_dtype(dtype: torch.dtype) -> DType:
    return np.dtype(str(dtype).removeprefix("torch."))


def take_in_pair(
    input: Tensor | Source, weight: Tensor | Source | None
) -> tuple[Source, Source | None]:
    values = take_in_numbers(input, "input")
    if weight is None:
        return pair_up(values, None)
    masses = take_in_numbers(weight, "weight")
    check_weight_dtype(masses)
    if masses.size != values.size:
        raise OgiveValueError(f"weight has {masses.size:,} elements, and input has {values.size:,}")
    # Different shapes pair in their logical order, which is the order that sources are read in.
    return pair_up(values, masses) if masses.shape == values.shape else (values, masses)


def sum_bins(
    values: Source, masses: Source | None, edges: Array, density: bool, threads: int | None
) -> Array:
    counts = sum_by_bin(values, masses, edges, threads)
    with np.errstate(divide="ignore", invalid="ignore"):  # torch gives NaN without a warning
        return as_density(counts, [edges]) if density else counts


def choose_edges(
    values: Source,
    dtype: torch.dtype,
    bins: int,
    given: Tensor | Array | None,
    bounds: Sequence[float] | None,
    threads: int | None,
) -> Array:
    if given is not None:
        edges = edge_rules.check_edges(given)
        if edges.size < 2:
            raise OgiveValueError(f"bins must have at least two edges, not {edges.size}")
        return edges
    count = edge_rules.check_count(bins)
    if bounds is not None:
        low, high = edge_rules.check_range(bounds)
    else:
        low, high = finite_range(values, False, threads, "input", advice="") or (0, 1)
    start, stop = (low - 0.5, high + 0.5) if low == high else (float(low), float(high))
    dtype = edge_dtype(dtype)
    if max(-start, stop) > (most := torch.finfo(dtype).max):
        raise OgiveValueError(f"range ({low}, {high}) is more than the data's {dtype} holds")
    # Halving is exact, and keeps the step finite.
    scale = 2 if stop / 2 - start / 2 > most / 2 else 1
    spaced = torch.linspace(start / scale, stop / scale, count + 1, dtype=dtype, device="cpu")
    edges = edge_rules.covering(spaced.numpy() * scale, low, high)
    if not (edges[:-1] < edges[1:]).all():
        raise edge_rules.collapsed(start, stop, count, edges.dtype)
    return edges
