"""The range that a method gives each tensor, and what that would do to it."""

from __future__ import annotations

from typing import NamedTuple

from ogive._support.errors import OgiveValueError
from ogive.calibration.calibrator import Calibrator, label
from ogive.calibration.diagnosis import Diagnosis, diagnose
from ogive.calibration.grid import Grid, Range
from ogive.calibration.methods import Method
from ogive.onnx.layers import Layer


class Ranges(NamedTuple):
    method: str
    diagnoses: dict[str, Diagnosis]
    chosen: dict[str, Range]


def ranges_by(
    method: Method, calibrator: Calibrator, names: list[str], layers: list[Layer], grid: Grid
) -> Ranges:
    """A diagnosis for each of `names` that was observed, and the ranges that the layers need."""
    diagnoses = {}
    found = {}
    observed_names = set(calibrator.names)
    for name, observed in calibrator._snapshots(n for n in names if n in observed_names):
        diagnoses[name], found[name] = diagnose(name, observed, method, grid)
    chosen = {}
    for layer in layers:
        for name in layer.tensors:
            if not found[name]:
                raise OgiveValueError(
                    f"{label(name)} has no finite value, and {layer.name} needs one"
                )
            chosen[name] = found[name][0]
    return Ranges(method.name, diagnoses, chosen)
