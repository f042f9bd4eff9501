"""`ogive.histogram` and `ogive.histogram_bin_edges`."""

from __future__ import annotations

from typing import Any, Literal

from ogive._support.errors import OgiveTypeError, warn_caller
from ogive.arrays import edges as edge_rules
from ogive.arrays import exotic, small
from ogive.arrays.backend import Backend, Sums
from ogive.arrays.choosing import BinRule, NumpyBins
from ogive.arrays.density import as_density
from ogive.arrays.dispatch import backend_for
from ogive.arrays.dtypes import FLOAT64, Array, DType, is_supported
from ogive.arrays.intake import check_nan_policy, is_exotic, of_same_shape, unsupported
from ogive.arrays.outputs import Output
from ogive.arrays.tiles import check_axes, spread_over
from ogive.arrays.weights import check_weight_dtype, sum_dtype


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
    """Count the values of `a` in bins, and return `(counts, edges)` as `np.histogram` does.

    A value is in bin `i` exactly when `edges[i] <= x < edges[i + 1]`; the last bin is closed.
    The result is the same with any number of threads and on any instruction set.

    Args:
        a: An array, list, tensor, or Arrow, pandas or polars column. A tensor gives tensors, on
            its own device.
        bins: A number of equal bins, ascending edges, or the name of one of NumPy's estimators:
            "auto", "doane", "fd", "rice", "scott", "sqrt", "stone" or "sturges".
        range: The outer edges of equal bins; by default, the extremes of `a`.
        density: Divide each bin by its width and by the total that fell in any bin.
        weights: One for each value. Integers give exact int64 (or uint64) sums, or OverflowError.
            Floats are summed in float64 and rounded once to their dtype, float32 at least.
        axis: The axis or axes to count along, for a histogram of each slice that is left. The bins
            become the last axis, and all slices share one set of edges. `weights` may then have
            the shape of those axes.
        nan_policy: "omit" finds the range from the finite values. Without it, a NaN, missing or
            infinite value is an error if the range has to be found. NaN is never in a bin.
        out: A pair `(hist, edges)` of arrays or tensors, to overwrite and return. If the call
            raises, neither has changed.
        threads: By default OGIVE_NUM_THREADS, or else every core that the process may use.

    Examples:
        >>> import ogive
        >>> ogive.histogram([1, 2, 2, 5], bins=2)
        (array([3, 1]), array([1., 3., 5.]))
    """
    is_plain = weights is None and axis is None and nan_policy is None and out is None
    if is_plain and (density is False or density is None):
        found = small.histogram(a, bins, range, threads)
        if found is not None:
            return found
    backend = backend_for(a, "a", weights, threads)
    return histogram_on(backend, bins, range, density, axis, nan_policy, out)


def histogram_bin_edges(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    weights: Any = None,
    *,
    nan_policy: Literal["omit"] | None = None,
    threads: int | None = None,
) -> Any:
    """The edges that `histogram` returns for the same arguments, without the counts.

    Examples:
        >>> import ogive
        >>> ogive.histogram_bin_edges([1, 2, 2, 5], bins=4)
        array([1., 2., 3., 4., 5.])
    """
    backend = backend_for(a, "a", weights, threads)
    rule = _checked_rule(backend, bins, range, nan_policy)
    backend.line_up(None, of_same_shape)
    return backend.deliver(rule.edges(backend))


def histogram_on(
    backend: Backend[Any],
    bins: Any,
    bounds: Any,
    density: bool | None,
    axis: int | tuple[int, ...] | None,
    nan_policy: str | None,
    out: object,
) -> tuple[Any, Any]:
    """`histogram`, of a backend's values and weights."""
    rule = _checked_rule(backend, bins, bounds, nan_policy)
    outputs = None if out is None else check_outputs(backend, out, bins)
    if axis is None:
        axes = None
        backend.line_up(None, of_same_shape)
    else:
        axes = check_axes(axis, len(backend.values.shape))
        backend.line_up(axes, lambda values, weights: spread_over(weights, values.shape, axes))
    weights = backend.weights
    dtype = None
    if weights is not None and weights.dtype.kind == "f" and not density:
        dtype = weights.dtype
    return count_in_bins(backend, rule, axes, density, outputs, dtype)


