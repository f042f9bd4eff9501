"""The observer for torchao's PT2E flow."""

from ogive._support.errors import MissingExtraError

try:
    from torchao.quantization.pt2e import UniformQuantizationObserverBase
except ModuleNotFoundError as error:
    raise MissingExtraError(
        "ogive.torch.PT2EObserver needs torchao: pip install torchao", name=error.name
    ) from error

from ogive.torch.observing import Observing


class PT2EObserver(Observing, UniformQuantizationObserverBase):  # type: ignore[misc]
    """Takes the place of `HistogramObserver` in a torchao `QuantizationSpec`.

    It has that observer's arguments, and also `method` with its options, and `ch_axis` for the
    per-channel schemes. What it has seen is in `calibrator`, and survives `state_dict`.

    Examples:
        >>> import torch, ogive
        >>> observer = ogive.torch.PT2EObserver(method="min_max")
        >>> _ = observer(torch.tensor([-1.0, 4.0]))
        >>> observer.calculate_qparams()
        (tensor([0.0196]), tensor([51], dtype=torch.int32))
    """
