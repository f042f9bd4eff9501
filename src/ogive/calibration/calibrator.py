"""Collects the statistics of named tensors, from which every method chooses its ranges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from ogive._support import upward
from ogive._support.errors import OgiveOverflowError, OgiveTypeError, OgiveValueError
from ogive._support.parallel import check_threads
from ogive._support.wording import counted
from ogive.arrays.adapters import is_on_device
from ogive.arrays.dtypes import INT64, INT64_MAX, Array
from ogive.arrays.tiles import check_axes
from ogive.calibration.diagnosis import Diagnosis, diagnose, worst_first
from ogive.calibration.grid import Range
from ogive.calibration.methods import CalibrationOptions, parse_settings
from ogive.calibration.observed import Observed
from ogive.calibration.reading import is_plain, take_in_tensor
from ogive.formats.container import Fields, field, require
from ogive.formats.saved import Saved


def label(name: str) -> str:
    return f"the tensor {name!r}"


class Calibrator(Saved):
    """Observes tensors by name, in fixed memory: under 1 MB a tensor, or 16 KB a channel.

    It keeps the exact extremes, the sums of each batch's extremes, the counts of zeros, NaN and
    infinities, and the distribution. The counts are the same however the values are ordered,
    batched or merged. Any number of threads can observe at once.

    Examples:
        >>> import ogive
        >>> calibrator = ogive.calibration.Calibrator()
        >>> for batch in ([-1.0, 0.5], [2.0, 4.0]):
        ...     _ = calibrator.observe("hidden", batch)
        >>> chosen = calibrator.ranges("min_max")["hidden"]
        >>> chosen.min, chosen.max, chosen.zero_point
        (-1.0, 4.0, 51)
    """

    _KIND = "Calibrator"

    def __init__(self) -> None:
        self._tensors: dict[str, Observed] = {}
        # Tells the statistics of one ONNX model from those of another with the same names.
        self._model: str | None = None

    @property
    def names(self) -> list[str]:
        """The tensors, in the order in which they were first observed."""
        return list(self._tensors)

    def observe(
        self, name: str, tensor: Any, *, channel_axis: int | None = None, threads: int | None = None
    ) -> Self:
        """Add one batch of a tensor, of any shape and any float or integer type. Returns `self`.

        With `channel_axis`, each channel is kept separately, and every batch must have as many. A
        call that raises adds nothing. A CUDA tensor is counted on its device, with the same result.
        """
        if not isinstance(name, str):
            raise OgiveTypeError(f"name must be a string, not {type(name).__name__}")
        check_threads(threads)
        known = self._tensors.get(name)
        if known is not None and known.axis is None and channel_axis is None and is_plain(tensor):
            known.observe_plain(tensor)
            return self
        has_kernels = False
        if is_on_device(tensor):
            call = upward.device_call(tensor, label(name), byte_floats=True)
            tensor = call.values
            has_kernels = call.excuse is None
            if not has_kernels:
                threads = call.go_through_cpu()
        source = take_in_tensor(tensor, label(name))
        axes = None
        channels = 1
        if channel_axis is not None:
            axes, channels = _channels(source.shape, channel_axis, label(name))
        observed = known or Observed(axes, channels)
        observed.check_like(axes, channels, label(name))
        axis = None if axes is None else axes[0]
        if has_kernels and source.size:
            observed.observe_on_device(source, axis)
        else:
            observed.observe(source, axis, threads)
        if known is None:
            self._absorb(name, observed)
        return self

    def _absorb(self, name: str, added: Observed) -> None:
        """Keep statistics that nothing else holds. Another thread may have got there first."""
        held = self._tensors.setdefault(name, added)
        if held is not added:
            held.check_like(added.axis, added.channels, label(name))
            held.merge(added)

    def merge(self, other: Calibrator) -> Self:
        """Add everything in `other`, which is left as it was, and return this calibrator."""
        if not isinstance(other, Calibrator):
            raise OgiveTypeError(f"other must be a Calibrator, not {type(other).__name__}")
        added = dict(other._snapshots())
        for name, theirs in added.items():
            if ours := self._tensors.get(name):
                ours.check_like(theirs.axis, theirs.channels, label(name))
                if ours.size + theirs.size > INT64_MAX:
                    raise OgiveOverflowError(
                        f"{label(name)} would have more values than int64 counts"
                    )
        if self._model and other._model and self._model != other._model:
            raise OgiveValueError("these statistics were collected from different models")
        self._model = self._model or other._model
        for name, theirs in added.items():
            self._absorb(name, theirs)
        return self

    def __add__(self, other: Calibrator) -> Self:
        if not isinstance(other, Calibrator):
            return NotImplemented
        return type(self)().merge(self).merge(other)

    def _snapshots(self, names: Iterable[str] | None = None) -> Iterator[tuple[str, Observed]]:
        if isinstance(names, str):
            raise OgiveTypeError(f"names must be a list of names, such as [{names!r}]")
        for name in self.names if names is None else names:
            if name not in self._tensors:
                raise OgiveValueError(f"{label(name)} was not observed")
            yield name, self._tensors[name].copy()

    def _check_not_empty(self) -> None:
        if not self._tensors:
            raise OgiveValueError("no batches have been observed")

    def ranges(
        self,
        method: str | int | CalibrationOptions = "mse",
        *,
        bits: int = 8,
        symmetric: bool = False,
        signed: bool = False,
        names: Iterable[str] | None = None,
        **options: Any,
    ) -> dict[str, Range]:
        """The range that a method chooses for each tensor, or for those in `names`.

        Up to 8 bits, `mse` comes within 0.3% of the least squared error that the statistics
        predict. It keeps the extremes unless it predicts less than theirs. Masks are left out,
        except by `min_max` and `average_min_max`. The options are `num_bins`, `min_percentile`,
        `max_percentile`, p99's `threshold`, and `min_scale`. A tensor with no finite value raises
        ValueError.
        """
        parsed, grid = parse_settings(method, bits, symmetric, signed, options)
        self._check_not_empty()
        return {
            name: each.ranges(parsed, grid, label(name)) for name, each in self._snapshots(names)
        }

    def diagnose(
        self,
        method: str | int | CalibrationOptions = "mse",
        *,
        bits: int = 8,
        symmetric: bool = False,
        signed: bool = False,
        names: Iterable[str] | None = None,
        **options: Any,
    ) -> list[Diagnosis]:
        """What the ranges of a method would do to each tensor, worst first."""
        parsed, grid = parse_settings(method, bits, symmetric, signed, options)
        self._check_not_empty()
        return worst_first(diagnose(*each, parsed, grid)[0] for each in self._snapshots(names))

    def to_numpy(self, name: str, channel: int | None = None) -> tuple[Array, Array]:
        """The counts and uneven edges of a tensor's finite values, or of one of its channels.

        Zero and the extremes have bins of no width. `select_range` takes the result.
        """
        ((_, observed),) = self._snapshots([name])
        if (channel is None) != (observed.axis is None):
            how = "as a whole" if observed.axis is None else "per channel, so name one"
            raise OgiveValueError(f"{label(name)} was observed {how}")
        if not -observed.channels <= (channel or 0) < observed.channels:
            raise OgiveValueError(f"{label(name)} has no channel {channel}")
        if not observed.batches[channel or 0]:
            raise OgiveValueError(f"{label(name)} has no finite value")
        lows, highs, counts = observed.cells(channel or 0)
        edges = np.column_stack([lows, highs]).ravel()
        counts = np.column_stack([counts, np.zeros(counts.size)]).ravel()[:-1]
        kept = (counts > 0) | (edges[1:] > edges[:-1])
        return counts[kept].astype(INT64), np.append(edges[:-1][kept], edges[-1])

    def __repr__(self) -> str:
        return f"<Calibrator of {counted(len(self._tensors), 'tensor')}>"

    def to_fields(self) -> Fields:
        tensors = [{"name": name} | each.fields() for name, each in self._snapshots()]
        return {"model": self._model, "tensors": tensors}

    def _restore(self, fields: Fields) -> None:
        self._model, tensors = (
            field(fields, "model", str, type(None)),
            field(fields, "tensors", list),
        )
        self._tensors = {field(each, "name", str): Observed.restore(each) for each in tensors}
        require(len(self._tensors) == len(tensors), "a name is repeated")


def _channels(shape: tuple[int, ...], axis: Any, label: str) -> tuple[tuple[int, int], int]:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise OgiveTypeError(f"channel_axis must be an integer or None, not {axis!r}")
    try:
        (front,) = check_axes(axis, len(shape))
    except ValueError as error:
        raise OgiveValueError(f"{label} has the shape {shape}, and so no axis {axis}") from error
    if not shape[front]:
        raise OgiveValueError(f"{label} has the shape {shape}, and so no channels")
    return (front, front - len(shape)), shape[front]