def count_in_bins(
    backend: Backend[Any],
    rule: BinRule,
    axes: tuple[int, ...] | None,
    density: bool | None,
    outputs: tuple[Output, Output] | None,
    dtype: DType | None,
) -> tuple[Any, Any]:
    """The sums and the edges of values that are lined up: in `outputs`, or else in any `dtype`.

    Whatever can be refused is refused before the next pass.
    """
    slices: list[int] = []
    if axes is not None:
        slices = [length for axis, length in enumerate(backend.values.shape) if axis not in axes]
        if rule.count is not None:
            edge_rules.check_total([*slices, rule.count])
    if outputs is not None:
        if rule.count is not None:
            outputs[0].check_shape((*slices, rule.count))
            outputs[1].check_shape((rule.count + 1,))
        outputs[0].check_kind(FLOAT64 if density else sum_dtype(backend.weights))
    edges = rule.edges(backend)
    if slices:
        edge_rules.check_total([*slices, edges.size - 1])
    if outputs is None:
        # A tensor may be unable to hold the edges, so they go first.
        delivered_edges = backend.deliver(edges)
        sums = _sums(backend, rule, edges, axes, density)
        return backend.deliver(sums, None, dtype), delivered_edges
    sums_output, edges_output = outputs
    sums_output.check_shape((*slices, max(edges.size - 1, 0)))
    # Rounded edges would not define the bins. Once they fit, both buffers are written or neither.
    fitted_edges = edges_output.fitted(edges, exactly=True)
    sums = _sums(backend, rule, edges, axes, density)
    return backend.deliver(sums, sums_output), backend.deliver(fitted_edges, edges_output)


def check_outputs(backend: Backend[Any], out: object, bins: object) -> tuple[Output, Output]:
    """The buffers for the sums and for the edges."""
    if not isinstance(out, tuple | list) or len(out) != 2:
        raise OgiveTypeError(f"out must be a pair (hist, edges), not {type(out).__name__}")
    # Given edges are copied first, so the buffer that held them may take them back.
    sums = backend.output(out[0], "out[0]", {} if edge_rules.is_count(bins) else {"bins": bins})
    edges = backend.output(out[1], "out[1]", {})
    inputs = {"the values": backend.values, "the weights": backend.weights}
    edges.check_separate(inputs)
    sums.check_separate({**inputs, "out[1]": edges.source()})
    return sums, edges


def _checked_rule(backend: Backend[Any], bins: Any, bounds: Any, nan_policy: object) -> BinRule:
    omit = check_nan_policy(nan_policy)
    values = backend.values
    weights = backend.weights
    bins = backend.on_host(bins, "bins")
    bounds = backend.on_host(bounds, "range")
    if values.dtype.kind == "b":
        warn_caller("Converting input from bool to uint8 for compatibility.")
    has_kernels = is_supported(values.dtype)
    if not has_kernels and not is_exotic(values):
        raise unsupported(values, "a")
    if weights is not None and not is_exotic(weights):
        check_weight_dtype(weights)
    if has_kernels:
        return NumpyBins(bins, bounds, values.dtype, weights is not None, omit)
    return exotic.ExoticBins(bins, bounds, weights is not None, omit)


def _sums(
    backend: Backend[Sums],
    rule: BinRule,
    edges: Array,
    axes: tuple[int, ...] | None,
    density: bool | None,
) -> Sums | Array:
    if isinstance(rule, exotic.ExoticBins):
        found = exotic.sum_by_slice(
            backend.values, backend.weights, edges, axes, rule.are_equal, rule.bounds
        )
        return as_density(found, [edges]) if density else found
    sums = backend.sum_by_bin(edges, axes)
    return backend.density(sums, edges) if density else sums
