"""`histogram`, `bucketize` and `quantile` that always run the Triton kernels, or raise.

The functions of `ogive` run the same kernels on CUDA tensors. These never go through the CPU
instead, and they take CPU tensors under `TRITON_INTERPRET=1`.
"""

from ogive._support.errors import MissingExtraError
from ogive._support.extras import how_to_install

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise MissingExtraError(
        f"arrays on a GPU need PyTorch and Triton: {how_to_install('gpu')}", name=error.name
    ) from error

from ogive.gpu.functions import bucketize, histogram, quantile

__all__ = ["bucketize", "histogram", "quantile"]
