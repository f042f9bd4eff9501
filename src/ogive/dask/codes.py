"""Lazy maps from a Dask collection's values to codes, which keep its kind and its labels."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.dask import blocks, frames
from ogive.dask.graphs import map_blocks
from ogive.dask.workers import Checked, check_current_cluster


def map_values(work: Callable[[Any], Array], data: Any, dtype: Any) -> Any:
    """`work` of each partition, which keeps its shape, and any index and names."""
    check_current_cluster()
    if not frames.is_framed(data):
        return map_blocks(Checked(work), "codes", [data], dtype)
    sample = blocks.sample_of(data)
    meta = _labelled_like(sample, np.empty(sample.shape, dtype))
    labelled = functools.partial(_labelled, Checked(work))
    return frames.as_declared(data).map_partitions(labelled, meta=meta)


def _labelled(work: Callable[[Any], Array], part: Any) -> Any:
    return _labelled_like(part, work(part))


def _labelled_like(part: Any, values: Array) -> Any:
    pd = sys.modules["pandas"]
    if values.ndim == 2:
        return pd.DataFrame(values, index=part.index, columns=part.columns, copy=False)
    return pd.Series(values, index=getattr(part, "index", part), name=part.name, copy=False)
