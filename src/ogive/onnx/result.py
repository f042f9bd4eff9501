"""What `quantize` reports."""

from __future__ import annotations

import dataclasses
from typing import Any

from ogive.calibration.calibrator import Calibrator
from ogive.calibration.diagnosis import Diagnosis, strict


@dataclasses.dataclass(frozen=True, repr=False)
class Quantization:
    """The report on a model that `quantize` wrote. It is not constructed directly.

    `cosine` and `snr` (in decibels) compare all the values of an output with the float model's, on
    the held-out batches, and are the worst of `outputs`. `work_share` is the fraction of the
    multiplications in MatMul, Gemm and Conv nodes that are quantized, and `weight_share` that of
    their weights. What could not be measured is None. `left_out` gives the reason for each such
    node that stays in float. `tensors` is the diagnosis, worst first.
    """

    method: str
    cosine: float | None
    snr: float | None
    outputs: dict[str, dict[str, float]]
    work_share: float | None
    weight_share: float | None
    quantized: list[str]
    left_out: dict[str, str]
    tensors: list[Diagnosis]
    quantized_tensors: list[str]
    calibration_batches: int
    held_out_batches: int
    float_bytes: int
    quantized_bytes: int
    notes: list[str]
    statistics: Calibrator

    def to_dict(self) -> dict[str, Any]:
        """Every field but `statistics`, as strict JSON values: what is not finite is None."""
        fields = {name: strict(value) for name, value in vars(self).items() if name != "statistics"}
        fields["tensors"] = [each.to_dict() for each in self.tensors]
        fields["outputs"] = {
            name: {figure: strict(value) for figure, value in score.items()}
            for name, score in self.outputs.items()
        }
        return fields

    def __repr__(self) -> str:
        nodes = len(self.quantized) + len(self.left_out)
        cosine = "not measured" if self.cosine is None else f"{self.cosine:.5f}"
        return f"<Quantization of {len(self.quantized)} of {nodes} nodes, cosine {cosine}>"
