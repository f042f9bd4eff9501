"""TensorFlow's calibration messages, to and from plain values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive._support.errors import OgiveValueError
from ogive.formats.protos import Package

# A map is written as repeated entries and an enum as an int32, so these stand for them.
_PACKAGE = Package(
    "tensorflow.calibrator",
    {
        "MinMaxStatistics": {"global_min": "float", "global_max": "float"},
        "AverageMinMaxStatistics": {"min_sum": "float", "max_sum": "float", "num_samples": "int32"},
        "HistogramStatistics": {
            "bin_width": "float",
            "lower_bound": "float",
            "hist_freq": "repeated float",
        },
        "CalibrationStatistics": {
            "min_max_statistics": "MinMaxStatistics",
            "average_min_max_statistics": "AverageMinMaxStatistics",
            "histogram_statistics": "HistogramStatistics",
        },
        "StatisticsEntry": {"key": "string", "value": "CalibrationStatistics"},
        "CalibrationStatisticsMap": {"statistics": "repeated StatisticsEntry"},
        "CalibrationParameters": {
            "num_bins": "int32",
            "min_percentile": "float",
            "max_percentile": "float",
        },
        "CalibrationOptions": {
            "calibration_method": "int32",
            "calibration_parameters": "CalibrationParameters",
            # Where to find and keep the data, which has no bearing on the ranges.
            "representative_datasets": "repeated bytes",
            "calibration_data_dir": "string",
            "force_regenerate_calibration_data": "bool",
        },
    },
)
_LIMIT = float(np.finfo(np.float32).max)


class Record(NamedTuple):
    """The fields of a `CalibrationStatistics`' three messages, each in order, or None."""

    extremes: tuple[float, float] | None
    sums: tuple[float, float, int] | None
    histogram: tuple[float, float, NDArray[np.float64]] | None


def read_statistics(data: bytes) -> dict[str, Record]:
    records = {}
    for entry in _PACKAGE.parse("CalibrationStatisticsMap", data).statistics:
        parts: list[Any] = [None] * len(Record._fields)
        for field, message in entry.value.ListFields():
            values = [getattr(message, each.name) for each in message.DESCRIPTOR.fields]
            parts[field.number - 1] = tuple(
                value if isinstance(value, int | float) else np.array(value) for value in values
            )
        records[entry.key] = Record(*parts)
    return records


def write_statistics(records: dict[str, Record]) -> bytes:
    written = _PACKAGE.make("CalibrationStatisticsMap")
    for name, record in records.items():
        value = written.statistics.add(key=name).value
        for field, part in zip(value.DESCRIPTOR.fields, record, strict=True):
            if part is None:
                continue
            # The sums of masks overflow float32, and only `average_min_max` would miss them.
            if not all((np.abs(each) <= _LIMIT).all() for each in part):
                if part is record.sums:
                    continue
                raise OgiveValueError(f"the tensor {name!r} has values that float32 cannot hold")
            names = (each.name for each in field.message_type.fields)
            filled = _PACKAGE.make(field.message_type.name, **dict(zip(names, part, strict=True)))
            getattr(value, field.name).CopyFrom(filled)
    return bytes(written.SerializeToString())


def read_options(data: bytes) -> tuple[int, int, float, float]:
    """The method's number, the bins and the two percentiles, with 0 for what is unset."""
    options = _PACKAGE.parse("CalibrationOptions", data)
    given = options.calibration_parameters
    # The shortest decimal that gives each float32 is the one that was meant.
    lower, upper = (float(str(np.float32(x))) for x in (given.min_percentile, given.max_percentile))
    return options.calibration_method, given.num_bins, lower, upper


def write_options(method: int, bins: int, lower: float, upper: float) -> bytes:
    parameters = {"num_bins": bins, "min_percentile": lower, "max_percentile": upper}
    return _PACKAGE.write(
        "CalibrationOptions", calibration_method=method, calibration_parameters=parameters
    )
