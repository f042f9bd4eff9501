"""Fitted bins: what the transformer and the command both learn, apply and save as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive.arrays.buckets import fill_buckets
from ogive.arrays.dtypes import Array, DType, from_lanes, is_time
from ogive.arrays.edges import check_count
from ogive.arrays.exact import check_comparable, convert
from ogive.arrays.sources import Source
from ogive.distributions import cuts
from ogive.distributions.sketch import QuantileSketch
from ogive.formats.container import dtype_name, parse_dtype

if TYPE_CHECKING:
    from ogive.binning.evidence import Evidence

_FORMAT = "ogive-bins"
_VERSION = 1
_INFINITIES = {"Infinity": math.inf, "-Infinity": -math.inf}
_NAMES_OF_INFINITIES = {value: name for name, value in _INFINITIES.items()}


def check_max_bins(max_bins: Any) -> int:
    if isinstance(max_bins, bool):
        raise OgiveTypeError("max_bins must be an integer, not bool")
    return check_count(max_bins, name="max_bins")


def check_absent(absent: Any) -> str:
    if absent not in ("zero", "missing"):
        raise OgiveValueError(f'absent must be "zero" or "missing", not {absent!r}')
    return str(absent)


def default_epsilon(max_bins: int) -> float:
    return min(0.001, 1 / (4 * max_bins))


class ColumnBins(NamedTuple):
    """One column's cuts, and each bin's median. A column with no values has neither."""

    name: str
    cuts: Array
    medians: Array
    rank_error: float

    @staticmethod
    def of(name: str, sketch: QuantileSketch, max_bins: int) -> ColumnBins:
        dtype, steps = sketch.dtype_and_steps()
        if steps is None:
            return ColumnBins(name, np.empty(0), np.empty(0), 0.0)
        found = (from_lanes(lanes, dtype) for lanes in cuts.cut(steps, max_bins))
        return ColumnBins(name, next(found), next(found), steps.rank_error)

    def to_dict(self) -> dict[str, object]:
        return {
            "name": self.name,
            "dtype": str(self.cuts.dtype),
            "rank_error": self.rank_error,
            "cuts": _plain(self.cuts),
            "medians": _plain(self.medians),
        }


class Bins(NamedTuple):
    """A code is the number of a column's cuts at or below the value; `max_bins` means missing."""

    max_bins: int
    columns: Sequence[ColumnBins]
    named: bool = True  # if not, the names only number the columns
    absent: str = "zero"  # what an entry that a sparse matrix lacks means

    @property
    def dtype(self) -> DType:
        return np.min_scalar_type(self.max_bins)

    def encode(self, index: int, values: Source, codes: Array) -> None:
        """Write the codes of some values of one column."""
        column = self.columns[index]
        if column.medians.size and (is_time(values.dtype) or is_time(column.cuts.dtype)):
            block, present = values.lanes(0, values.size)
            if not (block == block if present is None else present).any():
                codes[...] = self.max_bins  # a column with no values has no type to disagree
                return
            check_comparable(values.dtype, column.cuts.dtype, "cuts")
        fill_buckets(codes, values, column.cuts, "right", self.max_bins, 1)

    def to_json(self, evidence: Evidence | None = None) -> str:
        """Strict JSON, with a line for each list. Floats are written in full, so nothing rounds.

        The `evidence` only adds entries, which `from_json` passes over.
        """
        head: dict[str, object] = {
            "format": _FORMAT,
            "version": _VERSION,
            "max_bins": self.max_bins,
            "named": self.named,
            "absent": self.absent,
        }
        entries = [column.to_dict() for column in self.columns]
        if evidence is not None:
            head["target"] = evidence.target_dict()
            for own, more in zip(entries, evidence.columns, strict=True):
                own |= more.to_dict()
        columns = [_lines(each, "      ") for each in entries]
        body = ",\n".join(f"    {{\n{column}\n    }}" for column in columns)
        return f'{{\n{_lines(head, "  ")},\n  "columns": [\n{body}\n  ]\n}}\n'

    @staticmethod
    def from_json(text: str | bytes) -> Bins:
        try:
            tree = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        except (ValueError, RecursionError) as error:
            raise OgiveValueError(f"this is not JSON: {error}") from error
        if not isinstance(tree, dict) or tree.get("format") != _FORMAT:
            raise OgiveValueError("this JSON does not hold ogive's bins")
        if not 1 <= (version := _entry(tree, "version", int)) <= _VERSION:
            raise OgiveValueError(
                f"the bins have version {version}, and this release reads {_VERSION}; upgrade ogive"
            )
        max_bins = check_max_bins(_entry(tree, "max_bins", int))
        columns = [_read_column(each, max_bins) for each in _entry(tree, "columns", list)]
        if not columns or len({column.name for column in columns}) < len(columns):
            raise OgiveValueError("the bins must name at least one column, and none twice")
        return Bins(
            max_bins, columns, _entry(tree, "named", bool), check_absent(tree.get("absent"))
        )


