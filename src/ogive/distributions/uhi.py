"""UHI, the interchange of Python's histogram libraries: its axis protocol and its saving schema."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays import edges as edge_rules
from ogive.arrays import exact
from ogive.arrays.dtypes import FLOAT64, INT64, Array, is_supported, is_time, to_lanes
from ogive.arrays.intake import take_in_small
from ogive.formats.container import dtype_name, parse_dtype

_SCHEMA = 1


class Traits(NamedTuple):
    circular: bool = False
    discrete: bool = False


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

    def to_uhi(self) -> dict[str, Any]:
        storage: dict[str, Any]
        if self.squares is not None:
            values = self.weights.astype(FLOAT64)
            storage = {"type": "weighted", "values": values, "variances": self.squares}
        elif self.weighted:
            storage = {"type": "double", "values": self.weights.astype(FLOAT64)}
        else:
            storage = {"type": "int", "values": self.weights}
        ours = {"weighted": self.weighted, "nan_count": self.nan_count, "clamp": self.clamp}
        return {
            "uhi_schema": _SCHEMA,
            "writer_info": {"ogive": ours},
            "axes": [_axis_to_uhi(self.edges)],
            "storage": storage,
        }

    def to_boost(self) -> Any:
        import boost_histogram as bh

        numbers = _as_numbers(self.edges)
        edges, lowered, raised = exact.convert(numbers, FLOAT64)
        if (lowered | raised).any():
            raise ValueError("boost-histogram holds edges as float64, which would round these")
        axis: Any = bh.axis.Variable(edges)
        if _is_regular(edges):
            # boost computes equal edges its own way, and only identical ones define the same bins.
            regular = bh.axis.Regular(edges.size - 1, edges[0], edges[-1])
            axis = regular if np.array_equal(regular.edges, edges) else axis
        if self.squares is not None:
            weighed = bh.Histogram(axis, storage=bh.storage.Weight())
            weighed[...] = np.stack([self.weights, self.squares], axis=-1)
            return weighed
        plain: Any = bh.Histogram(
            axis, storage=bh.storage.Double() if self.weighted else bh.storage.Int64()
        )
        if self.weighted:
            plain.fill([], weight=[])  # which tells it that the variances are unknown
        plain.view(flow=True)[...] = self.weights
        return plain

    @staticmethod
    def from_uhi(source: Any) -> Contents:
        saved = source._to_uhi_() if hasattr(source, "_to_uhi_") else source
        if not isinstance(saved, Mapping):
            raise TypeError(f"source must be a UHI histogram, not {type(source).__name__}")
        try:
            contents = _read(saved)
        except KeyError as error:
            raise ValueError(f"the UHI histogram lacks the key {error}") from None
        if contents.squares is None and getattr(source, "variances", bool)() is None:
            return contents._replace(weighted=True)
        return contents


def _as_numbers(edges: Array) -> Array:
    """Edges as the schema has them: rising numbers, with times as counts of their unit."""
    if not (edges[:-1] < edges[1:]).all():
        raise ValueError("UHI has no bins of zero width, and these edges repeat")
    return edges.astype(FLOAT64) if edges.dtype.kind in "bf" else to_lanes(edges).copy()


def _is_regular(edges: Array) -> bool:
    """Whether the ends and the number of bins give back exactly these edges."""
    if edges.dtype != FLOAT64 or not np.isfinite(edges).all():
        return False
    return np.array_equal(edge_rules.spaced(edges[0], edges[-1], edges.size - 1), edges)


def _axis_to_uhi(edges: Array) -> dict[str, Any]:
    numbers = _as_numbers(edges)
    axis: dict[str, Any] = {"type": "variable", "edges": numbers}
    if _is_regular(numbers):
        low, high = numbers[[0, -1]].tolist()
        axis = {"type": "regular", "lower": low, "upper": high, "bins": numbers.size - 1}
    if is_time(edges.dtype):
        axis["writer_info"] = {"ogive": {"dtype": dtype_name(edges.dtype)}}
    return {**axis, "underflow": True, "overflow": True, "circular": False}


def _ours(part: Mapping[str, Any]) -> Mapping[str, Any]:
    ours: Mapping[str, Any] = part.get("writer_info", {}).get("ogive", {})
    return ours


def _read(saved: Mapping[str, Any]) -> Contents:
    if saved["uhi_schema"] != _SCHEMA:
        raise ValueError(f"the UHI schema is {saved['uhi_schema']!r}, and ogive reads {_SCHEMA}")
    if len(saved["axes"]) != 1:
        raise ValueError(f"the histogram has {len(saved['axes'])} axes; project it onto one first")
    axis, storage, ours = saved["axes"][0], saved["storage"], _ours(saved)
    edges = _read_edges(axis)
    if storage["type"] not in ("int", "double", "weighted"):
        raise ValueError(f"the storage is {storage['type']!r}, which holds no counts of values")
    absent = (int(not axis["underflow"]), int(not axis["overflow"]))
    size = edges.size + 1 - sum(absent)
    weights, squares = np.pad(_read_sums(storage, "values", size), absent), None
    if storage["type"] == "weighted":
        squares = np.pad(_read_sums(storage, "variances", size), absent).astype(FLOAT64)
    # Other libraries count in floats too.
    whole = bool((weights < 2**63).all() and (weights == np.floor(weights)).all())
    poisson = whole and (squares is None or np.array_equal(squares, weights))
    weighted = bool(ours.get("weighted", False)) or not poisson
    weights = weights.astype(
        INT64 if whole and (not weighted or storage["type"] == "int") else FLOAT64
    )
    nan_count = ours.get("nan_count", 0)
    if not isinstance(nan_count, int | np.integer) or nan_count < 0:
        raise ValueError(f"the NaN count is {nan_count!r}")
    return Contents(edges, weights, squares, weighted, int(nan_count), bool(ours.get("clamp")))


def _read_edges(axis: Mapping[str, Any]) -> Array:
    if axis["type"] not in ("regular", "variable") or axis["circular"]:
        kind = "circular" if axis.get("circular") else axis["type"]
        raise ValueError(f"the axis is {kind!r}, and ogive's bins are intervals on a line")
    if axis["type"] == "regular":
        low, high = edge_rules.check_range((axis["lower"], axis["upper"]))
        if low == high:
            raise ValueError(f"the axis starts and ends at {low}")
        return edge_rules.equal_edges(low, high, edge_rules.check_count(axis["bins"]), FLOAT64)
    edges = edge_rules.check_edges(axis["edges"], "edges")
    if "dtype" in _ours(axis) and edges.dtype.kind == "i":
        return edges.astype(parse_dtype(_ours(axis)["dtype"]))
    return edges


def _read_sums(storage: Mapping[str, Any], key: str, size: int) -> Array:
    if storage.keys() == {"type"}:
        return np.zeros(size, INT64)
    sums = take_in_small(storage[key], key)
    if sums.dtype.kind not in "iuf" or not is_supported(sums.dtype):
        raise TypeError(f"{key} must hold real numbers, not dtype {sums.dtype}")
    if not (sums >= 0).all() or (key == "values" and np.isinf(sums).any()):
        raise ValueError(f"{key} must be finite and not negative")
    if "index" in storage:
        index = take_in_small(storage["index"], "index").reshape(-1)
        if index.shape != sums.shape or not np.isin(index, np.arange(size)).all():
            raise ValueError(f"the index does not place the {key} among the {size:,} cells")
        dense = np.zeros(size, np.promote_types(sums.dtype, INT64))
        np.add.at(dense, index.astype(INT64), sums)
        return dense
    if sums.shape != (size,):
        raise ValueError(f"{key} has the shape {sums.shape}, and the axis has {size:,} cells")
    return sums
