"""How near one output of a quantized model is to the float model's."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from ogive.arrays.dtypes import Array
from ogive.calibration.diagnosis import decibels
from ogive.calibration.masks import is_all_masks, without_masks
from ogive.calibration.observed import Observed
from ogive.calibration.reading import take_in_tensor
from ogive.onnx.batches import Batch

# Variation below this fraction of an output's power is only the rounding of float32.
_LEAST_VARIATION = 1e-12
# Fewer inputs than this say too little about how an output varies.
ENOUGH_INPUTS = 8


class Score(NamedTuple):
    """`error` is the squared error, as a fraction of how the output varies between inputs."""

    error: float
    cosine: float
    snr: float
    worst_error: float
    worst_input: str
    top1: float | None

    @property
    def fidelity(self) -> float:
        return max(1 - self.error, 0.0)

    def figures(self) -> dict[str, Any]:
        return {
            "fidelity": self.fidelity,
            "cosine": self.cosine,
            "snr": self.snr,
            "worst_input": self.worst_input,
            "worst_fidelity": max(1 - self.worst_error, 0.0),
            "top1": self.top1,
        }


class Expected:
    """The float model's values of one output for each batch, and which of them count.

    Only the first `scored` batches are compared. Any others help to show how the output varies.
    `class_axis` is the axis along which the largest value is the model's answer, if there is one.
    """

    def __init__(
        self, batches: list[Batch], values: list[Array], scored: int, class_axis: int | None
    ) -> None:
        self._batches = batches[:scored]
        self._shapes = [each.shape for each in values]
        self._class_axis = _from_the_end(class_axis, self._shapes)
        # The first axis must run over inputs. If it does not, a batch counts as one input.
        self._has_batch_axis = all(
            each.shape[:1] == (batch.size,) for batch, each in zip(batches, values, strict=True)
        )
        self._values = [self._by_input(each) for each in values]
        self._usable = [_usable(each) for each in self._values]
        masks = _padding_masks(batches, values)
        for usable, mask in zip(self._usable, map(self._by_input, masks), strict=False):
            usable &= mask.reshape(mask.shape + (1,) * (usable.ndim - mask.ndim))
        if sum(map(len, self._values[:scored])) >= ENOUGH_INPUTS:
            del self._values[scored:], self._usable[scored:]
        counts = [int(usable.sum()) for usable in self._usable]
        self.count = sum(counts[:scored])
        self._variance = self._variation(is_sequence=bool(masks)) / max(sum(counts), 1)

    def _by_input(self, values: Array) -> Array:
        return values if self._has_batch_axis else values[None]

    def _variation(self, is_sequence: bool) -> float:
        """The squared distances from what a model that ignored its inputs would best give.

        That is the mean of each value over the inputs. Where lengths differ, or there is only one
        input, it is the mean of each place on the last axis, and failing that one mean.
        """
        shapes = {each.shape[1:] for each in self._values}
        widths = []
        if len(shapes) == 1 and not is_sequence:
            widths.append(math.prod(*shapes))
        if len({shape[-1:] for shape in shapes}) == 1 and min(map(len, shapes)) > 1:
            widths.append(self._values[0].shape[-1])
        power = sum(
            float(np.square(values[usable], dtype=np.float64).sum())
            for values, usable in zip(self._values, self._usable, strict=True)
        )
        for width in [*widths, 1] if self.count else []:
            if (variation := self._around_means(width)) > _LEAST_VARIATION * power:
                return variation
        return power

    def _around_means(self, width: int) -> float:
        pairs = [
            (values.reshape(-1, width), usable.reshape(-1, width))
            for values, usable in zip(self._values, self._usable, strict=True)
        ]
        counts = sum(usable.sum(axis=0) for _, usable in pairs)
        sums = sum(rows.sum(axis=0, where=usable, dtype=np.float64) for rows, usable in pairs)
        means = sums / np.maximum(counts, 1)
        squares = sum(np.square(np.where(usable, rows - means, 0)).sum(0) for rows, usable in pairs)
        # The means come from the same few values, which makes the distances too short.
        return float(np.sum(squares * counts / np.maximum(counts - 1, 1)))

    def score(self, found: list[Any]) -> Score | None:
        """None if both models give only zeros."""
        sums = np.zeros(4)
        worst = (-1.0, "")
        agreed = []
        for index, batch in enumerate(self._batches):
            usable = self._usable[index]
            got = self._by_input(found[index])
            if found[index].shape != self._shapes[index] or not np.isfinite(got[usable]).all():
                # It lost its shape or its finite values, and has nothing in common with the float.
                return Score(math.inf, 0.0, -math.inf, math.inf, batch.label, None)
            if not usable.any():
                continue
            first = np.where(usable, self._values[index], 0).astype(np.float64)
            second = np.where(usable, got, 0).astype(np.float64)
            noise = np.square(first - second).reshape(len(first), -1).sum(axis=1)
            sums += np.sum(first * first), np.sum(second * second), np.sum(first * second), 0
            sums[3] += noise.sum()
            means = noise / np.maximum(usable.reshape(len(first), -1).sum(axis=1), 1)
            if means.max() > worst[0]:
                place = f", input {means.argmax()}" if len(first) > 1 else ""
                worst = float(means.max()), batch.label + place
            if (axis := self._class_axis) is not None:
                wanted, given = (np.where(usable, x, -np.inf).argmax(axis) for x in (first, second))
                agreed.append((wanted == given)[usable.any(axis=axis)])
        if not sums.any():
            return None
        signal, power, product, noise = sums.tolist()
        cosine = product / (math.sqrt(signal) * math.sqrt(power)) if signal and power else 0.0
        return Score(
            error=self._relative(noise / self.count),
            cosine=min(cosine, 1.0),
            snr=decibels(signal, noise),
            worst_error=self._relative(worst[0]),
            worst_input=worst[1],
            top1=float(np.concatenate(agreed).mean()) if agreed else None,
        )

    def _relative(self, mean_square: float) -> float:
        return mean_square / self._variance if self._variance else math.inf


def _from_the_end(axis: int | None, shapes: list[tuple[int, ...]]) -> int | None:
    """The axis as a negative number, if it follows the first and offers a choice."""
    rank = len(shapes[0])
    if axis is None or any(len(shape) != rank for shape in shapes):
        return None
    if axis >= 0:
        axis -= rank
    return axis if -rank < axis < 0 and all(shape[axis] > 1 for shape in shapes) else None


def _usable(values: Array) -> Array:
    """Where the values are finite and not masks, which would drown all the rest."""
    observed = Observed(axis=None, channels=1)
    observed.observe(take_in_tensor(values, "an output"), axis=None, threads=1)
    if not observed.batches[0] or is_all_masks(cells := observed.cells(0)):
        return np.zeros(values.shape, bool)
    reach = without_masks(cells).reach
    usable: Array = np.abs(values.astype(np.float64)) <= min(2 * reach, sys.float_info.max)
    return usable


def _padding_masks(batches: list[Batch], values: list[Array]) -> list[Array]:
    """For each batch, where the output is not padding; or nothing, if no input tells.

    A mask is named as one, holds zeros and ones, and has the shape of the output's first two axes.
    Ones mark real tokens. In a padding mask that is so for Keras, and the reverse for PyTorch.
    """
    for name in reversed(batches[0].feed):  # a decoder's mask follows an encoder's
        masks = [batch.feed[name] for batch in batches]
        if "mask" in name.lower() and all(map(_is_mask_of, masks, values)):
            real = _mark_of_tokens(masks) if "pad" in name.lower() else 1
            if any((mask == real).any() for mask in masks):
                return [mask == real for mask in masks]
    return []


def _mark_of_tokens(masks: list[Array]) -> Any:
    """Every row starts with a token, unless the padding is on the left, and then ends with one."""
    for place in (slice(None, 1), slice(-1, None)):
        marks = np.unique(np.concatenate([mask[:, place] for mask in masks], axis=None))
        if len(marks) == 1:
            return marks[0]
    return 0


def _is_mask_of(mask: Any, values: Array) -> bool:
    fits = values.ndim > 1 and getattr(mask, "shape", None) == values.shape[:2]
    return fits and bool(((mask == 0) | (mask == 1)).all())
