"""Decides which layers stay in float: first from the statistics, and then by measuring."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.calibration.diagnosis import Diagnosis, decibels
from ogive.calibration.grid import Grid
from ogive.onnx.channels import Channels
from ogive.onnx.layers import Layer

# Below this, noise is over 0.5% of a tensor's power. See docs/onnx.md for how it was chosen.
MIN_SNR = 23.0
_MOST_TRIALS = 24

Part = TypeVar("Part")


def _snr(diagnosis: Diagnosis) -> float:
    return min(diagnosis.snr, diagnosis.bulk_snr)


def objection(
    layer: Layer, diagnoses: Mapping[str, Diagnosis], weight_snr: float, min_snr: float | None
) -> str | None:
    """Why the statistics say that this layer would ruin the model, if they do."""
    if math.isnan(weight_snr):
        return "its weights are not all finite"
    if min_snr is None:
        return None
    for name in layer.tensors:
        tensor = diagnoses[name]
        role = "input" if name in layer.inputs else "output"
        if tensor.mask_count or tensor.infinity_count:
            return f"its {role} holds {'masks' if tensor.mask_count else 'infinities'}"
        if _snr(tensor) < min_snr:
            cause = ", for its outliers" if "outliers" in tensor.flags else ""
            return f"its {role} would keep only {_snr(tensor):.1f} dB{cause}"
    return f"its weights would keep only {weight_snr:.1f} dB" if weight_snr < min_snr else None


def range_objection(channels: Channels, factors: Array | None, grid: Grid) -> str | None:
    """Why one fixed range from extreme to extreme would ruin this input, if it would."""
    divisors = 1 if factors is None else factors.astype(np.float64)
    power = np.mean((channels.variances + channels.means**2) / divisors**2)
    ratio = decibels(float(power), grid.fit(*channels.extremes(factors)).scale ** 2 / 12)
    return f"its input would keep only {ratio:.1f} dB" if power and ratio < MIN_SNR else None


def all_in_float(left_out: Mapping[str, str]) -> OgiveValueError:
    reasons = "; ".join(f"{name}: {reason}" for name, reason in list(left_out.items())[-3:])
    more = f"; and {len(left_out) - 3:,} more" if len(left_out) > 3 else ""
    return OgiveValueError(
        f"every node would stay in float, so no model was written. {reasons}{more}"
    )


def noise(layer: Layer, diagnoses: Mapping[str, Diagnosis], weight_snr: float) -> float:
    """The predicted noise of all that the layer rounds, each as a fraction of its own power."""
    tensors = [diagnoses[name] for name in layer.tensors]
    if any(each.mask_count or each.infinity_count for each in tensors):
        return math.inf
    return sum(math.pow(10, -max(ratio, -100) / 10) for ratio in [*map(_snr, tensors), weight_snr])


def fewest_left_out(noisiest_first: list[Part], suffices: Callable[[list[Part]], bool]) -> None:
    """Try `suffices` on ever better choices of layers to quantize, given that all are too many.

    Bisection finds how many of the noisiest must go. The last of those is surely needed, but the
    prediction may have misjudged the others, so the search repeats among them while it gains.
    """
    suspects = noisiest_first
    cleared = list[Part]()
    trials = 0
    has_answer = False
    too_few = 0
    while suspects and trials < _MOST_TRIALS:
        enough = len(suspects)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            trials += 1
            if suffices(suspects[middle:] + cleared):
                enough = middle
                has_answer = True
            else:
                too_few = middle
        if not enough or (has_answer and enough == len(suspects)):
            return
        cleared = suspects[enough:] + cleared
        suspects = suspects[: enough - 1]
        too_few = -1
