"""What `quantize` reports."""

from __future__ import annotations

import dataclasses
from typing import Any

from ogive.calibration.calibrator import Calibrator
from ogive.calibration.diagnosis import Diagnosis, strict


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One of the models that `quantize` built, with the worst figures of its outputs.

    `seconds` is the time of the first held-out batch. It is reported, and never decides.

    Examples:
        >>> import numpy as np, onnx, ogive
        >>> model = onnx.parser.parse_model(
        ...     '<ir_version: 8, opset_import: ["": 17]>'
        ...     "net (float[N, 16] x) => (float[N, 16] y) { [dense] y = MatMul(x, w) }"
        ... )
        >>> weights, *batches = np.random.default_rng(0).normal(size=(5, 16, 16)).astype("float32")
        >>> model.graph.initializer.extend([onnx.numpy_helper.from_array(weights, "w")])
        >>> first = ogive.onnx.quantize(model, batches, "model.int8.onnx").candidates[0]
        >>> first.recipe, first.fidelity > 0.99
        ('static mse', True)
    """

    recipe: str
    fidelity: float | None
    cosine: float | None
    bytes: int
    seconds: float | None


@dataclasses.dataclass(frozen=True, repr=False)
class Quantization:
    """The report on a model that `quantize` wrote. It is not constructed directly.

    `recipe` names the one of `candidates` that was written. `fidelity`, `cosine` and `snr` (in
    decibels) compare an output with the float model's, on the held-out batches, and are the worst
    of `outputs`. `work_share` is the fraction of the multiplications in MatMul, Gemm, Conv and
    ConvTranspose nodes that are quantized, and `weight_share` that of their weights. What could not
    be measured is None. `left_out` gives the reason for each such node that stays in float.
    `tensors` is the diagnosis under `method`, worst first.

    Examples:
        >>> import numpy as np, onnx, ogive
        >>> model = onnx.parser.parse_model(
        ...     '<ir_version: 8, opset_import: ["": 17]>'
        ...     "net (float[N, 16] x) => (float[N, 16] y) { [dense] y = MatMul(x, w) }"
        ... )
        >>> weights, *batches = np.random.default_rng(0).normal(size=(5, 16, 16)).astype("float32")
        >>> model.graph.initializer.extend([onnx.numpy_helper.from_array(weights, "w")])
        >>> result = ogive.onnx.quantize(model, batches, "model.int8.onnx", method="min_max")
        >>> result.recipe, result.work_share, result.left_out, result.held_out_batches
        ('static min_max', 1.0, {}, 1)
    """

    method: str
    cosine: float | None
    snr: float | None
    outputs: dict[str, dict[str, Any]]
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
    # Older pickles lack these, and read the defaults from the class.
    recipe: str = "static"
    fidelity: float | None = None
    seconds: float | None = None
    float_seconds: float | None = None
    candidates: tuple[Candidate, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Every field but `statistics`, as strict JSON values: what is not finite is None."""
        names = [each.name for each in dataclasses.fields(self) if each.name != "statistics"]
        fields = {name: strict(getattr(self, name)) for name in names}
        fields["candidates"] = [dataclasses.asdict(each) for each in self.candidates]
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
