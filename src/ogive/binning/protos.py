"""Sketches as TensorFlow's `QuantileSummaryState` and `QuantileStreamState`."""

from __future__ import annotations

import warnings

import numpy as np

from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import FLOAT32, FLOAT64, Array, is_time
from ogive.arrays.exact import convert
from ogive.distributions.given_summaries import sketch_of_summaries
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.summary import AT, BELOW, UP_TO, Summary
from ogive.formats import tensorflow

# How far ranks may disagree, as a fraction of the total, after many merges in float32.
_RANK_SLACK = 2.0**-12


def summary_to_proto(sketch: QuantileSketch) -> bytes:
    """Serialize a sketch as TensorFlow's `QuantileSummaryState` message.

    The message stores float32, so this gives a RuntimeWarning if any value or rank is rounded. To
    save a sketch without loss, use its `to_bytes` method.

    Examples:
        >>> from ogive import QuantileSketch
        >>> from ogive.binning import summary_from_proto, summary_to_proto
        >>> message = summary_to_proto(QuantileSketch().update([1.5, 2.5, 4.0]))
        >>> float(summary_from_proto(message).quantile(0.5))
        2.5
    """
    if not isinstance(sketch, QuantileSketch):
        raise OgiveTypeError(f"sketch must be a QuantileSketch, not {type(sketch).__name__}")
    return tensorflow.write_summary(_entries_of(sketch))


def summary_from_proto(data: bytes, epsilon: float = 0.001) -> QuantileSketch:
    """Read TensorFlow's serialized `QuantileSummaryState` message as a sketch of float32 values.

    Inconsistent entries raise ValueError. If the summary's own error is larger than `epsilon`, the
    sketch uses that error as its `epsilon`. The message does not record the number of values, so
    the sketch's `count` is the number of entries.

    Examples:
        >>> from ogive import QuantileSketch
        >>> from ogive.binning import summary_from_proto, summary_to_proto
        >>> sketch = summary_from_proto(summary_to_proto(QuantileSketch().update([1, 1, 1, 4])))
        >>> sketch.count, sketch.total_weight
        (2, 4.0)
    """
    return _sketch_of([tensorflow.read_summary(data)], epsilon)


def stream_to_proto(sketch: QuantileSketch) -> bytes:
    """One level, and the empty scratch summary that TensorFlow expects last."""
    entries = _entries_of(sketch)
    return tensorflow.write_stream([entries, entries[:0]] if entries.size else [entries])


def stream_from_proto(data: bytes, epsilon: float) -> QuantileSketch:
    return _sketch_of(tensorflow.read_stream(data), epsilon)


def narrowed_values(values: Array) -> Array:
    """Values as float32, with the warning of `summary_to_proto`."""
    _check_numbers(values)
    return _narrowed(values, "values", stacklevel=4)


def _check_numbers(values: Array) -> None:
    if is_time(values.dtype):
        raise OgiveTypeError(f"TensorFlow's messages hold numbers, not {values.dtype}")


def _narrowed(numbers: Array, what: str, stacklevel: int) -> Array:
    narrow, lowered, raised = convert(numbers, FLOAT32)
    if (changed := lowered | raised).any():
        if np.isinf(narrow[changed]).any():
            raise OgiveOverflowError(f"some {what} are too large for float32")
        message = (
            f"float32 rounds {np.count_nonzero(changed):,} of the {numbers.size:,} {what}, such as "
            f"{numbers[changed][0].item()!r} to {narrow[changed][0].item()!r}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=stacklevel)
    return narrow


def _entries_of(sketch: QuantileSketch) -> Array:
    dtype, steps = sketch.dtype_and_steps()
    if steps is None:
        return np.empty((0, 4), FLOAT32)
    _check_numbers(np.empty(0, dtype))
    values = _narrowed(steps.values, "values", stacklevel=4)
    values, ranks = Summary(values + 0, steps.summary.ranks).rounded(FLOAT32)
    at = ranks[:, AT]
    fields = np.column_stack([at, np.maximum(ranks[:, UP_TO] - at, 0), ranks[:, BELOW] + at])
    fields = _narrowed(fields, "weights and ranks", stacklevel=4)
    if not fields[-1, -1]:
        raise OgiveOverflowError("the weights are too small for float32")
    return np.column_stack([values, fields])


def _sketch_of(levels: list[Array], epsilon: float) -> QuantileSketch:
    summaries = (_checked_summary(entries) for entries in levels if entries.size)
    return sketch_of_summaries(summaries, epsilon)


def _checked_summary(entries: Array) -> Summary:
    values = entries[:, 0] + 0
    at, least, most = entries[:, 1:].astype(FLOAT64).T
    _require(values == values, "has the value NaN")
    _require(np.append(True, values[1:] > values[:-1]), "is not above the one before")
    _require(np.isfinite(entries[:, 1:]).all(axis=1), "has a weight or rank that is not finite")
    _require((entries[:, 1:] >= 0).all(axis=1), "has a negative weight or rank")
    _require(
        (at > 0) | (np.arange(at.size) % max(at.size - 1, 1) > 0), "is an extreme with no weight"
    )
    total = most[-1]
    slack = total * _RANK_SLACK
    up_to = least + at
    below = most - at
    _require(up_to <= most + slack, "has more weight than its ranks leave room for")
    _require(np.append(0, up_to[:-1]) <= least + slack, "has a min_rank below the weight before it")
    _require(np.append(0, most[:-1]) <= below + slack, "has a max_rank below the one before it")
    if not total or below[0] > slack or up_to[-1] < total - slack:
        raise OgiveValueError("the summary does not run from rank 0 to a total weight above 0")
    # What rounding has left out of order is moved just enough.
    up_to = np.minimum(np.maximum.accumulate(up_to), total)
    below = np.minimum(np.maximum.accumulate(np.maximum(below, np.append(0, up_to[:-1]))), total)
    below[0] = 0
    up_to[-1] = total
    return Summary(values, np.column_stack([at, up_to, below]))


def _require(holds: Array | np.bool, fault: str) -> None:
    if not holds.all():
        raise OgiveValueError(f"entry {holds.argmin()} of the summary {fault}")
