"""One pass for each row's extremes, and for the number of values that are not ordinary."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ogive.arrays.dtypes import INT64, Array
from ogive.gpu.encoding import bits_of, bytes_of, encoding_of
from ogive.gpu.kernels import extremes, tuning
from ogive.gpu.kernels.launching import launch
from ogive.gpu.launch_plan import Launch, LaunchPlan
from ogive.gpu.transfers import download, upload


class Survey(NamedTuple):
    """An entry for each row. The extremes are keys, and mean nothing where none is `inside`."""

    low: Array
    high: Array
    inside: Array
    below: Array
    above: Array
    nans: Array


def survey(
    values: Tensor,
    window: tuple[int, int],
    kept: Collection[int] = (),
    weights: Tensor | None = None,
) -> Survey:
    """Look at the values, which are not empty, against a window of keys. It waits for the device.

    With `weights`, there is one row, and a number of weight zero is passed over.
    """
    encoding, rows = encoding_of(values.dtype), math.prod(values.shape[axis] for axis in kept)
    blank = np.zeros(extremes.FIELDS.value, INT64)
    blank[:2] = window[::-1]
    found = upload(blank, values.device).repeat(rows, 1)
    plan, bits = LaunchPlan(values, weights, kept), bits_of(values)
    has_planes = plan.has_planes(0)
    for planned in plan.by_planes() if has_planes else plan.by_memory():
        common = bits, *planned.sizes, *planned.values, *planned.rows, encoding.kind, *window
        common += *encoding.numbers, found
        if has_planes:
            parts, weighing = (
                planned.parts(values, tuning.GLOBAL),
                weight_arguments(weights, planned),
            )
            launch(
                extremes.survey_planes,
                tuning.GLOBAL,
                planned.planes * parts,
                *common,
                parts,
                *weighing,
            )
        else:
            launch(extremes.survey_scattered, tuning.GLOBAL, planned.programs(values), *common)
    low, high, below, above, nans, weightless = download(found).T
    inside = values.numel() // rows - below - above - nans - weightless
    return Survey(low, high, inside, below, above, nans)


def weight_arguments(weights: Tensor | None, planned: Launch) -> tuple[Tensor | int | None, ...]:
    if weights is None:
        return None, *planned.other, 0, 0
    encoding = encoding_of(weights.dtype)
    return bytes_of(weights), *planned.other, encoding.width, encoding.kind


def outer_values(values: Tensor) -> Array:
    """The least and greatest value as lanes, or one NaN if there is any."""
    encoding = encoding_of(values.dtype)
    found = survey(values, encoding.numbers)
    if found.nans[0]:
        return np.array([np.nan], np.float64 if values.dtype == torch.float64 else np.float32)
    return encoding.lanes(np.concatenate([found.low, found.high]))
