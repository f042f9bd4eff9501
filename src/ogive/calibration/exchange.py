"""Statistics and ranges in the files of TensorFlow, Caffe2 and onnxruntime."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive.arrays.dtypes import Array
from ogive.calibration.calibrator import Calibrator, label
from ogive.calibration.cells import UniformCells
from ogive.calibration.grid import Range
from ogive.calibration.masks import without_masks
from ogive.calibration.methods import (
    CAFFE2_BINS,
    TENSORFLOW_BINS,
    caffe2_edges,
    check_bins,
    check_histogram,
    is_even,
    tensorflow_edges,
)
from ogive.calibration.statistics import Statistics
from ogive.calibration.windows import bin_width
from ogive.formats import caffe2, onnxruntime, tensorflow_calibration
from ogive.formats.files import replace_file

Path: TypeAlias = str | os.PathLike[str]
Collected: TypeAlias = Calibrator | Mapping[str, Statistics]


def _as_statistics(
    collected: Collected, make_edges: Callable[[float, float, int], Array], num_bins: int
) -> Iterator[tuple[str, Statistics]]:
    bins = check_bins(num_bins)
    if not isinstance(collected, Calibrator):
        if not isinstance(collected, Mapping) or not all(
            isinstance(name, str) and isinstance(each, Statistics)
            for name, each in collected.items()
        ):
            raise OgiveTypeError("statistics must be a Calibrator, or a dict of Statistics by name")
        yield from collected.items()
        return
    for name, observed in collected._snapshots():
        if observed.axis is not None:
            raise OgiveValueError(
                f"{label(name)} was observed per channel, which this format lacks"
            )
        if not observed.batches[0]:
            raise OgiveValueError(f"{label(name)} has no finite value")
        cells = without_masks(observed.cells(0))
        if cells.reach > float(np.finfo(np.float32).max):
            raise OgiveValueError(f"{label(name)} has values that float32 cannot hold")
        low, high = cells.extremes
        edges = make_edges(low, high, bins) if low < high else np.array([low, high])
        low, high = observed.extremes[0].tolist()
        min_sum, max_sum = observed.sums[0].tolist()
        counts = cells.rebinned(edges, integers=True)
        yield name, Statistics(low, high, min_sum, max_sum, int(observed.batches[0]), counts, edges)


def _equal_bins(statistics: Statistics) -> tuple[Array, Array]:
    counts, edges = check_histogram(statistics.counts, statistics.edges)
    if edges[-1] > edges[0] and not is_even(edges):
        raise OgiveValueError("the bins must be equal")
    return counts, edges


def write_tensorflow_statistics(
    statistics: Collected, path: Path, *, num_bins: int = TENSORFLOW_BINS
) -> None:
    """Write a `CalibrationStatisticsMap`, whole or not at all, with what every method needs.

    A calibrator's counts go into `num_bins` of TensorFlow's bins, without the masks. Statistics
    that have seen no data are left out, as TensorFlow leaves them.

    Examples:
        >>> import ogive
        >>> calibrator = ogive.calibration.Calibrator().observe("relu", [0.0, 1.0, 1.5, 4.0])
        >>> ogive.calibration.write_tensorflow_statistics(calibrator, "statistics.pb")
        >>> list(ogive.calibration.read_tensorflow_statistics("statistics.pb"))
        ['relu']
    """
    records = {}
    for name, each in _as_statistics(statistics, tensorflow_edges, num_bins):
        extremes = None if each.min is None or each.max is None else (each.min, each.max)
        sums = (each.min_sum, each.max_sum, each.num_samples) if each.num_samples else None
        histogram = None
        if each.counts is not None:
            with prefixed(label(name)):
                counts, edges = _equal_bins(each)
            histogram = bin_width(edges), float(edges[0]), np.trim_zeros(counts, "b")
        if extremes or sums or histogram:
            records[name] = tensorflow_calibration.Record(extremes, sums, histogram)
    replace_file(os.fsdecode(path), tensorflow_calibration.write_statistics(records))


def read_tensorflow_statistics(path: Path) -> dict[str, Statistics]:
    """Read a binary `CalibrationStatisticsMap`, whatever the file's extension.

    Examples:
        >>> import ogive
        >>> calibrator = ogive.calibration.Calibrator().observe("relu", [0.0, 1.0, 1.5, 4.0])
        >>> ogive.calibration.write_tensorflow_statistics(calibrator, "statistics.pb")
        >>> read = ogive.calibration.read_tensorflow_statistics("statistics.pb")
        >>> read["relu"].range("min_max")[:2]
        (0.0, 4.0)
    """
    read = {}
    with open(os.fspath(path), "rb") as file, prefixed(os.fsdecode(path)):
        for name, record in tensorflow_calibration.read_statistics(file.read()).items():
            each = read[name] = Statistics(*record.extremes or (None, None))
            each.min_sum, each.max_sum, each.num_samples = record.sums or (0.0, 0.0, 0)
            if record.histogram and record.histogram[2].any():
                width, first, counts = record.histogram
                with prefixed(label(name)), np.errstate(invalid="ignore"):
                    edges = first + np.arange(counts.size + 1) * width
                    each.counts, each.edges = check_histogram(counts, edges)
        if not read:
            raise OgiveValueError("the file holds no statistics")
    return read


def write_caffe2_histograms(
    statistics: Collected, path: Path, *, num_bins: int = CAFFE2_BINS
) -> None:
    """Write Caffe2's histogram dump, whole or not at all, with bounds that are not rounded.

    A calibrator's counts go into `num_bins` bins between the extremes, without the masks. Each
    tensor is the one output of an operator of its own. A name cannot hold white space.

    Examples:
        >>> import ogive
        >>> calibrator = ogive.calibration.Calibrator().observe("relu", [0.0, 1.0, 1.5, 4.0])
        >>> ogive.calibration.write_caffe2_histograms(calibrator, "histograms.txt", num_bins=2)
        >>> ogive.calibration.read_caffe2_histograms("histograms.txt")["relu"].counts.tolist()
        [3.0, 1.0]
    """
    records = {}
    for name, each in _as_statistics(statistics, caffe2_edges, num_bins):
        with prefixed(label(name)):
            if each.counts is None:
                raise OgiveValueError("there is no histogram")
            counts, edges = _equal_bins(each)
        rounded = UniformCells.from_histogram(counts, edges).rebinned(edges, integers=True)
        records[name] = caffe2.Record(float(edges[0]), float(edges[-1]), rounded)
    replace_file(os.fsdecode(path), caffe2.write_dump(records).encode())


def read_caffe2_histograms(path: Path, *, delimiter: str | None = None) -> dict[str, Statistics]:
    """Read Caffe2's dump of histograms, or of extremes alone, in its older or newer form.

    Fields are split at white space, or at `delimiter`. If a name is on several lines, as when an
    operator works in place, the later ones get `#2`, `#3`... after it.

    Examples:
        >>> import ogive
        >>> calibrator = ogive.calibration.Calibrator().observe("relu", [0.0, 1.0, 1.5, 4.0])
        >>> ogive.calibration.write_caffe2_histograms(calibrator, "histograms.txt")
        >>> read = ogive.calibration.read_caffe2_histograms("histograms.txt")
        >>> read["relu"].range("min_max")[:2]
        (0.0, 4.0)
    """
    read = {}
    with open(os.fspath(path), "rb") as file, prefixed(os.fsdecode(path)):
        for name, (low, high, counts) in caffe2.read_dump(file.read(), delimiter).items():
            each = read[name] = Statistics(low, high) if low <= high else Statistics()
            if counts is not None and counts.any():
                each.counts = counts
                each.edges = caffe2_edges(low, high, counts.size)
    return read


def write_onnxruntime_ranges(ranges: Mapping[str, Range], path: Path) -> None:
    """Write the file that onnxruntime's `quantize_static` takes as `calibration_cache_path`.

    The file is labelled MinMax, the default `calibrate_method`, whatever chose the ranges. It must
    have every tensor that onnxruntime will quantize, and none observed per channel.

    Examples:
        >>> import pathlib, ogive
        >>> calibrator = ogive.calibration.Calibrator().observe("relu", [0.0, 1.0, 1.5, 4.0])
        >>> ogive.calibration.write_onnxruntime_ranges(calibrator.ranges(), "ranges.json")
        >>> '"relu"' in pathlib.Path("ranges.json").read_text()
        True
    """
    if not isinstance(ranges, Mapping) or not all(isinstance(r, Range) for r in ranges.values()):
        raise OgiveTypeError("ranges must be a dict of Range by name, as Calibrator.ranges returns")
    for name, each in ranges.items():
        if np.ndim(each.min):
            raise OgiveValueError(
                f"{label(name)} was observed per channel, which this format lacks"
            )
    ends = {name: (each.min, each.max) for name, each in ranges.items()}
    replace_file(os.fsdecode(path), onnxruntime.write_ranges(ends).encode())