def _lines(entries: dict[str, Any], indent: str) -> str:
    return ",\n".join(
        f'{indent}"{key}": {json.dumps(value, allow_nan=False)}' for key, value in entries.items()
    )


def _plain(values: Array) -> list[Any]:
    if values.dtype.kind == "M":
        return [str(value) for value in values]
    if values.dtype.kind != "f":
        return list(values.astype("i8" if values.dtype.kind in "bm" else values.dtype).tolist())
    return [_NAMES_OF_INFINITIES.get(x, x) for x in values.tolist()]


def _entry(tree: Any, key: str, *types: type) -> Any:
    if not isinstance(tree, dict) or type(tree.get(key)) not in types:
        raise OgiveValueError(f'"{key}" is missing, or of the wrong type')
    return tree[key]


def _read_column(tree: Any, max_bins: int) -> ColumnBins:
    name = _entry(tree, "name", str)
    with prefixed(f"column {name!r}"):
        try:
            dtype = parse_dtype(dtype_name(np.dtype(_entry(tree, "dtype", str))))
        except (TypeError, ValueError, SyntaxError):
            raise OgiveValueError(
                f"{tree.get('dtype')!r} is not a dtype that can be binned"
            ) from None
        found, medians = (
            _typed(_entry(tree, key, list), dtype, key) for key in ("cuts", "medians")
        )
        if not (found[:-1] < found[1:]).all():
            raise OgiveValueError("the cuts must increase")
        if found.size >= max_bins:
            raise OgiveValueError(f"{found.size:,} cuts make more bins than max_bins, {max_bins:,}")
        if medians.size != found.size + 1 and (medians.size or found.size):
            raise OgiveValueError(f"{found.size:,} cuts need {found.size + 1:,} medians")
        if not 0 <= (rank_error := _entry(tree, "rank_error", float, int)) < 1:
            raise OgiveValueError("rank_error must be at least 0 and below 1")
        return ColumnBins(name, found, medians, float(rank_error))


def _typed(items: list[Any], dtype: DType, key: str) -> Array:
    """The items in their dtype, which must hold them exactly."""
    if dtype.kind == "M":
        held = np.array([item if type(item) is str else "NaT" for item in items], dtype)
        fits = [str(x) == item != "NaT" for x, item in zip(held, items, strict=True)]
    else:
        numbers = [_INFINITIES.get(x, math.nan) if type(x) is str else x for x in items]
        fits = [type(x) in (int, float) and x == x for x in numbers]
        if all(fits):
            whole = np.dtype("i8") if dtype.kind == "m" else dtype
            lanes, lowered, raised = convert(np.array(numbers, object), whole)
            held = from_lanes(lanes, dtype)
            fits = (
                ~(lowered | raised) & (held == held) & (held.astype(lanes.dtype) == lanes)
            ).tolist()
    if not all(fits):
        raise OgiveValueError(
            f"{key} has {items[fits.index(False)]!r}, which is no value of {dtype}"
        )
    return held
