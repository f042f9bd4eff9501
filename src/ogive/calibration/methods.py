"""Names the methods, checks their options, and gives each the view of the data that it needs."""

from __future__ import annotations

import dataclasses
import numbers
from typing import Any, NamedTuple, Self

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import FLOAT64, Array
from ogive.arrays.edges import check_count
from ogive.arrays.intake import rounded_if_exotic, take_in, take_in_small
from ogive.calibration import kl, midpoints, mse, windows
from ogive.calibration.cells import UniformCells
from ogive.calibration.grid import Grid, Range, check_number
from ogive.calibration.masks import without_masks
from ogive.formats import tensorflow_calibration

# In the order of TensorFlow's enum, from 1.
TENSORFLOW = (
    "min_max",
    "average_min_max",
    "percentile",
    "mse_bruteforce",
    "mse_max_frequency",
    "mse_symmetric",
)
CAFFE2 = ("l1", "l2", "l2_approx", "kl", "p99")
NAMES = ("mse", *TENSORFLOW, *CAFFE2)

TENSORFLOW_BINS = 512
CAFFE2_BINS = 2048
# The searches take time that grows as the square of this, or faster.
MOST_BINS = 16_384
# Bins around values this large could overflow, and no quantizer has such a scale.
_TOO_LARGE = 1e300
_MOST_CLIPPED_BY_KL = 0.05
_MIN_PERCENTILE = 0.001
_MAX_PERCENTILE = 99.999


def _method_name(method: Any) -> str:
    if isinstance(method, numbers.Integral) and not isinstance(method, bool):
        if 0 <= int(method) <= len(TENSORFLOW):
            return TENSORFLOW[max(int(method), 1) - 1]
    elif not isinstance(method, str):
        raise OgiveTypeError(f"method must be a name or a number, not {type(method).__name__}")
    elif method in NAMES:
        return method
    raise OgiveValueError(
        f"there is no method {method!r}; choose from {', '.join(NAMES)}, or TensorFlow's numbers"
    )


def check_bins(num_bins: Any) -> int:
    if (count := check_count(num_bins, name="num_bins")) > MOST_BINS:
        raise OgiveValueError(f"num_bins is {count:,}, and the limit is {MOST_BINS:,}")
    return count


class CalibrationOptions(NamedTuple):
    """TensorFlow's `CalibrationOptions`: one of its six methods, and their options.

    It can be passed wherever a `method` is.

    Examples:
        >>> from ogive.calibration import CalibrationOptions
        >>> options = CalibrationOptions("percentile", min_percentile=1.0, max_percentile=99.0)
        >>> CalibrationOptions.from_proto(options.to_proto()) == options
        True
    """

    method: str | int = "min_max"
    num_bins: int = TENSORFLOW_BINS
    min_percentile: float = _MIN_PERCENTILE
    max_percentile: float = _MAX_PERCENTILE

    def to_proto(self) -> bytes:
        """The serialized message. It cannot tell a percentile of 0 from an unset one."""
        method = Method.parse(self, {})
        # TensorFlow would replace a zero by its default, so the next float32 stands for it.
        least = float(np.finfo(np.float32).tiny)
        return tensorflow_calibration.write_options(
            TENSORFLOW.index(method.name) + 1,
            method.bins,
            max(method.min_percentile, least),
            method.max_percentile,
        )

    @classmethod
    def from_proto(cls, data: bytes) -> Self:
        """Read and check a serialized message. Unset fields get TensorFlow's defaults."""
        number, bins, lower, upper = tensorflow_calibration.read_options(data)
        lower = (lower if not 0 < lower < 1e-30 else 0.0) if lower else _MIN_PERCENTILE
        read = cls(_method_name(number), bins or TENSORFLOW_BINS, lower, upper or _MAX_PERCENTILE)
        Method.parse(read, {})
        return read


