"""Dense and sparse features, as TensorFlow's ops take them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError
from ogive.arrays.dtypes import INT32, Array, integer_limits
from ogive.arrays.intake import (
    frame_columns,
    is_frame,
    is_sparse,
    take_in,
    take_in_numbers,
    take_in_small,
)
from ogive.arrays.sources import ArraySource, Source
from ogive.arrays.weights import check_weight_dtype
from ogive.distributions.batches import checked_weights


class Feature(NamedTuple):
    """Values, and for a sparse feature each one's example and dimension."""

    values: Source
    batch: int
    examples: Array | None = None
    dimensions: Array | None = None

    @staticmethod
    def of(given: Any) -> Feature:
        if is_sparse(given):
            return _from_scipy(given)
        if isinstance(given, tuple) and len(given) == 3 and np.ndim(given[2]):
            return _from_triple(*given)
        values = take_in_numbers(given, "values")
        if len(values.shape) != 1 and values.shape[1:] != (1,):
            raise OgiveValueError(
                f"a dense feature has one value an example, not the shape {values.shape}"
            )
        return Feature(_flat(values), values.size)

    def weighed_by(self, weights: Source | None) -> Source | None:
        """Each value's weight, from each example's."""
        if weights is None:
            return None
        if weights.size != self.batch:
            raise OgiveValueError(
                f"there are {self.batch:,} examples, and {weights.size:,} weights"
            )
        if self.examples is None:
            return weights
        return ArraySource(take_in_small(weights, "weights")[self.examples])


def take_in_weights(weights: Any) -> tuple[Source | None, bool]:
    """One checked weight for each example, and whether any example has weight."""
    if weights is None:
        return None, True
    source = take_in(weights, "weights")
    check_weight_dtype(source)
    if len(source.shape) != 1 and source.shape[1:] != (1,):
        raise OgiveValueError(f"weights must be one number an example, not of shape {source.shape}")
    has_weight = [checked_weights(source, *span)[0].any() for span in source.spans()]
    return _flat(source), any(has_weight)


def by_name(features: Any) -> dict[Any, Any]:
    """The features of a mapping or a data frame by their names, and of a list by their places."""
    if is_frame(features):
        pairs = frame_columns(features, "features")
        if len(named := dict(pairs)) < len(pairs):
            raise OgiveValueError("features has two columns of one name")
    elif isinstance(features, Mapping):
        named = dict(features)
    elif isinstance(features, list | tuple):
        named = dict(enumerate(features))
    else:
        raise OgiveTypeError(
            f"features must be a list, a mapping or a data frame, not {type(features).__name__}"
        )
    if not named:
        raise OgiveValueError("there are no features")
    return named


def one_each(given: Any, features: dict[Any, Any], name: str) -> dict[Any, Any]:
    """An argument with an item for each feature, by name or in their order."""
    if hasattr(given, "keys"):
        for feature in features:
            if feature not in given:
                raise OgiveValueError(f"feature {feature!r}: it is not in {name}")
        return {feature: given[feature] for feature in features}
    if not hasattr(given, "__len__"):
        raise OgiveTypeError(f"{name} must be a list or a mapping, not {type(given).__name__}")
    if len(given) != len(features):
        raise OgiveValueError(f"there are {len(features):,} features, and {len(given):,} {name}")
    return dict(zip(features, given, strict=True))


def like_features(results: dict[Any, Any], features: Any) -> Any:
    return list(results.values()) if isinstance(features, list | tuple) else results


def _flat(column: Source) -> Source:
    if len(column.shape) == 1:
        return column
    values, present = column.read(0, column.size)
    return ArraySource(values, None if present is None else ~present)


def _from_scipy(matrix: Any) -> Feature:
    rows = (matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix).tocsr(copy=True)
    rows.check_format()
    rows.sum_duplicates()
    examples = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    return _from_triple(np.column_stack([examples, rows.indices]), rows.data, rows.shape)


def _from_triple(given_indices: Any, given_values: Any, given_shape: Any) -> Feature:
    values = take_in_numbers(given_values, "values")
    shape = take_in_small(given_shape, "shape")
    indices = take_in_small(given_indices, "indices")
    if not indices.size:
        indices = np.empty((0, 2), INT32)
    if shape.shape != (2,) or shape.dtype.kind not in "iu" or (shape < 0).any():
        raise OgiveValueError(f"shape must be a number of examples and of dimensions, not {shape}")
    if indices.dtype.kind not in "iu":
        raise OgiveTypeError(f"indices must be integers, not {indices.dtype}")
    if len(values.shape) != 1 or indices.shape != (values.size, 2):
        raise OgiveValueError(
            f"indices must have a row of example and dimension for each value, but their shape is "
            f"{indices.shape} and the values' is {values.shape}"
        )
    batch, width = shape.tolist()
    if width > integer_limits(INT32)[1] + 1:
        raise OgiveValueError(f"there are {width:,} dimensions, more than int32 can number")
    examples, dimensions = indices.T
    outside = (examples < 0) | (examples >= batch) | (dimensions < 0) | (dimensions >= width)
    if outside.any():
        index = indices[outside.argmax()].tolist()
        raise OgiveValueError(f"the index {index} is out of range for the shape {[batch, width]}")
    return Feature(values, batch, examples, dimensions)
