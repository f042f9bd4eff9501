"""How numbers are distributed, for data of any size, in one pass.

The names in `__all__` are the public interface. Submodules are private, except `binning`,
`calibration`, `dask`, `gpu`, `metrics`, `onnx`, `sklearn` and `torch`, which load on first use.
"""

import importlib
from typing import TYPE_CHECKING

from ogive._support.version import VERSION

__version__ = VERSION

__all__ = [
    "Description",
    "Distribution",
    "DynamicHistogram",
    "Histogram",
    "LogHistogram",
    "OgiveError",
    "QuantileSketch",
    "bincount",
    "binned_statistic",
    "bucketize",
    "check",
    "compare",
    "describe",
    "digitize",
    "from_bytes",
    "grouped_quantile",
    "histogram",
    "histogram2d",
    "histogram_bin_edges",
    "histogramdd",
    "load",
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "percentile",
    "quantile",
    "save",
    "searchsorted",
]

# The module of each. A command that needs few of them then starts sooner.
_LOADED_ON_USE = {
    "Description": "tables.description",
    "Distribution": "distributions.protocol",
    "DynamicHistogram": "distributions.dynamic",
    "Histogram": "distributions.fixed",
    "LogHistogram": "distributions.logarithmic",
    "OgiveError": "_support.errors",
    "QuantileSketch": "distributions.sketch",
    "bincount": "arrays.bincount",
    "binned_statistic": "arrays.binned",
    "bucketize": "arrays.bucketize",
    "check": "gate.checking",
    "compare": "gate.comparing",
    "describe": "tables.describe",
    "digitize": "arrays.searching",
    "from_bytes": "saving",
    "grouped_quantile": "arrays.quantiles.grouped",
    "histogram": "arrays.histogram",
    "histogram2d": "arrays.histogramdd",
    "histogram_bin_edges": "arrays.histogram",
    "histogramdd": "arrays.histogramdd",
    "load": "saving",
    "median": "arrays.quantiles.family",
    "nanmedian": "arrays.quantiles.family",
    "nanpercentile": "arrays.quantiles.family",
    "nanquantile": "arrays.quantiles.family",
    "percentile": "arrays.quantiles.family",
    "quantile": "arrays.quantiles.quantile",
    "save": "saving",
    "searchsorted": "arrays.searching",
}
# Not in `__all__`, or `from ogive import *` would load a framework and hide its name.
_SUBMODULES = ("binning", "calibration", "dask", "gpu", "metrics", "onnx", "sklearn", "torch")

if TYPE_CHECKING:
    import ogive.binning
    import ogive.calibration
    import ogive.dask
    import ogive.gpu
    import ogive.metrics
    import ogive.onnx
    import ogive.sklearn
    import ogive.torch  # noqa: F401
    from ogive._support.errors import OgiveError
    from ogive.arrays.bincount import bincount
    from ogive.arrays.binned import binned_statistic
    from ogive.arrays.bucketize import bucketize
    from ogive.arrays.histogram import histogram, histogram_bin_edges
    from ogive.arrays.histogramdd import histogram2d, histogramdd
    from ogive.arrays.quantiles.family import (
        median,
        nanmedian,
        nanpercentile,
        nanquantile,
        percentile,
    )
    from ogive.arrays.quantiles.grouped import grouped_quantile
    from ogive.arrays.quantiles.quantile import quantile
    from ogive.arrays.searching import digitize, searchsorted
    from ogive.distributions.dynamic import DynamicHistogram
    from ogive.distributions.fixed import Histogram
    from ogive.distributions.logarithmic import LogHistogram
    from ogive.distributions.protocol import Distribution
    from ogive.distributions.sketch import QuantileSketch
    from ogive.gate.checking import check
    from ogive.gate.comparing import compare
    from ogive.saving import from_bytes, load, save
    from ogive.tables.describe import describe
    from ogive.tables.description import Description
else:

    def __getattr__(name):
        if name in _SUBMODULES:
            return importlib.import_module(f"ogive.{name}")
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'ogive' has no attribute {name!r}")
        found = getattr(importlib.import_module(f"ogive.{_LOADED_ON_USE[name]}"), name)
        globals()[name] = found
        return found

    def __dir__():
        return [*__all__, "__version__"]
