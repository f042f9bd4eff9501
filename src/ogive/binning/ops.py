"""TensorFlow's stateless quantile ops.

`features` is a list, a mapping or a data frame, and the result is a list or a dictionary to match.
A dense feature has a value for each example. A sparse one is a SciPy array or a tuple
`(indices, values, shape)`, with a row of example and dimension in `indices` for each value. Its
dimensions share one summary, and absent entries are not zeros.
"""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple, Self

import numpy as np

from ogive._support.errors import OgiveTypeError, OgiveValueError, prefixed
from ogive._support.parallel import check_threads, map_in_order
from ogive.arrays.buckets import fill_buckets
from ogive.arrays.dtypes import INT32, Array
from ogive.arrays.edges import check_count, check_edges
from ogive.arrays.exact import check_comparable
from ogive.binning.features import Feature, by_name, like_features, one_each, take_in_weights
from ogive.binning.generators import generate_boundaries
from ogive.distributions.sketch import QuantileSketch
from ogive.distributions.tensorflow_stream import Stream
from ogive.formats import tensorflow


class QuantileConfig(NamedTuple):
    """One feature's settings for `quantile_buckets`. An `eps` of 0 is exact."""

    eps: float
    num_quantiles: int

    def to_proto(self) -> bytes:
        """The serialized `QuantileConfig` message."""
        return tensorflow.write_config(*_checked_config(self))

    @classmethod
    def from_proto(cls, data: bytes) -> Self:
        """Read and check a serialized `QuantileConfig` message."""
        return cls(*_checked_config(tensorflow.read_config(data)))


def make_quantile_summaries(
    features: Any, weights: Any = None, epsilon: float = 0.001, *, threads: int | None = None
) -> Any:
    """A `QuantileSketch` of each feature, for `add_summary`.

    `weights` has one for each example. An `epsilon` of 0 is exact. NaN is counted, not summarised.
    """
    named = by_name(features)
    epsilons = dict.fromkeys(named, _checked_epsilon(epsilon))
    return like_features(_summarise(named, weights, epsilons, threads), features)


def quantile_buckets(
    features: Any, configs: Any, weights: Any = None, *, threads: int | None = None
) -> Any:
    """`generate_boundaries` of each feature.

    `configs` has a `QuantileConfig`, a pair `(eps, num_quantiles)` or its message for each.
    """
    named = by_name(features)
    checked = {}
    if isinstance(configs, QuantileConfig | bytes):
        configs = [configs] * len(named)
    for name, config in one_each(configs, named, "configs").items():
        with prefixed(f"feature {name!r}"):
            is_message = isinstance(config, bytes)
            checked[name] = _checked_config(
                tensorflow.read_config(config) if is_message else config
            )
    sketches = _summarise(
        named, weights, {name: eps for name, (eps, _) in checked.items()}, threads
    )
    found = {name: generate_boundaries(sketches[name], k) for name, (_, k) in checked.items()}
    return like_features(found, features)


def assign_buckets(features: Any, boundaries: Any, *, threads: int | None = None) -> Any:
    """TensorFlow's `Quantiles`: for each feature, an int32 row of bucket and dimension a value.

    With that feature's boundaries `b`, bucket `i` is `b[i - 1] < x <= b[i]`, and the last also
    takes all above. As in TensorFlow, NaN is in bucket 0. A dense feature's dimension is 0.
    """
    check_threads(threads)
    named = by_name(features)
    assigned = {}
    for name, given in one_each(boundaries, named, "boundaries").items():
        with prefixed(f"feature {name!r}"):
            feature = Feature.of(named[name])
            limits = check_edges(given, "boundaries")
            if not limits.size:
                raise OgiveValueError("it has no boundaries")
            if feature.values.size:
                check_comparable(feature.values.dtype, limits.dtype, "boundaries")
            rows: Array = np.zeros((feature.values.size, 2), INT32)
            fill_buckets(rows[:, 0], feature.values, limits[:-1], "left", 0, threads)
            if feature.dimensions is not None:
                rows[:, 1] = feature.dimensions
            assigned[name] = rows
    return like_features(assigned, features)


def _checked_epsilon(epsilon: Any) -> float:
    if isinstance(epsilon, bool) or not isinstance(epsilon, numbers.Real):
        raise OgiveTypeError(f"epsilon must be a number, not {type(epsilon).__name__}")
    if not 0 <= float(epsilon) < 1:
        raise OgiveValueError(f"epsilon must be at least 0 and below 1, not {epsilon}")
    return float(epsilon)


def _checked_config(config: Any) -> tuple[float, int]:
    if not isinstance(config, tuple | list) or len(config) != 2:
        raise OgiveTypeError(f"a config must be a pair (eps, num_quantiles), not {config!r}")
    return _checked_epsilon(config[0]), check_count(config[1], name="num_quantiles")


def _summarise(
    named: dict[Any, Any], weights: Any, epsilons: dict[Any, float], threads: int | None
) -> dict[Any, QuantileSketch]:
    check_threads(threads)
    features: dict[Any, Feature] = {}
    for name, given in named.items():
        with prefixed(f"feature {name!r}"):
            features[name] = feature = Feature.of(given)
            first_name, first = next(iter(features.items()))
            if feature.batch != first.batch:
                raise OgiveValueError(
                    f"it has {feature.batch:,} examples, and {first_name!r} has {first.batch:,}"
                )
    with prefixed(f"feature {first_name!r}"):
        example_weights, _ = take_in_weights(weights)

    def summarise(name: Any) -> QuantileSketch:
        feature = features[name]
        # TensorFlow sizes one op's stream for the batch, and the other's for one more.
        stream = Stream(epsilons[name], feature.batch + 1)
        with prefixed(f"feature {name!r}"):
            stream.update(
                feature.values,
                feature.weighed_by(example_weights),
                threads=threads if len(named) == 1 else 1,
            )
        return stream.plain()

    return dict(zip(named, map_in_order(list(named), summarise, threads), strict=True))
