"""A tensor's statistics as TensorFlow and Caffe2 keep them: extremes, sums and equal bins."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, NamedTuple, Self

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays import kernels
from ogive.arrays.dtypes import FLOAT32, INT64, Array
from ogive.arrays.histogram import histogram as count_in_bins
from ogive.calibration import reading
from ogive.calibration.cells import UniformCells
from ogive.calibration.grid import Range, check_number
from ogive.calibration.methods import (
    MOST_BINS,
    TENSORFLOW_BINS,
    CalibrationOptions,
    check_bins,
    check_counts,
    check_histogram,
    parse_settings,
)
from ogive.calibration.midpoints import power_of_two_grid
from ogive.calibration.windows import bin_width

# The running bins double in width rather than outnumber a batch's by more than this.
_MOST_GROWTH = 8


class Aggregate(NamedTuple):
    """The four outputs of TensorFlow's `CustomAggregator`."""

    output: Any
    min: np.float32
    max: np.float32
    histogram: Array


def _batch_edges(low: float, high: float, bins: int) -> Array:
    """The bins that TensorFlow derives from a triple's extremes and length."""
    first, width = power_of_two_grid(low, high, bins)
    return first + np.arange(bins + 1) * width


def aggregate(tensor: Any, num_bins: int = TENSORFLOW_BINS) -> Aggregate:
    """The tensor itself, its extremes, and its int64 counts in TensorFlow's bins.

    Values are read as float32. Where `num_bins` of those bins would end below the maximum, there is
    one more, which TensorFlow's saver reads rightly. `num_bins=0` gives no counts. An empty tensor
    has the extremes inf and -inf. NaN and infinities, for which a triple has no place, are refused.

    Examples:
        >>> from ogive.calibration import aggregate
        >>> _, low, high, histogram = aggregate([0, 1, 1, 3.5], num_bins=4)
        >>> float(low), float(high), histogram.tolist()
        (0.0, 3.5, [1, 2, 0, 1])
    """
    bins = 0 if num_bins == 0 else check_bins(num_bins)
    source, spans = reading.flat_spans(reading.take_in_tensor(tensor, "tensor"))

    def blocks() -> Any:
        for _, rows in reading.flat_blocks(source, spans):
            with np.errstate(all="ignore"):
                block = rows[0].astype(FLOAT32, copy=False)
            yield block

    low = math.inf
    high = -math.inf
    for block in blocks():
        least, most, nans = kernels.extremes(block)
        if nans or math.isinf(least) or math.isinf(most):
            raise OgiveValueError(
                "tensor has NaN or an infinity, as float32; a Calibrator can count those"
            )
        low = min(low, least)
        high = max(high, most)
    counts = np.zeros(bins, INT64)
    if bins and low < high:
        while (edges := _batch_edges(low, high, bins))[-1] < high:
            bins += 1
        counts = np.sum([count_in_bins(block, edges)[0] for block in blocks()], axis=0)
    else:
        counts[:1] = source.size
    return Aggregate(tensor, np.float32(low), np.float32(high), counts)


@dataclasses.dataclass(eq=False)
class Statistics:
    """One tensor's statistics in another tool's terms. What that tool did not keep is None.

    `add` builds them up as TensorFlow's `CalibrationStatisticsSaver` does. `counts` are float64,
    between equally spaced `edges`.

    Examples:
        >>> from ogive.calibration import Statistics, aggregate
        >>> statistics = Statistics()
        >>> for batch in ([0, 1, 1, 4], [-2, 1.5]):
        ...     _, low, high, histogram = aggregate(batch, num_bins=4)
        ...     _ = statistics.add(low, high, histogram)
        >>> statistics.range("average_min_max")[:2]
        (-1.0, 2.75)
    """

    min: float | None = None
    max: float | None = None
    min_sum: float = 0.0
    max_sum: float = 0.0
    num_samples: int = 0
    counts: Array | None = None
    edges: Array | None = None

    def add(self, min: float, max: float, histogram: Any = ()) -> Self:
        """Add one batch, as an aggregator's triple, and return these statistics.

        The first batch sets the width of the bins, which doubles when they would outnumber a
        batch's eight times over. Counts are shared by overlap, and their total is kept.
        """
        low, high = (_scalar(value, name) for name, value in (("min", min), ("max", max)))
        counts = check_counts(histogram, "histogram")
        if (low, high) == (math.inf, -math.inf) and not counts.any():
            return self
        if not -1e39 < low <= high < 1e39:
            raise OgiveValueError(
                f"min and max must be finite float32 in order, not {low} and {high}"
            )
        if counts.any():
            self.counts, self.edges = self._with_batch(low, high, counts)
        self.min = low if self.min is None or low < self.min else self.min
        self.max = high if self.max is None or high > self.max else self.max
        self.min_sum += low
        self.max_sum += high
        self.num_samples += 1
        return self

    def _with_batch(self, low: float, high: float, counts: Array) -> tuple[Array, Array]:
        bins = counts.size
        if low == high:
            counts = counts.sum(keepdims=True)
            edges = np.array([low, high])
        else:
            edges = _batch_edges(low, high, bins)
        # TensorFlow's aggregator puts whatever its bins do not reach into the last.
        parts = [UniformCells.from_histogram(counts, np.append(edges[:-1], max(edges[-1], high)))]
        if self.counts is not None:
            parts.append(UniformCells.from_histogram(*check_histogram(self.counts, self.edges)))
        if self.edges is not None and self.edges[-1] > self.edges[0]:
            edges = self.edges
        low = min(p.extremes[0] for p in parts)
        high = max(p.extremes[1] for p in parts)
        if low == high:
            return np.array([sum(p.counts.sum() for p in parts)]), np.array([low, high])
        first = edges[0]
        width = bin_width(edges)
        if not width:
            first, width = power_of_two_grid(low, high, bins)
        while (high - low) / width > min(max(_MOST_GROWTH * bins, edges.size), MOST_BINS - 2):
            width *= 2
        start = min(math.floor((low - first) / width), 0)
        ends_on_a_value = any(p.lows[-1] == high for p in parts)
        reach = (high - first) / width
        stop = math.floor(reach) + 1 if ends_on_a_value else math.ceil(reach)
        edges = first + np.arange(start, stop + 1) * width
        return np.sum([p.rebinned(edges, integers=False) for p in parts], axis=0), edges

    def range(
        self,
        method: str | int | CalibrationOptions = "mse",
        *,
        bits: int = 8,
        symmetric: bool = False,
        signed: bool = False,
        **options: Any,
    ) -> Range:
        """The range that a method chooses, as `select_range` does from the histogram."""
        parsed, grid = parse_settings(method, bits, symmetric, signed, options)
        if parsed.name == "min_max" and self.min is not None and self.max is not None:
            return grid.fit(*_checked_ends(self.min, self.max))
        if parsed.name == "average_min_max":
            if self.num_samples > 0:
                means = self.min_sum / self.num_samples, self.max_sum / self.num_samples
                return grid.fit(*_checked_ends(*means))
        elif self.counts is not None:
            return parsed.from_histogram(*check_histogram(self.counts, self.edges), grid)
        raise OgiveValueError(f"these statistics lack what the method {parsed.name} needs")


def _scalar(value: Any, name: str) -> float:
    return check_number(value.item() if getattr(value, "shape", None) == () else value, name)


def _checked_ends(low: float, high: float) -> tuple[float, float]:
    if not -math.inf < low <= high < math.inf:
        raise OgiveValueError(f"the extremes must be finite and in order, not {low} and {high}")
    return low, high
