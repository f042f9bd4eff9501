"""How numbers are distributed, for data of any size, in one pass.

The names in `__all__` are the public interface. Submodules are private.
"""

import importlib
from typing import TYPE_CHECKING

from ogive.arrays.histogram import histogram
from ogive.distributions.dynamic import DynamicHistogram
from ogive.distributions.fixed import Histogram
from ogive.distributions.protocol import Distribution
from ogive.distributions.sketch import QuantileSketch
from ogive.saving import from_bytes, load, save

__version__ = "0.1.0"

__all__ = [
    "Description",
    "Distribution",
    "DynamicHistogram",
    "Histogram",
    "QuantileSketch",
    "describe",
    "from_bytes",
    "histogram",
    "load",
    "save",
]

_LOADED_ON_USE = {"Description": "ogive.tables.description", "describe": "ogive.tables.describe"}

if TYPE_CHECKING:
    from ogive.tables.describe import describe
    from ogive.tables.description import Description
else:

    def __getattr__(name):
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'ogive' has no attribute {name!r}")
        return getattr(importlib.import_module(_LOADED_ON_USE[name]), name)

    def __dir__():
        return [*__all__, "__version__"]
