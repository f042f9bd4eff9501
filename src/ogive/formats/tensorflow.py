"""TensorFlow's boosted-trees quantile messages, to and from plain arrays.

A summary is a float32 array with a row of value, weight, min_rank and max_rank for each entry.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive.formats.protos import Package

_ENTRY_FIELDS = ("value", "weight", "min_rank", "max_rank")
_PACKAGE = Package(
    "boosted_trees",
    {
        "QuantileConfig": {"eps": "double", "num_quantiles": "int64"},
        "QuantileEntry": dict.fromkeys(_ENTRY_FIELDS, "float"),
        "QuantileSummaryState": {"entries": "repeated QuantileEntry"},
        "QuantileStreamState": {"summaries": "repeated QuantileSummaryState"},
    },
)


def _entries(summary: Any) -> NDArray[np.float32]:
    rows = [(e.value, e.weight, e.min_rank, e.max_rank) for e in summary.entries]
    return np.array(rows, np.float32).reshape(-1, len(_ENTRY_FIELDS))


def _summary(entries: NDArray[np.float32]) -> Any:
    rows = [dict(zip(_ENTRY_FIELDS, row, strict=True)) for row in entries.tolist()]
    return _PACKAGE.make("QuantileSummaryState", entries=rows)


def read_config(data: bytes) -> tuple[float, int]:
    config = _PACKAGE.parse("QuantileConfig", data)
    return config.eps, config.num_quantiles


def write_config(eps: float, num_quantiles: int) -> bytes:
    return _PACKAGE.write("QuantileConfig", eps=eps, num_quantiles=num_quantiles)


def read_summary(data: bytes) -> NDArray[np.float32]:
    return _entries(_PACKAGE.parse("QuantileSummaryState", data))


def write_summary(entries: NDArray[np.float32]) -> bytes:
    return bytes(_summary(entries).SerializeToString())


def read_stream(data: bytes) -> list[NDArray[np.float32]]:
    return [_entries(each) for each in _PACKAGE.parse("QuantileStreamState", data).summaries]


def write_stream(summaries: list[NDArray[np.float32]]) -> bytes:
    return _PACKAGE.write("QuantileStreamState", summaries=map(_summary, summaries))