@dataclasses.dataclass(frozen=True)
class Method:
    name: str
    num_bins: int | None = None
    min_percentile: float = _MIN_PERCENTILE
    max_percentile: float = _MAX_PERCENTILE
    threshold: float = 0.99

    @classmethod
    def parse(cls, method: Any, options: dict[str, Any]) -> Method:
        if isinstance(method, CalibrationOptions):
            options = method._asdict() | options
            if _method_name(method := options.pop("method")) not in TENSORFLOW:
                raise OgiveValueError(f"{method!r} is not one of TensorFlow's methods")
        name = _method_name(method)
        allowed = []
        if name != "mse":
            allowed.append("num_bins")
        if name == "p99":
            allowed.append("threshold")
        if name in TENSORFLOW:
            allowed += ["min_percentile", "max_percentile"]
        for option in options.keys() - allowed:
            known = ", ".join([*allowed, "min_scale"])
            raise OgiveTypeError(f"the method {name} has no option {option!r}; it takes {known}")
        checked: dict[str, Any] = {
            option: check_bins(value) if option == "num_bins" else check_number(value, option)
            for option, value in options.items()
        }
        parsed = cls(name, **checked)
        if not 0 <= parsed.min_percentile < parsed.max_percentile <= 100:
            raise OgiveValueError(
                "min_percentile must be below max_percentile, and both from 0 to 100, not "
                f"{parsed.min_percentile} and {parsed.max_percentile}"
            )
        if not 0.5 < parsed.threshold < 1:
            raise OgiveValueError(f"threshold must be between 0.5 and 1, not {parsed.threshold}")
        return parsed

    @property
    def bins(self) -> int:
        return self.num_bins or (TENSORFLOW_BINS if self.name in TENSORFLOW else CAFFE2_BINS)

    def from_cells(self, cells: UniformCells, grid: Grid, *, integers: bool) -> Range:
        """`integers` says that the counts are integers, which they then stay in other bins."""
        if self.name == "min_max":
            return grid.fit(*cells.extremes)
        cells = without_masks(cells)
        if self.name == "mse":
            return grid.fit(*mse.least_error(cells, grid))
        if _is_point(*cells.extremes) or cells.reach > _TOO_LARGE:
            return grid.fit(*cells.extremes)
        make_edges = tensorflow_edges if self.name in TENSORFLOW else caffe2_edges
        edges = make_edges(*cells.extremes, self.bins)
        if self.name != "kl":
            return self._from_equal_bins(cells.rebinned(edges, integers=integers), edges, grid)
        # A window of a few bins around a spike would win, and clip all else. Zeros, which are the
        # usual spike, lose nothing on any grid.
        kept = (cells.lows < 0) | (cells.highs > 0)
        counts = UniformCells(*(each[kept] for each in cells)).rebinned(edges, integers=integers)
        return self._from_equal_bins(counts, edges, grid, _MOST_CLIPPED_BY_KL)

    def from_histogram(self, counts: Array, edges: Array, grid: Grid) -> Range:
        if self.name == "average_min_max":
            raise OgiveValueError(
                "average_min_max needs each batch's extremes, which a histogram lacks"
            )
        if self.name in ("mse", "min_max") or self.num_bins or not is_even(edges):
            return self._from_any_bins(counts, edges, grid)
        if counts.size > MOST_BINS and self.name not in ("percentile", "p99"):
            return dataclasses.replace(self, num_bins=MOST_BINS)._from_any_bins(counts, edges, grid)
        return self._from_equal_bins(counts, edges, grid)

    def _from_any_bins(self, counts: Array, edges: Array, grid: Grid) -> Range:
        integers = bool((counts == np.rint(counts)).all())
        return self.from_cells(UniformCells.from_histogram(counts, edges), grid, integers=integers)

    def _from_equal_bins(
        self, counts: Array, edges: Array, grid: Grid, most_clipped: float | None = None
    ) -> Range:
        name = self.name
        levels = grid.steps + 1
        low = float(edges[0])
        high = float(edges[-1])
        if name == "percentile":
            lower = self.min_percentile
            upper = self.max_percentile
            return grid.fit(*midpoints.percentile(counts, edges, lower, upper))
        if name == "p99":
            return grid.fit(*windows.window_ends(edges, windows.central(counts, self.threshold)))
        if counts.size == 1 or _is_point(low, high) or max(-low, high) > _TOO_LARGE:
            return grid.fit(low, high)
        if name == "mse_bruteforce":
            return grid.fit(*midpoints.bruteforce(counts, edges, grid.steps))
        if name in TENSORFLOW:
            start = counts.size // 2 if name == "mse_symmetric" else int(counts.argmax())
            return grid.fit(*midpoints.expansion(counts, edges, grid.steps, start))
        if name == "kl":
            window = kl.least_divergence(counts, edges, levels, grid.symmetric, most_clipped)
        elif (max(high, 0) - min(low, 0)) / grid.steps < grid.min_scale:
            return grid.fit(low, high)
        elif name == "l2_approx" and not grid.symmetric:
            window = windows.approximate_l2(counts, edges, levels)
        else:
            power = 1 if name == "l1" else 2
            window = windows.least_norm(counts, edges, levels, power, grid.symmetric)
        return grid.fit(*windows.window_ends(edges, window))


