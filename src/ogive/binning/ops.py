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
    """The settings of one feature for `quantile_buckets`.

    Attributes:
        eps: The largest error in rank, where 0 means exact.
        num_quantiles: The `k` to pass to `generate_boundaries`.

    Examples:
        >>> from ogive.binning import QuantileConfig
        >>> config = QuantileConfig(eps=0.01, num_quantiles=4)
        >>> QuantileConfig.from_proto(config.to_proto())
        QuantileConfig(eps=0.01, num_quantiles=4)
    """

    eps: float
    num_quantiles: int

    def to_proto(self) -> bytes:
        """Serialize these settings as TensorFlow's `QuantileConfig` message."""
        return tensorflow.write_config(*_checked_config(self))

    @classmethod
    def from_proto(cls, data: bytes) -> Self:
        """Read and check a serialized `QuantileConfig` message."""
        return cls(*_checked_config(tensorflow.read_config(data)))


def make_quantile_summaries(
    features: Any, weights: Any = None, epsilon: float = 0.001, *, threads: int | None = None
) -> Any:
    """Build a `QuantileSketch` of each feature, to pass to an accumulator.

    NaNs are counted in each sketch's `nan_count`, and do not affect its quantiles.

    Args:
        features: A list, a mapping or a data frame. A dense feature has one value for each example.
            A sparse feature is a SciPy sparse array or a tuple `(indices, values, shape)`.
        weights: One weight for each example.
        epsilon: The largest error in rank, where 0 means exact.
        threads: The number of threads.

    Returns:
        A list of sketches if `features` is a list, and otherwise a dictionary.

    Examples:
        >>> from ogive.binning import make_quantile_summaries
        >>> sketches = make_quantile_summaries({"age": [20, 31, 45]}, weights=[1, 1, 5])
        >>> int(sketches["age"].quantile(0.5))
        45
    """
    named = by_name(features)
    epsilons = dict.fromkeys(named, _checked_epsilon(epsilon))
    return like_features(_summarise(named, weights, epsilons, threads), features)


def quantile_buckets(
    features: Any, configs: Any, weights: Any = None, *, threads: int | None = None
) -> Any:
    """Summarise each feature, and return its bucket boundaries from `generate_boundaries`.

    `features` and `weights` are as in `make_quantile_summaries`. `configs` is one `QuantileConfig`
    for all the features, or a list or mapping with an entry for each. An entry is a
    `QuantileConfig`, a pair `(eps, num_quantiles)` or a serialized message.

    Examples:
        >>> from ogive.binning import QuantileConfig, quantile_buckets
        >>> quantile_buckets({"age": [20, 31, 31, 45, 70]}, QuantileConfig(0.01, 4))
        {'age': array([20, 31, 45, 70])}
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
    """Find the bucket of each value of each feature, as TensorFlow's `Quantiles` op does.

    For each feature, the result is an int32 array with a row `[bucket, dimension]` for each value.
    The dimension of a dense feature is 0. With the boundaries `b`, bucket `i` holds
    `b[i - 1] < x <= b[i]`, and the last bucket also takes all larger values. NaN is in bucket 0.

    Examples:
        >>> from ogive.binning import assign_buckets
        >>> assign_buckets({"age": [20, 21, 99]}, {"age": [20, 45, 70]})["age"].tolist()
        [[0, 0], [1, 0], [2, 0]]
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
