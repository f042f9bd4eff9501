"""INT8 quantization of ONNX models, chosen by measuring, with what was left in float and why."""

from ogive._support.errors import MissingExtraError

try:
    import onnx  # noqa: F401
    import onnxruntime  # noqa: F401
except ModuleNotFoundError as error:
    raise MissingExtraError(
        "ogive.onnx needs onnx and onnxruntime: pip install 'ogive[onnx]'", name=error.name
    ) from error

from ogive.onnx.pipeline import quantize
from ogive.onnx.result import Candidate, Quantization

__all__ = ["Candidate", "Quantization", "quantize"]
