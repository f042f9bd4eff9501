"""What the observers for torch.ao and for torchao share. Each library has its own base class."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import numpy as np
import torch

from ogive._support.errors import OgiveValueError
from ogive.arrays.dtypes import Array
from ogive.calibration.calibrator import Calibrator
from ogive.calibration.grid import LEAST_SCALE, Grid
from ogive.calibration.methods import Method
from ogive.calibration.reading import no_extremes
from ogive.saving import from_bytes
from ogive.torch.calibration import as_dense
from ogive.torch.eager import torch_threads

_NAME = "input"
_LIBRARIES = ("torch.ao.quantization.observer", "torchao.quantization.pt2e.observer")
_MOST_STEPS = 2**16 - 1
# torch's least scale. Kernels hold a bias as int32, in steps of the input's scale times the
# weight's, so a smaller scale makes it overflow.
_EPS = torch.finfo(torch.float32).eps
# States before this version had `LEAST_SCALE` as their default `eps`.
_VERSION = 4
# For each scheme, whether it is symmetric, and whether it is per channel.
_SCHEMES = {
    torch.per_tensor_affine: (False, False),
    torch.per_tensor_symmetric: (True, False),
    torch.per_channel_affine: (False, True),
    torch.per_channel_symmetric: (True, True),
}


class Observing(torch.nn.Module):
    """Goes before either library's `UniformQuantizationObserverBase` among the bases."""

    quant_min: int
    quant_max: int
    qscheme: torch.qscheme
    eps: torch.Tensor

    def __init__(
        self,
        bins: int | None = None,
        dtype: torch.dtype = torch.quint8,
        qscheme: torch.qscheme = torch.per_tensor_affine,
        reduce_range: bool = False,
        quant_min: int | None = None,
        quant_max: int | None = None,
        *,
        method: Any = "mse",
        ch_axis: int | None = None,
        eps: float = _EPS,
        **options: Any,
    ) -> None:
        if qscheme not in _SCHEMES or options.get("is_dynamic"):
            raise OgiveValueError(
                "this observer is for static quantization with integer zero points"
            )
        # torchao withholds a spec's axis from this class, so a default could be silently wrong.
        if _SCHEMES[qscheme][1] and ch_axis is None:
            raise OgiveValueError(
                "a per-channel scheme needs its axis: use .with_args(ch_axis=...)"
            )
        options.pop("is_dynamic", None)
        factory = options.pop("factory_kwargs", None)
        super().__init__(dtype, qscheme, reduce_range, quant_min, quant_max, factory, eps)
        if dtype.is_floating_point or not 2 <= self.quant_max - self.quant_min <= _MOST_STEPS:
            raise OgiveValueError("this observer is for integer codes of 2 to 16 bits")
        if bins is not None and method != "mse":
            options.setdefault("num_bins", bins)
        self._method, self.ch_axis = Method.parse(method, options), ch_axis
        self.calibrator = Calibrator()
        self._version = _VERSION  # on the instance, so that pickles have it too
        # Or each library would pass over the other's observers, and leave their tensors in float.
        for library in filter(None, map(sys.modules.get, _LIBRARIES)):
            library.ObserverBase.register(type(self))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Observe `x`, and return it."""
        axis = self.ch_axis if _SCHEMES[self.qscheme][1] else None
        if x.numel():
            self.calibrator.observe(_NAME, as_dense(x), channel_axis=axis, threads=torch_threads())
        return x

    @property
    def min_val(self) -> torch.Tensor:
        """A copy of the least finite value seen, or of each channel's."""
        return self._as_torchs_buffer(self._extremes()[:, 0])

    @property
    def max_val(self) -> torch.Tensor:
        """A copy of the greatest finite value seen, or of each channel's."""
        return self._as_torchs_buffer(self._extremes()[:, 1])

    def _extremes(self) -> Array:
        """A row for each channel. There are no channels until a batch shows how many."""
        if self.calibrator.names:
            return self.calibrator._tensors[_NAME].extremes
        return no_extremes(0 if _SCHEMES[self.qscheme][1] else 1)

    def _as_torchs_buffer(self, values: Array) -> torch.Tensor:
        buffer = self.eps.new_tensor(values)
        return buffer if _SCHEMES[self.qscheme][1] else buffer.reshape(())

    def calculate_qparams(self, **_: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """The scales and zero points. Raises ValueError if no value that it saw was finite.

        An observer that never ran warns and gives 1 and 0, as torch's do: some flows have those.
        """
        device = self.eps.device
        if not self.calibrator.names:
            warnings.warn("this observer has seen no batches, so its scale is 1", stacklevel=2)
            return torch.ones(1, device=device), torch.zeros(1, dtype=torch.int32, device=device)
        floor = max(float(self.eps), LEAST_SCALE)
        grid = Grid(self.quant_min, self.quant_max, _SCHEMES[self.qscheme][0], floor)
        ((_name, observed),) = self.calibrator._snapshots()
        chosen = observed.ranges(self._method, grid, "the observed tensor")
        if np.max(chosen.scale) > torch.finfo(torch.float32).max:
            raise OgiveValueError(
                "the observed tensor needs a scale that is more than float32 holds"
            )
        # Zeros fit any scale, but a large one would round away the bias that is added to them.
        scales = np.where(observed.extremes.any(axis=1), chosen.scale, max(floor, _EPS))
        scale = torch.tensor(scales, dtype=torch.float32, device=device)
        zero_point = torch.tensor(chosen.zero_point, dtype=torch.int32, device=device)
        return scale, zero_point.reshape(-1)

    def reset_min_max_vals(self) -> None:
        """Forget everything observed."""
        self.calibrator = Calibrator()

    def get_extra_state(self) -> torch.Tensor:
        """The saved calibrator as a tensor, which `weights_only` loading and safetensors take."""
        return torch.frombuffer(bytearray(self.calibrator.to_bytes()), dtype=torch.uint8)

    def set_extra_state(self, state: torch.Tensor) -> None:
        restored = from_bytes(state.cpu().numpy().tobytes())
        if not isinstance(restored, Calibrator) or restored.names not in ([], [_NAME]):
            raise OgiveValueError("the saved state is not that of an observer")
        if any(
            (t.axis is not None) != _SCHEMES[self.qscheme][1] for t in restored._tensors.values()
        ):
            raise OgiveValueError("only one of this observer and the saved one is per channel")
        self.calibrator = restored

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], *rest: Any
    ) -> None:
        key = prefix + "eps"
        is_older = (local_metadata.get("version") or 0) < _VERSION
        if is_older and key in state_dict and _is_older_default(state_dict[key]):
            state_dict = state_dict | {key: self.eps}
        # Without a version, as from safetensors, the base class would discard the saved `eps`.
        metadata = local_metadata | {"version": _VERSION}
        super()._load_from_state_dict(state_dict, prefix, metadata, *rest)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if self._version < _VERSION and _is_older_default(self.eps):
            self.eps = torch.full_like(self.eps, _EPS)
        self._version = _VERSION

    def extra_repr(self) -> str:
        return f"method={self._method.name}, min_val={self.min_val}, max_val={self.max_val}"


def _is_older_default(eps: torch.Tensor) -> bool:
    """The comparison is in the dtype of `eps`, which follows its model's."""
    return torch.equal(eps, torch.full_like(eps, LEAST_SCALE))
