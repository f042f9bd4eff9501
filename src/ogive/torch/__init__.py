"""PyTorch's `histogram`, `bucketize` and `quantile` for CPU tensors, with its signatures.

They are registered as `torch.ops.ogive`, so they work under `torch.compile(fullgraph=True)`.
Inputs may require grad; results carry no gradient.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "ogive.torch needs PyTorch: pip install 'ogive[torch]'", name=error.name
    ) from error

from ogive.torch.functions import bucketize, histogram, quantile

__all__ = ["bucketize", "histogram", "quantile"]
