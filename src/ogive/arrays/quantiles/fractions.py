"""The argument `q`, which the array functions and the distributions all take."""

from __future__ import annotations

import math
from typing import Any

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import kernels
from ogive.arrays.dtypes import Array, to_lanes
from ogive.arrays.intake import rounded_if_exotic, take_in, take_in_small


def check_fractions(q: Any) -> Array:
    """`q` in its own shape and dtype, once it is known to lie from 0 to 1."""
    fractions = take_in_small(rounded_if_exotic(take_in(q, "q")), "q")
    if fractions.dtype.kind not in "biuf":
        raise OgiveTypeError(f"q must hold real numbers, not dtype {fractions.dtype}")
    low, high, nans = kernels.extremes(to_lanes(fractions))
    if nans or low < 0 or high > 1:
        found = math.nan if nans else low if low < 0 else high
        raise OgiveValueError(f"q must be between 0 and 1, not {found}")
    return fractions
