"""onnxruntime's calibration cache: the JSON that its `save_tensors_data` writes."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ogive._support.errors import OgiveValueError

_LIMIT = float(np.finfo(np.float32).max)


def write_ranges(ranges: dict[str, tuple[float, float]]) -> str:
    def scalar(value: float) -> dict[str, Any]:
        return {"data": float(np.float32(value)), "dtype": "float32", "CLS": "numpy.array"}

    data = {}
    for name, (low, high) in ranges.items():
        if not -np.inf < low <= high < np.inf:
            raise OgiveValueError(f"the tensor {name!r} has the range {low} to {high}")
        # A quantizer's outer level can lie just beyond float32, though no value does.
        if max(-low, high) > 2 * _LIMIT:
            raise OgiveValueError(f"the tensor {name!r} has values that float32 cannot hold")
        lowest, highest = (scalar(min(max(end, -_LIMIT), _LIMIT)) for end in (low, high))
        data[name] = {"lowest": lowest, "highest": highest, "CLS": "TensorData"}
    method = {"CLS": "CalibrationMethod", "value": "CalibrationMethod.MinMax"}
    return json.dumps(
        {"CLS": "TensorsData", "data": data, "calibration_method": method, "smooth_quant": False}
    )
