"""Feature binning: the quantile ops of TensorFlow's boosted trees, on `QuantileSketch`.

The names in `__all__` are public. Submodules are private.
"""

from ogive.binning.accumulator import QuantileAccumulator
from ogive.binning.accumulator_set import AccumulatorSet
from ogive.binning.generators import generate_boundaries, generate_quantiles
from ogive.binning.ops import (
    QuantileConfig,
    assign_buckets,
    make_quantile_summaries,
    quantile_buckets,
)
from ogive.binning.protos import summary_from_proto, summary_to_proto

__all__ = [
    "AccumulatorSet",
    "QuantileAccumulator",
    "QuantileConfig",
    "assign_buckets",
    "generate_boundaries",
    "generate_quantiles",
    "make_quantile_summaries",
    "quantile_buckets",
    "summary_from_proto",
    "summary_to_proto",
]
