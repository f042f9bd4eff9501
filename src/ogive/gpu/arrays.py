"""The adapter: wraps a call's tensors, lets the CPU's code check and steer, and returns tensors."""

from __future__ import annotations

from typing import Any

from ogive._support.parallel import check_threads
from ogive.arrays import bucketize as bucketizing
from ogive.arrays import histogram as histograms
from ogive.arrays.quantiles import quantile as quantiles
from ogive.gpu.intake import Call


def histogram(
    a: Any,
    bins: Any,
    range: Any,
    density: bool | None,
    weights: Any,
    *,
    out: Any,
    threads: int | None,
    **options: Any,
) -> tuple[Any, Any]:
    check_threads(threads)
    call, buffers = Call(a, "a"), out
    if isinstance(out, tuple | list) and len(out) == 2:
        buffers = call.output(out[0], "out[0]", bins=bins), call.output(out[1], "out[1]")
    arguments = call.small(bins, "bins"), call.small(range, "range"), density, call.weights(weights)
    counts, edges = histograms.histogram(
        call.values, *arguments, out=buffers, threads=call.ready(threads), **options
    )
    given = out or (None, None)
    return call.result(counts, given[0]), call.result(edges, given[1])


def histogram_bin_edges(
    a: Any, bins: Any, range: Any, weights: Any, *, threads: int | None, **options: Any
) -> Any:
    check_threads(threads)
    call = Call(a, "a")
    arguments = call.small(bins, "bins"), call.small(range, "range"), call.weights(weights)
    return call.result(
        histograms.histogram_bin_edges(
            call.values, *arguments, threads=call.ready(threads), **options
        )
    )


def bucketize(x: Any, boundaries: Any, *, out: Any, threads: int | None, **options: Any) -> Any:
    check_threads(threads)
    call = Call(x, "x")
    buffer = None if out is None else call.output(out, "out", boundaries=boundaries)
    limits = call.small(boundaries, "boundaries")
    found = bucketizing.bucketize(
        call.values, limits, out=buffer, threads=call.ready(threads), **options
    )
    return call.result(found, out)


def quantile(
    a: Any,
    q: Any,
    axis: Any,
    out: Any,
    *arguments: Any,
    weights: Any,
    threads: int | None,
    **options: Any,
) -> Any:
    check_threads(threads)
    call = Call(a, "a")
    buffer = None if out is None else call.output(out, "out")
    shares, options["weights"] = call.small(q, "q"), call.weights(weights)
    found = quantiles.quantile(
        call.values, shares, axis, buffer, *arguments, threads=call.ready(threads), **options
    )
    return call.result(found, out)
