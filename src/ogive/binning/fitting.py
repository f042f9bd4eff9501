"""Learning bins from tables in memory, a batch at a time, and turning codes back into values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive._support.parallel import map_in_order
from ogive.arrays.dtypes import FLOAT64, Array, is_time
from ogive.arrays.intake import is_sparse
from ogive.binning.bins import Bins, ColumnBins
from ogive.binning.columns import DenseColumns
from ogive.binning.features import take_in_weights
from ogive.binning.sparse import SparseColumns
from ogive.distributions.sketch import QuantileSketch
from ogive.formats.container import Fields, as_corruption, field, require

Columns: TypeAlias = DenseColumns | SparseColumns


def columns_of(table: Any, names: Sequence[str], absent_is_zero: bool) -> Columns:
    return (
        SparseColumns(table, names, absent_is_zero)
        if is_sparse(table)
        else DenseColumns(table, names)
    )


class Fit(NamedTuple):
    """Bins and, if they are known, the sketches that they came from. Never changed once made."""

    bins: Bins
    sketches: list[QuantileSketch] | None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.bins.columns]

    @staticmethod
    def of(
        columns: Columns,
        names: Sequence[str],
        weights: Any,
        max_bins: int,
        epsilon: float,
        before: Fit | None,
        threads: int | None,
    ) -> Fit:
        """The fit of these columns, and of the rows that `before` has seen."""
        with prefixed(f"feature {names[0]!r}"):
            row_weights, has_weight = take_in_weights(weights)
            if row_weights is not None and row_weights.shape != (columns.rows,):
                raise OgiveValueError(
                    f"there are {columns.rows:,} rows, and weights of shape {row_weights.shape}"
                )
            check_weighty(has_weight, before)
        sketches = starting_sketches(names, epsilon, before)
        columns.update_sketches(sketches, row_weights, threads)
        return Fit.of_sketches(sketches, names, max_bins, threads)

    @staticmethod
    def of_sketches(
        sketches: list[QuantileSketch], names: Sequence[str], max_bins: int, threads: int | None
    ) -> Fit:
        # A copy, or each sketch would keep the curve that it builds.
        found = map_in_order(
            list(zip(names, sketches, strict=True)),
            lambda pair: ColumnBins.of(pair[0], pair[1].__copy__(), max_bins),
            threads,
        )
        return Fit(Bins(max_bins, found), sketches)

    def to_fields(self) -> Fields:
        sketches = None if self.sketches is None else [each.to_fields() for each in self.sketches]
        return {"bins": self.bins.to_json(), "sketches": sketches}

    @staticmethod
    def from_fields(fields: Fields) -> Fit:
        with as_corruption():
            bins = Bins.from_json(field(fields, "bins", str))
        saved = field(fields, "sketches", list, type(None))
        require(saved is None or len(saved) == len(bins.columns), "a column has no sketch")
        return Fit(
            bins, None if saved is None else [QuantileSketch.from_fields(each) for each in saved]
        )


def check_weighty(has_weight: bool, before: Fit | None) -> None:
    if not has_weight and before is None:
        raise OgiveValueError("the weights are all zero, so there is nothing to fit")


def starting_sketches(
    names: Sequence[str], epsilon: float, before: Fit | None
) -> list[QuantileSketch]:
    """Sketches to add rows to: empty ones, or copies of those of `before`."""
    if before is None:
        return [QuantileSketch(epsilon) for _ in names]
    if before.sketches is None:
        raise OgiveValueError("bins that were read from JSON have no sketches to add more rows to")
    if QuantileSketch(epsilon).epsilon < (held := before.sketches[0].epsilon):
        raise OgiveValueError(f"the rows so far have epsilon={held}, so {epsilon} needs a new fit")
    return [sketch.__copy__() for sketch in before.sketches]


def decode(codes: Any, bins: Bins, absent_is_zero: bool, threads: int | None) -> Any:
    """Each code's median as float64, from a matrix of codes."""
    names = [column.name for column in bins.columns]
    if codes.shape[1] != len(names):
        raise OgiveValueError(f"X has {codes.shape[1]} features, but the bins have {len(names)}")

    def look_up(index: int, own: Array, values: Array) -> None:
        medians = bins.columns[index].medians
        if is_time(medians.dtype):
            raise OgiveTypeError(f"its values are {medians.dtype}, which float64 does not hold")
        table = np.append(medians.astype(FLOAT64) if medians.size else np.nan, np.nan)
        in_a_bin = (own >= 0) & (own < table.size - 1) & (own == np.floor(own))
        if not (valid := in_a_bin | (own == bins.max_bins)).all():
            raise OgiveValueError(f"{own[~valid][0]} is not one of its codes")
        values[...] = table[np.where(in_a_bin, own.astype(np.intp), -1)]

    if is_sparse(codes):
        return SparseColumns(codes, names, absent_is_zero).mapped(look_up, FLOAT64, threads)
    values = np.empty(codes.shape, order="F")
    for index, name in enumerate(names):
        with prefixed(f"feature {name!r}"):
            look_up(index, codes[:, index], values[:, index])
    return values
