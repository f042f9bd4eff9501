"""Quantization ranges: observe tensors once, then try every method and see what each would do."""

from ogive.calibration.calibrator import Calibrator
from ogive.calibration.diagnosis import Diagnosis
from ogive.calibration.exchange import (
    read_caffe2_histograms,
    read_tensorflow_statistics,
    write_caffe2_histograms,
    write_onnxruntime_ranges,
    write_tensorflow_statistics,
)
from ogive.calibration.grid import Range
from ogive.calibration.methods import CalibrationOptions, select_range
from ogive.calibration.statistics import Statistics, aggregate

__all__ = [
    "CalibrationOptions",
    "Calibrator",
    "Diagnosis",
    "Range",
    "Statistics",
    "aggregate",
    "read_caffe2_histograms",
    "read_tensorflow_statistics",
    "select_range",
    "write_caffe2_histograms",
    "write_onnxruntime_ranges",
    "write_tensorflow_statistics",
]
