"""UHI, the interchange of Python's histogram libraries: its axis protocol and its saving schema."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays import edges as edge_rules
from ogive.arrays import exact
from ogive.arrays.dtypes import FLOAT64, INT64, Array, as_array, is_supported, is_time, to_lanes
from ogive.arrays.intake import take_in_small
from ogive.formats.container import dtype_name, parse_dtype

_SCHEMA = 1


class Traits(NamedTuple):
    circular: bool = False
    discrete: bool = False
    underflow: bool = True
    overflow: bool = True


class Axis:
    """A histogram's bins, as a sequence of `(low, high)`."""

    traits = Traits()

    def __init__(self, edges: Array) -> None:
        self.edges = edges

    def __len__(self) -> int:
        return self.edges.size - 1

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        start = range(len(self))[operator.index(index)]
        low, high = self.edges[start : start + 2]
        return (low, high) if is_time(self.edges.dtype) else (low.item(), high.item())

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<Axis: {len(self):,} bins from {self.edges[0]!s} to {self.edges[-1]!s}>"


class Contents(NamedTuple):
    """What travels. Sums have the underflow first and the overflow last."""

    edges: Array
    weights: Array
    squares: Array | None
    weighted: bool  # if so, and there are no squares, the variances are unknown
    nan_count: int = 0
    clamp: bool = False
    extremes: Array | None = None  # the least and greatest value, if they are known

    def to_uhi(self) -> dict[str, Any]:
        storage: dict[str, Any]
        if self.squares is not None:
            values = self.weights.astype(FLOAT64)
            storage = {"type": "weighted", "values": values, "variances": self.squares}
        elif self.weighted:
            storage = {"type": "double", "values": self.weights.astype(FLOAT64)}
        else:
            storage = {"type": "int", "values": self.weights}
        ours: dict[str, Any] = {
            "weighted": self.weighted,
            "nan_count": self.nan_count,
            "clamp": self.clamp,
        }
        if self.extremes is not None:
            low, high = to_lanes(self.extremes).tolist()
            ours |= {"dtype": dtype_name(self.extremes.dtype), "min": low, "max": high}
        saved = {
            "uhi_schema": _SCHEMA,
            "writer_info": {"ogive": ours},
            "axes": [_axis_to_uhi(self.edges)],
            "storage": storage,
        }
        # The schema has no word for unknown variances. This is boost-histogram's, and hist's.
        unknown = self.weighted and self.squares is None
        return saved | {"metadata": {"_variance_known": False}} if unknown else saved

    @staticmethod
    def from_uhi(source: Any) -> Contents:
        saved = source._to_uhi_() if hasattr(source, "_to_uhi_") else source
        if not isinstance(saved, Mapping):
            raise OgiveTypeError(f"source must be a UHI histogram, not {type(source).__name__}")
        try:
            contents = _read(saved)
        except KeyError as error:
            raise OgiveValueError(f"the UHI histogram lacks the key {error}") from None
        if contents.squares is None and getattr(source, "variances", bool)() is None:
            return contents._replace(weighted=True)
        return contents


def _regular_edges(low: float, high: float, count: int) -> Array:
    """As boost-histogram computes them, which differs from NumPy in the last bit."""
    with np.errstate(all="ignore"):
        fractions = np.arange(count + 1) / count
        return (1 - fractions) * low + fractions * (low + (high - low))


def _axis_to_uhi(edges: Array) -> dict[str, Any]:
    """Edges as the schema has them: rising floats, with times as counts of their unit."""
    if not (edges[:-1] < edges[1:]).all():
        raise OgiveValueError("UHI has no bins of zero width, and these edges repeat")
    numbers, lowered, raised = exact.convert(to_lanes(edges), FLOAT64)
    if (lowered | raised).any():
        raise OgiveValueError("UHI holds edges as float64, which would round these")
    axis: dict[str, Any] = {"type": "variable", "edges": numbers}
    low, high = numbers[[0, -1]].tolist()
    count = numbers.size - 1
    # Only edges that either way of computing them gives back are sure to define the same bins.
    if np.array_equal(_regular_edges(low, high, count), numbers) and np.array_equal(
        edge_rules.spaced(low, high, count), numbers
    ):
        axis = {"type": "regular", "lower": low, "upper": high, "bins": count}
    if is_time(edges.dtype):
        axis["writer_info"] = {"ogive": {"dtype": dtype_name(edges.dtype)}}
    return {**axis, "underflow": True, "overflow": True, "circular": False}


