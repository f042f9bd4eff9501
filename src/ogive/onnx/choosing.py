"""Decides which layers stay in float: first from the statistics, and then by measuring."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from ogive.calibration.diagnosis import Diagnosis
from ogive.onnx.layers import Layer

# Below this, noise is over 0.5% of a tensor's power. See docs/onnx.md for how it was chosen.
MIN_SNR = 23.0
_MOST_TRIALS = 24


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


def noise(layer: Layer, diagnoses: Mapping[str, Diagnosis], weight_snr: float) -> float:
    """The predicted noise of all that the layer rounds, each as a fraction of its own power."""
    tensors = [diagnoses[name] for name in layer.tensors]
    if any(each.mask_count or each.infinity_count for each in tensors):
        return math.inf
    return sum(math.pow(10, -max(ratio, -100) / 10) for ratio in [*map(_snr, tensors), weight_snr])


def fewest_left_out(noisiest_first: list[Layer], suffices: Callable[[list[Layer]], bool]) -> None:
    """Try `suffices` on ever better choices of layers to quantize, given that all are too many.

    Bisection finds how many of the noisiest must go. The last of those is surely needed, but the
    prediction may have misjudged the others, so the search repeats among them while it gains.
    """
    suspects = noisiest_first
    cleared = list[Layer]()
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