def _is_point(low: float, high: float) -> bool:
    """Whether a range is too narrow, for its place, for any choice within it to matter."""
    return high - low <= max(1e-9 * max(-low, high), 1e-300)


def is_even(edges: Array) -> bool:
    """Whether the bins are equal, to within the rounding of float32 edges."""
    width = windows.bin_width(edges) / 2
    slack = min(1e-3 * width + 2e-7 * np.abs(edges[[0, -1]]).max(), width / 4)
    return width > 0 and bool((np.abs(np.diff(edges / 2) - width) <= slack).all())


def tensorflow_edges(low: float, high: float, bins: int) -> Array:
    """TensorFlow's bins up to the one that holds `high`: one more than `bins`, if need be."""
    first, width = midpoints.power_of_two_grid(low, high, bins)
    reach = high / width - first / width
    edges: Array = (
        first / width + np.arange(1 + (bins if reach == bins else int(reach) + 1))
    ) * width
    return edges


def caffe2_edges(low: float, high: float, bins: int) -> Array:
    return np.linspace(low, high, bins + 1)


def parse_settings(
    method: Any, bits: Any, symmetric: bool, signed: bool, options: dict[str, Any]
) -> tuple[Method, Grid]:
    others = {name: value for name, value in options.items() if name != "min_scale"}
    grid = Grid.from_bits(bits, symmetric, signed, options.get("min_scale"))
    return Method.parse(method, others), grid


def take_in_floats(data: Any, name: str) -> Array:
    """A row of finite numbers, as a new float64 array."""
    source = rounded_if_exotic(take_in(data, name))
    if source.size and source.dtype.kind not in "biuf":
        raise OgiveTypeError(f"{name} must hold real numbers, not {source.dtype}")
    if len(source.shape) != 1:
        raise OgiveValueError(f"{name} must have one dimension, not the shape {source.shape}")
    values = take_in_small(source, name).astype(FLOAT64)
    if not np.isfinite(values).all():
        raise OgiveValueError(f"{name} must be finite")
    return values


def check_counts(counts: Any, name: str = "counts") -> Array:
    checked = take_in_floats(counts, name)
    if (checked < 0).any() or (checked > 1e200).any():
        raise OgiveValueError(f"{name} must be from 0 to 1e200")
    return checked


def check_histogram(counts: Any, edges: Any) -> tuple[Array, Array]:
    counts = check_counts(counts)
    edges = take_in_floats(edges, "edges")
    if edges.size != counts.size + 1:
        raise OgiveValueError(
            f"{counts.size} counts need {counts.size + 1} edges, not {edges.size}"
        )
    if (edges[1:] < edges[:-1]).any():
        raise OgiveValueError("edges must be in increasing order")
    if not counts.any():
        raise OgiveValueError("the histogram is empty, so there is no range to choose")
    return counts, edges


def select_range(
    counts: Any,
    edges: Any,
    method: str | int | CalibrationOptions,
    *,
    bits: int = 8,
    symmetric: bool = False,
    signed: bool = False,
    **options: Any,
) -> Range:
    """The range that a method chooses for any histogram, whose weight is spread evenly in each bin.

    TensorFlow's and Caffe2's methods search equal bins as they are given; with other bins, or with
    `num_bins`, they rebin first. The arguments are otherwise those of `Calibrator.ranges`.

    Examples:
        >>> from ogive.calibration import select_range
        >>> chosen = select_range([1, 500, 498, 1], [0, 1, 2, 3, 4], "p99")
        >>> chosen.min, chosen.max
        (1.0, 3.0)
    """
    parsed, grid = parse_settings(method, bits, symmetric, signed, options)
    return parsed.from_histogram(*check_histogram(counts, edges), grid)
