"""The observer for `torch.ao.quantization`."""

from torch.ao.quantization.observer import UniformQuantizationObserverBase

from ogive.torch.observing import Observing


class AOObserver(Observing, UniformQuantizationObserverBase):
    """Takes the place of `HistogramObserver` in torch.ao's eager and FX modes.

    It has that observer's arguments, and also `method` with its options, and `ch_axis` for the
    per-channel schemes. What it has seen is in `calibrator`, and survives `state_dict`.

    Examples:
        >>> import torch, ogive
        >>> observer = ogive.torch.AOObserver(method="min_max")
        >>> _ = observer(torch.tensor([-1.0, 4.0]))
        >>> observer.calculate_qparams()
        (tensor([0.0196]), tensor([51], dtype=torch.int32))
    """