def _ours(part: Mapping[str, Any]) -> Mapping[str, Any]:
    ours: Mapping[str, Any] = part.get("writer_info", {}).get("ogive", {})
    return ours


def _read(saved: Mapping[str, Any]) -> Contents:
    if saved["uhi_schema"] != _SCHEMA:
        raise OgiveValueError(
            f"the UHI schema is {saved['uhi_schema']!r}, and ogive reads {_SCHEMA}"
        )
    if len(saved["axes"]) != 1:
        raise OgiveValueError(
            f"the histogram has {len(saved['axes'])} axes; project it onto one first"
        )
    axis = saved["axes"][0]
    storage = saved["storage"]
    ours = _ours(saved)
    edges = _read_edges(axis)
    if storage["type"] not in ("int", "double", "weighted"):
        raise OgiveValueError(
            f"the storage is {storage['type']!r}, which holds no counts of values"
        )
    absent = (int(not axis["underflow"]), int(not axis["overflow"]))
    size = edges.size + 1 - sum(absent)
    weights = np.pad(_read_sums(storage, "values", size), absent)
    squares = None
    if storage["type"] == "weighted":
        squares = np.pad(_read_sums(storage, "variances", size), absent).astype(FLOAT64)
    # Other libraries count in floats too.
    are_integers = bool((weights < 2**63).all() and (weights == np.floor(weights)).all())
    poisson = are_integers and (squares is None or np.array_equal(squares, weights))
    weighted = bool(ours.get("weighted", False)) or not poisson
    weights = weights.astype(
        INT64 if are_integers and (not weighted or storage["type"] == "int") else FLOAT64
    )
    nan_count = ours.get("nan_count", 0)
    if not isinstance(nan_count, int | np.integer) or nan_count < 0:
        raise OgiveValueError(f"the NaN count is {nan_count!r}")
    if squares is not None and squares[weights == 0].any():
        raise OgiveValueError(
            "a bin's weights cancel, and ogive's histograms take no negative weights"
        )
    extremes = (
        as_array([ours["min"], ours["max"]], parse_dtype(ours["dtype"]))
        if "dtype" in ours
        else None
    )
    clamp = bool(ours.get("clamp"))
    return Contents(edges, weights, squares, weighted, int(nan_count), clamp, extremes)


def _read_edges(axis: Mapping[str, Any]) -> Array:
    if axis["type"] not in ("regular", "variable") or axis["circular"]:
        kind = "circular" if axis.get("circular") else axis["type"]
        raise OgiveValueError(f"the axis is {kind!r}, and ogive's bins are intervals on a line")
    if axis["type"] == "variable":
        edges = edge_rules.check_edges(axis["edges"], "edges")
    else:
        edges = _regular_edges(axis["lower"], axis["upper"], edge_rules.check_count(axis["bins"]))
        if not (edges[:-1] < edges[1:]).all():
            raise OgiveValueError(f"the axis does not rise from {axis['lower']} to {axis['upper']}")
    if "dtype" in _ours(axis):
        return edges.astype(INT64).astype(parse_dtype(_ours(axis)["dtype"]))
    return edges


def _read_sums(storage: Mapping[str, Any], key: str, size: int) -> Array:
    if storage.keys() == {"type"}:
        return np.zeros(size, INT64)
    sums = take_in_small(storage[key], key)
    if sums.dtype.kind not in "iuf" or not is_supported(sums.dtype):
        raise OgiveTypeError(f"{key} must hold real numbers, not dtype {sums.dtype}")
    if not (sums >= 0).all() or (key == "values" and np.isinf(sums).any()):
        raise OgiveValueError(f"{key} must be finite and not negative")
    if "index" in storage:
        index = take_in_small(storage["index"], "index").reshape(-1)
        if index.shape != sums.shape or not np.isin(index, np.arange(size)).all():
            raise OgiveValueError(f"the index does not place the {key} among the {size:,} cells")
        dense = np.zeros(size, np.promote_types(sums.dtype, INT64))
        np.add.at(dense, index.astype(INT64), sums)
        return dense
    if sums.shape != (size,):
        raise OgiveValueError(f"{key} has the shape {sums.shape}, and the axis has {size:,} cells")
    return sums
