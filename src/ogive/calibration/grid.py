"""A quantizer's codes, the parameters that a range gives them, and the error that follows."""

from __future__ import annotations

import dataclasses
import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.calibration.cells import UniformCells, mean_square

LEAST_SCALE = float(np.finfo(np.float32).tiny)
_SCALE_OF_ZEROS = 0.1


class Range(NamedTuple):
    """What a method chose, and the quantizer for it: a code `q` means `scale * (q - zero_point)`.

    The scale is finite and above zero, and zero has a code of its own. Per tensor the fields are
    three floats and an int; per channel each is an array.

    Examples:
        >>> import ogive
        >>> calibrator = ogive.calibration.Calibrator().observe("x", [-10.0, 117.5])
        >>> calibrator.ranges("min_max")["x"]
        Range(min=-10.0, max=117.5, scale=0.5, zero_point=20)
    """

    min: Any
    max: Any
    scale: Any
    zero_point: Any


@dataclasses.dataclass(frozen=True)
class Grid:
    """The codes from `lowest` to `highest`."""

    lowest: int
    highest: int
    symmetric: bool
    min_scale: float = LEAST_SCALE

    @classmethod
    def from_bits(cls, bits: Any, symmetric: bool, signed: bool, min_scale: Any = None) -> Grid:
        if isinstance(bits, bool) or not isinstance(bits, numbers.Integral):
            raise OgiveTypeError(f"bits must be an integer, not {type(bits).__name__}")
        if not 2 <= int(bits) <= 16:
            raise OgiveValueError(f"bits must be from 2 to 16, not {bits}")
        floor = LEAST_SCALE if min_scale is None else check_number(min_scale, "min_scale")
        if not 0 <= floor < math.inf:
            raise OgiveValueError(f"min_scale must be finite and not negative, not {min_scale}")
        codes = 2 ** int(bits)
        lowest = -codes // 2 if signed else 0
        return cls(lowest, lowest + codes - 1, bool(symmetric), max(floor, LEAST_SCALE))

    @property
    def steps(self) -> int:
        return self.highest - self.lowest

    @property
    def middle(self) -> int:
        """How many codes lie below zero's, if the grid is symmetric."""
        return (self.steps + 1) // 2

    def fit(self, low: float, high: float) -> Range:
        """The parameters for a range, once it is extended to hold zero."""
        below = max(-low, 0.0)
        above = max(high, 0.0)
        if self.symmetric:
            scale = max(below / self.middle, above / (self.steps - self.middle))
            zero = self.middle
        else:
            scale = (below + above) / self.steps
            scale = scale if scale < math.inf else below / self.steps + above / self.steps
            zero = min(round(below / scale), self.steps) if scale else 0
        scale = max(scale if below or above else _SCALE_OF_ZEROS, self.min_scale)
        return Range(float(low) + 0.0, float(high) + 0.0, float(scale), self.lowest + zero)

    def ends(self, chosen: Range) -> tuple[int, int]:
        """The outermost levels, in steps from zero."""
        return self.lowest - chosen.zero_point, self.highest - chosen.zero_point


def check_number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise OgiveTypeError(f"{name} must be a number, not {type(value).__name__}")
    return float(value)


def squared_errors(cells: UniformCells, scale: float, ends: tuple[int, int]) -> Array:
    """Each cell's sum of squared errors, when values go to the nearest level between `ends`."""
    with np.errstate(over="ignore"):
        first, last = (np.clip(np.rint(x / scale), *ends) for x in (cells.lows, cells.highs))
    start = cells.lows - first * scale
    stop = cells.highs - last * scale
    crossed = (last - first) * scale**3 / 12 + (stop * stop * stop - start * start * start) / 3
    mean = np.divide(
        crossed, cells.highs - cells.lows, out=mean_square(start, stop), where=last > first
    )
    errors: Array = cells.counts * np.maximum(mean, 0)
    return errors
