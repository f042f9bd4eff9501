"""Calibration by hooks or observers, and torch's `histogram`, `bucketize` and `quantile`.

Those three run on their tensors' device, and are registered as `torch.ops.ogive`, so they work
under `torch.compile(fullgraph=True)`. Inputs may require grad; only `quantile` has a gradient.
"""

import importlib
from typing import TYPE_CHECKING

from ogive._support.errors import MissingExtraError
from ogive._support.extras import how_to_install

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise MissingExtraError(
        f"ogive.torch needs PyTorch: {how_to_install('torch')}", name=error.name
    ) from error

from ogive.torch.calibration import calibrate
from ogive.torch.functions import bucketize, histogram, quantile

# `PT2EObserver` is left out, or `from ogive.torch import *` would need torchao.
__all__ = ["AOObserver", "bucketize", "calibrate", "histogram", "quantile"]

_LOADED_ON_USE = {"AOObserver": "ao_observer", "PT2EObserver": "pt2e_observer"}

if TYPE_CHECKING:
    from ogive.torch.ao_observer import AOObserver
    from ogive.torch.pt2e_observer import PT2EObserver as PT2EObserver
else:

    def __getattr__(name):
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'ogive.torch' has no attribute {name!r}")
        return getattr(importlib.import_module(f"ogive.torch.{_LOADED_ON_USE[name]}"), name)
