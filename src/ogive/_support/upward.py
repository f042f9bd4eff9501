"""The only imports that go up the layers. Each loads on first use, so none makes a cycle."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    import pyarrow as pa
    from torch import Tensor

    from ogive.arrays.backend import Backend
    from ogive.arrays.dtypes import Array
    from ogive.arrays.sources import Source
    from ogive.calibration.table import FloatTable
    from ogive.distributions.base import BaseDistribution
    from ogive.distributions.batches import RemoteBatch
    from ogive.formats.saved import Saved
    from ogive.gate.result import CheckResult
    from ogive.gpu.intake import Call
    from ogive.metrics import RegionTable
    from ogive.tables.comparison import Comparison
    from ogive.tables.description import Description
    from ogive.tables.request import Request
    from ogive.tables.state import TableState

Filled = TypeVar("Filled", bound="BaseDistribution[Any]")

# Where each kind's class is. Some of these modules need an extra, so none is loaded before use.
_SAVED_KINDS = {
    "Histogram": "ogive",
    "DynamicHistogram": "ogive",
    "LogHistogram": "ogive",
    "QuantileSketch": "ogive",
    "Description": "ogive",
    "QuantileAccumulator": "ogive.binning",
    "AccumulatorSet": "ogive.binning",
    "Calibrator": "ogive.calibration",
    "IntervalHistogram": "ogive.metrics",
    "SizeHistogram": "ogive.metrics",
    "VersionHistogram": "ogive.metrics",
    "QuantileBinner": "ogive.sklearn",
}


def saved_class(kind: str) -> type[Saved] | None:
    if kind not in _SAVED_KINDS:
        return None
    found: type[Saved] = getattr(importlib.import_module(_SAVED_KINDS[kind]), kind)
    return found


def dask_backend(
    data: object, name: str, weights: object, threads: int | None, elementwise: bool
) -> Backend[Array]:
    from ogive.dask import backend

    return backend.backend_for(data, name, weights, threads, elementwise)


def filled_from_dask(like: Filled, values: object, weights: object) -> Filled:
    from ogive.dask import summaries

    return summaries.filled_like(like, values, weights)


def state_of_dask_table(data: object, weights: object, request: Request) -> TableState:
    from ogive.dask import tables

    return tables.state_of_collection(data, weights, request)


def device_call(
    data: object, name: str, excuse: str | None = None, *, byte_floats: bool = False
) -> Call:
    from ogive.gpu import intake

    return intake.Call(data, name, excuse, byte_floats=byte_floats)


def device_backend(data: object, name: str, weights: object, weights_name: str) -> Backend[Any]:
    call = device_call(data, name)
    if call.excuse is not None:
        from ogive.gpu.fallback import FallbackBackend

        return FallbackBackend(call, call.weights(weights, weights_name))
    from ogive.gpu.backend import DeviceBackend  # which needs Triton

    return DeviceBackend(call, call.weights(weights, weights_name))


def device_batch(values: Source, weights: Source | None) -> RemoteBatch:
    from ogive.gpu import batches

    return batches.read_batch(values, weights)


def count_floats_on_device(values: Source, axis: int | None, table: FloatTable) -> Array:
    from ogive.gpu import floats

    return floats.count_floats(values, axis, table)


def differentiable_quantile(
    a: Tensor,
    q: object,
    axis: int | tuple[int, ...] | None,
    out: object,
    method: str,
    keepdims: bool,
    weights: object,
    nan_policy: Literal["omit"] | None,
    threads: int | None,
) -> object:
    from ogive.torch import differentiable

    return differentiable.quantile(a, q, axis, out, method, keepdims, weights, nan_policy, threads)


def plot(
    distribution: BaseDistribution[Any], ax: object, cumulative: bool, style: dict[str, Any]
) -> object:
    from ogive.report import plots

    return plots.plot(distribution, ax, cumulative, style)


def distribution_html(distribution: BaseDistribution[Any]) -> str:
    from ogive.report import html

    return html.distribution_fragment(distribution)


def description_html(description: Description, quantiles: Sequence[float]) -> str:
    from ogive.report import html

    return html.description_fragment(description, quantiles)


def description_text(description: Description, quantiles: Sequence[float]) -> str:
    from ogive.report import terminal

    return terminal.description_text(description, quantiles)


def description_dict(description: Description, quantiles: Sequence[float]) -> dict[str, Any]:
    from ogive.report import plain

    return plain.description_dict(description, quantiles)


def description_table(description: Description, quantiles: Sequence[float]) -> pa.Table:
    from ogive.report import arrow
    from ogive.report.view import DescriptionView

    return arrow.description_table(DescriptionView(description, quantiles, []))


def check_text(result: CheckResult) -> str:
    from ogive.report import check

    return check.text(result)


def comparison_text(compared: Comparison) -> str:
    from ogive.report import comparison

    return comparison.text(compared)


def comparison_dict(compared: Comparison) -> dict[str, Any]:
    from ogive.report import comparison

    return comparison.document(compared)


def region_table_text(table: RegionTable) -> str:
    from ogive.report import regions

    return regions.plain_table(table)
