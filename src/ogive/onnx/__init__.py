"""INT8 quantization of ONNX models, chosen by measuring, with what was left in float and why."""

from ogive._support.errors import MissingExtraError
from ogive._support.extras import how_to_install

try:
    import onnx  # noqa: F401
    import onnxruntime  # noqa: F401
except ModuleNotFoundError as error:
    raise MissingExtraError(
        f"ogive.onnx needs onnx and onnxruntime: {how_to_install('onnx')}", name=error.name
    ) from error

from ogive.onnx.pipeline import quantize
from ogive.onnx.result import Candidate, Quantization

__all__ = ["Candidate", "Quantization", "quantize"]
