"""Distributions drawn by matplotlib."""

from __future__ import annotations

from typing import Any

import numpy as np

from ogive._support.errors import MissingExtraError
from ogive._support.extras import how_to_install
from ogive.arrays.dtypes import Array
from ogive.report.charts import of_distribution

# How wide the bin of zero is drawn on a logarithmic axis.
_ZERO_DECADES = 0.05


def plot(distribution: Any, ax: Any, cumulative: bool, style: dict[str, Any]) -> Any:
    if ax is None:
        try:
            from matplotlib import pyplot
        except ModuleNotFoundError as error:
            raise MissingExtraError(
                f"plotting needs matplotlib: {how_to_install('plot')}", name=error.name
            ) from error
        ax = pyplot.gca()
    if (chart := of_distribution(distribution)) is None:
        return ax
    edges = chart.edges
    (fractions,) = chart.series
    labels = []
    if edges.dtype.kind == "m":
        edges = edges / np.timedelta64(1, "s")
        labels.append("seconds")
    if chart.outside:
        labels.append(f"not shown: {chart.outside}")
    if chart.logarithmic and distribution.min == distribution.max == 0:
        edges = np.zeros_like(edges)
    elif chart.logarithmic:
        _make_logarithmic(ax, edges)
    if cumulative:
        ax.plot(edges, np.cumsum(fractions)[:-1], **style)
    else:
        # One value makes a bin of no width, which its outline still shows.
        is_filled = bool(edges[-1] > edges[0])
        weights = fractions[1:-1] * distribution.total_weight
        ax.stairs(weights, edges, **{"fill": is_filled} | style)
    ax.set_ylabel("cumulative share" if cumulative else "count")
    if labels:
        ax.set_xlabel("; ".join(labels))
    return ax


def _make_logarithmic(ax: Any, edges: Array) -> None:
    sizes = np.abs(edges[edges != 0])
    if (edges > 0).all():
        ax.set_xscale("log")
    elif sizes.size:
        ax.set_xscale("symlog", linthresh=sizes.min(), linscale=_ZERO_DECADES)
        # matplotlib's own ticks would crowd round zero.
        low, high = np.log10([sizes.min(), sizes.max()])
        powers = np.arange(np.floor(high), low + (high - low) / 4, -np.ceil((high - low + 1) / 4))
        ticks = np.concatenate([-(10**powers), [0], 10**powers])
        ax.set_xticks(ticks[(edges[0] <= ticks) & (ticks <= edges[-1])])
