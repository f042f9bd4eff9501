"""Moves the range of a MatMul's loudest input channels into its weights.

Dividing a channel and multiplying its row of weights by one factor leaves the product as it was.
The idea is SmoothQuant's (Xiao and others, 2023). Here no channel is amplified, since one that
was quiet during calibration need not stay so, and each input gets a strength of its own.
"""

from __future__ import annotations

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.onnx.channels import Channels

_STRENGTHS = (0.25, 0.5, 0.75)
# The factors cost a pass over the tensor, so they must cut the predicted noise by this much.
_LEAST_GAIN = 1.25
_ACTIVATION_STEPS = 255


def smoothing_factors(channels: Channels, weights: Array, largest: int) -> Array | None:
    """What to divide each channel by, if that helps. `weights` has a row for each channel."""
    reaches = channels.reaches
    if not reaches.any():
        return None
    excess = np.maximum(reaches / np.median(reaches[reaches > 0]), 1)
    magnitudes = np.abs(weights)
    row_powers = np.einsum("ij,ij->i", weights, weights, dtype=np.float64)

    def noise(factors: Array) -> float:
        """Twelve times the squared error of one row of the product, from rounding both sides."""
        low, high = channels.extremes(factors)
        step = (high - low) / _ACTIVATION_STEPS
        weight_steps = (magnitudes * factors[:, None]).max(axis=0).astype(np.float64) / largest
        from_inputs = step**2 * np.sum(row_powers * np.square(factors, dtype=np.float64))
        # Bias correction takes out what the means would add.
        from_weights = np.sum(weight_steps**2) * np.sum(channels.variances / factors / factors)
        return float(from_inputs + from_weights)

    choices = [(excess**strength).astype(np.float32) for strength in _STRENGTHS]
    noises = [noise(factors) for factors in choices]
    if min(noises) * _LEAST_GAIN < noise(np.ones_like(choices[0])):
        best: Array = choices[int(np.argmin(noises))]
        return best
    return None
